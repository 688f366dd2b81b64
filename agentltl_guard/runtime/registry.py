"""The sessions of one guard in this process: opening and finding them, and what concerns them all at once."""

import os
import time
import weakref
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from threading import RLock
from typing import Any, NamedTuple, TypeVar

from agentltl_guard.errors import SessionError, StoreError
from agentltl_guard.policy.rules import Policy
from agentltl_guard.runtime import approvals, conversation, people
from agentltl_guard.runtime.approvals import Approval
from agentltl_guard.runtime.context import Context
from agentltl_guard.runtime.questions import Answer, Questions, not_waiting
from agentltl_guard.runtime.reporting import Reporter
from agentltl_guard.runtime.runner import Runner
from agentltl_guard.runtime.session import Session
from agentltl_guard.runtime.shared import Shared
from agentltl_guard.runtime.state import SessionState, running_calls
from agentltl_guard.runtime.storage import InMemory, ProjectInMemory, Storage

F = TypeVar("F", bound=Callable[..., Any])

_FORKED = (
    "This process is a fork, and has only a copy of what the session or its project had recorded, so a limit would "
    "count twice. To share that between processes, give the guard a store and the session an id."
)


class Finished(NamedTuple):
    """All that is kept of a session in memory once it has finished, so that its id admits no more calls."""

    outcome: str
    project: str
    at: float


