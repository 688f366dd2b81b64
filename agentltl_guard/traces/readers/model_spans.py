"""What the span of a model call says: the messages that went in and came out, by each convention."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from agentltl_guard.errors import InputError
from agentltl_guard.traces.events import Event
from agentltl_guard.traces.readers import fields
from agentltl_guard.traces.readers.dialects import blocks_of
from agentltl_guard.traces.readers.fields import Record, dig, first, label, parsed, records
from agentltl_guard.traces.readers.messages import History, read_messages
from agentltl_guard.traces.readers.spans import Span
from agentltl_guard.unknown import Unknown

# OpenInference and OpenLLMetry spread a message over many attributes.
_FLAT_MESSAGE = re.compile(
    r"(?:llm\.(?:in|out)put_messages|gen_ai\.(?:prompt|completion))\.(?P<number>\d{1,9})\.(?:message\.)?(?P<field>.+)"
)
_FLAT_CALL = re.compile(r"tool_calls\.(?P<number>\d{1,9})\.(?:tool_call\.)?(?:function\.)?(?P<field>\w+)")
_OBSERVATIONS = ("Observation:", "Call id:", "<tool_response>", "<returncode>")  # results in the user's role


def inputs(span: Span) -> list[Record]:
    """The conversation so far."""
    whole = first(span.attributes, "gen_ai.input.messages", "ai.prompt.messages")
    return _listed(whole) or _flat_messages(span, ("llm.input_messages", "gen_ai.prompt"))


def outputs(span: Span) -> list[Record]:
    """What the model answered."""
    attributes = span.attributes
    if "ai.response.toolCalls" in attributes or "ai.response.text" in attributes:  # Vercel's AI SDK
        listed = records(parsed(attributes.get("ai.response.toolCalls")), "'ai.response.toolCalls'")
        calls = [{**call, "id": call.get("toolCallId"), "name": call.get("toolName")} for call in listed]
        return [{"role": "assistant", "content": attributes.get("ai.response.text"), "tool_calls": calls}]
    whole = attributes.get("gen_ai.output.messages")
    return _listed(whole) or _flat_messages(span, ("llm.output_messages", "gen_ai.completion"))


def events_of(span: Span, messages: list[Record], calls_in_text: bool) -> list[Event]:
    try:
        return read_messages(messages, calls_in_text=calls_in_text)
    except InputError as error:
        raise fields.placed(f"span {span.name[:60]!r}", error) from None


def user_texts(span: Span) -> list[str]:
    """All that the user has said so far."""
    texts = (History().user(message, None) for message in inputs(span) if message["role"] in ("user", "human"))
    return [text for text in texts if text is not None and not text.lstrip().startswith(_OBSERVATIONS)]


def results(span: Span) -> Iterator[tuple[str | None, Any]]:
    """The results that the model was given, each with the id of its call."""
    for message in inputs(span):
        yield label(message.get("tool_call_id")), fields.unwrap(message.get("content"))
        for part in blocks_of(message) if "parts" in message else ():
            if part.get("type") == "tool_call_response":
                yield label(part.get("id")), first(part, "response", "result")


def output_tools(span: Span) -> set[str | None]:
    """Pydantic AI has the model hand in its answer as a call, which runs no tool."""
    tools = dig(parsed(span.attributes.get("model_request_parameters")), "output_tools")
    return {label(tool.get("name")) for tool in records(tools, "'output_tools'")}


def stopped_for_tools(span: Span) -> bool:
    reasons = first(span.attributes, "gen_ai.response.finish_reasons", "ai.response.finishReason", "llm.finish_reason")
    return "tool" in str(reasons) and not output_tools(span)


def model_name(span: Span) -> str | None:
    return label(first(span.attributes, "gen_ai.request.model", "llm.model_name", "gen_ai.response.model"))


def _listed(messages: Any) -> list[Record]:
    data = parsed(messages)
    if not isinstance(data, list):
        return []
    return [_marking_unrecorded(message) for message in data if dig(message, "role")]


def _marking_unrecorded(message: Record) -> Record:
    """With content capture off, a call is listed without its arguments. That is not the same as having none."""
    if "parts" not in message:
        return message
    parts = records(message["parts"], "'parts'")
    marked = [{"arguments": Unknown(), **part} if part.get("type") == "tool_call" else part for part in parts]
    return {**message, "parts": marked}


def _flat_messages(span: Span, prefixes: tuple[str, ...]) -> list[Record]:
    messages: dict[int, Record] = defaultdict(lambda: {"role": "assistant", "content": [], "tool_calls": {}})
    for key, value in span.attributes.items():
        match = _FLAT_MESSAGE.fullmatch(key) if key.startswith(prefixes) else None
        if match is None:
            continue
        message, field = messages[int(match["number"])], match["field"]
        if call := _FLAT_CALL.fullmatch(field):
            message["tool_calls"].setdefault(int(call["number"]), {})[call["field"]] = value
        elif field == "content" or field.endswith("message_content.text"):
            message["content"].append({"type": "text", "text": value})
        elif field in ("role", "tool_call_id"):
            message[field] = value
    return [{**message, "tool_calls": _by_number(message["tool_calls"])} for message in _by_number(messages)]


def _by_number(items: dict[int, Record]) -> list[Record]:
    return [items[number] for number in sorted(items)]
