"""How to read the events of one tool or state: the first half of the hot path."""

from typing import Any

from agentltl_guard.automata.cells import EventFacts, Facts
from agentltl_guard.automata.machine import Machine
from agentltl_guard.automata.sensors import FAILURE, SUCCESS, UNKNOWN_OUTCOME, EndingSensor, PatternSensor
from agentltl_guard.errors import LimitError
from agentltl_guard.logic.matching import MAX_TEXT
from agentltl_guard.logic.values import result_data
from agentltl_guard.unknown import Unknown

_SIMPLE = frozenset([str, int, float, bool, type(None)])


class Plan:
    __slots__ = (
        "_flat",
        "_others",
        "_relays",
        "direct",
        "endings",
        "fixed",
        "fixed_endings",
        "name",
        "readers",
        "silent",
    )

    def __init__(self, name: str, sensors: list[tuple[Machine, PatternSensor]], direct: bool) -> None:
        self.name, self.direct = name, direct
        self.fixed: EventFacts = {}  # the facts of machines that do not read the arguments
        self.readers = {machine.name for machine, sensor in sensors if sensor.reads_data}
        # Whether a beginning only matters once the call ends, as that of a prerequisite does.
        self.silent = not any(m.registers or m.may_doom or m.visible & 3 * sensor.bit for m, sensor in sensors)
        self._flat: list[tuple[Any, ...]] = []
        self._others: list[tuple[str, PatternSensor]] = []
        by_machine: dict[Machine, list[PatternSensor]] = {}
        for machine, sensor in sensors:
            by_machine.setdefault(machine, []).append(sensor)
            if machine.name not in self.readers:
                sensor.read(name, {}, self.fixed.setdefault(machine.name, {}))
            elif flat := sensor.flattened():
                self._flat.append((*flat, machine.name, 3 * sensor.bit, sensor))
            else:
                self._others.append((machine.name, sensor))
        self.endings: list[tuple[str, list[EndingSensor], bool]] = []
        for machine, own in by_machine.items():
            endings = [ending for ending in machine.atoms.endings if ending.call in own]
            tracked = any(machine.atoms.in_flight.tracked & sensor.bit << 1 for sensor in own)
            if endings or tracked:
                self.endings.append((machine.name, endings, tracked or bool(machine.registers)))
        # Where no rule reads the result, the atoms of an ending follow from the outcome and those of the beginning.
        reads_result = any(sensor.conditions for _, own, _ in self.endings for sensor in own)
        self._relays: dict[tuple[str, int, int], int] | None = None if reads_result else {}
        self.fixed_endings: dict[int, EventFacts] | None = None
        if not reads_result and self.readers.isdisjoint(machine for machine, _, _ in self.endings):
            outcomes = (SUCCESS, FAILURE, UNKNOWN_OUTCOME)
            self.fixed_endings = {outcome: self.read_ending(self.fixed, outcome, None) for outcome in outcomes}

    def read(self, data: Any) -> EventFacts:
        """Plain values are tested right here. Anything else is left to the sensor, which knows every case."""
        seen, others = self.fixed.copy(), self._others
        for tests, bound, key, padding, machine, bits, sensor in self._flat:
            verdict: bool | None = True
            for argument, text, judge in tests:
                value = data.get(argument)
                if type(value) is str and len(value) <= MAX_TEXT:
                    verdict = judge(value) if text is None else value == text
                else:
                    verdict = judge(value) if type(value) in _SIMPLE and type(value) is not str else None
                if not verdict:
                    break
            else:
                for argument in bound:
                    value = data.get(argument)
                    if type(value) is not str or len(value) > MAX_TEXT:
                        if type(value) is not int or value.bit_length() > 64:
                            verdict = None
                            break
                        value = str(value)
                    key += (value,)
                else:
                    key += padding
                    if machine in seen:
                        seen[machine][key] = seen[machine].get(key, 0) | bits
                    else:
                        seen[machine] = {key: bits}
            if verdict is None:
                others = [*others, (machine, sensor)]
        for machine, sensor in others:
            facts = seen.get(machine) or {}
            sensor.read(self.name, data, facts)
            if facts:
                seen[machine] = facts
        return seen

    def read_ending(self, begun: EventFacts, outcome: int, result: Any) -> EventFacts:
        seen: EventFacts = {}
        relays = self._relays
        result = _Parsed(result) if relays is None else None
        for machine, sensors, always in self.endings:
            if machine not in begun:
                continue
            facts: Facts = {}
            if relays is None:
                _read_endings(sensors, begun[machine], outcome, result, facts)
            else:
                for key, mask in begun[machine].items():
                    bits = relays.get((machine, mask, outcome))
                    if bits is None:
                        _read_endings(sensors, {key: mask}, outcome, None, facts)
                        relays[machine, mask, outcome] = facts.get(key, 0)
                    elif bits:
                        facts[key] = bits
            if facts or always:
                seen[machine] = facts
        return seen


def _read_endings(sensors: list[EndingSensor], begun: Facts, outcome: int, result: Any, facts: Facts) -> None:
    for sensor in sensors:
        try:
            sensor.read(begun, outcome, result, facts)
        except LimitError:  # an ending cannot be refused, so the result counts as unknown
            sensor.read(begun, outcome, Unknown, facts)


class _Parsed:
    """A result that is parsed when a rule first reads it, and only once."""

    def __init__(self, result: Any) -> None:
        self._result, self._parsed = result, False

    def __call__(self) -> Any:
        if not self._parsed:
            self._result, self._parsed = result_data(self._result), True
        return self._result
