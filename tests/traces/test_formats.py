"""One run in memory, in each format."""

import json
import random
from copy import deepcopy

import pytest
from langchain_core.load import dumpd
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage, messages_to_dict
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from opentelemetry.trace import StatusCode

from agentltl_guard import Guard, InputError, verify_trace
from agentltl_guard.message_prefix import MESSAGE_PREFIX
from agentltl_guard.traces.events import Began, Ended, Observed
from agentltl_guard.traces.readers import read_run, read_runs
from tests.support import call, policy

PATH, TEXT = {"path": "a"}, '{"path": "a"}'


def story(trace):
    """Calls, then `+` or `-` with the index as each ends, and states in brackets."""
    words = {
        Began: lambda event: event.tool,
        Ended: lambda event: f"{'+' if event.error is None else '-'}{event.index}",
        Observed: lambda event: f"[{event.name}]",
    }
    return " ".join(words[type(event)](event) for event in read_run(trace).events)


def asks(*calls):
    listed = [{"id": id, "type": "function", "function": {"name": name, "arguments": TEXT}} for id, name in calls]
    return {"role": "assistant", "content": None, "tool_calls": listed}


def answers(id, content="ok"):
    return {"role": "tool", "tool_call_id": id, "content": content}


def otlp(*spans):
    def span(start, attributes):
        pairs = [{"key": key, "value": {"stringValue": value}} for key, value in attributes.items()]
        times = {"startTimeUnixNano": str(start * 10**9), "endTimeUnixNano": str((start + 1) * 10**9)}
        return {"traceId": "t", "spanId": str(start), **times, "attributes": pairs, "status": {"code": start // 2}}

    return {"resourceSpans": [{"scopeSpans": [{"spans": [span(4, spans[1]), span(2, spans[0])]}]}]}


LANGCHAIN = [
    AIMessage("", tool_calls=[{"name": "read", "args": PATH, "id": "1"}]),
    ToolMessage("ok", tool_call_id="1"),
    AIMessage("", tool_calls=[{"name": "write", "args": PATH, "id": "2"}]),
    ToolMessage("no", tool_call_id="2", status="error"),
]
ANTHROPIC = [
    {"role": "assistant", "content": [{"type": "tool_use", "id": "1", "name": "read", "input": PATH}]},
    {
        "role": "user",
        "content": [{"type": "tool_result", "tool_use_id": "1", "content": [{"type": "text", "text": "ok"}]}],
    },
    {"role": "assistant", "content": [{"type": "tool_use", "id": "2", "name": "write", "input": PATH}]},
    {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "2", "content": "no", "is_error": True}]},
]
GEN_AI = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.call.arguments": TEXT, "gen_ai.tool.call.result": "ok"}
OPEN_INFERENCE = {"openinference.span.kind": "TOOL", "input.value": TEXT, "output.value": "ok"}

# In each, `read` gives "ok", and then `write` fails.
FORMATS = {
    "plain": [{"tool": "read", "args": PATH, "result": "ok"}, {"tool": "write", "args": PATH, "error": "no"}],
    "agentltl": {
        "tool_calls": [
            {"tool_name": "read", "arguments": PATH, "tool_result": "ok"},
            {"tool_name": "write", "arguments": PATH, "error": "no"},
        ]
    },
    "chat": {"messages": [asks(("1", "read")), answers("1"), asks(("1", "write")), answers("1", '{"error": "no"}')]},
    "trl": [
        {"role": "assistant", "tool_calls": [{"type": "function", "function": {"name": "read", "arguments": PATH}}]},
        {"role": "tool", "name": "read", "content": "ok"},
        {"role": "assistant", "tool_calls": [{"type": "function", "function": {"name": "write", "arguments": PATH}}]},
        {"role": "tool", "name": "write", "content": "{'error': 'no'}"},
    ],
    "responses": [
        {"type": "function_call", "call_id": "1", "name": "read", "arguments": TEXT},
        {"type": "function_call_output", "call_id": "1", "output": "ok"},
        {"type": "reasoning", "summary": []},
        {"type": "function_call", "call_id": "2", "name": "write", "arguments": TEXT},
        {"type": "function_call_output", "call_id": "2", "output": "no", "status": "incomplete"},
    ],
    "anthropic": ANTHROPIC,
    "claude code": [{"type": each["role"], "sessionId": "s", "message": each} for each in ANTHROPIC],
    "langchain objects": {"messages": LANGCHAIN},
    "langchain dicts": messages_to_dict(LANGCHAIN),
    "langchain dumps": dumpd(LANGCHAIN),
    "genai": otlp(*({**GEN_AI, "gen_ai.tool.name": tool} for tool in ("read", "write"))),
    "openinference": otlp(*({**OPEN_INFERENCE, "tool.name": tool} for tool in ("read", "write"))),
}


