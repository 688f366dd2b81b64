"""Codex's payloads. A command's exit status comes from the transcript."""

import json
import os
from contextlib import suppress

from agentltl_guard.hooks.host import Calls, Host, Payload, exited_well, text, tool_input
from agentltl_guard.policy.rules import Policy

_SHELLS = ("Bash", "exec_command", "shell", "shell_command")
_PRINTERS = ("cat", "head", "nl", "sed", "tail")
_TRANSCRIPT_TAIL = 8_000_000


class Codex(Host):
    settings = ".codex/hooks.json"

    def start_folder(self) -> str | None:
        return os.getcwd()

    def calls(self, payload: Payload, policy: Policy) -> Calls:
        tool, given = text(payload, "tool_name"), payload.get("tool_input")
        arguments = {"command": given} if isinstance(given, str) else tool_input(payload)  # a free-form tool
        own = [(tool, arguments)] if tool in policy.program.calls.named and tool != "Bash" else []
        if tool in _SHELLS:
            line = {"command": arguments.get("cmd"), **arguments}
            return [*own, ("Bash", line), *_reads(line["command"], payload.get("cwd"), policy)]
        if tool == "apply_patch":
            from agentltl_guard.shell.patches import patch_calls

            return [*own, *patch_calls(text(arguments, "command"))]
        if tool == "view_image":
            return [*own, ("Read", {"file_path": text(arguments, "path")})]
        return [*own, ("Agent", arguments)] if tool == "spawn_agent" else [(tool, arguments)]

    def succeeded(self, payload: Payload) -> bool | None:
        tool, response = payload["tool_name"], payload.get("tool_response")
        if tool in _SHELLS:
            id = str(payload.get("tool_use_id"))
            # A text may be whatever the command printed, so it proves nothing where there is a transcript.
            has_transcript = os.path.isfile(path := payload.get("transcript_path") or "") and os.path.getsize(path)
            claimed = None if has_transcript and isinstance(response, str) else exited_well(response)
            return _recorded(payload, [id]).get(id, claimed)
        if tool == "apply_patch":
            return str(response).startswith("Success.") or exited_well(response)
        return not (isinstance(response, dict) and response.get("isError"))

    def ended_unseen(self, payload: Payload, running: dict[str, str]) -> dict[str, bool | None]:
        # A patch that fails has no after-event. No other call of its agent begins while one is applied.
        patches = dict.fromkeys(id for id, tool in running.items() if tool == "apply_patch")
        return {**patches, **_recorded(payload, list(running))} if running else {}


def _reads(line: object, cwd: str | None, policy: Policy) -> Calls:
    """Codex has no Read tool: it prints files."""
    if not isinstance(line, str) or "Read" not in policy.program.calls.named:
        return []
    shown = (
        command.args
        for command in policy.splitter.split(line, cwd, policy.root).commands
        if command.tool in _PRINTERS and command.proved and not command.args.get("in_place")
    )
    paths = (path for args in shown if "overwrite_to" not in args for path in args.get("paths", ()))
    return [("Read", {"file_path": str(path)}) for path in paths if isinstance(path, str)]


def _recorded(payload: Payload, ids: list[str]) -> dict[str, bool | None]:
    """Those of the calls that the transcript shows to be over, with their outcomes."""
    outcomes: dict[str, bool | None] = {}
    for record in _records(payload.get("transcript_path"), ids):
        with suppress(KeyError, TypeError, AttributeError):
            if record["type"] == "item_completed" and record["item"]["type"] == "CommandExecution":
                status = record["item"].get("exit_code")
                outcomes[record["item"]["id"]] = None if status is None else status == 0
            elif record["type"].endswith("call_output") and "Process running" not in str(record["output"])[:100]:
                outcomes.setdefault(record["call_id"], None)
    return {id: outcomes[id] for id in ids if id in outcomes}


def _records(path: str | None, ids: list[str]) -> list[Payload]:
    records, quoted = [], [json.dumps(id).encode() for id in ids]
    with suppress(OSError), open(path or "", "rb") as file:
        file.seek(max(0, os.fstat(file.fileno()).st_size - _TRANSCRIPT_TAIL))
        for line in file:
            if any(id in line for id in quoted):
                with suppress(ValueError, KeyError, TypeError):  # the first and the last line may be cut
                    records.append(json.loads(line)["payload"])
    return records


HOST = Codex()
