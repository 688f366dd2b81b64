"""The life of a call: it begins, may be held and judged again, and ends."""

import os
from collections.abc import Callable, Iterable
from typing import Any

from agentltl_guard.automata.cells import Key
from agentltl_guard.automata.monitor import JOURNAL, Breach
from agentltl_guard.automata.sensors import FAILURE, UNKNOWN_OUTCOME
from agentltl_guard.errors import LimitError, SessionError, StoreError
from agentltl_guard.logic.core import CALL, END
from agentltl_guard.logic.values import as_arguments
from agentltl_guard.policy.rules import Policy
from agentltl_guard.runtime.decision import Admitted, Decision, Subject, decided
from agentltl_guard.runtime.history import Attempt
from agentltl_guard.runtime.judge import Judge, Terms, Violations
from agentltl_guard.runtime.modes import argument_prints
from agentltl_guard.runtime.standing import CLEAR

ENDED = decided("ending", "")
NUMBER_STEP = 1024  # leaves room for the commands of a shell line
_MAX_SETTLED = 1_000


class Calls(Judge):
    __slots__ = ("clock", "lease", "number", "plain", "rewritten", "settled", "timed", "turn", "unsettling")

    def __init__(
        self,
        policy: Policy,
        clock: Callable[[], float],
        *,
        lease: float | None = None,
        enforces: bool = True,
        cells: dict[Key, Any] | None = None,
        project_cells: dict[Key, Any] | None = None,
    ) -> None:
        """With `enforces` off, everything goes through and is only reported, as a recorded run did."""
        program = policy.program
        if project_cells is None and program.project.machines:
            project_cells = {}
        super().__init__(policy, {} if cells is None else cells, project_cells, enforces)
        self.clock, self.lease = clock, lease
        self.number = int.from_bytes(os.urandom(6)) * NUMBER_STEP  # no two sessions share a call's number
        self.settled: tuple[int, ...] = ()  # calls ended for them, whose own ending is no longer an error
        # The current turn, the last in which history was rewritten, and the last in which something else happened.
        self.turn = self.rewritten = self.unsettling = 0
        self.timed = program.timed or lease is not None
        self.plain = not (self.project or lease is not None or program.session.deadlines)

    def begin(self, tool: str, arguments: Any = None, hold: bool = False, new_turn: bool = True) -> Decision:
        if type(arguments) is not dict:
            arguments = as_arguments(arguments)
        self.turn += new_turn
        call = self.number = self.number + NUMBER_STEP
        plan = self.program.calls[tool]
        if self.plain and plan.direct and self.standing is CLEAR:
            # Nearly every call breaks nothing, and then this is all that `admit` would do.
            monitor, now, admitted = self.monitor, self.clock() if self.timed else 0.0, False
            try:
                seen = plan.read(arguments) if plan.readers else plan.fixed
                self.calls[call] = (tool, seen, self.turn, now, None, None)
                skips = plan.silent and not hold and monitor.is_calm()
                broken = not skips and monitor.apply((CALL, call, now, seen), call if hold else None)
                admitted = not (broken or (self.look_ahead and self.conflict(now, seen)))
            except LimitError:
                pass
            finally:
                if not admitted:
                    self.calls.pop(call, None)
                    monitor.revert()
            if admitted:
                if monitor.undo:
                    if not monitor.data.get(JOURNAL):  # its ending may not get to sweep
                        monitor.sweep_if_due(now)
                    monitor.undo.clear()
                decision = Admitted()
                decision.tool, decision.call = tool, call
                return decision
        return self._attempt(tool, arguments, Terms(call, self.turn, 0, hold=hold))

    def begin_turn(self, calls: Iterable[tuple[str, Any]]) -> list[Decision]:
        readable = [(tool, as_arguments(arguments)) for tool, arguments in calls]
        self.turn += 1
        return [self.begin(tool, arguments, True, False) for tool, arguments in readable]

    def check(self, tool: str, arguments: Any = None) -> Decision:
        terms = Terms(self.number + NUMBER_STEP, self.turn + 1, 0, commit=False)
        return self._attempt(tool, as_arguments(arguments), terms)

    def _attempt(self, tool: str, arguments: Any, terms: Terms) -> Decision:
        with self.all_or_nothing():
            now, late = self.pass_time(terms.commit)
            try:
                return self.admit(self.read(tool, arguments), terms._replace(now=now, late=late))
            except LimitError as error:
                return too_large("call", tool, late, error)

    def pass_time(self, commit: bool = True) -> tuple[float, Violations]:
        """Missed deadlines are reported, and calls past their lease are settled."""
        now = self.clock() if self.timed else 0.0
        if self.plain or self.standing.outcome is not None:
            return now, ()
        late = self.violations([breach for monitor in self.monitors for breach in monitor.tick(now)], "overdue")
        if commit:
            self.latch(late)
            if self.lease is not None:
                for call in [call for call, running in self.calls.items() if running[3] < now - self.lease]:
                    late += self._settle(call, now)
                self.settle_project(now - self.lease, now)
            self.keep()
        return now, late

    def end(self, call: int, result: Any = None, failed: bool = False) -> Decision:
        running = self.calls.get(call)
        if running is None:
            if call in self.settled:
                return ENDED
            raise SessionError("That call is not running in this session: it was refused, or has already ended.")
        monitor = self.monitor
        if not (self.plain and running[4] is None and running[2] == self.turn and monitor.is_calm()):
            now, late = self.pass_time()
            outcome = FAILURE if failed else self.program.outcome_of(result)
            violations = late + self._end(call, now, outcome, result) if call in self.calls else late
            return decided("ending", running[0], violations=violations) if violations else ENDED
        # Only the rules that name this ending can tell it from none, and most endings have no such rule.
        del self.calls[call]
        plan = self.program.calls[running[0]]
        if not plan.endings:
            return ENDED
        try:
            outcome = FAILURE if failed else self.program.outcome_of(result)
            facts = plan.fixed_endings[outcome] if plan.fixed_endings else plan.read_ending(running[1], outcome, result)
            breaches = facts and monitor.apply((END, call, self.clock() if self.timed else 0.0, facts))
            monitor.undo.clear()
        except Exception as error:
            breaches = self._give_up(running[0], error)
        return decided("ending", running[0], violations=self.latch(self.violations(breaches))) if breaches else ENDED

    def _end(self, call: int, now: float, outcome: int, result: Any) -> Violations:
        running = self.calls.pop(call)
        if running[2] != self.turn:
            self.unsettling = self.turn
        try:
            breaches = [
                b for each in self.monitors for b in self.record_ending(each, call, running, now, outcome, result)
            ]
            self.keep()
        except Exception as error:
            breaches = self._give_up(running[0], error)
        return self.latch(self.violations(breaches)) if breaches else ()

    def _give_up(self, tool: str, error: Exception) -> list[Breach]:
        """An ending cannot be refused, and without it no later verdict is sure."""
        if isinstance(error, StoreError):
            raise error
        self.revert()
        self.hinder(fault=f"The ending of {tool!r} could not be judged: {error}.")
        return []

    def settle(self, call: int) -> Decision:
        """End a call whose outcome will never be known. It stays counted and unlocks nothing."""
        if call not in self.calls:
            return ENDED
        tool, (now, late) = self.calls[call][0], self.pass_time()
        return decided("ending", tool, violations=late + self._settle(call, now))

    def _settle(self, call: int, now: float) -> Violations:
        self.settled = (*self.settled[-_MAX_SETTLED:], call)
        return self._end(call, now, UNKNOWN_OUTCOME, None) if call in self.calls else ()

    def running(self) -> list[Decision]:
        return [decided("call", running[0], call=call) for call, running in self.calls.items()]

    def release(self, call: int) -> bool:
        """The call never ran: hand its place back."""
        if call not in self.calls:
            return False
        with self.all_or_nothing():
            later = self.rewind(call)
            if later is None:
                self._end(call, self.clock(), UNKNOWN_OUTCOME, None)
            else:
                self.replay(later)
                del self.calls[call]
                self.rewritten = self.turn
            self.keep()
        return True

    def claim(self, call: int, arguments: Any, inner_layer: bool = False) -> Decision:
        """Judge a held call again as it is about to run. If it is refused, its place is handed back."""
        if call not in self.calls:
            raise SessionError("That call is not reserved in this session: it was refused, released or has ended.")
        tool, seen, turn, began, commands, override = self.calls[call]
        arguments = as_arguments(arguments)
        now, late = self.pass_time()
        try:
            attempt = self.read(tool, arguments)
            prints = set(argument_prints(arguments)) if override else set()
        except LimitError:
            self.release(call)
        if call not in self.calls:  # too large, or its lease ran out while it waited
            return self.begin(tool, arguments, True, False)
        # An inner layer adds defaults, which whoever approved the call has let stand.
        same = override is None or (prints >= set(override[0]) if inner_layer else prints == set(override[0]))
        overtaken = not inner_layer and (turn != self.turn or turn == self.unsettling or self.standing is not CLEAR)
        shifted = not inner_layer and (turn == self.rewritten or (self.program.timed and now > began))
        unchanged = attempt.seen == seen and (attempt.line.commands if attempt.line else ()) == (commands or ())
        if same and unchanged and not (overtaken or shifted):
            return decided("call", tool, call=call, violations=late)
        terms = Terms(call, turn, now, late, hold=True, waived=override[1] if override and same else ())
        return self._judge_again(attempt, terms._replace(displaces=not unchanged), overtaken)

    def _judge_again(self, attempt: Attempt, terms: Terms, overtaken: bool) -> Decision:
        """In its place among the calls of its turn; or, if other things have happened since, after those."""
        with self.all_or_nothing():
            later = None if overtaken else self.rewind(terms.call)
            if later is None:
                self.release(terms.call)
                return self.admit(attempt, terms)
            original = self.calls.pop(terms.call)
            decision = self.admit(attempt, terms._replace(later=later))
            if not decision.allowed:
                self.revert()
                self.calls[terms.call] = original
                self.release(terms.call)
            if terms.displaces:
                self.rewritten = self.turn
            return decision


def too_large(subject: Subject, name: str, late: Violations, error: LimitError) -> Decision:
    return decided(subject, name, "block", violations=late, reason=f"It is too large to judge: {error}.")
