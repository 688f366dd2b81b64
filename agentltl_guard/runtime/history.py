"""What has happened in one session, as its own rules and its project's rules have recorded it.

Every write is provisional: `keep` makes it final, and `revert` takes it back.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import product
from typing import Any, NamedTuple

from agentltl_guard.automata.events import RETURNED, SUCCESS, UNKNOWN_OUTCOME, Event, EventFacts
from agentltl_guard.automata.journal import Replay
from agentltl_guard.automata.keys import Key
from agentltl_guard.automata.machine import Breach
from agentltl_guard.automata.monitor import Monitor
from agentltl_guard.automata.program import Program
from agentltl_guard.logic.core import CALL, END
from agentltl_guard.runtime import lines
from agentltl_guard.runtime.lines import CommandBreach, Line, LineCommand

# The project lists its running calls too, so that any session can settle a call whose own session is gone.
PROJECT_CALLS: Key = ("calls",)

Savepoint = Sequence[int]  # how many provisional writes each monitor had made
LaterEvents = Sequence[list[Replay]]  # for each monitor, what followed a call that was taken out


class Waiver(NamedTuple):
    """The rules that a call broke and was let through all the same."""

    arguments: tuple[str, ...]  # digests, since the waiver holds only for these arguments
    rules: tuple[str, ...]


class RunningCall(NamedTuple):
    """A call that has begun and not ended. The fields are stored in this order."""

    tool: str
    facts: EventFacts
    turn: int
    began: float
    commands: tuple[LineCommand, ...] | None = None  # if it carries a shell line
    waiver: Waiver | None = None

    @classmethod
    def from_stored(cls, fields: tuple[Any, ...]) -> "RunningCall":
        """A store gives records back as plain tuples."""
        call = cls(*fields)
        commands = None if call.commands is None else tuple(LineCommand(*command) for command in call.commands)
        return call._replace(commands=commands, waiver=call.waiver and Waiver(*call.waiver))

    def event_number(self, call: int) -> int:
        """A call that carries a line is no step of its own, which a negative number says. Its commands are steps."""
        return call if self.commands is None else -call


class History:
    __slots__ = ("monitors", "program", "project", "session", "witness")

    def __init__(self, program: Program, cells: dict[Key, Any], project_cells: dict[Key, Any] | None) -> None:
        self.program = program
        self.session = Monitor(program.session, cells)
        self.project = None if project_cells is None else Monitor(program.project, project_cells)
        self.monitors: tuple[Monitor, ...] = (self.session,) if self.project is None else (self.session, self.project)
        # Rules that other workers' policies have, and ours lacks, are told through this what they have missed.
        self.witness: Callable[[Monitor, int, str, float], None] | None = None

    def close(self) -> None:
        """From now on only the project records events: the endings of calls that outlive their session."""
        self.monitors = () if self.project is None else (self.project,)

    @contextmanager
    def without_project(self) -> Iterator[None]:
        project, monitors = self.project, self.monitors
        self.project, self.monitors = None, (self.session,)
        try:
            yield
        finally:
            self.project, self.monitors = project, monitors

    def apply(self, event: Event, holder: int | None = None) -> list[Breach]:
        breaches = []
        for monitor in self.monitors:
            breaches += monitor.apply(event, holder)
        return breaches

    def tell_witness(self, kind: int, names: Iterable[str], now: float) -> None:
        """Calls or states with these names have been admitted."""
        if self.witness is not None:
            for monitor, name in product(self.monitors, names):
                self.witness(monitor, kind, name, now)

    def debts(self) -> list[Breach]:
        """What would be broken if the run ended here."""
        return [debt for monitor in self.monitors for debt in monitor.debts()]

    def missed_deadlines(self, now: float) -> list[Breach]:
        return [breach for monitor in self.monitors for breach in monitor.tick(now)]

    def advance_clock(self, now: float) -> float:
        """The time to go by: never earlier than one that the session or its project has already seen."""
        latest = now
        for monitor in self.monitors:
            latest = max(latest, monitor.advance_clock(now))
        return latest

    def keep(self) -> None:
        for monitor in self.monitors:
            monitor.undo.clear()

    def revert(self) -> None:
        for monitor in self.monitors:
            if monitor.undo:
                monitor.revert()

    def savepoint(self) -> Savepoint:
        return [len(monitor.undo) for monitor in self.monitors]

    def revert_to(self, savepoint: Savepoint) -> None:
        for monitor, writes in zip(self.monitors, savepoint, strict=True):
            monitor.revert(writes)

    @contextmanager
    def as_it_was(self, savepoint: Savepoint) -> Iterator[None]:
        """Inside the block, the session's own rules stand as they did at the savepoint."""
        monitor = self.session
        present = len(monitor.undo)
        for key, old_value in reversed(monitor.undo[savepoint[0] :]):
            monitor.put(key, old_value)
        try:
            yield
        finally:
            monitor.revert(present)

    def try_commands(self, line: Line, call: int, now: float) -> list[CommandBreach]:
        """What each command of a line would break if it came to run. Nothing stays recorded."""
        found = list(line.unbounded)
        start = self.savepoint()
        for index, rivals in enumerate(line.rivals):
            outcomes = lines.assumed_outcomes(line.commands, index)
            *earlier, own = lines.events_in_order(
                self.program, line.commands, call, now, outcomes, None, last=index, without=rivals
            )
            for event in earlier:
                self.apply(event)
            found += [CommandBreach(index, breach) for breach in self.apply(own)]
            self.revert_to(start)
        return found

    def assume_success(self, line: Line, call: int, now: float) -> None:
        """Record the line as if all its commands had run and succeeded."""
        for event in lines.events_in_order(
            self.program, line.commands, call, now, [SUCCESS] * len(line.commands), None
        ):
            self.apply(event)

    def record_call(self, call: int, running: RunningCall, hold: bool) -> list[Breach]:
        """Returns what the call itself breaks. The commands of a line are judged by `try_commands`."""
        # A line is always held, so that its ending can put the commands in the order in which they ran.
        holder = call if hold or running.commands else None
        breaches = self.apply(Event(CALL, running.event_number(call), running.began, running.facts), holder)
        if running.commands:
            for event in lines.beginning_events(running.commands, call, running.began):
                self.apply(event, call)
        if self.project is not None:
            self.project.put(PROJECT_CALLS, {**self._listed(), call: running})
        return breaches

    def record_ending(self, call: int, running: RunningCall, now: float, outcome: int, result: Any) -> list[Breach]:
        breaches = []
        for monitor in self.monitors:
            # Another session may have settled the call in the project already.
            if monitor is self.session or self._unlist(call):
                breaches += self._record_ending_in(monitor, call, running, now, outcome, result)
        return breaches

    def _record_ending_in(
        self, monitor: Monitor, call: int, running: RunningCall, now: float, outcome: int, result: Any
    ) -> list[Breach]:
        if running.commands is None:
            facts = self.program.calls[running.tool].read_ending(running.facts, outcome, result)
            monitor.confirm(call)
            return monitor.apply(Event(END, call, now, facts))
        if outcome == RETURNED:
            outcome = self.program.outcome_of(result)
        outcomes = lines.proved_outcomes(running.commands, outcome)
        events = list(lines.events_in_order(self.program, running.commands, call, now, outcomes, result))
        if monitor.holds(call) and monitor.is_latest(call):
            monitor.rewind(call)
            events.insert(0, Event(CALL, -call, running.began, running.facts))
        else:  # something else happened meanwhile, and it is not known between which commands
            monitor.confirm(call)
            events = [event for event in events if event.kind == END]
        events.append(
            Event(END, -call, now, self.program.lines[running.tool].read_ending(running.facts, outcome, result))
        )
        return [breach for event in events for breach in monitor.apply(event) if event.kind == END]

    def settle_project_calls(self, is_lost: Callable[[int, RunningCall], bool], now: float) -> None:
        """End some of the project's calls, of whichever session, with an unknown outcome."""
        for call, running in self.project_calls().items():
            if self.project is not None and is_lost(call, running):
                self._unlist(call)
                self._record_ending_in(self.project, call, running, now, UNKNOWN_OUTCOME, None)

    def project_calls(self) -> dict[int, RunningCall]:
        return {call: RunningCall.from_stored(fields) for call, fields in self._listed().items()}

    def _listed(self) -> dict[int, tuple[Any, ...]]:
        return {} if self.project is None else self.project.data.get(PROJECT_CALLS) or {}

    def _unlist(self, call: int) -> bool:
        """Take a call off the project's list. Returns whether it was there."""
        listed = self._listed()
        if self.project is None or call not in listed:
            return False
        self.project.put(PROJECT_CALLS, {other: listed[other] for other in listed if other != call} or None)
        return True

    def rewind(self, call: int) -> LaterEvents | None:
        """Go back to just before a held call. None if it is not held, and so cannot be taken out."""
        if not all(monitor.holds(call) for monitor in self.monitors):
            return None
        self._unlist(call)
        return [monitor.rewind(call) for monitor in self.monitors]

    def replay(self, later: LaterEvents) -> list[tuple[int, Breach]]:
        """Apply again what `rewind` took out. Returns what the calls among those events break now, by call."""
        breaches = []
        for monitor, entries in zip(self.monitors, later, strict=False):
            for event, holder in entries:
                broken = monitor.apply(event, holder)
                if event.kind == CALL:
                    breaches += [(event.call, breach) for breach in broken]
        return breaches
