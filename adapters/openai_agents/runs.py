"""One run of the SDK: its session, its tools, and the turns of its agents."""

from contextvars import ContextVar
from typing import Any, NamedTuple

from agents import Handoff, ItemHelpers, RunInputQueue, RunState

from agentltl_guard.errors import SessionError
from agentltl_guard.integration import (
    CUT_OFF,
    AgentRun,
    Answer,
    Debt,
    Execution,
    Integration,
    Said,
    ToolCall,
    cannot_run,
)
from agentltl_guard.integration.records import Ask
from agentltl_guard.runtime.session import Session
from agentltl_guard.values import plain

from ..histories import ends_in_answer, follow, text_of_items
from .arguments import Usable, bind, is_read_only, name_of, schema_of
from .failures import marked_as_failure, reads_as_failure

_MAX_INPUT = 10_000  # characters, in the SDK's input queue

current_run: ContextVar["Run | None"] = ContextVar("agentltl_guard_run", default=None)


def guarded_run() -> "Run":
    if (run := current_run.get()) is None:
        raise SessionError("This agent has been guarded: run and resume it with `GuardedRunner`, not `Runner`.")
    return run


class Offer(NamedTuple):
    """The tools that a model is shown."""

    fields: list[dict[str, Any]]  # of each tool as it was then, since a hook may change one
    copies: list[Any]  # with each function tool guarded
    by_name: dict[str, Any]  # the function tools as given, by qualified name


class _Requested(NamedTuple):
    tool: Usable
    id: str | None
    arguments: str


def _may_be_cut_off(item: Any, tool: Usable | None, is_last: bool) -> bool:
    """The SDK drops a chat completion's `finish_reason`, and would run a call cut off at its start with defaults."""
    if item.status == "incomplete":
        return True
    return is_last and not item.arguments and tool is not None and bool(schema_of(tool).get("properties"))


