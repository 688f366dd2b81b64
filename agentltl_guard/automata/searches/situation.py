"""Where a session stands, as searches see it, and where it would stand after some planned events.

A search over all rules at once would be slow. So it takes only a few slices, and the run that it finds is then put to
all the others, to see which of them object.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

from agentltl_guard.automata.cells import Cells
from agentltl_guard.automata.events import EventFacts
from agentltl_guard.automata.machine import Machine
from agentltl_guard.automata.searches.neighbours import Neighbours
from agentltl_guard.automata.searches.rule_slices import (
    HORIZON,
    UNSPECIFIED,
    RuleSlice,
    SliceState,
    followed_atoms,
    summaries_of,
)
from agentltl_guard.automata.searches.scenarios import PlannedEvent, Scenario
from agentltl_guard.logic.core import CALL, END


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
        self._known: dict[RuleSlice, tuple[int, SliceState]] = {}  # each slice after so much of the history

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
        states: dict[RuleSlice, SliceState] = {}

        def read(rule_slice: RuleSlice) -> SliceState | None:
            if rule_slice in states or UNSPECIFIED in rule_slice.key:  # for the latter, some value may suit it
                return states.get(rule_slice)
            machine, key = rule_slice
            cells = cells_of(machine)
            tokens = _followed_calls(rule_slice, running) if running and machine.tracks_running_calls else {}
            summaries = summaries_of(rule_slice, cells, now, tokens, horizon) if machine.registers else ()
            states[rule_slice] = SliceState(machine.state_of(cells, key), summaries)
            return states[rule_slice]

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
        history = self._history
        applied, current = self._known.get(rule_slice) or (0, self._read(rule_slice))
        if current is not None and applied < len(history):
            for scenario in history[applied:]:
                current = scenario.effect(rule_slice, current)
            self._known[rule_slice] = (len(history), current)
        return current

    def owes(self, rule_slice: RuleSlice) -> bool:
        current = self.state_of(rule_slice)
        return current is not None and current.state.owing > 0

    def steps_since(self, earlier: "Situation") -> Sequence[Scenario]:
        return self._history[len(earlier._history) :]

    def after(self, scenario: Scenario) -> "Situation":
        running = dict(self.running)
        for event in scenario.events:
            if event.kind == CALL:
                running[event.call] = event
            elif event.kind == END:
                running.pop(event.call, None)
        later = Situation(self.neighbours, self._read, running, (*self._history, scenario))
        later._known = self._known.copy()
        return later

    def next_call(self) -> int:
        """A number that no running call has."""
        return min(self.running, default=0) - 1

    def objections(self, scenario: Scenario) -> Objections:
        """The slices that a scenario would break or leave owing."""
        objections = Objections([], [])
        for rule_slice in scenario.touched:
            before = self.state_of(rule_slice)
            if before is None:
                continue
            after = scenario.effect(rule_slice, before).state
            if after.broken:
                objections.broken.append(rule_slice)
            elif after.owing and not before.state.owing:
                objections.owing.append(rule_slice)
        return objections

    def first_broken_by(self, scenario: Scenario) -> RuleSlice | None:
        for rule_slice in scenario.touched:
            before = self.state_of(rule_slice)
            if before is not None and scenario.effect(rule_slice, before).state.broken:
                return rule_slice
        return None


def _followed_calls(rule_slice: RuleSlice, running: Mapping[int, PlannedEvent]) -> dict[int, int]:
    """The search's number for each running call that matters to the slice, by the session's number."""
    followed = followed_atoms(rule_slice.machine)
    return {number: event.call for number, event in running.items() if event.mask(rule_slice) & followed}
