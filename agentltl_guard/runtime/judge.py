"""From what an event breaks to a decision: try it, weigh the violations, then keep it or take it back."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from agentltl_guard.automata.cells import Key, Seen
from agentltl_guard.automata.monitor import Breach
from agentltl_guard.logic.core import CALL, STATE, digest
from agentltl_guard.policy.rules import Policy
from agentltl_guard.runtime.decision import Action, Cause, Decision, Subject, Violation, decided
from agentltl_guard.runtime.history import Attempt, History, Later, Running
from agentltl_guard.runtime.modes import ANY_TURN, UNREADABLE, Leniency, argument_prints, strongest

Violations = tuple[Violation, ...]
_MAX_VALUES = 5


class Judge(History):
    __slots__ = (
        *("enforces", "fault", "hindrance", "leniency", "look_ahead", "notes", "observed", "outcome"),
        *("rewritten", "stopped", "turn", "unsettled"),
    )

    def __init__(self, policy: Policy, cells: dict[Key, Any], project: dict[Key, Any] | None, enforces: bool) -> None:
        super().__init__(policy, cells, project)
        self.enforces, self.look_ahead = enforces, policy.look_ahead if enforces else None
        self.turn = self.rewritten = 0  # the current turn, and the last in which history was rewritten
        self.leniency = Leniency()
        self.notes: dict[str, Any] = {}
        self.observed = False
        self.outcome: str | None = None
        self.stopped: tuple[str, ...] = ()  # the rules that stopped the session
        self.unsettled: tuple[str, ...] = ()  # edited rules whose stored state cannot be carried over
        self.fault = ""
        self.hindrance: bool | None = None  # None unless one of the four above may refuse a call

    def hinder(self, **changes: Any) -> None:
        for name, value in changes.items():
            setattr(self, name, value)
        self.hindrance = True if self.outcome or self.stopped or self.unsettled or self.fault else None

    def close(self, outcome: str) -> None:
        self.monitor.data.clear()
        self.monitors = tuple(monitor for monitor in self.monitors if monitor is self.project)
        self.leniency, self.notes = Leniency(), {}
        self.hinder(outcome=outcome)

    def latch(self, violations: Violations) -> Violations:
        if self.enforces and (rules := [each.rule for each in violations if each.mode == "stop"]):
            self.hinder(stopped=tuple(dict.fromkeys([*self.stopped, *rules])))
        return violations

    @contextmanager
    def all_or_nothing(self) -> Iterator[None]:
        """What has not been kept by the end of the block leaves no trace."""
        try:
            yield
        finally:
            self.revert()

    def debts(self) -> list[Breach]:
        return [debt for monitor in self.monitors for debt in monitor.debts()]

    def violations(self, breaches: Iterable[Breach], cause: Cause = "broken", part: str = "") -> Violations:
        found: dict[str, Violation] = {}
        for machine, keys in breaches:
            named = (
                {n: v for n, v in zip(machine.variables, key[1:], strict=False) if v and v[0] != "\0"} for key in keys
            )
            values = tuple(each for each, _ in zip(filter(None, named), range(_MAX_VALUES), strict=False))
            for rule in self.policy.rules_by_machine[machine.name]:
                mode = self.policy.mode_of(rule)
                if cause != "conflict" or mode in ("stop", "block"):
                    found.setdefault(rule.id, Violation(rule.id, mode, cause, values, rule, part))
        return tuple(found.values())

    def conflict(self, now: float, seen: Seen | None) -> list[Breach]:
        if self.look_ahead is None:
            return []
        return self.look_ahead.conflict(
            self.monitor, now, [(call, facts) for call, _, facts in self.running_facts()], seen
        )

    def admit(
        self,
        attempt: Attempt,
        call: int,
        turn: int,
        now: float,
        hold: bool,
        late: Violations,
        *,
        commit: bool = True,
        advises: bool = True,
        waived: Collection[str] = (),
        later: Later | None = None,
        displaces: bool = False,
    ) -> Decision:
        """`later` is history to replay after a rewritten call. One that `displaces` must leave room for those calls."""
        tool, arguments, seen, line = attempt
        touched = [seen, *(c.seen for c in (line.commands if line else ()))]
        if self.hindrance and (refusal := self._hindered("call", tool, late, touched)) is not None:
            self.revert()
            return refusal
        start = self.mark()
        splits = line is not None and line.source is not None and bool(line.source.commands)
        running: Running = (tool, seen, turn, now, line.commands if line and splits else None, None)
        in_line = self.try_line(line, call, now) if line else []
        conflict: list[Breach] = []
        if line and line.commands and self.look_ahead and not in_line:
            self.try_success(line, call, now)
            conflict = self.conflict(now, None)
            self.revert(start)
        breaches = self.record_call(call, running, hold)
        breaches += [each for each in self.replay(later or []) if displaces and each[0].name in seen]
        if not (splits or _firm(self.violations(breaches))):
            self.calls[call] = running
            try:
                conflict = self.conflict(now, seen)
            finally:
                del self.calls[call]
        if conflict and self._was_trapped(now, start):
            conflict = []
        violations = self.violations(breaches) + tuple(
            v for text, b in in_line for v in self.violations([b], part=text)
        )
        violations = _distinct(violations + self.violations(conflict, "conflict") + late)
        decision = self._weighed(
            "call", tool, arguments, violations, turn, waived, commit, line.unreadable if line else None
        )
        if decision.allowed and commit:
            overridden = (*(each.rule for each in violations), *([UNREADABLE] if line and line.unreadable else []))
            self.calls[call] = (*running[:5], (argument_prints(arguments), overridden) if overridden else None)
            decision.call = call
            self.keep()
            return decision
        self.revert()
        if not decision.allowed and advises:
            first = (
                next(
                    (
                        c.seen
                        for c, text in zip(line.commands, line.texts, strict=True)
                        if in_line and text == in_line[0][0]
                    ),
                    seen,
                )
                if line
                else seen
            )
            self._advise(decision, now, [*breaches, *(each for _, each in in_line[:1]), *conflict], (CALL, first))
            decision.rewritten = self._rewritten(attempt, call, now) if in_line else None
        return decision

    def _rewritten(self, attempt: Attempt, call: int, now: float) -> str | None:
        """The line with `pipefail`, if that alone would let it through."""
        text = attempt.line.source.with_pipefail if attempt.line else None
        line = self.read(attempt.tool, {self.policy.shell_tools[attempt.tool]: text}, None).line if text else None
        return text if line and not self.try_line(line, call, now) else None

    def _was_trapped(self, now: float, start: list[int]) -> bool:
        """Before the event that is being tried. Such a session is held to each rule alone."""
        monitor, mark = self.monitor, len(self.monitor.undo)
        for key, old in reversed(monitor.undo[start[0] : mark]):
            monitor.put(key, old)
        trapped = bool(self.conflict(now, None))
        monitor.revert(mark)
        return trapped

    def admit_state(self, name: str, data: Any, seen: Seen, now: float, late: Violations) -> Decision:
        if self.hindrance and (refusal := self._hindered("state", name, late, [seen])) is not None:
            return refusal
        start = self.mark()
        breaches = self.apply((STATE, 1, now, seen))
        conflict = [] if _firm(self.violations(breaches)) else self.conflict(now, seen)
        conflict = [] if conflict and self._was_trapped(now, start) else conflict
        violations = _distinct(self.violations(breaches) + self.violations(conflict, "conflict") + late)
        decision = self._weighed("state", name, data, violations, ANY_TURN)
        if decision.allowed:
            self.observed = True
            self.keep()
        else:
            self.revert()
            self._advise(decision, now, breaches + conflict, (STATE, seen))
        return decision

    def admit_finish(
        self, subject: Subject, outcome: str, now: float, violations: Violations, breaches: list[Breach]
    ) -> Decision:
        if subject == "end_turn" and self.hindrance:  # an agent that cannot call anything must be able to hand back
            return decided(subject, outcome, violations=violations)
        if (self.fault or self.unsettled) and (
            refusal := self._hindered(subject, outcome, violations, None)
        ) is not None:
            return refusal
        if self.calls and self.enforces:
            tools = ", ".join(sorted({repr(running[0][:100]) for running in self.calls.values()}))
            decision = decided(subject, outcome, "block", violations=violations, reason=f"Still running: {tools}.")
        else:
            decision = self._weighed(subject, outcome, {}, violations, ANY_TURN)
        if not decision.allowed:
            self._advise(decision, now, breaches, None)
        return decision

    def _hindered(self, subject: Subject, name: str, late: Violations, touched: list[Seen] | None) -> Decision | None:
        if self.outcome is not None or self.fault:
            reason = self.fault or f"The session has finished as {self.outcome!r}."
            return decided(subject, name, "block", violations=late, reason=reason)
        rules = {rule.id: rule for rule in self.policy.rules}
        if self.stopped and subject == "call":
            causes = tuple(Violation(id, "stop", "broken", (), rules[id]) for id in self.stopped if id in rules)
            return decided(subject, name, "stop", violations=_distinct(late + causes), reason="The session is stopped.")
        machines = {id: self.policy.machines[id] for id in self.unsettled if self.policy.mode_of(rules[id]) != "log"}
        for id, machine in machines.items():
            if touched is None or machine.stepwise or any(machine.name in seen for seen in touched):
                reason = (
                    f"Rule {id!r} was edited, and what it had recorded cannot be carried over. "
                    "A person must restore the rule, or restart it for this session."
                )
                return decided(subject, name, "block", violations=late, reason=reason)
        return None

    def _weighed(
        self,
        subject: Subject,
        name: str,
        data: Any,
        violations: Violations,
        turn: int,
        waived: Collection[str] = (),
        commit: bool = True,
        unreadable: str | None = None,
    ) -> Decision:
        if not (self.enforces and (violations or unreadable)):
            return decided(subject, name, violations=violations)
        fingerprint = digest(subject, name, argument_prints(data))
        actions = self.leniency.weigh(self.policy, violations, fingerprint, turn, waived)
        reason = ""
        if unreadable and UNREADABLE not in (*waived, *self.leniency.approved.get(fingerprint, ())):
            actions[UNREADABLE] = "ask"
            reason = f"The line cannot be read: {unreadable}. Write its commands out plainly."
        action: Action = strongest(actions)
        if commit and actions:
            self.leniency.note_refusal(actions, fingerprint, turn)
            if subject in ("call", "state"):
                self.latch(violations)
        elif commit:
            self.leniency.note_admission(fingerprint)
        approvable = tuple(rule for rule in actions if actions[rule] == "ask")
        details = {"arguments": dict(data), "fingerprint": fingerprint, "approvable": approvable, "reason": reason}
        return decided(subject, name, action, violations=violations, **details)

    def _advise(self, decision: Decision, now: float, breaches: list[Breach], attempt: tuple[int, Seen] | None) -> None:
        from agentltl_guard.automata.advice import WayOut

        refusing = [each for each in breaches if any(v.mode != "log" for v in self.violations([each]))]
        if refusing:
            decision.search = WayOut(
                self.policy.neighbours, self.policy.firm, self.monitors, now, self.running_facts(), refusing, attempt
            )


def _firm(violations: Violations) -> bool:
    return any(violation.mode in ("stop", "block") for violation in violations)


def _distinct(violations: Violations) -> Violations:
    first: dict[str, Violation] = {}
    for violation in violations:
        first.setdefault(violation.rule, violation)
    return tuple(first.values())
