"""Decide one event: record it provisionally, weigh what it breaks, and then keep it or take it back."""

import os
from collections.abc import Collection, Iterable
from typing import Any, NamedTuple

from agentltl_guard.automata.events import Event, EventFacts
from agentltl_guard.automata.machine import Breach
from agentltl_guard.logic.core import CALL, STATE
from agentltl_guard.policy.rules import Policy
from agentltl_guard.runtime import modes
from agentltl_guard.runtime.attempts import Attempt, argument_digests, read_call
from agentltl_guard.runtime.history import CommandBreach, LaterEvents, RunningCall, Savepoint, Waiver
from agentltl_guard.runtime.state import CLEAR, SessionState
from agentltl_guard.runtime.verdict import Cause, Subject, Verdict, Violation, Violations, blocked, one_per_rule

_MAX_VALUES = 5


class Terms(NamedTuple):
    """The circumstances in which a call is judged."""

    call: int
    turn: int
    now: float = 0.0
    overdue: Violations = ()  # deadlines that passed before it
    hold: bool = False
    commit: bool = True  # if not, the session is left as it was
    advises: bool = True  # whether a refusal is to say what can be done
    asked: Collection[str] = ()  # the approvals that other calls of its turn wait for
    # The rest is for a held call that is judged again.
    again: bool = False
    waived: Collection[str] = ()  # the rules already overridden for this very call
    later: LaterEvents = ()  # what followed it, and is applied again after it
    # If its arguments have changed: what the later calls broke before, which is not its fault.
    broken_before: list[tuple[int, Breach]] | None = None


class Trial(NamedTuple):
    """What a call turned out to break."""

    breaches: list[Breach]
    in_line: list[CommandBreach]  # by the commands of its shell line
    conflict: list[Breach]  # rules that could no longer all be met


def judge_call(state: SessionState, attempt: Attempt, terms: Terms) -> Verdict:
    """A call is admitted if the session's status allows it, and every rule that it breaks is overridden."""
    line = attempt.line
    if state.status is not CLEAR:
        touched = [attempt.facts, *(command.seen for command in attempt.commands or ())]
        if refusal := _refusal_by_status(state, "call", attempt.tool, terms.overdue, touched):
            return refusal

    running = RunningCall(attempt.tool, attempt.facts, terms.turn, terms.now, attempt.commands)
    trial = _try_call(state, attempt, running, terms)
    found = Verdict("call", attempt.tool, violations=_violations_in(state.policy, trial, attempt, terms))
    if line and line.unreadable and (state.policy.restricts_commands or not state.options.enforces):
        reason = f"The line cannot be read: {line.unreadable}. Write its commands out plainly."
        found = found._replace(obstacle="unreadable", reason=reason)
    weighing = modes.weigh(state, found, attempt.arguments, terms.turn, terms.waived)
    verdict = weighing.verdict

    if verdict.allowed and terms.commit:
        if not terms.again:
            state.history.tell_witness(CALL, [attempt.tool, *(line.tools if line else ())], terms.now)
        state.history.keep()
        state.running[terms.call] = _with_waiver(running, verdict, attempt)
        # A call that is judged again must not use up what belongs to an identical call beside it.
        if weighing.overridden or not terms.again:
            modes.record_admission(state, verdict, attempt.arguments)
        return verdict._replace(call=terms.call)

    state.history.revert()
    if not verdict.allowed and terms.advises:
        verdict = _with_advice_on_call(state, verdict, trial, attempt, terms)
    if not verdict.allowed and terms.commit:
        verdict = modes.record_refusal(state, weighing._replace(verdict=verdict), terms.turn, terms.asked)
    return verdict


def judge_state(state: SessionState, name: str, data: Any, now: float, overdue: Violations) -> Verdict:
    facts = state.program.states[name].read(data)
    if state.status is not CLEAR:
        touched = [] if name == "user" else [facts]  # what the user has said cannot be taken back
        if refusal := _refusal_by_status(state, "state", name, overdue, touched):
            return refusal

    start = state.history.savepoint()
    breaches = state.history.apply(Event.of_state(now, facts))
    conflict = [] if _is_firm(state.policy, breaches) else _new_conflict(state, now, facts, start)
    violations = violations_of(state.policy, breaches) + violations_of(state.policy, conflict, "conflict") + overdue
    weighing = modes.weigh(state, Verdict("state", name, violations=one_per_rule(violations)), data)

    if weighing.verdict.allowed:
        state.history.tell_witness(STATE, [name], now)
        state.history.keep()
        modes.record_admission(state, weighing.verdict, data)
        return weighing.verdict
    state.history.revert()
    verdict = _with_advice(state, weighing.verdict, now, breaches + conflict, (STATE, facts))
    return modes.record_refusal(state, weighing._replace(verdict=verdict))


