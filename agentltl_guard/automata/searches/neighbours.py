"""Which slices of which rules a search must take in. Leaving one out can only make a search more hopeful."""

from collections.abc import Iterable, Iterator
from functools import lru_cache

from agentltl_guard.automata.cells import Key
from agentltl_guard.automata.machine import Machine
from agentltl_guard.automata.searches.alphabet import Part, may_overlap
from agentltl_guard.automata.searches.doom import anonymous, tells_values_apart
from agentltl_guard.automata.searches.search import World
from agentltl_guard.automata.sensors import Sensor
from agentltl_guard.logic.conditions import Var, is_glob
from agentltl_guard.logic.values import canonical

MAX_PARTS = 256


class Neighbours:
    def __init__(self, machines: Iterable[Machine]) -> None:
        self.by_name = {machine.name: machine for machine in machines}
        self.machines = [machine for machine in self.by_name.values() if not machine.nested]
        self._named: dict[str, list[tuple[Machine, Sensor]]] = {}
        for machine in self.machines:
            for sensor in machine.sensors:
                for name in sensor.call.names:
                    self._named.setdefault(name, []).append((machine, sensor))
        self._globs = [name for name in self._named if is_glob(name)]
        self._watchful = [machine for machine in self.machines if machine.stepwise]
        self._by_value = tells_values_apart([sensor for machine in self.machines for sensor in machine.sensors])
        self._world = lru_cache(maxsize=1024)(lambda seeds: World(self.around(seeds)))

    def world_around(self, seeds: Iterable[Part]) -> tuple[World, list[Key], dict[str, str]]:
        """A world that other values share where they can, the real key of each part, and the real values by alias."""
        aliases: dict[str, str] = {}
        world = self._world(tuple(seeds if self._by_value else (Part(m, anonymous(key, aliases)) for m, key in seeds)))
        real = {alias: value for value, alias in aliases.items()}
        return world, [tuple(real.get(value, value) for value in part.key) for part in world.parts], real

    def around(self, seeds: Iterable[Part]) -> list[Part]:
        """The seeds, the slices that restrict what would help them, those that restrict what helps these, and so on."""
        parts = list(dict.fromkeys([*seeds, *(Part(machine, machine.root) for machine in self._watchful)]))
        known = set(parts)
        for part in parts:
            for found in self._affected_by_help_for(part):
                if found not in known and len(parts) < MAX_PARTS:
                    known.add(found)
                    parts.append(found)
        return parts

    def _affected_by_help_for(self, part: Part) -> Iterator[Part]:
        for wanted in part.machine.sensors:
            values = _values_by_path(wanted, part) if wanted.helps else None
            for machine, sensor in () if values is None else self._sensing(wanted):
                key = list(sensor.blank[: len(machine.root)])
                for side, path, variable in _tests(sensor):
                    if isinstance(variable, Var) and not sensor.every and values and (side, path) in values:
                        key[sensor.slots[variable.name]] = values[side, path]
                yield Part(machine, tuple(key))

    def _sensing(self, wanted: Sensor) -> Iterator[tuple[Machine, Sensor]]:
        for name in wanted.call.names:
            for other in self._named if is_glob(name) else [name, *self._globs]:
                if other in self._named and may_overlap(name, other):
                    yield from (pair for pair in self._named[other] if pair[1].hurts)


def _tests(sensor: Sensor) -> Iterator[tuple[bool, str, object]]:
    """Whether each equality is on the result, its path, and its operand."""
    for each in dict.fromkeys([sensor.call, sensor]):
        for condition in each.conditions:
            on_result = each is not sensor.call
            yield from ((on_result, condition.path, operand) for name, operand in condition.tests if name == "eq")


def _values_by_path(sensor: Sensor, part: Part) -> dict[tuple[bool, str], str | None] | None:
    """None if the sensor cannot fire for this part."""
    values = {
        (side, path): part.key[sensor.slots[operand.name]] if isinstance(operand, Var) else canonical(operand)
        for side, path, operand in _tests(sensor)
        if not (sensor.every and isinstance(operand, Var))
    }
    return None if None in values.values() else values
