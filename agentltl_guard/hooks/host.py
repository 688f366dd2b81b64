"""What the coding agents share, and what each must say for itself."""

from typing import Any

from agentltl_guard.errors import InputError
from agentltl_guard.policy.rules import Policy

Payload = dict[str, Any]
Reply = dict[str, Any]
Calls = list[tuple[str, dict[str, Any]]]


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
        """Of an after-event. None: the outcome is not known."""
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


def specific(event: str, **fields: str) -> Reply:
    return {"hookSpecificOutput": {"hookEventName": event, **fields}}


def permission(decision: str, reason: str) -> Reply:
    """Never "allow", which would skip the user's own permission check."""
    return specific("PreToolUse", permissionDecision=decision, permissionDecisionReason=reason)
