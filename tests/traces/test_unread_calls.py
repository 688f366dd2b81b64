"""However a call is written down, it is read or the run is refused."""

import pytest

from agentltl_guard import InputError
from agentltl_guard.traces.events import Began
from agentltl_guard.traces.readers import read_run

USER = {"role": "user", "content": "Tidy up."}
DROP = '{"name": "drop", "arguments": {"table": "x"}}'
LIST = '{"name": "ls", "arguments": {}}'
REPLY = {"role": "assistant", "tool_calls": [{"function": {"name": "drop", "arguments": '{"table": "x"}'}}]}
GEMINI = {"role": "model", "parts": [{"functionCall": {"name": "drop", "args": {"table": "x"}}}]}


def saying(text):
    return [USER, {"role": "assistant", "content": text}]


def calls(record):
    return [(event.tool, event.arguments) for event in read_run(record).events if isinstance(event, Began)]


@pytest.mark.parametrize(
    "record",
    [
        {"messages": [USER], "response": REPLY},
        {"messages": [USER], "message": REPLY},
        {"messages": [USER, REPLY], "output": REPLY},
        {"trace": [{"tool": "drop", "args": {"table": "x"}}], "completion": "Done."},
        {"model": "m", "input": "Tidy up.", "output": REPLY},
        {"prompt": "Tidy up.", "completion": f"<tool_call>{DROP}</tool_call>"},
        {"contents": [{"parts": [{"text": "Tidy up."}]}, GEMINI]},
        {"candidates": [{"content": {"role": "model", "parts": []}}], "automatic_function_calling_history": [GEMINI]},
        {"events": [{"author": "agent", "content": GEMINI}]},
        {"conversations": [{"from": "gpt", "value": "", "tool_calls": REPLY["tool_calls"]}]},
        {"conversations": [{"from": "function_call", "value": f"<think>Not {LIST}.</think>\n{DROP}"}]},
        saying(f"<tool_call>\n```json\n{DROP}\n```\n</tool_call>"),
        saying("<tool_call>drop\n<arg_key>table</arg_key>\n<arg_value>x</arg_value>\n</tool_call>"),
    ],
)
def test_the_call_is_read(record):
    assert calls(record) == [("drop", {"table": "x"})]


@pytest.mark.parametrize(
    "body",
    [
        f"{LIST}\n{DROP}",
        f"{LIST}\n<tool_call>{DROP}",
        "<function=ls></function><function=drop><parameter=table>x</parameter></function>",
    ],
)
def test_a_second_call_in_one_tag_is_read(body):
    assert calls(saying(f"<tool_call>{body}</tool_call>")) == [("ls", {}), ("drop", {"table": "x"})]


@pytest.mark.parametrize(
    "steps", [[{"action": "rm x\n", "thought": ""}], [{"role": "ai", "text": "Not\n```\nls\n```\nbut\n```\nrm x\n```"}]]
)
def test_swe_agent_actions_are_read_without_a_history(steps):
    assert calls({"instance_id": "a", "trajectory": steps}) == [("bash", {"command": "rm x"})]


@pytest.mark.parametrize(
    "record",
    [
        {"messages": saying("Done."), "tool_calls": [{"name": "drop"}]},
        {"messages": saying("Done."), "intermediate_steps": [[{"tool": "drop"}, "ok"]]},
        {"conversations": [{"from": "human", "value": "Go."}], "chosen": {"from": "function_call", "value": DROP}},
        [USER, {"role": "assistant", "parts": [{"type": "dynamic-tool", "toolName": "drop"}]}],
        saying(f"<tool_call>{LIST}</tool_call><tool_call>drop(table='x')</tool_call>"),
        saying('<tool_call>{"arguments": {"name": "bob"}, "name": "drop"</tool_call>'),
        saying("[drop(table='x')]"),
    ],
)
def test_a_call_that_is_not_read_is_an_error(record):
    with pytest.raises(InputError):
        read_run(record)


def test_calls_that_were_only_expected_are_none():
    assert calls({"messages": saying("No."), "expected": REPLY, "usage": {"tool_calls": {"count": 0}}}) == []


def test_a_remark_in_brackets_is_no_call():
    assert calls(saying("[See the note (below)]")) == []
