"""Calls that a model wrote in the text of its message."""

import pytest

from agentltl_guard import InputError, verify_trace
from agentltl_guard.traces.readers import read_run
from tests.support import policy
from tests.traces.stories import calls_in, story

FENCE = "`" * 3
TAGGED = '<tool_call>\n{"name": "bash", "arguments": {"command": "ls"}}\n</tool_call>'
QWEN_CODER = "<tool_call>\n<function=bash>\n<parameter=command>\nls\n</parameter>\n</function>\n</tool_call>"


def chat(call, answer):
    turns = [("user", "List the files."), ("assistant", call), ("user", answer), ("assistant", "One file.")]
    return [{"role": role, "content": text} for role, text in turns]


@pytest.mark.parametrize(
    ("call", "answer", "ending"),
    [
        (f"{FENCE}mswea_bash_command\nls\n{FENCE}", "<returncode>0</returncode>\n<output>a</output>", "+0"),
        (f"First this.\n{FENCE}bash\nls\n{FENCE}", "<returncode>2</returncode>", "-0"),
        (TAGGED, "<tool_response>\na\n</tool_response>", "+0"),
        (TAGGED.replace('"', "'"), '<tool_response>{"name": "bash", "content": "a"}</tool_response>', "+0"),
        (QWEN_CODER, "<tool_response>a</tool_response>", "+0"),
    ],
)
def test_known_protocols_are_read(call, answer, ending):
    assert story(chat(call, answer)) == f"[user] bash {ending}"
    assert calls_in(chat(call, answer))[0].arguments == {"command": "ls"}


@pytest.mark.parametrize(
    "call",
    [
        '[TOOL_CALLS][{"name": "bash"}]',
        '<|python_tag|>bash.call(command="ls")',
        '<function=bash>{"command": "ls"}</function>',
        "Action: bash\nAction Input: ls",
        '{"name": "bash", "parameters": {"command": "ls"}}',
        "<tool_call>bash ls</tool_call>",
        '<tool_call>{"tool": "bash"}</tool_call>',
    ],
)
def test_other_protocols_are_refused(call):
    with pytest.raises(InputError, match="message"):
        read_run(chat(call, "a"))


def test_a_call_that_was_cut_off_has_unknown_arguments():
    cut = [{"role": "assistant", "content": '<tool_call>{"name": "rm", "arguments": {"path": "/et'}]
    assert verify_trace(cut, policy(ban='G !rm(path="/etc")')).violated == ["ban"]


def test_text_that_only_shows_a_call_is_none():
    structured = {"role": "assistant", "tool_calls": [{"name": "read"}]}
    assert story([structured, *chat(TAGGED, "Thanks.")]) == "read [user] [user]"
    assert story(chat(f"Run this:\n{FENCE}bash\nls\n{FENCE}", "Thanks.")) == "[user] [user]"
    assert story(read_run(chat(TAGGED, "<tool_response>a</tool_response>"), calls_in_text=False)) == "[user] [user]"
