"""The events that a search may try: one for each way in which the atoms of some slices can hold together.

An event has one name, and the tests on one argument must agree with each other. What cannot be worked out, such as
a predicate or a `that`, may go either way, so that a search never misses a real way forward.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple

from agentltl_guard.automata.events import FAILURE, SUCCESS
from agentltl_guard.automata.keys import Key
from agentltl_guard.automata.searches.examples import OTHER, UNDECIDED, Demand, check_choices, examples_for
from agentltl_guard.automata.searches.globs import implies, may_overlap
from agentltl_guard.automata.searches.rule_slices import RuleSlice
from agentltl_guard.automata.sensors import Sensor
from agentltl_guard.logic.conditions import AnyValue, Condition, Test, Var
from agentltl_guard.values import number
from agentltl_guard.values.judges import ORDERINGS
from agentltl_guard.values.patterns import is_glob

_MAX_RIVALS = 32  # of the most helpful options, with which each other one is compared

Data = dict[str, Any]  # arguments or a result, by dotted path


class PossibleEvent(NamedTuple):
    mask: int  # the atoms of all slices, side by side
    name: str  # of the tool or state; an ending has none
    data: Data
    outcome: int = 0  # of an ending


class _Probe(NamedTuple):
    """A sensor of one slice."""

    sensor: Any
    offset: int  # of the slice's atoms in the common mask
    demands: list[tuple[str, Demand]]  # by path, with the slice's values in place of variables

    @property
    def bit(self) -> int:
        return int(self.sensor.bit << self.offset)


class Alphabet:
    def __init__(self, slices: Sequence[RuleSlice], offsets: Sequence[int], *, plain: bool = False) -> None:
        """By default only the most helpful events are kept, which is enough to tell whether there is a way.

        A `plain` alphabet is for advice. It has no lists, and it offers events with fewer arguments first.
        """
        self._plain = plain
        calls: list[_Probe] = []
        states: list[_Probe] = []
        self._ending_probes: list[_Probe] = []
        for (machine, key), offset in zip(slices, offsets, strict=True):
            calls += _probes(_able_to_fire(machine.atoms.calls, key), key, offset)
            states += _probes(_able_to_fire(machine.atoms.observers, key), key, offset)
            # A call that is already running can end, even if no new one could begin for this key.
            self._ending_probes += _probes(machine.atoms.endings, key, offset)
        probes = [*calls, *states, *self._ending_probes]
        self.helping = sum(3 * probe.bit for probe in probes if probe.sensor.helps)
        self._hurting = sum(3 * probe.bit for probe in probes if probe.sensor.hurts)
        self.calls = self._named_events(calls)
        self.states = self._named_events(states)
        self._endings: dict[tuple[int, int], list[PossibleEvent]] = {}

    def endings(self, begun: int, outcomes: int) -> list[PossibleEvent]:
        """The ways in which a call that began with this mask can end."""
        if (begun, outcomes) not in self._endings:
            possible = [outcome for outcome in (SUCCESS, FAILURE) if outcome & outcomes]
            events = (event for outcome in possible for event in self._endings_with(begun, outcome))
            self._endings[begun, outcomes] = _distinct(events)
        return self._endings[begun, outcomes]

    def _endings_with(self, begun: int, outcome: int) -> Iterator[PossibleEvent]:
        probes = []
        attainable = 0
        for probe in self._ending_probes:
            call_bit = probe.sensor.call.bit << probe.offset
            if probe.sensor.outcomes & outcome and begun & call_bit << 1:
                probes.append(probe)
                # An ending is no more certain than its beginning was.
                attainable |= 3 * probe.bit if begun & call_bit else 2 * probe.bit
        for mask, result in self._data_by_mask(probes).items():
            yield PossibleEvent(mask & attainable, "", result, outcome)

    def _named_events(self, probes: list[_Probe]) -> list[PossibleEvent]:
        events = []
        # Of names that do equally well, the one that the rules say least about is the best advice.
        for name, concerned in sorted(_names(probes), key=lambda option: len(option[1])):
            events += [PossibleEvent(mask, name, data) for mask, data in self._data_by_mask(concerned).items()]
            check_choices(len(events))
        return _distinct(events)

    def _data_by_mask(self, probes: list[_Probe]) -> dict[int, Data]:
        """Each way in which data can match these probes."""
        by_path: dict[str, list[Demand]] = {}
        for probe in probes:
            for path, demand in probe.demands:
                by_path.setdefault(path, []).append(demand)

        all_atoms = sum(3 * probe.bit for probe in probes)
        options: dict[int, Data] = {all_atoms: {}}
        for path, demands in by_path.items():
            examples = examples_for(demands, path, probes[0].sensor.definitions.paths, with_lists=not self._plain)
            values = self._most_helpful({all_atoms & ~failed: value for failed, value in examples.items()})
            options = _combined(options, path, values)
        for probe in probes:
            if probe.sensor.opaque:
                options = {mask & ~(3 * probe.bit): data for mask, data in options.items()} | options
                check_choices(len(options))
        return self._most_helpful(options)

    def _most_helpful(self, options: dict[int, Any]) -> dict[int, Any]:
        """Drop an option if another helps at least as much and hurts no more."""
        if self._plain or len(options) == 1:
            return options

        def harm(mask: int) -> int:
            return (mask & self._hurting).bit_count() - (mask & self.helping).bit_count()

        def outdoes(better: int, mask: int) -> bool:
            return not mask & ~better & self.helping and not better & ~mask & self._hurting

        kept: dict[int, Any] = {}
        for mask in sorted(options, key=harm):
            if not any(outdoes(better, mask) for better in islice(kept, _MAX_RIVALS)):
                kept[mask] = options[mask]
        return kept


def _distinct(events: Iterable[PossibleEvent]) -> list[PossibleEvent]:
    """One event for each mask, those with the least data first."""
    by_mask: dict[int, PossibleEvent] = {}
    for event in sorted(events, key=lambda event: len(event.data)):
        by_mask.setdefault(event.mask, event)
    return list(by_mask.values())


def _combined(options: dict[int, Data], path: str, values: dict[int, Any]) -> dict[int, Data]:
    """Each option with each value at one more path."""
    combined: dict[int, Data] = {}
    for mask, data in options.items():
        for remaining, value in values.items():
            combined.setdefault(mask & remaining, data if value is None else {**data, path: value})
        check_choices(len(combined))
    return combined


def _able_to_fire(sensors: Iterable[Sensor], key: Key) -> Iterator[Sensor]:
    """No finite run names every value, so a sensor cannot fire for a key that leaves one of its variables open."""
    for sensor in sensors:
        padding = zip(sensor.blank[1:], key[1:], strict=False)
        is_for_another_part = any(pad is not None and pad != value for pad, value in padding)
        is_open = any(key[slot] is None for slot in sensor.slots.values() if slot < len(key))
        if not (is_for_another_part or is_open):
            yield sensor


def _probes(sensors: Iterable[Sensor], key: Key, offset: int) -> Iterator[_Probe]:
    for sensor in sensors:
        values = {name: key[slot] for name, slot in sensor.slots.items() if slot < len(key)}
        left_open = {name for name, value in values.items() if value is None}
        if any(left_open.intersection(condition.variables) for condition in sensor.conditions):
            continue
        demands = [(each.path, _demand(sensor, each, values, offset)) for each in sensor.conditions]
        yield _Probe(sensor, offset, demands)


def _demand(sensor: Sensor, condition: Condition, values: dict[str, Any], offset: int) -> Demand:
    takes_any = isinstance(condition, AnyValue)
    tests = () if takes_any else tuple(_with_value(test, values) for test in condition.tests)
    if_left_out = None
    if any(f"{condition.path}.".startswith(f"{optional}.") for optional in sensor.atom.optional):
        if_left_out = sensor.every  # such a call meets a `require`, and sets no other rule off
    elif sensor.every or sensor is not sensor.call:
        if_left_out = False if condition.variables or takes_any else None  # only arguments can be absent
    elif (condition.variables or takes_any) and not sensor.helps and any(map(is_glob, sensor.call.names)):
        if_left_out = False  # under a glob, only an argument that is given as null is absent
    return Demand(sensor.bit << offset, tests, sensor.helps, sensor.every, if_left_out)


def _with_value(test: Test, values: dict[str, Any]) -> Test:
    if not isinstance(test.operand, Var):
        return test
    value = values.get(test.operand.name)
    if value is None or (test.operator in ORDERINGS and number(value) is None):
        return Test(UNDECIDED, repr(test))
    return Test(test.operator, value)


def _names(probes: list[_Probe]) -> Iterator[tuple[str, list[_Probe]]]:
    """Each name worth trying, with the probes that it concerns. A glob stands for some name that matches it."""
    names = dict.fromkeys(name for probe in probes for name in probe.sensor.names)
    for name in names:
        if not is_glob(name):
            yield name, [probe for probe in probes if probe.sensor.concerns(name)]

    helpful = dict.fromkeys(name for probe in probes if probe.sensor.helps for name in probe.sensor.names)
    matched_together: list[tuple[str, ...]] = [()]
    for glob in filter(is_glob, helpful):
        compatible = [globs for globs in matched_together if all(may_overlap(glob, other) for other in globs)]
        matched_together += [(*globs, glob) for globs in compatible]
        check_choices(len(matched_together))
    for globs in matched_together:
        concerned = [probe for probe in probes if _surely_concerns((*globs, "*"), probe.sensor.names)]
        yield max(globs, key=len, default=OTHER), concerned


def _surely_concerns(globs: Sequence[str], names: Sequence[str]) -> bool:
    return any(implies(glob, name) for glob in globs for name in names)
