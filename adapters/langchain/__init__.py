"""LangChain and LangGraph: middleware for `create_agent`, a `ToolNode`, and guarded copies of plain tools."""

from ..extras import needs

with needs("langchain"):
    from .gates import guard_tools
    from .middleware import GuardMiddleware
    from .node import GuardedToolNode

__all__ = ["GuardMiddleware", "GuardedToolNode", "guard_tools"]
