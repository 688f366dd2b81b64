"""The guard: a policy, its sessions, and the ways to put it in front of tools."""

import time
from collections.abc import Callable, Collection, Iterable, Mapping
from functools import partial
from os import PathLike
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, TypedDict, TypeVar, Unpack, overload

from agentltl_guard.errors import PolicyError, SessionError
from agentltl_guard.logic.formulas import Formula
from agentltl_guard.policy.checks import Tools
from agentltl_guard.policy.rules import Policy, Predicates, Rule, as_policy
from agentltl_guard.runtime.approvals import Approval
from agentltl_guard.runtime.context import checked_context
from agentltl_guard.runtime.questions import Answer
from agentltl_guard.runtime.registry import Sessions
from agentltl_guard.runtime.reporting import Outputs
from agentltl_guard.runtime.session import Session
from agentltl_guard.runtime.shared import Approver, Confirms, Shared
from agentltl_guard.runtime.state import APPROVAL_TTL, Options
from agentltl_guard.runtime.telemetry import Telemetry
from agentltl_guard.runtime.verdict import Action
from agentltl_guard.runtime.wrappers import Wrappers
from agentltl_guard.values.times import Duration, seconds

if TYPE_CHECKING:
    from agentltl_guard.runtime.audit import AuditLog
    from agentltl_guard.stores.store import Store

F = TypeVar("F", bound=Callable[..., Any])
Path = str | PathLike[str]


class GuardOptions(TypedDict, total=False):
    """The keywords of `Guard`, so that a type checker knows them in `Guard.from_file`."""

    store: str | None
    clock: Callable[[], float]
    approver: Approver | None
    approval_ttl: Duration
    confirms: Confirms | None
    ask_when_unknown: bool
    shadow: bool
    project: str
    lease: Duration | None
    audit: Path | None
    audit_omit: Collection[str]
    telemetry: Telemetry | None


