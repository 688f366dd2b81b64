"""The arguments of a coding agent's other tools, which must name a file just as its shell lines do."""

import re
from collections.abc import Callable
from functools import partial
from typing import Any

from agentltl_guard.shell.effects import edits_among
from agentltl_guard.shell.options import Args
from agentltl_guard.shell.places import Place
from agentltl_guard.shell.searches import Search, printed_from
from agentltl_guard.values.paths import absolute

EDITORS = ("Edit", "MultiEdit", "NotebookEdit", "Write")
_PATH_LIKE = re.compile("path|file|dir|source|destination", re.IGNORECASE)


def with_file(tool: str, arguments: Args, name: str, place: Place) -> Args:
    """For a tool that takes a path in the argument `name`."""
    given = arguments.get(name)
    resolved = dict(arguments)
    if isinstance(given, str):
        resolved[name] = place.file(given)
        if tool in EDITORS:
            resolved["edits"] = list(edits_among([resolved[name]]))
    if tool == "Grep" and arguments.get("output_mode") == "content":
        resolved["prints"] = list(printed_from(partial(_search_of, arguments), [resolved.get(name) or place.file(".")]))
    return resolved


def _search_of(arguments: Args) -> Search:
    """The Grep tool is ripgrep, which it lets read hidden files."""
    pattern, glob = arguments.get("pattern"), arguments.get("glob")
    is_known = isinstance(pattern, str) and not arguments.get("multiline")
    regex = f"(?i){pattern}" if arguments.get("-i") else pattern
    search = Search(regex if is_known else None, skips_ignored=not arguments.get("no_ignore"))
    return search.with_globs(re.split(r"\s+|,(?![^{]*\})", glob)) if glob and isinstance(glob, str) else search


def with_possible_paths(arguments: Args, place: Place, holds_path: Callable[[str], bool]) -> Args:
    """Of any other tool, the names of its arguments tell which are paths, and which only may be."""

    def typed(name: str, value: Any) -> Any:
        if type(value) is list:
            return [typed(name, item) for item in value]
        is_path = isinstance(value, str) and place.folder and holds_path(name)
        path = absolute(value, place.folder or "") if is_path else ""
        return place.file(path) if path.startswith("/") else place.operand(value)  # a URL stays as it is

    names = [name for name in arguments if _PATH_LIKE.search(str(name))]
    return arguments | {name: typed(str(name), arguments[name]) for name in names}
