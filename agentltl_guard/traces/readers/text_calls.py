"""Calls that a model wrote in the text of its message, where it had no tool-calling API to use."""

import re
from collections.abc import Iterable, Iterator

from agentltl_guard.traces.readers import fields
from agentltl_guard.traces.readers.dialects import blocks_of, role_of, type_of, written_calls
from agentltl_guard.traces.readers.fields import Record, UnknownFormat, dig, label, records

# Hermes, Qwen and GLM. A reply that was cut off lacks the closing tag.
_TAGGED_CALL = re.compile(
    r"<tool_call>\s*(?=[{\[]|```|<function=|[\w.-]+\s*<arg_key>)(.*?)(?:</tool_call>|\Z)", re.DOTALL
)
_TAGGED_RESULT = re.compile(r"<tool_response>(.*?)(?:</tool_response>|\Z)", re.DOTALL)
_FUNCTION = re.compile(r"<function=([^>\n]{1,200})>")
_PARAMETER = re.compile(r"<parameter=([^>\n]{1,200})>\n?(.*?)(?:\n?</parameter>|\Z)", re.DOTALL)
_KEY_AND_VALUE = re.compile(r"<arg_key>([^<]{1,200})</arg_key>\s*<arg_value>(.*?)(?:</arg_value>|\Z)", re.DOTALL)
# mini-swe-agent
_COMMAND = re.compile(r"```(?:bash|mswea_bash_command)[ \t]*\n(.*?)\n```", re.DOTALL)
_RETURN_CODE = re.compile(r"<returncode>(-?\d{1,9})</returncode>")
# The marks of other protocols. They are not read, and must not pass for a run without calls.
_FOREIGN_CALL = re.compile(
    r"</tool_call>|<function=\w|<function_?calls?>|<invoke name=|<tool_use>|<execute_bash>|<TOOLCALL>|\[TOOL_CALLS\]"
    r"|<\|python_tag\|>|<\|tool_calls?[\w|]|tool▁call|\bto=functions\.|```tool_(?:code|call)|^Action Input:"
    r"|<start_function_call>|<execute_command>|<use_mcp_tool>|<tool_call>\s*[\w.]+\(|\A\[[\w. ]*\w\(.*\)\]\s*\Z"
    r"""|\A\s*\{\s*"type"\s*:\s*"function",\s*"(?:name|function)"\s*:"""
    r"""|\A\s*+(?:```json)?[\s\[]*+\{\s*"(?:name|tool)"\s*:\s*"[^"\n]*",\s*"(?:arguments|parameters|args)"\s*:""",
    re.MULTILINE,
)


def with_calls_from_text(messages: list[Record]) -> Iterable[Record] | None:
    """The messages with such calls spelt out, or None if they have none."""
    replies = [_text(message) for message in messages if _role(message) == "assistant"]
    if any(_TAGGED_CALL.search(text) for text in replies):
        _refuse_foreign_calls(_TAGGED_CALL.sub("", text) for text in replies)
        return _tagged_messages(messages)
    # A plain `bash` block is a call only where something answered it with an exit code.
    has_exit_codes = any(_RETURN_CODE.search(_text(message)) for message in messages if _role(message) == "user")
    if has_exit_codes or any("```mswea_bash_command" in text for text in replies):
        return mini_swe_agent_messages(messages)
    _refuse_foreign_calls(replies)
    return None


def _refuse_foreign_calls(replies: Iterable[str]) -> None:
    for text in replies:
        if mark := _FOREIGN_CALL.search(text):
            raise UnknownFormat(f"calls written in a message's text as {mark[0].strip()[:40]!r} are not a known format")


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
    if _FUNCTION.match(body):
        parts = _FUNCTION.split(body)[1:]  # a name, and then the text up to the next
        return [
            _call(name, _PARAMETER.findall(text)) if "</function>" in text else _call(name, text or "cut off")
            for name, text in zip(parts[::2], parts[1::2], strict=True)
        ]
    if body[0] in "{[`":
        return written_calls(body)
    is_whole = body.rstrip().endswith("</arg_value>")
    return [_call(body.partition("<")[0].strip(), _KEY_AND_VALUE.findall(body) if is_whole else body)]


def _call(name: str, given: list[tuple[str, str]] | str) -> Record:
    """The text of a call that was cut off stands for unknown arguments."""
    arguments = given if isinstance(given, str) else {key: _parameter(value) for key, value in given}
    return {"type": "tool_use", "name": name, "input": arguments}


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
