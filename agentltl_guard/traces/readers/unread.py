"""The last check on a run that seems to have no calls, since such a run passes every ban."""

import re
from typing import Any

from agentltl_guard.traces.readers.fields import Record, UnknownFormat

_CALL_KEY = re.compile(r"(tool|function)_?(calls?|uses?)|intermediate_steps", re.IGNORECASE)
_CALL_KINDS = ("function_call", "tool_call", "tool_use")
# What these hold was offered or hoped for, and did not happen.
_NOT_THE_RUN = re.compile(r"expect|reference|gold|truth|target|label|answer|info|meta|config|usage|^tools$")


def refuse_unread_calls(run: Record) -> None:
    for key, value in run.items():
        if _holds_a_call({key: value}):
            raise UnknownFormat(f"there are tool calls under {str(key)[:40]!r} that are not in a known format")


def _holds_a_call(value: Any) -> bool:
    if isinstance(value, list):
        return any(map(_holds_a_call, value))
    if not isinstance(value, dict):
        return False
    if any(value.get(key) in _CALL_KINDS for key in ("type", "role", "from")):
        return True
    inner = {str(key): each for key, each in value.items() if isinstance(each, list | dict) and each}
    return any(
        _CALL_KEY.fullmatch(key) or (not _NOT_THE_RUN.search(key.lower()) and _holds_a_call(each))
        for key, each in inner.items()
    )
