"""What a tool returned: its data, its text, and whether it says that the call failed."""

import json
import re
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from agentltl_guard.unknown import Unknown
from agentltl_guard.values.data import canonical, from_json, number, plain
from agentltl_guard.values.patterns import glob_matcher


def _is(expected: bool, value: Any) -> bool:
    """Also as 0 or 1, or as text in any letter case."""
    return bool(value.lower() == json.dumps(expected) if isinstance(value, str) else value == expected)


# The fields by which a result says that it failed, each with the test on its plain value.
FAILURE_FIELDS: dict[str, Callable[[Any], bool]] = {
    "error": lambda value: bool(value) and not _is(False, value),
    **dict.fromkeys(["success", "ok"], partial(_is, False)),
    **dict.fromkeys(["isError", "is_error"], partial(_is, True)),
    **dict.fromkeys(["returncode", "exit_code"], lambda value: bool(number(value))),
}

_MAY_BE_JSON = re.compile(r'\s*[\[{"]').match
_MAY_BE_OBJECT = re.compile(r'\s*\{\s*"').match
_NAMES_A_FAILURE_FIELD = re.compile(f'"(?:{"|".join(FAILURE_FIELDS)})"').search
# Behind MCP and in recorded runs, a process or a dict may arrive only as Python prints it.
_MAX_PRINTED = 100_000  # characters; Python's own parser is slow, and a report of a failure is short
_NAMES_A_PRINTED_FIELD = re.compile(f"'(?:{'|'.join(FAILURE_FIELDS)})': ").search
_IS_FAILED_PROCESS = re.compile(r'"?CompletedProcess\(args=(?>.*?, returncode=)-?[1-9]').match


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
            return _is_printed_failure(result)
        result = result_data(result)
        if isinstance(result, str):
            return _is_printed_failure(result)
    elif FAILURE_FIELDS.keys().isdisjoint(result):
        return False
    return bool(failure_fields(result))


def _is_printed_failure(text: str) -> bool:
    if not (text.startswith("{'") and len(text) <= _MAX_PRINTED and _NAMES_A_PRINTED_FIELD(text)):
        return bool(_IS_FAILED_PROCESS(text))
    from ast import literal_eval

    try:
        return bool(failure_fields(literal_eval(text)))
    except (ValueError, TypeError, SyntaxError, MemoryError, RecursionError):  # it only looks like a dict
        return False


def failure_fields(data: Any) -> set[str]:
    """The fields by which a result's data says that the call failed."""
    fields = plain(data)
    if not isinstance(fields, dict):
        return set()
    return {name for name, shows_failure in FAILURE_FIELDS.items() if shows_failure(plain(fields.get(name)))}


def failure_matcher(globs: Sequence[str]) -> Callable[[Any], bool]:
    """The test of `failed_when`. Data is matched as its JSON text, so a dict means what its text would."""
    matches = glob_matcher(*globs)
    may_match_container = any(glob.startswith(("*", "?", "[", "{")) for glob in globs)
    # JSON writers differ in the spaces between values, and in whether they escape letters such as é.
    minds_spelling = may_match_container and any('"' in glob or not glob.isascii() for glob in globs)

    def has_failed(result: Any) -> bool:
        content = result if type(result) is str else plain(message_text(result))
        if isinstance(content, str):
            if matches(content):
                return True
            if not (minds_spelling and _MAY_BE_JSON(content)):
                return False
            content = from_json(content)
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


def as_recorded(result: Any) -> Any:
    """A result for a log, from which rules read the same. Text stays text, since `failed_when` reads that."""
    if isinstance(result, BaseException):
        return {"error": f"{type(result).__name__}: {result}"}
    is_structured = _is_message(result) and getattr(result, "structured_content", None) is not None
    return result_data(result) if is_structured else message_text(result)


def _is_text_block(block: Any) -> bool:
    block = plain(block)
    return isinstance(block, dict) and block.get("type") == "text" and isinstance(block.get("text"), str)


def _is_message(result: Any) -> bool:
    if isinstance(result, dict):  # one that offers its keys as attributes may seem to have any, or raise KeyError
        return False
    return hasattr(result, "content") and (hasattr(result, "tool_call_id") or hasattr(result, "structured_content"))
