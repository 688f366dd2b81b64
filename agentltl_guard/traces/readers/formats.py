"""Recognise the format of one run from its content."""

from collections.abc import Iterator, Sequence
from typing import Any, Literal

from agentltl_guard.errors import InputError
from agentltl_guard.traces.events import Began, Run
from agentltl_guard.traces.readers import audit, claude_code, codex, datasets, dialects, fields, otel, plain, spans
from agentltl_guard.traces.readers.fields import Record, UnknownFormat, dig, first, record, records
from agentltl_guard.traces.readers.messages import is_quiet_item, read_messages
from agentltl_guard.traces.readers.unread import refuse_unread_calls
from agentltl_guard.values import plain as as_data

Part = Literal["audit", "spans", "transcript", "rollout", "messages", "plain"]
# In these formats, the lines of a run follow one another. In the others, runs interleave.
SEQUENTIAL_PARTS = ("plain", "messages", "transcript", "rollout")

_MESSAGE_LISTS = ("traj", "messages", "conversations", "contents")
_STEP_LISTS = (*_MESSAGE_LISTS, "trace", "trajectory", "events", "calls", "tool_calls")
_LIKELY_LISTS = ("conversation", "history", "items")  # An empty one is no proof of a run without calls.
_HOLDERS = ("metrics", "values", "outputs")  # AgentLTL's results, LangGraph's states and LangSmith's runs
_STOPPED_EARLY = ("length", "max_tokens", "incomplete", "model_context_window_exceeded")


def part_kind(item: Any) -> Part | None:
    """The format of which this is one line or entry, or None if it is not part of a run."""
    if not isinstance(item, dict):
        return None
    if audit.VERSION_KEY in item:
        return "audit"
    if codex.is_line(item):
        return "rollout"
    lists = {key for key in _STEP_LISTS if isinstance(item.get(key), list)}
    if not lists.isdisjoint(_MESSAGE_LISTS):
        return None
    if "role" in item or (dialects.is_message(item) and "message" not in item and "sessionId" not in item):
        return "messages"
    if item.get("type") in ("reasoning", "item_reference", "compaction", "mcp_list_tools", "configuration_update"):
        return "messages"
    if "tool" not in item and spans.holds_spans(item):
        return "spans"
    if "tool" not in item and lists:  # A run's own `state` or `session_id` must not hide its calls.
        return None
    if plain.is_entry(item):
        return "plain"
    return "transcript" if claude_code.is_line(item) else None


def read_run(data: Any, *, calls_in_text: bool = True) -> Run:
    """Read one run that is in memory, in any known format. Raises InputError if it is not understood.

    >>> [event.tool for event in read_run([{"tool": "test", "unanswered": True}]).events]
    ['test']

    Without `calls_in_text`, the text of a message is never taken for a call or a result.
    """
    if isinstance(data, Run):
        return data
    try:
        if isinstance(data, list | tuple):
            return _read_list(data, calls_in_text)
        if isinstance(data, Iterator):
            return _read_list(list(data), calls_in_text)
        return _read_object(record(data, "a run"), calls_in_text)
    except RecursionError:
        raise fields.too_deep() from None


def _read_list(items: Sequence[Any], calls_in_text: bool) -> Run:
    kind = _kind_of_list(items)
    if kind == "plain":
        return Run("", "", plain.read_plain(items))
    if kind == "messages":
        return Run("", "", read_messages(items, calls_in_text=calls_in_text))
    if kind == "transcript":
        return claude_code.read_transcript(items)
    if kind == "rollout":
        return codex.read_rollout(items)
    if kind == "audit":
        _require_one({fields.label(dig(line, "session")) for line in items}, "sessions")
        return audit.read_audit(items)
    if isinstance(items[0], spans.Span):  # Reading a file has already put them in order.
        return otel.read_spans(items)
    found = [span for item in records(items, "the spans") for span in spans.spans_in(item)]
    conversations = {span.trace: span.conversation for span in found if span.conversation}
    _require_one({conversations.get(span.trace, span.trace) for span in found if span.attributes}, "traces")
    return otel.read_spans(found)


