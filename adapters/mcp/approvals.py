"""`ask` as an elicitation: put at once, or in the current revision handed back for the client to repeat the call."""

import secrets
import time
from collections.abc import Mapping
from typing import Any, NamedTuple

from agentltl_guard.runtime.decision import Decision
from agentltl_guard.runtime.session import Session

from .wire import PATIENCE, Json, mapping

ROUND_FIELDS = ("requestState", "inputResponses")
_KEY = "agentltl_guard_approval"
_MAX_OPEN = 1_000


def question(decision: Decision) -> Json:
    """The values are shown whole and escaped: nobody should approve what they cannot see."""
    reasons = [f"Rule {each.rule!r}. {each.definition.why}".strip() for each in decision.violations]
    lines = [f"Allow this call of {decision.tool!r}, once?", repr(dict(decision.arguments)), *reasons, decision.reason]
    field = {"type": "boolean", "title": "Allow this call"}
    schema = {"type": "object", "properties": {"approve": field}, "required": ["approve"]}
    return {"mode": "form", "message": "\n".join(filter(None, lines)), "requestedSchema": schema}


def is_yes(answer: Mapping[str, Any]) -> bool:
    return answer.get("action") == "accept" and mapping(answer.get("content")).get("approve") is True


class Asked(NamedTuple):
    session: Session
    decision: Decision
    params: Mapping[str, Any]
    when: float


class OpenQuestions:
    """Answers can arrive unprompted, so one counts only with the token of its question, for that call, once."""

    def __init__(self) -> None:
        self._asked: dict[str, Asked] = {}

    def pose(self, session: Session, decision: Decision, params: Mapping[str, Any]) -> Json:
        token = f"{_KEY}:{secrets.token_urlsafe()}"
        self._asked[token] = Asked(session, decision, params, time.monotonic())
        if len(self._asked) > _MAX_OPEN:
            del self._asked[next(iter(self._asked))]
        requests = {_KEY: {"method": "elicitation/create", "params": question(decision)}}
        return {"resultType": "input_required", "inputRequests": requests, "requestState": token}

    def take(self, session: Session, params: Mapping[str, Any]) -> tuple[Mapping[str, Any], Decision | None, bool]:
        """The request as it would be without our round; the decision that it answers, if any; whether with a yes."""
        token = params.get("requestState")
        if not (isinstance(token, str) and token.startswith(_KEY)):
            return params, None, False
        bare = {name: value for name, value in params.items() if name not in ROUND_FIELDS}
        asked = self._asked.pop(token, None)
        if asked is None or asked.session is not session or time.monotonic() > asked.when + PATIENCE:
            return bare, None, False
        if any(asked.params.get(name) != params.get(name) for name in ("name", "arguments")):
            return bare, None, False
        own_round = {name: asked.params[name] for name in ROUND_FIELDS if name in asked.params}
        return bare | own_round, asked.decision, is_yes(mapping(mapping(params.get("inputResponses")).get(_KEY)))
