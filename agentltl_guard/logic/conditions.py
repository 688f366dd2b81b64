"""Tests on one value, and the conditions that attach them to a path in the arguments or the result."""

import fnmatch
import json
import operator
import os
import posixpath
import re
from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from agentltl_guard.errors import PolicyError, did_you_mean
from agentltl_guard.logic.values import canonical, number, plain
from agentltl_guard.unknown import Globbed, Unknown

Judge = Callable[[Any], bool | None]  # None: the value cannot be judged

ORDERINGS = {"gt": operator.gt, "ge": operator.ge, "lt": operator.lt, "le": operator.le}
SYMBOLS = {"eq": "=", "ne": " != ", "gt": " > ", "ge": " >= ", "lt": " < ", "le": " <= "}
OPERATORS = [*SYMBOLS, "in", "not_in", "regex", "glob", "exists"]
_BARE_PATH = re.compile(r"[A-Za-z_]\w*(\.([A-Za-z_]\w*|\*))*", re.ASCII)


class Var:
    """A value that ties the calls of a rule together. It is universal unless `Exists` binds it."""

    def __init__(self, name: str) -> None:
        self.name = str(name).removeprefix("$")
        if not (self.name.isidentifier() and self.name.isascii()):
            raise PolicyError(f"{name!r} is no variable name: use letters, digits and underscores.")

    def __repr__(self) -> str:
        return f"${self.name}"


class Test(NamedTuple):
    operator: str
    operand: Any


class Condition:
    """Tests that one value at a dotted path must all pass. The empty path is the whole value."""

    def __init__(self, path: str, expected: Any) -> None:
        self.path = path
        pairs = expected.items() if isinstance(expected, Mapping) else [("eq", expected)]
        self.tests = tuple(_checked_test(path, name, operand) for name, operand in pairs)
        if not self.tests:
            raise PolicyError(f"The condition on {path!r} is empty.")

    @property
    def variables(self) -> list[str]:
        return [test.operand.name for test in self.tests if isinstance(test.operand, Var)]

    def __repr__(self) -> str:
        path = self.path if not self.path or _BARE_PATH.fullmatch(self.path) else literal_text(self.path)
        name, operand = self.tests[0]
        if len(self.tests) == 1 and name in SYMBOLS and not isinstance(operand, dict) and (path or name == "eq"):
            return f"{path}{SYMBOLS[name] if path else ''}{literal_text(operand)}"
        tests = ", ".join(f"{name}: {literal_text(operand)}" for name, operand in self.tests)
        return f"{path}{'=' if path else ''}{{{tests}}}"


Conditions = Mapping[str, Any] | Iterable[Condition]


def conditions_from(given: Conditions, keywords: Mapping[str, Any]) -> tuple[Condition, ...]:
    listed = [Condition(*item) for item in given.items()] if isinstance(given, Mapping) else list(given)
    if not all(isinstance(condition, Condition) for condition in listed):
        raise PolicyError(f"Expected a mapping from argument names to values, got {given!r}.")
    return (*listed, *(Condition(*item) for item in keywords.items()))


def literal_text(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(literal_text, value))}]"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{literal_text(key)}: {literal_text(item)}" for key, item in value.items()) + "}"
    if isinstance(value, str):
        # In formula text \b and \f stay as written, for regexes.
        spelled = {"b": r"\u0008", "f": r"\u000c"}
        return re.sub(r"\\(.)", lambda escape: spelled.get(escape[1], escape[0]), json.dumps(value, ensure_ascii=False))
    return repr(value) if isinstance(value, Var) else str(canonical(value))


def _checked_test(path: str, name: str, operand: Any) -> Test:
    if name not in OPERATORS:
        hint = did_you_mean(str(name), OPERATORS) or f" For a field inside, write the path '{path}.{name}'."
        raise PolicyError(f"{name!r} is no test; the tests are {', '.join(OPERATORS)}.{hint}")
    if isinstance(operand, Var) and name in SYMBOLS:
        return Test(name, operand)
    if canonical(operand) is None:
        raise PolicyError(f"{name!r} on {path!r} cannot compare with {operand!r}.")
    operand = _copied([operand] if name == "glob" and isinstance(operand, str) else operand)
    if name in ORDERINGS and number(operand) is None:
        raise PolicyError(f"{name!r} on {path!r} needs a number, got {operand!r}.")
    if name in ("in", "not_in", "glob") and not isinstance(operand, list):
        raise PolicyError(f"{name!r} on {path!r} needs a list, got {operand!r}.")
    if name in ("glob", "regex") and not all(isinstance(x, str) for x in (operand if name == "glob" else [operand])):
        raise PolicyError(f"{name!r} on {path!r} needs text, got {operand!r}.")
    if name == "exists" and not isinstance(operand, bool):
        raise PolicyError(f"'exists' on {path!r} is true or false, got {operand!r}.")
    if name == "regex":
        _regex(operand)
    return Test(name, operand)


