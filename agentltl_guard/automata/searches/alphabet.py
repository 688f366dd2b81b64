"""The events that a search may try: one for each way in which some slices' atoms can hold together.

An event is one tool, and tests on one argument must agree with each other. What cannot be worked out, such as which
regexes can match the same text, is assumed possible, so that a search never misses a real way forward.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

from agentltl_guard.automata.cells import Key
from agentltl_guard.automata.machine import Machine
from agentltl_guard.automata.sensors import FAILURE, SUCCESS, PatternSensor, PredicateSensor, Sensor
from agentltl_guard.errors import LimitError
from agentltl_guard.logic.conditions import ORDERINGS, Test, Var, glob_matcher, is_glob, judge_of
from agentltl_guard.logic.values import EXACT, number
from agentltl_guard.unknown import Unknown

MAX_LETTERS = 4_096
OTHER = "\0other"  # a name or a text that no rule mentions


class Part(NamedTuple):
    """One slice of one rule."""

    machine: Machine
    key: Key


class Letter(NamedTuple):
    """The atoms of all parts side by side in one mask, and an event that has them."""

    mask: int
    name: str
    data: dict[str, Any]


class _Probe(NamedTuple):
    """A sensor with its variables filled in, and its bit in the common mask."""

    sensor: Any
    bit: int
    conditions: list[tuple[str, tuple[Test, ...]]]


class Alphabet:
    def __init__(self, parts: Sequence[Part], offsets: Sequence[int]) -> None:
        self.parts, self.offsets = parts, offsets
        calls, states, self._ending_probes = (self._probes(group) for group in ("calls", "observers", "endings"))
        probes = [*calls, *states, *self._ending_probes]
        self._helps = sum(3 * probe.bit for probe in probes if probe.sensor.helps)
        self._hurts = sum(3 * probe.bit for probe in probes if probe.sensor.hurts)
        self.calls, self.states = self._named(calls), self._named(states)
        self._endings: dict[tuple[int, int], list[Letter]] = {}

    def endings(self, begun: int, outcomes: int) -> list[Letter]:
        """The ways in which a call that began with this mask can end. A letter's name is its outcome."""
        if (begun, outcomes) not in self._endings:
            letters: dict[int, Letter] = {}
            for outcome, name in ((SUCCESS, "succeeded"), (FAILURE, "failed")):
                probes, possible = [], 0
                for probe in self._ending_probes if outcome & outcomes else ():
                    call = probe.bit // probe.sensor.bit * probe.sensor.call.bit
                    if probe.sensor.outcomes & outcome and begun & call << 1:
                        probes.append(probe)
                        possible |= (3 if begun & call else 2) * probe.bit
                for mask, data in self._by_data(probes).items() if outcome & outcomes else ():
                    letters.setdefault(mask & possible, Letter(mask & possible, name, data))
            self._endings[begun, outcomes] = list(letters.values())
        return self._endings[begun, outcomes]

    def _probes(self, group: str) -> list[_Probe]:
        probes = []
        for (machine, key), offset in zip(self.parts, self.offsets, strict=False):
            for sensor in getattr(machine.atoms, group):
                if (conditions := _filled_in(sensor, key)) is not None:
                    probes.append(_Probe(sensor, sensor.bit << offset, conditions))
        return probes

    def _named(self, probes: list[_Probe]) -> list[Letter]:
        letters: dict[int, Letter] = {}
        for name, concerned in _name_options(probes):
            for mask, data in self._by_data(concerned).items():
                letters.setdefault(mask, Letter(mask, name, data))
            _check(letters)
        return list(letters.values())

    def _by_data(self, probes: list[_Probe]) -> dict[int, dict[str, Any]]:
        everything = sum(3 * probe.bit for probe in probes)
        by_path: dict[str, list[tuple[_Probe, tuple[Test, ...]]]] = {}
        for probe in probes:
            for path, tests in probe.conditions:
                by_path.setdefault(path, []).append((probe, tests))
        options: dict[int, dict[str, Any]] = {everything: {}}
        for path, conditions in by_path.items():
            choices = self._best(_path_options(conditions, everything))
            combined: dict[int, dict[str, Any]] = {}
            for mask, data in options.items():
                for allowed, value in choices.items():
                    combined.setdefault(mask & allowed, data if value is None else {**data, path: value})
            options = _check(combined)
        for probe in (probe for probe in probes if isinstance(probe.sensor, PredicateSensor)):
            options = _check(options | {mask & ~(3 * probe.bit): data for mask, data in options.items()})
        return self._best(options)

    def _best(self, options: dict[int, Any]) -> dict[int, Any]:
        """Drop an option if another helps at least as much and hurts no more."""
        helps, hurts = self._helps, self._hurts
        kept: dict[int, Any] = {}
        for mask in sorted(options, key=lambda mask: (mask & hurts).bit_count() - (mask & helps).bit_count()):
            if not any(not mask & ~other & helps and not other & ~mask & hurts for other in kept):
                kept[mask] = options[mask]
        return kept


