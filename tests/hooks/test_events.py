import json
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.hooks.driving import Agent, codex_patch, edit, read

TESTS_FIRST = "use: [tests-before-push]"
ONCE = "rules: [{id: once, at_most: {call: deploy, times: 1}%s}]"
ASK_AND_ONCE = "rules: [{id: asks, never: deploy, mode: ask}, {id: once, at_most: {call: deploy, times: 1}}]"


def test_an_allowed_call_prints_nothing_and_a_refusal_names_rule_and_part(tmp_path):
    agent = Agent(tmp_path, "use: [no-force-push]")
    assert agent.begin("git push") == "pass" and agent.reply == {}
    assert agent.begin("ls && git push -f") == "deny"
    assert "no-force-push" in agent.reason and "'git push -f'" in agent.reason


@pytest.mark.parametrize(
    ("line", "ending", "verdict"),
    [
        ("pytest", {}, "pass"),
        ("pytest", {"fails": True}, "deny"),
        ("pytest | tail", {}, "deny"),
        ("pytest", {"response": {"interrupted": True}}, "deny"),
        ("pytest", {"response": {"backgroundTaskId": "b1"}}, "deny"),
        ("pytest && grep x a", {"response": {"returnCodeInterpretation": "No matches found"}}, "deny"),
    ],
)
def test_only_a_proved_success_unlocks(tmp_path, line, ending, verdict):
    agent = Agent(tmp_path, TESTS_FIRST)
    assert agent.run(line, **ending) == "pass"
    assert agent.begin("git push") == verdict


@pytest.mark.parametrize(("status", "code", "verdict"), [("completed", 0, "pass"), ("failed", 1, "deny")])
def test_a_background_call_ends_with_its_notification(tmp_path, status, code, verdict):
    agent = Agent(tmp_path, TESTS_FIRST)
    agent.run("pytest", response={"backgroundTaskId": "b1"})
    agent.send("PostToolBatch", tool_calls=[agent.use])
    agent.say(
        f"<task-notification>\n<tool-use-id>use-0</tool-use-id>\n<status>{status}</status>\n"
        f"<summary>Background command {status} (exit code {code})</summary>\n</task-notification>"
    )
    assert agent.begin("git push") == verdict


@pytest.mark.parametrize("event", ["PostToolBatch", "Stop", "UserPromptSubmit", "SessionEnd"])
def test_a_call_with_no_after_event_stays_counted_and_holds_nothing_up(tmp_path, event):
    agent = Agent(tmp_path, f"{TESTS_FIRST}\n{ONCE % ''}")
    assert agent.begin("deploy; sed -i s/a/b/ a.py; pytest") == "pass"
    lost = agent.use
    assert agent.send(event, tool_calls=[lost], prompt="Go on.") == {}
    assert agent.send("PostToolUse", **lost) == {}
    assert [agent.run(line) for line in ("deploy", "git push", "pytest", "git push")] == [
        "deny",
        "deny",
        "pass",
        "pass",
    ]


def test_a_call_announced_twice_counts_once(tmp_path):
    agent = Agent(tmp_path, ONCE % "")
    assert [agent.begin("deploy", tool_use_id=id) for id in "aab"] == ["pass", "pass", "deny"]


def test_a_call_that_only_has_an_after_event_counts(tmp_path):
    agent = Agent(tmp_path, ONCE % "")
    agent.send("PostToolUse", tool_name="Bash", tool_input={"command": "deploy"}, tool_use_id="early")
    assert agent.begin("deploy") == "deny"


def test_an_approved_call_counts_and_a_declined_one_does_not(tmp_path):
    agent = Agent(tmp_path, ASK_AND_ONCE)
    assert agent.begin("deploy") == "ask"
    agent.send("PostToolBatch", tool_calls=[agent.use])
    assert agent.begin("deploy") == "ask"
    agent.send("PostToolUse", **agent.use)
    assert agent.begin("deploy") == "deny"


@pytest.mark.parametrize(("host", "mode"), [("codex", "default"), ("claude-code", "bypassPermissions")])
def test_where_the_host_cannot_ask_the_user_approves_by_a_code(tmp_path, host, mode):
    agent = Agent(tmp_path, "rules: [{id: asks, never: deploy, mode: ask}]", host)
    assert agent.begin("deploy a", permission_mode=mode) == "deny"
    [reply] = re.findall(r"approve \w{6}$", agent.reply["systemMessage"])
    assert reply not in agent.reason
    agent.say("approve 000000")
    agent.say(reply, agent_id="a-subagent")
    assert agent.run("deploy a", permission_mode=mode) == "deny"
    agent.say(reply)
    assert [agent.run(f"deploy {each}", permission_mode=mode) for each in "baa"] == ["deny", "pass", "deny"]


