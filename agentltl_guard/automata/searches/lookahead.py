"""Judge rules together: would an event leave no way to satisfy them all?"""

import warnings
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import combinations, islice, product, repeat, takewhile

from agentltl_guard.automata.automaton import State
from agentltl_guard.automata.cells import EventFacts, Key
from agentltl_guard.automata.machine import Machine
from agentltl_guard.automata.monitor import Breach, Monitor
from agentltl_guard.automata.searches.alphabet import Part
from agentltl_guard.automata.searches.neighbours import Neighbours
from agentltl_guard.automata.searches.search import MAX_JOINT_STEPS, Budget, Position, World
from agentltl_guard.automata.sensors import SUCCESS
from agentltl_guard.automata.slices import SlicedMachine
from agentltl_guard.errors import LimitError, PolicyWarning

Calls = list[tuple[int, EventFacts]]
_MAX_VALUES = 64  # owed values that one event has checked one by one
_SET_UP = 10  # what starting a search counts as, in steps


class LookAhead:
    def __init__(self, machines: Iterable[Machine]) -> None:
        self._neighbours = Neighbours(machines)
        # Rules that interact, by name, with the debtors among them. Other clusters cannot help or hinder.
        clusters: list[tuple[set[str], list[Machine]]] = []
        for debtor in (machine for machine in self._neighbours.machines if machine.may_owe):
            seed = Part(debtor, debtor.some_key)
            names, debtors = {part.machine.name for part in self._neighbours.around([seed])}, [debtor]
            for other in [cluster for cluster in clusters if cluster[0] & names]:
                clusters.remove(other)
                names, debtors = names | other[0], other[1] + debtors
            clusters.append((names, debtors))
        self.clusters = [cluster for cluster in clusters if len(cluster[0]) > 1]
        self._gave_up = False

    def conflict(self, monitor: Monitor, now: float, calls: Calls, seen: EventFacts | None) -> list[Breach]:
        """The fewest rules that cannot all be satisfied. With `seen`, only where that event can have mattered."""
        everywhere = seen is None or monitor.is_restless()
        concerned = (debtors for names, debtors in self.clusters if everywhere or not names.isdisjoint(seen or ()))
        for seeds in (seeds for debtors in concerned for seeds in self._foci(monitor, debtors, seen)):
            world, keys, _ = self._neighbours.world_around(seeds)
            if len({part.machine for part in world.parts}) > 1:
                states = [part.machine.state_of(monitor, key) for part, key in zip(world.parts, keys, strict=True)]
                position = world.position(repeat(monitor), keys, states, now, calls, SUCCESS)
                if (indexes := smallest_conflict(world, position)) is None:
                    self._report_bound()
                elif indexes:
                    return [(world.parts[index].machine, [keys[index]]) for index in indexes]
        return []

    def _foci(self, monitor: Monitor, debtors: list[Machine], seen: EventFacts | None) -> Iterator[list[Part]]:
        """Sets of debts to search together: those without a value, and with them those for the same values."""
        plain: list[Part] = []
        by_values: dict[frozenset[str], list[Part]] = {}
        for machine in debtors:
            owing = {state for state in machine.states(monitor) if state.owing}
            if owing and isinstance(machine, SlicedMachine):
                for key in self._owed_keys(monitor, machine, owing, seen):
                    by_values.setdefault(frozenset(key[1:]), []).append(Part(machine, key))
            elif owing:
                plain.append(Part(machine, machine.root))
        if plain:
            yield plain
        yield from ([*parts, *plain] for parts in by_values.values())

    def _owed_keys(
        self, monitor: Monitor, machine: SlicedMachine, owing: set[State], seen: EventFacts | None
    ) -> list[Key]:
        touched = [key for facts in (seen or {}).values() for key in facts]
        values = dict.fromkeys(value for key in touched for value in key[1:] if isinstance(value, str))
        named = islice(product([machine.name], *[values] * len(machine.variables)), _MAX_VALUES**2)
        keys = list(islice((key for key in named if machine.state_of(monitor, key).owing), _MAX_VALUES))
        if seen is None or any(not any(key[1:]) for key in touched) or monitor.is_restless():
            keys += machine.examples(monitor, owing, _MAX_VALUES)
        elif len(machine.variables) > 1:  # the event may name only some of them
            keys += [key for key in machine.examples(monitor, owing, _MAX_VALUES) if values.keys() & key[1:]]
        return list(dict.fromkeys(keys))

    def _report_bound(self) -> None:
        if not self._gave_up:
            self._gave_up = True
            message = (
                f"Look-ahead passed its bound of {MAX_JOINT_STEPS:,} steps. Where it does, each rule is judged alone."
            )
            with suppress(PolicyWarning):  # a filter that turns warnings into errors must not change a verdict
                warnings.warn(message, PolicyWarning, stacklevel=1)


@lru_cache(maxsize=65_536)
def smallest_conflict(
    world: World, position: Position, active: tuple[int, ...] | None = None
) -> tuple[int, ...] | None:
    """A part of each of the fewest rules that cannot all be satisfied. None if the searches pass their bound."""
    by_machine: dict[Machine, tuple[int, ...]] = {}
    for index in range(len(world.parts)) if active is None else active:
        by_machine[world.parts[index].machine] = (*by_machine.get(world.parts[index].machine, ()), index)
    rules = list(by_machine.values())

    def solvable(chosen: Iterable[tuple[int, ...]], budget: Budget) -> bool | None:
        with suppress(LimitError):
            budget.spend(_SET_UP)
            search = world.search(tuple(sorted(index for rule in chosen for index in rule)))
            return search.find(position, search.can_complete, budget) is not None
        return None

    # A way forward, where there is one, is usually found at once. Proving that there is none is far cheaper among
    # the few rules in conflict than among all.
    if solvable(rules, Budget(MAX_JOINT_STEPS // 4)):
        return ()
    budget, debtors = Budget(MAX_JOINT_STEPS), {rule for rule in rules if world.parts[rule[0]].machine.may_owe}
    subsets = (list(subset) for size in range(2, len(rules)) for subset in combinations(rules, size))
    likely = (each for each in takewhile(lambda _: budget.left > 0, islice(subsets, 10_000)) if debtors & set(each))
    smallest = next((subset for subset in likely if solvable(subset, budget) is False), None)
    if smallest is None:
        if (together := solvable(rules, Budget(MAX_JOINT_STEPS))) is not False:
            return () if together else None
        smallest, budget = rules, Budget(MAX_JOINT_STEPS)
        for rule in rules:
            if solvable(rest := [other for other in smallest if other is not rule], budget) is False:
                smallest = rest
    # A rule that fails alone only if a running call goes well is not yet in conflict with any other.
    return tuple(rule[0] for rule in smallest) if len(smallest) > 1 else ()
