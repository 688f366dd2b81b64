"""One session as a state machine, with no lock and no I/O. Live guards, stores and scoring all run this."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from agentltl_guard.automata.cells import Key
from agentltl_guard.automata.monitor import Breach
from agentltl_guard.automata.sensors import FAILURE, UNKNOWN_OUTCOME
from agentltl_guard.errors import LimitError, SessionError
from agentltl_guard.logic.core import CALL, STATE
from agentltl_guard.logic.values import plain
from agentltl_guard.marks import Unknown
from agentltl_guard.policy.rules import Policy
from agentltl_guard.runtime.decision import Decision, Violation, decided
from agentltl_guard.runtime.history import Attempt, Later
from agentltl_guard.runtime.judge import Judge
from agentltl_guard.runtime.modes import argument_prints

NO_ARGUMENTS: dict[str, Any] = {}
ENDED = decided("ending", "")
_NUMBER_STEP = 1024  # leaves room for the commands of a shell line
_MAX_SETTLED = 1_000


class Conversation(Judge):
    __slots__ = ("clock", "cwd", "lease", "number", "plain", "settled", "timed", "unsettling")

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
        if project_cells is None and policy.program.project.machines:
            project_cells = {}
        super().__init__(policy, {} if cells is None else cells, project_cells, enforces)
        self.clock, self.lease, self.cwd = clock, lease, None
        self.number = int.from_bytes(os.urandom(6)) * _NUMBER_STEP  # unique among the sessions of a project
        self.settled: tuple[int, ...] = ()  # calls ended for them, whose own ending is no longer an error
        self.unsettling = 0  # the last turn during which something else happened
        self.timed = policy.program.timed or lease is not None
        self.plain = not (self.project or lease is not None or policy.program.session.deadlines)

    def begin(self, tool: str, arguments: Any = None, hold: bool = False, new_turn: bool = True) -> Decision:
        if type(arguments) is not dict:
            arguments = NO_ARGUMENTS if arguments is None else _as_arguments(arguments)
        self.turn += new_turn
        call = self.number = self.number + _NUMBER_STEP
        if self.plain and self.hindrance is None and tool not in self.policy.shell_tools:
            # Nearly every call breaks nothing, and then this is all that `_admit` would do.
            plan, monitor, now = self.program.calls[tool], self.monitor, self.clock() if self.timed else 0.0
            try:
                seen = plan.read(arguments) if plan.readers else plan.fixed
                running = self.calls[call] = (tool, seen, self.turn, now, None, None)
                broken = monitor.apply((CALL, call, now, seen), call if hold else None)
                if not (broken or (self.look_ahead and self.conflict(now, running[1]))):
                    monitor.undo.clear()
                    decision = Decision()
                    decision.tool, decision.call = tool, call
                    return decision
            except LimitError:
                pass
            except BaseException:
                self.calls.pop(call, None)
                monitor.revert()
                raise
            self.calls.pop(call, None)
            monitor.revert()
        return self._attempt(tool, arguments, call, self.turn, hold)

    def begin_turn(self, calls: Iterable[tuple[str, Any]]) -> list[Decision]:
        self.turn += 1
        return [self.begin(tool, arguments, True, False) for tool, arguments in calls]

    def check(self, tool: str, arguments: Any = None) -> Decision:
        call = self.number + _NUMBER_STEP
        return self._attempt(tool, _as_arguments(arguments), call, self.turn + 1, False, commit=False)

    def _attempt(self, tool: str, arguments: Any, call: int, turn: int, hold: bool, commit: bool = True) -> Decision:
        with self.all_or_nothing():
            now, late = self._now(commit)
            try:
                attempt = self.read(tool, arguments, self.cwd)
                return self.admit(attempt, call, turn, now, hold, late, commit=commit)
            except LimitError as error:
                self.revert()
                return decided("call", tool, "block", violations=late, reason=f"It is too large to judge: {error}.")

    def _now(self, commit: bool = True) -> tuple[float, tuple[Violation, ...]]:
        """Let time pass: missed deadlines are reported, and calls past their lease are settled."""
        now = self.clock() if self.timed else 0.0
        if self.plain or self.outcome is not None:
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

    def end(self, call: int | None, result: Any = None, failed: bool = False) -> Decision:
        running = self.calls.get(call)  # type: ignore[arg-type]
        if running is None or call is None:
            if call in self.settled:
                return ENDED
            raise SessionError("That call is not running in this session: it was refused, or has already ended.")
        outcome = FAILURE if failed else self.program.outcome_of(result)
        now, late = (self.clock() if self.timed else 0.0, ()) if self.plain else self._now()
        violations = late + self._end(call, now, outcome, result) if call in self.calls else late
        return decided("ending", running[0], violations=violations) if violations else ENDED

    def _end(self, call: int, now: float, outcome: int, result: Any) -> tuple[Violation, ...]:
        running = self.calls.pop(call)
        if running[2] != self.turn:
            self.unsettling = self.turn
        breaches: list[Breach] = []
        try:
            for monitor in self.monitors:
                breaches += self.record_ending(monitor, call, running, now, outcome, result)
                monitor.undo.clear()
        except Exception as error:  # an ending cannot be refused, and without it no later verdict is sure
            self.revert()
            self.hinder(fault=f"The ending of {running[0]!r} could not be judged: {error}.")
        return self.latch(self.violations(breaches)) if breaches else ()

    def settle(self, call: int | None) -> Decision:
        """End a call whose outcome will never be known. It stays counted and unlocks nothing."""
        if call is None or call not in self.calls:
            return ENDED
        return decided("ending", self.calls[call][0], violations=self._settle(call, self._now()[0]))

    def _settle(self, call: int, now: float) -> tuple[Violation, ...]:
        self.settled = (*self.settled[-_MAX_SETTLED:], call)
        return self._end(call, now, UNKNOWN_OUTCOME, None) if call in self.calls else ()

    def release(self, call: int | None) -> bool:
        """The call never ran: hand its place back."""
        if call is None or call not in self.calls:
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

    def claim(self, call: int | None, arguments: Any, inner_layer: bool = False) -> Decision:
        """Judge a held call again as it is about to run. If it is refused, its place is handed back."""
        if call is None or call not in self.calls:
            raise SessionError("That call is not reserved in this session: it was refused, released or has ended.")
        tool, seen, turn, began, commands, override = self.calls[call]
        arguments = _as_arguments(arguments)
        now, late = self._now()
        if call not in self.calls:  # its lease ran out while it waited
            return self.begin(tool, arguments, True, False)
        try:
            attempt = self.read(tool, arguments, self.cwd)
            prints = set(argument_prints(arguments)) if override else set()
        except LimitError:
            self.release(call)
            return self.begin(tool, arguments, True, False)
        # An inner layer adds defaults, which whoever approved the call has let stand.
        same = override is None or (prints >= set(override[0]) if inner_layer else prints == set(override[0]))
        overtaken = not inner_layer and (turn != self.turn or turn == self.unsettling or self.hindrance is not None)
        shifted = not inner_layer and (turn == self.rewritten or (self.program.timed and now > began))
        if same and not (overtaken or shifted) and attempt.seen == seen and _facts(attempt) == _plain(commands):
            return decided("call", tool, call=call, violations=late)
        return self._rejudge(attempt, call, turn, now, late, override[1] if override and same else (), overtaken)

    def _rejudge(
        self,
        attempt: Attempt,
        call: int,
        turn: int,
        now: float,
        late: tuple[Violation, ...],
        waived: Sequence[str],
        overtaken: bool,
    ) -> Decision:
        """In its place among the calls of its turn; or, if other things have happened since, after those."""
        with self.all_or_nothing():
            changed = attempt.seen != self.calls[call][1]
            later: Later | None = None if overtaken else self.rewind(call)
            if later is None:
                self.release(call)
                return self.admit(attempt, call, turn, now, True, late, waived=waived)
            original = self.calls.pop(call)
            decision = self.admit(attempt, call, turn, now, True, late, waived=waived, later=later, displaces=changed)
            if not decision.allowed:
                self.calls[call] = original
                self.release(call)
            self.rewritten = self.turn if changed else self.rewritten
            return decision

    def observe(self, name: str, data: Any = None) -> Decision:
        with self.all_or_nothing():
            now, late = self._now()
            if name == "user":
                self.hinder(stopped=())
            data = _as_arguments(data)
            try:
                return self.admit_state(name, data, self.program.states[name].read(data), now, late)
            except LimitError as error:
                self.revert()
                return decided("state", name, "block", reason=f"It is too large to judge: {error}.")
            finally:
                self.unsettling = self.turn

    def end_turn(self) -> Decision:
        with self.all_or_nothing():
            now, late = self._now()
            debts = self.debts()
            if debts:  # a debt that only completing itself would pay is no reason to stay
                self.apply((STATE, 1, now, self.program.states["completed"].read({})))
                remaining = {machine for machine, _ in self.debts()}
                debts = [debt for debt in debts if debt[0] in remaining]
                self.revert()
            return self.admit_finish("end_turn", "completed", now, late + self.violations(debts, "owed"), debts)

    def finish(self, outcome: str = "completed", force: bool = False) -> Decision:
        if self.outcome is not None:
            contradicts = outcome == "completed" != self.outcome
            reason = f"The session has already finished as {self.outcome!r}." if contradicts else ""
            return decided("finish", outcome, "block" if contradicts else "allow", reason=reason)
        with self.all_or_nothing():
            now, late = self._now()
            broken = self.apply((STATE, 1, now, self.program.states[outcome].read({})))
            debts = [debt for debt in self.debts() if all(debt[0] is not machine for machine, _ in broken)]
            violations = late + self.violations(broken) + self.violations(debts, "owed")
            decision = decided("finish", outcome, violations=violations)
            if outcome == "completed" and not force:
                self.revert()
                decision = self.admit_finish("finish", outcome, now, violations, broken + debts)
                if decision.allowed:
                    self.apply((STATE, 1, now, self.program.states[outcome].read({})))
            if decision.allowed:
                self.keep()
                self.close(outcome)
            return decision

    def allowed_tools(self, names: Iterable[str]) -> list[str]:
        if self.hindrance is not None and not self.unsettled:
            return []
        return [name for name in names if not self._surely_refused(name)]

    def _surely_refused(self, tool: str) -> bool:
        plan = self.program.calls[tool]
        if tool in self.policy.shell_tools:
            plan = self.program.lines[tool]
        with self.all_or_nothing():
            now = self._now(commit=False)[0]
            open_to_arguments = {name for name, _ in plan.readers}
            attempt = Attempt(tool, {}, plan.fixed, None)
            decision = self.admit(
                attempt, self.number + _NUMBER_STEP, self.turn + 1, now, False, (), commit=False, advises=False
            )
        firm = [each for each in decision.violations if each.mode in ("stop", "block") and each.cause != "overdue"]
        certain = [self.policy.machines[each.rule].name not in open_to_arguments for each in firm]
        if tool in self.policy.shell_tools:
            certain = [self.policy.machines[each.rule].name in plan.fixed for each in firm]
        return bool(firm) and (not plan.readers if firm[0].cause == "conflict" else any(certain))

    def approve(self, fingerprint: str, rules: tuple[str, ...]) -> None:
        self.leniency.approve(fingerprint, rules)

    def resume(self) -> None:
        self.hinder(stopped=())

    def running(self) -> list[Decision]:
        return [decided("call", running[0], call=call) for call, running in self.calls.items()]

    def catch_up(self, play: Callable[["Conversation"], object]) -> bool:
        if self.turn or self.observed or self.outcome is not None:
            return False
        # Its project has already seen whatever this session did.
        kept = self.enforces, self.look_ahead, self.clock, self.project
        self.enforces, self.look_ahead, self.project, self.monitors = False, None, None, (self.monitor,)
        try:
            play(self)
        except BaseException:
            self.hinder(fault="The session's past could not be read.")
            raise
        finally:
            self.enforces, self.look_ahead, self.clock, self.project = kept
            self.monitors = (*self.monitors, *filter(None, [self.project]))
        return True

    def snapshot(self) -> dict[str, Any]:
        from agentltl_guard.runtime.snapshots import snapshot

        return snapshot(self)

    def restore(self, data: Mapping[str, Any]) -> None:
        from agentltl_guard.runtime.snapshots import restore

        restore(self, data)

    def restart_rule(self, rule: str) -> None:
        from agentltl_guard.runtime.edits import adopt_policy

        adopt_policy(self, restarted=rule)

    def discard(self) -> None:
        for call in list(self.calls):
            self.settle(call)
        self.close(self.outcome or "cancelled")

    def note(self, name: str, value: Any = ...) -> Any:
        """Read, set or with None delete a small value that lives and is stored with the session."""
        if value is None:
            self.notes.pop(name, None)
        elif value is not ...:
            self.notes[name] = value
        return self.notes.get(name)


def _as_arguments(arguments: Any) -> Any:
    if arguments is None:
        return NO_ARGUMENTS
    data = plain(arguments)
    if isinstance(data, Unknown) and data is arguments:
        return UnknownArguments()
    if not isinstance(data, dict):
        raise TypeError(f"Expected a mapping of argument names to values, got {type(arguments).__name__}.")
    return data


class UnknownArguments(dict[str, Any]):
    def get(self, name: str, default: Any = None) -> Any:
        return Unknown()

    def values(self) -> Any:
        return [Unknown()]


def _facts(attempt: Attempt) -> Any:
    return _plain(attempt.line.commands if attempt.line else None)


def _plain(commands: Any) -> Any:
    return tuple(map(tuple, commands or ()))
