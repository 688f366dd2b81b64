"""Decide one event: record it provisionally, weigh what it breaks, and then keep it or take it back."""

import os
from functools import lru_cache
from typing import Any

from agentltl_guard.automata.events import Event, EventFacts
from agentltl_guard.automata.machine import Breach
from agentltl_guard.logic.core import CALL, STATE
from agentltl_guard.policy.rules import Policy
from agentltl_guard.runtime import modes
from agentltl_guard.runtime.attempts import Attempt, argument_digests
from agentltl_guard.runtime.explaining import refused_call, refused_finish, refused_state
from agentltl_guard.runtime.history import RunningCall, Waiver
from agentltl_guard.runtime.state import CLEAR, SessionState
from agentltl_guard.runtime.trials import Terms, Trial, is_firm, new_conflict, try_call
from agentltl_guard.runtime.verdict import Cause, Subject, Verdict, Violation, Violations, blocked, one_per_rule

_MAX_VALUES = 5


def judge_call(state: SessionState, attempt: Attempt, terms: Terms) -> Verdict:
    """A call is admitted if the session's status allows it, and every rule that it breaks is overridden."""
    line = attempt.line
    if state.status is not CLEAR:
        touched = [attempt.facts, *(command.facts for command in attempt.commands or ())]
        if refusal := _refusal_by_status(state, "call", attempt.tool, terms.overdue, touched):
            return refusal
    tools = state.options.tools
    if tools and state.options.enforces and (reason := tools.objection(attempt.tool, attempt.arguments)):
        return blocked("call", attempt.tool, "misnamed", reason, terms.overdue)

    start = state.history.savepoint()
    running = RunningCall(attempt.tool, attempt.facts, terms.turn, terms.now, attempt.commands)
    trial = try_call(state, attempt, running, terms)
    violations = _violations_in(state.policy, trial, attempt, terms)
    found = Verdict("call", attempt.tool, "allow", violations, terms.call)
    if line and line.unreadable and (state.policy.restricts_commands or not state.options.enforces):
        reason = f"The line cannot be read: {line.unreadable}. Write its commands out plainly."
        found = found._replace(obstacle="unreadable", reason=reason)
    weighing = modes.weigh(state, found, attempt.arguments, terms.turn, terms.waived)
    verdict = weighing.verdict

    if verdict.allowed and terms.commit:
        running = _with_waiver(running, verdict, attempt)
        # A call that is judged again must not use up what belongs to an identical call beside it.
        if weighing.overridden or not terms.again:
            modes.record_admission(state, verdict, attempt.arguments)
        if not terms.again:
            state.history.tell_witness(CALL, [attempt.tool, *(line.tools if line else ())], terms.now)
        state.history.keep()
        state.running[terms.call] = running
        return verdict

    verdict = verdict._replace(call=0)
    state.history.revert_to(start)
    if not verdict.allowed and terms.advises:
        verdict, doubtful = refused_call(state, verdict, trial, attempt, terms)
        if doubtful and state.options.ask_when_unknown:
            return judge_call(state, attempt, terms._replace(doubtful=doubtful))
    state.history.revert()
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
    looks_ahead = state.look_ahead and not is_firm(state.policy, breaches)
    conflict = new_conflict(state, now, facts, start) if looks_ahead else []
    if breaches or conflict or overdue:
        violations = violations_of(state.policy, breaches) + violations_of(state.policy, conflict, "conflict") + overdue
        weighing = modes.weigh(state, Verdict("state", name, violations=one_per_rule(violations)), data)
    else:
        weighing = _nothing_against(name)

    if weighing.verdict.allowed:
        modes.record_admission(state, weighing.verdict, data)
        state.history.tell_witness(STATE, [name], now)
        state.history.keep()
        return weighing.verdict
    state.history.revert()
    verdict = refused_state(state, weighing.verdict, now, breaches + conflict, facts)
    return modes.record_refusal(state, weighing._replace(verdict=verdict))


@lru_cache(maxsize=256)
def _nothing_against(state_name: str) -> modes.Weighing:
    """Nearly every state breaks nothing, and these records are slow to build."""
    return modes.Weighing(Verdict("state", state_name))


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
        weighing = modes.Weighing(blocked(subject, "completed", "running", f"Still running: {tools}.", violations))
    else:
        weighing = modes.weigh(state, found, {})

    if weighing.verdict.allowed:
        modes.record_admission(state, weighing.verdict, {})
        return weighing.verdict
    verdict = refused_finish(state, weighing.verdict, now, breaches)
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


def violations_of(policy: Policy, breaches: list[Breach], cause: Cause = "broken", part: str = "") -> Violations:
    """Rules that say the same share a machine, so one breach can be several violations."""
    if not breaches:
        return ()
    found = []
    for breach in breaches:
        bindings = breach.bindings()[:_MAX_VALUES]
        for rule in policy.rules_by_machine[breach.machine.name]:
            mode = policy.mode_of(rule)
            if cause != "conflict" or mode in modes.FIRM_MODES:
                values = tuple(map(policy.definitions[rule.id].shown, bindings))
                found.append(Violation(rule.id, mode, cause, values, rule, part))
    return one_per_rule(found)


def _violations_in(policy: Policy, trial: Trial, attempt: Attempt, terms: Terms) -> Violations:
    if not any(trial):
        return terms.overdue
    found = violations_of(policy, trial.breaches)
    for command, breach in trial.in_line:
        assert attempt.line is not None
        found += violations_of(policy, [breach], part=attempt.line.texts[command])
    found = tuple(each._replace(mode="ask") if each.rule in terms.doubtful else each for each in found)
    return one_per_rule(found + violations_of(policy, trial.conflict, "conflict") + terms.overdue)


def _with_waiver(running: RunningCall, verdict: Verdict, attempt: Attempt) -> RunningCall:
    if not (verdict.violations or verdict.obstacle):
        return running
    rules = [violation.rule for violation in verdict.violations]
    if verdict.obstacle == "unreadable":
        rules.append(modes.UNREADABLE)
    return running._replace(waiver=Waiver(argument_digests(attempt.arguments), tuple(rules)))


def let_through(refusal: Verdict, call: int = 0) -> Verdict:
    """What a refusal becomes in shadow. A call that could not be recorded gets a negative number."""
    if refusal.subject == "call" and not call:
        call = -1 - int.from_bytes(os.urandom(6))
    return refusal._replace(action="allow", would=refusal.action, call=call)
