"""Google's Agent Development Kit: the guard as a plugin of an app."""

from ..extras import needs

with needs("google-adk"):
    from .plugin import GuardPlugin

__all__ = ["GuardPlugin"]
