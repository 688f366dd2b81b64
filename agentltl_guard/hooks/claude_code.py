"""Claude Code's payloads."""

import os
import re

from agentltl_guard.hooks.host import Calls, Host, Payload, exited_well, text, tool_input
from agentltl_guard.policy.rules import Policy

_NOTIFICATION = "<task-notification>"


class ClaudeCode(Host):
    settings = ".claude/settings.json"
    events = (*Host.events, "PostToolUseFailure", "PostToolBatch")

    def start_folder(self) -> str | None:
        return os.environ.get("CLAUDE_PROJECT_DIR")

    def calls(self, payload: Payload, policy: Policy) -> Calls:
        tool, arguments = text(payload, "tool_name"), tool_input(payload)
        return [("Bash" if tool == "Monitor" and "command" in arguments else tool, arguments)]

    def succeeded(self, payload: Payload) -> bool | None:
        response = _response(payload)
        if response.get("interrupted"):
            return None
        # Status 1 of a line that ends in grep or diff is reported as a success, with an interpretation.
        return not response.get("returnCodeInterpretation") and exited_well(response) is not False

    def goes_on(self, payload: Payload) -> bool:
        response, tool = _response(payload), payload["tool_name"]
        started = tool == "Monitor" or (tool == "Bash" and tool_input(payload).get("run_in_background"))
        moved = response.get("backgroundTaskId") or response.get("status") == "async_launched"
        return bool(started or moved)

    def can_ask(self, payload: Payload) -> bool:
        return payload.get("permission_mode") not in ("bypassPermissions", "dontAsk")

    def is_user(self, payload: Payload) -> bool:
        return super().is_user(payload) and not payload["prompt"].lstrip().startswith(_NOTIFICATION)

    def notified(self, prompt: str) -> dict[str, bool | None]:
        # Only the head is the host's own: the summary quotes the model.
        head = prompt.partition("<summary>")[0]
        found = re.search(r"<tool-use-id>(.*)</tool-use-id>\n(?:.*\n){0,3}<status>(\w+)</status>", head)
        if found is None:
            return {}
        clean = found[2] == "completed" and "(exit code 0)</summary>" in prompt
        return {found[1]: True if clean else False if found[2] == "failed" else None}


def _response(payload: Payload) -> Payload:
    response = payload.get("tool_response")
    return response if isinstance(response, dict) and not payload["tool_name"].startswith("mcp__") else {}


HOST = ClaudeCode()
