"""The files that `patch` or `git apply` would change, where the patch can be read."""

import os
import re

from agentltl_guard.shell.disk import lines_of
from agentltl_guard.shell.options import Args
from agentltl_guard.shell.places import Path
from agentltl_guard.shell.programs import Invocation
from agentltl_guard.shell.values import Value

_PREFIXED_NAME = r"(?:---|\+\+\+) ([^\t]+)(?:\t.*)?|diff --git (\S+) (\S+)"
_PLAIN_NAME = r"(?:rename|copy) (?:from|to) (.+)"


def patched_names(invocation: Invocation, args: Args, here_text: Value | None) -> list[str]:
    """Nothing unless every patch is a unified diff with plain names."""
    reading = invocation.reading
    strip = args.get("strip", "1" if invocation.tool == "git_apply" else None)
    is_plain = "paths" in args and "file" not in args and not reading.any_option and not reading.has_any("directory")
    if not (is_plain and isinstance(strip, str) and strip.isdecimal()):
        return []
    files = args.get("patches") or ([args["input"]] if "input" in args else args.get("redirect_from", []))
    patches = [_lines_in(file) for file in files if file != "-"]
    if not patches and isinstance(here_text, str):
        patches = [here_text.splitlines()]
    found = [_names_in(lines, int(strip)) for lines in patches]
    names = list(dict.fromkeys(name for each in found for name in each))
    return names if all(found) and not any('"' in name for name in names) else []


def _lines_in(file: object) -> list[str]:
    is_as_on_disk = isinstance(file, Path) and file.project.disk and file not in file.project.disk.made
    return list(map(os.fsdecode, lines_of(str(file)) or [])) if is_as_on_disk else []


def _names_in(lines: list[str], strip: int) -> list[str]:
    names = []
    for line in lines:
        if prefixed := re.fullmatch(_PREFIXED_NAME, line):
            names += [name.split("/", strip)[-1] for name in prefixed.groups() if name and name != "/dev/null"]
        elif plain := re.fullmatch(_PLAIN_NAME, line):
            names.append(plain[1])
    return names
