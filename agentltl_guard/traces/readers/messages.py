"""Message histories: OpenAI Chat and Responses, Anthropic, LangChain, TRL, and the benchmarks' dialects of them."""

import re
from collections.abc import Hashable, Iterable
from typing import Any

from agentltl_guard.errors import InputError
from agentltl_guard.message_prefix import MESSAGE_PREFIX
from agentltl_guard.traces.events import Event
from agentltl_guard.traces.readers import fields
from agentltl_guard.traces.readers.builder import Builder
from agentltl_guard.traces.readers.fields import Record, dig, first, label, record, records
from agentltl_guard.unknown import Unknown

_ROLES = {
    **dict.fromkeys(("user", "human"), "user"),
    **dict.fromkeys(("assistant", "ai", "model"), "assistant"),
    **dict.fromkeys(("tool", "function", "ipython"), "tool"),
    **dict.fromkeys(("system", "developer", "exit", "remove"), "system"),
}
_CALL_ENDINGS = ("_call", "tool_use")
_RESULT_ENDINGS = ("_call_output", "tool_result", "tool_call_response", "tool_search_output")
_QUIET_ITEMS = ("reasoning", "item_reference", "compaction", "mcp_list_tools", "additional_tools")
_QUIET_ITEMS_PREFIX = "mcp_approval_"
# Calls in a shape that is not read here must not pass for a run without calls.
_FOREIGN_KEYS = frozenset(["toolCalls", "toolInvocations", "toolUse", "toolResult", "functionCall", "function_calls",
                           "tool_uses", "calls", "message"])  # fmt: skip
_FOREIGN_BLOCK = re.compile(r"tool-|tool_?(call|use|result)|function", re.IGNORECASE)
_ERROR_OBJECT = re.compile(r"""\{\s*["']error["']\s*:""")


def is_message(item: Record) -> bool:
    kind = label(item.get("type")) or ""
    return (
        "role" in item
        or ("lc" in item and "kwargs" in item)
        or (_role(kind) is not None and ("content" in item or "data" in item))
        or kind.endswith(_CALL_ENDINGS + _RESULT_ENDINGS)
        or kind in _QUIET_ITEMS
    )


def read_messages(messages: Iterable[Any]) -> list[Event]:
    history = History()
    for number, message in enumerate(messages, 1):
        try:
            history.read(_opened(message))
        except InputError as error:
            raise fields.placed(f"message {number}", error) from None
    return history.events()


class History:
    def __init__(self) -> None:
        self.run = Builder()
        self._turn = 0
        self._may_be_partial = False

    def events(self) -> list[Event]:
        if self.run.stray_results and not self.run.has_calls and not self._may_be_partial:
            raise InputError("there are tool results, but no tool calls in a known format")
        return self.run.events()

    def read(self, message: Record) -> None:
        kind = label(message.get("type")) or ""
        time = fields.time_of(message.get("timestamp") or dig(message, "extra", "timestamp"))
        role = _role(label(message.get("role")) or kind)
        if role is None and "role" not in message:
            self._read_item(message, kind, time)
            return
        if role is None:
            raise InputError(f"the role is unknown: {fields.describe(message['role'])}")
        # A Responses turn may hold text between its calls, so only a message with calls is a turn of its own.
        self._turn += role != "assistant"
        if role == "assistant":
            self.assistant(message, object(), time)
        elif role == "user":
            # In tau2-bench the simulated user has tools too. Its calls are not the agent's, and say nothing.
            text = self.user(message, time)
            if text is not None and not message.get("tool_calls"):
                self.run.user(text, time)
        elif role == "tool":
            self._tool(message, time)

    def assistant(self, message: Record, turn: Hashable, time: float | None) -> None:
        if foreign := [key for key in _FOREIGN_KEYS.intersection(message) if message[key]]:
            raise InputError(f"calls under {foreign[0]!r} are not a known format")
        calls = records(message.get("tool_calls"), "'tool_calls'")
        invalid = records(message.get("invalid_tool_calls"), "'invalid_tool_calls'")
        if not calls and not invalid:
            raw = record(message.get("additional_kwargs") or message, "'additional_kwargs'")
            calls = records(raw.get("tool_calls"), "'tool_calls'")
            if not calls and raw.get("function_call"):
                calls = [record(raw["function_call"], "'function_call'")]
        # LangChain keeps the provider's blocks beside its own list of the same calls.
        listed = {_call_id(call) for call in calls + invalid}
        blocks = _blocks(message)
        inline = [b for b in blocks if _kind(b).endswith(_CALL_ENDINGS) and _call_id(b) not in listed]
        for call in inline + calls:
            self._call(call, turn, time)
        for call in invalid:
            malformed = Unknown(str(call.get("args"))[:80])
            self.run.begin(call.get("name") or "?", malformed, turn, time, call.get("id"))
        self._results(blocks, time)

    def user(self, message: Record, time: float | None) -> str | None:
        """Read the results in a user's message, and return what the user said in it, if anything."""
        blocks = _blocks(message)
        answers = self._results(blocks, time)
        texts = [text for block in blocks if (text := fields.block_text(block)) is not None]
        own = [text for text in texts if not text.lstrip().startswith((MESSAGE_PREFIX, "<system-reminder>"))]
        return "\n".join(own) if own or not (answers or texts) else None

    def _read_item(self, item: Record, kind: str, time: float | None) -> None:
        """A Responses item. The calls between two answers or user messages are one turn."""
        if kind.endswith(_CALL_ENDINGS):
            self._call(item, self._turn, time)
        elif self._results([item], time):
            self._turn += 1
            self._may_be_partial = True  # the call may be in history that the server keeps
        elif kind not in _QUIET_ITEMS and not kind.startswith(_QUIET_ITEMS_PREFIX):
            raise InputError(f"expected a 'role' or a known 'type', found {fields.describe(kind or item)}")

    def _call(self, call: Record, turn: Hashable, time: float | None) -> None:
        kind, body = _kind(call), first(call, "function", "custom")
        if body is None or isinstance(body, str):
            name, source = body or first(call, "name", "tool_name"), call
        else:
            source = record(body, "a call's 'function'")
            name = source.get("name")
        arguments = first(source, "arguments", "args", "input", "parameters", "tool_args", "action", "operation")
        if kind in ("custom", "custom_tool_call"):
            arguments = {"input": arguments}
        elif name is None and kind.endswith("_call") and kind not in ("function_call", "tool_call"):
            name = kind.removesuffix("_call")
            arguments = arguments or {key: call[key] for key in ("queries", "code", "actions") if call.get(key)}
        begun = self.run.begin(name, arguments, turn, time, _call_id(call))
        # A tool that the provider runs has no answering item: the call holds its own outcome.
        is_hosted = kind.endswith("_call") and kind not in ("function_call", "tool_call") and not call.get("call_id")
        if is_hosted and (call.get("status") in ("completed", "failed") or first(call, "output", "error") is not None):
            result = first(call, "output", "outputs", "results", "result")
            self.run.end(begun, result, _failure(call, result), time)

    def _results(self, blocks: list[Record], time: float | None) -> bool:
        answers = [block for block in blocks if _kind(block).endswith(_RESULT_ENDINGS)]
        for block in answers:
            if block.get("status") not in ("running", "in_progress"):
                result = fields.unwrap(first(block, "content", "output", "response", "result", "tools"))
                call_id = first(block, "tool_use_id", "call_id", "tool_call_id", "id")
                self.run.answer(call_id, None, result, _failure(block, result), time)
        return bool(answers)

    def _tool(self, message: Record, time: float | None) -> None:
        if message.get("requestor") == "user":
            return
        for part in records(message.get("tool_messages"), "'tool_messages'"):
            self._tool(part, time)
        if "tool_messages" in message or self._results(records(message.get("parts"), "'parts'"), time):
            return
        result = fields.unwrap(message.get("content"))
        # A message's own id is not its call's, except in tau2-bench.
        call_id = message.get("tool_call_id") or (message.get("id") if "type" not in message else None)
        tool = first(message, "name", "tool_name") or dig(message, "tool_call", "function")
        self.run.answer(call_id, tool, result, _failure(message, result), time)


