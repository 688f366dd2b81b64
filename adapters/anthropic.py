"""Run the `tool_use` blocks of an Anthropic message, given as an SDK object or a dict."""

from typing import Any

from agentltl_guard.errors import InputError
from agentltl_guard.runtime.session import Session

from .dialogue import field
from .dispatch import BaseDispatcher, Message, Reply, ToolCall


class Dispatcher(BaseDispatcher):
    def tools(self, session: Session | None = None) -> list[Any]:
        """For the request's `tools`. With a session, without those that are certain to be refused."""
        offered = self._offered(session)
        return [{"name": f.name, "description": f.description, "input_schema": f.schema} for f in offered] + self.hosted

    def _read(self, reply: Any) -> Reply:
        content, stop_reason = field(reply, "content"), field(reply, "stop_reason")
        if field(reply, "role") != "assistant" or not isinstance(content, list | str):
            raise InputError("Expected a whole message from the assistant.")
        calls, hosted = [], []
        for block in content if isinstance(content, list) else ():
            kind, name = field(block, "type") or "", field(block, "name")
            if kind == "tool_use":
                qualified = f"{field(block, 'toolset_name')}.{name}"
                is_cut_off = stop_reason == "max_tokens" and block is content[-1]  # what was parsed is only a part
                arguments = "{" if is_cut_off else field(block, "input")
                calls.append(
                    ToolCall(field(block, "id"), kind, qualified if qualified in self.functions else name, arguments)
                )
            elif kind.endswith("_tool_use"):
                hosted.append(name)
        return Reply(calls, hosted, goes_on=stop_reason == "pause_turn")

    def _write(self, calls: list[ToolCall]) -> list[Message]:
        blocks = [
            {"type": "tool_result", "tool_use_id": c.id, "content": c.answer, "is_error": c.failed} for c in calls
        ]
        return [{"role": "user", "content": blocks}]
