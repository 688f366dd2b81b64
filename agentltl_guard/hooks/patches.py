"""A Codex patch as the file tools that would do the same."""

import re
import shlex

from agentltl_guard.errors import InputError, LimitError
from agentltl_guard.hooks.host import Calls

MAX_FILES = 200
_HEADER = re.compile(r"^[^\S\n]*\*\*\* (Add File|Update File|Delete File|Move to):(.*)$", re.MULTILINE)


def patch_calls(patch: str) -> Calls:
    _, *parts = _HEADER.split(patch)
    if not parts:
        raise InputError("The patch names no file.")
    if len(parts) > 3 * MAX_FILES:
        raise LimitError(f"The patch names more than {MAX_FILES} files. Send it in parts.")
    calls: Calls = []
    previous = ""
    for kind, path, body in zip(parts[::3], map(str.strip, parts[1::3]), parts[2::3], strict=True):
        if kind in ("Add File", "Move to"):
            calls.append(("Write", {"file_path": path, "content": _lines(body, "+")}))
        else:
            calls.append(
                ("Edit", {"file_path": path, "old_string": _lines(body, "-"), "new_string": _lines(body, "+")})
            )
        if kind in ("Delete File", "Move to"):
            calls.append(("Bash", {"command": shlex.join(["rm", "--", previous if kind == "Move to" else path])}))
        previous = path
    return calls


def _lines(body: str, sign: str) -> str:
    return "".join(f"{line[1:]}\n" for line in body.split("\n") if line.startswith(sign))
