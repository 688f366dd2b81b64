"""Send a hook the events that a coding agent would."""

import io
import json
import os
from contextlib import chdir, redirect_stdout
from itertools import count
from unittest.mock import patch

from agentltl_guard.hooks import run_hook


class Agent:
    def __init__(self, folder, policy, host="claude-code", session="s1"):
        self.project, self.home, self.host, self.session = folder / "project", folder / "home", host, session
        self.options, self.ids, self.reply = [], count(), {}
        self.project.mkdir(exist_ok=True)
        self.home.mkdir(exist_ok=True)
        self.environment = {"HOME": str(self.home), "XDG_STATE_HOME": "", "CLAUDE_PROJECT_DIR": str(self.project)}
        if policy is not None:
            self.write_policy(policy)

    def write_policy(self, policy):
        (self.project / "AGENTLTL.yaml").write_text(policy)

    def payload(self, event, **fields):
        return {"hook_event_name": event, "session_id": self.session, "cwd": str(self.project), **fields}

    def send(self, event, **fields):
        stdin = io.TextIOWrapper(io.BytesIO(json.dumps(self.payload(event, **fields)).encode()))
        with patch.dict(os.environ, self.environment), patch("sys.stdin", stdin), chdir(self.project):  # noqa: SIM117
            with redirect_stdout(io.StringIO()) as stdout:
                assert run_hook([self.host, *self.options]) == 0
        self.reply = json.loads(stdout.getvalue() or "{}")
        return self.reply

    def begin(self, call, **fields):
        """A call is a shell line or (tool, arguments). Returns "deny", "ask", or "pass" if the hook said neither."""
        tool, arguments = ("Bash", {"command": call}) if isinstance(call, str) else call
        self.use = {"tool_name": tool, "tool_input": arguments, "tool_use_id": f"use-{next(self.ids)}", **fields}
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