@pytest.mark.parametrize("name", FORMATS)
def test_formats_tell_the_same_story(name):
    events = read_run(FORMATS[name]).events
    assert story(FORMATS[name]) == "read +0 write -1"
    assert (events[0].arguments, events[1].result, events[2].arguments) == (PATH, "ok", PATH)


@pytest.mark.parametrize(
    ("trace", "expected"),
    [
        ([asks(("1", "a"), ("2", "b")), answers("2"), answers("1")], "a b +1 +0"),
        ([asks(("1", "a")), asks(("1", "b")), answers("1")], "a b +1"),
        ([asks(("1", "a"), ("1", "b")), answers("1"), answers("1")], "a b +0 +1"),
        ([asks(("1", "a")), answers("other")], "a"),
        ([HumanMessage("hi"), HumanMessage(f"{MESSAGE_PREFIX} Go on."), {"role": "system", "content": "x"}], "[user]"),
        ([{"tool": "a", "unanswered": True}, {"state": "ok"}, {"tool": "b"}], "a [ok] b +1"),
        (
            {"request": {"messages": [("user", "hi")]}, "response": {"choices": [{"message": asks(("1", "a"))}]}},
            "[user] a",
        ),
    ],
    ids=["parallel", "reused id", "one id twice", "stray result", "guard's message", "unanswered", "api exchange"],
)
def test_results_meet_their_calls(trace, expected):
    assert story(trace) == expected


def test_calls_of_one_turn_do_not_permit_each_other():
    order = policy(order={"before": ["a", "b"]})
    assert verify_trace([asks(("1", "a"), ("2", "b")), answers("1"), answers("2")], order).violated == ["order"]
    assert not verify_trace([asks(("1", "a")), answers("1"), asks(("2", "b")), answers("2")], order).violated


def test_malformed_arguments_count_against_the_call():
    message = {"role": "assistant", "tool_calls": [{"function": {"name": "rm", "arguments": '{"path": "/et'}}]}
    assert verify_trace([message], policy(ban='G !rm(path="/etc")')).violated == ["ban"]


@pytest.mark.parametrize(
    "time", [1709287200, 1709287200000, "1709287200", "2024-03-01T11:00:00+01:00", "2024-03-01 10:00"]
)
def test_times(time):
    assert read_run([{"tool": "a", "time": time}]).events[0].time == 1709287200


@pytest.mark.parametrize(
    ("trace", "cause"),
    [
        ({"foo": 1}, "not a known trace format"),
        ({"messages": []}, "no messages"),
        ([{"tool": "a"}, {"state": "s"}, {"tol": "b"}], "entry 3: expected 'tool' or 'state'"),
        ([{"tool": "a", "params": PATH}], "Did you mean 'args'"),
        ([{"tool": "a", "time": "01/02/2024"}], "ISO 8601"),
        ([{"state": "s", "data": [1]}], "must be an object"),
        ([{"role": "assistant", "toolCalls": [{"name": "a"}]}], "'toolCalls'"),
        ([{"role": "assistant", "content": [{"type": "tool-call"}]}], "'tool-call'"),
        ([{"role": "model", "parts": [{"functionCall": {"name": "a"}}]}], "no 'type'"),
        ([{"role": "assistant", "content": "a()"}, answers("1")], "no tool calls"),
        (otlp({"http.method": "GET"}, {"http.method": "GET"}), "no span has GenAI"),
    ],
)
def test_what_is_not_understood_is_an_error(trace, cause):
    with pytest.raises(InputError, match=cause):
        read_run(trace)


