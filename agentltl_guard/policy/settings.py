"""The choices and defaults that rules, policies and policy files share."""

from collections.abc import Callable, Mapping
from typing import Literal, get_args

Mode = Literal["stop", "block", "ask", "confirm", "retry", "warn", "log"]
Scope = Literal["session", "project"]
Predicates = Mapping[str, Callable[..., object]]

MODES: tuple[Mode, ...] = get_args(Mode)  # strongest first
SCOPES: tuple[Scope, ...] = get_args(Scope)

# The argument that holds the line of each shell tool, and the path of each file tool.
SHELL_TOOLS = {"Bash": "command", "bash": "command"}
FILE_TOOLS = {
    **dict.fromkeys(["Read", "Write", "Edit", "MultiEdit"], "file_path"),
    "NotebookEdit": "notebook_path",
    "Grep": "path",
    "Glob": "path",
}