def judge_finish(
    state: SessionState, subject: Subject, now: float, violations: Violations, breaches: list[Breach]
) -> Verdict:
    """The agent may finish, or end its turn, if no call is running and every rule that is unmet is overridden."""
    found = Verdict(subject, "completed", violations=violations)
    if state.status is not CLEAR:
        if subject == "end_turn":  # an agent that cannot call anything must be able to hand back
            return found
        if refusal := _refusal_by_status(state, subject, "completed", violations, None):
            return refusal

    if state.running and state.options.enforces:
        tools = ", ".join(sorted({repr(running.tool[:100]) for running in state.running.values()}))
        refusal = blocked(subject, "completed", "running", f"Still running: {tools}.", violations)
        return _with_advice(state, refusal, now, breaches, None)

    weighing = modes.weigh(state, found, {})
    if weighing.verdict.allowed:
        modes.record_admission(state, weighing.verdict, {})
        return weighing.verdict
    verdict = _with_advice(state, weighing.verdict, now, breaches, None)
    return modes.record_refusal(state, weighing._replace(verdict=verdict))


def _refusal_by_status(
    state: SessionState, subject: Subject, name: str, overdue: Violations, touched: list[EventFacts] | None
) -> Verdict | None:
    """`touched` are the facts of the event. None stands for an event that concerns every rule."""
    policy, status = state.policy, state.status
    if status.fault:
        return blocked(subject, name, "fault", status.fault, overdue)
    if status.outcome is not None:
        return blocked(subject, name, "finished", f"The session has finished as {status.outcome!r}.", overdue)
    if status.stopped and subject == "call":
        causes = [Violation(rule.id, "stop", "broken", (), rule) for rule in policy.rules if rule.id in status.stopped]
        return Verdict(subject, name, "stop", (*overdue, *causes), obstacle="stopped", reason="The session is stopped.")
    for rule in policy.rules:
        if rule.id not in status.unsettled or policy.mode_of(rule) == "log":
            continue
        machine = policy.machines[rule.id]
        if touched is None or machine.stepwise or any(machine.name in facts for facts in touched):
            reason = (
                f"Rule {rule.id!r} was edited, and what it had recorded cannot be carried over. "
                "A person must restore the rule, or restart it with `agentltl-guard sessions restart-rule`."
            )
            return blocked(subject, name, "edited_rule", reason, overdue)
    return None


def _try_call(state: SessionState, attempt: Attempt, running: RunningCall, terms: Terms) -> Trial:
    """Record the call provisionally."""
    history, line, call, now = state.history, attempt.line, terms.call, terms.now
    start = history.savepoint()
    in_line = history.try_commands(line, call, now) if line else []
    conflict: list[Breach] = []
    if line and line.commands and state.look_ahead and not _is_firm(state.policy, [each.breach for each in in_line]):
        history.assume_success(line, call, now)
        conflict = _new_conflict(state, now, None, start)
        history.revert_to(start)

    breaches = history.record_call(call, running, terms.hold)
    broken_later = history.replay(terms.later)
    if terms.broken_before is not None:  # a changed call must leave room for the calls that were admitted after it
        newly_broken = (breach for other, breach in broken_later if (other, breach) not in terms.broken_before)
        breaches += [breach for breach in newly_broken if breach.machine.name in attempt.facts]

    if state.look_ahead and running.commands is None and not _is_firm(state.policy, breaches):
        conflict = _new_conflict(state, now, attempt.facts, start, [(call, attempt.facts)])
    return Trial(breaches, in_line, conflict)


def rules_in_conflict(
    state: SessionState, now: float, facts: EventFacts | None, beginning: Iterable[tuple[int, EventFacts]] = ()
) -> list[Breach]:
    """Firm rules that can no longer all be met, after an event with these facts. `beginning` counts as running."""
    if state.look_ahead is None:
        return []
    calls = [(call, call_facts) for call, _, call_facts in state.running_facts()]
    return state.look_ahead.conflict(state.history.session, now, [*calls, *beginning], facts)


