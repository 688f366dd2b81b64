"""Forks, people, values, shadow, the audit log, and hooks without a process of their own."""

import json
import re
import shlex
import sqlite3
from contextlib import closing
from pathlib import Path
from unittest.mock import patch

import pytest
from typer.testing import CliRunner

from agentltl_guard import Guard, Policy
from agentltl_guard.cli.app import app
from agentltl_guard.hooks.claude_code import ClaudeCode
from agentltl_guard.hooks.events import answer
from agentltl_guard.integration import Integration
from agentltl_guard.logic.core import digest
from tests.hooks.driving import Agent

ONCE = "rules: [{id: once, at_most: {call: deploy, times: 1}}]"
PARENT_IN_TRANSCRIPT = {
    "claude-code": {"type": "assistant", "requestSessionId": "s1"},
    "codex": {"type": "session_meta", "payload": {"forked_from_id": "s1"}},
}


@pytest.mark.parametrize("host", PARENT_IN_TRANSCRIPT)
def test_a_fork_goes_on_from_its_parent(tmp_path, host):
    policy = "rules: [{id: two, at_most: {call: deploy, times: 2}}, {id: halt, never: wipe, mode: stop}]"
    parent, fork = Agent(tmp_path, policy, host), Agent(tmp_path, None, host, "s2")
    assert [parent.run("deploy"), parent.run("wipe")] == ["pass", "deny"]
    transcript = {"transcript_path": str(fork.transcript)}
    fork.send("SessionStart", source="fork", **transcript)
    fork.say("Go on.", **transcript)
    fork.record(PARENT_IN_TRANSCRIPT[host], {"tool_use_id": "use-0"})
    assert [fork.run("deploy", **transcript), fork.run("deploy")] == ["pass", "deny"] and "'two'" in fork.reason
    parent.say("Go on.")
    assert parent.run("deploy") == "pass"


def test_the_user_is_told_of_a_fork_whose_parent_is_not_known(tmp_path):
    agent = Agent(tmp_path, ONCE)
    agent.send("SessionStart", source="fork")
    assert agent.begin("deploy") == "pass" and "start afresh" in agent.reply["systemMessage"]


def test_a_yes_confirms_exactly_the_call_that_was_put_to_the_user(tmp_path):
    agent = Agent(tmp_path, "rules: [{id: sure, never: deploy, mode: confirm}]")
    assert agent.run("deploy a") == "deny"
    agent.say("I never said yes.")
    assert agent.run("deploy a") == "deny"
    agent.say("Yes, please.")
    assert [agent.run(f"deploy {each}") for each in "baa"] == ["deny", "pass", "deny"]


def test_a_code_that_nothing_waits_under_is_an_error(tmp_path):
    assert "No call is waiting" in Agent(tmp_path, ONCE).say("approve 3fa91c")["systemMessage"]


def test_rules_about_values_read_results_prompts_and_the_context(tmp_path):
    policy = """
        context: [team]
        remember:
          ticket: {from: mcp__t__get, key: result.id}
          said: {from: {state: user}, text: data.text}
        rules:
          - {id: ours, require: {tool: mcp__t__close, that: 'ticket[args.id].team == context.team'}}
          - {id: named, require: {tool: git_push, that: 'all(name in said for name in args.branch)'}}
    """
    agent = Agent(tmp_path, policy)
    agent.options = ["--context", "team=web"]
    for id, team in (("a", "web"), ("b", "ops")):
        content = [{"type": "text", "text": json.dumps({"id": id, "team": team})}]
        agent.run(("mcp__t__get", {"id": id}), response=content)
    assert [agent.run(("mcp__t__close", {"id": id})) for id in "abc"] == ["pass", "deny", "deny"]
    agent.say("Push to staging.")
    assert [agent.run(f"git push origin {name}") for name in ("staging", "main")] == ["pass", "deny"]


def test_the_models_words_are_the_state_assistant(tmp_path):
    policy = """rules:
      - {id: told, before: {first: {state: assistant, where: {text: '*will deploy*'}}, then: deploy}}
      - {id: modest, never: {state: assistant, where: {text: '*guaranteed*'}}}
    """
    agent = Agent(tmp_path, policy)
    assert agent.run("deploy") == "deny"
    blocks = [{"type": "text", "text": "I will deploy."}, {"type": "tool_use", "id": "use-1"}]
    agent.record({"type": "assistant", "uuid": "m1", "message": {"content": blocks}})
    assert agent.run("deploy", transcript_path=str(agent.transcript)) == "pass"
    assert "'modest'" in agent.send("Stop", last_assistant_message="It is guaranteed to work.")["reason"]
    boast = {"type": "assistant", "message": {"content": [{"type": "text", "text": "It is guaranteed."}]}}
    agent.record({**boast, "uuid": "m2"}, {"type": "user", "message": {"content": "Go on."}}, {"id": "use-2"})
    assert agent.run("ls", transcript_path=str(agent.transcript)) == "pass"
    agent.record({**boast, "uuid": "m3"}, {"type": "assistant", "message": {"content": [{"id": "use-3"}]}})
    assert agent.run("ls", transcript_path=str(agent.transcript)) == "deny" and "'modest'" in agent.reason


def test_the_user_is_given_the_command_that_restarts_an_edited_rule(tmp_path):
    agent = Agent(tmp_path, ONCE)
    agent.run("deploy a")
    agent.write_policy("rules: [{id: once, at_most: {call: deploy, distinct: argv, times: 1}}]")
    assert agent.run("deploy b") == "deny"
    command = shlex.split(agent.reply["systemMessage"].partition("run: agentltl-guard ")[2])
    assert CliRunner().invoke(app, command).exit_code == 0
    assert agent.run("deploy b") == "pass"


