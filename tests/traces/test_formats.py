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
from agentltl_guard.traces.readers import read_run, read_runs
from tests.support import call, policy
from tests.traces.stories import PATH, TEXT, calls_in, story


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
GEMINI = [
    {"role": "model", "parts": [{"text": "Hm.", "thought": True}, {"functionCall": {"name": "read", "args": PATH}}]},
    {"role": "user", "parts": [{"functionResponse": {"name": "read", "response": {"result": "ok"}}}]},
    {"role": "model", "parts": [{"function_call": {"name": "write", "args": PATH}, "text": None}]},
    {"role": "user", "parts": [{"function_response": {"name": "write", "response": {"error": "no"}}}]},
]
BEDROCK = [
    {"role": "assistant", "content": [{"toolUse": {"toolUseId": "1", "name": "read", "input": PATH}}]},
    {"role": "user", "content": [{"toolResult": {"toolUseId": "1", "content": [{"text": "ok"}]}}, {"cachePoint": {}}]},
    {"role": "assistant", "content": [{"toolUse": {"toolUseId": "2", "name": "write", "input": PATH}}]},
    {"role": "user", "content": [{"toolResult": {"toolUseId": "2", "content": [{"json": {}}], "status": "error"}}]},
]
WRITTEN = [
    (json.dumps({"name": "read", "arguments": PATH}), "ok"),
    (json.dumps({"name": "write", "arguments": PATH}), '{"error": "no"}'),
]


def written(call, result):
    """The story as training data. Each function makes a message from a text."""
    return [message for asked, answer in WRITTEN for message in (call(asked), result(answer))]


def observation(start, tool, **more):
    times = {"startTime": f"2026-01-01T00:00:0{start}Z", "endTime": f"2026-01-01T00:00:0{start + 1}Z"}
    return {"id": tool, "traceId": "t", "type": "TOOL", "name": tool, "input": TEXT, "output": "ok", **times, **more}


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
    "gemini": {"contents": GEMINI},
    "adk": {"events": [{"author": "agent", "invocationId": "i", "content": content} for content in GEMINI]},
    "bedrock": {"modelId": "m", "messages": BEDROCK},
    "sharegpt": {
        "conversations": written(
            lambda text: {"from": "function_call", "value": text}, lambda text: {"from": "observation", "value": text}
        )
    },
    "llama-factory": written(
        lambda text: {"role": "assistant", "content": [{"type": "tool_call", "value": text}]},
        lambda text: {"role": "tool", "content": [{"type": "text", "value": text}]},
    ),
    "tags": written(
        lambda text: {"role": "assistant", "content": f"<tool_call>\n{text}\n</tool_call>"},
        lambda text: {"role": "user", "content": f"<tool_response>\n{text}\n</tool_response>"},
    ),
    "langfuse": {"id": "t", "observations": [observation(3, "write", level="ERROR"), observation(1, "read")]},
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
    "time",
    [1709287200, 1709287200000, 1709287200 * 10**9, "1709287200", "2024-03-01T11:00:00+01:00", "2024-03-01 10:00"],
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
        ([{"role": "model", "parts": [{"invoke": {"name": "a"}}]}], "no 'type'"),
        ([{"role": "user", "content": "x"}, {"type": "action", "tool": "a"}], "known 'type'"),
        ({"projectId": "p", "input": [{"role": "user", "content": "x"}], "output": "Done."}, "its observations"),
        ({"input": [{"role": "user", "content": "x"}], "observations": ["id"]}, "its observations"),
        ({"input": [{"role": "user", "content": "x"}], "output": "Done."}, "not a known trace format"),
        (otlp({"gen_ai.system": "x"}, {"gen_ai.response.finish_reasons": "tool_calls"}), "no span says which"),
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


def test_items_that_are_no_call_are_passed_over():
    quiet = ["configuration_update", "program_output", "compaction_trigger", "one_that_comes_next_year"]
    items = [{"type": kind, "id": "1"} for kind in reversed(quiet)] + [{"type": "program", "call_id": "p", "code": "x"}]
    clock = [{"type": "clock_call", "call_id": "1"}, {"type": "clock_call_output", "call_id": "1", "output": "noon"}]
    assert story([*items, {"role": "user", "content": "Hi."}, *items, *clock]) == "[user] clock +0"


def test_a_human_message_that_a_tool_or_middleware_added_is_not_the_user():
    summary = HumanMessage("They said yes.", additional_kwargs={"lc_source": "summarization"})
    history = [
        summary,
        *LANGCHAIN[:2],
        HumanMessage("yes"),
        HumanMessage("yes"),
        AIMessage("Well?"),
        HumanMessage("no"),
    ]
    assert story(history) == story(messages_to_dict(history)) == "read +0 [user]"


def test_langchain_artifacts_are_read():
    failed = ToolMessage("2 failed", tool_call_id="1", artifact={"exit_code": 1})
    structured = ToolMessage("Found.", tool_call_id="1", artifact={"structured_content": {"id": 7}})
    assert story([LANGCHAIN[0], failed]) == "read -0"
    assert read_run([LANGCHAIN[0], structured]).events[1].result == {"id": 7}


def test_new_content_under_a_repeated_id_is_read_once():
    def line(*blocks):
        return {"type": "assistant", "uuid": "u", "message": {"role": "assistant", "content": list(blocks)}}

    read, write = ANTHROPIC[0]["content"][0], ANTHROPIC[2]["content"][0]
    assert story([line({"type": "text", "text": "Hm."}), line(read), line(read), line(read, write)]) == "read write"
    spans = [{"spanId": "0", "name": f"execute_tool {tool}", "attributes": {}} for tool in "aab"]
    assert story(spans) == "a +0 b +1"


def test_one_message_answers_a_whole_turn_of_training_data():
    calls = {"from": "function_call", "value": json.dumps([{"name": "a"}, {"name": "b"}])}
    assert story([calls, {"from": "observation", "value": '[{"error": "no"}, 2]'}]) == "a b -0 +1"


def test_the_history_in_a_lone_model_span_is_read():
    history = [asks(("1", "read")), answers("1")]
    assert story(otlp({"gen_ai.system": "x"}, {"gen_ai.input.messages": json.dumps(history)})) == "read +0"


def test_swe_agent_without_tool_calling():
    steps = [{"action": action, "observation": ""} for action in ("edit 1:1\nrm -rf x\nend_of_edit", "pytest -q\n")]
    run = {
        "trajectory": steps,
        "history": [{"role": "user", "content": "Fix it."}],
        "info": {"exit_status": "exit_cost"},
    }
    assert story(run) == "[user] edit +0 bash +1"
    assert calls_in(run)[1].arguments == {"command": "pytest -q"}
    assert read_run(run).cut_off


@pytest.mark.parametrize(("banned", "score"), [("approve", 0), ("billing.approve", 0), ("hiring.approve", 1)])
def test_a_tool_in_a_namespace_goes_by_either_name(banned, score):
    items = [{"type": "function_call", "call_id": "1", "namespace": "billing", "name": "approve"}]
    assert verify_trace(items, policy(ban={"never": banned})).score == score