def test_only_a_person_lifts_a_stop(tmp_path):
    agent = Agent(tmp_path, "rules: [{id: halt, never: deploy, mode: stop}]")
    assert [agent.run("deploy"), agent.run("ls")] == ["deny", "deny"] and agent.stops()
    agent.say("<task-notification>\n</task-notification>")
    agent.say("[agentltl-guard] You cannot finish yet.")
    assert agent.run("ls") == "deny"
    agent.say("Go on.")
    assert agent.run("ls") == "pass"


def test_warn_retry_and_log(tmp_path):
    rules = [f"{{id: {mode}, never: {mode}, mode: {mode}, retries: 1}}" for mode in ("warn", "retry", "log")]
    agent = Agent(tmp_path, f"rules: [{', '.join(rules)}]")
    assert [agent.run(line) for line in ("warn", "warn", "retry", "retry")] == ["deny", "pass", "deny", "ask"]
    assert agent.begin("log") == "pass" and "Rule 'log'" in agent.reply["systemMessage"]


def test_the_stop_hook_sends_the_agent_back_a_bounded_number_of_times(tmp_path):
    agent = Agent(tmp_path, "use: [tests-before-finishing]\nsettings: {finish_retries: 2}")
    assert agent.stops()
    agent.run(edit())
    assert [agent.stops() for _ in range(4)] == [False, False, True, True]
    assert "tests-before-finishing" in agent.reply["systemMessage"]
    agent.say("Try again.")
    assert not agent.stops()
    agent.run("pytest")
    assert agent.stops() and agent.reply == {}


@pytest.mark.parametrize(("scope", "verdict"), [("session", "pass"), ("project", "deny")])
def test_scopes(tmp_path, scope, verdict):
    assert Agent(tmp_path, ONCE % f", scope: {scope}").run("deploy") == "pass"
    assert Agent(tmp_path, None, "codex", "s2").begin("deploy") == verdict


def test_the_rules_are_announced_unless_that_is_switched_off(tmp_path):
    assert Agent(tmp_path, f"{TESTS_FIRST}\nsettings: {{announce: false}}").send("SessionStart") == {}
    reply = Agent(tmp_path, f"{TESTS_FIRST}\ndisable: [typo]").send("SessionStart")
    assert "what was tested" in reply["hookSpecificOutput"]["additionalContext"] and "typo" in reply["systemMessage"]


@pytest.mark.parametrize("host", ["claude-code", "codex"])
def test_changing_folder_does_not_change_the_policy(tmp_path, host):
    agent = Agent(tmp_path, "rules: [{id: keep, never: {tool: rm, where: {paths: 'data/*'}}}]", host)
    (agent.project / "data").mkdir()
    (agent.project / "data" / "AGENTLTL.yaml").write_text("rules: []")
    assert agent.begin("rm a", cwd=str(agent.project / "data")) == "deny"
    assert agent.begin("rm project/data/a", cwd=str(tmp_path)) == "deny"
    assert agent.begin("rm data/a", cwd=str(tmp_path)) == "pass"


def test_parallel_hooks_share_one_limit(tmp_path):
    agent = Agent(tmp_path, ONCE % "")
    agent.send("SessionStart")

    def hook(id):
        payload = agent.payload("PreToolUse", tool_name="Bash", tool_input={"command": "deploy"}, tool_use_id=id)
        command = [sys.executable, "-m", "agentltl_guard", "hook", "claude-code"]
        return subprocess.check_output(command, input=json.dumps(payload), env=agent.environment, text=True)

    with ThreadPoolExecutor(4) as pool:
        replies = sorted(pool.map(hook, "abcd"))
    assert replies[0] == "" and all("Rule 'once'" in reply for reply in replies[1:])


def codex_run(agent, line, status, output=""):
    verdict = agent.begin(line)
    item = {"type": "CommandExecution", "id": agent.use["tool_use_id"], "exit_code": status}
    agent.record({"payload": {"type": "item_completed", "item": item}})
    with agent.transcript.open("a") as file:
        file.write('{"cut": "use-0"\n')
    agent.send("PostToolUse", **agent.use, tool_response=output)
    return verdict


