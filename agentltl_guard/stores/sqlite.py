"""The SQLite store: one file, shared by the processes of one machine.

A database that was deleted, emptied or put back to an earlier state looks sound in itself. So a second file beside it,
NAME-used, holds the number of commits that it has had.
"""

import os
import sqlite3
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from io import FileIO
from threading import RLock
from typing import TypeVar
from weakref import WeakSet

from agentltl_guard.errors import StoreError
from agentltl_guard.stores.backend import (
    FORMAT,
    TIMEOUT,
    VERSION,
    Backend,
    Change,
    Found,
    Outdated,
    Wanted,
    check_format,
)

R = TypeVar("R")

_APPLICATION_ID = 0x4C544C47
_PAGE_BYTES = 4096
# SQLite sleeps ever longer for a busy database, which starves whoever has waited longest. So we ask again ourselves.
_BUSY_SECONDS = 0.003
_COMMITS = ("store", "commits")  # the scope and name of the row that counts them

_CREATE = "CREATE TABLE cells (scope TEXT, key TEXT, value TEXT NOT NULL, PRIMARY KEY (scope, key)) WITHOUT ROWID"
_READ_ROW = "SELECT value FROM cells WHERE scope = ? AND key = ?"
_READ_SCOPE = "SELECT key, value FROM cells WHERE scope = ?"
_WRITE_ROW = "REPLACE INTO cells VALUES (?, ?, ?)"


def file_of(path: str) -> str:
    """The file that `sqlite:///PATH` names: as in SQLAlchemy, an absolute path takes a fourth slash.

    Raises StoreError if the disk suggests that the fourth slash was forgotten.
    """
    file = os.path.abspath(os.path.expanduser(path))
    from_root = os.path.abspath(os.path.join("/", path))
    if path.startswith((".", "~")) or file == from_root:
        return file
    has_folder_only_at_root = os.path.isdir(os.path.dirname(from_root)) and not os.path.isdir(os.path.dirname(file))
    if os.path.isfile(from_root) or has_folder_only_at_root:
        raise StoreError(
            f"sqlite:///{path} is relative to the working directory, but {from_root} seems to be meant. "
            f"Write sqlite:////{path} for that file, or sqlite:///./{path} for {file}."
        )
    return file


class SQLite(Backend):
    def __init__(self, path: str) -> None:
        self.path = path
        self.lock = RLock()
        self._name = f"The store {self.path!r}"
        self._used_file = f"{self.path}-used"
        self._connection: sqlite3.Connection | None = None
        self._used: FileIO | None = None
        self._inode: int | None = None
        self._format = FORMAT
        self._commits = 0  # the most that the database is known to have had
        with _forking:
            _stores.add(self)

    def read(self, wanted: Wanted) -> Found:
        with self._transaction("BEGIN") as connection:
            return {scope: _rows(connection, scope, names) for scope, names in wanted.items()}

    def commit(self, changes: Sequence[Change]) -> None:
        writes = any(change.writes for change in changes)
        with self._transaction("BEGIN IMMEDIATE" if writes else "BEGIN") as connection:
            for change in changes:
                if _row(connection, change.scope, VERSION) != change.expected_version:
                    raise Outdated
            for change in changes:
                _write(connection, change)

    @contextmanager
    def reserved(self, wanted: Wanted, seconds: float) -> Iterator[Found]:
        with self._transaction("BEGIN IMMEDIATE"):
            yield self.read(wanted)

    def versions(self) -> dict[str, str]:
        with self._transaction("BEGIN") as connection:
            return dict(connection.execute("SELECT scope, value FROM cells WHERE key = ?", (VERSION,)))

    def close(self) -> None:
        """The next use connects again."""
        with self.lock:
            for opened in (self._connection, self._used):
                if opened is not None:
                    opened.close()
            self._connection = self._used = None

    __del__ = close

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[sqlite3.Connection]:
        """Joins the transaction that this thread already has, if any."""
        with self.lock:
            try:
                if self._connection is None:
                    self._connection = _when_free(self._connect)
                connection = self._connection
                if connection.in_transaction:
                    yield connection
                    return
                with connection:
                    _when_free(partial(self._begin, connection, begin))
                    earlier_changes = connection.total_changes
                    yield connection
                    if connection.in_transaction and connection.total_changes > earlier_changes:
                        self._commit_writes(connection)
            except (sqlite3.Error, OSError, UnicodeDecodeError) as error:
                if self._connection is not None:
                    self._connection.rollback()  # a transaction that was joined must not keep half of a change
                raise StoreError(f"{self._name} cannot be used: {getattr(error, 'strerror', error)}.") from None

    def _begin(self, connection: sqlite3.Connection, begin: str) -> None:
        self._check_file()
        if not connection.in_transaction:
            connection.execute(begin)
        [self._format] = connection.execute("PRAGMA user_version").fetchone()
        check_format(self._format, self._name)
        commits = self._as_count(_row(connection, *_COMMITS))
        if commits < self._commits:
            raise self._lost("has lost its latest writes, as when its -wal file is lost or an old copy is put back")
        self._commits = commits

    def _commit_writes(self, connection: sqlite3.Connection) -> None:
        if self._format != FORMAT:
            connection.execute(f"PRAGMA user_version = {FORMAT}")
        connection.execute(_WRITE_ROW, (*_COMMITS, self._commits + 1))
        connection.commit()
        self._commits += 1
        with suppress(OSError):  # the commit stands, so it must not be reported as failed
            self._note_commits()

    def _check_file(self) -> None:
        status = os.stat(self.path)
        # SQLite reads the missing part of a page as zeros, and so as no rows.
        if status.st_ino != self._inode or not status.st_size or status.st_size % _PAGE_BYTES:
            raise StoreError(f"{self._name} is corrupt: it has been cut short or replaced.")

    def _connect(self) -> sqlite3.Connection:
        if self._inode is not None:
            self._check_file()
        # This is read before the database, since another process may be creating both, in the other order.
        was_used = os.path.exists(self._used_file)
        if was_used:
            with open(self._used_file, encoding="ascii") as file:
                self._commits = max(self._commits, self._as_count(file.read()))
        if not os.path.exists(self.path):
            if was_used:
                raise self._lost("has been deleted")
            self._create_file()
        connection = sqlite3.connect(self.path, timeout=_BUSY_SECONDS, isolation_level=None, check_same_thread=False)
        try:
            self._prepare(connection, was_used)
        except BaseException:
            connection.close()
            raise
        self._inode = os.stat(self.path).st_ino
        return connection

    def _create_file(self) -> None:
        os.makedirs(os.path.dirname(self.path), 0o700, exist_ok=True)
        with suppress(FileExistsError):  # closing a second handle on an open database would drop its locks
            os.close(os.open(self.path, os.O_CREAT | os.O_EXCL, 0o600))

    def _prepare(self, connection: sqlite3.Connection, was_used: bool) -> None:
        connection.execute("PRAGMA synchronous = FULL")
        connection.execute("PRAGMA cell_size_check = ON")
        if _is_empty(connection):
            if was_used:
                raise self._lost("has been emptied")
            os.chmod(self.path, 0o600)
            _create_table(connection)
        if connection.execute("PRAGMA application_id").fetchone() != (_APPLICATION_ID,):
            raise StoreError(f"{self._name} was not written by agentltl-guard, or is corrupt.")

    def _note_commits(self) -> None:
        """Not synced to disk: after a power cut the number is too low, which is harmless."""
        if self._used is None:
            self._used = FileIO(os.open(self._used_file, os.O_WRONLY | os.O_CREAT, 0o600), "w")
        self._used.seek(0)
        self._used.write(b"%020d" % self._commits)

    def _as_count(self, text: str) -> int:
        try:
            return int(text.strip("\0") or 0)
        except (ValueError, TypeError):
            raise self._lost("is corrupt: its number of commits cannot be read") from None

    def _lost(self, what_happened: str) -> StoreError:
        return StoreError(f"{self._name} {what_happened}. Restore it, or accept that by deleting {self._used_file!r}.")


