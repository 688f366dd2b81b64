"""One hook as a fresh process, against the least that a hook on agentltl-coding does; and in a large repository.

Run as a module, this lists the everyday commands that the starter policy holds up. None of them is run.
"""

import json
import os
import resource
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from unittest.mock import patch

from agentltl_guard.hooks.claude_code import ClaudeCode
from agentltl_guard.hooks.options import HookOptions
from agentltl_guard.hooks.project import Project, answer_in_project
from agentltl_guard.hooks.settings import STARTER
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
OURS = [str(Path(sys.executable).with_name("agentltl-guard")), "hook", "claude-code"]

# A project in Python, Node, Go and Rust at once, with its secrets and its build output.
IGNORE = """.env .env.local *.key *.log *.pyc *.egg-info __pycache__/ .venv/ node_modules/ .next/ .turbo/ coverage/
    build/ dist/ bin/ target/"""
FILES = """README.md Makefile Dockerfile docker-compose.yml .github/workflows/ci.yml .env.example docs/old.md
    pyproject.toml src/app/main.py src/app/users.py src/app/util.py tests/test_app.py scripts/build.sh data/sales.csv
    package.json package-lock.json tsconfig.json web/src/components/App.tsx web/src/App.test.tsx web/public/index.html
    go.mod cmd/server/main.go internal/server/server.go internal/server/server_test.go config/dev.toml certs/cert.pem
    Cargo.toml crates/core/Cargo.toml crates/core/src/lib.rs k8s/app.yaml
    .env web/.env.local certs/server.key logs/app.log src/app/__pycache__/main.pyc app.egg-info/PKG-INFO
    build/a dist/a.whl bin/server
    .venv/lib/python3.12/site-packages/pydantic/main.py node_modules/react/package.json web/.next/a coverage/a
    web/node_modules/.cache/a target/debug/incremental/a target/release/app"""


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


@contextmanager
def scratch_project(policy: str) -> Iterator[Path]:
    """With a home and a store of its own."""
    with tempfile.TemporaryDirectory() as folder:
        project = Path(folder, "project").resolve()
        project.mkdir()
        (project / "AGENTLTL.yaml").write_text(policy)
        places = {name: f"{folder}/{name}" for name in ("HOME", "XDG_STATE_HOME", "PYTHONPYCACHEPREFIX")}
        places |= {"AGENTLTL_STATE": f"{folder}/peer/sessions", "CLAUDE_PROJECT_DIR": str(project)}
        with patch.dict(os.environ, places, PYTHONDONTWRITEBYTECODE=""):  # hooks run from bytecode, as when installed
            yield project


def commit_files(project: Path, names: list[str]) -> None:
    for name in names:
        (project / name).parent.mkdir(parents=True, exist_ok=True)
        (project / name).write_text(
            "API_TOKEN=3fa91c\n" if ".env" in name or ".key" in name else f"TODO: old_name in {name}\n"
        )
    identity = ["-c", "user.name=a", "-c", "user.email=a@example.com", "-c", "gc.auto=0"]
    for words in (["init", "-b", "topic"], ["add", "."], ["commit", "-m", "Start"]):
        subprocess.run(["git", *identity, *words], cwd=project, check=True, capture_output=True)


def event_in(project: Path, session: str, name: str = "PreToolUse") -> dict:
    return {
        "hook_event_name": name,
        "session_id": session,
        "cwd": str(project),
        "tool_name": "Bash",
        "tool_use_id": "a",
    }


def against_the_peer() -> Iterator[Row]:
    peer = [sys.executable, "-c", PEER]
    with scratch_project(POLICY) as project:
        for calls in (10, 10_000):
            event = event_in(project, f"s{calls}")
            record_ours(project, event["session_id"], calls)
            record_peers(project, event["session_id"], calls)
            assert all(hook(each, event, "git push -f") and not hook(each, event) for each in (OURS, peer))
            works = (partial(hook, each, event) for each in (OURS, peer))
            times = best_seconds(*works, rounds=9 if calls == 10 else 3, clock=children_seconds)
            work = f"one hook as a fresh process, after {calls:,} calls"
            yield Row(work, *(1000 * each for each in times), "agentltl-coding", "ms", 0.5)


def in_a_large_repository() -> Iterator[Row]:
    with scratch_project("use: [tests-before-push, no-secret-files]") as project:
        commit_files(project, [f"src/{number // 100}/{number}.py" for number in range(50_000)])
        git = partial(subprocess.run, cwd=project, check=True, capture_output=True)
        git(["git", "status"])
        before, after = event_in(project, "s"), event_in(project, "s", "PostToolUse")

        def call_that_edits() -> None:
            assert not hook(OURS, before, "./generate")
            (project / "src/0/0.py").write_text(os.urandom(8).hex())
            assert not hook(OURS, after, "./generate")

        works = {
            "both hooks of a call that edits one of 50,000 files": (call_that_edits, ["git", "status"]),
            "the hook before a search of 50,000 files": (
                partial(hook, OURS, before, "grep -r TODO ."),
                ["grep", "-r", "TODO", "."],
            ),
        }
        for work, (ours, command) in works.items():
            times = best_seconds(ours, partial(git, command), rounds=3, clock=children_seconds)
            yield Row(work, *(1000 * each for each in times), f"`{' '.join(command)}`", "ms")


def rows() -> Iterator[Row]:
    yield from against_the_peer()
    yield from in_a_large_repository()


def list_hold_ups(file: Path) -> None:
    lines = file.read_text().splitlines()
    held = 0
    with scratch_project(STARTER) as project:
        (project / ".gitignore").write_text("\n".join(IGNORE.split()))
        commit_files(project, FILES.split())
        for number, line in enumerate(lines):
            event = {**event_in(project, f"s{number}"), "tool_input": {"command": line}}
            if reply := answer_in_project(ClaudeCode(), event, HookOptions()).get("hookSpecificOutput"):
                held += 1
                print(f"{reply['permissionDecision']}: {line}\n    {reply['permissionDecisionReason']}")
    print(f"{held} of {len(lines)} commands are held up.")


if __name__ == "__main__":
    list_hold_ups(Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).with_name("everyday_commands.txt"))