def _check(options: dict[int, Any]) -> dict[int, Any]:
    if len(options) > MAX_LETTERS:
        raise LimitError(f"the rules tell apart more than {MAX_LETTERS:,} kinds of event")
    return options


def _filled_in(sensor: Sensor, key: Key) -> list[tuple[str, tuple[Test, ...]]] | None:
    """None if the sensor cannot fire for this key. No finite run names every value, so not for an open slot either."""
    if any(pad is not None and pad != value for pad, value in zip(sensor.blank[1:], key[1:], strict=False)):
        return None
    values = {name: key[slot] for name, slot in sensor.slots.items() if slot < len(key)}
    if None in values.values():
        return None

    def filled(test: Test) -> Test:
        if not isinstance(test.operand, Var):
            return test
        value = values.get(test.operand.name)
        unknowable = value is None or (test.operator in ORDERINGS and number(value) is None)
        return Test("free", repr(test)) if unknowable else Test(test.operator, value)

    return [(condition.path, tuple(map(filled, condition.tests))) for condition in sensor.conditions]


def _name_options(probes: list[_Probe]) -> Iterator[tuple[str, list[_Probe]]]:
    names = dict.fromkeys(name for probe in probes for name in probe.sensor.names)
    helpful = dict.fromkeys(name for p in probes if p.sensor.helps for name in p.sensor.names if is_glob(name))
    for name in names:
        if not is_glob(name):
            yield name, [probe for probe in probes if probe.sensor.concerns(name)]
    together: list[tuple[str, ...]] = [()]
    for glob in helpful:
        together += [(*others, glob) for others in together if all(may_overlap(glob, other) for other in others)]
        _check(dict(enumerate(together)))
    for globs in together:
        concerned = [probe for probe in probes if _follows(globs, probe.sensor)]
        yield max(globs, key=len, default=OTHER), concerned


def _follows(globs: Iterable[str], sensor: PatternSensor) -> bool:
    return any(_implies(glob, name) for glob in (*globs, "*") for name in sensor.names)


def _implies(glob: str, other: str) -> bool:
    """Whether all that matches `glob` is sure to match `other`."""
    simple = not any(mark in glob + other for mark in "?[")
    return glob == other or other == "*" or (simple and is_glob(other) and bool(glob_matcher(other)(glob)))


def may_overlap(one: str, other: str) -> bool:
    """Whether some name might match both."""
    if not (is_glob(one) and is_glob(other)):
        return bool(glob_matcher(one)(other) if is_glob(one) else glob_matcher(other)(one))
    (start, *_, end), (other_start, *_, other_end) = (re.split(r"[*?\[\]]", glob) for glob in (one, other))
    return (start.startswith(other_start) or other_start.startswith(start)) and (
        end.endswith(other_end) or other_end.endswith(end)
    )


