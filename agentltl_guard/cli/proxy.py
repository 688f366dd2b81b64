"""`agentltl-guard proxy`: guard an MCP server that knows nothing of it."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any
from urllib.parse import urlsplit

import typer

from agentltl_guard.cli.policies import PolicyFile, PredicatesModule, load_policy
from agentltl_guard.cli.runs import run_defaults
from agentltl_guard.errors import InputError

if TYPE_CHECKING:
    from agentltl_guard.runtime.guard import Guard


def proxy(
    policy: PolicyFile,
    server: Annotated[
        list[str], typer.Argument(metavar="SERVER", help="After `--`: the server's command line, or its URL.")
    ],
    conversation: Annotated[
        str | None,
        typer.Option(
            metavar="NAME", help="Put every call in this conversation. `connection`: one for each connection."
        ),
    ] = None,
    context: Annotated[
        list[str] | None, typer.Option(metavar="NAME=VALUE", help="A value of the policy's context. Repeatable.")
    ] = None,
    shadow: Annotated[
        bool, typer.Option("--shadow", help="Refuse nothing, and log what would have been refused.")
    ] = False,
    predicates: PredicatesModule = None,
    store: Annotated[
        str | None, typer.Option(help="Keep named conversations in sqlite:///PATH or redis://HOST.")
    ] = None,
    audit: Annotated[Path | None, typer.Option(help="Append every event to this file, as JSON Lines.")] = None,
    lease: Annotated[str | None, typer.Option(help="Give up on a call that has run this long, such as 1h.")] = None,
    host: Annotated[str, typer.Option(help="With a URL: the address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="With a URL: the port; 0 picks a free one.")] = 8765,
) -> None:
    """Guard an MCP server: a command over stdio, or a URL over streamable HTTP."""
    import logging
    import warnings

    from agentltl_guard.runtime.guard import Guard

    logging.basicConfig(format="agentltl-guard: %(message)s")
    logging.getLogger("agentltl_guard").setLevel(logging.INFO)
    warnings.showwarning = lambda message, *_, **__: logging.warning("%s", message)
    is_url = server[0].lower().startswith(("http://", "https://"))
    if is_url and len(server) > 1:
        raise InputError(f"Nothing may follow the server's URL, but {server[1]!r} does. Put options before `--`.")
    if conversation == "":
        raise InputError("--conversation needs a name.")
    guard = Guard(load_policy(policy, predicates), store=store, audit=audit, lease=lease, shadow=shadow)
    options: dict[str, Any] = {
        "conversation": conversation,
        "context": run_defaults(guard.policy, None, context).context,
    }
    if is_url:
        return _listen(guard, server[0], host, port, options)
    from agentltl_guard.adapters.mcp.stdio import proxy_stdio

    raise typer.Exit(proxy_stdio(guard, server, **options))


def _listen(guard: "Guard", url: str, host: str, port: int, options: dict[str, Any]) -> None:
    import socket

    try:
        from agentltl_guard.adapters.mcp import proxy_app
    except ImportError as error:
        raise InputError(str(error)) from None
    import uvicorn

    app = proxy_app(guard, url, any_host=host not in ("127.0.0.1", "localhost", "::1"), **options)
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise InputError(f"Cannot listen on {host!r}, port {port}: {error.strerror}.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    address = f"{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"
    print(f"Listening on http://{address}{urlsplit(url).path}", file=sys.stderr, flush=True)
    uvicorn.Server(uvicorn.Config(app, log_level="warning", timeout_graceful_shutdown=2)).run([listener])
