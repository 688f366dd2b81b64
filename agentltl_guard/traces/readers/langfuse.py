"""Langfuse's exports. Each observation becomes a span, by the GenAI conventions."""

from collections.abc import Iterator
from typing import Any

from agentltl_guard.traces.readers.fields import Record, UnknownFormat, dig, first, parsed, records

_TRACE_KEYS = ("observations", "htmlPath", "projectId", "bookmarked")
_TYPES = ("TOOL", "GENERATION", "SPAN", "EVENT", "AGENT", "CHAIN", "RETRIEVER", "EVALUATOR", "EMBEDDING", "GUARDRAIL")


def is_export(item: Any) -> bool:
    """Whether it is a trace or an observation."""
    if not isinstance(item, dict) or isinstance(item.get("trace"), list):
        return False
    return _is_observation(item) or (any(key in item for key in _TRACE_KEYS) and ("input" in item or _has_list(item)))


def _has_list(item: Record) -> bool:
    observations = item.get("observations")
    return isinstance(observations, list) and (isinstance(item.get("trace"), dict) or any(map(is_export, observations)))


def _is_observation(item: Record) -> bool:
    has_trace = "traceId" in item or "trace_id" in item
    return has_trace and "id" in item and "type" in item and ("startTime" in item or "start_time" in item)


def spans_in(item: Record) -> Iterator[Record]:
    """The observations, in the form of the OpenTelemetry SDK's JSON."""
    if _is_observation(item):
        yield _span(item, first(item, "sessionId", "session_id"))
        return
    observations = item.get("observations")
    if not observations or not isinstance(observations, list) or not all(map(is_export, observations)):
        raise UnknownFormat("this Langfuse trace comes without its observations, which hold the calls. Export them too")
    trace = item["trace"] if isinstance(item.get("trace"), dict) else item
    for observation in records(observations, "'observations'"):
        yield _span(observation, first(trace, "sessionId", "session_id"))


def _span(observation: Record, session: Any) -> Record:
    # Spans that reached Langfuse through OpenTelemetry keep their own attributes here.
    original = dig(parsed(observation.get("metadata")), "attributes")
    attributes = {**_by_type(observation), **(original if isinstance(original, dict) else {})}
    if attributes and session:
        attributes["gen_ai.conversation.id"] = session
    failed = observation.get("level") == "ERROR"
    return {
        "trace_id": first(observation, "traceId", "trace_id"),
        "span_id": observation.get("id"),
        "parent_id": first(observation, "parentObservationId", "parent_observation_id") or None,
        "name": observation.get("name"),
        "start_time": first(observation, "startTime", "start_time"),
        "end_time": first(observation, "endTime", "end_time"),
        "status": {
            "code": "ERROR" if failed else "OK",
            "message": first(observation, "statusMessage", "status_message"),
        },
        "attributes": {key: value for key, value in attributes.items() if value is not None},
    }


def _by_type(observation: Record) -> Record:
    given, answer = parsed(observation.get("input")), parsed(observation.get("output"))
    kind = str(observation["type"]).upper()
    if kind not in _TYPES:
        raise UnknownFormat(f"Langfuse observations of type {kind[:40]!r} are not a known format")
    if kind == "TOOL":
        return {
            "gen_ai.operation.name": "execute_tool",
            "tool.name": observation.get("name"),
            "input.value": given,
            "output.value": answer,
        }
    if kind == "GENERATION":
        return {
            "gen_ai.operation.name": "chat",
            "gen_ai.response.model": first(observation, "model", "provided_model_name"),
            "gen_ai.input.messages": dig(given, "messages") or given,
            "gen_ai.output.messages": _answer(answer),
        }
    return {}


def _answer(answer: Any) -> list[Any]:
    if isinstance(answer, str):
        return [{"role": "assistant", "content": answer}]
    messages = answer if isinstance(answer, list) else [answer]
    # The Responses API answers with items that have no role, and they read as well as the blocks of a message.
    return [
        message if "role" in message else {"role": "assistant", "content": [message]}
        for message in messages
        if isinstance(message, dict) and ("role" in message or "type" in message)
    ]
