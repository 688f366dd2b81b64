"""The files that a patch on the disk would change."""

import os
import re
from collections.abc import Sequence

from agentltl_guard.shell.disk import lines_of

_PREFIXED_NAME = rb"(?:---|\+\+\+) ([^\t]+)(?:\t.*)?|diff --git (\S+) (\S+)"
_PLAIN_NAME = rb"(?:rename|copy) (?:from|to) (.+)"


def patched_names(patches: Sequence[object], strip: object) -> list[str] | None:
    """`strip` is the value of `-p`. None unless every patch is a unified diff with plain names."""
    if not (isinstance(strip, str) and strip.isdecimal()):
        return None
    names: list[str] = []
    for patch in patches:
        found = _names_in(lines_of(patch) or [], int(strip)) if isinstance(patch, str) else []
        if not found or any(name.startswith('"') or name.endswith('"') for name in found):
            return None
        names += found
    return list(dict.fromkeys(names))


def _names_in(lines: list[bytes], strip: int) -> list[str]:
    names = []
    for line in lines:
        if prefixed := re.fullmatch(_PREFIXED_NAME, line):
            written = [os.fsdecode(name) for name in prefixed.groups() if name and name != b"/dev/null"]
            names += [name.split("/", strip)[-1] for name in written]
        elif plain := re.fullmatch(_PLAIN_NAME, line):
            names.append(os.fsdecode(plain[1]))
    return names
