"""Codex's payloads. A command's folder and its exit status come from the transcript."""

import json
import os
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from agentltl_guard.hooks.host import Calls, Host, Outcomes, Payload, exited_well, text, tool_input, under_own_name
from agentltl_guard.hooks.transcripts import Transcript, field, text_of
from agentltl_guard.integration.records import Said
from agentltl_guard.policy.rules import Policy
from agentltl_guard.runtime.lines import split_call

_SHELLS = ("Bash", "exec_command", "shell", "shell_command")
_PRINTERS = ("cat", "head", "nl", "sed", "tail")


class Codex(Host):
    name = "codex"
    settings = ".codex/hooks.json"
    note_on_install = "Codex skips hooks until you trust them: start it in this project and use /hooks."

    def start_folder(self) -> str | None:
        return os.getcwd()

    def calls(self, payload: Payload, policy: Policy) -> Calls:
        tool, given = text(payload, "tool_name"), payload.get("tool_input")
        arguments = {"command": given} if isinstance(given, str) else tool_input(payload)  # the first is free-form
        own = [] if tool == "Bash" else under_own_name(tool, arguments, policy)
        if tool in _SHELLS:
            line = {"command": arguments.get("cmd"), **arguments, "workdir": _workdir(payload, arguments)}
            return [*own, ("Bash", line), *_reads(line, payload["cwd"], policy)]
        if tool == "apply_patch":
            from agentltl_guard.shell.patches import patch_calls

            return [*own, *patch_calls(text(arguments, "command"))]
        if tool == "view_image":
            return [*own, ("Read", {"file_path": text(arguments, "path")})]
        return [*own, ("Agent", arguments)] if tool == "spawn_agent" else [(tool, arguments)]

    def succeeded(self, payload: Payload) -> bool | None:
        tool, response = payload["tool_name"], payload.get("tool_response")
        if tool in _SHELLS:
            id, transcript = str(payload.get("tool_use_id")), Transcript(payload)
            # A text may be whatever the command printed, so it proves nothing where there is a transcript.
            claimed = None if transcript.exists and isinstance(response, str) else exited_well(response)
            return _recorded(transcript, [id]).get(id, claimed)
        if tool == "apply_patch":
            return str(response).startswith("Success.") or exited_well(response)
        return not field(response, "isError")

    def ended_unseen(self, payload: Payload, running: Mapping[str, str]) -> Outcomes:
        # A patch that fails has no event after it. No other call of its agent begins while one is applied.
        patches = dict.fromkeys(id for id, tool in running.items() if tool == "apply_patch")
        return {**patches, **_recorded(Transcript(payload), list(running))} if running else {}

    def said_before(self, payload: Payload) -> list[Said]:
        said: list[Said] = []
        for record in Transcript(payload).records_with("assistant", "user"):
            role, words = field(record, "payload", "role"), text_of(field(record, "payload", "content"))
            if role == "user":
                said.clear()
            elif role == "assistant" and words:
                said.append(Said("assistant", words, f"{record.get('timestamp')}#{record.get('ordinal')}"))
        return said

    def parent_session(self, payload: Payload) -> str | None:
        parent = field(Transcript(payload).first_record(), "payload", "forked_from_id")
        return parent if isinstance(parent, str) else None


def _workdir(payload: Payload, arguments: Mapping[str, Any]) -> Any:
    """Under the name `Bash`, Codex passes on only the command of the model's call."""
    from agentltl_guard.shell import UNKNOWN_FOLDER

    if payload["tool_name"] != "Bash" or "workdir" in arguments:
        return arguments.get("workdir")
    id = payload.get("tool_use_id")
    for record in Transcript(payload).wait_for(id):
        if field(record, "payload", "type") == "function_call" and field(record, "payload", "call_id") == id:
            with suppress(ValueError, TypeError):
                return field(json.loads(field(record, "payload", "arguments")), "workdir")
    return UNKNOWN_FOLDER


def _reads(line: dict[str, Any], cwd: str, policy: Policy) -> Calls:
    """Codex has no Read tool: it prints files."""
    split = split_call(policy, "Bash", line, cwd) if policy.program.machines_naming_tool("Read") else None
    reads: Calls = []
    for command in split.commands if split else ():
        is_shown = not command.args.get("in_place") and "overwrite_to" not in command.args
        if command.tool in _PRINTERS and command.proved and is_shown:
            paths = [path for path in command.args.get("paths", ()) if isinstance(path, str)]
            reads += [("Read", {"file_path": str(path)}) for path in paths]
    return reads


def _recorded(transcript: Transcript, ids: list[str]) -> Outcomes:
    """Those of the calls that the transcript shows to be over."""
    outcomes: Outcomes = {}
    for record in (field(each, "payload") for each in transcript.records_with(*ids)):
        kind = str(field(record, "type"))
        if kind == "item_completed" and field(record, "item", "type") == "CommandExecution":
            status = field(record, "item", "exit_code")
            outcomes[str(field(record, "item", "id"))] = None if status is None else status == 0
        elif kind.endswith("call_output") and "Process running" not in str(field(record, "output"))[:100]:
            outcomes.setdefault(str(field(record, "call_id")), None)
    return {id: outcomes[id] for id in ids if id in outcomes}
