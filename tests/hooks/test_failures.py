import json
import marshal
import os
import subprocess
import sys

import pytest

from tests.hooks.driving import Agent, codex_patch, edit, read, write

POLICY = "use: [no-force-push]"


def process(agent, content, code="from agentltl_guard.__main__ import main; main()"):
    command = [sys.executable, "-c", code, "hook", agent.host]
    return subprocess.run(command, input=content, env=agent.environment, capture_output=True)


def before(agent, line):
    return json.dumps(agent.payload("PreToolUse", tool_name="Bash", tool_input={"command": line})).encode()


def state(agent, name):
    [path] = agent.home.glob(f".local/state/agentltl-guard/*/{name}")
    return path


@pytest.mark.parametrize("content", [b"", b"[]", b"\xff{", b"[" * 100_000], ids=range(4))
def test_input_that_names_no_event_exits_2_with_a_reason(tmp_path, content):
    result = process(Agent(tmp_path, POLICY), content)
    assert result.returncode == 2 and result.stderr.startswith(b"[agentltl-guard] The hook's input")


@pytest.mark.parametrize("fields", [{"tool_name": 5}, {"tool_input": None}, {"session_id": ""}, {"cwd": 5}])
def test_a_malformed_call_is_denied(tmp_path, fields):
    assert Agent(tmp_path, POLICY).begin("ls", **fields) == "deny"


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda agent: agent.write_policy("rules: [{id: a, nevr: x}]"), "AGENTLTL.yaml:1"),
        (lambda agent: agent.write_policy("rules: [{id: guard-files, never: x}]"), "built-in"),
        (lambda agent: (agent.project / "AGENTLTL.yaml").unlink(), "is gone"),
        (lambda agent: state(agent, "sessions.db").write_text("junk"), "sessions.db"),
        (lambda agent: state(agent, "sessions.db").parent.chmod(0o777), "Other users"),
        (lambda agent: agent.options.append("--typo"), "--typo"),
    ],
)
def test_a_broken_guard_denies_calls_and_lets_the_agent_stop(tmp_path, damage, cause):
    agent = Agent(tmp_path, POLICY)
    assert agent.run("ls") == "pass"
    damage(agent)
    assert agent.begin("ls") == "deny" and cause in agent.reason
    assert agent.stops() and cause in agent.reply["systemMessage"]
    assert "decision" not in agent.say("Hello?")


def test_a_hook_that_hangs_denies_before_the_host_gives_up(tmp_path):
    agent = Agent(tmp_path, None)
    os.mkfifo(agent.project / "AGENTLTL.yaml")
    code = "from agentltl_guard.hooks.process import run_hook; run_hook(['claude-code'], deadline=0.1)"
    assert b'"deny"' in process(agent, before(agent, "ls"), code).stdout


def test_a_folder_that_never_had_a_policy_is_not_guarded_and_the_user_is_told(tmp_path):
    agent = Agent(tmp_path, None)
    assert agent.begin("git push -f") == "pass" and "No AGENTLTL.yaml" in agent.send("SessionStart")["systemMessage"]


