"""One session as a state machine, with no lock and no I/O. Live guards, stores and scoring all run this."""

import json
from collections.abc import Callable, Iterable
from typing import Any

from agentltl_guard.automata.cells import Key
from agentltl_guard.automata.monitor import Breach
from agentltl_guard.errors import LimitError, StoreError
from agentltl_guard.logic.core import STATE
from agentltl_guard.logic.values import as_arguments
from agentltl_guard.runtime.calls import NUMBER_STEP, Calls, too_large
from agentltl_guard.runtime.decision import Decision, decided
from agentltl_guard.runtime.history import Attempt
from agentltl_guard.runtime.judge import Terms
from agentltl_guard.runtime.modes import Leniency

_NOTE = "note"


class Conversation(Calls):
    __slots__ = ()

    def observe(self, name: str, data: Any = None) -> Decision:
        data = as_arguments(data)
        with self.all_or_nothing():
            now, late = self.pass_time()
            self.unsettling = self.turn
            if name == "user":
                self.resume()
            try:
                return self.admit_state(name, data, now, late)
            except LimitError as error:
                return too_large("state", name, late, error)

    def end_turn(self) -> Decision:
        with self.all_or_nothing():
            now, late = self.pass_time()
            debts = self.debts()
            if debts:  # a debt that only completing itself would pay is no reason to stay
                self._apply_outcome("completed", now)
                remaining = {machine for machine, _ in self.debts()}
                debts = [debt for debt in debts if debt[0] in remaining]
                self.revert()
            return self.admit_finish("end_turn", now, late + self.violations(debts, "owed"), debts)

    def finish(self, outcome: str = "completed", force: bool = False) -> Decision:
        if (earlier := self.standing.outcome) is not None:
            reason = f"The session has already finished as {earlier!r}." if outcome == "completed" != earlier else ""
            return decided("finish", outcome, "block" if reason else "allow", reason=reason)
        with self.all_or_nothing():
            now, late = self.pass_time()
            broken = self._apply_outcome(outcome, now)
            debts = [debt for debt in self.debts() if all(debt[0] is not machine for machine, _ in broken)]
            violations = late + self.violations(broken) + self.violations(debts, "owed")
            decision = decided("finish", outcome, violations=violations)
            if outcome == "completed" and not force:
                self.revert()
                decision = self.admit_finish("finish", now, violations, broken + debts)
                self._apply_outcome(outcome, now)
            if decision.allowed:
                self.keep()
                self.close(outcome)
            return decision

    def _apply_outcome(self, outcome: str, now: float) -> list[Breach]:
        return self.apply((STATE, 1, now, self.program.states[outcome].read({})))

    def close(self, outcome: str) -> None:
        """Calls that still run can end later, which then matters only to the project."""
        self.monitor.data.clear()
        self.monitors = tuple(monitor for monitor in self.monitors if monitor is self.project)
        self.leniency, self.plain = Leniency(), False
        self.hinder(outcome=outcome)

    def discard(self) -> None:
        for call in list(self.calls):
            self.settle(call)
        self.close(self.standing.outcome or "cancelled")

    def allowed_tools(self, names: Iterable[str]) -> list[str]:
        if self.standing.outcome or self.standing.stopped or self.standing.fault:
            return []
        return [name for name in names if not self._surely_refused(name)]

    def _surely_refused(self, tool: str) -> bool:
        """Whether a firm rule that does not read the arguments refuses it."""
        is_shell = tool in self.policy.shell_tools
        plan = (self.program.lines if is_shell else self.program.calls)[tool]
        with self.all_or_nothing():
            now = self.pass_time(commit=False)[0]
            terms = Terms(self.number + NUMBER_STEP, self.turn + 1, now, commit=False, advises=False)
            decision = self.admit(Attempt(tool, {}, plan.fixed, None), terms)
        firm = [each for each in decision.violations if each.mode in ("stop", "block")]
        if firm and firm[0].cause == "conflict":
            return not (plan.readers or is_shell)
        names = {self.policy.machines[each.rule].name for each in firm}
        return bool(names & plan.fixed.keys() if is_shell else names - plan.readers)

    def approve(self, fingerprint: str, rules: tuple[str, ...]) -> None:
        self.leniency.approve(fingerprint, rules)

    def resume(self) -> None:
        if self.standing.stopped:
            self.hinder(stopped=())

    def note(self, name: str, value: Any = ...) -> Any:
        """Read, set or with None delete a small JSON value. Rewinding history leaves it alone."""
        key: Key = (_NOTE, name)
        if value is not ... and self.standing.outcome is None:
            self.monitor.put(key, None if value is None else json.dumps(value))
            self.monitor.undo.clear()
        return json.loads(self.monitor.data.get(key) or "null")

    def catch_up(self, play: Callable[["Conversation"], object]) -> bool:
        """If no call has begun yet, let `play` record a past that was not enforced here."""
        if self.turn or self.standing.outcome is not None:
            return False
        # Its project has already seen whatever this session did.
        kept = self.enforces, self.look_ahead, self.clock, self.project
        self.enforces, self.look_ahead, self.project, self.monitors = False, None, None, (self.monitor,)
        try:
            play(self)
        except StoreError:
            raise
        except BaseException:
            self.hinder(fault="The session's past could not be read.")
            raise
        finally:
            self.enforces, self.look_ahead, self.clock, self.project = kept
            self.monitors = (*self.monitors, *filter(None, [self.project]))
        return True

    def snapshot(self) -> dict[str, Any]:
        from agentltl_guard.stores.snapshots import snapshot

        return snapshot(self)

    def restart_rule(self, rule: str) -> None:
        from agentltl_guard.stores.edits import restart_rule

        restart_rule(self, rule)
