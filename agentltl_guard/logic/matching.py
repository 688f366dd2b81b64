"""Match conditions against arguments or a result, and find the values that variables take."""

import os
from collections.abc import Collection, Iterable
from typing import Any, NamedTuple

from agentltl_guard.errors import LimitError
from agentltl_guard.logic.conditions import AnyValue, Condition, Var, judge_of
from agentltl_guard.unknown import Unknown
from agentltl_guard.values import canonical, check_nesting, number, plain
from agentltl_guard.values.data import MAX_TEXT, MAX_VALUES, opened
from agentltl_guard.values.judges import ORDERINGS, Truth, all_of
from agentltl_guard.values.paths import WORKING_DIRECTORY, Paths

MAX_BINDINGS = 100_000

MISSING = "\0missing"  # the text of the value "absent", which equals only itself
MEASURE = "#"  # the pseudo-variable that holds a Measure

# A binding pairs a variable with its text, or with (operator, text) where the call only constrains it.
Binding = frozenset[tuple[str, Any]]
Matches = dict[Binding, bool]  # True: certain. False: it may match, and an unknown variable is left out.

_UNBOUND: Binding = frozenset()
_LACKING = object()  # stands for a key that is not there, as opposed to one that is null
_NAMES_FOR_LENGTH = frozenset(["length", "len", "size", "count"])


class Measure(NamedTuple):
    """One amount of a sum, or one value of a distinct count."""

    serial: int  # two equal amounts in one call are still two amounts
    text: str | None  # canonical; MISSING if it is absent; None if it is unknown


class _Leaf:
    """The tests of one condition."""

    def __init__(self, condition: Condition, paths: Paths) -> None:
        tests = () if isinstance(condition, AnyValue) else condition.tests
        self.judges = [judge_of(test, condition.path, paths) for test in tests if not isinstance(test.operand, Var)]
        self.variables = [(operand.name, name) for name, operand in tests if isinstance(operand, Var)]
        self.needs_value = bool(self.variables) or not tests
        self.takes_whole_list = any(name in ("eq", "ne") and isinstance(operand, list) for name, operand in tests)
        self.opens_mappings = condition.path == "*" and not any(isinstance(operand, dict) for _, operand in tests)


class _Branch:
    """Conditions by path. Those under one branch meet the same element of a list."""

    def __init__(self) -> None:
        self.leaves: list[_Leaf] = []
        self.children: dict[str, _Branch] = {}
        self.is_measured = False
        self.is_optional = False

    def at(self, path: str) -> "_Branch":
        branch = self
        for name in path.split(".") if path else ():
            branch = branch.children.setdefault(name, _Branch())
        return branch


class Matcher:
    """The conditions of one atom, ready to be matched."""

    def __init__(
        self,
        conditions: Iterable[Condition],
        *,
        every: bool = False,
        shares: bool = False,
        measure: str | None = None,
        binds_absent: bool = False,
        optional: Collection[str] = (),
        paths: Paths = WORKING_DIRECTORY,
        path_variables: Collection[str] = (),
    ) -> None:
        """
        Args:
            every: All elements of a list must match, where otherwise one is enough.
            shares: It counts for a limit, so calls with an empty list share the allowance of the absent value.
            measure: The path of a limit's `sum` or `distinct`.
            binds_absent: A variable takes the value absent, as it does from arguments and not from a result.
            optional: Paths without which a call passes the rule.
        """
        self.every = every
        self.shares = shares
        self.binds_absent = binds_absent or shares
        self.paths = paths
        self.path_variables = {*path_variables, *([MEASURE] if paths.holds_path(measure or "") else [])}
        self.root = _Branch()
        for condition in conditions:
            self.root.at(condition.path).leaves.append(_Leaf(condition, paths))
        if measure is not None:
            self.root.at(measure).is_measured = True
        for path in optional:
            self.root.at(path).is_optional = True

    def match(self, data: Any, named: bool = False) -> Matches:
        """`named`: the target names this tool without a glob, so an argument that is left out is absent."""
        return _Walk(self, named or self.shares).branch(self.root, data, 0)

    def verdict(self, data: Any) -> Truth:
        """Whether the data matches, for any values of the variables."""
        matches = self.match(data)
        return True if any(matches.values()) else None if matches else False