def _copied(value: Any) -> Any:
    value = plain(value)
    if isinstance(value, dict):
        return {str(key): _copied(item) for key, item in value.items()}
    return [_copied(item) for item in value] if isinstance(value, list) else value


def is_glob(name: str) -> bool:
    return "*" in name or "?" in name or "[" in name


@lru_cache(maxsize=4096)
def glob_matcher(*globs: str) -> Callable[[str], object]:
    if not any(map(is_glob, globs)):
        return frozenset(globs).__contains__
    return re.compile("|".join(map(fnmatch.translate, globs))).match


@lru_cache(maxsize=1024)
def _regex(pattern: str) -> Any:
    import re2  # linear in the text, so a model cannot stall it

    options = re2.Options()
    options.log_errors = False
    try:
        return re2.compile(pattern.encode(errors="replace"), options)
    except re2.error as error:
        cause = error.args[0].decode(errors="replace")
        raise PolicyError(f"Bad regex {pattern!r}: {cause}. RE2 has no look-around or back-references.") from None


def judge_of(test: Test) -> Judge:
    """The function that applies a test with a literal operand to one plain value."""
    name, operand = test
    if name in ORDERINGS:
        compare, bound = ORDERINGS[name], number(operand) or 0
        return lambda value: False if value is None else None if (n := number(value)) is None else compare(n, bound)
    if name in ("eq", "in"):
        return _one_of(operand if name == "in" else [operand])
    if name in ("ne", "not_in"):
        inside = _one_of(operand if name == "not_in" else [operand])
        return lambda value: False if value is None else None if (found := inside(value)) is None else not found
    if name == "exists":
        return lambda value: os.path.lexists(value) == operand if isinstance(value, str) else value is not None and None
    return _globs(operand) if name == "glob" else _searches(_regex(operand))


def any_of(verdicts: Iterable[bool | None]) -> bool | None:
    seen = set(verdicts)
    return True if True in seen else None if None in seen else False


def _one_of(literals: list[Any]) -> Judge:
    spellings = {str(canonical(literal)) for literal in literals if literal is not None}
    numbers = {number(literal) for literal in literals if not isinstance(literal, str)} - {None}
    has_boolean = any(isinstance(literal, bool) for literal in literals)
    has_text = any(isinstance(literal, str) for literal in literals)

    def judge(value: Any) -> bool | None:
        if value is None:
            return None in literals
        if isinstance(value, Unknown):
            return None if any(map(value.may_equal, spellings)) else False
        if isinstance(value, Globbed) and any(map(value.equals, spellings)):
            return True
        text = value if type(value) is str else canonical(value)
        if text is None or text in spellings:
            return None if text is None else True
        exact = number(value) if numbers else None
        if exact in numbers:
            return None  # "5.0" is not 5, but the tool may read it so
        same_type = exact is not None or (has_boolean and text in ("true", "false"))
        return False if same_type or has_text or not (numbers or has_boolean) else None

    return judge


def _globs(globs: list[str]) -> Judge:
    matches = glob_matcher(*globs)

    def judge(value: Any) -> bool | None:
        if isinstance(value, Unknown | Globbed):
            return any_of(map(value.matches, globs))
        text = None if value is None else canonical(value)
        if text is None:
            return False if value is None else None
        # "a/../secrets/key" is in secrets, and only seems to be in a.
        if "./" in f"{text}/" and "://" not in text and {".", ".."} & set(text.split("/")):
            return True if matches(posixpath.normpath(text)) else None if matches(text) else False
        return bool(matches(text))

    return judge


def _searches(regex: Any) -> Judge:
    def judge(value: Any) -> bool | None:
        text = canonical(value)
        return False if value is None else None if text is None else bool(regex.search(text.encode(errors="replace")))

    return judge
