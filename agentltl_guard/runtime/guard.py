"""The guard: a policy, its sessions, and the ways to put it in front of tools."""

import time
import warnings
from collections.abc import Awaitable, Callable, Iterable, Mapping
from contextvars import ContextVar
from functools import partial
from os import PathLike
from threading import Lock, RLock
from typing import TYPE_CHECKING, Any, TypeVar, overload
from weakref import WeakValueDictionary

from agentltl_guard.automata.cells import Key
from agentltl_guard.errors import PolicyError, PolicyWarning, SessionError
from agentltl_guard.logic.formulas import Formula
from agentltl_guard.logic.targets import Duration, seconds
from agentltl_guard.policy.checks import Schema, Tools, as_schemas, unknown_arguments, unknown_tools
from agentltl_guard.policy.rules import Policy, Predicates, Rule, as_policy
from agentltl_guard.runtime.conversation import Conversation
from agentltl_guard.runtime.decision import Decision
from agentltl_guard.runtime.session import Session
from agentltl_guard.runtime.telemetry import Telemetry

if TYPE_CHECKING:
    from agentltl_guard.runtime.audit import AuditLog
    from agentltl_guard.runtime.wrappers import Passage
    from agentltl_guard.stores.backend import Backend

F = TypeVar("F", bound=Callable[..., Any])
Approver = Callable[[Decision], bool | Awaitable[bool]]
Entered = tuple[Session, Any]  # a session whose block is open, and the entry before it

DEFAULT_PROJECT = "default"