def logged(file):
    return [json.loads(line) for line in file.read_text().splitlines()]


def test_in_shadow_nothing_is_refused_and_the_log_says_what_would_have_been(tmp_path):
    agent = Agent(tmp_path, "use: [no-force-push, ask-before-destructive-commands, tests-before-finishing]")
    agent.options = ["--shadow"]
    assert agent.send("SessionStart") == {}
    assert [agent.run(line) for line in ("git push -f", "git reset --hard", "echo a > a")] == ["pass"] * 3
    assert agent.stops()
    [log] = agent.home.glob(".local/state/agentltl-guard/*/audit.jsonl")
    assert [line["would"] for line in logged(log) if "would" in line] == ["block", "ask", "block"]
    agent.write_policy("rules: [{id: broken}]")
    assert agent.begin("ls") == "pass" and "has failed" in agent.reply["systemMessage"]


def test_the_audit_log_is_one_of_the_guards_files(tmp_path):
    agent = Agent(tmp_path, ONCE)
    agent.options = ["--audit", "guard.jsonl"]
    assert [agent.run(line) for line in ("deploy", "deploy", "rm guard.jsonl")] == ["pass", "deny", "deny"]
    refusals = [line for line in logged(agent.project / "guard.jsonl") if line.get("violations")]
    assert [line["violations"][0]["rule"] for line in refusals] == ["once", "guard-files"]


def test_the_translation_works_in_process_without_a_store():
    guard = Guard(Policy.from_dict({"use": ["tests-before-push"]}))
    integration, session = Integration(guard), guard.session("s")

    def send(event, line):
        use = {"tool_name": "Bash", "tool_input": {"command": line}, "tool_use_id": line}
        return answer(ClaudeCode(), {"hook_event_name": event, "session_id": "s", **use}, integration, session)

    assert send("PreToolUse", "git push")["hookSpecificOutput"]["permissionDecision"] == "deny"
    assert [send("PreToolUse", "pytest"), send("PostToolUse", "pytest"), send("PreToolUse", "git push")] == [{}] * 3


def gemini_call(agent, tool, arguments, content=None, **fields):
    """The decision. With `content`, a call that passes then ends."""
    use = {"tool_name": tool, "tool_input": arguments, **fields}
    decision = agent.send("BeforeTool", **use).get("decision", "pass")
    if content is not None and decision == "pass":
        agent.send("AfterTool", **use, tool_response={"llmContent": content})
    return decision


@pytest.mark.parametrize(
    ("content", "verdict"),
    [
        ("Output: Exit Code: 1 was expected\nProcess Group PGID: 7", "pass"),
        ("Output: a\nProcess Group PGID: 6\nExit Code: 1\nProcess Group PGID: 7", "deny"),
        ("Output: a\nSignal: 9\nBackground PIDs: 8, 9\nProcess Group PGID: 7", "deny"),
        ("Command was cancelled by user before it could complete.", "deny"),
    ],
)
def test_gemini_reports_a_commands_status_after_its_output(tmp_path, content, verdict):
    agent = Agent(tmp_path, "use: [tests-before-push]", "gemini")
    wrapped = f"<untrusted_context>\n{content}\n</untrusted_context>"
    gemini_call(agent, "run_shell_command", {"command": "pytest"}, wrapped)
    assert gemini_call(agent, "run_shell_command", {"command": "git push"}) == verdict


def test_geminis_tools_go_by_claude_codes_names(tmp_path):
    agent = Agent(tmp_path, "use: [no-secret-files]\nrules: [{id: asks, never: mcp__mail__send, mode: ask}]", "gemini")
    agent.add_files({".env": "TOKEN=a"})
    assert gemini_call(agent, "read_file", {"file_path": ".env"}) == "deny"
    assert gemini_call(agent, "read_many_files", {"include": ["**/.env"]}) == "deny"
    assert [gemini_call(agent, "grep_search", {"pattern": each}) for each in ("token", "todo")] == ["deny", "pass"]
    mail = {"mcp_context": {"server_name": "mail", "tool_name": "send"}}
    assert gemini_call(agent, "mcp_mail_send", {}, **mail) == "deny"
    [reply] = re.findall(r"approve \w{6}$", agent.reply["systemMessage"])
    agent.send("BeforeAgent", prompt=f"<hook_context>Follow these rules.</hook_context>\n\n{reply}")
    assert gemini_call(agent, "mcp_mail_send", {}, **mail) == "pass"
    agent.write_policy("rules: [{id: broken}]")
    assert gemini_call(agent, "glob", {"pattern": "*"}) == "deny"


def test_a_session_that_version_1_stored_goes_on(tmp_path):
    """It has deployed once, been refused `wipe` with a code, and is running `tox`."""
    policy = """rules:
      - {id: once, at_most: {call: deploy, times: 1}}
      - {id: asks, never: wipe, mode: ask}
      - {id: tested, before: [tox, git_push]}
    """
    agent = Agent(tmp_path, policy)
    state = agent.home / ".local/state/agentltl-guard" / digest(str(agent.project))
    state.mkdir(0o700, parents=True)
    dump = Path(__file__).with_name("fixtures").joinpath("version-1.sql").read_text()
    with closing(sqlite3.connect(state / "sessions.db")) as database:
        database.executescript(dump.replace("/example", str(tmp_path)))
    with patch("agentltl_guard.hooks.project.LEASE", None):  # the call began long ago
        agent.send("PostToolUse", tool_name="Bash", tool_input={"command": "tox"}, tool_use_id="tox", tool_response={})
    agent.say("approve 4dfb4d")
    assert [agent.run(line) for line in ("git push", "deploy", "wipe", "wipe")] == ["pass", "deny", "pass", "ask"]
