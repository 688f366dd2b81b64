"""What the server middleware, the client middleware and the proxy all do with a request."""

import asyncio
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, nullcontext
from functools import partial
from typing import Any, NamedTuple
from weakref import WeakValueDictionary

from agentltl_guard.errors import GuardError, InputError
from agentltl_guard.integration import AgentRun, Answer, Execution, ToolCall
from agentltl_guard.logs import log
from agentltl_guard.runtime.decision import Decision, Refused
from agentltl_guard.runtime.session import Session

from .approvals import OpenQuestions, answer_in, form_for
from .catalog import Catalog
from .outcomes import Outcomes
from .refusals import Refusals
from .wire import ANSWER_SECONDS, RESERVED, TASK_METHODS, Json, Request, shows_forms

WATCHED = frozenset(["tools/call", "tools/list", *TASK_METHODS])
_NO_LINE = nullcontext()


class _Admitted(NamedTuple):
    execution: Execution
    params: Mapping[str, Any]  # without the guard's own round of input


class Gate:
    """Stands before the tools of one server."""

    def __init__(self, catalog: Catalog, *, hide_banned: bool = False) -> None:
        self.catalog, self.integration, self._hides_banned = catalog, catalog.integration, hide_banned
        self._questions, self._outcomes, self._refusals = OpenQuestions(), Outcomes(self.integration), Refusals()
        self._lines: WeakValueDictionary[Session, asyncio.Lock] = WeakValueDictionary()
        self._last_run: AgentRun | None = None
        self._in_line = 0  # how many calls are in any of them

    def run_in(self, session: Session, context: Any) -> AgentRun:
        """MCP has no turns, so the run of the last call serves for the next one in the same session."""
        run = self._last_run
        if run is None or run.session is not session or context is not None:
            run = self._last_run = self.integration.run(session, context=context, can_pause=False)
        return run

    async def handle(self, request: Request) -> Json:
        """The result of a request whose method is in `WATCHED`."""
        if request.method == "tools/list":
            return await self._list(request)
        if request.method != "tools/call":
            return self._refusals.poll(request) or await self._outcomes.poll(request)
        try:
            admitted = await self._admit(request)
        except GuardError as error:
            if not self.integration.guard.shadow:
                return self._refusals.result(request, str(error))
            log("warning", "call not judged", error=str(error))
            return await request.forward(request.params)
        if not isinstance(admitted, _Admitted):
            return admitted
        execution, params = admitted
        if execution.edited is None:
            return await self._outcomes.run(request, params, execution)
        result = await self._outcomes.run(request, {**params, "arguments": execution.edited}, execution)
        if "content" not in result:
            return result
        request.replace_reply()
        return {**result, "content": [*result["content"], {"type": "text", "text": execution.edit_note}]}

    async def _list(self, request: Request) -> Json:
        page = await request.forward(request.params)
        self.catalog.learn(page)
        shown = self.catalog.without_banned(page) if self._hides_banned else page
        if shown is not page:
            request.replace_reply()
        return shown

    async def _admit(self, request: Request) -> _Admitted | Json:
        """The admitted call, or a question for the user to answer it with. Raises `Refused`."""
        run = request.run()
        params, answered = self._questions.take(run.session, request.params)
        tool, given = params.get("name"), params.get("arguments")
        if not isinstance(tool, str) or not (given is None or isinstance(given, dict)):
            raise InputError("A call needs a `name` that is text, and `arguments` that are an object.")

        def bind(name: str, edited: Mapping[str, Any]) -> Any:
            return self.catalog.bind(tool, edited)

        # Calls are judged in the order of arrival, even where the first must wait for a listing or a store.
        may_wait = self.integration.may_wait or self._in_line or tool not in self.catalog.tools
        async with self._place_in_line(run.session) if may_wait else _NO_LINE:
            arguments = await self.catalog.arguments(request, tool, given or {})
            call = ToolCall(None, self.catalog.name_for_rules(tool), arguments)
            if answered is None:
                try:
                    resumed = await self._outcomes.resumed(run.session, params, call) if self._outcomes.paused else None
                    return _Admitted(
                        resumed or await self.integration.offload(partial(run.admit, bind=bind), call), params
                    )
                except Refused as refused:
                    if refused.decision.action != "ask" or self.integration.has_approver:
                        raise
                    refusal = refused
        if answered is not None:
            asked, answer = answered
        elif (elicited := await _elicit(request, refusal.decision)) is not None:
            asked, answer = refusal.decision, elicited
        elif request.is_stateless and shows_forms(request.meta.get(f"{RESERVED}clientCapabilities")):
            return self._questions.pose(run.session, refusal.decision, params)
        else:
            raise refusal
        return _Admitted(await self.integration.offload(run.admit_answered, call, asked, answer, bind), params)

    @asynccontextmanager
    async def _place_in_line(self, session: Session) -> AsyncIterator[None]:
        self._in_line += 1
        try:
            async with self._lines.setdefault(session, asyncio.Lock()):
                yield
        finally:
            self._in_line -= 1


async def _elicit(request: Request, asked: Decision) -> Answer | None:
    """None if there is no way to ask the user now."""
    try:
        async with asyncio.timeout(ANSWER_SECONDS):
            result = await request.elicit(form_for(asked))
    except Exception:  # whatever went wrong, nobody has said yes
        result = {}
    return None if result is None else answer_in(result)
