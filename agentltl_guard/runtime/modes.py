"""What violations lead to: the modes, and the approvals, confirmations, warnings and retries that they remember."""

import json
import os
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

from agentltl_guard.policy.rules import MODES
from agentltl_guard.runtime.attempts import fingerprint_of
from agentltl_guard.runtime.decision import Decision
from agentltl_guard.runtime.encoding import to_json
from agentltl_guard.runtime.questions import Question, unexpired, with_question
from agentltl_guard.runtime.state import SessionState
from agentltl_guard.runtime.verdict import Action, Subject, Verdict, Violation, Violations

FIRM_MODES = ("stop", "block")  # nobody can override these
UNREADABLE = "\0unreadable"  # stands where a rule id would, for a shell line that needs a person because it is unread
ANY_TURN = -1  # for events that belong to no turn
_MAX_WARNED = 256  # forgetting the oldest only means that a call is warned once more


class Weighing(NamedTuple):
    verdict: Verdict
    refusing: Mapping[str, Action] = {}  # the action of each rule that refuses
    overridden: bool = False  # whether an approval, a confirmation or an earlier warning was needed


def weigh(
    state: SessionState, found: Verdict, arguments: Any, turn: int = ANY_TURN, waived: Collection[str] = ()
) -> Weighing:
    """Give an event its action: that of the strongest rule that is not overridden. This changes nothing.

    `found` has the event's violations. `waived` are the rules already overridden for this very call.
    """
    if not (state.options.enforces and (found.violations or found.obstacle)):
        return Weighing(found)
    actions = _actions(state, found, waived)
    fingerprint = fingerprint_of(found.subject, found.tool, arguments)
    questions = unexpired(state.questions, state.options.clock()) if state.questions else ()
    approvals = [question for question in questions if question.permits(fingerprint)]

    approved = {rule for question in approvals for rule in question.rules}
    is_confirmed = fingerprint in state.confirmations.confirmed
    previous_turn = ANY_TURN if turn == ANY_TURN else turn - 1
    was_just_warned = state.warned.get(fingerprint) == previous_turn
    refusing: dict[str, Action] = {}
    by_a_person = []
    for rule, action in actions.items():
        if action in FIRM_MODES:
            refusing[rule] = action
        elif rule in approved or (action == "confirm" and is_confirmed):
            by_a_person.append(rule)
        elif not (action == "warn" and was_just_warned):
            refusing[rule] = action

    verdict = found._replace(
        action=min(refusing.values(), key=MODES.index, default="allow"),  # MODES has the strongest first
        arguments=dict(arguments),
        fingerprint=fingerprint,
        approvable=tuple(rule for rule, action in refusing.items() if action == "ask"),
        approved=tuple(by_a_person),
        answered_by=approvals[-1].by if approvals else None,
    )
    if verdict.action == "ask":
        verdict = _in_light_of_answers(verdict, questions)
    return Weighing(verdict, refusing, overridden=len(refusing) < len(actions))


def _actions(state: SessionState, found: Verdict, waived: Collection[str]) -> dict[str, Action]:
    """What each rule would do if nobody overrode it now. A missed deadline is reported, and refuses nothing."""
    enforced = (each for each in found.violations if each.mode != "log" and each.cause != "overdue")
    actions = {each.rule: _action_of(state, each, found.subject) for each in enforced}
    if found.obstacle == "unreadable":
        actions[UNREADABLE] = "ask"
    return {rule: action for rule, action in actions.items() if action in FIRM_MODES or rule not in waived}


def _action_of(state: SessionState, violation: Violation, subject: Subject) -> Action:
    assert violation.mode != "log"
    rule = violation.definition
    if violation.mode == "retry":
        retries = state.policy.retries if rule.retries is None else rule.retries
        return "ask" if state.retried.get(rule.id, 0) >= retries else "retry"
    if violation.mode == "confirm":
        # A guard that has an approver and has never been told a user's message is not about to hear a yes.
        never_heard = state.options.has_approver and not state.confirmations.heard_user
        if never_heard or not state.options.sees_user:
            return "ask"
        # Ending the turn is how the model puts a question to the user, so that cannot wait for the answer.
        return "warn" if subject == "end_turn" else "confirm"
    return violation.mode


