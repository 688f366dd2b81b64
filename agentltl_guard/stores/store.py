"""A store, and how a step on it is made atomic.

A step runs on the cells as last read, and its writes are committed only if nobody has written since. Otherwise it runs
again on fresh cells. So a step is atomic across processes, and durable before its result is returned.
"""

import json
import os
import time
from collections.abc import Callable, Collection, Sequence
from contextlib import AbstractContextManager, suppress
from functools import partial
from typing import Any, TypeVar

from agentltl_guard.automata.keys import Key
from agentltl_guard.errors import GuardError, StoreError
from agentltl_guard.stores.backend import TIMEOUT, Backend, Change, Corrupt, Found, Outdated, Unconfirmed
from agentltl_guard.stores.cells import StoredCells
from agentltl_guard.stores.pacing import Pacing
from agentltl_guard.stores.pages import written_at
from agentltl_guard.stores.retries import Retries

R = TypeVar("R")
RunningCalls = Callable[[Any], Collection[int]]  # from a session's cells to the numbers of its running calls

PROJECT: Key = ("project",)  # of a session: the project that it belongs to
ABANDONED: Key = ("abandoned",)  # of a project: running calls that nobody will end, for the next worker to settle

_SESSION_KINDS = ("session", "anonymous")  # only format 1 stored sessions that have no id


def open_store(url: str, *, must_exist: bool = False) -> "Store":
    """Raises StoreError if the URL is wrong or ambiguous, or names a server that may lose writes."""
    scheme, _, rest = str(url).partition("://")
    path = rest.removeprefix("/")
    if scheme == "sqlite" and path != rest and path not in ("", ":memory:"):
        from agentltl_guard.stores.sqlite import SQLite, file_of

        file = file_of(path)
        if must_exist and not os.path.exists(file):
            raise StoreError(f"The store {file!r} does not exist.")
        return Store(SQLite(file))
    if scheme in ("redis", "rediss", "unix"):
        from agentltl_guard.stores.redis import Redis

        return Store(Redis(url))
    raise StoreError("A store is written sqlite:///path/to/file.db or redis://host:port/database.")


def scope_name(kind: str, id: str) -> str:
    """The id is escaped as in JSON, so that any text makes a plain name."""
    return f"{kind}:{json.dumps(id)[1:-1]}"


def kind_and_id(scope: str) -> tuple[str, str]:
    kind, _, escaped = scope.partition(":")
    return kind, json.loads(f'"{escaped}"')


class Store:
    def __init__(self, backend: Backend) -> None:
        self.backend = backend
        self.retries = Retries()
        self._pacing = Pacing()

    def transact(self, scope: str, step: Callable[[Any], R]) -> R:
        """Run a step on one scope's cells, without a policy. It may run more than once."""
        cells = StoredCells(self.backend, scope, {})
        return self.run_step([cells], partial(step, cells), commits=True)

    def read(self, scope: str, step: Callable[[Any], R]) -> R:
        """As `transact`, but nothing is written."""
        cells = StoredCells(self.backend, scope, {})
        return self.run_step([cells], partial(step, cells), commits=False)

    def one_transaction(self) -> AbstractContextManager[object]:
        """For SQLite alone: the steps that this thread makes in the block are committed together."""
        return self.backend.reserved({}, TIMEOUT)

    def run_step(self, scopes: Sequence[StoredCells], step: Callable[[], R], *, commits: bool) -> R:
        """Run a step until it has had its scopes to itself.

        The first loss only shows that our cells were old. The second shows that others are writing right now, so we
        then take our turn with a reservation, and nobody starves.
        """
        started = time.monotonic()
        deadline = started + 3 * TIMEOUT
        self._pacing.step_begins(started)
        lost: list[float] = []  # how long each lost attempt took
        while started < deadline:
            wanted = {cells.scope: cells.pages.likely_rows() for cells in scopes if cells.must_be_read}
            try:
                if len(lost) < 2:
                    return self._attempt(scopes, self.backend.read(wanted) if wanted else {}, step, commits)
                with self.backend.reserved(wanted, 0.1 + 2 * max(lost)) as found:
                    return self._attempt(scopes, found, step, commits)
            except Outdated:
                lost.append(time.monotonic() - started)
            finally:
                self._pacing.step_ends()
            if len(lost) == 2:
                self._pacing.stand_back(min(lost))
            elif len(lost) > 2:
                self._pacing.queue()
            started = time.monotonic()
        raise StoreError("Too many workers write to this session or project at once.")

    def _attempt(self, scopes: Sequence[StoredCells], found: Found, step: Callable[[], R], commits: bool) -> R:
        try:
            for cells in scopes:
                if cells.scope in found:
                    cells.start_from(found[cells.scope])
            try:
                result = step()
            except GuardError as error:
                if not isinstance(error, StoreError):  # on fresh cells, the step might not fail
                    self._check_versions(scopes)
                raise
            if commits:
                self._commit(scopes)
            else:
                self._check_versions(scopes)
            return result
        except StoreError:
            for cells in scopes:
                cells.is_stale = True
            raise
        finally:
            for cells in scopes:
                cells.revert()

    def _check_versions(self, scopes: Sequence[StoredCells]) -> None:
        self.backend.commit([Change(cells.scope, cells.pages.version, {}) for cells in scopes if cells.backend])

    def _commit(self, scopes: Sequence[StoredCells]) -> None:
        drafts = {cells: cells.draft() for cells in scopes}
        changes = {cells: draft.change() for cells, draft in drafts.items()}
        stored = [cells for cells in scopes if cells.backend is not None]
        try:
            self.backend.commit([changes[cells] for cells in stored])
        except Unconfirmed:
            # The caller is told that the step failed, so it is taken back in case it did not.
            if not any(draft.wipes for draft in drafts.values()):
                undoing = [cells.pages.undoing(drafts[cells]) for cells in stored]
                self.retries.add(scopes[0].scope, partial(self.backend.commit, undoing))
            raise
        for cells, draft in drafts.items():
            cells.accept(draft)

    def versions(self, *kinds: str) -> dict[str, str]:
        """The version of each scope of these kinds."""
        prefixes = tuple(f"{kind}:" for kind in kinds)
        return {scope: version for scope, version in self.backend.versions().items() if scope.startswith(prefixes)}

    def expire(self, idle_seconds: float, running_calls: RunningCalls) -> int:
        """Delete the sessions that nobody has written to for this long. Returns their number."""
        oldest_kept = time.time() - idle_seconds
        versions = self.versions(*_SESSION_KINDS)
        idle = [scope for scope, version in versions.items() if written_at(version) < oldest_kept]
        return sum(self.delete(scope, versions[scope], running_calls) for scope in idle)

    def delete(self, scope: str, version: str, running_calls: RunningCalls) -> bool:
        """Delete a scope, unless it has changed from that version. Its project settles its running calls."""
        project, calls = None, list[int]()
        with suppress(Corrupt):  # deleting is the way out of that
            project, calls = self.read(scope, lambda cells: (cells.get(PROJECT), list(running_calls(cells))))
        try:
            self.backend.commit([Change(scope, version, {}, wipes=True)])
        except Outdated:
            return False
        if project is not None and calls:
            self.transact(scope_name("project", project), partial(abandon, calls))
        return True


def abandon(calls: Collection[int], project_cells: Any) -> None:
    """Settling needs the policy, so it is left to the next worker."""
    if calls and len(project_cells):
        project_cells[ABANDONED] = tuple({*project_cells.get(ABANDONED, ()), *calls})
