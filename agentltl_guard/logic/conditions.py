"""Conditions: tests on the value at one path in the arguments or the result."""

import json
import os
import re
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from agentltl_guard.errors import PolicyError, did_you_mean
from agentltl_guard.values import canonical, judges, number, plain
from agentltl_guard.values.judges import ORDERINGS, Judge
from agentltl_guard.values.paths import WORKING_DIRECTORY, Paths
from agentltl_guard.values.patterns import regex_searcher

SYMBOLS = {"eq": "=", "ne": " != ", "gt": " > ", "ge": " >= ", "lt": " < ", "le": " <= "}
OPERATORS = [*SYMBOLS, "in", "not_in", "regex", "glob", "exists"]
_BARE_PATH = re.compile(r"(?!that$)[A-Za-z_]\w*(\.([A-Za-z_]\w*|\*))*", re.ASCII)


class Var:
    """A value that ties the calls of a rule together. The rule holds for every value, unless `Exists` binds it.

    >>> f = Var("f")
    >>> formula = Before(Call("read", path=f), Call("write", path=f))
    """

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

    def verdict(self, value: Any, paths: Paths = WORKING_DIRECTORY) -> judges.Truth:
        """Whether one value, found at the path, passes the tests that have no variable."""
        tests = (test for test in self.tests if not isinstance(test.operand, Var))
        return judges.all_of(judge_of(test, self.path, paths)(plain(value)) for test in tests)

    def __repr__(self) -> str:
        path = self.path if not self.path or _BARE_PATH.fullmatch(self.path) else literal_text(self.path)
        name, operand = self.tests[0]
        if len(self.tests) == 1 and not isinstance(operand, dict):
            if path and name in SYMBOLS:
                return f"{path}{SYMBOLS[name]}{literal_text(operand)}"
            if name == "eq":
                return literal_text(operand)
        tests = ", ".join(f"{name}: {literal_text(operand)}" for name, operand in self.tests)
        return f"{path}={{{tests}}}" if path else f"{{{tests}}}"


class AnyValue(Condition):
    """Holds wherever a variable would take a value, and binds none. It stands for a variable that nothing else uses."""

    def __init__(self, path: str) -> None:
        super().__init__(path, {"ne": None})

    def __repr__(self) -> str:
        return f"{self.path}=$_"


Conditions = Mapping[str, Any] | Iterable[Condition]


def conditions_from(given: Conditions, keywords: Mapping[str, Any]) -> tuple[Condition, ...]:
    listed = [Condition(*item) for item in given.items()] if isinstance(given, Mapping) else list(given)
    if not all(isinstance(condition, Condition) for condition in listed):
        raise PolicyError(f"Expected a mapping from argument names to values, got {given!r}.")
    return (*listed, *(Condition(*item) for item in keywords.items()))


def literal_text(value: Any) -> str:
    """A value as formula text spells it."""
    if isinstance(value, list):
        return f"[{', '.join(map(literal_text, value))}]"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{literal_text(key)}: {literal_text(item)}" for key, item in value.items()) + "}"
    if isinstance(value, str):
        quoted = json.dumps(value, ensure_ascii=False)
        # In formula text \b and \f stay as written, for regexes.
        spelled = {"b": r"\u0008", "f": r"\u000c"}
        return re.sub(r"\\(.)", lambda escape: spelled.get(escape[1], escape[0]), quoted) if "\\" in quoted else quoted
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
    if needed := _needed_instead(name, operand):
        raise PolicyError(f"{name!r} on {path!r} needs {needed}, got {operand!r}.")
    if name == "regex":
        regex_searcher(operand)  # a bad one fails here, not at the first call
    return Test(name, operand)


def _needed_instead(name: str, operand: Any) -> str:
    """What a test needs, if the operand is not that."""
    if name in ORDERINGS and number(operand) is None:
        return "a number"
    if name in ("in", "not_in", "glob") and not isinstance(operand, list):
        return "a list"
    if name == "glob" and not all(isinstance(glob, str) for glob in operand):
        return "text"
    if name == "regex" and not isinstance(operand, str):
        return "text"
    if name == "exists" and not isinstance(operand, bool):
        return "true or false"
    return ""


def _copied(value: Any) -> Any:
    value = plain(value)
    if isinstance(value, dict):
        return {str(key): _copied(item) for key, item in value.items()}
    return [_copied(item) for item in value] if isinstance(value, list) else value


def judge_of(test: Test, path: str = "", paths: Paths = WORKING_DIRECTORY) -> Judge:
    """The function that applies a test with a literal operand to the plain value at this path."""
    name, operand = test
    if name in ORDERINGS:
        return judges.ordered(name, operand)
    if name == "glob":
        return judges.globbed(operand, paths, is_path=paths.holds_path(path))
    if name == "regex":
        return judges.searched(operand, paths if paths.holds_path(path) else None)
    if name == "exists":
        return _on_disk(operand, paths)
    literals = operand if name in ("in", "not_in") else [operand]
    is_one = judges.one_of_paths(literals, paths) if paths.holds_path(path) else judges.one_of(literals)
    return is_one if name in ("eq", "in") else judges.none_of(is_one)


def _on_disk(expected: bool, paths: Paths) -> Judge:
    def judge(value: Any) -> bool | None:
        if isinstance(value, str):
            # A disk may tell two Unicode spellings of one name apart.
            as_written = os.path.join(paths.base(), value) if value else ""
            return (os.path.lexists(as_written) or os.path.lexists(paths.spelling(value))) == expected
        return False if value is None else None

    return judge
