"""Which slices of which rules a planned event touches. Leaving one out can only make a search more hopeful."""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any

from agentltl_guard.automata.events import EventFacts, Facts
from agentltl_guard.automata.keys import Key
from agentltl_guard.automata.machine import Machine
from agentltl_guard.automata.searches.examples import OTHER
from agentltl_guard.automata.searches.globs import may_overlap
from agentltl_guard.automata.searches.rule_slices import UNSPECIFIED, Aliases, RuleSlice, tells_values_apart
from agentltl_guard.automata.sensors import PatternSensor, Sensor
from agentltl_guard.logic.conditions import Var
from agentltl_guard.logic.core import CALL
from agentltl_guard.logic.matching import MISSING
from agentltl_guard.values import canonical
from agentltl_guard.values.patterns import is_glob

MAX_SLICES = 256


class Neighbours:
    """The rules that a search must respect, by the names of the events that they react to."""

    def __init__(self, machines: Iterable[Machine]) -> None:
        self._respected = dict.fromkeys(machines)
        # The states of a rule with nested quantifiers hold values, which a search cannot make up.
        self.machines = {machine.name: machine for machine in self._respected if not machine.nested}
        self.stepwise = [RuleSlice(each, each.root) for each in self.machines.values() if each.stepwise]
        self._by_name: dict[str, list[tuple[Machine, PatternSensor]]] = {}
        for machine in self.machines.values():
            for sensor in (*machine.atoms.calls, *machine.atoms.observers):
                for name in sensor.names:
                    self._by_name.setdefault(name, []).append((machine, sensor))
        self._globs = [name for name in self._by_name if is_glob(name)]
        self._shares_answers = not tells_values_apart(tuple(self.machines.values()))
        self._sensing = lru_cache(maxsize=4096)(self._find_sensing)
        self._restricting = lru_cache(maxsize=16_384)(self._find_restricting)
        self._around = lru_cache(maxsize=1024)(self._find_around)

    def respects(self, machine: Machine) -> bool:
        return machine in self._respected

    def _find_sensing(self, name: str) -> list[tuple[Machine, PatternSensor]]:
        """The sensors that may react to an event with this name, which can be a glob."""
        candidates = self._by_name if is_glob(name) else [name, *self._globs]
        overlapping = (other for other in candidates if may_overlap(name, other))
        return list(dict.fromkeys(pair for other in overlapping for pair in self._by_name.get(other, ())))

    def beginning_facts(self, kind: int, name: str, data: dict[str, Any], *, means_absent: bool) -> EventFacts:
        """The facts of a planned call or state. What depends on more than its data is left uncertain.

        An argument that it leaves out could as well be given, unless it `means_absent`.
        """
        left_open = (OTHER,) if means_absent else (OTHER, MISSING)
        facts: EventFacts = {}
        for machine, sensor in self._sensing(name):
            if sensor.concerns(name) and (sensor in machine.atoms.calls) == (kind == CALL):
                own = facts.setdefault(machine.name, {})
                for key, mask in _planned_facts(sensor, name, data).items():
                    key = tuple([UNSPECIFIED if value in left_open else value for value in key])
                    own[key] = own.get(key, 0) | mask
        return facts

    def ending_facts(self, begun: EventFacts, outcome: int) -> EventFacts:
        """The facts of a planned ending. Its result is taken to break no rule, and not for certain to meet one."""
        return {
            name: {key: _ending_mask(self.machines[name], mask, outcome) for key, mask in own.items()}
            for name, own in begun.items()
            if name in self.machines
        }

    def named_by(self, facts: EventFacts) -> Iterator[RuleSlice]:
        for name, own in facts.items():
            if (machine := self.machines.get(name)) is not None:
                yield from (RuleSlice(machine, key[: len(machine.root)]) for key in own)

    def around(self, seeds: Iterable[RuleSlice]) -> list[RuleSlice]:
        """The seeds, the slices that restrict what would help them, those that restrict what helps these, and so on."""
        if not self._shares_answers:
            return list(self._around(tuple(seeds)))
        aliases = Aliases()
        found = self._around(aliases.hide(seeds))
        return [
            RuleSlice(each.machine, tuple(map(aliases.reveal, each.key))) if len(each.key) > 1 else each
            for each in found
        ]

    def _find_around(self, seeds: tuple[RuleSlice, ...]) -> list[RuleSlice]:
        slices = list(dict.fromkeys([*seeds, *self.stepwise]))
        known = set(slices)
        for rule_slice in slices:  # the list grows while it is walked
            for found in self._restricting(rule_slice):
                if found not in known and len(slices) < MAX_SLICES:
                    known.add(found)
                    slices.append(found)
        return slices

    def _find_restricting(self, rule_slice: RuleSlice) -> list[RuleSlice]:
        """The slices that restrict what would help this one."""
        found = []
        for wanted in rule_slice.machine.sensors:
            if not wanted.helps:
                continue
            arguments = _required_arguments(wanted.call, rule_slice.key)
            for name in wanted.call.names:
                for machine, sensor in self._sensing(name):
                    if sensor.hurts:
                        found.append(RuleSlice(machine, _key_for(sensor, arguments)[: len(machine.root)]))
        return found


def _planned_facts(sensor: PatternSensor, name: str, data: dict[str, Any]) -> Facts:
    if sensor.opaque:
        return {sensor.blank: 2 * sensor.bit}
    facts: Facts = {}
    sensor.read(name, data, facts)
    return facts


@lru_cache(maxsize=16_384)
def _ending_mask(machine: Machine, begun: int, outcome: int) -> int:
    mask = 0
    for ending in machine.atoms.endings:
        if not (ending.outcomes & outcome and begun & ending.call.bit << 1):
            continue
        if ending.conditions or ending.opaque:
            mask |= 2 * ending.bit if ending.helps else 0
        else:
            mask |= 3 * ending.bit if begun & ending.call.bit else 2 * ending.bit
    return mask


def _equalities(sensor: Sensor) -> Iterator[tuple[str, Any]]:
    """Each path that must equal something, with that literal or variable."""
    for condition in sensor.conditions:
        for test in condition.tests:
            # Under `require` a variable only ties the arguments of one call together.
            if test.operator == "eq" and not (sensor.every and isinstance(test.operand, Var)):
                yield condition.path, test.operand


def _required_arguments(sensor: Sensor, key: Key) -> dict[str, str | None]:
    return {
        path: key[sensor.slots[operand.name]] if isinstance(operand, Var) else canonical(operand)
        for path, operand in _equalities(sensor)
    }


def _key_for(sensor: Sensor, arguments: dict[str, str | None]) -> Key:
    key = list(sensor.blank)
    for path, operand in _equalities(sensor):
        if isinstance(operand, Var) and path in arguments:
            key[sensor.slots[operand.name]] = arguments[path]
    return tuple(key)
