"""From what an event breaks to a decision: try it, weigh the violations, then keep it or take it back."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from typing import Any, NamedTuple

from agentltl_guard.automata.cells import EventFacts, Key
from agentltl_guard.automata.monitor import Breach
from agentltl_guard.logic.core import CALL, STATE, digest
from agentltl_guard.policy.rules import Policy
from agentltl_guard.runtime.decision import Cause, Decision, Subject, Violation, decided
from agentltl_guard.runtime.history import Attempt, History, Later, Running
from agentltl_guard.runtime.modes import ANY_TURN, UNREADABLE, Leniency, argument_prints, strongest
from agentltl_guard.runtime.standing import CLEAR

Violations = tuple[Violation, ...]
_MAX_VALUES = 5


class Terms(NamedTuple):
    """On which a call is judged."""

    call: int
    turn: int
    now: float
    late: Violations = ()  # deadlines that passed before it
    hold: bool = False
    commit: bool = True
    advises: bool = True
    waived: Collection[str] = ()  # rules already overridden for this very call
    later: Later | None = None  # the history to play again after a rewritten call
    displaces: bool = False  # it has changed, so it must leave room for those later calls


class Judge(History):
    __slots__ = ("enforces", "leniency", "look_ahead", "standing")

    def __init__(self, policy: Policy, cells: dict[Key, Any], project: dict[Key, Any] | None, enforces: bool) -> None:
        super().__init__(policy, cells, project)
        self.enforces, self.look_ahead = enforces, policy.look_ahead if enforces else None
        self.leniency, self.standing = Leniency(), CLEAR

    def hinder(self, **changes: Any) -> None:
        standing = self.standing._replace(**changes)
        self.standing = CLEAR if standing == CLEAR else standing

    def latch(self, violations: Violations) -> Violations:
        if self.enforces and (rules := [each.rule for each in violations if each.mode == "stop"]):
            self.hinder(stopped=tuple(dict.fromkeys([*self.standing.stopped, *rules])))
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
        found = []
        for machine, keys in breaches:
            pairs = (zip(machine.variables, key[1:], strict=False) for key in keys)
            named = ({name: value for name, value in each if value and value[0] != "\0"} for each in pairs)
            values = tuple(islice(filter(None, named), _MAX_VALUES))
            for rule in self.policy.rules_by_machine[machine.name]:
                mode = self.policy.mode_of(rule)
                if cause != "conflict" or mode in ("stop", "block"):
                    found.append(Violation(rule.id, mode, cause, values, rule, part))
        return _distinct(found)

    def conflict(self, now: float, seen: EventFacts | None) -> list[Breach]:
        if self.look_ahead is None:
            return []
        calls = [(call, facts) for call, _, facts in self.running_facts()]
        return self.look_ahead.conflict(self.monitor, now, calls, seen)

    def _unless_trapped(self, conflict: list[Breach], now: float, start: list[int]) -> list[Breach]:
        """A session that was trapped before the writes from `start` on is held to each rule alone."""
        monitor, mark = self.monitor, len(self.monitor.undo)
        for key, old in reversed(monitor.undo[start[0] : mark]) if conflict else ():
            monitor.put(key, old)
        trapped = bool(conflict and self.conflict(now, None))
        monitor.revert(mark)
        return [] if trapped else conflict

    def _is_firm(self, breaches: list[Breach]) -> bool:
        return any(machine in self.policy.firm for machine, _ in breaches)

    def admit(self, attempt: Attempt, terms: Terms) -> Decision:
        tool, arguments, seen, line = attempt
        call, turn, now = terms.call, terms.turn, terms.now
        if self.standing is not CLEAR:
            touched = [seen, *(command.seen for command in (line.commands if line else ()))]
            if (refusal := self.standing.refusal(self.policy, "call", tool, terms.late, touched)) is not None:
                return refusal
        running: Running = (tool, seen, turn, now, line.commands if line and line.splits else None, None)
        breaches, in_line, conflict = self._try_call(attempt, running, terms)
        parts = (self.violations([breach], part=line.texts[index]) for index, breach in in_line if line)
        found = [self.violations(breaches), *parts, self.violations(conflict, "conflict"), terms.late]
        violations, unreadable = (
            _distinct(each for some in found for each in some),
            line and (self.policy.restricts_commands or not self.enforces) and line.unreadable,
        )
        decision = self._weighed("call", tool, arguments, violations, terms, unreadable)
        if decision.allowed and terms.commit:
            overridden = (*(each.rule for each in violations), *([UNREADABLE] if unreadable else []))
            self.calls[call] = (*running[:5], (argument_prints(arguments), overridden) if overridden else None)
            decision.call = call
            self.keep()
            return decision
        self.revert()
        if not decision.allowed and terms.advises:
            culprit = line.commands[in_line[0][0]].seen if line and in_line else seen
            self._advise(decision, now, [*breaches, *(each for _, each in in_line[:1]), *conflict], (CALL, culprit))
            decision.rewritten = self._with_pipefail(attempt, terms) if in_line else None
        return decision

    def _try_call(
        self, attempt: Attempt, running: Running, terms: Terms
    ) -> tuple[list[Breach], list[tuple[int, Breach]], list[Breach]]:
        """Record it. Returns what the call breaks, what each command of its line breaks, and rules in conflict."""
        line, call, now, start = attempt.line, terms.call, terms.now, self.mark()
        in_line, conflict = self.try_line(line, call, now) if line else [], []
        if line and line.commands and self.look_ahead and not self._is_firm([breach for _, breach in in_line]):
            self.try_success(line, call, now)
            conflict = self._unless_trapped(self.conflict(now, None), now, start)
            self.revert(start)
        breaches = self.record_call(call, running, terms.hold)
        displaced = self.replay(terms.later or [])
        breaches += [each for each in displaced if terms.displaces and each[0].name in attempt.seen]
        if self.look_ahead and running[4] is None and not self._is_firm(breaches):
            self.calls[call] = running
            try:
                conflict = self.conflict(now, attempt.seen)
            finally:
                del self.calls[call]
            conflict = self._unless_trapped(conflict, now, start)
        return breaches, in_line, conflict

    def _with_pipefail(self, attempt: Attempt, terms: Terms) -> str | None:
        """The line with `pipefail`, if that alone would let it through."""
        text = attempt.line.with_pipefail if attempt.line else None
        line = self.read(attempt.tool, {self.policy.shell_tools[attempt.tool]: text}).line if text else None
        return text if line and not self.try_line(line, terms.call, terms.now) else None

    def admit_state(self, name: str, data: Any, now: float, late: Violations) -> Decision:
        seen = self.program.states[name].read(data)
        if self.standing is not CLEAR:
            touched = [] if name == "user" else [seen]  # what the user has said cannot be taken back
            if (refusal := self.standing.refusal(self.policy, "state", name, late, touched)) is not None:
                return refusal
        start = self.mark()
        breaches = self.apply((STATE, 1, now, seen))
        conflict = [] if self._is_firm(breaches) else self._unless_trapped(self.conflict(now, seen), now, start)
        violations = _distinct([*self.violations(breaches), *self.violations(conflict, "conflict"), *late])
        decision = self._weighed("state", name, data, violations, Terms(0, ANY_TURN, now))
        if decision.allowed:
            self.keep()
        else:
            self.revert()
            self._advise(decision, now, breaches + conflict, (STATE, seen))
        return decision

    def admit_finish(self, subject: Subject, now: float, violations: Violations, breaches: list[Breach]) -> Decision:
        if self.standing is not CLEAR:
            if subject == "end_turn":  # an agent that cannot call anything must be able to hand back
                return decided(subject, "completed", violations=violations)
            if (refusal := self.standing.refusal(self.policy, subject, "completed", violations, None)) is not None:
                return refusal
        if self.calls and self.enforces:
            tools = ", ".join(sorted({repr(running[0][:100]) for running in self.calls.values()}))
            decision = decided(subject, "completed", "block", violations=violations, reason=f"Still running: {tools}.")
        else:
            decision = self._weighed(subject, "completed", {}, violations, Terms(0, ANY_TURN, now))
        if not decision.allowed:
            self._advise(decision, now, breaches, None)
        return decision

    def _weighed(
        self, subject: Subject, name: str, data: Any, violations: Violations, terms: Terms, unreadable: object = None
    ) -> Decision:
        reason = f"The line cannot be read: {unreadable}. Write its commands out plainly." if unreadable else ""
        if not (self.enforces and (violations or unreadable)):
            return decided(subject, name, violations=violations, reason=reason)
        fingerprint = digest(subject, name, argument_prints(data))
        actions = self.leniency.weigh(self.policy, violations, fingerprint, terms.turn, terms.waived)
        if unreadable and UNREADABLE not in (*terms.waived, *self.leniency.approved.get(fingerprint, ())):
            actions[UNREADABLE] = "ask"
        if terms.commit and actions:
            self.leniency.note_refusal(actions, fingerprint, terms.turn)
            if subject in ("call", "state"):
                self.latch(violations)
        elif terms.commit:
            self.leniency.note_admission(fingerprint)
        approvable = tuple(rule for rule in actions if actions[rule] == "ask")
        details = {"arguments": dict(data), "fingerprint": fingerprint, "approvable": approvable, "reason": reason}
        return decided(subject, name, strongest(actions), violations=violations, **details)

    def _advise(
        self, decision: Decision, now: float, breaches: list[Breach], attempt: tuple[int, EventFacts] | None
    ) -> None:
        from agentltl_guard.automata.searches.advice import WayOut

        neighbours, firm = self.policy.neighbours, self.policy.firm
        if refusing := [each for each in breaches if each[0].name in neighbours.by_name]:
            decision.search = WayOut(neighbours, firm, self.monitors, now, self.running_facts(), refusing, attempt)


def _distinct(violations: Iterable[Violation]) -> Violations:
    first: dict[str, Violation] = {}
    for violation in violations:
        first.setdefault(violation.rule, violation)
    return tuple(first.values())
