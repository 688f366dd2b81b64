"""Guard MCP tool calls in a server, in a client, or in a proxy between the two."""

from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from agentltl_guard.errors import GuardError

if TYPE_CHECKING:
    from .client import GuardMiddleware
    from .http import proxy_app
    from .server import guard_server

# Loaded on first use: the stdio proxy needs no SDK, and starts much sooner without one.
_MODULES = {"GuardMiddleware": "client", "guard_server": "server", "proxy_app": "http"}


class MissingExtra(GuardError, ImportError):
    """The MCP SDK is not installed."""


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    if find_spec("mcp_types") is None:
        raise MissingExtra('This needs the MCP SDK, version 2. In the project\'s folder, run: pip install ".[mcp]"')
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)


__all__ = ["GuardMiddleware", "guard_server", "proxy_app"]
