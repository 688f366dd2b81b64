"""Strands Agents: the guard as a plugin of an agent."""

from ..extras import needs

with needs("strands"):
    from .plugin import GuardPlugin, debt_of

__all__ = ["GuardPlugin", "debt_of"]