def places(data):
    for key, value in data.items() if isinstance(data, dict) else enumerate(data) if isinstance(data, list) else ():
        yield data, key
        yield from places(value)


@pytest.mark.parametrize("name", FORMATS)
def test_a_value_of_the_wrong_type_is_a_verdict_or_a_clear_error(name):
    rules, chance, errors = policy(order="G(write(path=$p) -> O succeeded(read(path=$p)))"), random.Random(1), 0
    for _ in range(300):
        trace = deepcopy(FORMATS[name])
        holder, key = chance.choice(list(places(trace)))
        holder[key] = chance.choice([None, "", "x", 7, -1.5, True, [], [1], [[]], [{}], {}, {"a": []}])
        try:
            assert 0 <= verify_trace(trace, rules).score <= 1
        except InputError:
            errors += 1
    assert errors


def test_spans_from_the_sdk():
    provider, exporter = TracerProvider(), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    start = provider.get_tracer("test").start_as_current_span
    with start("agent"):
        with start("execute_tool read"), start("tools/call read", attributes={"mcp.method.name": "tools/call"}):
            pass
        with start("execute_tool write") as span:
            span.set_status(StatusCode.ERROR)
    assert story([json.loads(span.to_json()) for span in exporter.get_finished_spans()]) == "read +0 write -1"


def test_the_audit_log_of_interleaved_sessions(tmp_path):
    rules, log = policy(order={"before": ["read", "write"]}, ban={"never": "rm", "mode": "log"}), tmp_path / "log.jsonl"
    guard = Guard(rules, audit=log)
    one, two = guard.session("one"), guard.session("two")
    assert call(one, "read") and not call(two, "write") and call(one, "write") and call(two, "rm")
    one.finish()
    runs = list(read_runs(log))
    assert [(run.name, story(run)) for run in runs] == [
        ("one", "read +0 write +1 [completed]"),
        ("two", "write -0 rm +1"),
    ]
    assert [verify_trace(run, rules).violated for run in runs] == [[], ["ban"]]
    lines = [json.loads(line) for line in log.read_text().splitlines()]
    assert story([line for line in lines if line["session"] == "two"]) == "write -0 rm +1"


ASKED = asks(("1", "a"))
BLOCK = {"role": "assistant", "content": [{"type": "tool_use", "id": "1", "name": "a", "input": {}}]}


@pytest.mark.parametrize(
    "trace",
    [
        {"state": "done", "tool_calls": [{"tool_name": "a", "unanswered": True}]},
        {"session_id": "s", "type": "run", "trace": [ASKED]},
        {"role": "agent", "messages": [ASKED]},
        {"conversation": [ASKED]},
        {"values": {"messages": [ASKED]}},
        {"custom_id": "1", "response": {"body": {"choices": [{"message": ASKED}]}}},
        {"object": "list", "data": [{"type": "function_call", "call_id": "1", "name": "a"}]},
        [{"role": "system", "content": "x"}, {"choices": [{"message": ASKED}]}],
        [{"type": "system", "content": "x"}, {"type": "assistant", "message": BLOCK}],
    ],
)
def test_what_surrounds_a_call_does_not_hide_it(trace):
    assert story(trace) == "a"


def test_spans_nanoseconds_apart_keep_their_order_and_printed_arguments_are_read():
    def span(tool, start):
        attributes = {"openinference.span.kind": "TOOL", "tool.name": tool, "input.value": "{'path': 'a'}"}
        return {"spanId": tool, "start_time": start, "end_time": start + 5, "attributes": attributes}

    spans = [span("b", 17 * 10**17 + 20), span("a", 17 * 10**17 + 10)]
    assert story(spans) == "a +0 b +1" and read_run(spans).events[0].arguments == PATH
