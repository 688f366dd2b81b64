"""The Claude Agent SDK. It runs Claude Code, so its hooks share the translation of the Claude Code hook."""

from ..extras import needs

with needs("claude-agent-sdk"):
    from .hooks import guard_options

__all__ = ["guard_options"]