def _in_light_of_answers(verdict: Verdict, questions: tuple[Question, ...]) -> Verdict:
    """Nobody is asked again about what a person has declined, or has approved only with other arguments."""
    for question in questions:
        if question.fingerprint != verdict.fingerprint:
            continue
        refusal = verdict._replace(action="block", approval=question.id, answered_by=question.by)
        if question.status == "declined":
            reason = f"A person declined it{f': {question.note}' if question.note else '.'}"
            return refusal._replace(obstacle="declined", reason=reason)
        if question.edited is not None:
            reason = f"A person approved it with other arguments. Call it with exactly these: {question.edited}"
            return refusal._replace(obstacle="changed", reason=reason, edited=json.loads(question.edited))
    return verdict


def record_refusal(
    state: SessionState, weighing: Weighing, turn: int = ANY_TURN, asked: Collection[str] = ()
) -> Verdict:
    """Remember what the modes need to know next time. `asked` are the questions of other calls of this turn."""
    verdict, refusing = weighing.verdict, weighing.refusing
    if state.options.shadow:  # the model is not told, so it cannot be insisting or retrying
        return verdict
    if "warn" in refusing.values():
        earlier = [pair for pair in state.warned.items() if pair[0] != verdict.fingerprint]
        state.warned = dict([*earlier, (verdict.fingerprint, turn)][-_MAX_WARNED:])
    if verdict.subject in ("call", "state"):
        stop_if_required(state, verdict.violations)
    if verdict.action == "retry":
        again = {rule: state.retried.get(rule, 0) + 1 for rule, action in refusing.items() if action == "retry"}
        state.retried = {**state.retried, **again}
    elif verdict.action == "confirm":
        state.confirmations = state.confirmations.with_proposal(verdict.fingerprint)
    elif verdict.action == "ask":
        return verdict._replace(approval=question_for(state, verdict, asked).id)
    return verdict


def question_for(state: SessionState, verdict: Verdict, asked: Collection[str] = ()) -> Question:
    """An agent that repeats a call while it waits does not add questions. An approver answers each call itself."""
    state.questions = unexpired(state.questions, state.options.clock())
    if not state.options.has_approver:
        for question in state.questions:
            same = question.fingerprint == verdict.fingerprint and question.rules == verdict.approvable
            if same and question.status == "waiting" and question.id not in asked:
                return question
    return _new_question(state, verdict)


def _new_question(state: SessionState, verdict: Verdict) -> Question:
    now = state.options.clock()
    try:
        arguments = to_json(dict(verdict.arguments))
    except (ValueError, RecursionError):  # they contain themselves; the prompt shows what can be shown
        arguments = "{}"
    question = Question(
        id=os.urandom(8).hex(),
        fingerprint=verdict.fingerprint,
        rules=verdict.approvable,
        asked_at=now,
        expires_at=now + state.options.approval_ttl,
        subject=verdict.subject,
        tool=verdict.tool,
        arguments=arguments,
        prompt=Decision(verdict).prompt,
    )
    state.questions = with_question(state.questions, question)
    return question


def record_admission(state: SessionState, verdict: Verdict, arguments: Any) -> None:
    """An event that goes ahead uses up its approval, its confirmation and its warning."""
    if state.questions:
        state.questions = unexpired(state.questions, state.options.clock())
    if not (verdict.fingerprint or is_asked_about(state, verdict.tool)):
        return
    fingerprint = verdict.fingerprint or fingerprint_of(verdict.subject, verdict.tool, arguments)
    if fingerprint in state.warned:
        state.warned = {other: turn for other, turn in state.warned.items() if other != fingerprint}
    state.confirmations = state.confirmations.after_admission(fingerprint)

    questions = state.questions
    # The same call may have been approved twice for the same rules, and can then run twice.
    used = {question.rules: question for question in questions if question.permits(fingerprint)}.values()
    if used:
        state.questions = tuple(question for question in questions if question not in used)
    else:  # it needed no approval after all, so a yes would now let it run a second time
        state.questions = tuple(question for question in questions if question.fingerprint != fingerprint)


def is_asked_about(state: SessionState, tool: str) -> bool:
    return any(question.tool == tool for question in state.questions)


def stop_if_required(state: SessionState, violations: Violations) -> None:
    rules = [violation.rule for violation in violations if violation.mode == "stop"]
    if rules and state.options.enforces and not state.options.shadow:
        state.set_status(stopped=tuple(dict.fromkeys([*state.status.stopped, *rules])))
