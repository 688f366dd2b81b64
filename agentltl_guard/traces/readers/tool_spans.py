"""What the span of a tool call says, by the conventions of GenAI, MCP, OpenInference, OpenLLMetry and Vercel."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

from agentltl_guard.traces.readers import fields
from agentltl_guard.traces.readers.fields import Record, dig, first, label, parsed
from agentltl_guard.traces.readers.messages import failure_in, result_in
from agentltl_guard.traces.readers.spans import Span

_NAMES = ("gen_ai.tool.name", "tool.name", "ai.toolCall.name", "traceloop.entity.name")
_IDS = ("gen_ai.tool.call.id", "tool.id", "tool_call.id", "ai.toolCall.id")
_ARGUMENTS = (
    "gen_ai.tool.call.arguments",
    "gen_ai.tool.args",
    "gcp.vertex.agent.tool_call_args",
    "tool_arguments",
    "ai.toolCall.args",
)
_RESULTS = ("gen_ai.tool.call.result", "gen_ai.output", "gcp.vertex.agent.tool_response", "tool_response")


@dataclass(slots=True, eq=False)
class SpanCall:
    """A call, as far as the spans read so far tell of it. Times are in nanoseconds."""

    tool: str
    id: str | None
    start: int
    arguments: Any = None  # None until some span gives them by name
    turn: Hashable = None
    end: int | None = None
    result: Any = None
    error: str | None = None
    answered: bool = False


def tool_name(span: Span) -> str | None:
    """The tool that was called, or None if it is some other span."""
    attributes = span.attributes
    operation = attributes.get("gen_ai.operation.name")
    is_tool = (
        operation == "execute_tool"
        or attributes.get("mcp.method.name") == "tools/call"
        or "ai.toolCall.name" in attributes
        or str(first(attributes, "openinference.span.kind", "traceloop.span.kind")).lower() == "tool"
        or (operation is None and ("gen_ai.tool.name" in attributes or span.name.startswith("execute_tool")))
    )
    if not is_tool:
        return None
    name = label(first(attributes, *_NAMES))
    name = name or span.name.removeprefix("execute_tool").removeprefix("tools/call").strip()
    # Google's ADK adds a summary span after parallel calls.
    return None if name.startswith("(merged") else fields.name_of(name, "the tool's name on a tool span")


def call_in(span: Span, tool: str) -> SpanCall:
    attributes = span.attributes
    call = SpanCall(tool, label(first(attributes, *_IDS)), span.start, _arguments(attributes), end=span.end)
    call.answered = span.end is not None or not span.start
    call.result = first(attributes, *_RESULTS, "output.value", "traceloop.entity.output")
    if call.result is None:
        call.result = parsed(attributes.get("ai.toolCall.result"))
    call.error = span.error
    if message := _tool_message(parsed(call.result)):
        # A failure that the framework handled leaves the span's status OK.
        call.result = result_in(message)
        call.error = call.error or failure_in(message, call.result)
        call.id = call.id or label(message.get("tool_call_id"))
    return call


def _arguments(attributes: Record) -> Any:
    if (arguments := first(attributes, *_ARGUMENTS)) is not None:
        return arguments
    given = first(attributes, "input.value", "traceloop.entity.input")
    data = fields.printed(given) if isinstance(given, str) else given
    # A lone argument comes as bare text, without its name. Only the model's span can then supply that.
    if not isinstance(data, dict):
        return None
    if "args" in data and "kwargs" in data:  # a decorated Python function
        return None if data["args"] else data["kwargs"]
    if "input_str" in data and "inputs" in data:  # OpenLLMetry's LangChain spans
        return data["inputs"]
    return data


def _tool_message(result: Any) -> Record | None:
    """The LangChain or MCP message that a span gives as its result, if it does."""
    update = dig(result, "update", "messages")  # of a LangGraph Command
    if isinstance(update, list) and update:
        result = update[0]
    for message in (result, dig(result, "data"), dig(result, "kwargs"), dig(result, "output", "kwargs")):
        if isinstance(message, dict) and "content" in message and ("isError" in message or "tool_call_id" in message):
            return message
    return None