def _kind_of_list(items: Sequence[Any]) -> Part:
    if not items or (type(items[0]) is dict and plain.CALL_KEYS.issuperset(items[0])):
        return "plain"
    if isinstance(items[0], spans.Span):
        return "spans"
    for item in items:
        entry = {"role": item} if isinstance(item, tuple) else record(item, "an entry")
        kind = part_kind(entry)
        if kind == "messages" and any(type(each) is dict and claude_code.has_message(each) for each in items):
            return "transcript"
        if kind is not None:
            return kind
        if not is_quiet_item(entry):
            break
    raise UnknownFormat(
        f"entry 1: expected a call with 'tool' or a message with 'role', found {fields.describe(items[0])}"
    )


def _require_one(runs: set[Any], what: str) -> None:
    if len(runs) > 1:
        raise InputError(f"expected one run, found {len(runs)} {what}; read_runs reads files of many")


def _read_object(data: Record, calls_in_text: bool) -> Run:
    if part_kind(data):
        return _read_list([data], calls_in_text)
    request, response = _exchange(data)
    steps, reply = datasets.own_messages(data), None
    if steps is None:
        reply = _reply(response)
        steps = _steps(request, has_reply=reply is not None)
        # A history may have the reply already, and a plain trace is whole without it.
        if steps and reply and (steps[-1] == reply[-1] or part_kind(steps[0]) == "plain"):
            reply = None
    if steps is None and reply is None:
        raise UnknownFormat(f"not a known trace format: {fields.describe(data)}")
    if not steps and not reply and not data.keys().isdisjoint(_MESSAGE_LISTS):
        raise InputError("the run has no messages")
    run = _read_list([*(steps or ()), *(reply or ())], calls_in_text and not datasets.has_structured_calls(data))
    if not datasets.has_structured_calls(data) and not any(isinstance(event, Began) for event in run.events):
        refuse_unread_calls(data)
    return datasets.described(run._replace(cut_off=run.cut_off or _stopped_early(response)), data)


def _exchange(data: Record) -> tuple[Record, Record]:
    """What was sent to the model, and what came back. Most formats keep both in the one object."""
    if "request" in data:
        return record(data["request"], "'request'"), record(data.get("response") or data, "'response'")
    if body := dig(data, "input", "inputBodyJson"):  # Bedrock's invocation log
        return record(body, "'inputBodyJson'"), record(dig(data, "output", "outputBodyJson"), "'outputBodyJson'")
    return data, data


def _steps(data: Record, has_reply: bool) -> Sequence[Any] | None:
    # Google's SDK runs the tools itself, and keeps the whole conversation here.
    if history := first(data, "automatic_function_calling_history", "automaticFunctionCallingHistory"):
        return fields.sequence(history, "the history of function calls")
    for holder in (data, *map(data.get, _HOLDERS)):
        for key in _STEP_LISTS:
            if (steps := dig(holder, key)) is not None:
                return fields.sequence(steps, repr(key))
    prompt = first(data, "input", "prompt")
    if isinstance(prompt, str) and ("model" in data or has_reply):
        return [{"role": "user", "content": prompt}]
    if not has_reply and first(data, "output", "outputs", "completion"):
        prompt = None  # The calls would be in the answer, which is not understood.
    for steps in (prompt, *map(data.get, _LIKELY_LISTS)):
        if steps and isinstance(steps, list):
            return steps
    return None


def _reply(data: Record) -> Sequence[Any] | None:
    """What the model answered, in a response body or a TRL sample."""
    if "role" in data and ("content" in data or "tool_calls" in data):
        return [data]
    if choice := _first_choice(data):
        return [first(choice, "message", "content")]
    if message := dig(data, "output", "message"):  # Bedrock
        return [message]
    for inner in map(data.get, ("response", "body", "output", "message", "completion")):
        if isinstance(inner, dict) and (messages := _reply(inner)):
            return messages
    if isinstance(data.get("completion"), str):
        return [{"role": "assistant", "content": data["completion"]}]
    reply = data.get("data") if data.get("object") == "list" else first(data, "output", "completion")
    return reply if isinstance(reply, list) and reply else None


def _first_choice(response: Record) -> Record | None:
    choices = records(first(response, "choices", "candidates"), "'choices'")
    return choices[0] if choices else None


def _stopped_early(response: Record) -> bool:
    holder = _first_choice(response) or response
    reason = as_data(first(holder, "finish_reason", "finishReason", "stop_reason", "stopReason", "status"))
    return str(reason).lower() in _STOPPED_EARLY