def test_the_cache_follows_the_content_and_survives_damage(tmp_path):
    agent, file = Agent(tmp_path, "rules: [{id: a, never: aa}]"), tmp_path / "project" / "AGENTLTL.yaml"
    assert agent.run("bb") == "pass"
    status = file.stat()
    agent.write_policy("rules: [{id: a, never: bb}]")
    os.utime(file, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert agent.run("bb") == "deny"
    state(agent, "policy.pickle").write_bytes(b"junk")
    assert [agent.run("aa"), agent.run("bb")] == ["pass", "deny"]
    assert state(agent, "policy.pickle").stat().st_mode & 0o077 == 0


def test_the_cache_of_code_survives_damage_and_follows_the_source(tmp_path):
    agent = Agent(tmp_path, POLICY)
    agent.send("SessionStart")
    assert b'"deny"' in process(agent, before(agent, "git push -f")).stdout
    [cache] = agent.home.glob(".local/state/agentltl-guard/code-*")
    whole = cache.read_bytes()
    start = int.from_bytes(whole[-4:])
    index = marshal.loads(whole[start:-4])
    # The entry of one module gets the code of another, and an older time.
    source, (size, time), *_ = index["agentltl_guard.hooks.events"]
    index["agentltl_guard.hooks.events"] = (source, (size, time - 1), *index["agentltl_guard.hooks.options"][2:])
    outdated = whole[:start] + marshal.dumps(index) + whole[-4:]
    for content in (outdated, bytes(start) + whole[start:], b"\0" * 99, None):
        if content:
            cache.write_bytes(content)
        assert b"no-force-push" in process(agent, before(agent, "git push -f")).stdout


def test_a_warm_hook_loads_no_heavy_library(tmp_path):
    agent = Agent(tmp_path, "use: [tests-before-push]\nrules: [{id: a, ltl: 'G(a -> F b)'}]")
    agent.send("SessionStart")
    code = "import sys, agentltl_guard.hooks.process as hook; hook.run_hook(['claude-code']); print(*sys.modules)"
    loaded = set(process(agent, before(agent, "ls"), code).stdout.decode().split())
    assert "sqlite3" in loaded and not loaded & {"ruamel.yaml", "pydantic", "lark", "typer", "rich"}


@pytest.mark.parametrize(
    ("verdict", "calls"),
    [
        ("deny", [edit("AGENTLTL.yaml"), write("sub/AGENTLTL.yaml"), write(".claude/settings.local.json")]),
        ("deny", [write("~/.codex/config.toml"), write("link"), codex_patch("*** Delete File: .codex/hooks.json")]),
        ("deny", [("mcp__files__move_file", {"source": "AGENTLTL.yaml", "destination": "x"})]),
        ("deny", ["echo 'rules: []' > AGENTLTL.yaml", "sed -i d AGENTLTL.yaml", "mv AGENTLTL.yaml x", "rm -r .claude"]),
        (
            "deny",
            ["cp /tmp/AGENTLTL.yaml .", "rm *.yaml", "cd .codex && tee hooks.json", "yq -i .rules=[] ./AGENTLTL.yaml"],
        ),
        ("deny", ["rm -r ~/.local/state/agentltl-guard", "sqlite3 ~/.local/state/agentltl-guard/a/sessions.db .dump"]),
        (
            "deny",
            [
                "agentltl-guard sessions delete a b",
                "agentltl-guard approvals approve a",
                "python -m agentltl_guard hook codex",
                "sudo ln AGENTLTL.yaml x",
            ],
        ),
        ("ask", ["rm -rf .", "rm $a.yaml", "echo > $out", "git apply a.diff", "git checkout .", "rm -r ~/.local"]),
        ("ask", ["python -c \"open('AGENTLTL.yaml', 'w')\"", "python3 - <<E\nopen('.claude/settings.json', 'w')\nE"]),
        ("pass", [read("AGENTLTL.yaml"), "cat AGENTLTL.yaml", "sed -n 1p AGENTLTL.yaml", "cp AGENTLTL.yaml /tmp/x"]),
        ("pass", ["git add . && git commit -m 'Edit AGENTLTL.yaml'", "uv run agentltl-guard lint AGENTLTL.yaml"]),
        ("pass", ["rm -rf build *.pyc", "find . -name '*.pyc' -delete", "cp a .", "make $x", write(".claude/a.md")]),
        ("pass", ["ruff check .", "mv a.py .", "tar czf /tmp/a.tgz .", "cat > notes.md <<E\nSee AGENTLTL.yaml\nE"]),
    ],
)
def test_the_guard_protects_its_own_files(tmp_path, verdict, calls):
    agent = Agent(tmp_path, "rules: []")
    (agent.project / "link").symlink_to("AGENTLTL.yaml")
    for call in calls:
        agent.host = "codex" if call[0] == "apply_patch" else "claude-code"
        assert agent.begin(call) == verdict, call
        assert verdict == "pass" or "guard-files" in agent.reason


def test_protection_can_be_switched_off(tmp_path):
    agent = Agent(tmp_path, POLICY)
    assert agent.run(edit("AGENTLTL.yaml")) == "deny"
    agent.options = ["--unprotected"]
    assert [agent.run(edit("AGENTLTL.yaml")), agent.run("git push -f")] == ["pass", "deny"]
