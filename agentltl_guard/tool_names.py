"""How rules spell the name of a shell command."""

import re


def tool_name(command: str) -> str:
    """How a shell command is spelled as a tool."""
    return re.sub(r"\W+", "_", command).strip("_") or command
