"""one hook as a fresh process, against the least that a hook on agentltl-coding does."""

import json
import os
import resource
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from unittest.mock import patch

from agentltl_guard.hooks.options import HookOptions
from agentltl_guard.hooks.project import Project
from benchmarks.table import Row, best_seconds

POLICY = "use: [no-force-push, no-push-to-main, tests-before-push, read-before-overwrite]\n"
LINE = "git add -A && git commit -m 'Fix the parser'"
PEER = """
import json, sys
from agentltl_coding import Harness, Session, configure
configure(Harness(name="benchmark", shell_tools={"Bash": "command"}))
event = json.load(sys.stdin)
verdict = Session(event["cwd"], event["cwd"], event["session_id"]).pre(event["tool_name"], event["tool_input"])
print("" if verdict.action == "none" else verdict.reason, end="")
"""


def record_ours(project: Path, id: str, calls: int) -> None:
    place = Project(str(project))
    guard = place.guard(place.load(HookOptions()).policy, HookOptions())
    session = guard.session(id)
    with guard.store.one_transaction():
        for number in range(calls):
            session.end(session.begin("Read", {"file_path": f"{project}/{number}.py"}))


def record_peers(project: Path, id: str, calls: int) -> None:
    """It rewrites its whole file for each call, so its own record of one call is repeated instead."""
    from agentltl_coding import Harness, Session, configure, store

    configure(Harness(name="benchmark", shell_tools={"Bash": "command"}))
    Session(str(project), str(project), id).post("Read", {"file_path": f"{project}/NUMBER.py"}, "NUMBER", "", 0)
    with store.locked(id) as state:
        [key] = [key for key, value in state.items() if isinstance(value, list) and "NUMBER" in str(value)]
        entry = json.dumps(state[key][0])
        state[key] = [json.loads(entry.replace("NUMBER", str(number))) for number in range(calls)]


def hook(command: list[str], event: dict, line: str = LINE) -> str:
    content = json.dumps({**event, "tool_input": {"command": line}})
    return subprocess.run(command, input=content, stdout=subprocess.PIPE, text=True, check=True).stdout


def children_seconds() -> float:
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def rows() -> Iterator[Row]:
    ours = [str(Path(sys.executable).with_name("agentltl-guard")), "hook", "claude-code"]
    peer = [sys.executable, "-c", PEER]
    with tempfile.TemporaryDirectory() as folder:
        project = Path(folder, "project")
        project.mkdir()
        (project / "AGENTLTL.yaml").write_text(POLICY)
        places = {name: f"{folder}/{name}" for name in ("HOME", "XDG_STATE_HOME", "PYTHONPYCACHEPREFIX")}
        places |= {"AGENTLTL_STATE": f"{folder}/peer/sessions", "CLAUDE_PROJECT_DIR": str(project)}
        with patch.dict(os.environ, places, PYTHONDONTWRITEBYTECODE=""):  # both run from bytecode, as when installed
            for calls in (10, 10_000):
                event = {"hook_event_name": "PreToolUse", "session_id": f"s{calls}", "cwd": str(project)}
                event |= {"tool_name": "Bash", "tool_use_id": "call"}
                record_ours(project, event["session_id"], calls)
                record_peers(project, event["session_id"], calls)
                assert all(hook(each, event, "git push -f") and not hook(each, event) for each in (ours, peer))
                works = (partial(hook, each, event) for each in (ours, peer))
                times = best_seconds(*works, rounds=9 if calls == 10 else 3, clock=children_seconds)
                work = f"one hook as a fresh process, after {calls:,} calls"
                yield Row(work, *(1000 * each for each in times), "agentltl-coding", "ms", 0.5)
