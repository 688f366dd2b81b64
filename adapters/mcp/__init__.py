"""Guard MCP tool calls in a server, in a client, or in a proxy between the two."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from ..extras import needs

if TYPE_CHECKING:
    from .client import GuardMiddleware
    from .http import proxy_app
    from .server import guard_server

# Loaded on first use: the stdio proxy needs no SDK, and starts much sooner without one.
_MODULES = {"GuardMiddleware": "client", "guard_server": "server", "proxy_app": "http"}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    with needs("mcp", "mcp>=2.4"):
        return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)


__all__ = ["GuardMiddleware", "guard_server", "proxy_app"]
