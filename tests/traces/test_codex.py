"""Codex rollouts."""

import json

from agentltl_guard import verify_trace
from agentltl_guard.traces.readers import read_runs
from tests.support import policy
from tests.traces.stories import calls_in, story

PATCH = "*** Begin Patch\n*** Update File: a.py\n-1\n+2\n*** Add File: b.py\n+3\n*** End Patch"


def item(kind, **payload):
    return {"timestamp": "2026-01-01T00:00:00Z", "type": "response_item", "payload": {"type": kind, **payload}}


def event(kind, **payload):
    return {"type": "event_msg", "payload": {"type": kind, **payload}}


def command(id, output, name="exec_command", **arguments):
    call = item("function_call", call_id=id, name=name, arguments=json.dumps(arguments))
    return [call, item("function_call_output", call_id=id, output=output)]


def test_commands_and_patches_are_the_calls_that_the_hook_sees(tmp_path):
    lines = [
        {"type": "session_meta", "payload": {"id": "rollout-1"}},
        item("message", role="user", content=[{"type": "input_text", "text": "<environment_context>"}]),
        event("user_message", message="Fix it."),
        item("custom_tool_call", call_id="1", name="apply_patch", input=PATCH),
        item("custom_tool_call_output", call_id="1", output="Exit code: 0\nOutput:\nSuccess."),
        *command("2", "Process exited with code 1\nOutput:\nExit code: 0", cmd="pytest"),
        *command("3", '{"output": "", "metadata": {"exit_code": 0}}', "shell", command=["bash", "-lc", "git push"]),
    ]
    (tmp_path / "rollout.jsonl").write_text("\n".join(map(json.dumps, lines)))
    [run] = read_runs(tmp_path)
    assert (run.name, story(run)) == ("rollout-1", "[user] Edit Write +0 +1 Bash -2 Bash +3")
    assert verify_trace(run, policy(tested={"before": ["pytest", "git_push"]})).violated == ["tested"]


def test_a_long_command_ends_with_its_event_and_a_script_hides_none():
    def ran(id, code, *words):
        return event("item_completed", item={"type": "CommandExecution", "id": id, "command": words, "exit_code": code})

    running = command("1", "Process running with session ID 7\nOutput:\n", cmd="pytest")
    assert story(running) == "Bash"
    lines = [
        *running,
        ran("1", 1, "pytest"),
        item("custom_tool_call", call_id="2", name="exec"),
        ran("x", 0, "rm", "a b"),
    ]
    assert story(lines) == "Bash -0 exec Bash +2"
    assert calls_in(lines)[2].arguments == {"command": "rm 'a b'"}


def test_a_command_without_an_exit_code_permits_nothing():
    assert story(command("1", "exec command rejected by user", cmd="pytest")) == "Bash -0"