class Guard:
    """Enforces a policy on tool calls: a call that would break a rule is refused before it runs.

    >>> from agentltl_guard import AtMost, Guard, Refused, Rule
    >>> guard = Guard([Rule("once", AtMost("deploy", 1))])
    >>> @guard.tool
    ... def deploy():
    ...     return "deployed"
    >>> with guard.session():
    ...     print(deploy())
    ...     try:
    ...         deploy()
    ...     except Refused as refusal:
    ...         print(refusal.decision.action)
    deployed
    block

    Options:
        store: a `sqlite://` or `redis://` URL, so that sessions survive restarts and are shared by workers.
        clock: gives the time in seconds, for windows, leases and approvals.
        approver: a function, sync or async, that is given each `ask` decision. It returns True, False or an `Answer`.
        approval_ttl: how long an approval waits for its answer, and how long the answer then holds.
        confirms: a function, sync or async, that says whether a user's message is a yes, for `mode: confirm`.
        ask_when_unknown: where a call would be refused only because an argument is unknown, ask a person instead.
        shadow: refuse nothing and ask nobody, but report what would have been done.
        project: the project of sessions that name none. Rules with `scope: project` read all its sessions.
        lease: a call that has run for longer than this is settled.
        audit: a file to which every event and decision is appended.
        audit_omit: the names of fields to leave out of that file.
        telemetry: what goes to OpenTelemetry and to the log.
    """

    def __init__(
        self,
        policy: Policy | Iterable[Rule],
        *,
        store: str | None = None,
        clock: Callable[[], float] = time.time,
        approver: Approver | None = None,
        approval_ttl: Duration = APPROVAL_TTL,
        confirms: Confirms | None = None,
        ask_when_unknown: bool = False,
        shadow: bool = False,
        project: str = "default",
        lease: Duration | None = None,
        audit: Path | None = None,
        audit_omit: Collection[str] = (),
        telemetry: Telemetry | None = None,
    ) -> None:
        policy = _enforceable(policy)
        approver = None if shadow else approver
        options = Options(
            clock=clock,
            ask_when_unknown=ask_when_unknown,
            shadow=shadow,
            lease=seconds(lease),
            approval_ttl=seconds(approval_ttl) or APPROVAL_TTL,
            has_approver=approver is not None,
        )
        outputs = Outputs(policy, telemetry or Telemetry(), _open_audit(audit, clock, audit_omit), shadow)
        self._shared = Shared(policy, options, outputs, _open_store(store), approver, confirms)
        self._wrappers = Wrappers(self._shared)
        self._sessions = Sessions(self._shared, project, self._wrappers.executor)

    @classmethod
    def from_file(cls, path: Path, *, predicates: Predicates | None = None, **options: Unpack[GuardOptions]) -> "Guard":
        """A guard for a policy file. `predicates` are the Python functions that its rules name."""
        return cls(Policy.from_file(path, predicates=predicates), **options)

    @property
    def policy(self) -> Policy:
        """The policy in force."""
        return self._shared.policy

    @property
    def shadow(self) -> bool:
        """Whether the guard only watches."""
        return self._shared.shadow

    @property
    def store(self) -> "Store | None":
        """The store that sessions are kept in, if there is one."""
        return self._shared.store

    @property
    def counts(self) -> Mapping[Action, int]:
        """This guard's decisions so far, by action. In shadow, by the action that it would have taken."""
        return MappingProxyType(self._shared.outputs.counts)

    def session(
        self, id: str | None = None, *, project: str | None = None, context: Mapping[str, Any] | None = None
    ) -> Session:
        """Open a session, or rejoin the one with this id.

        `context` is what rules can read about the session, such as `{"user_id": "u1"}`. It is given once and stored:
        to rejoin with another one, or in another `project`, raises SessionError.
        """
        shared = self._shared
        if not shared.tools.is_checked:
            shared.tools.check()
        shared.outputs.counter.connect()
        if id is not None and not (isinstance(id, str) and id):
            raise SessionError(f"A session's id must be text that is not empty, got {id!r}.")
        if context is not None:
            context = checked_context(context, shared.policy.context)
        return self._sessions.find_or_open(id, project, context)

    def restore(self, snapshot: Mapping[str, Any], id: str | None = None) -> Session:
        """Go on from `session.snapshot()`. A session with that id that has already begun is rejoined as it is."""
        from agentltl_guard.runtime import adoption

        session = self.session(id)
        session._catch_up(partial(adoption.restore, data=snapshot))
        return session

    def forget(self, id: str) -> None:
        """Delete a session, so that its id starts afresh. What it did still counts in its project."""
        self._sessions.forget(id)

    def expire(self, idle: Duration) -> int:
        """Forget the sessions in which nothing has happened for this long, such as "30d". Returns their number."""
        return self._sessions.expire(seconds(idle) or 0)

    def reload(self, policy: Policy | Iterable[Rule]) -> None:
        """Enforce another policy from now on, in open sessions too. One that is faulty raises, and changes nothing."""
        policy = _enforceable(policy)
        self._shared.tools.use_policy(policy)
        self._sessions.reload(policy)

    def pending(self) -> list[Approval]:
        """The approvals that wait for a person, oldest first. With a store, those of every worker."""
        return self._sessions.pending()

    def approve(
        self, id: str, *, by: str | None = None, note: str = "", arguments: Mapping[str, Any] | None = None
    ) -> None:
        """Let a waiting call pass once when it is made again, or the same call with other `arguments`.

        Raises ApprovalError if the approval has lapsed, been answered, or been overtaken by its session.
        """
        self._sessions.answer(id, Answer(True, by, note, arguments))

    def decline(self, id: str, *, by: str | None = None, note: str = "") -> None:
        """Refuse a waiting call. The model reads the `note` when the call is made again. Raises as `approve` does."""
        self._sessions.answer(id, Answer(False, by, note))

    @overload
    def tool(self, function: F, /, *, name: str | None = None) -> F: ...
    @overload
    def tool(self, function: str | None = None, /, *, name: str | None = None) -> Callable[[F], F]: ...
    def tool(self, function: Any = None, /, *, name: str | None = None) -> Any:
        """Decorate a function, method or generator, sync or async. A refused call raises `Refused`."""
        if function is None or isinstance(function, str):
            return partial(self.tool, name=function or name)
        name = name or getattr(function, "__name__", None)
        if name is None or name == "<lambda>":
            raise SessionError(f"{function!r} has no name for rules to go by: pass name=.")
        return self._wrappers.tool(function, name)

    def wrap(self, execute: F, *, tools: Tools | None = None) -> F:
        """Guard any `execute(name, arguments)`, sync or async. The rules are checked against its `tools`, if given."""
        if tools is None:
            self._shared.tools.has_unlisted = True
        else:
            self.declare_tools(tools)
        return self._wrappers.executor(execute, None)

    def declare_tools(self, tools: Tools, *, read_only: Iterable[str] = (), complete: bool = True) -> None:
        """Check the rules against all the tools there are: names, or a mapping to JSON Schemas or argument names.

        A refusal may tell the model to call those that are `read_only`. Unless the list is `complete`, a rule may
        name other tools.
        """
        self._shared.tools.declare(tools, read_only, complete)


def _enforceable(rules: Policy | Iterable[Rule]) -> Policy:
    policy = as_policy(rules)
    for rule in policy.rules:
        if not isinstance(rule.formula, Formula):
            problem = "CTL speaks of all the runs of a workflow, so no single run can enforce it. Use `verify`."
            raise PolicyError(problem).in_rule(rule.id)
    return policy


def _open_store(url: str | None) -> "Store | None":
    if url is None:
        return None
    from agentltl_guard.stores.store import open_store

    return open_store(url)


def _open_audit(path: Path | None, clock: Callable[[], float], omit: Collection[str]) -> "AuditLog | None":
    if path is None:
        return None
    from agentltl_guard.runtime.audit import AuditLog

    return AuditLog(path, clock, omit)