def _path_options(conditions: list[tuple[_Probe, tuple[Test, ...]]], everything: int) -> dict[int, Any]:
    """For each useful value at one path, the atoms that it does not rule out."""
    every = sum(3 << 2 * index for index, (probe, _) in enumerate(conditions) if probe.sensor.every)
    helpful = sum(1 << 2 * index for index, (probe, _) in enumerate(conditions) if probe.sensor.helps)
    vectors: dict[int, Any] = {}
    for value, passes in _samples(conditions):
        verdicts = [[passes(test) for test in tests] for _, tests in conditions]
        vector = sum((0 if False in v else 2 if None in v else 3) << 2 * index for index, v in enumerate(verdicts))
        vectors.setdefault(vector, value)
    vectors.setdefault(every, [])
    # A list matches wherever one of its elements does.
    lists: dict[int, list[Any]] = {every: []}
    for vector, value in list(vectors.items()):
        if vector & helpful & ~every and value is not None:
            grown = {(old | vector) & ~every | old & vector & every: [*items, value] for old, items in lists.items()}
            lists = _check(grown | lists)
    options: dict[int, Any] = {}
    for vector, value in [*vectors.items(), *lists.items()]:
        allowed = everything
        for index, (probe, _) in enumerate(conditions):
            allowed &= ~((~vector >> 2 * index & 3) * probe.bit)
        options.setdefault(allowed, value)
    return options


def _samples(conditions: list[tuple[_Probe, tuple[Test, ...]]]) -> Iterator[tuple[Any, Any]]:
    """Values that between them pass the tests in every possible way, each with a function that applies a test."""
    tests = {repr(test): test for _, own in conditions for test in own}
    judges = {
        text: judge_of(test) for text, test in tests.items() if test.operator in _LITERAL or test.operator in _TEXTUAL
    }
    literals = [
        literal
        for name, operand in tests.values()
        for literal in (operand if name in ("in", "not_in", "glob") else [operand] if name in _LITERAL else [])
        if name != "glob" or not is_glob(literal)
    ]
    bounds = sorted({exact for exact in map(number, literals) if exact is not None})
    between = [EXACT.divide(EXACT.add(low, high), 2) for low, high in pairwise(bounds)]
    outside = [EXACT.add(bounds[-1], 1), EXACT.subtract(bounds[0], 1)] if bounds else []
    booleans = [True, False] if any(isinstance(literal, bool) for literal in literals) else []
    helpful = {repr(test): test for probe, own in conditions if probe.sensor.helps for test in own}
    opaque = [test for test in helpful.values() if test.operator not in _LITERAL]
    _check(dict.fromkeys(range(2 ** min(len(opaque), 13))))
    for value in [None, *literals, *booleans, *outside, *between, OTHER]:
        is_exact = value is None or any(value is literal for literal in (*literals, *booleans))
        free = [test for test in opaque if not is_exact or repr(test) not in judges]
        for choice in range(2 ** len(free)):
            chosen = [test for index, test in enumerate(free) if choice >> index & 1]

            def passes(test: Test, value: Any = value, is_exact: bool = is_exact, chosen: Any = chosen) -> bool | None:
                if repr(test) in judges and (is_exact or test.operator in _LITERAL):
                    return judges[repr(test)](value)
                return any(_entails(other, test) for other in [*chosen, Test("glob", ["*"])])

            yield _example(value, chosen), passes


_LITERAL = frozenset(["eq", "ne", "in", "not_in", *ORDERINGS])
_TEXTUAL = frozenset(["glob", "regex"])


def _entails(test: Test, other: Test) -> bool:
    if test.operator == other.operator == "glob":
        return all(any(_implies(glob, wider) for wider in other.operand) for glob in test.operand)
    return test == other


def _example(value: Any, chosen: list[Test]) -> Any:
    if value is not OTHER or not chosen:
        return value
    return Unknown(" and ".join(f"{name} {operand[0] if name == 'glob' else operand}" for name, operand in chosen))
