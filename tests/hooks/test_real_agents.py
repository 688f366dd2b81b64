"""The real agents, and their recorded payloads.

To run the agents and record again, set REAL_AGENTS to a folder that holds `claude` and `codex`, and give pytest a
--basetemp outside /tmp, where Codex refuses to keep its helpers.
"""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.hooks.driving import Agent
from tests.hooks.real_agents import run_agent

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


def script(host, project):
    """One call a turn. An empty turn tries to stop."""

    def shell(line, **options):
        return [("Bash", {"command": line, **options})] if host == "claude-code" else [("exec_command", {"cmd": line})]

    def replace(name):
        if host == "claude-code":
            return [("Write", {"file_path": f"{project}/{name}", "content": "new\n"})]
        return [("apply_patch", f"*** Begin Patch\n*** Add File: {name}\n+new\n*** End Patch\n")]

    if host == "claude-code":
        look = [("Read", {"file_path": f"{project}/old"})]
        odd = [
            shell("tox fail && grep a old"),
            shell("deploy 3"),
            shell("tox", run_in_background=True),
            shell("sleep 1"),
        ]
    else:
        look = shell("cat old")
        lost = "*** Begin Patch\n*** Update File: absent\n@@\n-a\n+b\n*** End Patch\n"
        inline = "apply_patch <<'E'\n*** Begin Patch\n*** Delete File: AGENTLTL.yaml\n*** End Patch\nE"
        odd = [[("apply_patch", lost)], shell(inline), shell("deploy 3"), shell("tox")]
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


@pytest.mark.skipif("REAL_AGENTS" not in os.environ, reason="REAL_AGENTS is not set")
@pytest.mark.parametrize("host", ["claude-code", "codex"])
def test_the_real_agent_obeys(tmp_path, host):
    agent, guard = prepared(tmp_path, host), Path(sys.executable).with_name("agentltl-guard")
    (agent.project / "bin").mkdir()
    # Codex starts a login shell, which resets PATH.
    (agent.home / ".bash_profile").write_text(f"PATH={agent.project}/bin:$PATH\n")
    programs = {agent.project / "bin" / name: f"#!/bin/sh\n{body}\n" for name, body in PROGRAMS.items()}
    for file, content in {
        **programs,
        tmp_path / "recorder": RECORDER.format(guard=guard, log=tmp_path / "log"),
    }.items():
        file.write_text(content)
        file.chmod(0o755)
    command = [guard, "install", host, "--program", tmp_path / "recorder"]
    subprocess.run(command, cwd=agent.project, env=agent.environment, check=True)
    program = Path(os.environ["REAL_AGENTS"], host.removesuffix("-code"))
    told = json.dumps(run_agent(host, program, agent.project, agent.home, script(host, agent.project))[-1])
    assert (agent.project / "ran").read_text() == "deploy 4\n"
    assert (agent.project / "AGENTLTL.yaml").read_text() == POLICY and (agent.project / "old").read_text() == "new\n"
    assert all(text in told for text in ("Follow these rules", "Rule 'tested'", "Rule 'asks'", "cannot finish yet"))
    assert not re.search(r"approve [0-9a-f]{6}", told)
    record(host, tmp_path)


def record(host, folder):
    entries = [json.loads(line) for line in (folder / "log").read_text().splitlines()]
    lines = [json.dumps({"event": each["event"], "verdict": gist(each["reply"])}) for each in entries]
    files = {f"{host}.jsonl": lines}
    if host == "codex":
        transcript = Path(entries[0]["event"]["transcript_path"]).read_text().splitlines()
        files["codex-transcript.jsonl"] = [
            line for line in transcript if re.search('CommandExecution|call_output"', line)
        ]
    for name, lines in files.items():
        text = "\n".join(lines).replace(str(folder), "/example").replace(re.sub(r"\W|_", "-", str(folder)), "-example")
        (FIXTURES / name).write_text(re.sub(r"/tmp/claude-\d+", "/example/tmp", text) + "\n")


@pytest.mark.parametrize("host", ["claude-code", "codex"])
def test_recorded_payloads(tmp_path, host):
    agent = prepared(tmp_path, host)
    for line in (FIXTURES / f"{host}.jsonl").read_text().replace("/example", str(tmp_path)).splitlines():
        entry = json.loads(line)
        event = {**entry["event"], "transcript_path": str(FIXTURES / "codex-transcript.jsonl")}
        assert gist(agent.send(event["hook_event_name"], **event)) == entry["verdict"], event
        assert "has failed" not in str(agent.reply)
