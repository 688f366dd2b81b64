"""Codex rollouts: Responses items in envelopes, beside Codex's own events. Tools get the names that the hook gives."""

import re
import shlex
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from agentltl_guard.errors import InputError
from agentltl_guard.shell.patches import patch_calls
from agentltl_guard.traces.events import Run
from agentltl_guard.traces.readers import fields
from agentltl_guard.traces.readers.dialects import CALL_TYPES, RESULT_TYPES, blocks_of, type_of
from agentltl_guard.traces.readers.fields import Record, dig, first, label, parsed, record
from agentltl_guard.traces.readers.messages import History
from agentltl_guard.unknown import Unknown

_LINE_TYPES = ("session_meta", "turn_context", "response_item", "event_msg", "compacted")
_SHELLS = ("exec_command", "shell", "shell_command", "local_shell", "container.exec")
_EXIT_CODE = re.compile(r"^(?:Exit code:|Process exited with code) (-?\d{1,9})$", re.MULTILINE)

ToolCall = tuple[str, Any]


def is_line(item: Record) -> bool:
    return item.get("type") in _LINE_TYPES and "payload" in item


def read_rollout(lines: Sequence[Any]) -> Run:
    rollout = _Rollout()
    for number, line in enumerate(lines, 1):
        try:
            rollout.read(record(line, "a line"))
        except InputError as error:
            raise fields.placed(f"entry {number}", error) from None
    return Run(
        source="",
        name=label(dig(rollout.session, "id")) or "",
        events=rollout.history.events(),
        cut_off=rollout.was_aborted,
        model=rollout.model,
        directory=label(dig(rollout.session, "cwd")),
    )


class _Rollout:
    def __init__(self) -> None:
        self.history = History()
        self.session: Record | None = None
        self.model: str | None = None
        self.was_aborted = False
        self._call_ids: set[str | None] = set()
        self._parts: dict[str | None, int] = {}  # for each command or patch without a result, how many calls it is

    def read(self, line: Record) -> None:
        if not is_line(line):
            return
        payload = record(line["payload"], "'payload'")
        time = None
        with suppress(InputError):  # Rollouts that people share often have their times blanked out.
            time = fields.time_of(line.get("timestamp"))
        if line["type"] == "session_meta":
            self.session = self.session or payload
        elif line["type"] == "turn_context":
            self.model = self.model or label(payload.get("model"))
        elif line["type"] == "event_msg":
            self._event(payload, time)
        elif line["type"] == "response_item":
            self._item(payload, time)

    def _item(self, item: Record, time: float | None) -> None:
        kind = type_of(item)
        call_id = label(item.get("call_id"))
        if kind.endswith(CALL_TYPES):
            self._call_ids.add(call_id)
            if calls := _as_the_hook_sees(item):
                self._begin(call_id, calls, time)
                return
        elif kind.endswith(RESULT_TYPES) and call_id in self._parts:
            output = item.get("output")
            self._command_output(call_id, fields.block_text(output) or fields.unwrap(output), time)
            return
        elif not kind.endswith(RESULT_TYPES) and item.get("role") != "assistant":
            return  # Codex writes its own instructions in the user's role, so the user's words come from the events.
        self.history.read({**_renamed(item), "timestamp": time})

    def _event(self, event: Record, time: float | None) -> None:
        if type_of(event) == "item_completed":
            event = record(event.get("item"), "'item'")
        kind = type_of(event)
        call_id = label(first(event, "call_id", "id"))
        if kind in ("task_started", "turn_aborted"):
            self.was_aborted = kind == "turn_aborted"
        elif kind in ("user_message", "UserMessage") and not dig(self.session, "source", "subagent"):
            text = "\n".join(fields.texts_in(blocks_of({"content": first(event, "message", "content")})))
            self.history.read({"role": "user", "content": text, "timestamp": time})
        elif kind in ("exec_command_end", "CommandExecution") and event.get("source") != "user_shell":
            # A command that the model's script started has no item of its own.
            self._begin_if_unlisted(call_id, [_bash(event)], time)
            self._end(call_id, event.get("aggregated_output"), _failure(event.get("exit_code")), time)
        elif kind == "McpToolCall" and call_id not in self._call_ids:
            tool = f"mcp__{event.get('server')}__{event.get('tool')}"
            self._begin_if_unlisted(call_id, [(tool, event.get("arguments"))], time)
            failed = event.get("status") != "completed" or dig(event, "result", "isError")
            self._end(call_id, fields.unwrap(dig(event, "result", "content")), "failed" if failed else None, time)
        elif kind == "FileChange" and call_id not in self._call_ids:
            changes = record(event.get("changes"), "'changes'")
            self._begin_if_unlisted(call_id, [_file_change(*change) for change in changes.items()], time)
            self._end(call_id, event.get("stdout"), None if event.get("status") == "completed" else "failed", time)

    def _begin_if_unlisted(self, call_id: str | None, calls: list[ToolCall], time: float | None) -> None:
        if call_id not in self._call_ids:
            self._call_ids.add(call_id)
            self._begin(call_id, calls, time)

    def _begin(self, call_id: str | None, calls: list[ToolCall], time: float | None) -> None:
        self._parts[call_id] = len(calls)
        for tool, arguments in calls:
            call = {"type": "function_call", "call_id": call_id, "name": tool, "arguments": arguments}
            self.history.read({**call, "timestamp": time})

    def _end(self, call_id: str | None, result: Any, error: str | None, time: float | None) -> None:
        for _ in range(self._parts.pop(call_id, 0)):
            answer = {"type": "function_call_output", "call_id": call_id, "output": result, "error": error}
            self.history.read({**answer, "timestamp": time})

    def _command_output(self, call_id: str | None, output: Any, time: float | None) -> None:
        """The exit code is in the output's metadata, or in the lines before what the command printed."""
        data = parsed(output)
        header, separator, printed = str(output).partition("\nOutput:\n")
        if (code := dig(data, "metadata", "exit_code")) is not None:
            self._end(call_id, data.get("output"), _failure(code), time)
        elif separator and (found := _EXIT_CODE.search(header)):
            self._end(call_id, printed, _failure(int(found[1])), time)
        elif "Process running" not in header:  # If it is, a later event has its exit code.
            self._end(call_id, output, None if header.startswith("Success.") else _failure(None), time)


