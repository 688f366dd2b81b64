"""Whether a value occurs in a text as a whole: `bob@x.com` does in "Mail bob@x.com.", not in "bob@x.com.evil.org"."""

import re
from typing import Any
from unicodedata import normalize

from agentltl_guard.values.data import MAX_VALUES, canonical, is_unreadable, plain

# Chinese, Japanese and Thai put no space between words, so each of their characters counts as a word.
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
_LETTER = rf"[^\W{_UNSPACED}]"
_WORD = re.compile(rf"{_LETTER}+(?:[.@+%-]{{1,2}}{_LETTER}+)*|[{_UNSPACED}]")
# An address, a host name or a number goes on past these marks, if a letter or a digit follows them.
_GOES_ON = re.compile(rf"{_LETTER}|[.@+%-]+{_LETTER}|(?<=\d),\d{{3}}(?!\d)").match
_CAME_BEFORE = re.compile(
    rf"(?<={_LETTER})|(?<={_LETTER}[.@+%'-])|(?<={_LETTER}[.@+%-]{{2}})|(?<=\d,)\d{{3}}(?!\d)"
).match


def folded(text: str) -> str:
    """The form in which texts are kept and searched, so that letter case and Unicode spelling do not matter."""
    return normalize("NFC", text.casefold())


def words(text: str) -> set[str]:
    """The words of a folded text. Where one text occurs in another, the other has all its words."""
    return set(_WORD.findall(text))


def occurs(needle: str, text: str) -> bool:
    """Whether one folded text stands in another, and is not just part of a longer word, address or number."""
    start = text.find(needle) if needle.strip() else -1
    while start >= 0:
        if not _CAME_BEFORE(text, start) and not _GOES_ON(text, start + len(needle)):
            return True
        start = text.find(needle, start + 1)
    return False


def texts_in(value: Any) -> list[str] | None:
    """All the strings and numbers in a value, folded, keys included. None if a part of it cannot be read."""
    texts: list[str] = []
    pending = [value]
    for _ in range(MAX_VALUES):
        if not pending:
            return list(dict.fromkeys(texts))
        value = plain(pending.pop())
        if is_unreadable(value):
            return None
        if isinstance(value, dict):
            pending += [*value, *value.values()]
        elif isinstance(value, list):
            pending += value
        elif value is not None and not isinstance(value, bool) and (text := canonical(value)):
            texts.append(folded(text))
    return None
