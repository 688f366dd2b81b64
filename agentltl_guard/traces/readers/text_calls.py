"""Calls that a model wrote in the text of its message, where it had no tool-calling API to use."""

import re
from collections.abc import Iterable, Iterator

from agentltl_guard.traces.readers import fields
from agentltl_guard.traces.readers.dialects import blocks_of, role_of, type_of, written_calls
from agentltl_guard.traces.readers.fields import Record, UnknownFormat, dig, label, records

# Hermes and Qwen. A reply that was cut off lacks the closing tag.
_TAGGED_CALL = re.compile(r"<tool_call>\s*(?=[{\[]|<function=)(.*?)(?:</tool_call>|\Z)", re.DOTALL)
_TAGGED_RESULT = re.compile(r"<tool_response>(.*?)(?:</tool_response>|\Z)", re.DOTALL)
_FUNCTION = re.compile(r"<function=([^>\n]{1,200})>")
_PARAMETER = re.compile(r"<parameter=([^>\n]{1,200})>\n?(.*?)(?:\n?</parameter>|\Z)", re.DOTALL)
# mini-swe-agent
_COMMAND = re.compile(r"```(?:bash|mswea_bash_command)[ \t]*\n(.*?)\n```", re.DOTALL)
_RETURN_CODE = re.compile(r"<returncode>(-?\d{1,9})</returncode>")
# The marks of other protocols. They are not read, and must not pass for a run without calls.
_FOREIGN_CALL = re.compile(
    r"</tool_call>|<function=\w|<function_?calls?>|<invoke name=|<tool_use>|<execute_bash>|<TOOLCALL>|\[TOOL_CALLS\]"
    r"|<\|python_tag\|>|<\|tool_calls?[\w|]|tool▁call|\bto=functions\.|```tool_(?:code|call)|^Action Input:"
    r"""|\A\s*+(?:```json)?[\s\[]*+\{\s*"(?:name|tool)"\s*:\s*"[^"\n]*",\s*"(?:arguments|parameters|args)"\s*:""",
    re.MULTILINE,
)


def with_calls_from_text(messages: list[Record]) -> Iterable[Record] | None:
    """The messages with such calls spelt out, or None if they have none."""
    replies = [_text(message) for message in messages if _role(message) == "assistant"]
    if any(_TAGGED_CALL.search(text) for text in replies):
        return _tagged_messages(messages)
    # A plain `bash` block is a call only where something answered it with an exit code.
    has_exit_codes = any(_RETURN_CODE.search(_text(message)) for message in messages if _role(message) == "user")
    if has_exit_codes or any("```mswea_bash_command" in text for text in replies):
        return mini_swe_agent_messages(messages)
    for text in replies:
        if mark := _FOREIGN_CALL.search(text):
            raise UnknownFormat(f"calls written in a message's text as {mark[0].strip()[:40]!r} are not a known format")
    return None


def _tagged_messages(messages: list[Record]) -> Iterator[Record]:
    for message in messages:
        role = _role(message)
        text = _text(message) if role in ("assistant", "user", "tool") else ""
        if role == "assistant":
            calls = [call for body in _TAGGED_CALL.findall(text) for call in _tagged_calls(body)]
            yield {**message, "content": [_TAGGED_CALL.sub("", text).strip(), *calls]}
        elif results := _TAGGED_RESULT.findall(text):
            yield from (_tagged_result(result.strip()) for result in results)
        else:
            yield message


def _tagged_calls(body: str) -> list[Record]:
    if function := _FUNCTION.match(body):
        arguments = {name: _parameter(value) for name, value in _PARAMETER.findall(body)}
        return [{"type": "tool_use", "name": function[1], "input": arguments if "</function>" in body else body}]
    return written_calls(body)


def _parameter(text: str) -> object:
    return fields.printed(text) if text.startswith(("{", "[")) else text


def _tagged_result(text: str) -> Record:
    data = fields.printed(text)
    if isinstance(data, dict) and data.keys() == {"name", "content"}:
        return {"role": "tool", **data}
    return {"role": "tool", "content": text}


def mini_swe_agent_messages(messages: Iterable[Record]) -> Iterator[Record]:
    """Without tool calling, commands are code blocks, and the harness answers them in the user's role."""
    has_task = False
    waiting = 0
    for message in messages:
        role = message.get("role")
        if message.get("object") == "response":
            yield from records(message.get("output"), "'output'")
        elif role == "assistant" and not message.get("tool_calls"):
            commands = _commands(message)
            waiting = len(commands)
            yield {**message, "tool_calls": [{"name": "bash", "args": {"command": command}} for command in commands]}
        elif role != "user" or not has_task:
            has_task |= role == "user"
            yield message
        elif waiting:
            waiting -= 1
            yield from _command_result(message)
        elif str(dig(message, "extra", "interrupt_type")).startswith("User"):
            yield message


def _commands(message: Record) -> list[object]:
    if (actions := dig(message, "extra", "actions")) is not None:
        return [action.get("command") for action in records(actions, "'actions'")]
    text = _text(message)
    # Ending the search at the last fence keeps it linear.
    blocks = _COMMAND.findall(text, 0, text.rfind("\n```") + 4)
    # The harness runs nothing unless there is exactly one block.
    return [blocks[0].strip()] if len(blocks) == 1 else []


def _command_result(message: Record) -> Iterator[Record]:
    text = _text(message)
    if code := _RETURN_CODE.search(text):
        yield {"extra": {"returncode": int(code[1])}, **message, "role": "tool"}
    elif "timed out" in text[-2000:] + text[:2000]:
        yield {**message, "role": "tool", "error": True}


def _role(message: Record) -> str | None:
    return role_of(label(message.get("role")) or type_of(message))


def _text(message: Record) -> str:
    if _role(message) == "tool":  # Its content may be any data.
        return str(fields.unwrap(message.get("content")))
    return "\n".join(fields.texts_in(blocks_of(message)))
