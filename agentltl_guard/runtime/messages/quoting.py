"""Text from a model or a tool stays text in a message: quoted, on one line, and not too long."""

from collections.abc import Sequence
from decimal import Decimal
from typing import Any

from agentltl_guard.errors import printable
from agentltl_guard.unknown import Unknown
from agentltl_guard.values import canonical, plain

MAX_SHOWN = 200  # characters of one value
MAX_LISTED = 4
_MAX_DEPTH = 3


def shown(value: Any, most: int = MAX_SHOWN) -> str:
    return cut(_literal(value, most, _MAX_DEPTH), most)


def _literal(value: Any, most: int, depth: int) -> str:
    """Like `repr`, but it does not read more of a large value than can be shown."""
    value = plain(value)
    if isinstance(value, Unknown):
        return f"<{printable(value.text[:most])}>"
    if isinstance(value, str):
        return repr(str.__str__(value[: most + 1]))
    if isinstance(value, bool) or value is None:
        return repr(value)
    if isinstance(value, int | float | Decimal):
        return canonical(value) or "<a number that cannot be judged>"
    items: list[str] = []
    for item in value if depth else ():
        if isinstance(value, dict):
            items.append(f"{_literal(item, most, 0)}: {_literal(value[item], most, depth - 1)}")
        else:
            items.append(_literal(item, most, depth - 1))
        if sum(map(len, items)) > most:
            break
    inside = ", ".join(items if len(items) == len(value) else [*items, "…"])
    return f"{{{inside}}}" if isinstance(value, dict) else f"[{inside}]"


def unquoted(text: object, most: int = MAX_SHOWN) -> str:
    """The name of a tool or an argument, or a shell line."""
    return cut(printable(str(text)[: most + 1]), most)


def cut(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[:most]}…"


def listed(texts: Sequence[str], conjunction: str) -> str:
    """Such as "a, b or c". A long list is cut short."""
    texts = list(dict.fromkeys(texts))
    if len(texts) > MAX_LISTED:
        texts = [*texts[: MAX_LISTED - 1], "the like" if conjunction == "or" else "more"]
    *others, last = texts
    return f"{', '.join(others)} {conjunction} {last}" if others else last
