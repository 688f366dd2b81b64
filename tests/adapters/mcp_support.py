"""A real MCP server for the tests, and each place where a guard can stand before it."""

import asyncio
import socket
from contextlib import AsyncExitStack, asynccontextmanager

import uvicorn
from mcp import Client
from mcp.server import MCPServer
from mcp.server.mcpserver import Context
from mcp_types import ElicitRequest, ElicitRequestFormParams, ElicitResult, InputRequiredResult

CURRENT, PREVIOUS = "2026-07-28", "legacy"
YES = ElicitResult(action="accept", content={"approve": True})


def shop(ran, **options):
    server = MCPServer("shop", log_level="CRITICAL", **options)

    @server.tool()
    async def login(password: str = "right") -> dict[str, bool]:
        ran.append("login")
        if password == "crash":
            raise RuntimeError("down")
        return {"ok": password == "right"}

    @server.tool()
    async def pay(amount: int = 500, to: list[int] | None = None, urgent: bool = False) -> str:
        ran.append(f"pay {amount}")
        await asyncio.sleep(0.01)
        return "paid"

    @server.tool()
    async def wait(ctx: Context) -> str:
        ran.append("wait")
        await ctx.report_progress(1)
        await asyncio.Event().wait()

    @server.tool()
    async def ship(ctx: Context) -> str | InputRequiredResult:
        if not ctx.input_responses:
            form = ElicitRequestFormParams(message="Where to?", requested_schema={"type": "object", "properties": {}})
            return InputRequiredResult(input_requests={"where": ElicitRequest(params=form)}, request_state="packed")
        ran.append(f"ship {ctx.request_state} {list(ctx.input_responses)}")
        return "shipped"

    return server


@asynccontextmanager
async def listening(app):
    """Serve an ASGI app on a free loopback port, and yield its URL."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        server = uvicorn.Server(uvicorn.Config(app, log_config=None, ws="none"))
        server.config.load()
        server.lifespan = server.config.lifespan_class(server.config)
        await server.startup([listener])
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"
        finally:
            server.force_exit = True
            await server.shutdown()
            await server.lifespan.shutdown()


@asynccontextmanager
async def guarded(place, server, guard, mode=CURRENT, conversation="test", context=None, **options):
    """A client of `server`, with the guard in the "server", the "client" or a "proxy"."""
    from agentltl_guard.adapters.mcp import GuardMiddleware, guard_server, proxy_app

    async with AsyncExitStack() as stack:
        if place == "server":
            guard_server(server, guard, conversation=conversation, context=lambda request: context)
        elif place == "client":
            options["middleware"] = [GuardMiddleware(guard, conversation=conversation, context=context)]
        else:
            url = await stack.enter_async_context(listening(server.streamable_http_app()))
            server = await stack.enter_async_context(
                listening(proxy_app(guard, url, conversation=conversation, context=context))
            )
        yield await stack.enter_async_context(Client(server, mode=mode, **options))


def person(*answers):
    """An elicitation callback that gives these answers in turn, and keeps the `questions`."""

    async def answer(_, params):
        answer.questions.append(params.message)
        return answers[len(answer.questions) - 1]

    answer.questions = []
    return answer


def text(result):
    return result.content[0].text
