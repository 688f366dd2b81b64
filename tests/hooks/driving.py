"""Send a hook the events that a coding agent would."""

import io
import json
import os
import subprocess
from contextlib import chdir, redirect_stdout
from itertools import count
from unittest.mock import patch

from agentltl_guard.hooks.process import run_hook


class Agent:
    def __init__(self, folder, policy, host="claude-code", session="s1"):
        self.project, self.home, self.host, self.session = folder / "project", folder / "home", host, session
        self.options, self.ids, self.reply = [], count(), {}
        self.project.mkdir(exist_ok=True)
        self.home.mkdir(exist_ok=True)
        self.environment = {"HOME": str(self.home), "XDG_STATE_HOME": "", "CLAUDE_PROJECT_DIR": str(self.project)}
        self.environment["GEMINI_PROJECT_DIR"] = str(self.project)
        if policy is not None:
            self.write_policy(policy)

    @property
    def transcript(self):
        return self.home / f"{self.session}.jsonl"

    def record(self, *records):
        with self.transcript.open("a") as file:
            file.writelines(f"{json.dumps(record)}\n" for record in records)

    def write_policy(self, policy):
        (self.project / "AGENTLTL.yaml").write_text(policy)

    def add_files(self, files):
        for name, content in files.items():
            (self.project / name).parent.mkdir(parents=True, exist_ok=True)
            (self.project / name).write_text(content)

    def git(self, *words):
        identity = ["-c", "user.name=a", "-c", "user.email=a@example.com"]
        environment = {"HOME": str(self.home), "PATH": os.environ["PATH"]}
        subprocess.run(["git", *identity, *words], cwd=self.project, env=environment, check=True, capture_output=True)

    def start_repository(self, files, branch="topic"):
        """With one commit, which has the files that `.gitignore` among them leaves in."""
        self.add_files(files)
        self.git("init", "-b", branch)
        self.git("add", ".")
        self.git("commit", "-m", "Start")

    def payload(self, event, **fields):
        return {"hook_event_name": event, "session_id": self.session, "cwd": str(self.project), **fields}

    def send(self, event, **fields):
        stdin = io.TextIOWrapper(io.BytesIO(json.dumps(self.payload(event, **fields)).encode()))
        with patch.dict(os.environ, self.environment), patch("sys.stdin", stdin), chdir(self.project):  # noqa: SIM117
            with redirect_stdout(io.StringIO()) as stdout:
                assert run_hook([self.host, *self.options]) == 0
        self.reply = json.loads(stdout.getvalue() or "{}")
        return self.reply

    def begin(self, call, workdir=None, **fields):
        """A call is a shell line or (tool, arguments). Returns "deny", "ask", or "pass" if the hook said neither."""
        tool, arguments = ("Bash", {"command": call}) if isinstance(call, str) else call
        self.use = {"tool_name": tool, "tool_input": arguments, "tool_use_id": f"use-{next(self.ids)}", **fields}
        if self.host == "codex" and "transcript_path" not in fields:
            self.use["transcript_path"] = str(self.transcript)
            item = {"type": "function_call", "call_id": self.use["tool_use_id"]}
            self.record({"payload": {**item, "arguments": json.dumps({"workdir": workdir})}})
        return self.send("PreToolUse", **self.use).get("hookSpecificOutput", {}).get("permissionDecision", "pass")

    def run(self, call, fails=False, response=None, **fields):
        verdict = self.begin(call, **fields)
        if verdict == "pass":
            self.send("PostToolUseFailure" if fails else "PostToolUse", **self.use, tool_response=response or {})
        return verdict

    def say(self, prompt, **fields):
        return self.send("UserPromptSubmit", prompt=prompt, **fields)

    def stops(self):
        return self.send("Stop").get("decision") != "block"

    @property
    def reason(self):
        return self.reply.get("reason") or self.reply["hookSpecificOutput"]["permissionDecisionReason"]


def edit(path="a.py"):
    return "Edit", {"file_path": path, "old_string": "a", "new_string": "b"}


def write(path):
    return "Write", {"file_path": path, "content": "x"}


def read(path):
    return "Read", {"file_path": path}


def codex_patch(*lines):
    return "apply_patch", {"command": "\n".join(["*** Begin Patch", *lines, "*** End Patch"])}
