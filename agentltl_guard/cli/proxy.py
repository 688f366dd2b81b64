"""`proxy` guards an MCP server that knows nothing of it. `conversation` looks after the history that proxies share."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated
from urllib.parse import urlsplit

import typer

from agentltl_guard.cli.output import say
from agentltl_guard.cli.policies import PolicyFile, PredicatesModule, load_policy
from agentltl_guard.cli.runs import run_defaults
from agentltl_guard.errors import InputError, did_you_mean

if TYPE_CHECKING:
    from agentltl_guard.adapters.mcp.proxies import ProxyOptions
    from agentltl_guard.adapters.mcp.sharing import SharedConversation
    from agentltl_guard.runtime.guard import Guard

conversation = typer.Typer(help="Show, restart or resume the conversation that proxies share.", no_args_is_help=True)

Target = Annotated[list[str], typer.Argument(metavar="SERVER", help="After `--`: its command line, or its URL.")]
Conversation = Annotated[
    str | None,
    typer.Option(
        metavar="NAME",
        help="Put every call in this conversation, which is stored, and shared by the proxies that name it. "
        "With `connection`, each connection is one.",
    ),
]
Server = Annotated[str | None, typer.Option(metavar="NAME", help="Let rules call this server's tools NAME.tool.")]
Idle = Annotated[str | None, typer.Option(help="Start the conversation anew after this long without a call: 30m.")]
Context = Annotated[
    list[str] | None, typer.Option(metavar="NAME=VALUE", help="What rules read as context. Repeatable.")
]
Shadow = Annotated[bool, typer.Option("--shadow", help="Refuse nothing, and log what would have been refused.")]
HideBanned = Annotated[bool, typer.Option("--hide-banned", help="Do not list the tools that can never be called.")]
StoreUrl = Annotated[str | None, typer.Option(help="Where conversations are kept: sqlite:///PATH or redis://HOST.")]
Name = Annotated[str, typer.Argument(help="As given to `proxy --conversation`.")]


def proxy(
    policy: PolicyFile,
    target: Target,
    conversation: Conversation = None,
    server: Server = None,
    idle: Idle = None,
    context: Context = None,
    shadow: Shadow = False,
    hide_banned: HideBanned = False,
    predicates: PredicatesModule = None,
    store: StoreUrl = None,
    audit: Annotated[Path | None, typer.Option(help="Append every event to this file, as JSON Lines.")] = None,
    lease: Annotated[str | None, typer.Option(help="Give up on a call that has run this long, such as 1h.")] = None,
    host: Annotated[str, typer.Option(help="With a URL: the address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="With a URL: the port; 0 picks a free one.")] = 8765,
) -> None:
    """Guard an MCP server: a command over stdio, or a URL over streamable HTTP."""
    from agentltl_guard.adapters.mcp.conversations import PER_CONNECTION
    from agentltl_guard.adapters.mcp.proxies import ProxyOptions
    from agentltl_guard.adapters.mcp.sharing import LEASE, default_store
    from agentltl_guard.adapters.mcp.stdio import proxy_stdio
    from agentltl_guard.runtime.guard import Guard

    _log_to_stderr()
    is_url = target[0].lower().startswith(("http://", "https://"))
    if is_url and len(target) > 1:
        raise InputError(f"Nothing may follow the server's URL, but {target[1]!r} does. Put options before `--`.")
    if "" in (conversation, server):
        raise InputError("--conversation and --server each need a name.")
    if store is None and conversation not in (None, PER_CONNECTION):
        store, lease = default_store(), lease or f"{LEASE}s"
    guard = Guard(load_policy(policy, predicates), store=store, audit=audit, lease=lease, shadow=shadow)
    options = ProxyOptions(conversation, run_defaults(guard.policy, None, context).context, server, idle, hide_banned)
    if not is_url:
        raise typer.Exit(proxy_stdio(guard, target, options))
    _listen(guard, target[0], host, port, options)


def _log_to_stderr() -> None:
    import logging
    import warnings

    logging.basicConfig(format="agentltl-guard: %(message)s")
    logging.getLogger("agentltl_guard").setLevel(logging.INFO)
    warnings.showwarning = lambda message, *_, **__: logging.warning("%s", message)


def _listen(guard: "Guard", url: str, host: str, port: int, options: "ProxyOptions") -> None:
    import socket

    try:
        from agentltl_guard.adapters.mcp import proxy_app
    except ImportError as error:
        raise InputError(str(error)) from None
    import uvicorn

    app = proxy_app(guard, url, any_host=host not in ("127.0.0.1", "localhost", "::1"), **options._asdict())
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise InputError(f"Cannot listen on {host!r}, port {port}: {error.strerror}.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    address = f"{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"
    print(f"Listening on http://{address}{urlsplit(url).path}", file=sys.stderr, flush=True)
    uvicorn.Server(uvicorn.Config(app, log_level="warning", timeout_graceful_shutdown=2)).run([listener])


@conversation.command()
def show(name: Name, store: StoreUrl = None) -> None:
    """Its servers, and any rule that cannot work across them. Exits with 1 if there is such a rule."""
    from agentltl_guard.changes.summaries import summary_of
    from agentltl_guard.stores.store import scope_name

    shared = _find(name, store)
    if shared.has_history():
        summary = summary_of(shared.store, scope_name("session", name))
        say(f"The conversation {name!r} is {summary.status}. It was last used at {summary.updated}.")
    else:
        say(f"The conversation {name!r} has had no call yet.")
    for member in shared.members():
        say(f"{member.server}: {', '.join(member.tools)}")
    problems = shared.problems()
    for problem in problems:
        say(problem, "yellow")
    raise typer.Exit(1 if problems else 0)


@conversation.command()
def new(name: Name, store: StoreUrl = None) -> None:
    """Forget its history, so that the next call starts a new conversation. The proxies can keep running."""
    _find(name, store).start_anew()
    say(f"The conversation {name!r} starts anew.")


@conversation.command()
def resume(name: Name, store: StoreUrl = None) -> None:
    """Lift a `stop`, and keep the history."""
    rules = _find(name, store).lift_stop()
    say(f"Lifted the stop by {', '.join(map(repr, rules))}." if rules else f"The conversation {name!r} is not stopped.")


def _find(name: str, url: str | None) -> "SharedConversation":
    from agentltl_guard.adapters.mcp.sharing import SharedConversation, default_store
    from agentltl_guard.stores.store import kind_and_id, open_store

    store = open_store(url or default_store(), must_exist=True)
    known = [kind_and_id(scope)[1] for scope in store.versions("session", "servers")]
    if name not in known:
        raise InputError(f"No proxy has used the conversation {name!r}.{did_you_mean(name, known)}")
    return SharedConversation(store, name)
