"""What a tool returned: its data, its text, and whether it says that the call failed."""

import json
import re
from collections.abc import Callable, Sequence
from typing import Any

from agentltl_guard.unknown import Unknown
from agentltl_guard.values.data import canonical, from_json, number, plain
from agentltl_guard.values.patterns import glob_matcher

# The fields by which a result says that it failed, each with the test on its plain value.
FAILURE_FIELDS: dict[str, Callable[[Any], bool]] = {
    "error": lambda value: bool(value) and value != "false",
    **dict.fromkeys(["success", "ok"], lambda value: value in (False, "false")),
    **dict.fromkeys(["isError", "is_error"], lambda value: value in (True, "true")),
    **dict.fromkeys(["returncode", "exit_code"], lambda value: bool(number(value))),
}

_MAY_BE_JSON = re.compile(r'\s*[\[{"]').match
_MAY_BE_OBJECT = re.compile(r'\s*\{\s*"').match
_NAMES_A_FAILURE_FIELD = re.compile(f'"(?:{"|".join(FAILURE_FIELDS)})"').search


def is_error_message(result: Any) -> bool:
    """Whether a framework's message says that its tool failed."""
    if not _is_message(result):
        return False
    return bool(getattr(result, "is_error", False)) or getattr(result, "status", "") == "error"


def says_failed(result: Any) -> bool:
    """Whether a result that came back in the ordinary way reports a failure, as `{"error": "no such order"}` does."""
    if result is None:
        return False
    if type(result) is not dict:
        if isinstance(result, BaseException):
            return True
        # Most results are text that names none of the fields, and looking for them is cheaper than parsing.
        if isinstance(result, str) and not (_MAY_BE_OBJECT(result) and _NAMES_A_FAILURE_FIELD(result)):
            return False
        result = plain(result_data(result))
        if not isinstance(result, dict):
            return False
    elif FAILURE_FIELDS.keys().isdisjoint(result):
        return False
    return any(shows_failure(plain(result.get(name))) for name, shows_failure in FAILURE_FIELDS.items())


def failure_matcher(globs: Sequence[str]) -> Callable[[Any], bool]:
    """The test of `failed_when`. Data is matched as its JSON text, so a dict means what its text would."""
    matches = glob_matcher(*globs)
    may_match_container = any(glob.startswith(("*", "?", "[", "{")) for glob in globs)

    def has_failed(result: Any) -> bool:
        if type(result) is str:
            return bool(matches(result))
        content = plain(message_text(result))
        if isinstance(content, dict | list):
            text = _json_text(content) if may_match_container else None
        else:
            text = None if content is None else canonical(content)
        return text is not None and bool(matches(text))

    return has_failed


def _json_text(data: Any) -> str | None:
    def encodable(value: Any) -> Any:
        simpler = plain(value)
        if isinstance(simpler, Unknown):
            return None
        return float(value) if simpler is value else simpler  # a Decimal is the one plain value that JSON lacks

    try:
        return json.dumps(data, default=encodable, ensure_ascii=False, skipkeys=True)
    except (ValueError, RecursionError):  # it holds itself
        return None


def message_text(result: Any) -> Any:
    """What a framework's message, or a list of text blocks, says. Any other result is returned as it is."""
    if _is_message(result):
        result = result.content
    if type(result) is list and result and all(map(_is_text_block, result)):
        return "\n".join(plain(block)["text"] for block in result)
    return result


def result_data(result: Any) -> Any:
    """A result as data: messages are opened and JSON text is parsed."""
    if type(result) is not str:
        structured = getattr(result, "structured_content", None) if _is_message(result) else None
        # MCP servers wrap a result that is no object as {"result": ...}.
        if structured is not None and list(structured) != ["result"]:
            return structured
        result = message_text(result) if structured is None else structured["result"]
        if isinstance(result, bytes):
            result = plain(result)
    return from_json(result) if isinstance(result, str) and _MAY_BE_JSON(result) else result


def _is_text_block(block: Any) -> bool:
    block = plain(block)
    return isinstance(block, dict) and block.get("type") == "text" and isinstance(block.get("text"), str)


def _is_message(result: Any) -> bool:
    return hasattr(result, "content") and (hasattr(result, "tool_call_id") or hasattr(result, "structured_content"))
