"""LangChain and LangGraph: middleware for `create_agent`, a `ToolNode`, and guarded copies of plain tools."""

from agentltl_guard.adapters.extras import needs

with needs("langchain"):
    from agentltl_guard.adapters.langchain.middleware import GuardMiddleware
    from agentltl_guard.adapters.langchain.tools import GuardedToolNode, guard_tools

__all__ = ["GuardMiddleware", "GuardedToolNode", "guard_tools"]
