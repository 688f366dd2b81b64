"""A run from its spans, by the GenAI, MCP and OpenInference conventions."""

import re
from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from agentltl_guard.errors import InputError
from agentltl_guard.traces.events import Began, Observed, Run
from agentltl_guard.traces.readers import fields
from agentltl_guard.traces.readers.builder import Builder, Call
from agentltl_guard.traces.readers.fields import Record, dig, first, label, parsed
from agentltl_guard.traces.readers.messages import read_messages
from agentltl_guard.traces.readers.spans import Span
from agentltl_guard.unknown import Unknown

_ARGUMENTS = ("gen_ai.tool.call.arguments", "gen_ai.tool.args", "gcp.vertex.agent.tool_call_args", "tool_arguments")
_RESULTS = ("gen_ai.tool.call.result", "gen_ai.output", "gcp.vertex.agent.tool_response", "tool_response")
_FLAT_MESSAGE = re.compile(
    r"(llm\.(?:in|out)put_messages|gen_ai\.(?:prompt|completion))\.(\d{1,9})\.(?:message\.)?(.+)"
)
_FLAT_CALL = re.compile(r"tool_calls\.(\d{1,9})\.(?:tool_call\.)?(?:function\.)?(\w+)")
_INPUT = ("gen_ai.input.messages", "llm.input_messages", "gen_ai.prompt")
_OUTPUT = ("gen_ai.output.messages", "llm.output_messages", "gen_ai.completion")
_OBSERVATIONS = ("Observation:", "Call id:")  # smolagents hands results back in the user's role
_MAX_ANCESTORS = 50

Ancestors = Callable[[Span], Iterator[Span]]


@dataclass(slots=True, eq=False)
class _Found:
    tool: str
    arguments: Any
    id: str | None
    start: int
    turn: Hashable = None
    end: int | None = None
    result: Any = None
    error: str | None = None
    answered: bool = False


def read_spans(spans: Sequence[Span]) -> Run:
    by_id = {(span.trace, span.id or n): span for n, span in enumerate(spans)}  # exporters retry, and so repeat spans
    ordered = sorted((span for span in by_id.values() if span.attributes), key=lambda span: span.start)
    if not ordered:
        raise InputError("no span has GenAI or OpenInference attributes")

    def ancestors(span: Span, most: int = _MAX_ANCESTORS) -> Iterator[Span]:
        while most and (parent := by_id.get((span.trace, span.parent or ""))):
            span, most = parent, most - 1
            yield span

    calls = [_tool_call(span) for span in ordered if _tool_name(span) and not _repeats_outer_span(span, ancestors)]
    models = [span for span in ordered if not _tool_name(span)]
    calls += _calls_without_spans(models, calls, ancestors)
    said = _user_messages([span for span in models if not any(map(_tool_name, ancestors(span)))])
    name = next(filter(None, (span.conversation for span in ordered)), ordered[0].trace)
    return Run("", name, _in_time_order(calls, said).events())


def _in_time_order(calls: list[_Found], said: list[tuple[int, str]]) -> Builder:
    steps: list[tuple[int, int, int, _Found | str]] = [(time, 1, 0, text) for time, text in said]
    for number, call in enumerate(calls):
        steps.append((call.start, 2, 2 * number, call))
        if call.answered:
            # At one instant, what began earlier ends before anything else begins.
            end = max(call.end or 0, call.start)
            steps.append((end, 0 if end > call.start else 2, 2 * number + 1, call))
    run = Builder()
    begun: dict[_Found, Call] = {}
    for nanoseconds, _, _, step in sorted(steps, key=lambda step: step[:3]):
        time = nanoseconds / 10**9 if nanoseconds else None
        if isinstance(step, str):
            run.user(step, time)
        elif step in begun:
            run.end(begun[step], step.result, fields.refusal_in(step.result, step.error) or step.error, time)
        else:
            arguments = Unknown("not recorded") if step.arguments is None else step.arguments
            begun[step] = run.begin(step.tool, arguments, step.turn or step, time, step.id)
    return run


def _tool_name(span: Span) -> str | None:
    attributes = span.attributes
    operation = attributes.get("gen_ai.operation.name")
    is_tool = (
        operation == "execute_tool"
        or attributes.get("mcp.method.name") == "tools/call"
        or str(first(attributes, "openinference.span.kind", "traceloop.span.kind")).lower() == "tool"
        or (operation is None and ("gen_ai.tool.name" in attributes or span.name.startswith("execute_tool")))
    )
    if not is_tool:
        return None
    name = label(first(attributes, "gen_ai.tool.name", "tool.name", "traceloop.entity.name"))
    name = name or span.name.removeprefix("execute_tool").removeprefix("tools/call").strip()
    # Google's ADK adds a summary span after parallel calls.
    return None if name.startswith("(merged") else fields.name_of(name, "the tool's name on a tool span")


def _call_id(span: Span) -> str | None:
    return label(first(span.attributes, "gen_ai.tool.call.id", "tool.id", "tool_call.id"))


def _repeats_outer_span(span: Span, ancestors: Ancestors) -> bool:
    """A framework, an MCP client and its server may each record the one call."""
    outer = next(filter(_tool_name, ancestors(span)), None)
    if outer is None or _tool_name(outer) != _tool_name(span):
        return False
    if len({_call_id(span), _call_id(outer)} - {None}) == 2:
        return False
    for key in (*_ARGUMENTS, *_RESULTS):
        if key in span.attributes and key not in outer.attributes:
            outer.attributes[key] = span.attributes[key]
    return True


