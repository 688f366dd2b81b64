"""Where a session stands, as searches see it, and where it would stand after some planned events.

A search over all rules at once would be slow. So it takes only a few slices, and the run that it finds is then put to
all the others. Those that object join the search. Most runs meet with few objections, and the searches stay small.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import count
from types import MappingProxyType
from typing import Any, NamedTuple

from agentltl_guard.automata.cells import Cells
from agentltl_guard.automata.events import SUCCESS, EventFacts, mask_for
from agentltl_guard.automata.machine import Machine
from agentltl_guard.automata.searches.neighbours import Neighbours
from agentltl_guard.automata.searches.product import Assumptions, Move, ProductState, RunningCall, product_of
from agentltl_guard.automata.searches.rule_slices import (
    HORIZON,
    UNSPECIFIED,
    Aliases,
    RuleSlice,
    SliceState,
    advance,
    followed_atoms,
    summaries_of,
    tells_values_apart,
)
from agentltl_guard.logic.core import CALL, END

_NOTHING: Mapping[Any, Any] = MappingProxyType({})


class PlannedEvent(NamedTuple):
    kind: int
    call: int  # the search's own number for the call, which is negative; 0 for a state
    facts: EventFacts
    name: str = ""
    data: Mapping[str, Any] = _NOTHING  # the arguments, or the result of an ending
    outcome: int = SUCCESS
    searched: Mapping[RuleSlice, int] = _NOTHING  # the masks that the search chose for its own slices

    def mask(self, rule_slice: RuleSlice) -> int | None:
        """None if the event does not concern the slice's rule."""
        if rule_slice in self.searched:
            return self.searched[rule_slice]
        facts = self.facts.get(rule_slice.machine.name)
        return None if facts is None else mask_for(facts, rule_slice.key)


class Objections(NamedTuple):
    broken: list[RuleSlice]
    owing: list[RuleSlice]  # that owed nothing before


class Situation:
    def __init__(
        self,
        neighbours: Neighbours,
        read: Callable[[RuleSlice], SliceState | None],
        running: dict[int, PlannedEvent],
        history: tuple[PlannedEvent, ...] = (),
    ) -> None:
        """`read` gives a slice as it stood before the `history`, or None if that is not known."""
        self.neighbours = neighbours
        self.running = running
        self._read = read
        self._history = history
        self._states: dict[RuleSlice, SliceState | None] = {}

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
        known: dict[RuleSlice, SliceState] = {}

        def read(rule_slice: RuleSlice) -> SliceState | None:
            machine, key = rule_slice
            if UNSPECIFIED in key:  # some value may suit it
                return None
            if rule_slice not in known:
                cells = cells_of(machine)
                summaries: tuple[Any, ...] = ()
                if machine.registers:
                    followed = followed_atoms(machine)
                    tokens = {n: each.call for n, each in running.items() if (each.mask(rule_slice) or 0) & followed}
                    summaries = summaries_of(rule_slice, cells, now, tokens, horizon)
                known[rule_slice] = SliceState(machine.state_of(cells, key), summaries)
            return known[rule_slice]

        return cls(neighbours, read, {event.call: event for event in running.values()})

    def with_states(self, states: Mapping[RuleSlice, SliceState | None]) -> "Situation":
        """A situation that knows only these slices. It takes a value that a plan leaves open to be a new one."""

        def read(rule_slice: RuleSlice) -> SliceState | None:
            machine, key = rule_slice
            return states.get(RuleSlice(machine, tuple([None if value == UNSPECIFIED else value for value in key])))

        return Situation(self.neighbours, read, self.running)

    def state_of(self, rule_slice: RuleSlice) -> SliceState | None:
        if rule_slice not in self._states:
            current = self._read(rule_slice)
            for event in self._history if current else ():
                current = _stepped(rule_slice, current, event)
            self._states[rule_slice] = current
        return self._states[rule_slice]

    def after(self, events: Sequence[PlannedEvent]) -> "Situation":
        running = dict(self.running)
        for event in events:
            if event.kind == CALL:
                running[event.call] = event
            elif event.kind == END:
                running.pop(event.call, None)
        return Situation(self.neighbours, self._read, running, (*self._history, *events))

    def next_call(self) -> int:
        """A number that no running call has."""
        return min(self.running, default=0) - 1

    def success_of(self, begun: PlannedEvent) -> PlannedEvent:
        return PlannedEvent(END, begun.call, self.neighbours.ending_facts(begun.facts, SUCCESS))

    def objections(self, events: Sequence[PlannedEvent], searched: Iterable[RuleSlice] = ()) -> Objections:
        """The slices that these events would break or leave owing, apart from those that were searched."""
        touched = dict.fromkeys(self.neighbours.stepwise)
        for event in events:
            touched |= dict.fromkeys(self.neighbours.named_by(event.facts))
        for rule_slice in searched:
            touched.pop(rule_slice, None)

        objections = Objections([], [])
        for rule_slice in touched:
            before = current = self.state_of(rule_slice)
            if before is None or current is None:
                continue
            for event in events:
                current = _stepped(rule_slice, current, event)
                if current.state.broken:
                    objections.broken.append(rule_slice)
                    break
            else:
                if current.state.owing and not before.state.owing:
                    objections.owing.append(rule_slice)
        return objections

    def enlarged(self, slices: Sequence[RuleSlice], objecting: Sequence[RuleSlice], rounds: int) -> list[RuleSlice]:
        """The slices of the next search. A long chain of prerequisites is taken in ever larger pieces."""
        if rounds > _SMALL_ROUNDS:
            objecting = self.neighbours.around(objecting, most=len(slices))
        return list(dict.fromkeys([*slices, *(each for each in objecting if self.state_of(each))]))


_SMALL_ROUNDS = 6


def _stepped(rule_slice: RuleSlice, current: Any, event: PlannedEvent) -> SliceState:
    mask = event.mask(rule_slice)
    if mask is None and not current.state.sees_all_events:
        return current  # type: ignore[no-any-return]
    return advance(rule_slice.machine, current, event.kind, event.call, mask or 0)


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
        events = []
        for kind, possible, call in run:
            data = {path: self._aliases.reveal(value) for path, value in possible.data.items()}
            searched = dict(zip(self._slices, self.product.split(possible.mask), strict=True))
            if kind == END:
                beginning = begun[call] if call else PlannedEvent(CALL, 0, {})
                facts = neighbours.ending_facts(beginning.facts, possible.outcome)
                events.append(PlannedEvent(END, beginning.call, facts, "", data, possible.outcome, searched))
                continue
            facts = neighbours.beginning_facts(kind, possible.name, data)
            number = next(numbers) if kind == CALL else 0
            events.append(PlannedEvent(kind, number, facts, possible.name, data, SUCCESS, searched))
            if call is not None:
                begun[call] = events[-1]
            elif kind == CALL:  # no slice of the search minds when or how it ends
                events.append(self._situation.success_of(events[-1]))
        return events
