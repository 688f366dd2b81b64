"""The registers for past operators that are bounded in time."""

from collections.abc import Hashable
from math import inf
from typing import Any, NamedTuple

from agentltl_guard.automata.cells import Cells
from agentltl_guard.automata.events import Event, Facts, keys_with, masks_by_key, with_atoms
from agentltl_guard.automata.keys import Key, Shape, projected, shape_of, united
from agentltl_guard.automata.registers.base import Register, Tokens, cell_in
from agentltl_guard.logic.core import CALL, END, STATE, Node, certainly, holds_now
from agentltl_guard.values import canonical


class Sought(NamedTuple):
    """The events that a window looks for."""

    node: Node  # propositional
    negated: bool  # the window is under a negation, so the node says that an event is surely not one of them
    kinds: int
    with_present: bool  # the event at which the window is asked counts too

    def matches(self, mask: int) -> bool:
        return bool(mask & self.kinds) and holds_now(self.node, mask) != self.negated


class _Summary(NamedTuple):
    holds: bool  # a search can count on it, or under a negation cannot get round it
    is_open: bool  # the window has an event in it now


class Window(Register):
    """Its atom holds for the values that had a sought event between `low` and `high` seconds ago.

    The cell for some values holds the times of those events, oldest first.
    """

    timed = True
    summary_is_exact = False

    def __init__(self, table: str, root: Key, atom: int, sought: Sought, low: float, high: float) -> None:
        super().__init__(table)
        self.root = root
        self.sought = sought
        self.sought_bits = sought.node.bits
        self.low = low
        self.high = high
        self.needs_all_events = any(sought.matches(kind) for kind in (CALL, END, STATE))
        self._holds = certainly(atom)
        self._shapes = (self.subtable("shapes"),)  # the cell with the shapes of all keys that have times

    def update(self, cells: Cells, event: Event, facts: Facts) -> Facts:
        if self.sought.with_present:
            self._record(cells, event, facts)
        holding = [key for asker in self._askers(cells, facts) for key in self._holding(cells, asker, event.time)]
        if not self.sought.with_present:
            self._record(cells, event, facts)
        return with_atoms(facts, holding, self._holds)

    def _record(self, cells: Cells, event: Event, facts: Facts) -> None:
        masks = {self.root: 0} | masks_by_key(facts, self.sought.node.bits)
        for key in [key for key, mask in masks.items() if self.sought.matches(mask | event.kind)]:
            cell = cell_in(self.table, key)
            cells.put(cell, self._with_time(cells.data.get(cell, ()), event.time))
            if shape_of(key) not in self._known_shapes(cells):
                cells.put(self._shapes, (*self._known_shapes(cells), shape_of(key)))
            cells.schedule_sweep()

    def _with_time(self, times: tuple[float, ...], now: float) -> tuple[float, ...]:
        """Only the times that make a difference are kept, so their number does not depend on how many events came."""
        # A held call that is judged again keeps its place but takes the time of that, so times may come out of order.
        *older, latest = sorted([*times, now])
        if not self.low:
            return (latest,)
        kept = [time for time in older if now - time <= self.high]
        # Whenever the last of these is in the window, so is the one before it or the latest.
        if len(kept) > 1 and latest - kept[-2] <= self.high - self.low:
            kept.pop()
        return (*kept, latest)

    def _known_shapes(self, cells: Cells) -> tuple[Shape, ...]:
        shapes: tuple[Shape, ...] = cells.data.get(self._shapes, ())
        return shapes

    def _askers(self, cells: Cells, facts: Facts) -> list[Key]:
        """The values for which the automaton may read the atom at this event."""
        host = self.host
        if host.sees_all_events(cells):
            return [self.root]
        any_nested_value = self.root[host.width :]
        return list(dict.fromkeys(key[: host.width] + any_nested_value for key in keys_with(facts, host.asking)))

    def _holding(self, cells: Cells, asker: Key, now: float) -> list[Key]:
        """The values among the asker's for which the atom holds."""
        shapes = self._known_shapes(cells)
        if any(self._is_in_window(times, now) for times in self._times_for(cells, asker)):
            return [asker]
        if all(shape_of(projected(asker, shape)) == shape for shape in shapes):
            return []
        # The asker leaves a variable open, so every value has to be tried.
        recent = (cell for cell, times in cells.scan(self.table) if self._is_in_window(times, now))
        return [key for cell in recent if (key := united(asker, (asker[0], *cell[1:])))]

    def _times_for(self, cells: Cells, key: Key) -> list[tuple[float, ...]]:
        return [cells.data.get(cell_in(self.table, projected(key, shape)), ()) for shape in self._known_shapes(cells)]

    def _is_in_window(self, times: tuple[float, ...], now: float) -> bool:
        return any(self.low <= max(now - time, 0) <= self.high for time in times)

    def sweep(self, cells: Cells, now: float) -> None:
        cells.delete([cell for cell, times in cells.scan(self.table) if now - max(times) > self.high])

    def expire_permits(self, cells: Cells) -> None:
        if not self.sought.negated:
            self.sweep(cells, inf)

    def summarize(self, cells: Cells, key: Key, now: float, tokens: Tokens, horizon: int) -> Any:
        """A search may wait: for an event to become old enough where it helps, and too old where it hurts."""
        is_open = any(now - time <= self.high for times in self._times_for(cells, key) for time in times)
        return _Summary(holds=is_open and not self.sought.negated, is_open=is_open)

    def simulate(self, summary: Any, kind: int, token: Hashable, mask: int) -> tuple[Any, int]:
        after = summary
        if not self.sought.negated and self.sought.matches(mask | kind):
            after = _Summary(holds=True, is_open=True)
        asked = after if self.sought.with_present else summary
        return after, mask | self._holds if asked.holds else mask

    def exhausted(self, summary: Any) -> Any:
        return summary._replace(holds=summary.is_open)


class ClockAtoms(NamedTuple):
    is_now: int
    is_not_too_old: int
    is_old_enough: int


class Clock(Register):
    """For what a window cannot hold. The time of an event becomes a nested variable, which these atoms compare."""

    timed = True
    summary_is_exact = False
    needs_all_events = True
    makes_cost_grow = True

    def __init__(self, table: str, root: Key, slot: int, atoms: ClockAtoms, low: float, high: float) -> None:
        super().__init__(table)
        self.atoms = atoms
        self.low = low
        self.high = high
        self._before_slot = root[:slot]
        self._after_slot = root[slot + 1 :]

    def update(self, cells: Cells, event: Event, facts: Facts) -> Facts:
        said_of_time = {
            self.atoms.is_now: canonical(event.time),
            self.atoms.is_not_too_old: (("le", canonical(event.time - self.high)),),
            self.atoms.is_old_enough: (("ge", canonical(event.time - self.low)),),
        }
        for atom, said in said_of_time.items():
            facts = with_atoms(facts, [(*self._before_slot, said, *self._after_slot)], certainly(atom))
        return facts
