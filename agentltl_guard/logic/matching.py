"""Match conditions against arguments or a result, and find the values that variables take."""

from collections.abc import Iterable
from itertools import count
from typing import Any

from agentltl_guard.errors import LimitError
from agentltl_guard.logic.conditions import ORDERINGS, Condition, Judge, Var, judge_of
from agentltl_guard.logic.values import canonical, check_nesting, number, plain
from agentltl_guard.unknown import Unknown

MAX_BINDINGS = 100_000
MAX_VALUES = 1_000_000
MAX_TEXT = 16_000_000

MISSING = "\0missing"
MEASURE = "#"  # the pseudo-variable of a sum or a distinct count: "<serial>=<text>", "<serial>?" or "<serial>-"

# A binding pairs a variable with its text, or with (operator, text) where the call only constrains it.
Binding = frozenset[tuple[str, Any]]
Matches = dict[Binding, bool]  # True: certain. False: it may match, and an unknown variable is left out.
_UNBOUND: Binding = frozenset()


class _Leaf:
    def __init__(self, condition: Condition) -> None:
        tests = condition.tests
        self.judges: list[Judge] = [judge_of(test) for test in tests if not isinstance(test.operand, Var)]
        self.variables = [(operand.name, name) for name, operand in tests if isinstance(operand, Var)]
        self.whole_list = any(name in ("eq", "ne") and isinstance(operand, list) for name, operand in tests)
        self.opens_mappings = condition.path == "*" and not any(isinstance(operand, dict) for _, operand in tests)


class _Branch:
    """Conditions by path. Those under one branch meet the same element of a list."""

    def __init__(self) -> None:
        self.leaves: list[_Leaf] = []
        self.children: dict[str, _Branch] = {}
        self.measured = False

    def at(self, path: str) -> "_Branch":
        branch = self
        for name in path.split(".") if path else ():
            branch = branch.children.setdefault(name, _Branch())
        return branch


class Matcher:
    """`every`: all elements of a list must match. `shares`: a missing value binds as MISSING."""

    def __init__(
        self, conditions: Iterable[Condition], *, every: bool = False, shares: bool = False, measure: str | None = None
    ) -> None:
        self.every, self.shares = every, shares
        self.root = _Branch()
        for condition in conditions:
            self.root.at(condition.path).leaves.append(_Leaf(condition))
        if measure is not None:
            self.root.at(measure).measured = True

    def match(self, data: Any) -> Matches:
        return _Walk(self).branch(self.root, data, 0)


