"""Run the `tool_use` blocks of an Anthropic message, given as an SDK object or a dict."""

from typing import Any

from agentltl_guard.errors import InputError
from agentltl_guard.integration import is_cut_off
from agentltl_guard.runtime.session import Session

from .dispatch import BaseDispatcher, Job, Message, Reply, Requested
from .histories import fields, text_of

_PAUSES = ("pause_turn", "compaction", "server_timeout")


class Dispatcher(BaseDispatcher):
    """Runs your functions for a message from the Messages API, under a guard.

    dispatcher = Dispatcher(guard, [run_tests, deploy])
    reply = client.messages.create(messages=messages, tools=dispatcher.tools(), ...)
    answers = dispatcher.dispatch(reply, messages, session=guard.session("chat-1"))
    """

    def tools(self, session: Session | None = None) -> list[Any]:
        """For the request's `tools`. With a session, without those that are certain to be refused."""
        offered = self._offered(session)
        return [{"name": f.name, "description": f.description, "input_schema": f.schema} for f in offered] + self.hosted

    def _read(self, reply: Any) -> Reply:
        message = fields(reply)
        content, stop = message.get("content"), message.get("stop_reason")
        if message.get("role") != "assistant" or not isinstance(content, list | str):
            raise InputError("Expected a whole message from the assistant.")
        calls, hosted = [], []
        for block in map(fields, content if isinstance(content, list) else ()):
            kind = block.get("type") or ""
            if kind == "tool_use":
                calls.append(Requested(block["id"], kind, block["name"], block.get("input"), block.get("toolset_name")))
            elif kind.endswith("_tool_use"):
                hosted.append(block["name"])
        is_whole = not (_is_unfinished_stream(reply) if stop is None else is_cut_off(stop))
        return Reply(text_of(content), calls, hosted, is_whole, "paused" if stop in _PAUSES else "stopped")

    def _write(self, jobs: list[Job]) -> list[Message]:
        blocks = [
            {"type": "tool_result", "tool_use_id": job.requested.id, "content": job.answer, "is_error": job.failed}
            for job in jobs
        ]
        return [{"role": "user", "content": blocks}]


def _is_unfinished_stream(reply: Any) -> bool:
    """Its `stop_reason` is null. A message that was written by hand, or saved as history, leaves that out."""
    return "stop_reason" in (reply if isinstance(reply, dict) else getattr(reply, "model_fields_set", ()))
