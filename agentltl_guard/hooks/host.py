"""What the coding agents share, and what each must say for itself."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, ClassVar, Literal

from agentltl_guard.errors import InputError
from agentltl_guard.integration.records import Said
from agentltl_guard.policy.rules import Policy

Payload = dict[str, Any]
Reply = dict[str, Any]
Calls = list[tuple[str, dict[str, Any]]]
Moment = Literal["session_start", "user_prompt", "before_call", "after_call", "after_batch", "stop", "session_end"]
Outcomes = dict[str, bool | None]  # by the id of a tool use: whether it succeeded, if that is known

_STATUS_KEYS = ("exit_code", "exitCode", "returncode", "exit_status")
_STATUS_LINE = r"(?m)(?:(?:Chunk ID|Wall time): .*\n){0,2}(?:Exit code:?|Process exited with code) (-?\d{1,9})$"


class Host:
    """A coding agent. The defaults are those of the hook protocol that Claude Code and Codex share."""

    name: str
    settings: str  # the project's file of hooks
    note_on_install = ""
    moments: ClassVar[Mapping[str, Moment]] = {
        "SessionStart": "session_start",
        "UserPromptSubmit": "user_prompt",
        "PreToolUse": "before_call",
        "PostToolUse": "after_call",
        "Stop": "stop",
        "SessionEnd": "session_end",
    }

    def moment(self, payload: Payload) -> Moment | None:
        return self.moments.get(payload["hook_event_name"])

    def time_limit(self, seconds: int, *, refuses: bool) -> dict[str, Any]:
        """The settings that give a hook this long, and if it `refuses`, refuse the call after that."""
        return {"timeout": seconds}

    def start_folder(self) -> str | None:
        """Where to look for the project first, since the agent can change a payload's `cwd`."""
        raise NotImplementedError

    # Calls

    def calls(self, payload: Payload, policy: Policy) -> Calls:
        """What a tool use stands for, under Claude Code's names."""
        raise NotImplementedError

    def succeeded(self, payload: Payload) -> bool | None:
        """Of the event after a call. None: the outcome is not known."""
        raise NotImplementedError

    def result(self, payload: Payload) -> Any:
        return payload.get("tool_response")

    def goes_on(self, payload: Payload) -> bool:
        """Whether the event after a call only says that it has moved to the background."""
        return False

    def ended_unseen(self, payload: Payload, running: Mapping[str, str]) -> Outcomes:
        """Those of the running tool uses, given as the tool by id, that are over without an event."""
        return {}

    def batch(self, payload: Payload, running: Mapping[str, str]) -> list[str]:
        """The ids of the tool uses that are over when a batch of them is."""
        return [each.get("tool_use_id") for each in payload.get("tool_calls") or ()] or list(running)

    def can_ask(self, payload: Payload) -> bool:
        """Whether the host would put a question to the user."""
        return False

    # The conversation

    def prompt(self, payload: Payload) -> str:
        return str(payload.get("prompt") or "")

    def is_user(self, payload: Payload) -> bool:
        """Whether a person wrote this prompt."""
        return not payload.get("agent_id")

    def notified(self, prompt: str) -> Outcomes:
        """The background calls that a prompt from the host itself reports on."""
        return {}

    def said_before(self, payload: Payload) -> list[Said]:
        """The model's messages from the last prompt up to this call, where they can be had."""
        return []

    def last_words(self, payload: Payload) -> str:
        """The model's message as it stops."""
        return str(payload.get("last_assistant_message") or "")

    def parent_session(self, payload: Payload) -> str | None:
        """Of a session that was forked. None if the host has not told yet."""
        return None

    # Replies. None of them allows a call, which would skip the user's own permission check.

    def deny(self, reason: str) -> Reply:
        return specific("PreToolUse", permissionDecision="deny", permissionDecisionReason=reason)

    def ask(self, question: str) -> Reply:
        return specific("PreToolUse", permissionDecision="ask", permissionDecisionReason=question)

    def block(self, reason: str) -> Reply:
        """Refuse a prompt, or send back an agent that wants to stop."""
        return {"decision": "block", "reason": reason}


def specific(event: str, **fields: str) -> Reply:
    return {"hookSpecificOutput": {"hookEventName": event, **fields}}


def notice(lines: list[str]) -> Reply:
    """For the user. The model does not see it."""
    return {"systemMessage": "\n".join(dict.fromkeys(lines))} if lines else {}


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


def under_own_name(tool: str, arguments: dict[str, Any], policy: Policy) -> Calls:
    """A host's own tool is a call too, beside its translation, if a rule names it."""
    return [(tool, arguments)] if policy.program.machines_naming_tool(tool) else []


def exited_well(response: Any) -> bool | None:
    """By the exit status in a shell tool's response. None if it carries none."""
    if isinstance(response, str):
        if line := re.match(_STATUS_LINE, response):
            return int(line[1]) == 0
        with suppress(ValueError, RecursionError):
            response = json.loads(response)
    holders = (response, response.get("metadata")) if isinstance(response, dict) else ()
    statuses = (each.get(key) for each in holders if isinstance(each, dict) for key in _STATUS_KEYS)
    return next((status == 0 for status in statuses if type(status) is int), None)