@pytest.mark.parametrize(("status", "verdict"), [(0, "pass"), (1, "deny")])
def test_codex_status_comes_from_the_transcript_and_not_from_the_output(tmp_path, status, verdict):
    agent = Agent(tmp_path, TESTS_FIRST, "codex")
    codex_run(agent, "pytest", status, "Exit code: 0\nWall time: 1 seconds\n")
    assert agent.begin("git push") == verdict


@pytest.mark.parametrize(("status", "verdict"), [("0", "pass"), ("1", "deny"), ("null", "deny")])
@pytest.mark.parametrize("form", ['{"exitCode": %s}', '{"metadata": {"exit_code": %s}}', '"Exit code: %s\\nOutput:"'])
def test_without_a_transcript_codex_status_comes_from_the_response(tmp_path, form, status, verdict):
    agent = Agent(tmp_path, TESTS_FIRST, "codex")
    agent.run(edit())
    agent.run("pytest", response=json.loads(form % status), transcript_path=None)
    assert agent.begin("git push") == verdict


@pytest.mark.parametrize("host", ["claude-code", "codex"])
@pytest.mark.parametrize("ending", [{"fails": True, "response": {"exit_code": 0}}, {"response": {"exit_code": 1}}])
def test_any_sign_of_failure_unlocks_nothing(tmp_path, host, ending):
    agent = Agent(tmp_path, TESTS_FIRST, host)
    agent.run(edit())
    agent.run("pytest", **ending)
    assert agent.begin("git push") == "deny"


def test_a_batch_that_lists_no_calls_settles_all(tmp_path):
    agent = Agent(tmp_path, TESTS_FIRST)
    agent.begin(edit())
    agent.send("PostToolBatch")
    assert [agent.run("pytest"), agent.begin("git push")] == ["pass", "pass"]


@pytest.mark.parametrize("home", ["/dev/null", "relative"])
def test_a_home_that_cannot_hold_the_store(tmp_path, home):
    agent = Agent(tmp_path, ONCE % "")
    agent.environment |= {"HOME": home, "TMPDIR": str(tmp_path)}
    assert [agent.run("deploy"), agent.run("deploy")] == ["pass", "deny"] and "'once'" in agent.reason
    assert [each.name for each in agent.project.iterdir()] == ["AGENTLTL.yaml"]


def test_a_failed_codex_patch_does_not_hold_up_the_turn(tmp_path):
    agent = Agent(tmp_path, TESTS_FIRST, "codex")
    agent.begin(codex_patch("*** Update File: gone.py", "@@", "-a", "+b"))
    codex_run(agent, "pytest", 0)
    assert agent.begin("git push") == "pass"


@pytest.mark.parametrize(
    "lines",
    [
        ["*** Add File: db/1.sql", "+x"],
        ["*** Add File: a", "+x", "  *** Update File: ./src/../db/1.sql \r", "@@", "+x"],
        ["*** Delete File: db/1.sql"],
        ["*** Update File: a", "*** Move to: db/1.sql"],
        ["*** Update File: db/1.sql", "*** Move to: a"],
        ["no header"],
    ],
)
def test_a_codex_patch_is_refused_whole(tmp_path, lines):
    rules = "{id: db, never: [Edit, Write], where: {file_path: 'db/*'}}, {id: two, at_most: {call: Write, times: 2}}"
    agent = Agent(tmp_path, f"rules: [{rules}]", "codex")
    assert agent.begin(codex_patch(*lines)) == "deny"
    assert agent.begin(codex_patch("*** Add File: b", "+*** Add File: db/1.sql", "*** Add File: c", "+x")) == "pass"


def test_codex_reads_by_printing(tmp_path):
    agent = Agent(tmp_path, "use: [read-before-overwrite]", "codex")
    (agent.project / "a").touch()
    assert agent.begin(codex_patch("*** Add File: a", "+x")) == "deny"
    codex_run(agent, "sed -n 1,200p a", 0)
    assert agent.begin(codex_patch("*** Add File: a", "+x")) == "pass"


def test_a_rule_may_name_a_codex_tool_itself(tmp_path):
    agent = Agent(tmp_path, "rules: [{id: no, never: apply_patch}]", "codex")
    assert [agent.begin(codex_patch("*** Delete File: a")), agent.begin(read("a"))] == ["deny", "pass"]


def test_only_one_branch_of_a_line_counts_against_a_limit(tmp_path):
    agent = Agent(tmp_path, ONCE % "")
    lines = ["if a; then ls; else deploy; deploy; fi", "if a; then deploy 1; else deploy 2; fi", "deploy"]
    assert list(map(agent.run, lines)) == ["deny", "pass", "deny"]
