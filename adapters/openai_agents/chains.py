"""Runs chained by `previous_response_id` are one conversation, whose history only the provider has."""

from threading import Lock
from weakref import WeakKeyDictionary

from agentltl_guard.runtime.guard import Guard
from agentltl_guard.runtime.session import Session

_MAX_RESPONSES = 10_000  # for each guard

_sessions: WeakKeyDictionary[Guard, dict[str, Session | str]] = WeakKeyDictionary()
_lock = Lock()


def remember(guard: Guard, response_id: str, session: Session) -> None:
    """A session with an id is found again by that, so this does not keep it in memory."""
    with _lock:
        sessions = _sessions.setdefault(guard, {})
        sessions[response_id] = session.id or session
        if len(sessions) > _MAX_RESPONSES:
            del sessions[next(iter(sessions))]


def session_of(guard: Guard, response_id: str) -> Session | str | None:
    """The session, or its id, in which this process saw the response."""
    with _lock:
        return _sessions.get(guard, {}).get(response_id)
