"""Each provider's way to write a message, translated to the one form that `messages` reads.

That form has a `role`, and either OpenAI's `tool_calls` or Anthropic's typed blocks under `content`.
"""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from agentltl_guard.errors import InputError
from agentltl_guard.traces.readers import fields
from agentltl_guard.traces.readers.fields import Record, UnknownFormat, dig, first, label, parsed, record, records

CALL_TYPES = ("_call", "tool_use")  # how the type of a block or item ends
RESULT_TYPES = ("_call_output", "tool_result", "tool_call_response", "tool_search_output")

_ROLES = {
    **dict.fromkeys(("user", "human"), "user"),
    **dict.fromkeys(("assistant", "ai", "model", "gpt"), "assistant"),
    **dict.fromkeys(("tool", "function", "ipython"), "tool"),
    **dict.fromkeys(("system", "developer", "exit", "remove"), "system"),
}
# In training data, calls and their results have roles of their own.
_CALL_ROLES = ("function_call", "tool_call")
_RESULT_ROLES = ("observation", "tool_response")
# The parts of Gemini's and Bedrock's messages that hold neither a call nor anything said.
_QUIET_PARTS = re.compile(
    r"inline_?data|file_?data|thought(_?signature)?|executable_?code|code_?execution_?result"
    r"|image|document|video|audio|(reasoning|guard|citations)Content|cachePoint|searchResult|toolAddition|toolRemoval",
    re.IGNORECASE,
)
_FOREIGN_BLOCK = re.compile(r"(dynamic-)?tool(-|$)|tool_?(call|use|result)|function", re.IGNORECASE)
_NAME = re.compile(r"""["']name["']\s*:\s*["']([^"'\n]{1,200})["']""")
_CALL_OPENING = re.compile(rf"""\{{\s*{_NAME.pattern}\s*,\s*["'](?:arguments|parameters|args)["']""")


def is_message(item: Record) -> bool:
    """Whether this is one entry of a message history."""
    kind = type_of(item)
    return (
        "role" in item
        or ("from" in item and "value" in item)
        or item.keys() == {"parts"}
        or ("lc" in item and "kwargs" in item)
        or _is_adk_event(item)
        or (role_of(kind) is not None and ("content" in item or "data" in item))
        or kind.endswith(CALL_TYPES + RESULT_TYPES)
    )


def role_of(name: str) -> str | None:
    """The role that a role's name or a LangChain class stands for."""
    return _ROLES.get(name) or _ROLES.get(name.lower().removesuffix("chunk").removesuffix("message"))


def type_of(block: Record) -> str:
    return label(block.get("type")) or ""


def translated(messages: Iterable[Any]) -> Iterator[list[Record]]:
    """For each message, those that say the same in the common form."""
    waiting = 0  # the calls of the latest turn that were written as training data
    for given in messages:
        message = _opened(given)
        role = message.get("role")
        if role in _CALL_ROLES:
            calls = written_calls(message.get("content"))
            waiting = len(calls)
            yield [{"role": "assistant", "content": calls}]
        elif role in _RESULT_ROLES or (role == "tool" and waiting):
            yield _results_of_turn(message, waiting)
            waiting = 0
        else:
            waiting = _written_call_count(message)
            yield [message]


def _opened(message: Any) -> Record:
    """A message without the envelope that its framework saves it in."""
    if isinstance(message, tuple) and len(message) == 2:
        role, content = message
        return {"role": role, "content": content}
    data = record(message, "a message")
    if "role" in data:
        return data
    if "from" in data and "value" in data:  # ShareGPT
        return {**data, "role": data["from"], "content": data["value"]}
    if data.keys() == {"parts"}:  # Gemini lets the user's role be left out.
        return {**data, "role": "user"}
    if "lc" in data and "kwargs" in data:  # LangChain's `dumpd`
        path = fields.sequence(data.get("id"), "'id'")
        return {"type": path[-1] if path else None, **record(data["kwargs"], "'kwargs'")}
    if _is_adk_event(data):
        return _adk_message(data)
    if choices := records(data.get("choices"), "'choices'"):  # a whole response, appended to the history
        return record(choices[0].get("message"), "'message'")
    if "content" not in data and isinstance(data.get("data"), dict):  # LangChain's `messages_to_dict`
        return {**data["data"], "type": data.get("type")}
    return data


def _is_adk_event(item: Record) -> bool:
    return "author" in item and (
        "invocation_id" in item or "invocationId" in item or bool(dig(item, "content", "parts"))
    )


def _adk_message(event: Record) -> Record:
    # A partial event is repeated in the whole one that follows it.
    if event.get("partial") or not event.get("content"):
        return {"role": "system"}
    # Results come in the user's role too, so only the author says who spoke.
    role = "user" if event["author"] == "user" else "assistant"
    parts = record(event["content"], "'content'").get("parts")
    return {"role": role, "parts": parts, "timestamp": event.get("timestamp")}


