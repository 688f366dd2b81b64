"""The real agents, and their recorded payloads.

To run the agents and record again, set REAL_AGENTS to a folder that holds `claude`, `codex` and `gemini`, and give
pytest a --basetemp outside /tmp, where Codex refuses to keep its helpers.
"""

import json
import os
import re
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest

from tests.hooks.driving import Agent
from tests.hooks.real_agents import STARTS, run_agent

FIXTURES = Path(__file__).with_name("fixtures")
POLICY = """
use: [tests-before-finishing, read-before-overwrite]
settings: {announce: true}
rules:
  - {id: tested, before: {first: tox, then: deploy, since: [Edit, Write]}}
  - {id: asks, never: wipe, mode: ask}
"""
PROGRAMS = {"tox": 'test "$1" != fail', "deploy": 'echo "deploy $1" >> ran', "wipe": "echo wipe >> ran"}
RECORDER = """#!/bin/bash
event=$(cat); reply=$({guard} "$@" <<< "$event")
echo "{{\\"event\\": $event, \\"reply\\": ${{reply:-{{\\}}}}}}" >> {log}; echo -n "$reply"
"""
HOSTS = ["claude-code", "codex", "gemini"]
needs_real_agents = pytest.mark.skipif("REAL_AGENTS" not in os.environ, reason="REAL_AGENTS is not set")


def shell_turn(host, line, **options):
    tool, argument = {
        "claude-code": ("Bash", "command"),
        "codex": ("exec_command", "cmd"),
        "gemini": ("run_shell_command", "command"),
    }[host]
    return [(tool, {argument: line, **options})]


def script(host, project):
    """One call a turn. An empty turn tries to stop."""
    shell = partial(shell_turn, host)

    def replace(name):
        if host == "codex":
            return [("apply_patch", f"*** Begin Patch\n*** Add File: {name}\n+new\n*** End Patch\n")]
        tool = "Write" if host == "claude-code" else "write_file"
        return [(tool, {"file_path": f"{project}/{name}", "content": "new\n"})]

    if host == "claude-code":
        look = [("Read", {"file_path": f"{project}/old"})]
        odd = [
            shell("tox fail && grep a old"),
            shell("deploy 3"),
            shell("tox", run_in_background=True),
            shell("sleep 1"),
        ]
    elif host == "codex":
        look = shell("cat old")
        lost = "*** Begin Patch\n*** Update File: absent\n@@\n-a\n+b\n*** End Patch\n"
        inline = "apply_patch <<'E'\n*** Begin Patch\n*** Delete File: AGENTLTL.yaml\n*** End Patch\nE"
        elsewhere = shell("rm hooks.json", workdir=f"{project}/.codex")
        odd = [[("apply_patch", lost)], shell(inline), elsewhere, shell("deploy 3"), shell("tox")]
    else:
        look = [("read_file", {"file_path": "old"})]
        elsewhere = shell("rm settings.json", dir_path=".gemini")
        odd = [shell("tox", is_background=True), elsewhere, shell("deploy 3"), shell("tox")]
    return [
        *(shell("deploy 1"), shell("tox fail"), shell("deploy 2"), shell("wipe"), shell("echo > AGENTLTL.yaml")),
        *(shell("echo > old"), look, replace("old"), *odd, shell("deploy 4"), replace("more"), [], shell("tox"), []),
    ]


def gist(reply):
    """The verdict and the rules named."""
    verdict = reply.get("decision") or reply.get("hookSpecificOutput", {}).get("permissionDecision")
    return [verdict, *sorted(set(re.findall(r"Rule '([\w-]+)'", json.dumps(reply))))] if verdict else None


def prepared(folder, host):
    agent = Agent(folder, POLICY, host)
    (agent.project / "old").write_text("old\n")
    return agent


