"""The questions that one session has put to people, and their answers. Nothing here needs the policy."""

import json
from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

from agentltl_guard.automata.keys import Key
from agentltl_guard.errors import SessionError
from agentltl_guard.runtime.attempts import fingerprint_of
from agentltl_guard.runtime.encoding import to_json
from agentltl_guard.runtime.verdict import Subject
from agentltl_guard.values import as_arguments

QUESTIONS: Key = ("approvals",)
MAX_QUESTIONS = 256  # forgetting the oldest only means that a person is asked once more


class ApprovalError(SessionError):
    """An approval cannot be answered: it has lapsed, it has had its answer, or its session has moved on."""


class Answer(NamedTuple):
    """What an approver may return in place of True or False.

    >>> Answer(False, by="dana", note="Offer a voucher instead.").approved
    False

    A `note` with a no reaches the model. `arguments` approves the call with these arguments instead of its own.
    """

    approved: bool
    by: str | None = None
    note: str = ""
    arguments: Mapping[str, Any] | None = None


class Question(NamedTuple):
    """The fields are stored in this order."""

    id: str
    fingerprint: str  # of the event that was asked about
    rules: tuple[str, ...]  # those that a yes waives
    asked_at: float
    expires_at: float
    status: Literal["waiting", "approved", "declined"] = "waiting"
    subject: Subject = "call"
    tool: str = ""
    arguments: str = "{}"  # as JSON
    prompt: str = ""
    by: str | None = None
    note: str = ""
    edited: str | None = None  # the arguments that were approved instead, as JSON
    edited_fingerprint: str | None = None

    def permits(self, fingerprint: str) -> bool:
        return self.status == "approved" and fingerprint == (self.edited_fingerprint or self.fingerprint)


Questions = tuple[Question, ...]


def stored_questions(cells: Mapping[Key, Any]) -> Questions:
    return tuple(Question(*fields) for fields in cells.get(QUESTIONS) or ())


def unexpired(questions: Questions, now: float) -> Questions:
    return tuple(question for question in questions if now < question.expires_at)


def with_question(questions: Questions, question: Question) -> Questions:
    return (*without(questions, question.id), question)[-MAX_QUESTIONS:]


def without(questions: Questions, id: str) -> Questions:
    return tuple(question for question in questions if question.id != id)


def waiting_question(questions: Questions, id: str, now: float) -> Question:
    """Raises ApprovalError unless the question can still be answered."""
    question = next((question for question in questions if question.id == id), None)
    if question is None:
        raise not_waiting(id)
    if question.status != "waiting":
        raise ApprovalError(f"Approval {id!r} has already been {question.status}.")
    if now >= question.expires_at:
        raise ApprovalError(f"Approval {id!r} has lapsed. It is asked anew if the agent makes the call again.")
    return question


def not_waiting(id: str) -> ApprovalError:
    return ApprovalError(
        f"No approval {id!r} is waiting. It has lapsed or been answered, or its session has gone on without it."
    )


def answered(question: Question, answer: Answer, now: float) -> Question:
    """The answer holds for as long as the question could wait."""
    question = question._replace(
        status="approved" if answer.approved else "declined",
        by=None if answer.by is None else str(answer.by),
        note=str(answer.note or ""),
        expires_at=now + question.expires_at - question.asked_at,
    )
    if answer.arguments is None or not answer.approved:
        return question
    if question.subject != "call":
        raise ApprovalError("Only a call has arguments to edit.")
    edited = to_json(as_arguments(answer.arguments))
    fingerprint = fingerprint_of("call", question.tool, json.loads(edited))
    if fingerprint == question.fingerprint:
        return question
    return question._replace(edited=edited, edited_fingerprint=fingerprint)
