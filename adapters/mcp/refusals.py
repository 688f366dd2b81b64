"""A refusal as the result of a call."""

import secrets
from datetime import UTC, datetime

from agentltl_guard.message_prefix import MESSAGE_PREFIX

from .wire import Json, Request

_MAX_TASKS = 1_000
_TASK_SECONDS = 600


class Refusals:
    """A 2025-11-25 client that asks for a task must get one. So a refusal is then a task that has already failed."""

    def __init__(self) -> None:
        self._tasks: dict[str, Json] = {}

    def result(self, request: Request, text: str) -> Json:
        if not text.startswith(MESSAGE_PREFIX):
            text = f"{MESSAGE_PREFIX} Refused: the tool did not run. {text}"
        if request.is_stateless:
            return {**_error_result(text), "resultType": "complete"}
        if request.params.get("task") is None:
            return _error_result(text)
        # Version 1 of the Python SDK demands the task here, and version 2 the content.
        return {**_error_result(text), "task": self._failed_task(text)}

    def poll(self, request: Request) -> Json | None:
        """The answer to a request about one of those tasks. None if it is about one of the server's."""
        task = self._tasks.get(str(request.params.get("taskId")))
        if task is None or request.method != "tasks/result":
            return task
        related = {"io.modelcontextprotocol/related-task": {"taskId": task["taskId"]}}
        return {**_error_result(task["statusMessage"]), "_meta": related}

    def _failed_task(self, text: str) -> Json:
        id, now = f"agentltl-guard-{secrets.token_hex(16)}", datetime.now(UTC).isoformat()
        task = {"taskId": id, "status": "failed", "statusMessage": text}
        self._tasks[id] = {**task, "createdAt": now, "lastUpdatedAt": now, "ttl": _TASK_SECONDS * 1000}
        if len(self._tasks) > _MAX_TASKS:
            del self._tasks[next(iter(self._tasks))]
        return self._tasks[id]


def _error_result(text: str) -> Json:
    return {"content": [{"type": "text", "text": text}], "isError": True}
