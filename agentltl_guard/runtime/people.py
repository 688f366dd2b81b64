"""Where a live session meets people: its approver, answers from outside, and the user's yes."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

from agentltl_guard.errors import SessionError, StoreError
from agentltl_guard.logs import log
from agentltl_guard.runtime import approvals
from agentltl_guard.runtime.decision import Decision
from agentltl_guard.runtime.questions import Answer, ApprovalError, without
from agentltl_guard.runtime.reporting import Request
from agentltl_guard.runtime.runner import Runner
from agentltl_guard.runtime.state import SessionState
from agentltl_guard.runtime.storage import Step
from agentltl_guard.runtime.waiting import answer_now
from agentltl_guard.values import as_arguments

T = TypeVar("T")


def after_asking(runner: Runner, request: Request, decision: Decision, again: Step[Decision]) -> Decision:
    """Put an `ask` to the approver, if there is one, and then decide `again`. The caller must not hold the lock."""
    if decision.action != "ask":
        return decision
    _make_known(runner, decision)
    approver = runner.shared.approver
    reply = None if approver is None else _reply_of("approver", approver, decision, runner.id)
    if reply is None:
        return decision
    try:
        with suppress(ApprovalError):  # it took too long, or somebody else was quicker
            answer(runner, decision, reply if isinstance(reply, Answer) else Answer(reply))
        if reply is False:  # a bare no holds for this attempt only
            withdraw(runner, decision)
            return decision
    except StoreError as error:
        return runner.undecided(request, error)
    final = runner.decide(request, again)
    if final.action == "ask":
        _make_known(runner, final)
    return final


def _make_known(runner: Runner, asked: Decision) -> None:
    """Let `guard.pending()` find the question."""
    store, options = runner.shared.store, runner.shared.options
    if store is None or runner.id is None or asked.approval is None:
        runner.has_asked = True
        return
    now = options.clock()
    try:
        approvals.add_to_index(store, asked.approval, runner.id, now, now + options.approval_ttl)
    except StoreError as error:  # the call stays refused, and is listed when it is made again
        log("error", "approval not listed", error=str(error), session=runner.id)


def _reply_of(role: str, function: Callable[[T], Any], argument: T, session: str | None) -> Answer | bool | None:
    """Of a function that the application gave us, sync or async. None if it failed."""
    try:
        reply = answer_now(function(argument))
    except Exception as error:
        log("error", f"{role} failed", error=f"{type(error).__name__}: {error}", session=session)
        return None
    return reply if isinstance(reply, Answer) else reply is True


def answer(runner: Runner, asked: Decision | str, reply: Answer) -> None:
    """`asked` is the decision that raised the question, or the question's id."""
    if isinstance(asked, Decision) and asked.action != "ask":
        raise SessionError(f"Only a decision with the action 'ask' can be answered; this one is {asked.action!r}.")
    question = asked._verdict if isinstance(asked, Decision) else asked
    with runner.lock:
        runner.reporter.answered(runner.transact(lambda state: approvals.answer(state, question, reply)))


def withdraw(runner: Runner, asked: Decision | str) -> None:
    id = asked if isinstance(asked, str) else asked.approval or ""

    def forget_question(state: SessionState) -> None:
        state.questions = without(state.questions, id)

    runner.transact(forget_question)


def user_agrees(runner: Runner, data: Any) -> bool | None:
    """What the guard's `confirms` says of a message, or None if it has none. It may be slow, so it gets no lock."""
    confirms = runner.shared.confirms
    if confirms is None:
        return None
    text = as_arguments(data).get("text")
    try:
        is_awaited = runner.read(lambda state: bool(state.confirmations.proposed))
    except StoreError:
        return False
    return is_awaited and isinstance(text, str) and _reply_of("confirms", confirms, text, runner.id) is True
