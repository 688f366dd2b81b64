import json
import subprocess

import pytest
from typer.testing import CliRunner

from agentltl_guard import InputError
from agentltl_guard.cli.app import app
from tests.hooks.driving import Agent

THEIRS = {"matcher": "Bash", "hooks": [{"type": "command", "command": "./lint.sh"}]}


def install(agent, *words):
    arguments = ["install", "--project", str(agent.project), *words]
    return CliRunner().invoke(app, arguments, env=agent.environment, catch_exceptions=False)


def settings(agent, content=None):
    file = agent.project / ".claude" / "settings.json"
    if content is not None:
        file.parent.mkdir()
        file.write_text(content)
    return file


def installed_hook(agent, file, line):
    command = json.loads((agent.project / file).read_text())["hooks"]["PreToolUse"][-1]["hooks"][0]["command"]
    payload = json.dumps(agent.payload("PreToolUse", tool_name="Bash", tool_input={"command": line}))
    options = {"env": agent.environment, "cwd": agent.project, "capture_output": True, "text": True}
    return subprocess.run(command, shell=True, input=payload, **options)


@pytest.mark.parametrize("file", [".claude/settings.json", ".codex/hooks.json"])
def test_the_installed_command_enforces_the_starter_policy(tmp_path, file):
    agent = Agent(tmp_path, None)
    install(agent)
    assert installed_hook(agent, file, "git status").stdout == ""
    assert "no-force-push" in installed_hook(agent, file, "git push -f").stdout


def test_a_missing_program_refuses(tmp_path):
    agent = Agent(tmp_path, None)
    install(agent, "codex", "--program", "/nowhere/agentltl-guard")
    result = installed_hook(agent, ".codex/hooks.json", "ls")
    assert result.returncode == 2 and "could not be run" in result.stderr and not settings(agent).exists()


def test_hooks_in_shadow_let_a_call_run_even_if_the_program_is_missing(tmp_path):
    agent = Agent(tmp_path, None)
    assert "audit.jsonl" in install(agent, "--shadow").stdout
    assert installed_hook(agent, ".claude/settings.json", "git push -f").stdout == ""
    install(agent, "--shadow", "--program", "/nowhere/agentltl-guard")
    assert installed_hook(agent, ".claude/settings.json", "ls").returncode == 0
    install(agent)
    assert "--shadow" not in settings(agent).read_text()


def test_gemini_gets_its_own_events_and_milliseconds(tmp_path):
    agent = Agent(tmp_path, None)
    install(agent, "gemini")
    hooks = json.loads((agent.project / ".gemini/settings.json").read_text())["hooks"]
    assert hooks["BeforeTool"][0]["hooks"][0]["timeout"] == 50_000 and "PreToolUse" not in hooks


def test_installing_keeps_all_else_and_can_be_repeated(tmp_path):
    agent = Agent(tmp_path, "rules: []")
    file = settings(agent, json.dumps({"model": "é", "hooks": {"PreToolUse": [THEIRS], "Other": []}}, indent=4))
    install(agent, "--unprotected")
    install(agent)
    once = file.read_text()
    install(agent)
    assert file.read_text() == once and once.startswith('{\n    "model": "é"') and "--unprotected" not in once
    theirs, ours = json.loads(once)["hooks"]["PreToolUse"]
    assert theirs == THEIRS and ours["hooks"][0]["onFailure"] == "block"
    assert (agent.project / "AGENTLTL.yaml").read_text() == "rules: []"


@pytest.mark.parametrize("content", ["{", "[]", '{"hooks": []}', '{"hooks": {"Stop": {}}}', '{"hooks": {"Stop": [1]}}'])
def test_settings_that_cannot_be_read_are_left_alone(tmp_path, content):
    agent = Agent(tmp_path, None)
    file = settings(agent, content)
    with pytest.raises(InputError, match="Nothing was changed"):
        install(agent)
    assert file.read_text() == content and [each.name for each in agent.project.iterdir()] == [".claude"]


def test_hooks_are_not_installed_over_a_broken_policy(tmp_path):
    agent = Agent(tmp_path, "rules: [{id: a}]")
    with pytest.raises(InputError, match="no kind"):
        install(agent)
    assert not settings(agent).exists()


def test_split():
    result = CliRunner().invoke(app, ["split", "--json", 'git commit -am fix && cat "$file"'])
    commit, cat = map(json.loads, result.stdout.splitlines())
    assert (commit["tool"], commit["args"]["message"], commit["args"]["all"]) == ("git_commit", ["fix"], True)
    assert "$file" in cat["args"]["paths"][0]["unknown"]
    assert "\x1b" not in CliRunner().invoke(app, ["split", "echo '\x1b[2J\x9b'"]).stdout
    unreadable = CliRunner().invoke(app, ["split", "echo 'a"])
    assert unreadable.exit_code == 2 and "cannot be read" in unreadable.stderr