def written_calls(text: Any) -> list[Record]:
    """The calls in JSON that a model wrote: objects with `name` and `arguments`, in a list or one after another."""
    data = fields.printed(text.strip()) if isinstance(text, str) else text
    if isinstance(data, str):
        data = _calls_in_loose_text(data.partition("</think>")[2] if data.startswith("<think>") else data)
    return [{**call, "type": "tool_use"} for call in records(data if isinstance(data, list) else [data], "the calls")]


def _calls_in_loose_text(text: str) -> list[Record]:
    """Where the JSON of a call is broken, it is no object, so the arguments become unknown."""
    openings = list(_CALL_OPENING.finditer(text))
    if not openings:
        if len(names := _NAME.findall(text)) != 1:
            raise InputError(f"a call names no single tool: {fields.describe(text)}")
        return [{"name": names[0], "input": text}]
    calls = []
    ends = [*(opening.start() for opening in openings[1:]), len(text)]
    for opening, end in zip(openings, ends, strict=True):
        call = fields.printed(text[opening.start() : end].strip().removesuffix("<tool_call>").rstrip("`,\n "))
        calls.append(call if isinstance(call, dict) else {"name": opening[1], "input": call})
    return calls


def _written_call_count(message: Record) -> int:
    content = message.get("content")
    return sum(map(_is_written_call, content)) if type(content) is list else 0


def _is_written_call(block: Any) -> bool:
    return dig(block, "type") == "tool_call" and "value" in block


def _results_of_turn(message: Record, calls: int) -> list[Record]:
    """Training data answers all the calls of a turn in one message, with a list."""
    whole = fields.unwrap(message.get("content"))
    results = parsed(whole)
    if not isinstance(results, list) or len(results) != calls:
        return [{"role": "tool", "content": whole}]
    if all(isinstance(result, dict) and result.keys() >= {"name", "content"} for result in results):
        return [{"role": "tool", "name": result["name"], "content": result["content"]} for result in results]
    # The list may be what a lone call returned.
    return [{"role": "tool", "content": result} for result in (results if calls > 1 else [whole])]


def blocks_of(message: Record) -> list[Record]:
    """The content of a message, as typed blocks."""
    content = first(message, "content", "parts")
    if content is None:
        return []
    if isinstance(content, str):
        return [{"type": "text", "text": content}]
    blocks = []
    for given in content if isinstance(content, list | tuple) else [content]:
        block = {"text": given} if isinstance(given, str) else record(given, "a content block")
        kind = type_of(block)
        if not kind:
            blocks += _untyped_blocks(block)
        elif _is_written_call(block):  # LLaMA-Factory
            blocks += written_calls(block["value"])
        elif _FOREIGN_BLOCK.match(kind) and not kind.endswith((*CALL_TYPES, *RESULT_TYPES, "_chunk")):
            raise UnknownFormat(f"content blocks of type {kind[:40]!r} are not a known format")
        else:
            blocks.append(block)
    return blocks


def _untyped_blocks(part: Record) -> list[Record]:
    """Gemini and Bedrock tell the kind of a part by its key."""
    if (call := first(part, "functionCall", "function_call", "toolUse")) is not None:
        call = record(call, "a call")
        return [{**call, "type": "tool_use", "id": first(call, "id", "toolUseId")}]
    if (answer := first(part, "functionResponse", "function_response")) is not None:
        return [_gemini_result(record(answer, "a function's response"))]
    if (answer := part.get("toolResult")) is not None:
        return [_bedrock_result(record(answer, "'toolResult'"))]
    if isinstance(part.get("text"), str):
        return [] if part.get("thought") else [{"type": "text", "text": part["text"]}]
    if not any(value is not None and _QUIET_PARTS.fullmatch(str(key)) for key, value in part.items()):
        raise UnknownFormat(f"a content block has no 'type': {fields.describe(part)}")
    return []


def _gemini_result(answer: Record) -> Record:
    result = answer.get("response")
    # A response must be an object, so any other result is wrapped in one.
    if isinstance(result, dict) and list(result) in (["result"], ["output"]):
        [inner] = result.values()
        result = result if isinstance(inner, dict) else inner
    return {"type": "tool_result", "id": answer.get("id"), "name": answer.get("name"), "content": result}


def _bedrock_result(answer: Record) -> Record:
    parts = records(answer.get("content"), "'content'")
    values = [value for part in parts if (value := first(part, "json", "text")) is not None]
    result: Any = values
    if len(values) == 1:
        [result] = values
    elif all(isinstance(value, str) for value in values):
        result = "\n".join(values)
    return {"type": "tool_result", "id": answer.get("toolUseId"), "content": result, "status": answer.get("status")}
