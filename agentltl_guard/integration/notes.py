"""What integrations remember about a session. With a store it is kept there, so another process can go on from it."""

from collections.abc import Callable
from threading import Lock, RLock
from typing import Any, Generic, TypeVar
from weakref import WeakKeyDictionary

from agentltl_guard.runtime.session import Session

T = TypeVar("T")


class Memory:
    """What this process holds for one session."""

    __slots__ = ("executions", "lock", "notes", "outcomes")

    def __init__(self) -> None:
        self.lock = RLock()
        self.notes: dict[str, Any] = {}  # of a session that is not stored
        self.outcomes: dict[str, Any] = {}  # by agent: how the calls of its present turn ended
        self.executions: dict[str, Any] = {}  # by id: calls between their two callbacks


_memories: WeakKeyDictionary[Session, Memory] = WeakKeyDictionary()
_creating = Lock()


class Notes:
    """Small named values. Without a store they stay Python objects, which spares turning them into JSON."""

    __slots__ = ("is_stored", "lock", "memory", "session")

    def __init__(self, session: Session, *, is_private: bool = False) -> None:
        """Private notes are seen by nobody else, and last only as long as this object."""
        memory = Memory() if is_private else _memories.get(session)
        if memory is None:
            with _creating:
                memory = _memories.setdefault(session, Memory())
        self.session, self.memory, self.lock = session, memory, memory.lock
        # No other process can find a session that has no id.
        self.is_stored = not is_private and session.id is not None and session._shared.store is not None

    def get(self, name: str) -> Any:
        return self.session.note(name) if self.is_stored else self.memory.notes.get(name)

    def set(self, name: str, value: Any) -> None:
        """None deletes the note."""
        if self.is_stored:
            self.session.note(name, value)
        else:
            self.memory.notes[name] = value


class Table(Generic[T]):
    """A note that holds records by key. Change it only while holding the notes' lock."""

    def __init__(self, name: str, to_json: Callable[[T], Any], from_json: Callable[[Any, Session], T]) -> None:
        self._name, self._to_json, self._from_json = name, to_json, from_json

    def get(self, notes: Notes, key: str) -> T | None:
        row = (notes.get(self._name) or {}).get(key)
        return self._from_json(row, notes.session) if notes.is_stored and row is not None else row

    def all(self, notes: Notes) -> dict[str, T]:
        rows = notes.get(self._name) or {}
        return {key: self._from_json(row, notes.session) if notes.is_stored else row for key, row in rows.items()}

    def put(self, notes: Notes, key: str, record: T | None) -> None:
        """None deletes the record."""
        rows = notes.get(self._name) or {}
        if record is None:
            rows.pop(key, None)
        else:
            rows[key] = self._to_json(record) if notes.is_stored else record
        notes.set(self._name, rows or None)
