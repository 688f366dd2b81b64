"""fastmcp: the guard as middleware of a server. It judges calls as `guard_server` does for the MCP SDK's servers."""

from collections.abc import Callable, Mapping
from functools import lru_cache, wraps
from typing import Any, cast

from pydantic import TypeAdapter, ValidationError

from agentltl_guard.integration import AgentRun, as_received, cannot_run
from agentltl_guard.runtime.guard import Guard

from .extras import needs
from .mcp.catalog import Catalog
from .mcp.wire import Json, Request

with needs("fastmcp"):
    from fastmcp import Context, FastMCP
    from fastmcp.exceptions import ToolError
    from fastmcp.server.dependencies import get_context, without_injected_parameters
    from fastmcp.server.middleware import CallNext, Middleware, MiddlewareContext
    from fastmcp.server.providers.addressing import parse_hashed_backend_name
    from fastmcp.server.server import _message_version
    from fastmcp.tools.base import InputRequiredToolResult, Tool, ToolResult
    from fastmcp.tools.function_tool import FunctionTool
    from mcp_types import CallToolRequestParams, CallToolResult, InputRequiredResult

    from .mcp.server import ServerMiddleware, ServerRequest, dumped, under_wire_names

CallContext = MiddlewareContext[CallToolRequestParams]
Next = CallNext[CallToolRequestParams, ToolResult]


class GuardMiddleware(Middleware):
    """Add it to a server, after any other: `server.add_middleware(GuardMiddleware(guard))`.

    `conversation` is a session id, a function from fastmcp's `Context` to one, or "connection".
    `context` is a function from the `Context` to what rules can read about the session, such as who has logged in.
    """

    def __init__(
        self,
        guard: Guard,
        *,
        conversation: str | Callable[[Context], str] | None = None,
        context: Callable[[Context], Any] | None = None,
    ) -> None:
        options = _on_own_context(conversation), _on_own_context(context)
        # Even a client in this process may connect anew for each call, as LangChain's does.
        self._shared = ServerMiddleware(_Tools(guard), *options, stays_connected=lambda _: False)

    async def on_call_tool(self, context: CallContext, call_next: Next) -> ToolResult:
        server = get_context().fastmcp
        if any(map(_could_change_calls, server.middleware[server.middleware.index(self) :])):
            raise ToolError("Add GuardMiddleware last: middleware after it could edit or repeat a call unseen.")
        tool = await _tool_for(server, context.message)
        if tool is None:
            return await call_next(context)  # to be told that there is no such tool
        call = _Call(self._shared, context, call_next, tool)
        return call.as_result(await self._shared.gate.handle(call))


def _could_change_calls(middleware: Middleware) -> bool:
    hooks = ("__call__", "on_message", "on_request", "on_call_tool")
    sees_calls = any(getattr(type(middleware), hook, None) is not getattr(Middleware, hook) for hook in hooks)
    return sees_calls and not isinstance(middleware, GuardMiddleware)


def _on_own_context(option: Any) -> Any:
    """The shared middleware would pass the MCP SDK's context."""
    return (lambda _: option(get_context())) if callable(option) else option


async def _tool_for(server: FastMCP, message: CallToolRequestParams) -> Tool | None:
    """The tool that the server will run. One that belongs to an app can also be called by a hash and its name."""
    version = _message_version(message.meta, None)
    tool = await server.get_tool(message.name, version=version)
    if tool is None and (hashed := parse_hashed_backend_name(message.name)) is not None:
        return await server.get_tool_by_hash(*hashed, version=version)
    return tool


class _Call(ServerRequest):
    """A call in the shape that it has on the wire, which is the one that the gate reads."""

    def __init__(self, shared: ServerMiddleware, context: CallContext, call_next: Next, tool: Tool) -> None:
        request, message = get_context().request_context, context.message
        params = {"name": tool.name, "arguments": message.arguments, "_meta": request and request.meta}
        rounds = message.model_dump(by_alias=True, include={"request_state", "input_responses"}, exclude_none=True)
        Request.__init__(self, "tools/call", params | rounds)
        self.middleware, self.tool = shared, tool
        self.ctx: Any = request and request._srctx  # None if the application calls the server directly
        self._context, self._call_next = context, call_next
        self._result: ToolResult | None = None

    def run(self) -> AgentRun:
        integration = self.middleware.gate.integration
        if self.middleware.conversation is None and (self.ctx is None or integration.calling_tool()):
            return integration.run(can_pause=False)  # that of the enclosing block or tool
        return super().run()

    async def forward(self, params: Mapping[str, Any]) -> Json:
        message = self._context.message.model_copy(update={"arguments": params["arguments"]})
        self._result = result = await self._call_next(self._context.copy(message=message))
        if isinstance(result, InputRequiredToolResult):
            return dumped(result.input_required)
        if not isinstance(result, ToolResult):  # a background task, whose end no middleware sees
            return {"resultType": "unknown"}
        content = list(map(dumped, result.content))
        return {"content": content, "structuredContent": result.structured_content, "isError": result.is_error}

    async def list_tools(self, params: Json) -> Json:
        tools = await get_context().fastmcp.list_tools(run_middleware=False)
        return {"tools": [dumped(tool.to_mcp_tool()) for tool in [*tools, self.tool]]}

    async def elicit(self, question: Json) -> Mapping[str, Any] | None:
        return None if self.ctx is None else await super().elicit(question)

    def as_result(self, reply: Json) -> ToolResult:
        """The tool's own result if it ran, and otherwise the guard's refusal or question."""
        if isinstance(self._result, ToolResult) and len(reply.get("content", ())) > len(self._result.content):
            return self._result.model_copy(update={"content": CallToolResult.model_validate(reply).content})  # a note
        if self._result is not None:
            return self._result
        if reply.get("resultType") == "input_required":
            return InputRequiredToolResult(InputRequiredResult.model_validate(reply))
        return ToolResult.from_mcp_result(CallToolResult.model_validate(reply))


class _Tools(Catalog):
    async def arguments(self, request: Any, tool: str, given: Mapping[str, Any]) -> Mapping[str, Any]:
        """By the very tool that will run, since a name may have several versions."""
        if tool not in self.tools:
            await self._fetch(request)
        self.raise_mismatch()
        if not isinstance(request.tool, FunctionTool):
            return as_received(given, request.tool.parameters)
        try:
            validated: Mapping[str, Any] = under_wire_names(_validator_of(request.tool.fn).validate_python(given))
        except ValidationError as error:
            raise cannot_run(tool, error) from None
        return validated


@lru_cache(maxsize=1024)
def _validator_of(function: Callable[..., Any]) -> TypeAdapter[Any]:
    """fastmcp validates arguments only by calling the function. This calls a stand-in with the same signature."""

    @wraps(without_injected_parameters(function))
    def keywords(**arguments: Any) -> dict[str, Any]:
        return arguments

    return TypeAdapter(cast(Any, keywords))
