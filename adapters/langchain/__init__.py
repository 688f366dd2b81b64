"""LangChain and LangGraph: middleware for `create_agent`, a `ToolNode`, and guarded copies of plain tools."""

from ..extras import needs

with needs("langchain"):
    from .middleware import GuardMiddleware
    from .tools import GuardedToolNode, guard_tools

__all__ = ["GuardMiddleware", "GuardedToolNode", "guard_tools"]
