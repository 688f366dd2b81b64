"""What the server middleware, the client middleware and the proxy all do with a request."""

import asyncio
from collections.abc import Mapping
from typing import Any
from weakref import WeakValueDictionary

from agentltl_guard.errors import GuardError
from agentltl_guard.runtime.decision import Decision, Refused
from agentltl_guard.runtime.session import Session
from agentltl_guard.runtime.wrappers import Passage, enter

from .approvals import OpenQuestions, is_yes, question
from .catalog import Catalog
from .outcomes import TASK_METHODS, Outcomes
from .wire import PATIENCE, RESERVED, Json, Request, refusal, shows_forms

WATCHED = frozenset(["tools/call", "tools/list", *TASK_METHODS])


class Gate:
    """Stands before the tools of one server."""

    def __init__(self, catalog: Catalog) -> None:
        self.guard, self.catalog = catalog.guard, catalog
        self._questions, self._outcomes = OpenQuestions(), Outcomes()
        self._queues: WeakValueDictionary[Session, asyncio.Lock] = WeakValueDictionary()

    async def handle(self, request: Request) -> Json:
        """The result of a request whose method is in `WATCHED`."""
        if request.method in TASK_METHODS:
            return await self._outcomes.poll(request)
        if request.method == "tools/list":
            self.catalog.learn(page := await request.forward(request.params))
            return page
        try:
            session = request.session()
            params, asked, approved = self._questions.take(session, request.params)
            admitted = await self._admit(request, session, params, asked, approved)
        except GuardError as error:
            return refusal(request, str(error))
        return await self._outcomes.run(request, params, admitted) if isinstance(admitted, Passage) else admitted

    async def _admit(
        self, request: Request, session: Session, params: Mapping[str, Any], asked: Decision | None, approved: bool
    ) -> Passage | Json:
        """The admitted call, or the result to answer with."""
        tool, given = params.get("name"), params.get("arguments")
        if not isinstance(tool, str) or not isinstance(given, dict | None):
            return refusal(request, "A call needs a `name` that is text, and `arguments` that are an object.")
        # Calls are judged in the order of arrival, even where the first must wait for a listing or a store.
        async with self._queues.setdefault(session, asyncio.Lock()):
            arguments = await self.catalog.arguments(request, tool, given or {})
            if asked is None:
                paused = await self._outcomes.resumed(session, params)
                passage = await session.offload(self._begin, session, tool, arguments, paused)
        if asked is None:
            asked = passage.decision
            if asked.allowed:
                return passage
            if asked.action != "ask" or self.guard.approver is not None:
                return refusal(request, asked.message)
            answer = await _elicit(request, asked)
            if answer is None:
                can_show = request.is_stateless and shows_forms(request.meta.get(f"{RESERVED}clientCapabilities"))
                return self._questions.pose(session, asked, params) if can_show else refusal(request, asked.message)
            approved = is_yes(answer)
        if not approved:
            return refusal(request, f"{asked.message}\nThe user was asked, and did not approve.")
        decision = await session.offload(_begin_approved, session, asked, arguments)
        return Passage(session, decision, (self,)) if decision.allowed else refusal(request, decision.message)

    def _begin(self, session: Session, tool: str, arguments: Mapping[str, Any], paused: Passage | None) -> Passage:
        if paused is not None and any(each.call == paused.decision.call for each in session.running()):
            return Passage(session, session.claim(paused.decision, arguments), (self,))
        try:
            return enter(self.guard, session, tool, arguments, self, True)
        except Refused as refused:
            return Passage(session, refused.decision)


def _begin_approved(session: Session, asked: Decision, arguments: Mapping[str, Any]) -> Decision:
    session.approve(asked)
    return session.begin(asked.tool, arguments, hold=True, retry=True)


async def _elicit(request: Request, decision: Decision) -> Mapping[str, Any] | None:
    try:
        async with asyncio.timeout(PATIENCE):
            return await request.elicit(question(decision))
    except Exception:  # whatever went wrong, nobody has said yes
        return {}
