"""A session whose state lives in a store."""

import os
from collections.abc import Callable
from functools import partial
from threading import Lock, RLock
from typing import Any, Generic, Protocol, TypeVar
from weakref import WeakValueDictionary

from agentltl_guard.errors import SessionError
from agentltl_guard.policy.rules import Policy
from agentltl_guard.stores.cells import StoredCells
from agentltl_guard.stores.store import PROJECT, Store, scope_name


class Saves(Protocol):
    def save(self) -> None:
        """Write into the cells whatever is not there yet."""


S = TypeVar("S", bound=Saves)
R = TypeVar("R")
Load = Callable[[Any, Any], S]  # from a session's cells and its project's, or None, to its state


class StoredSession(Generic[S]):
    """Runs steps on a session's state. A step may run more than once, so it must have no other effects."""

    def __init__(
        self, store: Store, policy: Policy, id: str | None, project: str, insists: bool, load: Load[S]
    ) -> None:
        """A stored session stays in its own project. If the caller `insists` on another, that is an error.

        Nobody can rejoin a session without an id, so only its project's cells are stored.
        """
        self._store, self._id, self._insists = store, id, insists
        self.project = project
        scope = scope_name("session", id) if id else scope_name("anonymous", os.urandom(12).hex())
        self._cells = StoredCells(store.backend if id else None, scope, {})
        self._lock = RLock()
        self.reload(policy, load)

    def reload(self, policy: Policy, load: Load[S]) -> None:
        """Go on under another policy."""
        with self._lock:
            self._policy, self._load = policy, load
            self._cells.use_machines(policy.program.machines)
            self._join(self.project)

    def transact(self, step: Callable[[S], R]) -> R:
        """Run a step and commit what it did. Raises StoreError if the store fails."""
        self._store.retries.run(self._cells.scope)
        return self._run(step, self._save)

    def read(self, step: Callable[[S], R]) -> R:
        """Run a step that leaves the state's attributes alone, and commit nothing."""
        self._store.retries.run(self._cells.scope)
        return self._run(step, None)

    def delete(self, step: Callable[[S], R]) -> R:
        """Run a last step, and delete the session's own cells."""
        self._store.retries.run(self._cells.scope)
        return self._run(step, self._wipe)

    def retry(self, step: Callable[[S], object]) -> None:
        """Commit a step that failed, as soon as the store is back."""
        self._store.retries.add(self._cells.scope, partial(self._run, step, self._save))

    def _join(self, project: str) -> None:
        self.project = project
        self._shared = _SharedProject.of(self._store, self._policy, project)
        self._scopes = [self._cells, *([self._shared.cells] if self._shared else [])]
        self._state: S | None = None
        self._loaded_at: list[int] = []  # how often each scope had been read when the state was loaded

    def _run(self, step: Callable[[S], R], finish: Callable[[S], None] | None) -> R:
        """`finish` prepares the cells for the commit. Without it, nothing is committed."""
        with self._lock:
            try:
                with self._shared.lock() if self._shared else self._lock:
                    attempt = partial(self._attempt, step, finish)
                    return self._store.run_step(self._scopes, attempt, commits=finish is not None)
            except _InOtherProject as found:
                self._join(found.project)
            except BaseException:
                self._state = None
                raise
            return self._run(step, finish)

    def _attempt(self, step: Callable[[S], R], finish: Callable[[S], None] | None) -> R:
        state = self._current_state()
        result = step(state)
        if finish is not None:
            finish(state)
        elif any(cells.has_writes for cells in self._scopes):
            self._state = None  # it would not match the cells once those writes are taken back
        return result

    def _current_state(self) -> S:
        times_read = [cells.times_read for cells in self._scopes]
        if self._state is None or times_read != self._loaded_at:
            self._check_project()
            self._state = self._load(self._cells, self._shared.cells if self._shared else None)
            self._loaded_at = times_read
        return self._state

    def _check_project(self) -> None:
        stored = self._cells.get(PROJECT, self.project)
        if stored != self.project and self._insists:
            raise SessionError(f"Session {self._id!r} belongs to the project {stored!r}, not to {self.project!r}.")
        if stored != self.project:
            raise _InOtherProject(stored)

    def _save(self, state: S) -> None:
        state.save()
        if PROJECT not in self._cells:
            self._cells[PROJECT] = self.project

    def _wipe(self, state: S) -> None:
        self._cells.clear()
        self._state = None


class _InOtherProject(Exception):
    def __init__(self, project: str) -> None:
        self.project = project


class _SharedProject:
    """A project's cells, shared by the sessions of one process so that they do not outdate each other's."""

    def __init__(self, cells: StoredCells) -> None:
        self.cells = cells
        self._lock = Lock()
        self._process = os.getpid()

    @classmethod
    def of(cls, store: Store, policy: Policy, project: str) -> "_SharedProject | None":
        """None if the policy has no use for a project."""
        if not policy.program.project.machines:
            return None
        cells = StoredCells(store.backend, scope_name("project", project), policy.program.machines)
        return _shared_projects.setdefault((store, policy, project), cls(cells))

    def lock(self) -> Lock:
        if self._process != os.getpid():  # the fork may have come in the middle of another thread's step
            self._process, self._lock = os.getpid(), Lock()
            self.cells.is_stale = True
        return self._lock


_shared_projects: WeakValueDictionary[tuple[Store, Policy, str], _SharedProject] = WeakValueDictionary()
