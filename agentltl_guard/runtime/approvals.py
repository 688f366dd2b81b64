"""Approvals that wait for a person, as any worker can find and answer them."""

import json
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

from agentltl_guard.runtime import calls, modes
from agentltl_guard.runtime.questions import (
    QUESTIONS,
    Answer,
    Question,
    Questions,
    answered,
    not_waiting,
    stored_questions,
    unexpired,
    waiting_question,
    with_question,
)
from agentltl_guard.runtime.state import SessionState
from agentltl_guard.runtime.verdict import Subject, Verdict

if TYPE_CHECKING:
    from agentltl_guard.stores.store import Store

# The questions themselves are kept with their sessions. This scope only says where, with a cell for each.
_INDEX = "approvals"
_TIDY_EVERY = 64  # entries


class Approval(NamedTuple):
    """A call, or a state or finish, that waits for a person. `guard.pending()` lists them."""

    id: str  # for `guard.approve` and `guard.decline`
    session: str | None
    subject: Subject
    tool: str  # or the name of the state or outcome
    arguments: dict[str, Any]
    rules: list[str]
    prompt: str  # the question, in words for the person
    asked_at: float
    expires_at: float

    def to_json(self) -> dict[str, Any]:
        """The same fields as JSON data. Times are seconds since 1970."""
        return self._asdict()


class _IndexEntry(NamedTuple):
    session: str
    expires_at: float


def waiting(questions: Questions, session: str | None, now: float) -> list[Approval]:
    return [
        Approval(
            id=question.id,
            session=session,
            subject=question.subject,
            tool=question.tool,
            arguments=json.loads(question.arguments),
            rules=[rule for rule in question.rules if rule != modes.UNREADABLE],
            prompt=question.prompt,
            asked_at=question.asked_at,
            expires_at=question.expires_at,
        )
        for question in unexpired(questions, now)
        if question.status == "waiting"
    ]


def answer(state: SessionState, asked: Verdict | str, reply: Answer) -> Question:
    """Answer a question, given by its id or by the verdict that raised it. Raises ApprovalError if it is too late."""
    # A verdict from `check` has raised no question yet.
    id = asked if isinstance(asked, str) else asked.approval or modes.question_for(state, asked).id
    now = state.options.clock()
    question = answered(waiting_question(state.questions, id, now), reply, now)
    state.questions = with_question(state.questions, question)
    return question


def grant(state: SessionState, tool: str, arguments: Any) -> None:
    """Replay an approval from a log. It covers whichever rules a person could waive for that call now."""
    verdict = calls.check(state, tool, arguments)._verdict
    rules = (*(violation.rule for violation in verdict.violations), *verdict.approvable)
    answer(state, verdict._replace(approvable=rules, approval=None), Answer(True))


def add_to_index(store: "Store", id: str, session: str, now: float, expires_at: float) -> None:
    def add(index: Any) -> None:
        if ("approval", id) in index:
            return
        index["approval", id] = _IndexEntry(session, expires_at)
        if len(index) % _TIDY_EVERY == 0:
            for key, fields in index.items():
                if _IndexEntry(*fields).expires_at <= now:
                    del index[key]

    store.transact(_INDEX, add)


def waiting_in_store(store: "Store", now: float) -> list[Approval]:
    """Oldest first."""
    entries = store.read(_INDEX, lambda index: [_IndexEntry(*fields) for _, fields in index.items()])
    sessions = {entry.session for entry in entries if now < entry.expires_at}
    found = (waiting(store.read(_scope(session), stored_questions), session, now) for session in sessions)
    return sorted((approval for some in found for approval in some), key=lambda approval: approval.asked_at)


def answer_in_store(store: "Store", id: str, reply: Answer, now: float) -> tuple[str, Question]:
    """Returns the id of the session, and the question with its answer. It needs no policy."""
    fields = store.read(_INDEX, lambda index: index.get(("approval", id)))
    if fields is None:
        raise not_waiting(id)
    session = _IndexEntry(*fields).session
    return session, store.transact(_scope(session), partial(_answer_in_cells, id, reply, now))


def _answer_in_cells(id: str, reply: Answer, now: float, cells: Any) -> Question:
    questions = stored_questions(cells)
    question = answered(waiting_question(questions, id, now), reply, now)
    cells[QUESTIONS] = with_question(questions, question)
    return question


def _scope(session: str) -> str:
    from agentltl_guard.stores.store import scope_name

    return scope_name("session", session)
