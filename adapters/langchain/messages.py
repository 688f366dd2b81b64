"""What LangChain's messages say: who spoke, which calls were made, and how they ended."""

import json
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from langchain_core.messages import BaseMessage, HumanMessage, ToolMessage, convert_to_messages
from langgraph.errors import ParentCommand
from langgraph.types import Command, Overwrite

from agentltl_guard.integration import NEVER_RAN, Outcome, Said, StructuredResult, is_cut_off
from agentltl_guard.message_prefix import MESSAGE_PREFIX

_SOURCE = "lc_source"  # LangChain's mark on a message that code has added
_ANSWERED_BY_PERSON = "hitl_interrupt_decision"  # the source of a reviewer's `respond` or `reject`
# Where providers say why a reply ended. LangChain completes the JSON of a streamed call, so it may look whole.
_STOP_FIELDS = ("finish_reason", "stop_reason", "stopReason", "done_reason")
_UNFINISHED = ("incomplete", "failed", "cancelled")  # as a `status`, which some providers use for other things


def messages_in(state: Any, key: str = "messages") -> Sequence[BaseMessage]:
    if not isinstance(state, list):
        state = (state.get(key) if isinstance(state, Mapping) else getattr(state, key, None)) or []
    # `add_messages` converts them all. A state without that reducer may hold dicts or pairs.
    is_converted = not state or (isinstance(state[0], BaseMessage) and isinstance(state[-1], BaseMessage))
    return state if is_converted else convert_to_messages(state)


def ends_in_answer(state: Mapping[str, Any]) -> bool:
    messages = state.get("messages")
    return bool(messages) and type(messages[-1]) is ToolMessage  # type: ignore[index]


def last_turn(messages: Sequence[BaseMessage]) -> int:
    """The position of the last message with calls, or -1."""
    for position in range(len(messages) - 1, -1, -1):
        if messages[position].type != "tool" and getattr(messages[position], "tool_calls", None):
            return position
    return -1


def after_last_answer(messages: Sequence[BaseMessage]) -> int:
    """The position after the last call or tool result, or 0."""
    for position in range(len(messages) - 1, -1, -1):
        if messages[position].type == "tool" or getattr(messages[position], "tool_calls", None):
            return position + 1
    return 0


def was_cut_off(message: BaseMessage) -> bool:
    metadata = message.response_metadata
    if not metadata:
        return False
    return metadata.get("status") in _UNFINISHED or any(is_cut_off(metadata.get(name)) for name in _STOP_FIELDS)


def is_users(message: BaseMessage) -> bool:
    """Not the guard's own message, nor one that middleware or a tool has added."""
    is_human = isinstance(message, HumanMessage) and _SOURCE not in message.additional_kwargs
    return is_human and not message.text.startswith(MESSAGE_PREFIX)


def said_in(message: BaseMessage, position: int) -> Said | None:
    if message.type == "ai" or is_users(message):
        return Said("assistant" if message.type == "ai" else "user", str(message.text), message.id or str(position))
    return None


def as_past(messages: Sequence[BaseMessage]) -> list[BaseMessage]:
    """The messages, changed where a plain reading would differ from what the guard saw at the time."""
    return [_plain_answer(m) if isinstance(m, ToolMessage) else m for m in messages if m.type != "human" or is_users(m)]


def _plain_answer(message: ToolMessage) -> ToolMessage:
    if message.additional_kwargs.get(_SOURCE) == _ANSWERED_BY_PERSON:
        return message.model_copy(update={"content": NEVER_RAN, "status": "error"})
    result, error = outcome_of(message)
    if error is not None:
        return message.model_copy(update={"status": "error"})
    if isinstance(result, StructuredResult) and list(result.structured_content) != ["result"]:
        return message.model_copy(update={"content": json.dumps(result.structured_content, default=str)})
    return message


def _never_ran(message: ToolMessage) -> bool:
    is_refusal = message.status == "error" and message.text.startswith(f"{MESSAGE_PREFIX} Refused")
    return is_refusal or message.additional_kwargs.get(_SOURCE) == _ANSWERED_BY_PERSON


def answer_to(messages: Sequence[BaseMessage], id: str | None) -> Outcome | None:
    """How a call of the last turn ended, if it ran."""
    for message in messages[last_turn(messages) + 1 :]:
        if isinstance(message, ToolMessage) and message.tool_call_id == id:
            return None if _never_ran(message) else outcome_of(message)
    return None


def outcome_of(message: ToolMessage) -> Outcome:
    """Shell tools put their exit code in the `artifact`, and MCP tools their structured content."""
    artifact = message.artifact if isinstance(message.artifact, Mapping) else {}
    if message.status == "error" or artifact.get("exit_code") not in (None, 0):
        return Outcome(message.content, message.text or True)
    structured = artifact.get("structured_content")
    return Outcome(StructuredResult(message.content, structured) if isinstance(structured, dict) else message.content)


def outcome_in(id: str | None, result: Any) -> Outcome:
    """A tool may answer with a message, with a `Command` that holds one, or with a list of those."""
    if isinstance(result, ToolMessage):
        return outcome_of(result)
    for each in result if isinstance(result, list) else [result]:
        for message in _messages_of(each):
            if isinstance(message, ToolMessage) and id in (None, message.tool_call_id):
                return outcome_of(message)
    return Outcome(None if isinstance(result, Command | ParentCommand) else result)


def _messages_of(result: Any) -> Iterator[Any]:
    if not isinstance(result, Command):
        yield result
        return
    for update in result.update.values() if isinstance(result.update, dict) else [result.update]:
        messages: list[Any] = update if isinstance(update, list) else [update]
        for message in messages:
            is_tools = isinstance(message, dict) and message.get("role") == "tool"
            yield convert_to_messages([message])[0] if is_tools else message


def marked_as_tools(result: Any, key: str, known: Collection[str | None]) -> Any:
    """A tool's `Command` can add messages to the state's `key`. Mark them, so that none passes for the user's.

    `known` are the ids of the messages that the state has already, which a handover repeats.
    """
    if isinstance(result, list):
        return [marked_as_tools(each, key, known) for each in result]
    if isinstance(result, ParentCommand):
        return ParentCommand(marked_as_tools(result.args[0], key, known))
    if not isinstance(result, Command):
        return result
    if isinstance(result.update, dict) and result.update.get(key):
        return replace(result, update={**result.update, key: _marked(result.update[key], known)})
    is_list_of_messages = isinstance(result.update, list) and any(isinstance(m, BaseMessage) for m in result.update)
    return replace(result, update=_marked(result.update, known)) if is_list_of_messages else result


def _marked(added: Any, known: Collection[str | None]) -> Any:
    if isinstance(added, Overwrite):
        return Overwrite(_marked(added.value, known))
    if not isinstance(added, list | tuple | dict | str | BaseMessage):
        return added
    messages = convert_to_messages(added if isinstance(added, list) else [added])
    for position, message in enumerate(messages):
        if is_users(message) and (message.id is None or message.id not in known):
            marks = {**message.additional_kwargs, _SOURCE: "tool"}
            messages[position] = message.model_copy(update={"additional_kwargs": marks})
    return messages
