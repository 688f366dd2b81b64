"""Brace expansion: `a{b,c}` and `{1..3}`."""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from agentltl_guard.shell.nodes import TooLarge

MAX_EXPANDED = 1024  # words from one word
MAX_BRACES = 32
TOO_MANY_WORDS = f"a word expands to more than {MAX_EXPANDED:,} words"

_SEQUENCE = r"(?a)(?:(-?\d{1,18})\.\.(-?\d{1,18})|([a-zA-Z])\.\.([a-zA-Z]))(?:\.\.-?(\d{1,18}))?"


class _Braces(NamedTuple):
    start: int
    end: int
    choices: list[str]


def expand_braces(template: str) -> Iterator[str]:
    if template.count("{") > MAX_BRACES:
        raise TooLarge(f"a word has more than {MAX_BRACES} braces")
    pending = [template]
    work_left = 4 * MAX_EXPANDED
    while pending:
        text = pending.pop()
        braces = _leftmost(text)
        if braces is None:
            yield text
            continue
        work_left -= len(braces.choices) * (1 + len(text) // 100)
        if work_left < 0:
            raise TooLarge(TOO_MANY_WORDS)
        pending += [text[: braces.start] + choice + text[braces.end + 1 :] for choice in reversed(braces.choices)]


def _leftmost(text: str) -> _Braces | None:
    """Of the pairs of braces that expand."""
    open_pairs: list[list[int]] = []  # for each, where it opens and where its commas are
    leftmost = None
    for mark in re.finditer("[{},]", text):
        if mark[0] == "{":
            open_pairs.append([])
        if open_pairs:
            open_pairs[-1].append(mark.start())
        if mark[0] == "}" and open_pairs:
            cuts = open_pairs.pop()
            pieces = [text[left + 1 : right] for left, right in pairwise(cuts)]
            choices = pieces if len(pieces) > 1 else _sequence(pieces[0])
            if choices and (leftmost is None or cuts[0] < leftmost.start):
                leftmost = _Braces(cuts[0], cuts[-1], choices)
            if leftmost and not open_pairs:
                break
    return leftmost


def _sequence(text: str) -> list[str]:
    found = re.fullmatch(_SEQUENCE, text)
    if not found:
        return []
    first_number, last_number, first_letter, last_letter, written_step = found.groups()
    first, last = (int(first_number), int(last_number)) if first_number else (ord(first_letter), ord(last_letter))
    step = int(written_step or 1) or 1
    numbers = range(first, last + 1, step) if first <= last else range(first, last - 1, -step)
    if len(numbers) > MAX_EXPANDED:
        raise TooLarge(TOO_MANY_WORDS)
    if first_letter:
        return list(map(chr, numbers))
    is_padded = any(re.match(r"-?0\d", end) for end in (first_number, last_number))
    width = max(len(first_number), len(last_number)) if is_padded else 0
    return [str(number).zfill(width) for number in numbers]
