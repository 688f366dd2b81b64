"""The SQLite store: one file, shared by the processes of one machine."""

import os
import re
import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from threading import RLock
from weakref import WeakSet

from agentltl_guard.errors import StoreError
from agentltl_guard.stores.backend import SMALL, TIMEOUT, VERSION, Backend, Change
from agentltl_guard.stores.codec import FORMAT, check_format

_APPLICATION = 0x4C544C47
_PAGE = 4096
_SCHEMA = "CREATE TABLE cells (scope TEXT, key TEXT, value TEXT NOT NULL, PRIMARY KEY (scope, key)) WITHOUT ROWID"
_CELL = "SELECT value FROM cells WHERE scope = ? AND key = ?"
_SCOPE = "SELECT key, value FROM cells WHERE scope = ? LIMIT ?"
_FROM = "SELECT scope, key, value FROM cells WHERE (scope, key) >= (?, ?) ORDER BY scope, key LIMIT 1"
_UP_TO = "SELECT scope, key, value FROM cells WHERE (scope, key) < (?, ?) ORDER BY scope DESC, key DESC LIMIT 1"
_SOUND_ROW = re.compile(r"(session|anonymous|project):[ -~]*\n(\[[ -~]*\])?\n[ -~]+")

_stores: WeakSet["SQLite"] = WeakSet()
_forking = RLock()
_paused = ExitStack()


def _before_fork() -> None:
    """A child would take its parent's file locks for its own, even on a new connection, and so lose commits."""
    _forking.acquire()
    _paused.callback(_forking.release)
    for store in _stores:
        _paused.enter_context(store._lock)
        if store._connection is not None:
            store._connection.close()
            store._connection = None


def _after_fork() -> None:
    _paused.pop_all().close()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_parent=_after_fork, after_in_child=_after_fork)


def _located(path: str) -> str:
    """`sqlite:///guard.db` is relative, as in SQLAlchemy. `sqlite:///var/guard.db` is not, unless `var` is here."""
    folder = os.path.dirname(path)
    fits_root = os.path.isfile(f"/{path}") or (os.path.isdir(f"/{folder}") and not os.path.isdir(folder))
    is_absolute = folder and not folder.startswith(".") and fits_root and not os.path.exists(path)
    return os.path.abspath(os.path.join("/", path) if is_absolute else os.path.expanduser(path))


