"""What the coding agents share, and what each must say for itself."""

import json
import re
from contextlib import suppress
from typing import Any

from agentltl_guard.errors import InputError
from agentltl_guard.policy.rules import Policy

Payload = dict[str, Any]
Reply = dict[str, Any]
Calls = list[tuple[str, dict[str, Any]]]

_STATUS_KEYS = ("exit_code", "exitCode", "returncode", "exit_status")
_STATUS_LINE = re.compile(
    r"(?:(?:Chunk ID|Wall time): .*\n){0,2}(?:Exit code:?|Process exited with code) (-?\d{1,9})$", re.MULTILINE
)


class Host:
    settings: str  # the project's file of hooks
    events: tuple[str, ...] = ("SessionStart", "UserPromptSubmit", "PreToolUse", "PostToolUse", "Stop", "SessionEnd")

    def start_folder(self) -> str | None:
        """Where to look for the project first, since the agent can change a payload's `cwd`."""
        raise NotImplementedError

    def calls(self, payload: Payload, policy: Policy) -> Calls:
        """What a tool use stands for, under Claude Code's names."""
        raise NotImplementedError

    def succeeded(self, payload: Payload) -> bool | None:
        """Of a PostToolUse. None: the outcome is not known."""
        raise NotImplementedError

    def can_ask(self, payload: Payload) -> bool:
        return False

    def goes_on(self, payload: Payload) -> bool:
        """Whether this after-event only says that the call has moved to the background."""
        return False

    def notified(self, prompt: str) -> dict[str, bool | None]:
        """By id, the outcomes of the background calls that a prompt from the host itself reports."""
        return {}

    def is_user(self, payload: Payload) -> bool:
        """Whether a person wrote this prompt."""
        return not payload.get("agent_id")

    def ended_unseen(self, payload: Payload, running: dict[str, str]) -> dict[str, bool | None]:
        """As a call begins: those of the running ones (id: tool) that are over without an after-event."""
        return {}


def text(payload: Payload, name: str) -> str:
    value = payload.get(name)
    if not (isinstance(value, str) and value):
        raise InputError(f"The hook's input has no text in `{name}`.")
    return value


def tool_input(payload: Payload) -> dict[str, Any]:
    value = payload.get("tool_input")
    if not isinstance(value, dict):
        raise InputError("The hook's input has no mapping in `tool_input`.")
    return value


def exited_well(response: Any) -> bool | None:
    """By the exit status in a shell tool's response. None if it carries none."""
    if isinstance(response, str):
        if line := _STATUS_LINE.match(response):
            return int(line[1]) == 0
        with suppress(ValueError, RecursionError):
            response = json.loads(response)
    holders = (response, response.get("metadata")) if isinstance(response, dict) else ()
    statuses = (each.get(key) for each in holders if isinstance(each, dict) for key in _STATUS_KEYS)
    return next((status == 0 for status in statuses if type(status) is int), None)


def specific(event: str, **fields: str) -> Reply:
    return {"hookSpecificOutput": {"hookEventName": event, **fields}}


def permission(decision: str, reason: str) -> Reply:
    """Never "allow", which would skip the user's own permission check."""
    return specific("PreToolUse", permissionDecision=decision, permissionDecisionReason=reason)
