"""A guard as one framework's hooks use it: the agent's tools, and the way to its session."""

from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial
from threading import Lock
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

from agentltl_guard.errors import SessionError
from agentltl_guard.integration.executions import Execution
from agentltl_guard.integration.needs import modes_in, plain_bans, rules_that_need_history
from agentltl_guard.integration.records import ToolCall
from agentltl_guard.integration.refusals import cannot_run
from agentltl_guard.integration.runs import AgentRun, Settings
from agentltl_guard.integration.schemas import as_received, json_object
from agentltl_guard.integration.tools import check_out_of_reach
from agentltl_guard.logs import log
from agentltl_guard.policy.checks import Schema
from agentltl_guard.policy.rules import Policy
from agentltl_guard.runtime.context import checked_context
from agentltl_guard.runtime.guard import Guard
from agentltl_guard.runtime.session import Session
from agentltl_guard.runtime.waiting import in_thread

R = TypeVar("R")

SEND_BACKS = 3
_MAX_CHECKED = 256

# Sessions without an id, each kept for as long as the object that stands for its run or connection.
_owned: WeakKeyDictionary[object, dict[Guard, Session]] = WeakKeyDictionary()
_opening = Lock()


class Integration:
    """Joins a guard to a framework. Make one for each agent, or each hook object.

    >>> from agentltl_guard import Before, Guard, Rule
    >>> integration = Integration(Guard([Rule("test-first", Before("test", "deploy"))]))
    >>> integration.declare_tools({"test": {}, "deploy": {"properties": {"env": {"default": "prod"}}}})
    >>> run = integration.run("conversation-1")
    >>> run.admit(integration.tool_call("c1", "test", "{}")).run(lambda: "12 passed")
    '12 passed'

    An agent that tries to finish with something owed is sent back up to `send_backs` times for each user's message.
    Unless the integration `sees_user`, and reports what they say, a rule with `mode: confirm` acts as `ask`.
    Integrations with the same `layer` are one layer: a call that comes to it again, from inside itself, is a new call.
    """

    def __init__(
        self, guard: Guard, *, send_backs: int = SEND_BACKS, sees_user: bool = True, layer: object = None
    ) -> None:
        self.guard, self._sees_user = guard, sees_user
        self._layers = guard._wrappers
        self._layers.has_other_layers = True
        self.may_wait = self._layers.shared.may_wait  # whether a step can block, on a store or on a person
        self._settings = Settings(self._layers, object() if layer is None else layer, send_backs, self.bind)
        self._schemas: dict[str, Schema] = {}
        self._policy: Policy | None = None  # the one that the next two are about
        self._checked: set[tuple[object, ...]] = set()
        self._rules_text: str | None = None

    def declare_tools(
        self,
        tools: Mapping[str, Any],
        schema_of: Callable[[Any], Schema] = lambda schema: schema,
        *,
        is_read_only: Callable[[Any], bool] = lambda tool: False,
        hosted: Collection[str] = (),
        outputs: Collection[str] = (),
        are_all: bool = True,
    ) -> None:
        """Check the rules against the agent's tools. Raises `PolicyError`. It is cheap to repeat before each turn.

        `tools` maps names to JSON Schemas, or to anything that `schema_of` gets one from. A read-only tool is safe
        for a refusal to advise. `hosted` tools run where the guard cannot stop them, and `outputs` only carry the
        agent's final answer, so no rule may name either. Unless these `are_all`, a rule may name another tool.
        """
        policy, key = self._current_policy(), (*tools, "", *hosted, "", *outputs, are_all)
        if key in self._checked:
            return
        check_out_of_reach(policy, hosted, outputs)
        schemas = {name: schema_of(tool) for name, tool in tools.items()}
        read_only = [name for name, tool in tools.items() if is_read_only(tool)]
        self.guard.declare_tools(schemas, read_only=read_only, complete=are_all)
        self._schemas |= schemas
        if len(self._checked) < _MAX_CHECKED:
            self._checked.add(key)

    def rules_text(self) -> str:
        """The rules as sentences, for a system prompt. It follows `guard.reload`, and is empty in shadow."""
        policy = self._current_policy()
        if self._rules_text is None:
            self._rules_text = "" if self.guard.shadow else policy.describe()
        return self._rules_text

    def _current_policy(self) -> Policy:
        policy = self.guard.policy
        if policy is not self._policy:
            self._policy, self._checked, self._rules_text = policy, set(), None
        return policy

    def bind(self, tool: str, arguments: Any) -> Any:
        """A model's arguments, as JSON text or data, with the defaults and types of the declared schema."""
        return as_received(json_object(arguments), self._schemas.get(tool, {}))

    def tool_call(self, id: str | None, tool: str, arguments: Any) -> ToolCall:
        """A call as the model wrote it, with its arguments bound. Raises `Refused` if they are no JSON object."""
        try:
            return ToolCall(id, tool, self.bind(tool, arguments))
        except ValueError as error:
            raise cannot_run(tool, error) from None

    def session(self, conversation: str | None = None, *, owner: object = None) -> Session:
        """The session that an agent works in. It is the first of these that there is:

        1. that of an enclosing `with guard.session()` block, or of the guarded call that started the agent;
        2. the one with the id `conversation`;
        3. one that lasts as long as `owner`, an object that stands for this run or connection.

        Without any of them, this raises `SessionError`.
        """
        session = self._layers.open_session()
        if session is not None:
            return session
        if conversation:
            return self.guard.session(conversation)
        if owner is None:
            return self._layers.current_session()
        session = _owned.get(owner, {}).get(self.guard)
        if session is None:
            with _opening:
                sessions = _owned.setdefault(owner, {})
                session = sessions[self.guard] = sessions.get(self.guard) or self.guard.session()
        return session

    def run(
        self,
        conversation: Session | str | None = None,
        *,
        context: Any = None,
        owner: object = None,
        agent: str | None = None,
        can_pause: bool = True,
    ) -> AgentRun:
        """The agent's run in a session, or in the one that `session` finds. All its state is kept with the session.

        `context` is the framework's run context, a mapping or any object. The session gets those of its names that
        the policy declares. `agent` tells apart agents whose turns may overlap in one session; by default a sub-agent
        has a name of its own. Without `can_pause`, only the object returned remembers a turn, which spares a store.
        """
        session = conversation if isinstance(conversation, Session) else self.session(conversation, owner=owner)
        run = AgentRun(self._settings, session, agent, can_pause)
        if context is not None and not run.is_nested and (declared := session.policy.context):
            self._give_context(session, context, declared)
        # Inside a `with` block, the application may report the user's messages itself.
        if not self._sees_user and "confirm" in modes_in(session.policy) and self._layers.open_session() is None:
            session.set_sees_user(False)
        return run

    def _give_context(self, session: Session, source: Any, declared: Collection[str]) -> None:
        values = {n: source.get(n) if isinstance(source, Mapping) else getattr(source, n, None) for n in declared}
        try:
            if given := {name: value for name, value in values.items() if value is not None}:
                session._give_context(checked_context(given, declared))
        except SessionError as error:
            if not self.guard.shadow:
                raise
            log("warning", "context not taken in shadow", error=str(error), session=session.id)

    @property
    def has_approver(self) -> bool:
        """Whether the guard answers each `ask` itself, so that there is nothing to ask in the framework's way."""
        return self._layers.shared.approver is not None

    def reads_arguments(self, tool: str) -> bool:
        """Whether any rule depends on this tool's arguments."""
        policy = self.guard.policy
        return bool(policy.program.calls[tool].reading_arguments) or tool in policy.shell_tools

    def may_send_back(self) -> bool:
        """Whether any rule could keep an agent from finishing."""
        policy = self.guard.policy
        judges_words = policy.names_state("assistant")
        return not self.guard.shadow and (judges_words or any(each.may_owe for each in policy.machines.values()))

    def banned_tools(self, names: Collection[str]) -> list[str]:
        """Those that are refused whatever their arguments, and whatever has happened before."""
        if self.guard.shadow:
            return []
        allowed = Guard(plain_bans(self.guard.policy)).session().allowed_tools(names)
        return [name for name in names if name not in allowed]

    def rules_that_need_history(self) -> Sequence[str]:
        """The ids of the rules that could allow more if a conversation's past were forgotten."""
        return rules_that_need_history(self.guard.policy, self.guard.store is not None)

    def open_session(self) -> Session | None:
        """That of an enclosing `with guard.session()` block or guarded call, if there is one."""
        return self._layers.open_session()

    def calling_tool(self) -> str:
        """A name for the guarded call that the present code runs inside. Empty outside any."""
        call = self._layers.current_call.get()
        return "" if call is None else str(call.decision.call)

    async def offload(self, work: Callable[..., R], *args: Any, undo: Callable[[R], None] | None = None) -> R:
        """Call any of these methods from async code: in a thread, if the guard may wait for a store or a person.

        If the caller is cancelled meanwhile, the result goes to `undo`. By default an `Execution` gives up its place.
        """
        if not self.may_wait:
            return work(*args)
        return await in_thread(partial(work, *args), undo or _hand_back, may_wait_long=self.has_approver)


def _hand_back(result: object) -> None:
    if isinstance(result, Execution):
        result.never_ran()
