"""`ShellToolMiddleware` keeps one shell open, so the folder that a line runs in depends on the lines before it."""

from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from threading import Lock
from typing import Any
from weakref import WeakKeyDictionary

from langchain_core.tools import BaseTool

from agentltl_guard.unknown import Unknown

_SECONDS = 10
_locks: WeakKeyDictionary[object, Lock] = WeakKeyDictionary()


def is_persistent_shell(tool: BaseTool) -> bool:
    return getattr(tool.args_schema, "__module__", "") == "langchain.agents.middleware.shell_tool"


def working_directory(state: Any) -> str | Unknown:
    """The shell itself is asked, since a script or a variable may have moved it."""
    shell = _shell_in(state)
    if shell is None:
        return Unknown("the shell's folder")
    result = shell.execute("command pwd", timeout=_SECONDS)
    folder = result.output.removesuffix("\n")
    return folder if result.exit_code == 0 and folder.startswith("/") else Unknown("the shell's folder")


def exclusive_use(state: Any) -> AbstractContextManager[object]:
    """Hold this from judging a line until it has run, so that no other line changes the folder in between."""
    shell = _shell_in(state)
    return nullcontext() if shell is None else _locks.setdefault(shell, Lock())


def _shell_in(state: Any) -> Any:
    resources = state.get("shell_session_resources") if isinstance(state, Mapping) else None
    return getattr(resources, "session", None)
