"""Whether a value occurs in a text as a whole: `bob@x.com` does in "Mail bob@x.com.", not in "bob@x.com.evil.org"."""

import re
from functools import cache
from typing import Any
from unicodedata import normalize

from agentltl_guard.values.data import MAX_VALUES, canonical, is_unreadable, plain

# Chinese, Japanese and Thai put no space between words, so each of their characters counts as a word.
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
_LETTER = rf"[^\W{_UNSPACED}]"
# An address, a host name or a number goes on past these marks, if a letter or a digit follows them.
_MARK = "[.@+%-]"
_WORD = rf"{_LETTER}+(?:{_MARK}{{1,2}}{_LETTER}+)*|[{_UNSPACED}]"
_THOUSANDS = r"\d{3}(?!\d)"
_GOES_ON = rf"{_LETTER}|{_MARK}+{_LETTER}|(?<=\d),{_THOUSANDS}"
_CAME_BEFORE = rf"(?<={_LETTER})|(?<={_LETTER}(?:{_MARK}|'))|(?<={_LETTER}{_MARK}{{2}})|(?<=\d,){_THOUSANDS}"
# A path or a URL also goes on past a slash: who names /home/ann/tmp has not named /home/ann.
_PATH_GOES_ON = rf"{_GOES_ON}|/\.?{_LETTER}"
_PATH_CAME_BEFORE = rf"{_CAME_BEFORE}|(?<={_LETTER}/)"

_compiled = cache(re.compile)  # on first use, since these take milliseconds and most policies search no text


def folded(text: str) -> str:
    """The form in which texts are kept and searched, so that letter case and Unicode spelling do not matter."""
    return normalize("NFC", text.casefold())


def words(text: str) -> set[str]:
    """The words of a folded text. Where one text occurs in another, the other has all its words."""
    return set(_compiled(_WORD).findall(text))


def occurs(needle: str, text: str) -> bool:
    """Whether one folded text stands in another, and is not just part of a longer word, address or number."""
    start = text.find(needle) if needle.strip() else -1
    is_path = "/" in needle
    came_before = _compiled(_PATH_CAME_BEFORE if is_path else _CAME_BEFORE).match
    goes_on = _compiled(_PATH_GOES_ON if is_path else _GOES_ON).match
    while start >= 0:
        if not came_before(text, start) and not goes_on(text, start + len(needle)):
            return True
        start = text.find(needle, start + 1)
    return False


def texts_in(value: Any) -> list[str] | None:
    """All the strings and numbers in a value, folded, keys included. None if a part of it cannot be read."""
    if type(value) is str:
        return [folded(value)]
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
