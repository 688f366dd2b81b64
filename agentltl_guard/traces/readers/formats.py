"""Recognise the format of one run from its content."""

from collections.abc import Iterator, Sequence
from typing import Any, Literal

from agentltl_guard.errors import InputError
from agentltl_guard.traces.events import Run
from agentltl_guard.traces.readers import audit, claude_code, datasets, fields, messages, otel, plain, spans
from agentltl_guard.traces.readers.fields import Record, dig, first, record

Part = Literal["audit", "spans", "transcript", "messages", "plain"]

_STEP_LISTS = ("traj", "messages", "trace", "trajectory", "events", "calls", "tool_calls")
_LIKELY_LISTS = ("conversation", "history", "items")  # an empty one is no proof of a run without calls
_HOLDERS = ("metrics", "values", "outputs")  # AgentLTL's results, LangGraph's states and LangSmith's runs
_STOPPED_EARLY = ("length", "max_tokens", "incomplete")


def part_kind(item: Any) -> Part | None:
    """The format of which this is one line or entry, or None if it is not part of a run."""
    if not isinstance(item, dict):
        return None
    if audit.VERSION_KEY in item:
        return "audit"
    lists = {key for key in _STEP_LISTS if isinstance(item.get(key), list)}
    if lists & {"traj", "messages"}:
        return None
    if "role" in item or (messages.is_message(item) and "message" not in item and "sessionId" not in item):
        return "messages"
    if "tool" not in item and spans.holds_spans(item):
        return "spans"
    if "tool" not in item and lists:  # a run's own `state` or `session_id` must not hide its calls
        return None
    if plain.is_entry(item):
        return "plain"
    return "transcript" if claude_code.is_line(item) else None


def read_run(data: Any) -> Run:
    """Read one run that is in memory, in any known format. Raises InputError if it is not understood."""
    try:
        if isinstance(data, Run):
            return data
        data = list(data) if isinstance(data, Iterator) else data
        return _read_list(data) if isinstance(data, list | tuple) else _read_object(record(data, "a run"))
    except RecursionError:
        raise fields.too_deep() from None


def _read_list(items: Sequence[Any]) -> Run:
    if not items or (type(items[0]) is dict and plain.CALL_KEYS.issuperset(items[0])):
        return Run("", "", plain.read_plain(items))
    if isinstance(items[0], spans.Span):
        return otel.read_spans(items)
    kind = "messages" if isinstance(items[0], tuple) else part_kind(record(items[0], "entry 1"))
    if kind == "plain":
        return Run("", "", plain.read_plain(items))
    if kind == "messages" and not any(type(item) is dict and claude_code.has_message(item) for item in items):
        return Run("", "", messages.read_messages(items))
    if kind in ("transcript", "messages"):
        return claude_code.read_transcript(items)
    if kind == "audit":
        _require_one({fields.label(dig(line, "session")) for line in items}, "sessions")
        return audit.read_audit(items)
    if kind == "spans":
        found = [span for item in fields.records(items, "the spans") for span in spans.spans_in(item)]
        named = {span.trace: span.conversation for span in found if span.conversation}
        _require_one({named.get(span.trace, span.trace) for span in found if span.attributes}, "traces")
        return otel.read_spans(found)
    raise fields.UnknownFormat(
        f"entry 1: expected a call with 'tool' or a message with 'role', found {fields.describe(items[0])}"
    )


def _require_one(runs: set[Any], what: str) -> None:
    if len(runs) > 1:
        raise InputError(f"expected one run, found {len(runs)} {what}; read_runs reads files of many")


def _read_object(data: Record) -> Run:
    if part_kind(data):
        return _read_list([data])
    response = record(data["response"], "'response'") if "request" in data and data.get("response") else data
    request = record(data["request"], "'request'") if "request" in data else data
    steps = _steps(request)
    reply = _reply(response)
    if steps is None and reply is None:
        raise fields.UnknownFormat(f"not a known trace format: {fields.describe(data)}")
    if datasets.is_mini_swe_agent(data):
        steps = list(datasets.mini_swe_agent_messages(steps))
    if not steps and not reply and ("traj" in data or "messages" in data):
        raise InputError("the run has no messages")
    run = _read_list([*(steps or ()), *(reply or ())])
    choice = next(iter(fields.records(response.get("choices"), "'choices'")), response)
    stopped = first(choice, "finish_reason", "stop_reason", "status") in _STOPPED_EARLY
    cut_off = run.cut_off or stopped or datasets.cut_off(data)
    return Run("", datasets.run_name(data) or run.name, run.events, datasets.success(data), cut_off)


def _steps(data: Record) -> Sequence[Any] | None:
    for holder in (data, *map(data.get, _HOLDERS)):
        for key in _STEP_LISTS:
            if (steps := dig(holder, key)) is not None:
                return fields.sequence(steps, repr(key))
    prompt = first(data, "input", "prompt")
    if isinstance(prompt, str) and ("model" in data or _reply(data)):
        return [{"role": "user", "content": prompt}]
    return next((each for each in (prompt, *map(data.get, _LIKELY_LISTS)) if each and isinstance(each, list)), None)


def _reply(data: Record) -> Sequence[Any] | None:
    """What the model answered, in a response body or a TRL sample."""
    if "role" in data and "content" in data:
        return [data]
    if choices := fields.records(data.get("choices"), "'choices'"):
        return [choices[0].get("message")]
    if isinstance(inner := first(data, "response", "body"), dict):
        return _reply(inner)
    reply = data.get("data") if data.get("object") == "list" else first(data, "output", "completion")
    return reply if isinstance(reply, list) and reply else None
