"""A monitor steps the machines of one scope, a session or a project, on that scope's cells."""

from collections.abc import Mapping
from typing import Any

from agentltl_guard.automata.cells import SEES_ALL_CHANGED, SWEEP_AT, Cells, CellsByTable
from agentltl_guard.automata.events import Event, EventFacts, Inputs
from agentltl_guard.automata.journal import JOURNAL, Journal, Replay
from agentltl_guard.automata.keys import INPUTS, Key
from agentltl_guard.automata.machine import Breach
from agentltl_guard.automata.scope import Scope
from agentltl_guard.expressions import Environment
from agentltl_guard.logic.core import CALL, TICK

_CLOCK: Key = ("clock",)  # the latest time so far
_NO_FACTS: EventFacts = {}
_MAX_EXAMPLES = 5


class Monitor(Cells):
    __slots__ = ("_event", "_steppers", "context", "machines", "scope")

    def __init__(self, scope: Scope, data: dict[Key, Any], context: Mapping[str, Any] | None = None) -> None:
        self.data = data
        self.undo = []
        self.scope = scope
        self.machines = scope.machines
        self._steppers = scope.steppers
        self._event = Event(TICK, 0, 0.0, _NO_FACTS)
        self.context = context

    def copy(self) -> "Monitor":
        """One that stays as this one is now."""
        return Monitor(self.scope, self.data.copy(), self.context)

    def apply(self, event: Event, holder: int | None = None) -> list[Breach]:
        """`record`, for a caller who has the event as one object."""
        return self.record(event.kind, event.call, event.time, event.facts, holder)

    def record(self, kind: int, call: int, time: float, facts: EventFacts, holder: int | None = None) -> list[Breach]:
        """Record an event, whatever it breaks; to refuse it, revert. `holder` is the held call that it belongs to."""
        event = self._event  # filling in the same one each time saves a twentieth of a call
        event.kind = kind
        event.call = call
        event.time = time
        event.facts = facts
        data = self.data
        first_write = len(self.undo) if holder is not None or data.get(JOURNAL) else None
        if INPUTS in facts:
            facts = self.scope.evaluate(self, event, self.context)
        if self.scope.may_see_all and call > 0 and self.sees_all_events():
            facts = {name: {} for name in sorted(self._seeing_all())} | facts

        breaches = []
        for name in facts:
            stepper = self._steppers.get(name)
            if stepper is not None and (keys := stepper.step(self, event, facts[name])):
                breaches.append(Breach(self.machines[name], keys))

        if kind != CALL and data.get(SWEEP_AT):  # a call may yet be refused, which would undo the sweep
            self.sweep_if_due(time)
        if first_write is not None:
            self._journal(event, self.undo[first_write:], holder)
        event.facts = _NO_FACTS  # they may hold a whole result
        return breaches

    def _journal(self, event: Event, writes: list[tuple[Key, Any]], holder: int | None) -> None:
        if INPUTS in event.facts:
            event = Event(event.kind, event.call, event.time, self.scope.for_replay(event.facts, self.context))
        if writes or event.kind != TICK:
            Journal(self).add(event, writes, holder)

    def environment(self, tool: str, arguments: Any, now: float, result: Any = None) -> Environment:
        """What an expression would see of such an event now. Use it before the cells change again."""
        return self.scope.environment(self, Inputs(tool, arguments, result), now, self.context)

    def checked_facts(self, call: int, facts: EventFacts) -> EventFacts:
        """The facts of a running call's beginning, less the atoms whose `that` or `unless` ruled them out."""
        return self.scope.checked_facts(self, call, facts) if INPUTS in facts else facts

    def tick(self, now: float) -> list[Breach]:
        """The deadlines that have passed."""
        due = self.scope.with_deadlines and self.due(now)
        return self.record(TICK, 0, now, {name: {} for name in due}) if due else []

    def due(self, now: float) -> list[str]:
        """The names of the machines that may have missed a deadline."""
        return [machine.name for machine in self.scope.with_deadlines if machine.is_due(self, now)]

    def advance_clock(self, now: float) -> float:
        """The time to go by. It never steps back, even if the clock does or another worker's is behind."""
        latest: float | None = self.data.get(_CLOCK)
        if latest is not None and latest >= now:
            return latest
        self.put(_CLOCK, now)
        return now

    def debts(self) -> list[Breach]:
        """What would be broken if the run ended here."""
        debts = []
        for machine in self.scope.owing:
            if owing := {state for state in machine.states(self) if state.owing}:
                debts.append(Breach(machine, machine.examples(self, owing, _MAX_EXAMPLES)))
        return debts

    def _seeing_all(self) -> frozenset[str]:
        return self.scope.seeing_all_at_first.symmetric_difference(self.data.get(SEES_ALL_CHANGED) or ())

    def sees_all_events(self) -> bool:
        """Whether some machine could react to an event that does not concern it."""
        return self.scope.seeing_all_at_first != (self.data.get(SEES_ALL_CHANGED) or frozenset())

    def can_skip_events(self) -> bool:
        """Whether an event that concerns no rule can be left out."""
        return not (self.data.get(JOURNAL) or (self.scope.may_see_all and self.sees_all_events()))

    def sweep_if_due(self, now: float) -> None:
        due = self.data.get(SWEEP_AT)
        if not due or len(self.data) <= due:
            return
        self.put(SWEEP_AT, None)
        cells = CellsByTable(self)
        for machine in self.machines.values():
            machine.sweep(cells, now)
        for recorder in self.scope.tables:
            recorder.sweep(cells, now)
        if self.scope.timed:
            self.schedule_sweep()  # what is alive now will expire

    def expire_permits(self) -> None:
        """For a past of unknown age, which counts against limits and is too old to permit."""
        for machine in self.machines.values():
            for register in machine.registers:
                register.expire_permits(self)
        for recorder in self.scope.tables:
            recorder.expire_permits(self)

    # Held calls. Their events are in the journal.

    def has_held_calls(self) -> bool:
        return self.data.get(JOURNAL) is not None

    def holds(self, call: int) -> bool:
        return call in Journal(self).holds

    def is_latest(self, call: int) -> bool:
        return Journal(self).is_latest(call)

    def confirm(self, call: int) -> None:
        if self.has_held_calls():
            Journal(self).confirm(call)

    def rewind(self, call: int) -> list[Replay]:
        return Journal(self).rewind(call)

    def drop_journal(self) -> None:
        Journal(self).drop()
