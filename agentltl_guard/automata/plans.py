"""A plan says how to read the events of one tool or state: which sensors react, and what is known in advance."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from agentltl_guard.automata.events import FAILURE, RETURNED, SUCCESS, UNKNOWN_OUTCOME, EventFacts, Facts
from agentltl_guard.automata.machine import Machine
from agentltl_guard.automata.plain import PlainReader, plain_reader
from agentltl_guard.automata.sensors import EndingSensor, PatternSensor
from agentltl_guard.errors import LimitError
from agentltl_guard.logic.core import certainly, possibly
from agentltl_guard.logic.values import as_arguments, result_data
from agentltl_guard.unknown import Unknown


class Listener(NamedTuple):
    machine: Machine
    sensor: PatternSensor


class _Endings(NamedTuple):
    """What one machine wants to know of a call's ending."""

    machine: str
    sensors: list[EndingSensor]
    always: bool  # its registers must see the ending even if no atom holds


class Plan:
    # The fast paths, which must not change a verdict.
    reads_plain_values = True
    caches_endings = True
    skips_silent_beginnings = True

    def __init__(self, name: str, listeners: list[Listener], direct: bool, outcome_of: Callable[[Any], int]) -> None:
        self.name = name
        self.direct = direct  # the arguments can be read as they are, since they hold no shell line or path
        self._outcome_of = outcome_of
        self.readers = {machine.name for machine, sensor in listeners if sensor.reads_data}
        # A silent beginning matters only once the call ends, as that of a prerequisite does.
        self.silent = self.skips_silent_beginnings and not any(map(_minds_beginning, listeners))

        self.fixed: EventFacts = {}  # the facts of the machines that do not read the arguments
        self._plain: list[PlainReader] = []
        self._sensors: list[PatternSensor] = []
        for machine, sensor in listeners:
            if machine.name not in self.readers:
                sensor.read(name, {}, self.fixed.setdefault(machine.name, {}))
            elif self.reads_plain_values and (reader := plain_reader(sensor)):
                self._plain.append(reader)
            else:
                self._sensors.append(sensor)

        self.endings = _endings_for(listeners)
        self.has_endings = bool(self.endings)
        self.reads_result = any(sensor.conditions for endings in self.endings for sensor in endings.sensors)
        # Where no rule reads the result, the atoms of an ending follow from the outcome and those of the beginning.
        self._is_cached = self.caches_endings and not self.reads_result
        self._ending_masks: dict[tuple[str, int, int], int] = {}
        self.fixed_endings: dict[int, EventFacts] | None = None
        if not self.reads_result and self.readers.isdisjoint(endings.machine for endings in self.endings):
            outcomes = (SUCCESS, FAILURE, UNKNOWN_OUTCOME)
            self.fixed_endings = {outcome: self.read_ending(self.fixed, outcome, None) for outcome in outcomes}

    def read(self, data: Mapping[str, Any]) -> EventFacts:
        """The facts of a call that begins with these arguments, or of a state with this data."""
        facts = self.fixed.copy()
        sensors = self._sensors
        for reader in self._plain:
            key = reader.key_for(data)
            if key:
                own = facts.get(reader.machine)
                if own is None:
                    facts[reader.machine] = {key: reader.bits}
                else:
                    own[key] = own.get(key, 0) | reader.bits
            elif key is None:
                sensors = [*sensors, reader.sensor]
        for sensor in sensors:
            machine = sensor.blank[0]
            own = facts.get(machine) or {}
            sensor.read(self.name, data, own)
            if own:
                facts[machine] = own
        return facts

    def read_unknown(self) -> EventFacts:
        """The facts of an event whose arguments nobody kept."""
        return self.read(as_arguments(Unknown()))

    def read_ending(self, begun: EventFacts, outcome: int, result: Any) -> EventFacts:
        """The facts of the ending of a call, from those of its beginning."""
        if outcome == RETURNED:
            outcome = self._outcome_of(result)
        if self.fixed_endings and self._is_cached:
            return self.fixed_endings[outcome]
        parsed = None if self._is_cached else _Parsed(result)
        facts: EventFacts = {}
        for endings in self.endings:
            machine = endings.machine
            if machine not in begun:
                continue
            if parsed is None:
                own = self._cached_ending(endings, begun[machine], outcome)
            else:
                own = _sensed_ending(endings, begun[machine], outcome, parsed)
            if own or endings.always:
                facts[machine] = own
        return facts

    def _cached_ending(self, endings: _Endings, begun: Facts, outcome: int) -> Facts:
        facts = {}
        for key, mask in begun.items():
            bits = self._ending_masks.get((endings.machine, mask, outcome))
            if bits is None:
                bits = _sensed_ending(endings, {key: mask}, outcome, Unknown).get(key, 0)
                self._ending_masks[endings.machine, mask, outcome] = bits
            if bits:
                facts[key] = bits
        return facts


def _minds_beginning(listener: Listener) -> bool:
    machine, sensor = listener
    return bool(machine.registers or machine.may_doom or machine.visible & certainly(sensor.bit))


def _endings_for(listeners: list[Listener]) -> list[_Endings]:
    by_machine: dict[Machine, list[PatternSensor]] = {}
    for machine, sensor in listeners:
        by_machine.setdefault(machine, []).append(sensor)
    found = []
    for machine, calls in by_machine.items():
        sensors = [ending for ending in machine.atoms.endings if ending.call in calls]
        tracked = any(machine.atoms.in_flight.tracked & possibly(call.bit) for call in calls)
        if sensors or tracked:
            found.append(_Endings(machine.name, sensors, always=bool(machine.registers)))
    return found


def _sensed_ending(endings: _Endings, begun: Facts, outcome: int, result: Callable[[], Any]) -> Facts:
    facts: Facts = {}
    for sensor in endings.sensors:
        try:
            sensor.read(begun, outcome, result, facts)
        except LimitError:  # an ending cannot be refused, so the result counts as unknown
            sensor.read(begun, outcome, Unknown, facts)
    return facts


class _Parsed:
    """A result that is parsed when a rule first reads it, and only once."""

    def __init__(self, result: Any) -> None:
        self._result = result
        self._is_parsed = False

    def __call__(self) -> Any:
        if not self._is_parsed:
            self._result = result_data(self._result)
            self._is_parsed = True
        return self._result
