"""A Codex patch as the file tools that would do the same."""

import re
import shlex
from typing import Any

from agentltl_guard.errors import InputError, LimitError

MAX_FILES = 200
_HEADER = re.compile(r"^[^\S\n]*\*\*\* (Add File|Update File|Delete File|Move to):(.*)$", re.MULTILINE)


def patch_calls(patch: str) -> list[tuple[str, dict[str, Any]]]:
    """Each as its tool and its arguments."""
    headers = list(_HEADER.finditer(patch))
    if not headers:
        raise InputError("The patch names no file.")
    if len(headers) > MAX_FILES:
        raise LimitError(f"The patch names more than {MAX_FILES} files. Send it in parts.")
    ends = [header.start() for header in headers[1:]] + [len(patch)]
    calls: list[tuple[str, dict[str, Any]]] = []
    previous_path = ""
    for header, end in zip(headers, ends, strict=True):
        kind, path, body = header[1], header[2].strip(), patch[header.end() : end]
        added, removed = _lines(body, "+"), _lines(body, "-")
        if kind in ("Add File", "Move to"):
            calls.append(("Write", {"file_path": path, "content": added}))
        else:
            calls.append(("Edit", {"file_path": path, "old_string": removed, "new_string": added}))
        if kind in ("Delete File", "Move to"):
            gone = previous_path if kind == "Move to" else path
            calls.append(("Bash", {"command": shlex.join(["rm", "--", gone])}))
        previous_path = path
    return calls


def _lines(body: str, sign: str) -> str:
    return "".join(f"{line[1:]}\n" for line in body.split("\n") if line.startswith(sign))
