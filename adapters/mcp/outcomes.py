"""How an admitted call ends: at its reply, after more rounds of input, or when its task is done."""

import json
import time
from collections.abc import Mapping
from typing import Any, NamedTuple

from agentltl_guard.integration import Execution, Integration, StructuredResult, ToolCall
from agentltl_guard.runtime.session import Session

from .wire import ANSWER_SECONDS, HEADER_MISMATCH, ROUND_FIELDS, UNSUPPORTED_VERSION, Json, Request, mapping


class Undelivered(Exception):
    """The request did not reach the server's tools."""


class _Paused(NamedTuple):
    """A call whose tool has asked the client for input."""

    execution: Execution
    round: str  # what the request that brings the input will look like
    paused_at: float


class Outcomes:
    def __init__(self, integration: Integration) -> None:
        self._offload = integration.offload
        self.paused: list[_Paused] = []
        self._tasks: dict[str, Execution] = {}

    async def run(self, request: Request, params: Mapping[str, Any], execution: Execution) -> Json:
        try:
            with execution:
                result = await request.forward(params)
        except BaseException as error:
            await self._interrupted(request, execution, error)
            raise
        if execution.is_over:  # a decorated tool has taken it over, and ended it
            return result
        kind = result.get("resultType") or "complete"
        task = (result if kind == "task" else mapping(result.get("task"))).get("taskId")
        if kind == "input_required":
            round = _round(request.params, result.get("requestState"))
            self.paused.append(_Paused(execution, round, time.monotonic()))
        elif isinstance(task, str) and task not in self._tasks:
            self._tasks[task] = execution
        elif kind == "complete" and task is None:
            await self._end(execution, result)
        else:
            await self._offload(execution.outcome_unknown)
        return result

    async def resumed(self, session: Session, params: Mapping[str, Any], call: ToolCall) -> Execution | None:
        """The call that this request brings input for, judged again. Each round resumes once. Raises `Refused`."""
        while self.paused and time.monotonic() > self.paused[0].paused_at + ANSWER_SECONDS:
            await self._offload(self.paused.pop(0).execution.outcome_unknown)
        if self.paused and any(params.get(name) is not None for name in ROUND_FIELDS):
            round = _round(params, params.get("requestState"))
            for index, paused in enumerate(self.paused):
                if paused.execution.session is session and paused.round == round:
                    del self.paused[index]
                    is_running = await self._offload(paused.execution.resume, call.arguments)
                    return paused.execution if is_running else None
        return None

    async def poll(self, request: Request) -> Json:
        """Pass on a request about a task, and end its call if the reply shows how it went."""
        reply = await request.forward(request.params)
        status = reply.get("status")
        result = reply if request.method == "tasks/result" else reply.get("result")
        is_done = request.method == "tasks/result" or (status == "completed" and isinstance(result, dict))
        if is_done or status in ("failed", "cancelled"):
            execution = self._tasks.pop(str(request.params.get("taskId")), None)
            if execution is not None and status == "cancelled":
                await self._offload(execution.outcome_unknown)
            elif execution is not None:
                await self._end(execution, {"isError": True} if status == "failed" else mapping(result))
        return reply

    async def _end(self, execution: Execution, result: Mapping[str, Any]) -> None:
        error = "The tool reported an error." if result.get("isError") else None
        await self._offload(
            execution.end, StructuredResult(result.get("content"), result.get("structuredContent")), error
        )

    async def _interrupted(self, request: Request, execution: Execution, error: BaseException) -> None:
        if isinstance(error, Undelivered) or getattr(error, "code", None) in (HEADER_MISMATCH, UNSUPPORTED_VERSION):
            await self._offload(execution.never_ran)
        elif request.is_failure(error):
            await self._offload(execution.end, None, error)
        else:
            execution.outcome_unknown()  # a cancelled task cannot wait


def _round(params: Mapping[str, Any], state: Any) -> str:
    return json.dumps([params.get("name"), params.get("arguments") or {}, state], sort_keys=True)
