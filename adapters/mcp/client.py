"""Middleware for a client built with the MCP SDK."""

from collections.abc import Awaitable, Mapping
from dataclasses import replace
from typing import Any
from weakref import WeakKeyDictionary

from mcp.client import MCPMessage, SendNext
from mcp.client.session import ClientRequestContext, ClientSession
from mcp.shared.exceptions import ConnectionClosedError, MCPError, RequestTimeoutError
from mcp_types import ElicitRequest, ElicitResult, ListToolsRequest, ListToolsResult, PaginatedRequestParams

from agentltl_guard.integration import AgentRun
from agentltl_guard.runtime.guard import Guard

from .catalog import Catalog
from .gate import WATCHED, Gate
from .wire import Json, Request


class GuardMiddleware:
    """For `Client(middleware=[...])`, listed last.

    A call belongs to the session with the id `conversation`; else to the enclosing `with guard.session()` block;
    else to a session of its connection. `context` is what rules can read about that session.
    With a `server` name, rules can call its tools `server.tool`.
    """

    def __init__(
        self,
        guard: Guard,
        *,
        conversation: str | None = None,
        server: str | None = None,
        context: Mapping[str, Any] | None = None,
    ) -> None:
        self.guard, self.conversation, self.server, self.context = guard, conversation, server, context
        self._gates: WeakKeyDictionary[ClientSession, Gate] = WeakKeyDictionary()

    async def __call__(self, message: MCPMessage[ClientSession], call_next: SendNext) -> Json:
        if message.method not in WATCHED:
            return await call_next(message)
        gate = self._gates.get(message.context)
        if gate is None:
            gate = self._gates[message.context] = Gate(Catalog(self.guard, self.server))
        result = await gate.handle(_Request(self, gate, message, call_next))
        if not self.guard.shadow:
            gate.catalog.raise_mismatch()  # it is for the programmer to mend, not the model
        return result


class _Request(Request):
    def __init__(
        self, middleware: GuardMiddleware, gate: Gate, message: MCPMessage[ClientSession], call_next: SendNext
    ) -> None:
        super().__init__(message.method, message.params)
        self.middleware, self.gate, self.message, self.call_next = middleware, gate, message, call_next

    def run(self) -> AgentRun:
        id, integration = self.middleware.conversation, self.gate.integration
        session = integration.session(owner=self.message.context) if id is None else integration.guard.session(id)
        return self.gate.run_in(session, self.middleware.context)

    def forward(self, params: Mapping[str, Any]) -> Awaitable[Json]:
        return self.call_next(self.message if params is self.params else replace(self.message, params=params))

    def is_failure(self, error: BaseException) -> bool:
        return isinstance(error, MCPError) and not isinstance(error, RequestTimeoutError | ConnectionClosedError)

    async def list_tools(self, params: Json) -> Json:
        request = ListToolsRequest(params=PaginatedRequestParams(cursor=params.get("cursor")))
        return (await self.message.context.send_request(request, ListToolsResult)).model_dump(by_alias=True)

    async def elicit(self, question: Json) -> Mapping[str, Any] | None:
        context = ClientRequestContext(session=self.message.context, request_id="agentltl-guard")
        answer = await context.session.dispatch_input_request(
            context, ElicitRequest.model_validate({"params": question})
        )
        return answer.model_dump() if isinstance(answer, ElicitResult) else None
