"""Message histories, in the form that `dialects` gives them, and the items of OpenAI's Responses API."""

import re
from collections.abc import Hashable, Iterable
from typing import Any

from agentltl_guard.errors import InputError
from agentltl_guard.message_prefix import MESSAGE_PREFIX
from agentltl_guard.traces.events import Event
from agentltl_guard.traces.readers import fields
from agentltl_guard.traces.readers.builder import Builder
from agentltl_guard.traces.readers.dialects import CALL_TYPES, RESULT_TYPES, blocks_of, role_of, translated, type_of
from agentltl_guard.traces.readers.fields import Record, UnknownFormat, dig, first, label, record, records
from agentltl_guard.traces.readers.text_calls import with_calls_from_text
from agentltl_guard.unknown import Unknown

# Calls in a shape that is not read here must not pass for a run without calls.
_FOREIGN_KEYS = frozenset(
    ["toolCalls", "toolInvocations", "toolUse", "functionCall", "function_calls", "tool_uses", "calls", "message"]
)
_SIGNS_OF_A_CALL = _FOREIGN_KEYS | {"tool", "tool_name", "toolName", "tool_calls", "arguments", "args", "input"}
_ERROR_OBJECT = re.compile(r"""\{\s*["']error["']\s*:""")


def read_messages(messages: Iterable[Any], *, calls_in_text: bool = True) -> list[Event]:
    """The events of a history. Calls in the text count only where it has no others, since a model may quote one."""
    history = History()
    common = history.read_all(messages)
    if calls_in_text and not history.run.has_calls and (spelt_out := with_calls_from_text(common)):
        history = History()
        history.read_all(spelt_out)
    return history.events()


class History:
    """Reads messages one at a time."""

    def __init__(self) -> None:
        self.run = Builder()
        self._turn = 0  # of Responses items
        self._may_be_partial = False
        self._follows_tool = False

    def events(self) -> list[Event]:
        if self.run.stray_results and not self.run.has_calls and not self._may_be_partial:
            raise UnknownFormat("there are tool results, but no tool calls in a known format")
        return self.run.events()

    def read_all(self, messages: Iterable[Any]) -> list[Record]:
        """Returns the messages as they were read."""
        done: list[Record] = []
        number = 1
        try:
            for equivalents in translated(messages):
                for message in equivalents:
                    self.read(message)
                done += equivalents
                number += 1
        except InputError as error:
            raise fields.placed(f"message {number}", error) from None
        return done

    def read(self, message: Record) -> None:
        time = fields.time_of(message.get("timestamp") or dig(message, "extra", "timestamp"))
        role = role_of(label(message.get("role")) or type_of(message))
        if role is None and "role" in message:
            raise UnknownFormat(f"the role is unknown: {fields.describe(message['role'])}")
        if role is None:
            self._read_item(message, time)
        elif role == "assistant":
            self.assistant(message, object(), time)
        else:
            # A Responses turn may hold the model's text between its calls, so only another role ends it.
            self._turn += 1
            if role == "tool":
                self._tool(message, time)
            elif role == "user":
                text = self.user(message, time)
                if text is not None and self._is_from_the_user(message):
                    self.run.user(text, time)
        if role != "user":
            self._follows_tool = role == "tool" and message.get("status") != "error"

    def _is_from_the_user(self, message: Record) -> bool:
        # In tau2-bench the simulated user has tools too. Its calls are not the agent's, and say nothing.
        if message.get("tool_calls"):
            return False
        # LangChain's tools and middleware can add a HumanMessage, which the user could have written only after a reply.
        is_langchain = "role" not in message
        return not (is_langchain and (self._follows_tool or dig(message, "additional_kwargs", "lc_source")))

    def assistant(self, message: Record, turn: Hashable, time: float | None) -> None:
        """Read what the model said, and the calls that it asked for."""
        if foreign := [key for key in _FOREIGN_KEYS.intersection(message) if message[key]]:
            raise UnknownFormat(f"calls under {foreign[0]!r} are not a known format")
        blocks = blocks_of(message)
        self.run.assistant("\n".join(fields.texts_in(blocks)), time)
        invalid = records(message.get("invalid_tool_calls"), "'invalid_tool_calls'")
        calls = records(message.get("tool_calls"), "'tool_calls'")
        if not calls and not invalid:
            calls = _unparsed_calls(message)
        # LangChain keeps the provider's blocks beside its own list of the same calls.
        listed = {_call_id(call) for call in calls + invalid}
        inline = [block for block in blocks if type_of(block).endswith(CALL_TYPES) and _call_id(block) not in listed]
        for call in inline + calls:
            self._call(call, turn, time)
        for call in invalid:
            malformed = Unknown(str(call.get("args"))[:80])
            self.run.begin(call.get("name") or "?", malformed, turn, time, call.get("id"))
        self._results(blocks, time)

    def user(self, message: Record, time: float | None) -> str | None:
        """Read the results in a user's message, and return what the user said in it, if anything."""
        blocks = blocks_of(message)
        has_results = self._results(blocks, time)
        texts = fields.texts_in(blocks)
        own = [text for text in texts if not text.lstrip().startswith((MESSAGE_PREFIX, "<system-reminder>"))]
        if not own and (has_results or texts):
            return None
        return "\n".join(own)

    def _read_item(self, item: Record, time: float | None) -> None:
        """A Responses item. The calls between two answers or user messages are one turn."""
        kind = type_of(item)
        if kind.endswith(CALL_TYPES):
            self._call(item, self._turn, time)
        elif self._results([item], time):
            self._turn += 1
            self._may_be_partial = True  # The call may be in history that the server keeps.
        elif not is_quiet_item(item):
            raise UnknownFormat(f"expected a 'role' or a known 'type', found {fields.describe(kind or item)}")

    def _call(self, call: Record, turn: Hashable, time: float | None) -> None:
        kind = type_of(call)
        body = first(call, "function", "custom")
        if body is None or isinstance(body, str):
            name, source = body or first(call, "name", "tool_name"), call
        else:
            source = record(body, "a call's 'function'")
            name = source.get("name")
        arguments = first(source, "arguments", "args", "input", "parameters", "tool_args", "action", "operation")
        is_built_in = kind.endswith("_call") and kind not in ("function_call", "tool_call")
        if kind in ("custom", "custom_tool_call"):
            arguments = {"input": arguments}
        elif is_built_in and name is None:
            name = kind.removesuffix("_call")
            arguments = arguments or {key: call[key] for key in ("queries", "code", "actions") if call.get(key)}
        begun = self.run.begin(name, arguments, turn, time, _call_id(call))
        begun.namespace = label(call.get("namespace"))
        # A tool that the provider runs has no answering item: the call holds its own outcome.
        if is_built_in and not call.get("call_id"):
            result = first(call, "output", "outputs", "results", "result")
            if call.get("status") in ("completed", "failed") or first(call, "output", "error") is not None:
                self.run.end(begun, result, failure_in(call, result), time)

    def _results(self, blocks: list[Record], time: float | None) -> bool:
        """Read the results among the blocks, and say whether there were any."""
        answers = [block for block in blocks if type_of(block).endswith(RESULT_TYPES)]
        for block in answers:
            if block.get("status") not in ("running", "in_progress"):
                result = fields.unwrap(first(block, "content", "output", "response", "result", "tools"))
                call_id = first(block, "tool_use_id", "call_id", "tool_call_id", "id")
                self.run.answer(call_id, block.get("name"), result, failure_in(block, result), time)
        return bool(answers)

    def _tool(self, message: Record, time: float | None) -> None:
        if message.get("requestor") == "user":
            return
        if "tool_messages" in message:  # tau2-bench
            for part in records(message["tool_messages"], "'tool_messages'"):
                self._tool(part, time)
        elif not (message.get("parts") and self._results(blocks_of(message), time)):
            result = result_in(message)
            # A message's own id is not its call's, except in tau2-bench.
            call_id = message.get("tool_call_id") or (message.get("id") if "type" not in message else None)
            tool = first(message, "name", "tool_name") or dig(message, "tool_call", "function")
            self.run.answer(call_id, tool, result, failure_in(message, result), time)


