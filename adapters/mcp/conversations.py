"""Which conversation a request belongs to. The current revision of MCP has no sessions, so this is ours to define."""

from collections.abc import Mapping, MutableMapping
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

from agentltl_guard.errors import SessionError
from agentltl_guard.integration import Integration
from agentltl_guard.logs import log
from agentltl_guard.runtime.session import Session

if TYPE_CHECKING:
    from starlette.requests import Request

META_KEY, HEADER, QUERY = "agentltl-guard/conversation", "AgentLTL-Conversation", "conversation"
PER_CONNECTION = "connection"  # as the option `conversation`: each connection is one, unless its requests name theirs
_MAX_NAME = 200
_HOW = f"add ?{QUERY}=NAME to the server's URL, send the header {HEADER}, or set {META_KEY!r} in _meta"


def name_in(meta: Mapping[str, Any], http: "Request | None") -> str | None:
    """The name that a request gives its conversation."""
    name = meta.get(META_KEY)
    if name is None and http is not None:
        name = http.headers.get(HEADER) or http.query_params.get(QUERY)
    if name is not None and not (isinstance(name, str) and 0 < len(name) <= _MAX_NAME):
        raise SessionError(f"The name of a conversation must be text of 1 to {_MAX_NAME} characters.")
    return name


def connection_of(http: "Request", is_stateless: bool) -> str | None:
    return None if is_stateless else http.headers.get("mcp-session-id") or None


class Conversations:
    """A request belongs to the conversation that it names, or else to its connection's. With neither, to none."""

    def __init__(self, integration: Integration, option: str, is_per_connection: bool) -> None:
        """`option` is how the user sets the conversation, with `{}` for the value. It is shown in a message."""
        self.guard, self._integration = integration.guard, integration
        self._option, self._is_per_connection = option, is_per_connection
        # A connection is known by an id or by an object. Its session is None once it has named a conversation.
        self._by_id: dict[object, Session | None] = {}
        self._by_object: WeakKeyDictionary[object, Session | None] = WeakKeyDictionary()

    def find(self, name: str | None, connection: object, principal: str = "", *, is_lasting: bool = False) -> Session:
        """A connection `is_lasting` if its client is known to keep it for a whole conversation."""
        sessions = self._sessions_like(connection)
        if name is not None:
            if connection is not None:
                self.close(connection)
                sessions[connection] = None
            return self.guard.session(f"mcp:{principal}{name}")
        if connection is not None and not (self._is_per_connection or is_lasting):
            self._check_history_is_not_needed()
        session = sessions.get(connection)
        if session is None and connection is not None and connection not in sessions:
            session = sessions[connection] = self.guard.session()
        if session is None:
            raise SessionError(f"The request names no conversation, so its history is unknown. The client must {_HOW}.")
        return session

    def _check_history_is_not_needed(self) -> None:
        """Some clients connect anew for each call, and would get a fresh history every time."""
        if not self.guard.shadow and (rules := self._integration.rules_that_need_history()):
            problem = (
                f"Rule {rules[0]!r} depends on earlier calls, so the guard must be told what a conversation is. Set it "
                f"up with {self._option.format(PER_CONNECTION)} if the client keeps one connection open for each, or "
                f"else with {self._option.format('NAME')}."
            )
            log("error", "call refused", error=problem)
            raise SessionError(problem)

    def close(self, connection: object) -> None:
        """The connection's own conversation is over: report what it still owed."""
        if (session := self._sessions_like(connection).pop(connection, None)) is not None:
            session.finish(force=True)

    def _sessions_like(self, connection: object) -> MutableMapping[object, Session | None]:
        return self._by_id if isinstance(connection, str | None) else self._by_object