def _as_the_hook_sees(call: Record) -> list[ToolCall]:
    """The calls that a command or a patch stands for. Any other tool gives none."""
    name = label(call.get("name")) or type_of(call).removesuffix("_call")
    given = first(call, "arguments", "input", "action")
    arguments = fields.arguments_of(given)
    if name in _SHELLS:
        return [("Bash", arguments) if isinstance(arguments, Unknown) else _bash(arguments)]
    if name == "apply_patch":
        with suppress(InputError):  # Codex applies no patch that cannot be read.
            return list(patch_calls(str(dig(arguments, "input") or given)))
    return []


def _renamed(item: Record) -> Record:
    if item.get("name") == "view_image":
        return {**item, "name": "Read", "arguments": {"file_path": dig(parsed(item.get("arguments")), "path")}}
    if (namespace := str(item.get("namespace"))).startswith("mcp__"):
        return {**item, "name": f"{namespace.removesuffix('__')}__{item.get('name')}", "namespace": None}
    return {**item, "name": "Agent"} if item.get("name") == "spawn_agent" else item


def _bash(arguments: Record) -> ToolCall:
    command = first(arguments, "command", "cmd")
    if isinstance(command, list | tuple):
        command = shlex.join(map(str, command))
    folder = {"workdir": arguments["workdir"]} if arguments.get("workdir") else {}
    return "Bash", {"command": command, **folder}


def _file_change(path: str, change: Any) -> ToolCall:
    if dig(change, "type") == "delete":
        return _bash({"command": ["rm", "--", path]})
    return "Write" if dig(change, "type") == "add" else "Edit", {"file_path": path}


def _failure(exit_code: Any) -> str | None:
    if exit_code is None:
        return "no exit code was recorded"
    return f"exit code {exit_code}" if exit_code else None