def is_quiet_item(item: Record) -> bool:
    """Whether a Responses item has nothing of a call or a message about it. The API keeps gaining such items."""
    kind = type_of(item)
    if kind == "reasoning" or kind.startswith("mcp_approval_"):
        return True
    has_signs = any(item.get(key) is not None for key in (*_SIGNS_OF_A_CALL, "content", "name"))
    return bool(kind) and not has_signs


def _unparsed_calls(message: Record) -> list[Record]:
    """The calls that LangChain left in the provider's own form, or OpenAI's older single call."""
    raw = record(message.get("additional_kwargs") or message, "'additional_kwargs'")
    calls = records(raw.get("tool_calls"), "'tool_calls'")
    if not calls and raw.get("function_call"):
        return [record(raw["function_call"], "'function_call'")]
    return calls


def _call_id(call: Record) -> str | None:
    return label(first(call, "call_id", "id"))


def result_in(tool_message: Record) -> Any:
    """LangChain keeps the structured result of an MCP tool beside the text."""
    structured = dig(tool_message, "artifact", "structured_content")
    if isinstance(structured, dict) and list(structured) != ["result"]:
        return structured
    return fields.unwrap(tool_message.get("content"))


def failure_in(answer: Record, result: Any) -> str | None:
    """The text of the failure that a message, block or item reports, in any provider's way."""
    error = answer.get("error") or answer.get("is_error") or answer.get("isError")
    if error := error or dig(answer, "extra", "exception_info"):
        return fields.error_text(error, result)
    if answer.get("status") in ("error", "failed", "incomplete", "cancelled"):
        return fields.error_text(True, result)
    if code := dig(answer, "extra", "returncode") or dig(answer, "artifact", "exit_code"):
        return f"exit code {code}"
    if answer.get("type") == "shell_call_output" and isinstance(result, list):
        for output in records(result, "'output'"):
            outcome = record(output.get("outcome") or {}, "'outcome'")
            if outcome.get("exit_code"):
                return f"exit code {outcome['exit_code']}"
            if outcome.get("type") == "timeout":
                return "timed out"
    if isinstance(result, dict) and type_of(result).endswith("_tool_result_error"):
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
