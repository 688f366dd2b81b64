"""Pydantic AI: the guard as a capability of an agent."""

from ..extras import needs

with needs("pydantic-ai"):
    from .capability import GuardCapability, debt_of

__all__ = ["GuardCapability", "debt_of"]
