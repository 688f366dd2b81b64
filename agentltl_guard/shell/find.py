"""`find`: its expression, and the files that it hands on."""

from itertools import pairwise
from typing import NamedTuple

from agentltl_guard.shell import git
from agentltl_guard.shell.options import Reading
from agentltl_guard.shell.shapes import BELOW, glob_shape
from agentltl_guard.shell.values import Pattern, Printed, Value, as_texts, shapes_of, written

_COMMAND_ACTIONS = ("-exec", "-execdir", "-ok", "-okdir")
_ACTIONS = (*_COMMAND_ACTIONS, "-delete", "-print", "-print0")
_ALTERNATIVES = ("-o", "-or", "-not", "!", ",")

# The words that only select files, with how many values each takes. An expression of these is safe to try out.
_TESTS = {
    **dict.fromkeys(["(", ")", "!", "-not", "-o", "-or", "-a", "-and", "-prune", "-empty", "-depth", "-xdev"], 0),
    **dict.fromkeys(["-name", "-iname", "-path", "-ipath", "-wholename", "-regex", "-iregex", "-type"], 1),
    **dict.fromkeys(["-maxdepth", "-mindepth", "-mtime", "-mmin", "-newer", "-size", "-perm", "-user"], 1),
}


class Term(NamedTuple):
    word: Value
    command: list[Value]  # of `-exec` and its like, with the closing `;` or `+`


def terms_of(words: list[Value]) -> list[Term]:
    terms: list[Term] = []
    command = None
    for word in words:
        if command is None:
            terms.append(Term(word, []))
            command = terms[-1].command if word in _COMMAND_ACTIONS else None
        else:
            command.append(word)
            if word == ";" or command[-2:] == ["{}", "+"]:
                command = None
    return terms


def as_options(words: list[Value]) -> list[Value]:
    """The words for the option parser: each command as one value, and no punctuation."""
    options: list[Value] = []
    for term in terms_of(words):
        if term.word not in ("(", ")", "!", ","):
            options.append(term.word)
        if term.command:
            options.append(" ".join(map(written, term.command)))
    return options


def found_files(terms: list[Term], action: int, reading: Reading) -> Printed:
    """The files that reach the action at this index, or the end of the expression."""
    names = _on_disk(terms, reading)
    return Printed(_possible_shapes(terms[:action], terms, reading), exact=False) if names is None else Printed(names)


def _possible_shapes(before: list[Term], terms: list[Term], reading: Reading) -> list[str]:
    roots = [shape for root in reading.operands or ["."] for shape in shapes_of(root)]
    has_alternatives = any(term.word in _ALTERNATIVES or isinstance(term.word, Pattern) for term in terms)
    names = [str(value.word) for test, value in pairwise(before) if test.word == "-name"]
    if has_alternatives or not names or "\\" in names[-1]:
        return [*roots, *(f"{root}/{BELOW}" for root in roots)]
    name = BELOW + glob_shape(names[-1], hidden=True)
    named_roots = [root for root in roots if root != "."]
    return [*named_roots, *(f"{root}/{name}" for root in roots)]


def _on_disk(terms: list[Term], reading: Reading) -> list[str] | None:
    """Ask the real `find`, with `-print0` for the action, if all else in the expression only selects."""
    words = as_texts([term.word for term in terms])
    folder = reading.place.folder
    if words is None or folder is None or reading.place.disk is None:
        return None
    start = next((at for at, word in enumerate(words) if word.startswith("-") or word in _TESTS), len(words))
    expression = _harmless(words[start:])
    if expression is None:
        return None
    output = git.output_of(["find", *(words[:start] or ["."]), *expression], folder, check=False)
    return None if output is None else git.entries(output)


def _harmless(expression: list[str]) -> list[str] | None:
    """The same tests, printing the files that reach the actions. None unless all actions come last."""
    tests: list[str] = []
    rest = list(expression)
    while rest and rest[0] in _TESTS:
        length = 1 + _TESTS[rest[0]]
        tests += rest[:length]
        del rest[:length]
    if not set(rest) <= set(_ACTIONS):
        return None
    if not rest and tests:  # without an action, find prints what the whole expression selects
        return ["(", *tests, ")", "-print0"]
    implied = ["-depth"] if "-delete" in rest else []  # which switches `-prune` off
    return [*implied, *tests, "-print0"]
