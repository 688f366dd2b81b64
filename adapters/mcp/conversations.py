"""Which conversation a request belongs to. The current revision of MCP has no sessions, so this is ours to define."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from agentltl_guard.errors import SessionError
from agentltl_guard.runtime.guard import Guard
from agentltl_guard.runtime.session import Session

if TYPE_CHECKING:
    from starlette.requests import Request

META_KEY, HEADER, QUERY = "agentltl-guard/conversation", "AgentLTL-Conversation", "conversation"
_MAX_NAME = 200
_HOW = f"add ?{QUERY}=NAME to the server's URL, send the header {HEADER}, or set {META_KEY!r} in _meta"


class Conversations:
    """A request belongs to the conversation that it names, or else to its connection's. With neither, to none."""

    def __init__(self, guard: Guard) -> None:
        self.guard = guard
        self._connections: dict[object, Session | None] = {}  # None: it names its conversations

    def find(self, meta: Mapping[str, Any], http: "Request | None", connection: object, principal: str = "") -> Session:
        name = meta.get(META_KEY)
        if name is None and http is not None:
            name = http.headers.get(HEADER) or http.query_params.get(QUERY)
        if name is not None:
            if not isinstance(name, str) or not 0 < len(name) <= _MAX_NAME:
                raise SessionError(f"The name of a conversation must be text of 1 to {_MAX_NAME} characters.")
            if connection is not None:
                self.close(connection)
                self._connections[connection] = None
            return self.guard.session(f"mcp:{principal}{name}")
        if connection is not None and connection not in self._connections:
            self._connections[connection] = self.guard.session()
        session = self._connections.get(connection)
        if session is None:
            raise SessionError(f"The request names no conversation, so its history is unknown. The client must {_HOW}.")
        return session

    def close(self, connection: object) -> None:
        """The connection's own conversation is over: report what it still owed."""
        if (session := self._connections.pop(connection, None)) is not None:
            session.finish(force=True)


def connection_of(http: "Request", is_stateless: bool) -> str | None:
    return None if is_stateless else http.headers.get("mcp-session-id") or None
