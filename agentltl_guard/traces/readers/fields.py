"""Read the values that all formats have: names, arguments, results, failures and times."""

import ast
import json
import re
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

from agentltl_guard.errors import InputError, LimitError
from agentltl_guard.message_prefix import MESSAGE_PREFIX
from agentltl_guard.traces.events import Observed
from agentltl_guard.unknown import Unknown
from agentltl_guard.values import plain

Record = dict[str, Any]

MAX_DEPTH = 200
TEXT_BLOCKS = ("text", "input_text", "output_text")
_MEDIA_BLOCKS = ("image", "image_url", "input_image", "document", "file", "input_file", "audio", "tool_reference")
# Only a framework's error prefix may precede the mark: a tool that merely quotes a refusal did run.
_REFUSAL = re.compile(
    r"""\s{0,9}(?:[{<"']{0,2}(?:an error|error|pretooluse|hook |tool |[\w.]{0,80}(?:refused|error|exception))"""
    r"""[^\n]{0,300}?[:>("']\s{0,2}|")?""" + re.escape(MESSAGE_PREFIX),
    re.IGNORECASE,
)


class UnknownFormat(InputError):
    """The data is in no format that is read here, as opposed to being a faulty run of one that is."""


def describe(value: Any) -> str:
    """A short, printable account of a value that was not expected."""
    if isinstance(value, dict):
        return f"an object with the keys {[str(key)[:40] for key in list(value)[:8]]}" if value else "an empty object"
    if isinstance(value, str):
        return f"the text {value[:40]!r}"
    return "nothing" if value is None else f"a value of type {type(value).__name__}"


def placed(place: str, error: InputError) -> InputError:
    return type(error)(f"{place}: {error}")


def too_deep() -> LimitError:
    return LimitError(f"the JSON is nested more than {MAX_DEPTH} levels deep")


def record(value: Any, what: str) -> Record:
    """The fields of a mapping or of a framework's object."""
    if type(value) is dict:
        return value
    data = plain(value)
    if isinstance(data, dict):
        return data
    if isinstance(data, Unknown) and hasattr(value, "__dict__"):
        return dict(vars(value))
    raise InputError(f"{what} must be an object, not {describe(value)}")


def sequence(value: Any, what: str) -> Sequence[Any]:
    if isinstance(value, list | tuple):
        return value
    raise InputError(f"{what} must be a list, not {describe(value)}")


def records(value: Any, what: str) -> list[Record]:
    """A list of objects that may be absent."""
    return [] if value is None else [record(item, f"each of {what}") for item in sequence(value, what)]


def first(data: Record, *keys: str) -> Any:
    for key in keys:
        if (value := data.get(key)) is not None:
            return value
    return None


def dig(data: Any, *path: str) -> Any:
    for key in path:
        data = data.get(key) if isinstance(data, dict) else None
    return data


def label(value: Any) -> str | None:
    """An id, role or type as text, which makes it safe to look up."""
    if isinstance(value, float) and value.is_integer():  # A data frame writes the id 7 as 7.0.
        value = int(value)
    return str(value) if isinstance(value, str | int) and value != "" else None


def name_of(value: Any, what: str = "a tool's name") -> str:
    if isinstance(value, str) and value:
        return value
    raise InputError(f"{what} must be a text, not {describe(value)}")


def parsed(value: Any) -> Any:
    """JSON text as data. Anything else is returned as it is."""
    try:
        return json.loads(value) if isinstance(value, str) else value
    except (ValueError, RecursionError):
        return value


def printed(text: str) -> Any:
    """Data as JSON or as Python prints it. Any other text is returned as it is."""
    data = parsed(text)
    try:
        return ast.literal_eval(text) if data is text and text.startswith("{") and len(text) < 100_000 else data
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return text


def arguments_of(value: Any) -> Record | Unknown:
    if value is None or value == "":
        return {}
    data = plain(parsed(value))
    if isinstance(data, dict | Unknown):
        return data
    return {} if data is None else Unknown(value[:80] if isinstance(value, str) else describe(value))


def state_of(name: Any, data: Any, time: float | None) -> Observed:
    return Observed(name_of(name, "a state's name"), data if data is None else record(data, "a state's 'data'"), time)


def time_of(value: Any) -> float | None:
    """Epoch seconds, from a number or an ISO 8601 time. A time without a zone is UTC."""
    if value is None or value == "":
        return None
    try:
        moment = parsed(value)
        if isinstance(moment, str):
            moment = datetime.fromisoformat(moment)
        if isinstance(moment, datetime):
            return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
        # Seconds would reach 1e11 in the year 5138, so a larger number counts milli-, micro- or nanoseconds.
        for per_second in (1, 10**3, 10**6, 10**9) if not isinstance(moment, bool) else ():
            if -1e10 < moment / per_second <= 1e11:
                return float(moment / per_second)
    except (ValueError, TypeError, OverflowError):
        pass
    raise InputError(f"a time must be epoch seconds or ISO 8601, not {describe(value)}")


def block_text(block: Any) -> str | None:
    text = (
        first(block, "text", "content", "value")
        if isinstance(block, dict) and block.get("type") in TEXT_BLOCKS
        else None
    )
    return text if isinstance(text, str) else None


def texts_in(blocks: list[Record]) -> list[str]:
    return [text for block in blocks if (text := block_text(block)) is not None]


def unwrap(content: Any) -> Any:
    """Content blocks as their text. A list of other data is a result of its own, and is kept."""
    if not isinstance(content, list):
        return content
    texts = []
    for block in map(plain, content):
        if (text := block_text(block)) is not None:
            texts.append(text)
        elif dig(block, "type") not in _MEDIA_BLOCKS:
            return content
    return "\n".join(texts) if texts else content


def error_text(error: Any, result: Any = None) -> str | None:
    """The text of a failure. `error` is the failure itself, or a flag that says that the result is."""
    if not error:
        return None
    if error is True:
        error = result or "failed"
    if isinstance(error, Mapping):
        error = error.get("message") or error
    return str(error) or type(error).__name__


def refusal_in(result: Any, error: str | None) -> str | None:
    """The guard's refusal, if that is what a call was answered with."""
    for text in (error, result):
        if isinstance(text, str) and MESSAGE_PREFIX in text[:500] and _REFUSAL.match(text):
            return text
    return None