class Guard:
    def __init__(
        self,
        policy: Policy | Iterable[Rule],
        *,
        store: str | None = None,
        clock: Callable[[], float] = time.time,
        approver: Approver | None = None,
        project: str = DEFAULT_PROJECT,
        lease: Duration | None = None,
        audit: str | PathLike[str] | None = None,
        telemetry: Telemetry | None = None,
    ) -> None:
        """A call that has run for longer than `lease` is settled. `audit` is a file to log every event to."""
        self.policy = as_policy(policy)
        for rule in self.policy.rules:
            if not isinstance(rule.formula, Formula):
                problem = "CTL speaks of all the runs of a workflow, so no single run can enforce it. Use `verify`."
                raise PolicyError(problem).in_rule(rule.id)
        self.clock, self.approver, self.project, self.lease = clock, approver, project, seconds(lease)
        self.telemetry = telemetry or Telemetry()
        self.counts = self.telemetry.counts
        self.store: Backend | None = None
        self.audit: AuditLog | None = None
        if store is not None:
            from agentltl_guard.stores.sessions import open_store

            self.store = open_store(store)
        if audit is not None:
            from agentltl_guard.runtime import audit as logs

            self.audit = logs.AuditLog(audit)
        self.may_wait = store is not None or approver is not None
        self.current: ContextVar[Entered | None] = ContextVar("agentltl_guard_session", default=None)
        self.passage: ContextVar[Passage | None] = ContextVar("agentltl_guard_passage", default=None)
        self.has_executors = False  # a decorated tool may hand its call on to one, so it must then announce itself
        self.handover = Lock()
        self.tools: dict[str, Schema] = {}
        self.decorated: dict[str, Mapping[str, Any]] = {}  # with the defaults of each
        self._unchecked = self._has_unknown_tools = False
        self._warned: set[tuple[str, str]] = set()
        self._lock = RLock()
        self._sessions: dict[str, Session] | WeakValueDictionary[str, Session] = (
            {} if store is None else WeakValueDictionary()
        )
        self._projects: dict[str, tuple[dict[Key, Any], Any]] = {}

    @classmethod
    def from_file(cls, path: str | PathLike[str], *, predicates: Predicates | None = None, **options: Any) -> "Guard":
        return cls(Policy.from_file(path, predicates=predicates), **options)

    def session(self, id: str | None = None, *, project: str | None = None) -> Session:
        """Open a session, or rejoin the one with this id. Rules with `scope: project` read all of its `project`."""
        if self._unchecked:
            self._check_names(only_near_misses=self._has_unknown_tools)
        self.telemetry.connect()
        if id is None:
            return self._open(None, project)
        if not isinstance(id, str) or not id:
            raise SessionError(f"A session's id must be text that is not empty, got {id!r}.")
        with self._lock:
            session = self._sessions.get(id)
            # A store knows better than this process which project a session belongs to.
            if session is None or (self.store is not None and project not in (None, session.project)):
                session = self._sessions[id] = self._open(id, project)
        if project not in (None, session.project):
            raise SessionError(f"Session {id!r} belongs to the project {session.project!r}, not to {project!r}.")
        return session

    def _open(self, id: str | None, project: str | None) -> Session:
        name = self.project if project is None else project
        new = partial(Conversation, self.policy, self.clock, lease=self.lease)
        if self.store is not None and (id is not None or self.policy.program.project.machines):
            from agentltl_guard.stores.sessions import StoredConversation

            stored: Any = StoredConversation(self.store, new, self.policy, id, name, project is not None)
            return Session(self, id, name, stored, RLock())
        if not self.policy.program.project.machines:
            return Session(self, id, name, new(), RLock())
        cells, lock = self._projects.setdefault(name, ({}, RLock()))
        return Session(self, id, name, new(project_cells=cells), lock)

    def forget(self, id: str) -> None:
        """Delete a session, so that its id starts afresh. What it did still counts in its project."""
        with self._lock:
            session = self._sessions.pop(id, None) or (self._open(id, None) if self.store else None)
        if session is not None:
            session.discard()

    def restore(self, snapshot: Mapping[str, Any], id: str | None = None) -> Session:
        """Go on from `session.snapshot()`. A session with that id that has already begun is rejoined as it is."""
        from agentltl_guard.stores.snapshots import restore

        session = self.session(id)
        session.catch_up(partial(restore, data=snapshot))
        return session

    def current_session(self, tool: str = "") -> Session:
        entered, passage = self.current.get(), self.passage.get()
        if passage is not None and (entered is None or passage.entered is entered):
            return passage.session
        if entered is None:
            raise SessionError(
                f"The guarded tool {tool!r} was called outside any session, so it did not run. Call it inside "
                "`with guard.session():`. A new thread does not inherit that block: enter the session there, or use "
                "`session.wrap(execute)`."
            )
        return entered[0]

    @overload
    def tool(self, function: F, /, *, name: str | None = None) -> F: ...
    @overload
    def tool(self, function: str | None = None, /, *, name: str | None = None) -> Callable[[F], F]: ...
    def tool(self, function: Any = None, /, *, name: str | None = None) -> Any:
        """Decorate a function, method or generator, sync or async. A refused call raises `Refused`."""
        if function is None or isinstance(function, str):
            return partial(self.tool, name=function or name)
        from agentltl_guard.runtime.wrappers import guarded_tool

        name = name or getattr(function, "__name__", None)
        if name is None or name == "<lambda>":
            raise SessionError(f"{function!r} has no name for rules to go by: pass name=.")
        return guarded_tool(self, function, name)

    def wrap(self, execute: F, *, tools: Tools | None = None) -> F:
        """Guard any `execute(name, arguments)`, sync or async. The rules are checked against its `tools`, if given."""
        from agentltl_guard.runtime.wrappers import guarded_executor

        if tools is None:
            self._has_unknown_tools = True
        else:
            self.declare_tools(tools)
        return guarded_executor(self, execute, None)

    def register(self, tool: str, schema: Schema, defaults: Mapping[str, Any]) -> None:
        self._check_arguments({tool: schema}, complete=False)
        self.tools[tool] = schema
        self.decorated[tool] = defaults
        self._unchecked = True

    def declare_tools(self, tools: Tools) -> None:
        """Check the rules against all the tools there are: names, or a mapping to JSON Schemas or argument names."""
        schemas, self.has_executors = as_schemas(tools), True
        self._check_arguments(self.tools | schemas, complete=True)
        self.tools |= schemas
        self._check_names(only_near_misses=False)

    def _check_arguments(self, tools: Mapping[str, Schema], *, complete: bool) -> None:
        for mismatch in unknown_arguments(self.policy, tools, complete=complete):
            raise PolicyError(mismatch.message).in_rule(mismatch.rule)

    def _check_names(self, *, only_near_misses: bool) -> None:
        if self._unchecked and not only_near_misses:
            self._check_arguments(self.tools, complete=True)
        self._unchecked = False
        for rule, name, message in unknown_tools(self.policy, self.tools):
            if (rule, name) not in self._warned and (not only_near_misses or message.endswith("?")):
                self._warned.add((rule, name))
                warnings.warn(f"Rule {rule!r}: {message}", PolicyWarning, stacklevel=3)

    def check_state(self, name: str) -> None:
        program = self.policy.program
        if name in program.calls.named and name not in program.states.named and name not in self.tools:
            machine, _ = program.calls.named[name][0]
            problem = (
                f"{name!r} is reported as a state, but the rule takes it for a tool. "
                f"List it under `states`, or write state({name!r})."
            )
            raise PolicyError(problem).in_rule(self.policy.rules_by_machine[machine.name][0].id)
