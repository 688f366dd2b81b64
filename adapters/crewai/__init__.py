"""CrewAI: the guard as hooks on every crew and agent of the process."""

from ..extras import needs

with needs("crewai"):
    from .hooks import GuardHooks

__all__ = ["GuardHooks"]