def _opened(message: Any) -> Record:
    """A message without the envelopes that LangChain saves it in."""
    if isinstance(message, tuple) and len(message) == 2:
        return {"role": message[0], "content": message[1]}
    data = record(message, "a message")
    if "lc" in data and "kwargs" in data:
        path = fields.sequence(data.get("id"), "'id'")
        return {"type": path[-1] if path else None, **record(data["kwargs"], "'kwargs'")}
    if choices := records(data.get("choices"), "'choices'"):  # a whole response, appended to the history
        return record(choices[0].get("message"), "'message'")
    if "content" not in data and isinstance(data.get("data"), dict):
        return {**data["data"], "type": data.get("type")}
    return data


def _role(name: str) -> str | None:
    return _ROLES.get(name) or _ROLES.get(name.lower().removesuffix("chunk").removesuffix("message"))


def _kind(block: Record) -> str:
    return label(block.get("type")) or ""


def _call_id(call: Record) -> str | None:
    return label(first(call, "call_id", "id"))


def _blocks(message: Record) -> list[Record]:
    content = first(message, "content", "parts")
    if content is None:
        return []
    if not isinstance(content, list | tuple):
        content = [content]
    blocks = [{"type": "text", "text": b} if isinstance(b, str) else record(b, "a content block") for b in content]
    for block in blocks:
        kind = _kind(block)
        if not kind and not isinstance(block.get("text"), str):
            raise InputError(f"a content block has no 'type': {fields.describe(block)}")
        if _FOREIGN_BLOCK.match(kind) and not kind.endswith((*_CALL_ENDINGS, *_RESULT_ENDINGS, "_chunk")):
            raise InputError(f"content blocks of type {kind[:40]!r} are not a known format")
    return [block if "type" in block else {**block, "type": "text"} for block in blocks]


def _failure(answer: Record, result: Any) -> str | None:
    if error := answer.get("error") or answer.get("is_error") or dig(answer, "extra", "exception_info"):
        return fields.error_text(error, result)
    if answer.get("status") in ("error", "failed", "incomplete", "cancelled"):
        return fields.error_text(True, result)
    if code := dig(answer, "extra", "returncode"):
        return f"exit code {code}"
    if answer.get("type") == "shell_call_output" and isinstance(result, list):
        for output in records(result, "'output'"):
            outcome = record(output.get("outcome") or {}, "'outcome'")
            if outcome.get("exit_code") or outcome.get("type") == "timeout":
                return f"exit code {outcome['exit_code']}" if outcome.get("exit_code") else "timed out"
    if isinstance(result, dict) and _kind(result).endswith("_tool_result_error"):
        return fields.error_text(result.get("error_code") or True)
    return _error_object(result)


def _error_object(result: Any) -> str | None:
    """TRL answers a call that raised with {"error": ...}, as Python prints it."""
    if isinstance(result, str) and _ERROR_OBJECT.match(result):
        result = fields.printed(result)
        if isinstance(result, str):
            return result
    if not isinstance(result, dict) or list(result) != ["error"]:
        return None
    return "failed" if result["error"] == "" else fields.error_text(result["error"])