class _Walk:
    def __init__(self, matcher: Matcher) -> None:
        self.every, self.shares = matcher.every, matcher.shares
        self.visits = count()

    def branch(self, branch: _Branch, value: Any, depth: int) -> Matches:
        value = plain(value)
        matches = self._inside(branch, value, depth) if branch.children else {_UNBOUND: True}
        for leaf in branch.leaves:
            matches = matches and join(matches, self._leaf(leaf, value, depth))
        return join(matches, self._measures(value, depth)) if branch.measured and matches else matches

    def _inside(self, branch: _Branch, value: Any, depth: int) -> Matches:
        self._visit(value, depth)
        if (
            isinstance(value, list)
            and all(map(str.isdecimal, branch.children))
            and not any(type(x) is dict for x in value)
        ):
            value = {name: value[int(name)] for name in branch.children if len(name) < 10 and int(name) < len(value)}
        if isinstance(value, list):
            return self._elements(self._inside(branch, plain(item), depth + 1) for item in self._items(value))
        matches = {_UNBOUND: True}
        for name, child in branch.children.items():
            if name == "*" and isinstance(value, dict):
                found = self._elements(self.branch(child, item, depth + 1) for item in value.values())
            else:
                item = value.get(name) if isinstance(value, dict) else value if isinstance(value, Unknown) else None
                if item is None and child.children and isinstance(value, dict):  # a key may itself hold dots
                    dotted = (key for key in value if isinstance(key, str) and key.startswith(f"{name}."))
                    item = {key[len(name) + 1 :]: value[key] for key in dotted} or None
                found = self.branch(child, item, depth + 1)
            matches = join(matches, found)
            if not matches:
                break
        return matches

    def _leaf(self, leaf: _Leaf, value: Any, depth: int) -> Matches:
        self._visit(value, depth)
        if isinstance(value, dict) and leaf.opens_mappings:
            value = list(value.values())
        if isinstance(value, list) and not leaf.whole_list:
            return self._elements(self._leaf(leaf, plain(item), depth + 1) for item in self._items(value))
        verdicts = [judge(value) for judge in leaf.judges]
        if False in verdicts or (leaf.variables and value is None and not self.shares):
            return {}
        if not leaf.variables:
            return {_UNBOUND: None not in verdicts}
        text = MISSING if value is None else canonical(value)
        if text is None:
            return {_UNBOUND: False}
        pairs = ((variable, text if name == "eq" else (name, text)) for variable, name in leaf.variables)
        return {frozenset(pairs): None not in verdicts}

    def _measures(self, value: Any, depth: int) -> Matches:
        serial = self._visit(value, depth)  # two equal amounts are still two amounts
        if isinstance(value, list):
            return self._elements(self._measures(plain(item), depth + 1) for item in value)
        text = canonical(value)
        measure = f"{serial}-" if value is None else f"{serial}?" if text is None else f"{serial}={text}"
        return {frozenset([(MEASURE, measure)]): True}

    def _items(self, value: list[Any]) -> list[Any]:
        return value or ([None] if self.shares else [])

    def _elements(self, each: Iterable[Matches]) -> Matches:
        matches: Matches = {_UNBOUND: True} if self.every else {}
        for found in each:
            if self.every:
                matches = join(matches, found)
                continue
            for binding, certain in found.items():
                matches[binding] = certain or matches.get(binding, False)
            _check_bindings(len(matches))
        return matches

    def _visit(self, value: Any, depth: int) -> int:
        check_nesting(depth)
        visits = next(self.visits)
        if visits > MAX_VALUES or (isinstance(value, list) and len(value) > MAX_VALUES):
            raise LimitError(f"a rule would have to read more than {MAX_VALUES:,} values")
        if isinstance(value, str) and len(value) > MAX_TEXT:
            raise LimitError(f"a rule would have to read a text of more than {MAX_TEXT:,} characters")
        return visits


def _check_bindings(size: int) -> None:
    if size > MAX_BINDINGS:
        raise LimitError(f"the variables of one rule would take more than {MAX_BINDINGS:,} values at once")


def join(left: Matches, right: Matches) -> Matches:
    """The matches of both at once."""
    if len(left) == 1 and left.get(_UNBOUND):
        return right
    _check_bindings(len(left) * len(right))
    joined: Matches = {}
    for one, one_certain in left.items():
        for other, other_certain in right.items():
            binding, verdict = _settled(one | other)
            if verdict is not False:
                joined[binding] = bool(one_certain and other_certain and verdict) or joined.get(binding, False)
    return joined


def _settled(binding: Binding) -> tuple[Binding, bool | None]:
    """Check what a binding says of one variable twice, and keep only its value."""
    values = {variable: text for variable, text in binding if isinstance(text, str)}
    rest = [pair for pair in binding if pair[0] in values and values[pair[0]] != pair[1]]
    verdicts = [not isinstance(said, str) and satisfies(said, values[variable]) for variable, said in rest]
    return binding.difference(rest), False if False in verdicts else None if None in verdicts else True


def satisfies(constraint: tuple[str, str], value: str) -> bool | None:
    """Whether `argument <operator> $variable` holds when the variable has this value."""
    name, argument = constraint
    if name == "ne":
        return argument != value
    left, right = number(argument), number(value)
    return None if left is None or right is None else ORDERINGS[name](left, right)