class Run:
    def __init__(self, integration: Integration, session: Session, hides_tools: bool) -> None:
        self.integration, self.session, self.hides_tools = integration, session, hides_tools
        self.offload = integration.offload
        self.queue: RunInputQueue | None = None  # sends the agent back
        self.debt: Debt | None = None
        self.tools: dict[str, Usable] = {}  # of all its agents, by the name that rules use
        self.unreachable: list[str] = []  # tools that cannot be intercepted
        self.offers: dict[str, Offer] = {}  # the latest, by agent
        self.has_begun = self.is_resuming = False
        self._has_read_input = False  # that of the coming request to the model
        self._last_words = ""
        self._agents: dict[str, AgentRun] = {}  # by the call that each runs inside
        self._handoff_ids: dict[tuple[str, str], str] = {}  # by agent and name: a handoff is not told its call's id
        self._cut_off: set[str] = set()

    def agent(self) -> AgentRun:
        """The one at work in the present context: the top one, or one that runs as a tool."""
        caller = self.integration.calling_tool()
        if caller not in self._agents:
            self._agents[caller] = self.integration.run(self.session)
        return self._agents[caller]

    def add_tool(self, tool: Usable) -> None:
        self.tools[self.name_of(tool)] = tool

    def name_of(self, tool: Usable) -> str:
        return name_of(tool, self.session.policy)

    def check_tools(self) -> None:
        self.integration.declare_tools(self.tools, schema_of, is_read_only=is_read_only, hosted=self.unreachable)

    def begin(self, items: list[Any]) -> None:
        """The run's own input, before any filter has changed it."""
        self.has_begun = self._has_read_input = True
        follow(self.agent(), items, self._bind, self._as_past)

    def before_model(self, items: list[Any]) -> None:
        agent = self.agent()
        agent.close_turn()
        if not agent.is_nested:
            if not self._has_read_input and not ends_in_answer(items):
                follow(agent, items, self._bind, self._as_past)
            self._has_read_input = self.is_resuming = False

    def resume(self, state: RunState[Any]) -> None:
        """The SDK has no public way to a saved run's items or context."""

        def past() -> list[Any]:
            later = [item.to_input_item() for item in state._generated_items if item.type != "tool_approval_item"]
            items = self._as_past([*map(plain, ItemHelpers.input_to_new_input_list(state._original_input)), *later])
            answered = {item["call_id"] for item in items if item.get("type") == "function_call_output"}
            return [item for item in items if item.get("type") != "function_call" or item["call_id"] in answered]

        self.has_begun = self.is_resuming = True
        self.agent().catch_up(past, self._bind, visit=object())
        for item in state.get_interruptions():
            self._note_rejection(state, item)

    def _note_rejection(self, state: RunState[Any], item: Any) -> None:
        """A rejected call never reaches its tool, so this is the only place to learn of it."""
        context, name, id = state._context, item.qualified_name, item.call_id
        if context is None or not id or context.get_approval_status(name, id, existing_pending=item) is not False:
            return
        note = context.get_rejection_message(name, id, existing_pending=item)
        self.agent().answer(ToolCall(id, name, {}), Answer(False, note=note or ""))
        if note is not None:
            is_for_good = context.is_tool_approved(name, "any other call") is False
            state.reject(item, is_for_good, rejection_message=marked_as_failure(note))

    def after_model(self, agent: AgentRun, output: list[Any], offered: dict[str, Usable]) -> None:
        """`offered` are the tools and handoffs that the model could call, by qualified name."""
        requested = [item for item in output if item.type == "function_call"]
        text = text_of_items(output) if len(requested) < len(output) else ""
        if not agent.is_nested:
            self._last_words = "" if requested else text
        if requested:
            if text:
                agent.report(Said("assistant", text))
            agent.reserve(self._going_to_run(agent, requested, offered), self._tool_call)

    def _going_to_run(self, agent: AgentRun, requested: list[Any], offered: dict[str, Usable]) -> list[_Requested]:
        found, hands_off = [], False
        for item in requested:
            tool = (item.namespace and offered.get(f"{item.namespace}.{item.name}")) or offered.get(item.name)
            if isinstance(tool, Handoff):
                if hands_off:
                    continue  # the SDK takes only the first
                hands_off, self._handoff_ids[agent.agent, item.name] = True, item.call_id
            if _may_be_cut_off(item, tool, item is requested[-1]) and not self.integration.guard.shadow:
                self._cut_off.add(item.call_id)
            if tool is not None:
                found.append(_Requested(tool, item.call_id, item.arguments))
        return found

    def _tool_call(self, requested: _Requested) -> ToolCall:
        """Raises ValueError if the call cannot run."""
        tool, id, text = requested
        if id in self._cut_off:
            raise ValueError(CUT_OFF)
        return ToolCall(id, self.name_of(tool), bind(tool, text))

    def admit(self, tool: Usable, call_id: str | None, text: str, ask: Ask | None = None) -> Execution:
        try:
            call = self._tool_call(_Requested(tool, call_id, text))
        except ValueError as error:
            raise cannot_run(self.name_of(tool), error) from None
        return self.agent().admit(call, ask=ask, bind=lambda name, edited: bind(tool, edited))

    def admit_handoff(self, handoff: Handoff[Any, Any], text: str) -> Execution:
        agent = self.agent()
        if not agent.is_nested:
            self._has_read_input = True  # an input filter may leave an old message from the user standing last
        return self.admit(handoff, self._handoff_ids.pop((agent.agent, handoff.tool_name), None), text)

    def finish(self) -> None:
        agent = self.agent()
        finish = agent.finish(Said("assistant", self._last_words))
        if not agent.is_nested:
            self.debt, self._last_words = finish.debt, ""
        if finish.send_back is not None and self.queue is not None:
            self.queue.add_input(finish.send_back[:_MAX_INPUT])

    def _bind(self, name: str, arguments: Any) -> Any:
        return bind(self.tools[name], arguments) if name in self.tools else arguments

    def _as_past(self, items: list[Any]) -> list[Any]:
        return list(map(self._past_item, items))

    def _past_item(self, item: dict[str, Any]) -> dict[str, Any]:
        if item.get("type") == "function_call_output" and reads_as_failure(item.get("output")):
            return item | {"status": "failed"}
        if item.get("namespace"):
            qualified = f"{item['namespace']}.{item.get('name')}"
            return item | {"name": qualified if qualified in self.tools else item.get("name"), "namespace": None}
        return item
