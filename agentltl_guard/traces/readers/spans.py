"""Spans in one shape, from OTLP JSON, Jaeger JSON, Langfuse, any-agent and the OpenTelemetry SDK's own JSON."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from agentltl_guard.errors import InputError
from agentltl_guard.traces.readers import fields, langfuse
from agentltl_guard.traces.readers.fields import Record, dig, first, label, records, time_of

_RESOURCES = ("resourceSpans", "resource_spans", "batches")
_CONTAINERS = (*_RESOURCES, "scopeSpans", "scope_spans", "instrumentationLibrarySpans", "spans")
_AGENT_ATTRIBUTES = ("gen_ai.", "openinference.", "llm.", "tool.", "mcp.", "traceloop.", "ai.")


class Span(NamedTuple):
    trace: str
    id: str | None
    parent: str | None
    name: str
    start: int  # nanoseconds, which a float would round
    end: int | None
    error: str | None
    attributes: Record  # empty unless the span is an agent's

    @property
    def conversation(self) -> str | None:
        return label(first(self.attributes, "gen_ai.conversation.id", "session.id"))


def holds_spans(item: Record) -> bool:
    data = item.get("data")
    return (
        not item.keys().isdisjoint(_CONTAINERS)
        or "spanId" in item
        or "spanID" in item
        or ("attributes" in item and ("span_id" in item or dig(item, "context", "span_id") is not None))
        or langfuse.is_export(item)
        or (isinstance(data, list) and any(dig(each, "spans") or langfuse.is_export(each) for each in data[:1]))
    )


def spans_in(item: Record) -> Iterator[Span]:
    if langfuse.is_export(item):
        yield from map(_span, langfuse.spans_in(item))
        return
    for key in (*_CONTAINERS, "data"):
        if key in item:
            for part in records(item[key], repr(key)):
                yield from spans_in(part)
            return
    if holds_spans(item):
        yield _span(item)
    elif not item.keys() <= {"resource", "scope", "schemaUrl", "instrumentationLibrary"}:
        raise InputError(f"expected a span, found {fields.describe(item)}")


def _span(span: Record) -> Span:
    name = label(first(span, "name", "operationName")) or ""
    attributes = _attributes(first(span, "attributes", "tags"))
    if "startTime" in span and "duration" in span:
        start = _nanoseconds(span["startTime"], 1000)
        end = start + _nanoseconds(span["duration"], 1000)
    else:
        start = _nanoseconds(first(span, "startTimeUnixNano", "start_time_unix_nano", "start_time", "startTime"))
        end = _nanoseconds(first(span, "endTimeUnixNano", "end_time_unix_nano", "end_time", "endTime"))
    parents = [link.get("spanID") for link in records(span.get("references"), "'references'")]
    parent = first(span, "parentSpanId", "parent_span_id", "parent_id") or dig(span, "parent", "span_id")
    is_agent = name.startswith("execute_tool") or any(key.startswith(_AGENT_ATTRIBUTES) for key in attributes)
    # The guard's own spans for a violation, and for a held call that was handed back, are no calls that ran.
    if name == "agentltl_guard.violation" or attributes.get("error.type") == "released":
        is_agent = False
    return Span(
        trace=label(first(span, "traceId", "traceID", "trace_id") or dig(span, "context", "trace_id")) or "",
        id=label(first(span, "spanId", "spanID", "span_id") or dig(span, "context", "span_id")),
        parent=label(parents[0] if parents else parent),
        name=name,
        start=start,
        end=end or None,
        error=_error(span, attributes),
        attributes={"name": name, **attributes} if is_agent else {},
    )


def _nanoseconds(value: Any, per_unit: int = 1) -> int:
    number = fields.parsed(value)
    if type(number) in (int, float) and abs(number) < 1e30:
        return int(number * per_unit)
    return int((time_of(value) or 0) * 1e9)


def _error(span: Record, attributes: Record) -> str | None:
    status = span.get("status")
    code = dig(status, "code") or dig(status, "status_code") or span.get("status_code")
    code = str(code or attributes.get("otel.status_code")).upper()
    is_flagged = attributes.get("error.type") or attributes.get("error") in (True, "true")
    if code not in ("2", "ERROR", "STATUS_CODE_ERROR") and not is_flagged:
        return None
    said = dig(status, "message") or dig(status, "description") or span.get("status_message")
    return str(said or first(attributes, "otel.status_description", "error.type") or "failed")


def _attributes(attributes: Any) -> Record:
    if isinstance(attributes, dict):
        return _flattened(attributes, "")
    return {str(pair.get("key")): _value(pair.get("value")) for pair in records(attributes, "'attributes'")}


def _flattened(attributes: Record, prefix: str) -> Record:
    """Phoenix nests the parts of dotted names."""
    flat = {}
    for key, value in attributes.items():
        flat[f"{prefix}{key}"] = value
        if isinstance(value, dict) and "." not in str(key):
            flat.update(_flattened(value, f"{prefix}{key}."))
    return flat


def _value(value: Any) -> Any:
    """An OTLP AnyValue as data. Jaeger's values are data already."""
    if not isinstance(value, dict):
        return value
    for kind, inner in value.items():
        if kind in ("arrayValue", "array_value"):
            return [_value(item) for item in records(dig(inner, "values"), "'values'")]
        if kind in ("kvlistValue", "kvlist_value"):
            return _attributes(dig(inner, "values"))
        return fields.parsed(inner) if kind in ("intValue", "int_value") else inner
    return None