class Sessions:
    def __init__(self, shared: Shared, default_project: str, wrap: Callable[[Any, Session], Any]) -> None:
        self._shared = shared
        self._default_project = default_project
        self._wrap = wrap
        self._lock = RLock()
        self._live: set[weakref.ref[Session]] = set()  # a WeakSet would double the cost of opening a session
        self._by_id = weakref.WeakValueDictionary[str, Session]()
        self._kept: dict[str, Session] = {}  # those with an id whose only state is in this process
        self._finished: dict[str, Finished] = {}
        self._projects = defaultdict[str, ProjectInMemory](ProjectInMemory)
        self._forked_projects: set[str] = set()
        _registries.add(self)

    def find_or_open(self, id: str | None, project: str | None, context: Context | None) -> Session:
        with self._lock:
            session = self._open(None, project) if id is None else self._rejoin(id, project)
        if context is None:
            return session
        try:
            session._runner.give_context(context)
        except StoreError:
            # The caller's context cannot be checked now, so it gets a handle of its own that checks at every step.
            with self._lock:
                session = self._open(id, project, unchecked_context=context)
        return session

    def _rejoin(self, id: str, project: str | None) -> Session:
        """The session with this id, which is opened if this process has none."""
        session = self._by_id.get(id)
        # A store knows better than this process which project a session belongs to.
        if session is None or (self._shared.store is not None and project not in (None, session.project)):
            finished = self._finished.get(id)
            session = self._by_id[id] = self._open(id, finished.project if finished else project)
            if finished:
                session._runner.transact(lambda state: state.set_status(outcome=finished.outcome))
            elif self._shared.store is None:
                self._kept[id] = session
        session._runner.active_at = time.time()
        if project not in (None, session.project):
            raise SessionError(f"Session {id!r} belongs to the project {session.project!r}, not to {project!r}.")
        return session

    def _open(self, id: str | None, project: str | None, unchecked_context: Context | None = None) -> Session:
        shared, name = self._shared, self._default_project if project is None else project
        storage: Storage
        if shared.store is not None and (id is not None or shared.policy.program.project.machines):
            from agentltl_guard.runtime.stored import InStore

            insists = project is not None
            storage = InStore(shared.store, shared.policy, shared.options, id, name, insists, unchecked_context)
        elif not shared.policy.program.project.machines:
            storage = InMemory(SessionState(shared.policy, shared.options))
        elif name in self._forked_projects:
            storage = self._refusing_all()
        else:
            in_memory = self._projects[name]
            storage = InMemory(SessionState(shared.policy, shared.options, None, in_memory.cells), in_memory)
        session = Session(Runner(shared, id, storage), self, name)
        self._live.add(weakref.ref(session, self._live.discard))
        return session

    def _all(self) -> list[Session]:
        return [session for reference in list(self._live) if (session := reference()) is not None]

    def wrap(self, execute: F, session: Session) -> F:
        self._shared.tools.has_unlisted = True
        guarded: F = self._wrap(execute, session)
        return guarded

    def retire(self, session: Session) -> None:
        """Let go of a session that has finished, unless somebody has yet to end one of its calls."""
        id = session.id
        with self._lock:
            if id is not None and session.final is not None and self._kept.get(id) is session and not session.running():
                del self._kept[id]
                self._finished[id] = Finished(session.final.tool, session.project, time.time())

    def forget(self, id: str) -> None:
        with self._lock:
            session = self._by_id.pop(id, None) or (self._open(id, None) if self._shared.store else None)
            self._kept.pop(id, None)
            self._finished.pop(id, None)
        if session is not None:
            with session._runner.lock:
                session._runner.storage.delete(conversation.discard)

    def expire(self, idle_seconds: float) -> int:
        if self._shared.store is not None:
            return self._shared.store.expire(idle_seconds, running_calls)
        oldest_kept = time.time() - idle_seconds
        with self._lock:
            idle = [id for id, session in self._kept.items() if session._runner.active_at < oldest_kept]
            idle += [id for id, finished in self._finished.items() if finished.at < oldest_kept]
            for id in idle:
                self.forget(id)
        return len(idle)

    def reload(self, policy: Policy) -> None:
        """Every session goes over to the new policy between two of its steps."""
        from agentltl_guard.runtime import reloading

        shared = self._shared
        with self._lock, ExitStack() as locks:
            sessions = self._all()
            for session in sessions:
                locks.enter_context(session._runner.lock)
            reloading.move_projects(self._projects, shared.policy, policy)
            shared.policy = shared.outputs.policy = policy
            for session in sessions:
                storage = reloading.under_policy(
                    session._runner.storage, policy, shared.store, session.project, self._projects
                )
                session._runner.use_storage(storage)

    def pending(self) -> list[Approval]:
        store, now = self._shared.store, self._shared.options.clock()
        found = [] if store is None else approvals.waiting_in_store(store, now)
        for runner, questions in self._questions_here():
            found += approvals.waiting(questions, runner.id, now)
        return sorted(found, key=lambda approval: approval.asked_at)

    def answer(self, id: str, reply: Answer) -> None:
        for runner, questions in self._questions_here():
            if any(question.id == id for question in questions):
                people.answer(runner, id, reply)
                return
        if self._shared.store is None:
            raise not_waiting(id)
        session_id, question = approvals.answer_in_store(self._shared.store, id, reply, self._shared.options.clock())
        Reporter(self._shared.outputs, session_id).answered(question)

    def _questions_here(self) -> Iterator[tuple[Runner, Questions]]:
        """Those that no store lists."""
        for session in self._all():
            if session._runner.has_asked:
                yield session._runner, session._runner.read(lambda state: state.questions)

    def _after_fork(self) -> None:
        """In the child. A lock may have been copied while another thread held it, so each is replaced."""
        self._lock = RLock()
        self._forked_projects.update(self._projects)
        for session in self._all():
            session._runner.lock = RLock()
            if session.id is None or self._shared.store is None:
                session._runner.use_storage(self._refusing_all())

    def _refusing_all(self) -> InMemory:
        state = SessionState(self._shared.policy, self._shared.options)
        state.set_status(fault=_FORKED)
        return InMemory(state)


_registries = weakref.WeakSet[Sessions]()


def _after_fork() -> None:
    for registry in _registries:
        registry._after_fork()


if hasattr(os, "register_at_fork"):  # Windows does not fork
    os.register_at_fork(after_in_child=_after_fork)
