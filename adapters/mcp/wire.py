"""The shapes that MCP puts on the wire, and one request as the server, the client and the proxy all present it."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Mapping
from typing import Any

from agentltl_guard.integration import AgentRun
from agentltl_guard.integration.schemas import Json as Json
from agentltl_guard.integration.schemas import mapping as mapping

PARSE_ERROR, INVALID_REQUEST, METHOD_NOT_FOUND, INTERNAL_ERROR = -32700, -32600, -32601, -32603
CONNECTION_CLOSED, HEADER_MISMATCH, UNSUPPORTED_VERSION = -32000, -32020, -32022
RESERVED = "io.modelcontextprotocol/"
TASK_METHODS = ("tasks/get", "tasks/result", "tasks/cancel")
ROUND_FIELDS = ("requestState", "inputResponses")  # of a call that is repeated with the input that it asked for
ANSWER_SECONDS = 600  # how long a person has to answer


class Request(ABC):
    """A request on its way to the tools. An error reply is raised, as an exception with the reply's `code`."""

    def __init__(self, method: str, params: Mapping[str, Any] | None) -> None:
        self.method, self.params = method, params or {}
        self.meta = mapping(self.params.get("_meta"))

    @property
    def is_stateless(self) -> bool:
        """Whether it speaks the current revision, which has no handshake and no requests from the server."""
        return f"{RESERVED}protocolVersion" in self.meta

    @abstractmethod
    def run(self) -> AgentRun:
        """The conversation that it belongs to. Raises SessionError if that cannot be told."""

    @abstractmethod
    def forward(self, params: Mapping[str, Any]) -> Awaitable[Json]:
        """Send it on. `params` is `self.params` itself unless something had to change."""

    def replace_reply(self) -> None:  # noqa: B027
        """What `forward` returned is not what the client is to get. A proxy would otherwise pass on its bytes."""

    @abstractmethod
    def is_failure(self, error: BaseException) -> bool:
        """Whether what `forward` raised shows that the call failed. After a timeout, say, it may still have worked."""

    @abstractmethod
    async def list_tools(self, params: Json) -> Json: ...

    @abstractmethod
    async def elicit(self, question: Json) -> Mapping[str, Any] | None:
        """Ask the user now. None: there is no way to."""


def shows_forms(capabilities: Any) -> bool:
    modes = mapping(capabilities).get("elicitation")
    return isinstance(modes, dict) and ("form" in modes or "url" not in modes)
