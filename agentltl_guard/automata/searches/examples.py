"""Example values for one argument, which between them pass the tests on it in every possible way.

Tests that compare with literals are applied to real values. Which globs and regexes can match the same text is not
worked out: any choice of them is assumed to have an example.
"""

from collections.abc import Iterator, Sequence
from itertools import combinations, pairwise
from typing import Any, NamedTuple

from agentltl_guard.automata.searches.globs import implies
from agentltl_guard.automata.searches.rule_slices import UNSPECIFIED
from agentltl_guard.errors import LimitError
from agentltl_guard.logic.conditions import Test, judge_of
from agentltl_guard.logic.matching import MISSING
from agentltl_guard.unknown import Unknown
from agentltl_guard.values import EXACT, number
from agentltl_guard.values.judges import ORDERINGS, Judge
from agentltl_guard.values.paths import Paths
from agentltl_guard.values.patterns import is_glob

MAX_CHOICES = 4_096
OTHER = "\0other"  # a name or a text that no rule mentions
UNDECIDED = "undecided"  # the operator of a test that a search cannot apply

_COMPARISONS = frozenset(["eq", "ne", "in", "not_in", *ORDERINGS])
_PATTERNS = frozenset(["glob", "regex"])
_ANY_TEXT = Test("glob", ["*"])


class Demand(NamedTuple):
    """What one atom asks of the value."""

    bit: int
    tests: tuple[Test, ...]
    helps: bool  # matching can satisfy a rule
    every: bool  # of a list, every element must pass
    if_left_out: bool | None  # the verdict without the argument, where that does not follow from the tests


def check_choices(count: int) -> None:
    if count > MAX_CHOICES:
        raise LimitError(f"the rules tell apart more than {MAX_CHOICES:,} kinds of event")


def examples_for(demands: Sequence[Demand], path: str, paths: Paths, *, with_lists: bool) -> dict[int, Any]:
    """One value for each mask of atoms that a value can fail. None stands for leaving the argument out."""
    checks = [[_Check(test, _judge(test, path, paths)) for test in demand.tests] for demand in demands]
    by_failed: dict[int, Any] = {}
    for sample in _samples(demands):
        failed = 0
        for demand, own in zip(demands, checks, strict=True):
            verdicts = [sample.passes(check) for check in own]
            if sample.value is None and demand.if_left_out is not None:
                verdicts = [demand.if_left_out]
            if False in verdicts:
                failed |= 3 * demand.bit
            elif None in verdicts:
                failed |= demand.bit  # the atom may hold, but not for certain
        by_failed.setdefault(failed, sample.example())
    return _lists(demands, by_failed) | by_failed if with_lists else by_failed


def _lists(demands: Sequence[Demand], elements: dict[int, Any]) -> dict[int, Any]:
    """A list passes where one of its elements does, or for `every` where all do."""
    needs_all = _atoms(demand for demand in demands if demand.every)
    needs_one = _atoms(demand for demand in demands if not demand.every)
    helpful = _atoms(demand for demand in demands if demand.helps) & needs_one
    lists: dict[int, list[Any]] = {needs_one: []}
    for failed, element in elements.items():
        if element is None or not helpful & ~failed:
            continue
        for failed_before, items in list(lists.items()):
            failed_with = (failed_before & failed & needs_one) | ((failed_before | failed) & needs_all)
            lists.setdefault(failed_with, [*items, element])
        check_choices(len(lists))
    return lists


def _atoms(demands: Iterator[Demand]) -> int:
    return sum({3 * demand.bit for demand in demands})


class _Check(NamedTuple):
    test: Test
    judge: Judge | None  # None if the test cannot be applied to any value


def _judge(test: Test, path: str, paths: Paths) -> Judge | None:
    if test.operand == UNSPECIFIED:
        return lambda value: value is None or value == OTHER
    if test.operand == MISSING:
        return lambda value: value is None
    return judge_of(test, path, paths) if test.operator in _COMPARISONS or test.operator in _PATTERNS else None


class _Sample(NamedTuple):
    value: Any
    is_literal: bool  # it is this very value, and does not stand for its like
    assumed: tuple[Test, ...]  # the tests that it is taken to pass

    def passes(self, check: _Check) -> bool | None:
        if check.judge is not None and (self.is_literal or check.test.operator in _COMPARISONS):
            return check.judge(self.value)
        return any(_entails(test, check.test) for test in (*self.assumed, _ANY_TEXT))

    def example(self) -> Any:
        return Unknown("a value that fits the rule") if self.value is OTHER and self.assumed else self.value


def _samples(demands: Sequence[Demand]) -> Iterator[_Sample]:
    literals = [literal for demand in demands for test in demand.tests for literal in _literals(test)]
    if any(isinstance(literal, bool) for literal in literals):
        literals += [True, False]
    # A test that cannot be applied is assumed to pass only where that could help.
    assumable: list[Test] = []
    for test in (test for demand in demands if demand.helps for test in demand.tests):
        if test.operator not in _COMPARISONS and test not in assumable:
            assumable.append(test)
    check_choices(2 ** len(assumable))

    inapplicable = [test for test in assumable if test.operator not in _PATTERNS]
    for value in [None, *literals]:
        yield from (_Sample(value, True, assumed) for assumed in _subsets(inapplicable))
    for value in [*_numbers_around(literals), OTHER]:
        yield from (_Sample(value, False, assumed) for assumed in _subsets(assumable))


def _literals(test: Test) -> list[Any]:
    if test.operator == "glob":
        return [glob.removeprefix("!") for glob in test.operand if not is_glob(glob)]
    if test.operator in ("in", "not_in"):
        return list(test.operand)
    return [test.operand] if test.operator in _COMPARISONS and test.operand not in (UNSPECIFIED, MISSING) else []


def _numbers_around(literals: list[Any]) -> list[Any]:
    """One above all the numbers among the literals, one below, and one between each two."""
    bounds = sorted({exact for exact in map(number, literals) if exact is not None})
    if not bounds:
        return []
    between = [EXACT.divide(EXACT.add(low, high), 2) for low, high in pairwise(bounds)]
    return [EXACT.add(bounds[-1], 1), EXACT.subtract(bounds[0], 1), *between]


def _subsets(tests: list[Test]) -> Iterator[tuple[Test, ...]]:
    for size in range(len(tests) + 1):
        yield from combinations(tests, size)


def _entails(test: Test, other: Test) -> bool:
    if test.operator == other.operator == "glob" and not _has_exceptions(test) and not _has_exceptions(other):
        return all(any(implies(glob, wider) for wider in other.operand) for glob in test.operand)
    return test == other


def _has_exceptions(test: Test) -> bool:
    return any(glob.startswith("!") for glob in test.operand)
