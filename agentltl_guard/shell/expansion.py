"""Expand a word as bash does, leaving holes for what is not known yet."""

import posixpath
import re
from collections.abc import Iterator, Mapping
from itertools import pairwise

from agentltl_guard.shell.nodes import MAX_LENGTH, Composite, Expansion, Simple, TooLarge
from agentltl_guard.shell.shapes import ANY, BELOW, DIGITS, NAME, ONE, VISIBLE, has_holes
from agentltl_guard.shell.values import Pattern, Value, known_part
from agentltl_guard.shell.words import FIRST_PART

MAX_EXPANDED = 1024  # words from one word
MAX_BRACES = 32

Variables = Mapping[str, Value]
_SPECIAL = re.compile(r"[{*?\[~]").search
_BREAK = "\0"


def expand(word: Composite, variables: Variables, *, whole: bool = False) -> list[Value]:
    """`whole`: one value, with no braces, splitting or globs, as in an assignment."""
    pieces: dict[int, str] = {}
    bare: dict[int, str] = {}  # the values of unquoted variables, which are split and globbed in turn
    splits, length = False, 0
    for key, part in enumerate(word.parts, FIRST_PART):
        value = part if isinstance(part, str) else _value(part, variables)
        pieces[key] = known_part(value) if isinstance(value, str) or len(value.shapes) == 1 else ANY
        if (length := length + len(pieces[key])) > MAX_LENGTH:
            raise TooLarge(f"a word is longer than {MAX_LENGTH:,} characters")
        if isinstance(part, Expansion) and not (part.quoted or whole):
            splits |= ANY in pieces[key] or "IFS" in variables
            bare[key] = ANY if "IFS" in variables else re.sub(r"[ \t\n]+", _BREAK, pieces[key])
    if not bare and not _SPECIAL(word.template):
        shape = word.template.translate(pieces)
        return [Pattern(word.text, shape) if has_holes(shape) else shape]
    values: list[Value] = []
    for template in [word.template] if whole else _braces(word.template):
        if home := re.match(r"~[\w.+-]*(?=/|$)", template, re.ASCII):
            pieces[FIRST_PART - 1] = _home(home[0], variables)
            template = chr(FIRST_PART - 1) + template[home.end() :]
        for field in [template] if whole else filter(None, template.translate(bare).split(_BREAK)):
            globbed = field if whole else glob_shape(field)
            shape, many = globbed.translate(pieces), globbed != field
            values.append(Pattern(word.text, shape, many=many, splits=splits) if has_holes(shape) else shape)
        if len(values) > MAX_EXPANDED or len(values) * length > 10 * MAX_LENGTH:
            raise TooLarge(f"a word expands to more than {MAX_EXPANDED:,} words")
    return values


def glob_shape(glob: str, *, hidden: bool = False) -> str:
    """`hidden`: a leading wildcard also matches a leading dot."""
    shape = re.sub(r"\[[!^]?+[^/](?:\[:\w+:\]|[^]/]){0,99}\]|\?", ONE, glob)
    shape = re.sub(r"\*\*+/?", BELOW, shape).replace("*", NAME)
    return shape if hidden else re.sub(f"(?<![^/]){NAME}(?![^/.])", VISIBLE + NAME, shape)


def _home(prefix: str, variables: Variables) -> str:
    if prefix in ("~", "~+"):
        return known_part(variables.get("HOME" if prefix == "~" else "PWD", ANY))
    return ANY if prefix[1] in "+-0123456789" else posixpath.expanduser(prefix)


def _value(part: Expansion, variables: Variables) -> Value:
    if part.kind == "process":
        return f"/dev/fd/{DIGITS}"
    if part.kind == "arithmetic" or part.name in ("?", "$", "#", "!"):
        return DIGITS
    if part.kind == "command" and isinstance(command := part.scripts[0], Simple) and "()" not in variables:
        if command.words == ["pwd"] and not command.redirects:
            return variables.get("PWD", ANY)
        if command.words == ["cat"] and len(command.redirects) == 1:  # the usual way to write a commit message
            operator, body = command.redirects[0]
            if operator in ("<<", "<<-"):
                return known_part(body if isinstance(body, str) else expand(body, variables, whole=True)[0]).rstrip(
                    "\n"
                )
    return variables.get(part.name, ANY)


def _braces(template: str) -> Iterator[str]:
    if template.count("{") > MAX_BRACES:
        raise TooLarge(f"a word has more than {MAX_BRACES} braces")
    pending, budget = [template], 4 * MAX_EXPANDED
    while pending:
        text = pending.pop()
        found = _first_braces(text)
        if found is None:
            yield text
            continue
        start, end, choices = found
        budget -= len(choices) * (1 + len(text) // 100)
        if budget < 0:
            raise TooLarge(f"a word expands to more than {MAX_EXPANDED:,} words")
        pending += [text[:start] + choice + text[end + 1 :] for choice in reversed(choices)]


def _first_braces(text: str) -> tuple[int, int, list[str]] | None:
    """The leftmost pair of braces that expands, and its choices."""
    opened: list[list[int]] = []
    first = None
    for mark in re.finditer("[{},]", text):
        if mark[0] == "{":
            opened.append([mark.start()])
        elif opened:
            opened[-1].append(mark.start())
            if mark[0] == "}":
                cuts = opened.pop()
                choices = [text[left + 1 : right] for left, right in pairwise(cuts)]
                choices = choices if len(choices) > 1 else _sequence(choices[0])
                if choices and (first is None or cuts[0] < first[0]):
                    first = cuts[0], cuts[-1], choices
                if first and not opened:
                    break
    return first


def _sequence(text: str) -> list[str]:
    found = re.fullmatch(
        r"(?:(-?\d{1,18})\.\.(-?\d{1,18})|([a-zA-Z])\.\.([a-zA-Z]))(?:\.\.-?(\d{1,18}))?", text, re.ASCII
    )
    if not found:
        return []
    first, last = (int(found[1]), int(found[2])) if found[1] else (ord(found[3]), ord(found[4]))
    step = int(found[5] or 1) or 1
    numbers = range(first, last + 1, step) if first <= last else range(first, last - 1, -step)
    if len(numbers) > MAX_EXPANDED:
        raise TooLarge(f"a word expands to more than {MAX_EXPANDED:,} words")
    if not found[1]:
        return list(map(chr, numbers))
    padded = any(re.match(r"-?0\d", end) for end in (found[1], found[2]))
    return [str(number).zfill(max(len(found[1]), len(found[2])) * padded) for number in numbers]
