"""A monitor steps the machines of one scope.

A call can be *held*: recorded, but open to being rewritten or withdrawn. While any is, a journal keeps each event with
the writes it made, so that history can be wound back to the held call and played again without it.
"""

from typing import Any

from agentltl_guard.automata.cells import SWEEP_AT, Cells, Event, Key
from agentltl_guard.automata.machine import STIRRED, Machine
from agentltl_guard.automata.program import Scoped
from agentltl_guard.logic.core import CALL, TICK

Breach = tuple[Machine, list[Key]]

JOURNAL: Key = ("journal",)  # (first entry, next entry, {held call: its first entry})
MAX_JOURNAL = 10_000  # a call held for more events than this can no longer be withdrawn, and stays counted
_MAX_EXAMPLES = 5


class Monitor(Cells):
    __slots__ = ("machines", "scoped")

    def __init__(self, scoped: Scoped, data: dict[Key, Any]) -> None:
        self.data, self.undo, self.scoped, self.machines = data, [], scoped, scoped.machines

    def apply(self, event: Event, holder: int | None = None) -> list[Breach]:
        """Record an event, whatever it breaks. To refuse it, revert."""
        data, seen = self.data, event[3]
        if (stirred := data.get(STIRRED)) or self.scoped.restless:
            restless = sorted(self.scoped.restless.symmetric_difference(stirred or ())) if event[1] > 0 else []
            seen = {name: {} for name in restless} | seen
        mark = len(self.undo) if holder is not None or data.get(JOURNAL) else -1
        breaches = []
        for name in seen:
            machine = self.machines.get(name)
            if machine is not None and (keys := machine.step(self, event, seen[name])):
                breaches.append((machine, keys))
        if event[0] != CALL:  # a call may yet be refused, which would undo the sweep
            self.sweep_if_due(event[2])
        if mark >= 0:
            self._log(event, mark, holder)
        return breaches

    def is_calm(self) -> bool:
        """Whether an event that concerns no rule can be left out."""
        data = self.data
        return not (self.scoped.restless or data.get(STIRRED) or data.get(JOURNAL))

    def is_restless(self) -> bool:
        return self.scoped.restless != (self.data.get(STIRRED) or frozenset())

    def tick(self, now: float) -> list[Breach]:
        """The deadlines that have passed."""
        return self.apply((TICK, 0, now, self.scoped.deadlines)) if self.scoped.deadlines else []

    def debts(self) -> list[Breach]:
        """What would be broken if the run ended here."""
        owed = ((machine, {s for s in machine.states(self) if s.owing}) for machine in self.scoped.owing)
        return [(machine, machine.examples(self, states, _MAX_EXAMPLES)) for machine, states in owed if states]

    def sweep_if_due(self, now: float) -> None:
        if not (due := self.data.get(SWEEP_AT)) or len(self.data) <= due:
            return
        self.put(SWEEP_AT, None)
        for machine in self.machines.values():
            machine.sweep(self, now)
        if any(machine.timed for machine in self.machines.values()):
            self.litter()

    def _log(self, event: Event, mark: int, holder: int | None) -> None:
        writes = tuple(self.undo[mark:])
        if event[0] == TICK and not writes:
            return
        first, end, holds = self.data.get(JOURNAL) or (0, 0, dict[int, int]())
        self.put((*JOURNAL, end), (event, writes, holder))
        if holder is not None and holder not in holds:
            holds = {**holds, holder: end}
        if end - first >= MAX_JOURNAL:
            holds = {call: index for call, index in holds.items() if index > first}
        self._trim(first, end + 1, holds)

    def _trim(self, first: int, end: int, holds: dict[int, int]) -> None:
        needed = min(holds.values(), default=end)
        for index in range(first, needed):
            self.put((*JOURNAL, index), None)
        self.put(JOURNAL, (needed, end, holds) if holds else None)

    def holds(self, call: int) -> bool:
        journal = self.data.get(JOURNAL)
        return journal is not None and call in journal[2]

    def is_latest(self, call: int) -> bool:
        """Whether nothing has happened since the held call."""
        _, end, holds = self.data[JOURNAL]
        return all(self.data[*JOURNAL, index][2] == call for index in range(holds[call], end))

    def confirm(self, call: int) -> None:
        if self.holds(call):
            first, end, holds = self.data[JOURNAL]
            self._trim(first, end, {other: index for other, index in holds.items() if other != call})

    def rewind(self, call: int) -> list[tuple[Event, int | None]]:
        """Go back to just before a held call. Returns the later events of others, to apply again."""
        first, end, holds = self.data[JOURNAL]
        later = []
        for index in reversed(range(holds[call], end)):
            event, writes, holder = self.data[*JOURNAL, index]
            for key, old in reversed(writes):
                self.put(key, old)
            self.put((*JOURNAL, index), None)
            if holder != call:
                later.append((event, holder if holder in holds else None))
        self._trim(first, holds[call], {other: index for other, index in holds.items() if index < holds[call]})
        return later[::-1]
