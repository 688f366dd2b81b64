"""What Pydantic AI's messages say: who spoke, which calls were made, and how they ended."""

from collections.abc import Iterator, Sequence
from typing import Any

from pydantic_ai import RunContext
from pydantic_ai.messages import ModelMessage, ModelResponse, RetryPromptPart, ToolReturnPart, UserPromptPart

from agentltl_guard.integration import NEVER_RAN, Answer, Debt, Outcome, Said, is_cut_off
from agentltl_guard.message_prefix import MESSAGE_PREFIX

# Keys in a message's metadata, which is saved with a history.
_DEBT, _FAILED = "guard_debt", "guard_failed:"


def last_response(messages: Sequence[ModelMessage]) -> int:
    """Its position, or -1."""
    for position in range(len(messages) - 1, -1, -1):
        if isinstance(messages[position], ModelResponse):
            return position
    return -1


def was_cut_off(response: ModelResponse) -> bool:
    """A stop that Pydantic AI does not know has no `finish_reason`, but the provider's own word is kept."""
    return is_cut_off(response.finish_reason or (response.provider_details or {}).get("finish_reason"))


def said_by_user(message: ModelMessage, ctx: RunContext[Any] | None = None) -> Iterator[Said]:
    """Beside tool results, only the run's own prompt is the user's: tools can add such parts too."""
    has_results = any(isinstance(part, ToolReturnPart) for part in message.parts)
    for number, part in enumerate(message.parts):
        if not isinstance(part, UserPromptPart):
            continue
        is_prompt = ctx is not None and ctx.run_step <= 1 and part.content is ctx.prompt
        items = [part.content] if isinstance(part.content, str) else part.content
        text = "\n".join(item for item in items if isinstance(item, str))
        if (is_prompt or not has_results) and MESSAGE_PREFIX not in text[:200]:
            yield Said("user", text, f"{number} {part.timestamp}")


def are_only_answers(messages: Sequence[ModelMessage]) -> bool:
    """As after nearly every turn. Beside a tool's result, no part is the user's."""
    return len(messages) == 1 and bool(messages[0].parts) and isinstance(messages[0].parts[0], ToolReturnPart)


def said_by_model(response: ModelResponse) -> Said:
    return Said("assistant", response.text or "", f"response {response.timestamp}")


def answered_ids(messages: Sequence[ModelMessage]) -> set[str]:
    return {part.tool_call_id for message in messages for part in message.parts if isinstance(part, ToolReturnPart)}


def fate_in(messages: Sequence[ModelMessage], id: str | None) -> Outcome | Answer | None:
    """What became of a call of the last turn that was deferred: its result, or a person's no."""
    for message in messages[last_response(messages) + 1 :]:
        for part in message.parts:
            if isinstance(part, RetryPromptPart) and part.tool_call_id == id:
                return Outcome(None, part.model_response())
            if isinstance(part, ToolReturnPart) and part.tool_call_id == id:
                if part.outcome == "denied":
                    return Answer(False, note=part.model_response_str())
                return Outcome(part.content, None if part.outcome == "success" else True)
    return None


def as_chat(messages: Sequence[ModelMessage], users_before: int) -> list[dict[str, Any]]:
    """The past, without the calls of the last response that have yet to run, or the user's latest messages."""
    chat: list[dict[str, Any]] = []
    last = last_response(messages)
    answered = answered_ids(messages[last + 1 :])
    notes: dict[str, Any] = {}  # on the response whose calls are being answered
    for position, message in enumerate(messages):
        if isinstance(message, ModelResponse):
            calls = [{"id": c.tool_call_id, "name": c.tool_name, "args": c.args} for c in message.tool_calls]
            calls = [call for call in calls if position < last or call["id"] in answered]
            chat.append({"role": "assistant", "content": message.text, "tool_calls": calls})
            notes = message.metadata or {}
        for part in message.parts:
            if isinstance(part, ToolReturnPart):
                content = NEVER_RAN if part.outcome == "denied" else part.content
                has_failed = part.outcome != "success" or _FAILED + part.tool_call_id in notes
                chat.append(
                    {"role": "tool", "tool_call_id": part.tool_call_id, "content": content, "is_error": has_failed}
                )
        if position < users_before:
            chat += [{"role": "user", "content": said.text} for said in said_by_user(message)]
    return chat


def mark_as_failed(messages: Sequence[ModelMessage], id: str | None) -> None:
    """A hook may yet turn an exception into a result, which a resumed run would take for a success."""
    _annotate(messages[last_response(messages)], f"{_FAILED}{id}", True)


def debt_in(messages: Sequence[ModelMessage]) -> Debt | None:
    return next((m.metadata[_DEBT] for m in reversed(messages) if m.metadata and _DEBT in m.metadata), None)


def record_debt(messages: Sequence[ModelMessage], debt: Debt | None) -> None:
    """On the last request, as `run_stream` hands out its own copy of the response."""
    if debt or debt_in(messages):
        _annotate(next(message for message in reversed(messages) if message.kind == "request"), _DEBT, debt)


def _annotate(message: ModelMessage, name: str, value: Any) -> None:
    message.metadata = {**(message.metadata or {}), name: value}