def _row(connection: sqlite3.Connection, scope: str, name: str) -> str:
    found = connection.execute(_READ_ROW, (scope, name)).fetchone()
    return found[0] if found else ""


def _rows(connection: sqlite3.Connection, scope: str, names: Sequence[str] | None) -> dict[str, str]:
    if names is None:
        return dict(connection.execute(_READ_SCOPE, (scope,)))
    placeholders = ",".join("?" * len(names))
    return dict(connection.execute(f"{_READ_SCOPE} AND key IN ({placeholders})", (scope, *names)))


def _write(connection: sqlite3.Connection, change: Change) -> None:
    if change.wipes:
        connection.execute("DELETE FROM cells WHERE scope = ?", (change.scope,))
    for name, text in change.rows.items():
        if text is None:
            connection.execute("DELETE FROM cells WHERE scope = ? AND key = ?", (change.scope, name))
        else:
            connection.execute(_WRITE_ROW, (change.scope, name, text))


def _is_empty(connection: sqlite3.Connection) -> bool:
    return connection.execute("SELECT 1 FROM sqlite_master").fetchone() is None


def _create_table(connection: sqlite3.Connection) -> None:
    connection.execute("PRAGMA journal_mode = WAL")
    with connection:
        connection.execute("BEGIN IMMEDIATE")
        if _is_empty(connection):  # another process may have been quicker
            connection.execute(_CREATE)
            connection.execute(f"PRAGMA application_id = {_APPLICATION_ID}")
            connection.execute(f"PRAGMA user_version = {FORMAT}")


def _when_free(action: Callable[[], R]) -> R:
    """Repeat the action for as long as another process has the database locked, up to the timeout."""
    deadline = time.monotonic() + TIMEOUT
    while True:
        try:
            return action()
        except sqlite3.OperationalError as error:
            if not error.sqlite_errorname.startswith("SQLITE_BUSY") or time.monotonic() > deadline:
                raise
        time.sleep(_BUSY_SECONDS)


_stores: WeakSet[SQLite] = WeakSet()
_forking = RLock()
_held_for_fork = ExitStack()


def _before_fork() -> None:
    """A child would take its parent's file locks for its own, even on a new connection, and so lose commits."""
    _held_for_fork.enter_context(_forking)
    for store in _stores:
        _held_for_fork.enter_context(store.lock)
        store.close()


def _after_fork() -> None:
    _held_for_fork.pop_all().close()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_parent=_after_fork, after_in_child=_after_fork)
