"""A person's answer, given in a framework's own way, as the session's decision."""

from contextlib import suppress

from agentltl_guard.integration.records import ToolCall
from agentltl_guard.runtime.decision import Decision
from agentltl_guard.runtime.questions import Answer, ApprovalError
from agentltl_guard.runtime.session import Session
from agentltl_guard.runtime.verdict import blocked


def decided_by_person(session: Session, call: ToolCall, asked: Decision, answer: Answer) -> Decision:
    """After a yes the call is judged again, and held if it is allowed."""
    if not answer.approved:
        return _declined(session, asked, answer)
    too_late = None
    try:
        session.approve(asked, by=answer.by, note=answer.note, arguments=answer.arguments)
    except ApprovalError as error:
        too_late = error  # unless somebody else has answered it, which `begin` will show
    decision = session.begin(call.tool, call.arguments, call_id=call.id, hold=True, retry=True)
    if decision.action != "ask":
        return decision
    # A resumed run repeats its answers, so a second question here could get the answer to the first.
    with suppress(ApprovalError):
        session.withdraw(decision)
    reason = str(too_late or "The approval did not cover all that now stands against it.")
    return Decision(blocked("call", call.tool, "changed", reason, decision.violations))


def _declined(session: Session, asked: Decision, answer: Answer) -> Decision:
    """A no holds even if the guard no longer sees a reason to ask."""
    if asked.action == "ask":
        with suppress(ApprovalError):
            session.decline(asked, by=answer.by, note=answer.note)
            session.withdraw(asked)  # the model hears the no at once, so its next attempt is a new question
    reason = f"A person declined it: {answer.note}" if answer.note else "A person declined it."
    return Decision(blocked("call", asked.tool, "declined", reason, asked.violations))