class _Walk:
    """One match of one value. It counts what it reads, so that the work is bounded."""

    def __init__(self, matcher: Matcher, named: bool) -> None:
        self.matcher = matcher
        self.named = named
        self.visits = 0

    def branch(self, branch: _Branch, value: Any, depth: int) -> Matches:
        if branch.is_optional and (value is None or value is _LACKING):
            # The call passes: it meets a `require`, and sets no other rule off.
            return {_UNBOUND: True} if self.matcher.every else {}
        matches = self._children(branch, value, depth) if branch.children else {_UNBOUND: True}
        for leaf in branch.leaves:
            if matches:
                matches = join(matches, self._leaf(leaf, value, depth))
        if branch.is_measured and matches:
            matches = join(matches, self._measures(value, depth))
        return matches

    def _children(self, branch: _Branch, value: Any, depth: int) -> Matches:
        self._visit(value, depth)
        if value is not _LACKING:
            value = opened(value)
        if isinstance(value, list):
            value = _as_addressed(value, branch.children.keys())
        if isinstance(value, list):
            self._visit(value, depth)
            return self._elements(self._children(branch, item, depth + 1) for item in self._items(value))
        matches = {_UNBOUND: True}
        for name, child in branch.children.items():
            if name == "*" and isinstance(value, dict):
                written = (_written_part(item) for item in value.values() if not _is_implicit(item))
                found = self._elements(self.branch(child, item, depth + 1) for item in written)
            else:
                found = self.branch(child, _field(value, name, bool(child.children)), depth + 1)
            matches = join(matches, found)
            if not matches:
                break
        return matches

    def _leaf(self, leaf: _Leaf, given: Any, depth: int) -> Matches:
        value = None if given is _LACKING else plain(given)
        self._visit(value, depth)
        if isinstance(value, dict) and leaf.opens_mappings:
            value = list(value.values())
        if isinstance(value, list) and not leaf.takes_whole_list:
            return self._elements(self._leaf(leaf, item, depth + 1) for item in self._items(value))
        verdict = all_of(judge(value) for judge in leaf.judges)
        if verdict is False:
            return self._json_list(leaf, value, depth)
        if value is None and leaf.needs_value:
            is_absent = self.matcher.binds_absent and (self.named or given is not _LACKING)
            if not is_absent:
                return {}
        pairs = []
        for variable, operator in leaf.variables:
            text = self._text(variable, given, value)
            if text is None:
                return {_UNBOUND: False}
            pairs.append((variable, text if operator == "eq" else (operator, text)))
        return {frozenset(pairs): verdict is True}

    def _json_list(self, leaf: _Leaf, value: Any, depth: int) -> Matches:
        """Text that failed a test may be a list in JSON, which the tool may read as one."""
        if type(value) is not str or not value.startswith("[") or not isinstance(items := opened(value), list):
            return {}
        return dict.fromkeys(self._leaf(leaf, items, depth + 1), False)

    def _text(self, variable: str, given: Any, value: Any) -> str | None:
        if value is None:
            return MISSING
        text = canonical(value)
        if text is None or isinstance(value, list | dict):
            return text
        paths = self.matcher.paths
        if variable in self.matcher.path_variables:
            return paths.spelling(text)
        # Elsewhere the rule may get the same path as text, which is bound as it is written.
        return paths.shown(paths.spelling(text)) if given is not value and isinstance(given, os.PathLike) else text

    def _measures(self, given: Any, depth: int) -> Matches:
        value = None if given is _LACKING else plain(given)
        self._visit(value, depth)
        if isinstance(value, list):
            return self._elements(self._measures(item, depth + 1) for item in value)
        return {frozenset([(MEASURE, Measure(self.visits - 1, self._text(MEASURE, given, value)))]): True}

    def _items(self, value: list[Any]) -> list[Any]:
        return value or ([None] if self.matcher.shares else [])

    def _elements(self, each: Iterable[Matches]) -> Matches:
        """The matches of a list, from those of its elements."""
        matches: Matches = {}
        if self.matcher.every:
            matches = {_UNBOUND: True}
            for found in each:
                matches = join(matches, found)
            return matches
        for found in each:
            for binding, certain in found.items():
                matches[binding] = certain or matches.get(binding, False)
            _check_bindings(len(matches))
        return matches

    def _visit(self, value: Any, depth: int) -> None:
        check_nesting(depth)
        self.visits += 1
        if self.visits > MAX_VALUES or (isinstance(value, list) and len(value) > MAX_VALUES):
            raise LimitError(f"a rule would have to read more than {MAX_VALUES:,} values")
        if isinstance(value, str) and len(value) > MAX_TEXT:
            raise LimitError(f"a rule would have to read a text of more than {MAX_TEXT:,} characters")