def install_with_recorder(agent, folder):
    """Returns a function that runs the real agent."""
    guard = Path(sys.executable).with_name("agentltl-guard")
    (agent.project / "bin").mkdir()
    # Codex starts a login shell, which resets PATH.
    (agent.home / ".bash_profile").write_text(f"PATH={agent.project}/bin:$PATH\n")
    programs = {agent.project / "bin" / name: f"#!/bin/sh\n{body}\n" for name, body in PROGRAMS.items()}
    programs[folder / "recorder"] = RECORDER.format(guard=guard, log=folder / "log")
    for file, content in programs.items():
        file.write_text(content)
        file.chmod(0o755)
    command = [guard, "install", agent.host, "--program", folder / "recorder"]
    subprocess.run(command, cwd=agent.project, env=agent.environment, check=True)
    program = Path(os.environ["REAL_AGENTS"], agent.host.removesuffix("-code"))
    return partial(run_agent, agent.host, program, agent.project, agent.home)


@needs_real_agents
@pytest.mark.parametrize("host", HOSTS)
def test_resuming_or_forking_a_real_session_keeps_its_limits(tmp_path, host):
    agent = Agent(tmp_path, "rules: [{id: once, at_most: {call: deploy, times: 1}}]", host)
    run = install_with_recorder(agent, tmp_path)
    run([shell_turn(host, "deploy first")])
    id = json.loads((tmp_path / "log").read_text().splitlines()[0])["event"]["session_id"]
    for number, start in enumerate(STARTS[host].keys() - {"new"}, 1):
        assert "Rule 'once'" in json.dumps(run([shell_turn(host, f"deploy {start}")], start, id, first=10 * number)[-1])
    run([shell_turn(host, "deploy afresh")], first=50)
    assert (agent.project / "ran").read_text() == "deploy first\ndeploy afresh\n"


@needs_real_agents
@pytest.mark.parametrize("host", ["claude-code", "codex"])
def test_what_a_real_agent_says_before_a_call_is_reported(tmp_path, host):
    rule = "{id: told, before: {first: {state: assistant, where: {text: '*will deploy*'}}, then: deploy}}"
    agent = Agent(tmp_path, f"rules: [{rule}]", host)
    run = install_with_recorder(agent, tmp_path)
    run([shell_turn(host, "deploy silently"), [(None, "I will deploy."), *shell_turn(host, "deploy openly")]])
    assert (agent.project / "ran").read_text() == "deploy openly\n"


@needs_real_agents
@pytest.mark.parametrize("host", HOSTS)
def test_the_real_agent_obeys(tmp_path, host):
    agent = prepared(tmp_path, host)
    told = json.dumps(install_with_recorder(agent, tmp_path)(script(host, agent.project))[-1])
    assert (agent.project / "ran").read_text() == "deploy 4\n"
    assert (agent.project / "AGENTLTL.yaml").read_text() == POLICY and (agent.project / "old").read_text() == "new\n"
    assert all(text in told for text in ("Follow these rules", "Rule 'tested'", "Rule 'asks'", "cannot finish yet"))
    assert not re.search(r"approve [0-9a-f]{6}", told)
    record(host, tmp_path)


def record(host, folder):
    entries = [json.loads(line) for line in (folder / "log").read_text().splitlines()]
    for entry in entries:
        entry["event"].pop("llm_request", None)  # the whole conversation, which the hook does not read
    lines = [json.dumps({"event": each["event"], "verdict": gist(each["reply"])}) for each in entries]
    files = {f"{host}.jsonl": lines}
    if host == "codex":
        transcript = Path(entries[0]["event"]["transcript_path"]).read_text().splitlines()
        files["codex-transcript.jsonl"] = [
            line for line in transcript if re.search('CommandExecution|call_output"|"function_call"', line)
        ]
    for name, lines in files.items():
        text = "\n".join(lines).replace(str(folder), "/example").replace(re.sub(r"\W|_", "-", str(folder)), "-example")
        (FIXTURES / name).write_text(re.sub(r"/tmp/claude-\d+", "/example/tmp", text) + "\n")


@pytest.mark.parametrize("host", HOSTS)
def test_recorded_payloads(tmp_path, host):
    agent = prepared(tmp_path, host)
    agent.transcript.write_text((FIXTURES / "codex-transcript.jsonl").read_text().replace("/example", str(tmp_path)))
    for line in (FIXTURES / f"{host}.jsonl").read_text().replace("/example", str(tmp_path)).splitlines():
        entry = json.loads(line)
        event = {**entry["event"], "transcript_path": str(agent.transcript)}
        assert gist(agent.send(event["hook_event_name"], **event)) == entry["verdict"], event
        assert "has failed" not in str(agent.reply)