def _new_conflict(
    state: SessionState,
    now: float,
    facts: EventFacts | None,
    start: Savepoint,
    beginning: Iterable[tuple[int, EventFacts]] = (),
) -> list[Breach]:
    """A session that was in conflict already at `start` is held to each rule alone, or it could do nothing at all."""
    conflict = rules_in_conflict(state, now, facts, beginning)
    if not conflict:
        return []
    with state.history.as_it_was(start):
        return [] if rules_in_conflict(state, now, None) else conflict


def _is_firm(policy: Policy, breaches: list[Breach]) -> bool:
    return any(machine in policy.firm for machine, _ in breaches)


def violations_of(policy: Policy, breaches: Iterable[Breach], cause: Cause = "broken", part: str = "") -> Violations:
    """Rules that say the same share a machine, so one breach can be several violations."""
    found = []
    for breach in breaches:
        values = tuple(breach.bindings()[:_MAX_VALUES])
        for rule in policy.rules_by_machine[breach.machine.name]:
            mode = policy.mode_of(rule)
            if cause != "conflict" or mode in modes.FIRM_MODES:
                found.append(Violation(rule.id, mode, cause, values, rule, part))
    return one_per_rule(found)


def _violations_in(policy: Policy, trial: Trial, attempt: Attempt, terms: Terms) -> Violations:
    if not any(trial):
        return terms.overdue
    found = violations_of(policy, trial.breaches)
    for command, breach in trial.in_line:
        assert attempt.line is not None
        found += violations_of(policy, [breach], part=attempt.line.texts[command])
    return one_per_rule(found + violations_of(policy, trial.conflict, "conflict") + terms.overdue)


def _with_waiver(running: RunningCall, verdict: Verdict, attempt: Attempt) -> RunningCall:
    rules = [violation.rule for violation in verdict.violations]
    if verdict.obstacle == "unreadable":
        rules.append(modes.UNREADABLE)
    return running._replace(waiver=Waiver(argument_digests(attempt.arguments), tuple(rules))) if rules else running


def _with_advice_on_call(
    state: SessionState, verdict: Verdict, trial: Trial, attempt: Attempt, terms: Terms
) -> Verdict:
    """For a shell line, the advice is about the first command that breaks a rule."""
    if not (attempt.line and trial.in_line):
        return _with_advice(state, verdict, terms.now, trial.breaches + trial.conflict, (CALL, attempt.facts))
    command, breach = trial.in_line[0]
    breaches = [*trial.breaches, breach, *trial.conflict]
    verdict = _with_advice(state, verdict, terms.now, breaches, (CALL, attempt.line.commands[command].seen))
    return verdict._replace(rewritten=_line_with_pipefail(state, attempt, terms))


def _line_with_pipefail(state: SessionState, attempt: Attempt, terms: Terms) -> str | None:
    """The line with `pipefail`, if that alone would let it through."""
    text = attempt.line.with_pipefail if attempt.line else None
    if not text:
        return None
    arguments = {state.policy.shell_tools[attempt.tool]: text}
    line = read_call(state.policy, attempt.tool, arguments, state.options.directory).line
    return text if line and not state.history.try_commands(line, terms.call, terms.now) else None


def _with_advice(
    state: SessionState, verdict: Verdict, now: float, breaches: list[Breach], event: tuple[int, EventFacts] | None
) -> Verdict:
    from agentltl_guard.automata.searches.advice import WayOut

    neighbours, firm = state.policy.neighbours, state.policy.firm
    refusing = [each for each in breaches if each.machine.name in neighbours.by_name]
    if not refusing:
        return verdict
    running = list(state.running_facts())
    return verdict._replace(search=WayOut(neighbours, firm, state.history.monitors, now, running, refusing, event))


def let_through(refusal: Verdict, call: int = 0) -> Verdict:
    """What a refusal becomes in shadow. A call that could not be recorded gets a negative number."""
    if refusal.subject == "call" and not call:
        call = -1 - int.from_bytes(os.urandom(6))
    return refusal._replace(action="allow", would=refusal.action, call=call)