def _is_implicit(value: Any) -> bool:
    return isinstance(value, Unknown) and value.implicit


def _written_part(value: Any) -> Any:
    """The path `*` means what the caller wrote, and not what a command takes for granted, such as the branch."""
    return [item for item in value if not _is_implicit(item)] if type(value) is list else value


def _as_addressed(items: list[Any], names: Collection[str]) -> Any:
    """A list stands for its elements, unless the path speaks of the list itself."""
    if all(map(str.isdecimal, names)) and not any(type(item) is dict for item in items):
        return {name: items[int(name)] for name in names if len(name) < 10 and int(name) < len(items)}
    if items and _NAMES_FOR_LENGTH.issuperset(names) and not any(_may_have(item, names) for item in items):
        return Unknown("the length of a list")
    return items


def _may_have(item: Any, names: Collection[str]) -> bool:
    """A record may just lack its `size` or `count`. If none has a `length`, the list's own must have been meant."""
    record = opened(item)
    return isinstance(record, dict) and ("length" not in names or record.get("length", _LACKING) is not _LACKING)


def _field(value: Any, name: str, has_children: bool) -> Any:
    if not isinstance(value, dict):
        return value if value is None or isinstance(value, Unknown) else _LACKING
    found = value.get(name, _LACKING)
    if has_children and (found is None or found is _LACKING):  # a key may itself hold dots
        dotted = (key for key in value if isinstance(key, str) and key.startswith(f"{name}."))
        return {key[len(name) + 1 :]: value[key] for key in dotted} or found
    return found


def _check_bindings(size: int) -> None:
    if size > MAX_BINDINGS:
        raise LimitError(f"the variables of one rule would take more than {MAX_BINDINGS:,} values at once")


def join(left: Matches, right: Matches) -> Matches:
    """The matches of both at once."""
    if len(left) == 1 and left.get(_UNBOUND):
        return right
    _check_bindings(len(left) * len(right))
    joined: Matches = {}
    for one, one_is_certain in left.items():
        for other, other_is_certain in right.items():
            binding, verdict = _settled(one | other)
            if verdict is not False:
                is_certain = one_is_certain and other_is_certain and verdict is True
                joined[binding] = is_certain or joined.get(binding, False)
    return joined


def _settled(binding: Binding) -> tuple[Binding, Truth]:
    """Check what a binding says of one variable twice, and keep only its value."""
    values = {variable: said for variable, said in binding if isinstance(said, str)}
    others = [(variable, said) for variable, said in binding if values.get(variable, said) != said]
    if not others:
        return binding, True
    verdicts = (not isinstance(said, str) and satisfies(said, values[variable]) for variable, said in others)
    return binding.difference(others), all_of(verdicts)


def satisfies(constraint: tuple[str, str], value: str) -> Truth:
    """Whether `argument <operator> $variable` holds when the variable has this value."""
    name, argument = constraint
    if name == "ne":
        return argument != value
    left, right = number(argument), number(value)
    return None if left is None or right is None else ORDERINGS[name](left, right)
