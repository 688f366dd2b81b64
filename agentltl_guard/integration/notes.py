"""What integrations remember about a session. With a store it is kept there, so another process can go on from it."""

from collections.abc import Callable
from threading import Lock, RLock
from typing import Any, Generic, NamedTuple, TypeVar
from weakref import WeakKeyDictionary

from agentltl_guard.integration.entries import Turn
from agentltl_guard.integration.records import OpenCall
from agentltl_guard.integration.seen import Seen
from agentltl_guard.runtime.session import Session

T = TypeVar("T")


class Notes(NamedTuple):
    """For a session that is not stored, these are plain dicts. Change them only while holding the lock."""

    lock: "RLock"
    values: "dict[str, Any] | _StoredValues"  # small JSON values, by name
    turns: "dict[str, Turn] | _StoredTable[Turn]"  # the latest, by agent. To store a change, assign the turn again
    open_calls: "dict[str, OpenCall] | _StoredTable[OpenCall]"  # by id
    # These three are never stored.
    executions: dict[str, Any]  # of the open calls that began in this process, by id
    outcomes: dict[str, Any]  # of the calls of the latest turn, by agent
    seen: Seen
    is_stored: bool = False

    def with_own_turns(self) -> "Notes":
        """For turns that nothing else needs to find, and that never wait for another's."""
        return Notes(RLock(), self.values, {}, self.open_calls, self.executions, {}, self.seen)


_in_memory: WeakKeyDictionary[Session, Notes] = WeakKeyDictionary()
_creating = Lock()


def notes_of(session: Session) -> Notes:
    notes = _in_memory.get(session)
    if notes is None:
        with _creating:
            notes = _in_memory.setdefault(session, Notes(RLock(), {}, {}, {}, {}, {}, Seen()))
    if session._shared.store is None or session.id is None:  # no other process can find a session without an id
        return notes
    return notes._replace(
        values=_StoredValues(session),
        turns=_StoredTable(session, "turns", Turn.to_json, lambda data: Turn.from_json(data, session)),
        open_calls=_StoredTable(session, "open_calls", OpenCall._asdict, lambda data: OpenCall(**data)),
        is_stored=True,
    )


class _StoredValues:
    """Each is a note of the session."""

    def __init__(self, session: Session) -> None:
        self.get = session.note
        self._session = session

    def __setitem__(self, name: str, value: Any) -> None:
        self._session.note(name, value)


class _StoredTable(Generic[T]):
    """Records that are kept together, as JSON, in one note of the session. It has the methods of a dict."""

    def __init__(self, session: Session, name: str, to_json: Callable[[T], Any], from_json: Callable[[Any], T]) -> None:
        self._session, self._name, self._to_json, self._from_json = session, name, to_json, from_json

    def _rows(self) -> dict[str, Any]:
        return self._session.note(self._name) or {}

    def get(self, key: str) -> T | None:
        row = self._rows().get(key)
        return None if row is None else self._from_json(row)

    def copy(self) -> dict[str, T]:
        return {key: self._from_json(row) for key, row in self._rows().items()}

    def __setitem__(self, key: str, record: T) -> None:
        self._session.note(self._name, {**self._rows(), key: self._to_json(record)})

    def pop(self, key: str, default: None) -> None:
        self._session.note(self._name, {other: row for other, row in self._rows().items() if other != key} or None)
