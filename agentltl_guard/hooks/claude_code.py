"""Claude Code's payloads, which the Claude Agent SDK shares."""

import os
import re
from collections.abc import Mapping
from typing import Any, ClassVar

from agentltl_guard.hooks.host import Calls, Host, Moment, Outcomes, Payload, exited_well, text, tool_input
from agentltl_guard.hooks.transcripts import Transcript, field, text_of
from agentltl_guard.integration.records import Said
from agentltl_guard.policy.rules import Policy

_NOTIFICATION = "<task-notification>"
_NOTIFIED_STATUS = r"<tool-use-id>(.*)</tool-use-id>\n(?:.*\n){0,3}<status>(\w+)</status>"


class ClaudeCode(Host):
    name = "claude-code"
    settings = ".claude/settings.json"
    moments: ClassVar[Mapping[str, Moment]] = {
        **Host.moments,
        "PostToolUseFailure": "after_call",
        "PostToolBatch": "after_batch",
    }

    def time_limit(self, seconds: int, *, refuses: bool) -> dict[str, Any]:
        return {"timeout": seconds, "onFailure": "block"} if refuses else {"timeout": seconds}

    def start_folder(self) -> str | None:
        return os.environ.get("CLAUDE_PROJECT_DIR")

    def calls(self, payload: Payload, policy: Policy) -> Calls:
        tool, arguments = text(payload, "tool_name"), tool_input(payload)
        return [("Bash" if tool == "Monitor" and "command" in arguments else tool, arguments)]

    def succeeded(self, payload: Payload) -> bool | None:
        response = _response(payload)
        if payload.get("is_interrupt") or response.get("interrupted"):
            return None
        if payload["hook_event_name"] == "PostToolUseFailure":
            return False
        # Status 1 of a line that ends in grep or diff is reported as a success, with an interpretation.
        return not response.get("returnCodeInterpretation") and exited_well(response) is not False

    def goes_on(self, payload: Payload) -> bool:
        response, tool = _response(payload), payload["tool_name"]
        started_there = tool == "Monitor" or (tool == "Bash" and tool_input(payload).get("run_in_background"))
        moved_there = response.get("backgroundTaskId") or response.get("status") == "async_launched"
        return payload["hook_event_name"] == "PostToolUse" and bool(started_there or moved_there)

    def can_ask(self, payload: Payload) -> bool:
        return payload.get("permission_mode") not in ("bypassPermissions", "dontAsk")

    def is_user(self, payload: Payload) -> bool:
        return super().is_user(payload) and not self.prompt(payload).lstrip().startswith(_NOTIFICATION)

    def notified(self, prompt: str) -> Outcomes:
        head = prompt.partition("<summary>")[0]  # only that is the host's own: the summary quotes the model
        found = re.search(_NOTIFIED_STATUS, head)
        if found is None:
            return {}
        id, status = found.groups()
        if status == "completed" and "(exit code 0)</summary>" in prompt:
            return {id: True}
        return {id: False if status == "failed" else None}

    def said_before(self, payload: Payload) -> list[Said]:
        transcript = Transcript(payload)
        transcript.wait_for(payload.get("tool_use_id"))
        said: list[Said] = []
        for record in transcript.records_with("assistant", "user"):
            content = field(record, "message", "content")
            if record.get("type") == "user" and (isinstance(content, str) or text_of(content)):  # it is no result
                said.clear()
            elif record.get("type") == "assistant" and text_of(content):
                said.append(Said("assistant", text_of(content), record.get("uuid")))
        return said

    def parent_session(self, payload: Payload) -> str | None:
        """The transcript of a fork begins with its parent's messages, which still name their session."""
        transcript = Transcript(payload)
        transcript.wait_for(payload.get("tool_use_id"))
        sessions = [record.get("requestSessionId") for record in transcript.records_with("requestSessionId")]
        return next((id for id in reversed(sessions) if isinstance(id, str) and id != payload["session_id"]), None)


def _response(payload: Payload) -> Payload:
    """Of one of Claude Code's own tools. What an MCP server returns could claim anything."""
    response = payload.get("tool_response")
    return response if isinstance(response, dict) and not payload["tool_name"].startswith("mcp__") else {}
