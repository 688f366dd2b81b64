"""`ask` as an elicitation: put at once, or in the current revision handed back for the client to repeat the call."""

import secrets
import time
from collections.abc import Mapping
from typing import Any, NamedTuple

from agentltl_guard.integration import Answer
from agentltl_guard.runtime.decision import Decision
from agentltl_guard.runtime.session import Session

from .wire import ANSWER_SECONDS, ROUND_FIELDS, Json, mapping

_KEY = "agentltl_guard_approval"
_MAX_OPEN = 1_000
_FIELDS = {
    "approve": {"type": "boolean", "title": "Allow this call"},
    "note": {"type": "string", "title": "If not, what should the agent know?"},
}


def form_for(asked: Decision) -> Json:
    """The arguments are shown whole and escaped: nobody should approve what they cannot see."""
    message = f"{asked.prompt}\nArguments: {dict(asked.arguments)!r}" if asked.arguments else asked.prompt
    schema = {"type": "object", "properties": _FIELDS, "required": ["approve"]}
    return {"mode": "form", "message": message, "requestedSchema": schema}


def answer_in(result: Mapping[str, Any]) -> Answer:
    content = mapping(result.get("content"))
    is_yes = result.get("action") == "accept" and content.get("approve") is True
    return Answer(is_yes, note=note if isinstance(note := content.get("note"), str) else "")


class Answered(NamedTuple):
    asked: Decision
    answer: Answer


class _Open(NamedTuple):
    session: Session
    asked: Decision
    params: Mapping[str, Any]
    posed_at: float

    def is_answered_by(self, session: Session, params: Mapping[str, Any]) -> bool:
        is_same_call = all(self.params.get(name) == params.get(name) for name in ("name", "arguments"))
        return is_same_call and session is self.session and time.monotonic() <= self.posed_at + ANSWER_SECONDS


class OpenQuestions:
    """Answers can arrive unprompted, so one counts only with the token of its question, for that call, once."""

    def __init__(self) -> None:
        self._open: dict[str, _Open] = {}

    def pose(self, session: Session, asked: Decision, params: Mapping[str, Any]) -> Json:
        token = f"{_KEY}:{secrets.token_urlsafe()}"
        self._open[token] = _Open(session, asked, params, time.monotonic())
        if len(self._open) > _MAX_OPEN:
            del self._open[next(iter(self._open))]
        requests = {_KEY: {"method": "elicitation/create", "params": form_for(asked)}}
        return {"resultType": "input_required", "inputRequests": requests, "requestState": token}

    def take(self, session: Session, params: Mapping[str, Any]) -> tuple[Mapping[str, Any], Answered | None]:
        """The request as it would be without the guard's round of input, and the answer that it brings, if any."""
        token = params.get("requestState")
        if not (isinstance(token, str) and token.startswith(_KEY)):
            return params, None
        bare = {name: value for name, value in params.items() if name not in ROUND_FIELDS}
        question = self._open.pop(token, None)
        if question is None or not question.is_answered_by(session, params):
            return bare, None
        tools_own_round = {name: question.params[name] for name in ROUND_FIELDS if name in question.params}
        answer = answer_in(mapping(mapping(params.get("inputResponses")).get(_KEY)))
        return bare | tools_own_round, Answered(question.asked, answer)
