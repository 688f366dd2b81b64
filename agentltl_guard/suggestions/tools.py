"""Guesses about a tool from its name. They only decide which rules are worth proposing."""

import re
from enum import Enum
from functools import lru_cache

from agentltl_guard.policy.settings import FILE_TOOLS

_LOOK_UP_VERBS = frozenset(
    ["browse", "calculate", "check", "describe", "fetch", "find", "get", "glob", "grep", "list", "look", "lookup",
     "query", "read", "search", "show", "think", "view"]
)  # fmt: skip
_CHANGE_VERBS = frozenset(["add", "create", "delete", "mark", "remove", "save", "send", "set", "update", "write"])
_CHECKING_COMMAND = re.compile(r"test|lint|check|build|plan|^(make|tox|nox|ruff|mypy|tsc|jest|rspec)$")
_SHIPPING_COMMAND = re.compile(r"(^|_)(apply|commit|deploy|destroy|merge|publish|push|release|upgrade|upload)$")


class Role(Enum):
    LOOK_UP = "look-up"  # it does no harm, so a rule on it would only hold up work
    CHECK = "check"  # a command such as a test run, which others may have to wait for
    EDIT = "edit"  # of a file, which an agent repeats as often as it needs
    SHIP = "ship"  # a command that takes work out of the checkout
    ACTION = "action"  # any other tool


@lru_cache(maxsize=1024)
def role_of_tool(tool: str) -> Role:
    """The first verb decides, so `delete_list` is no look-up."""
    for word in map(str.lower, re.findall(r"[A-Z]?[a-z]+", tool)):
        if word in _LOOK_UP_VERBS:
            return Role.LOOK_UP
        if word in _CHANGE_VERBS:
            break
    return Role.EDIT if tool in FILE_TOOLS else Role.ACTION


def role_of_command(name: str) -> Role | None:
    """None for the many commands that are no step of a procedure."""
    if _SHIPPING_COMMAND.search(name):
        return Role.SHIP
    return Role.CHECK if _CHECKING_COMMAND.search(name) and name not in ("test", "git_checkout") else None
