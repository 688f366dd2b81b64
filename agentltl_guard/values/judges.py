"""The tests on one plain value, for `with`, `where` and expressions alike.

Each answers with a `Truth`: True, False, or None when the value cannot be judged. A missing value passes no test.
"""

import operator
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from typing import Any

from agentltl_guard.unknown import Globbed, SelfMatching, Unknown
from agentltl_guard.values.data import canonical, number
from agentltl_guard.values.paths import Paths, absolute
from agentltl_guard.values.patterns import regex_searcher

Truth = bool | None
Judge = Callable[[Any], Truth]

ORDERINGS = {"gt": operator.gt, "ge": operator.ge, "lt": operator.lt, "le": operator.le}


def any_of(verdicts: Iterable[Truth]) -> Truth:
    answer: Truth = False
    for verdict in verdicts:
        if verdict:
            return True
        if verdict is None:
            answer = None
    return answer


def all_of(verdicts: Iterable[Truth]) -> Truth:
    return negated(any_of(map(negated, verdicts)))


def negated(verdict: Truth) -> Truth:
    return None if verdict is None else not verdict


def one_of(literals: Sequence[Any]) -> Judge:
    spellings = {str(canonical(literal)) for literal in literals if literal is not None}
    numbers = {number(literal) for literal in literals if not isinstance(literal, str)} - {None}
    has_null = any(literal is None for literal in literals)
    has_boolean = any(isinstance(literal, bool) for literal in literals)
    has_text = any(isinstance(literal, str) for literal in literals)
    takes_any_type = has_text or not (numbers or has_boolean)

    def judge(value: Any) -> Truth:
        if type(value) is str and has_text and not numbers:
            return value in spellings
        if value is None:
            return has_null
        if isinstance(value, Unknown):
            return None if any(map(value.may_equal, spellings)) else False
        if isinstance(value, Globbed) and any(map(value.equals, spellings)):
            return True
        text = canonical(value)
        if text is None:
            return None
        if text in spellings:
            return True
        exact = number(value) if numbers else None
        if exact in numbers:
            return None  # "5.0" is not 5, but the tool may read it so
        is_same_type = exact is not None or (has_boolean and text in ("true", "false"))
        return False if is_same_type or takes_any_type else None

    return judge


def one_of_paths(literals: Sequence[Any], paths: Paths) -> Judge:
    """`one_of` for an argument that holds a path, which equals all its other spellings too."""
    as_written = one_of(literals)

    @lru_cache(maxsize=4)
    def spellings(base: str) -> frozenset[str]:
        return frozenset(absolute(literal, base) for literal in literals if isinstance(literal, str))

    def judge(value: Any) -> Truth:
        if isinstance(value, str) and paths.spelling(value) in spellings(paths.base()):
            return True
        return as_written(value)

    return judge


def none_of(is_one: Judge) -> Judge:
    return lambda value: False if value is None else negated(is_one(value))


def ordered(ordering: str, limit: Any) -> Judge:
    compare, bound = ORDERINGS[ordering], number(limit) or 0

    def judge(value: Any) -> Truth:
        if value is None:
            return False
        exact = number(value)
        return None if exact is None else bool(compare(exact, bound))

    return judge


def globbed(globs: Sequence[str], paths: Paths, *, is_path: bool = False) -> Judge:
    """A glob that starts with ! is an exception to the others. `is_path`: the value is known to be a file's path."""
    wanted = tuple(glob for glob in globs if not glob.startswith("!"))
    exceptions = tuple(glob[1:] for glob in globs if glob.startswith("!"))
    is_wanted = _on_text(_glob_test(wanted, paths, is_path))
    is_excepted = _on_text(_glob_test(exceptions, paths, is_path))

    def judge(value: Any) -> Truth:
        if isinstance(value, SelfMatching):
            return value.selected_by(wanted, exceptions)
        verdict = is_wanted(value)
        if verdict is False or not exceptions:
            return verdict
        return all_of([verdict, negated(is_excepted(value))])

    return judge


def _glob_test(globs: Sequence[str], paths: Paths, is_path: bool) -> Callable[[str], Truth]:
    """`a/../b` may match `a/*` if it is any text. As a path it is `b`, unless the glob is about those very dots."""
    matches = paths.matcher(globs)
    if not is_path or any(".." in glob for glob in globs):
        return matches
    return lambda text: bool(matches(text))


def searched(pattern: str, paths: Paths | None = None) -> Judge:
    """`paths` is given if the value is a file's path. Then the regex is also tried on its plain spellings."""
    search = regex_searcher(pattern)
    if paths is None:
        return _on_text(search)

    def search_path(text: str) -> Truth:
        spelling = paths.spelling(text)
        # A relative path is not made absolute, or the regex would also search the name of the working directory.
        if search(paths.shown(spelling)) or (text.startswith("/") and search(spelling)):
            return True
        seems_to = search(text)
        return None if seems_to and ".." in text.split("/") else seems_to

    return _on_text(search_path)


def _on_text(test: Callable[[str], Truth]) -> Judge:
    def judge(value: Any) -> Truth:
        if value is None:
            return False
        text = canonical(value)
        return None if text is None else test(text)

    return judge