class SQLite(Backend):
    def __init__(self, path: str) -> None:
        self.path = _located(path)
        self._name = f"The store {self.path!r}"
        self._lock = RLock()
        self._connection: sqlite3.Connection | None = None
        self._identity = 0  # of the file, once it has been opened
        with _forking:
            _stores.add(self)

    def _connect(self) -> sqlite3.Connection:
        if self._identity:
            self._check_file()
        # An emptied file looks like a new database, so a second file says that this one has been in use.
        witness = f"{self.path}-used"
        if not os.path.exists(self.path):
            os.makedirs(os.path.dirname(self.path), 0o700, exist_ok=True)
            with suppress(FileNotFoundError):
                os.remove(witness)
            with suppress(FileExistsError):  # closing a second handle on an open database would drop its locks
                os.close(os.open(self.path, os.O_CREAT | os.O_EXCL, 0o600))
        connection = sqlite3.connect(self.path, timeout=TIMEOUT, isolation_level=None, check_same_thread=False)
        try:
            connection.execute("PRAGMA synchronous = FULL")
            connection.execute("PRAGMA cell_size_check = ON")
            if not connection.execute("PRAGMA user_version").fetchone()[0]:
                self._create(connection, witness)
            if connection.execute("PRAGMA application_id").fetchone()[0] != _APPLICATION:
                check_format(0, self._name)
        except BaseException:
            connection.close()
            raise
        os.close(os.open(witness, os.O_CREAT, 0o600))
        self._identity = os.stat(self.path).st_ino
        return connection

    def _create(self, connection: sqlite3.Connection, witness: str) -> None:
        connection.execute("BEGIN IMMEDIATE")
        if not connection.execute("SELECT count(*) FROM sqlite_master").fetchone()[0]:
            if os.path.exists(witness):
                raise StoreError(f"{self._name} has been emptied. Restore it, or delete it to start afresh.")
            os.chmod(self.path, 0o600)
            connection.execute(_SCHEMA)
            connection.execute(f"PRAGMA application_id = {_APPLICATION}")
            connection.execute(f"PRAGMA user_version = {FORMAT}")
            connection.execute("COMMIT")
            for _ in range(100 * TIMEOUT):  # this pragma does not wait for other openers by itself
                with suppress(sqlite3.OperationalError):
                    connection.execute("PRAGMA journal_mode = WAL")
                    break
                time.sleep(0.01)
        connection.rollback()

    def _check_file(self) -> None:
        status = os.stat(self.path)
        # SQLite reads the missing part of a page as zeros, and so as no rows.
        if status.st_ino != self._identity or not status.st_size or status.st_size % _PAGE:
            raise StoreError(f"{self._name} is corrupt: it has been cut short or replaced.")

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[sqlite3.Connection]:
        """Joins the transaction that this thread already has."""
        with self._lock:
            try:
                connection = self._connection = self._connection or self._connect()
                if connection.in_transaction:
                    yield connection
                    return
                self._check_file()
                with connection:
                    connection.execute(begin)
                    check_format(connection.execute("PRAGMA user_version").fetchone()[0], self._name)
                    yield connection
            except (sqlite3.Error, OSError, UnicodeDecodeError) as error:
                raise StoreError(f"{self._name} cannot be used: {getattr(error, 'strerror', error)}.") from None

    def read(self, scope: str, keys: Sequence[str] | None) -> dict[str, str]:
        with self._transaction("BEGIN") as connection:
            cells = dict(connection.execute(_SCOPE, (scope, -1 if keys is None else SMALL + 1)))
            if cells and (keys is None or len(cells) <= SMALL):
                return cells
            found = ((key, self._cell(connection, scope, key)) for key in (VERSION, *(keys if keys and cells else ())))
            return {key: value for key, value in found if value is not None}

    def _cell(self, connection: sqlite3.Connection, scope: str, key: str) -> str | None:
        """SQLite has no checksums, and a search that meets a damaged row ends beside it, having found nothing."""
        for query in (_FROM, _UP_TO):
            for row in connection.execute(query, (scope, key)):
                if set(map(type, row)) != {str} or not _SOUND_ROW.fullmatch("\n".join(row)):
                    raise StoreError(f"{self._name} is corrupt: a row has been overwritten.")
                if row[:2] == (scope, key):
                    return str(row[2])
        return None

    def commit(self, changes: Sequence[Change]) -> bool:
        writes = any(change.cells or change.wipes for change in changes)
        with self._transaction("BEGIN IMMEDIATE" if writes else "BEGIN") as connection:
            for scope, expected, _, _ in changes:
                if (connection.execute(_CELL, (scope, VERSION)).fetchone() or ("",)) != (expected,):
                    return False
            for scope, _, wipes, cells in changes:
                if wipes:
                    connection.execute("DELETE FROM cells WHERE scope = ?", (scope,))
                for key, value in cells.items():
                    if value is None:
                        connection.execute("DELETE FROM cells WHERE scope = ? AND key = ?", (scope, key))
                    else:
                        connection.execute("REPLACE INTO cells VALUES (?, ?, ?)", (scope, key, value))
        return True

    @contextmanager
    def contending(self, losses: int) -> Iterator[None]:
        with self._transaction("BEGIN IMMEDIATE"):  # holding the write lock, the step cannot lose again
            yield

    def versions(self) -> dict[str, str]:
        if not os.path.exists(self.path):
            raise StoreError(f"{self._name} does not exist.")
        with self._transaction("BEGIN") as connection:
            return dict(connection.execute("SELECT scope, value FROM cells WHERE key = ?", (VERSION,)))
