"""Where a session stands, as searches see it, and where it would stand after some planned events.

A search over all rules at once would be slow. So it takes only a few slices, and the run that it finds is then put to
all the others. Those that object join the search. Most runs meet with few objections, and the searches stay small.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache
from itertools import count
from typing import NamedTuple

from agentltl_guard.automata.cells import Cells
from agentltl_guard.automata.events import SUCCESS, EventFacts
from agentltl_guard.automata.machine import Machine
from agentltl_guard.automata.searches.neighbours import Neighbours
from agentltl_guard.automata.searches.product import Assumptions, Move, ProductState, RunningCall, product_of
from agentltl_guard.automata.searches.rule_slices import (
    HORIZON,
    UNSPECIFIED,
    Aliases,
    RuleSlice,
    SliceState,
    followed_atoms,
    summaries_of,
    tells_values_apart,
)
from agentltl_guard.automata.searches.scenarios import PlannedEvent, Scenario, success_of
from agentltl_guard.logic.core import CALL, END
from agentltl_guard.logic.matching import MISSING

_SMALL_ROUNDS = 6  # in which a search takes in only the slices that have objected


class Objections(NamedTuple):
    broken: list[RuleSlice]
    owing: list[RuleSlice]  # that owed nothing before


class Situation:
    def __init__(
        self,
        neighbours: Neighbours,
        read: Callable[[RuleSlice], SliceState | None],
        running: dict[int, PlannedEvent],
        history: tuple[Scenario, ...] = (),
    ) -> None:
        """`read` gives a slice as it stood before the `history`, or None if that is not known."""
        self.neighbours = neighbours
        self.running = running
        self._read = read
        self._history = history

    @classmethod
    def of_session(
        cls,
        neighbours: Neighbours,
        cells_of: Callable[[Machine], Cells],
        now: float,
        calls: Iterable[tuple[int, str, EventFacts]] = (),
        horizon: int = HORIZON,
    ) -> "Situation":
        """It reads the cells as it goes, so it is good only until they change. `calls` are the running ones."""
        running = {number: PlannedEvent(CALL, -1 - n, facts, tool) for n, (number, tool, facts) in enumerate(calls)}

        @cache
        def read(rule_slice: RuleSlice) -> SliceState | None:
            machine, key = rule_slice
            if UNSPECIFIED in key:  # some value may suit it
                return None
            cells = cells_of(machine)
            tokens = {}
            if machine.tracks_running_calls:
                followed = followed_atoms(machine)
                tokens = {
                    number: each.call for number, each in running.items() if (each.mask(rule_slice) or 0) & followed
                }
            summaries = summaries_of(rule_slice, cells, now, tokens, horizon) if machine.registers else ()
            return SliceState(machine.state_of(cells, key), summaries)

        return cls(neighbours, read, {event.call: event for event in running.values()})

    def with_states(self, states: Mapping[RuleSlice, SliceState]) -> "Situation":
        """A situation that knows only these slices, and takes any other value of their rules to be a new one."""
        machines = {each.machine for each in states}

        def read(rule_slice: RuleSlice) -> SliceState | None:
            if rule_slice in states or rule_slice.machine not in machines:
                return states.get(rule_slice)
            return SliceState(rule_slice.machine.initial, summaries_of(rule_slice, Cells({}), 0, {}, HORIZON))

        return Situation(self.neighbours, read, self.running)

    def state_of(self, rule_slice: RuleSlice) -> SliceState | None:
        current = self._read(rule_slice)
        if current is not None:
            for scenario in self._history:
                current = scenario.effect(rule_slice, current)
        return current

    def after(self, scenario: Scenario) -> "Situation":
        running = dict(self.running)
        for event in scenario.events:
            if event.kind == CALL:
                running[event.call] = event
            elif event.kind == END:
                running.pop(event.call, None)
        return Situation(self.neighbours, self._read, running, (*self._history, scenario))

    def next_call(self) -> int:
        """A number that no running call has."""
        return min(self.running, default=0) - 1

    def objections(self, scenario: Scenario) -> Objections:
        """The bystanders that a scenario would break or leave owing."""
        objections = Objections([], [])
        for rule_slice in scenario.bystanders:
            before = self.state_of(rule_slice)
            if before is None:
                continue
            after = scenario.effect(rule_slice, before).state
            if after.broken:
                objections.broken.append(rule_slice)
            elif after.owing and not before.state.owing:
                objections.owing.append(rule_slice)
        return objections

    def enlarged(self, slices: Sequence[RuleSlice], objecting: Sequence[RuleSlice], rounds: int) -> list[RuleSlice]:
        """The slices of the next search. A long chain of prerequisites is taken in ever larger pieces."""
        if rounds > _SMALL_ROUNDS:
            objecting = self.neighbours.around(objecting, most=len(slices))
        return list(dict.fromkeys([*slices, *(each for each in objecting if self.state_of(each))]))


class Subproblem:
    """Some slices of a situation as a product, and the way back from its runs to planned events."""

    def __init__(self, situation: Situation, slices: Sequence[RuleSlice], assumptions: Assumptions) -> None:
        self._situation = situation
        self._slices = slices
        self._aliases = Aliases()
        keeps_values = tells_values_apart(tuple([each.machine for each in slices]))
        self.product = product_of(tuple(slices) if keeps_values else self._aliases.hide(slices), assumptions)
        running = (
            RunningCall(followed, SUCCESS, event.call)
            for event in situation.running.values()
            if (followed := self.mask_of(event) & self.product.followed)
        )
        states = [state for each in slices if (state := situation.state_of(each))]
        self.start = ProductState(tuple(states), frozenset(running))

    def mask_of(self, event: PlannedEvent) -> int:
        return self.product.joined([event.mask(each) or 0 for each in self._slices])

    def events_of(self, run: Iterable[Move]) -> list[PlannedEvent]:
        neighbours = self._situation.neighbours
        numbers = count(self._situation.next_call(), -1)
        begun = {call: self._situation.running[call.number] for call in self.start.running}
        means_absent = any(MISSING in each.key for each in self._slices)
        events = []
        for kind, possible, call in run:
            data = {path: self._aliases.reveal(value) for path, value in possible.data.items()}
            searched = dict(zip(self._slices, self.product.split(possible.mask), strict=True))
            if kind == END:
                beginning = begun[call] if call else PlannedEvent(CALL, 0, {})
                facts = neighbours.ending_facts(beginning.facts, possible.outcome)
                events.append(PlannedEvent(END, beginning.call, facts, "", data, possible.outcome, searched))
                continue
            facts = neighbours.beginning_facts(kind, possible.name, data, means_absent=means_absent)
            number = next(numbers) if kind == CALL else 0
            events.append(PlannedEvent(kind, number, facts, possible.name, data, SUCCESS, searched))
            if call is not None:
                begun[call] = events[-1]
            elif kind == CALL:  # no slice of the search minds when or how it ends
                events.append(success_of(events[-1], neighbours))
        return events
