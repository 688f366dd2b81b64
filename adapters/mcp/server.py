"""Middleware for a server built with the MCP SDK."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import replace
from typing import Any

from mcp import MCPError
from mcp.server import MCPServer, Server, stdio
from mcp.server.context import CallNext, HandlerResult, ServerRequestContext
from mcp.server.request_state import authenticated_principal
from mcp_types import ErrorData
from pydantic import BaseModel, ValidationError

from agentltl_guard.errors import InputError
from agentltl_guard.integration import AgentRun
from agentltl_guard.runtime.guard import Guard
from agentltl_guard.runtime.session import Session

from .catalog import Catalog
from .conversations import PER_CONNECTION, Conversations, connection_of, name_in
from .gate import WATCHED, Gate
from .wire import Json, Request, shows_forms

Context = ServerRequestContext[Any, Any]


def guard_server(
    server: MCPServer[Any] | Server[Any],
    guard: Guard,
    *,
    conversation: str | Callable[[Context], str] | None = None,
    context: Callable[[Context], Any] | None = None,
) -> None:
    """Guard every tool of `server`. Call it last, after adding the tools and any other middleware.

    `conversation` is a session id, or a function from the request to one. It overrides what clients say.
    With "connection", each connection is a conversation, unless its requests name theirs.
    `context` is a function from the request to what rules can read about the session, such as who has logged in.
    """
    if not isinstance(server, MCPServer | Server):
        raise InputError(
            "guard_server takes a server of the MCP SDK. For one built with fastmcp, call "
            "server.add_middleware(GuardMiddleware(guard)), from agentltl_guard.adapters.fastmcp."
        )
    catalog = _Signatures(guard, server) if isinstance(server, MCPServer) else Catalog(guard)
    server.middleware.append(ServerMiddleware(catalog, conversation, context, _is_sdks_own_client))


class _Signatures(Catalog):
    """The tools' own validators know more than their schemas say."""

    def __init__(self, guard: Guard, server: MCPServer[Any]) -> None:
        super().__init__(guard)
        self._manager = server._tool_manager  # the SDK has no public way to a tool's validator
        self._known: dict[str, object] = {}
        if self._manager.list_tools():
            self._learn_all()
            self.raise_mismatch()

    async def arguments(self, request: Request, tool: str, given: Mapping[str, Any]) -> Mapping[str, Any]:
        found = self._manager.get_tool(tool)
        if found is None:
            return await super().arguments(request, tool, given)
        if self._known.get(tool) is not found:
            self._learn_all()
        self.raise_mismatch()
        return self.bind(tool, given)

    def _learn_all(self) -> None:
        tools = self._manager.list_tools()
        self._known = {tool.name: tool for tool in tools}
        self.learn({"tools": list(map(_listed, tools))})

    def bind(self, tool: str, given: Mapping[str, Any]) -> Mapping[str, Any]:
        found = self._manager.get_tool(tool)
        if found is None:
            return super().bind(tool, given)
        try:
            validated = found.fn_metadata.validate_arguments(dict(given))
        except ValidationError as error:
            raise InputError(f"Its arguments are not valid: {error}") from None
        except Exception as error:
            raise InputError(f"Its arguments could not be read ({type(error).__name__}).") from None
        return {name: under_wire_names(value) for name, value in validated.items()}


def _listed(tool: Any) -> Json:
    """One of an `MCPServer`'s tools, as a listing has it."""
    hints = tool.annotations and dumped(tool.annotations)
    return {"name": tool.name, "inputSchema": tool.parameters, "outputSchema": tool.output_schema, "annotations": hints}


def under_wire_names(value: Any) -> Any:
    """Rules use the names in the schema, which for a model's field may be an alias."""
    if isinstance(value, BaseModel) and not value.__pydantic_root_model__:
        fields = type(value).model_fields
        aliases = {
            name: field.validation_alias for name, field in fields.items() if isinstance(field.validation_alias, str)
        }
        return {aliases.get(name, name): under_wire_names(each) for name, each in value}
    if isinstance(value, dict):
        return {name: under_wire_names(each) for name, each in value.items()}
    return list(map(under_wire_names, value)) if isinstance(value, list | tuple) else value


