"""How a tool of Strands has ended, and what the model is told of it."""

from copy import copy
from typing import Any

from strands.middleware import ToolResultEvent
from strands.tools.decorator import DecoratedFunctionTool
from strands.types.tools import AgentTool, ToolUse

from agentltl_guard.integration import Outcome, StructuredResult, hides_failure, with_note


class Watch:
    """One run of a `tool`. Strands passes on only the text of what a function returns, so this keeps the object."""

    def __init__(self, tool: AgentTool) -> None:
        self.tool = tool
        self._returned: Any = None
        if isinstance(tool, DecoratedFunctionTool):
            self.tool, self._to_event = copy(tool), tool._wrap_tool_result
            vars(self.tool)["_wrap_tool_result"] = self._keep

    def _keep(self, id: str, returned: Any, exception: Exception | None = None) -> ToolResultEvent:
        event = self._to_event(id, returned, exception)
        if returned is not event.tool_result:
            self._returned = returned
            if hides_failure(returned, _text_of(event)):
                event.tool_result["status"] = "error"
        return event

    def outcome(self, event: ToolResultEvent) -> Outcome:
        result: Any = event.tool_result
        if result["status"] != "success":
            return Outcome(error=event.exception or _text_of(event) or True)
        if self._returned is not None:
            return Outcome(self._returned)
        as_json = next((block["json"] for block in result["content"] if "json" in block), _text_of(event))
        return Outcome(StructuredResult(as_json, result.get("structuredContent")))


def refusal(use: ToolUse, text: str) -> ToolResultEvent:
    return ToolResultEvent({"toolUseId": use["toolUseId"], "status": "error", "content": [{"text": text}]})


def add_note(event: ToolResultEvent, note: str) -> None:
    others = [block for block in event.tool_result["content"] if "text" not in block]
    event.tool_result["content"] = [*others, {"text": with_note(_text_of(event), note)}]


def _text_of(event: ToolResultEvent) -> str:
    return "\n".join(block["text"] for block in event.tool_result["content"] if "text" in block)