def _tool_call(span: Span) -> _Found:
    arguments = first(span.attributes, *_ARGUMENTS, "input.value", "traceloop.entity.input")
    if isinstance(arguments, str) and arguments == span.attributes.get("input.value"):
        data = fields.printed(arguments)
        if isinstance(data, dict) and "kwargs" in data and "args" in data and not data["args"]:
            arguments = data["kwargs"]
        elif isinstance(data, dict):
            arguments = data
        elif isinstance(data, str) and not data.lstrip().startswith("{"):
            arguments = {"input": data}
    result, error = first(span.attributes, *_RESULTS, "output.value", "traceloop.entity.output"), span.error
    data = parsed(result)
    if isinstance(data, dict) and ("isError" in data or "tool_call_id" in data) and "content" in data:
        result = fields.unwrap(data["content"])
        error = error or fields.error_text(bool(data.get("isError")) or data.get("status") == "error", result)
    answered = span.end is not None or not span.start
    return _Found(
        _tool_name(span) or "", arguments, _call_id(span), span.start, None, span.end, result, error, answered
    )


def _calls_without_spans(models: list[Span], calls: list[_Found], ancestors: Ancestors) -> list[_Found]:
    """Give each tool span the turn of the model that asked for it, and return the calls that have no span."""
    unclaimed: dict[tuple[str | None, str], deque[_Found]] = defaultdict(deque)
    for call in calls:
        unclaimed[call.id, call.tool].append(call)
        unclaimed["", call.tool].append(call)
    asked = {id(s): [e for e in _events(s, _messages(s, _OUTPUT)) if isinstance(e, Began)] for s in models}
    # Agent and wrapper spans repeat the output of the model spans below them.
    wrappers = {id(outer) for span in models if asked[id(span)] for outer in ancestors(span)}
    extra: list[_Found] = []
    waiting: dict[str | None, _Found] = {}
    for span in models:
        for call_id, result in _answers(span) if waiting else ():
            if call_id and (answered := waiting.pop(call_id, None)):
                answered.answered, answered.end, answered.result = True, span.start, result
        for began in asked[id(span)] if id(span) not in wrappers else ():
            found = _claim(unclaimed[began.id or "", began.tool], span) or _claim(unclaimed[None, began.tool], span)
            if found is None:
                found = waiting[began.id] = _Found(began.tool, None, began.id, span.end or span.start)
                extra.append(found)
            found.turn = id(span)
            found.arguments = began.arguments if found.arguments is None else found.arguments
    return extra


def _claim(queue: deque[_Found], model: Span) -> _Found | None:
    while queue:
        call = queue.popleft()
        if call.turn is None and call.start >= model.start:
            return call
    return None


def _answers(span: Span) -> Iterator[tuple[str | None, Any]]:
    for message in _messages(span, _INPUT):
        yield label(message.get("tool_call_id")), fields.unwrap(message.get("content"))
        for part in fields.records(message.get("parts"), "'parts'"):
            if part.get("type") == "tool_call_response":
                yield label(part.get("id")), first(part, "response", "result")


def _user_messages(models: list[Span]) -> list[tuple[int, str]]:
    """Each model call repeats the conversation. One that starts differently in the same trace is a sub-agent's."""
    said: list[tuple[int, str]] = []
    seen: list[str] = []
    traces: set[str] = set()
    for span in models:
        events = _events(span, [message for message in _messages(span, _INPUT) if message.get("role") == "user"])
        texts = [e.data["text"] for e in events if isinstance(e, Observed)]
        texts = [text for text in texts if not text.startswith(_OBSERVATIONS)]
        if not texts:
            continue
        continues = texts[: len(seen)] == seen and len(texts) > len(seen)
        if continues or span.trace not in traces:
            said += [(span.start, text) for text in texts[len(seen) if continues else -1 :]]
            seen = texts
        traces.add(span.trace)
    return said


def _events(span: Span, messages: list[Record]) -> Sequence[object]:
    try:
        return read_messages(message for message in messages if message.get("role") != "tool")
    except InputError as error:
        raise fields.placed(f"span {span.name[:60]!r}", error) from None


def _messages(span: Span, names: tuple[str, ...]) -> list[Record]:
    whole = parsed(span.attributes.get(names[0]))
    if isinstance(whole, list):
        return [message for message in whole if dig(message, "role")]
    messages: dict[int, Record] = defaultdict(lambda: {"role": "assistant", "content": [], "tool_calls": {}})
    for key, value in span.attributes.items():
        if key.startswith(names) and (match := _FLAT_MESSAGE.fullmatch(key)):
            message, field = messages[int(match[2])], match[3]
            if call := _FLAT_CALL.fullmatch(field):
                message["tool_calls"].setdefault(int(call[1]), {})[call[2]] = value
            elif field == "content" or field.endswith("message_content.text"):
                message["content"].append({"type": "text", "text": value})
            elif field in ("role", "tool_call_id"):
                message[field] = value
    return [{**message, "tool_calls": _by_number(message["tool_calls"])} for message in _by_number(messages)]


def _by_number(items: dict[int, Record]) -> list[Record]:
    return [items[number] for number in sorted(items)]