class ServerMiddleware:
    def __init__(
        self,
        catalog: Catalog,
        conversation: str | Callable[[Context], str] | None,
        context: Callable[[Context], Any] | None,
        stays_connected: Callable[[Context], bool] = lambda ctx: True,
    ) -> None:
        """`stays_connected` says whether a client in this process keeps one connection for its conversation."""
        self._stays_connected = stays_connected
        is_per_connection = conversation == PER_CONNECTION
        self.gate, self.context = Gate(catalog), context
        self.conversation = None if is_per_connection else conversation
        self.conversations = Conversations(catalog.integration, '`conversation="{}"`', is_per_connection)

    async def __call__(self, ctx: Context, call_next: CallNext) -> HandlerResult:
        if ctx.method not in WATCHED or ctx.request_id is None:
            return await call_next(ctx)
        return await self.gate.handle(ServerRequest(self, ctx, call_next))

    def run(self, ctx: Context, request: Request) -> AgentRun:
        context = None if self.context is None else self.context(ctx)
        return self.gate.run_in(self._session(ctx, request), context)

    def _session(self, ctx: Context, request: Request) -> Session:
        if self.conversation is not None:
            id = self.conversation if isinstance(self.conversation, str) else self.conversation(ctx)
            return self.conversations.guard.session(id or "")  # None would open a blank session for each call
        name = name_in(request.meta, ctx.request)
        if ctx.request is None:
            is_lasting = not _serves_stdio() and self._stays_connected(ctx)
            return self.conversations.find(name, _dispatcher_of(ctx), is_lasting=is_lasting)
        connection = connection_of(ctx.request, request.is_stateless)
        principal = authenticated_principal(ctx) or ""
        if connection is not None and ctx.session.client_params is not None:  # the server keeps the HTTP session
            return self.conversations.find(name, _dispatcher_of(ctx), principal)
        return self.conversations.find(name, connection and principal + connection, principal)


def _serves_stdio() -> bool:
    """A request does not show whether it came over stdio or from this process. The SDK's claim on stdin does."""
    return bool(getattr(stdio, "_claims", True))


def _is_sdks_own_client(ctx: Context) -> bool:
    """It lasts as long as its connection. fastmcp's, as `langchain.mcp` uses it, connects anew for each call."""
    client = ctx.session.client_params
    return client is None or client.client_info.name == "mcp" or not hasattr(_channel_of(ctx), "_dispatcher")


def _channel_of(ctx: Context) -> Any:
    channel = ctx.session._request_outbound
    return getattr(channel, "_inner", channel)


def _dispatcher_of(ctx: Context) -> object:
    """The object that lasts exactly as long as a connection. Nothing public in a request does."""
    channel = _channel_of(ctx)
    return getattr(channel, "_dispatcher", None) or channel._back_notify.__self__


class ServerRequest(Request):
    def __init__(self, middleware: ServerMiddleware, ctx: Context, call_next: CallNext) -> None:
        super().__init__(ctx.method, ctx.params)
        self.middleware, self.ctx, self.call_next = middleware, ctx, call_next

    def run(self) -> AgentRun:
        return self.middleware.run(self.ctx, self)

    def forward(self, params: Mapping[str, Any]) -> Awaitable[Json]:
        return self._next(self.ctx if params is self.params else replace(self.ctx, params=params))

    def is_failure(self, error: BaseException) -> bool:
        return isinstance(error, Exception)

    async def list_tools(self, params: Json) -> Json:
        return await self._next(replace(self.ctx, method="tools/list", params=params))

    async def _next(self, ctx: Context) -> Json:
        result = await self.call_next(ctx)
        if isinstance(result, ErrorData):
            raise MCPError.from_error_data(result)
        return dumped(result) if isinstance(result, BaseModel) else result or {}

    async def elicit(self, question: Json) -> Mapping[str, Any] | None:
        client = self.ctx.session
        if not (
            client.can_send_request and client.client_capabilities and shows_forms(dumped(client.client_capabilities))
        ):
            return None
        return dumped(await client.elicit_form(question["message"], question["requestedSchema"], self.ctx.request_id))


def dumped(model: BaseModel) -> Json:
    return model.model_dump(by_alias=True, mode="json", exclude_none=True)
