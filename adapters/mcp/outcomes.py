"""How an admitted call ends: at its reply, after more rounds of input, or when its task is done."""

import json
import time
from collections.abc import Mapping
from typing import Any, NamedTuple

from agentltl_guard.runtime.session import Session
from agentltl_guard.runtime.wrappers import Passage

from . import wire
from .approvals import ROUND_FIELDS
from .wire import Json, Request, ToolResult, mapping

TASK_METHODS = ("tasks/get", "tasks/result", "tasks/cancel")
_NEVER_RAN = (wire.HEADER_MISMATCH, wire.UNSUPPORTED_VERSION)


class Undelivered(Exception):
    """The request did not reach the server's tools."""


class Paused(NamedTuple):
    passage: Passage
    round: str
    when: float


class Outcomes:
    def __init__(self) -> None:
        self._paused: list[Paused] = []
        self._tasks: dict[str, Passage] = {}

    async def run(self, request: Request, params: Mapping[str, Any], passage: Passage) -> Json:
        session = passage.session
        token = session.guard.passage.set(passage)
        try:
            result = await request.forward(params)
        except BaseException as error:
            await _interrupted(request, passage, error)
            raise
        finally:
            session.guard.passage.reset(token)
        kind = result.get("resultType") or "complete"
        task = (result if kind == "task" else mapping(result.get("task"))).get("taskId")
        if passage.taken:  # by a decorated tool, which has ended it
            return result
        if kind == "input_required":
            self._paused.append(Paused(passage, _round(params, result.get("requestState")), time.monotonic()))
        elif isinstance(task, str) and task not in self._tasks:
            self._tasks[task] = passage
        elif kind == "complete" and task is None:
            await _end(passage, result)
        else:
            await session.offload(session.settle, passage.decision)
        return result

    async def resumed(self, session: Session, params: Mapping[str, Any]) -> Passage | None:
        """The call that this request goes on with, since the server had asked for input. Each round resumes once."""
        while self._paused and time.monotonic() > self._paused[0].when + wire.PATIENCE:
            abandoned = self._paused.pop(0).passage
            await abandoned.session.offload(abandoned.session.settle, abandoned.decision)
        if self._paused and any(params.get(name) is not None for name in ROUND_FIELDS):
            round = _round(params, params.get("requestState"))
            for index, paused in enumerate(self._paused):
                if paused.passage.session is session and paused.round == round:
                    return self._paused.pop(index).passage
        return None

    async def poll(self, request: Request) -> Json:
        reply = await request.forward(request.params)
        result = reply if request.method == "tasks/result" else reply.get("result")
        has_failed = reply.get("status") in ("failed", "cancelled")
        is_done = request.method == "tasks/result" or (reply.get("status") == "completed" and isinstance(result, dict))
        if (has_failed or is_done) and (passage := self._tasks.pop(str(request.params.get("taskId")), None)):
            if reply.get("status") == "cancelled":
                await passage.session.offload(passage.session.settle, passage.decision)
            else:
                await _end(passage, {"isError": True} if has_failed else mapping(result))
        return reply


def _round(params: Mapping[str, Any], state: Any) -> str:
    return json.dumps([params.get("name"), params.get("arguments") or {}, state], sort_keys=True)


async def _end(passage: Passage, result: Mapping[str, Any]) -> None:
    read = ToolResult(result.get("content"), result.get("structuredContent"))
    await passage.session.offload(passage.end, read, "The tool reported an error." if result.get("isError") else None)


async def _interrupted(request: Request, passage: Passage, error: BaseException) -> None:
    session = passage.session
    if passage.taken:
        return
    if isinstance(error, Undelivered) or getattr(error, "code", None) in _NEVER_RAN:
        await session.offload(session.release, passage.decision)
    elif request.is_failure(error):
        await session.offload(passage.end, None, error)
    else:
        session.settle(passage.decision)  # a cancelled task cannot wait
