"""The OpenAI Agents SDK: a runner that guards an agent, those it hands off to or calls, and their MCP tools."""

from ..extras import needs

with needs("openai-agents"):
    from .runner import GuardedRunner, debt_of

__all__ = ["GuardedRunner", "debt_of"]
