"""Histories in a provider's own format: OpenAI's messages and items, and Anthropic's messages."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from agentltl_guard.integration import AgentRun, Said
from agentltl_guard.traces.readers.messages import History
from agentltl_guard.values import plain

Rewrite = Callable[[list[Any]], list[Any]]


def fields(value: Any) -> Mapping[str, Any]:
    """Those of a dict or of an SDK's object, which is slow to say that it lacks an attribute."""
    if isinstance(value, dict):
        return value
    own, extra = getattr(value, "__dict__", {}), getattr(value, "__pydantic_extra__", None)
    return own | extra if extra else own


def field(value: Any, name: str) -> Any:
    return fields(value).get(name)


def text_of(content: Any) -> str:
    """What a model said in a message's `content`."""
    if not isinstance(content, list):
        return content if isinstance(content, str) else ""
    return "\n".join(field(block, "text") for block in content if field(block, "type") in ("text", "output_text"))


def text_of_items(items: Sequence[Any]) -> str:
    """What a model said in the `output` of a response."""
    return "\n".join(text_of(field(item, "content")) for item in items if field(item, "type") == "message")


def follow(run: AgentRun, history: Sequence[Any] | str, bind: Callable[[str, Any], Any], rewrite: Rewrite) -> None:
    """Bring the run up to date with a history that the model is about to answer, or has just answered."""
    items = [{"role": "user", "content": history}] if isinstance(history, str) else history
    if ends_in_answer(items):  # as after nearly every turn
        if not run.has_run(_answered_id(fields(items[-1]))):
            run.catch_up(lambda: rewrite(_readable(items)), bind, visit=object())
        return
    start, end = _latest_input(items)
    latest = [plain(item) for item in items[start:end] if field(item, "role") == "user"]

    def past() -> list[Any]:
        # Anthropic's tool results arrive in the user's messages too, and they belong to the past.
        results = [{"role": "user", "content": blocks} for item in latest if (blocks := _tool_results(item))]
        return rewrite([*_readable(items[:start]), *results])

    run.catch_up(past, bind, visit=object())
    texts = [History().user(item, None) for item in latest if not _holds_only_results(item)]
    run.report(*[Said("user", text) for text in texts if text is not None])


def _readable(items: Sequence[Any]) -> list[Any]:
    """Without the items that are no message, call or output. Providers keep adding new kinds of those."""
    return [plain(item) for item in items if field(item, "role") or _may_be_a_call(field(item, "type"))]


def _may_be_a_call(kind: str | None) -> bool:
    return kind is None or kind == "message" or kind.endswith(("_call", "_call_output", "tool_search_output"))


def ends_in_answer(items: Sequence[Any]) -> bool:
    """Whether nothing has been added since the last call was answered."""
    return bool(items) and (_is_answer(items[-1]) or _holds_only_results(fields(items[-1])))


def _answered_id(answer: Mapping[str, Any]) -> Any:
    """The id of the last call that this answers."""
    if id := answer.get("tool_call_id") or answer.get("call_id"):
        return id
    results = _tool_results(answer)
    return field(results[-1], "tool_use_id") if results else None


def _latest_input(items: Sequence[Any]) -> tuple[int, int]:
    """Where what was added since the model's last turn starts and ends."""
    end = len(items)
    # The caller may already have appended the reply.
    while end and field(items[end - 1], "role") != "user" and not _is_answer(items[end - 1]):
        end -= 1
    start = end
    while start and not _is_the_models(items[start - 1]) and not _is_answer(items[start - 1]):
        start -= 1
    return start, end


def _is_the_models(item: Any) -> bool:
    return field(item, "role") == "assistant" or (field(item, "type") or "").endswith("_call")


def _is_answer(item: Any) -> bool:
    """Whether the application wrote this to answer a call. The provider writes the outputs of its own tools."""
    item = fields(item)
    return item.get("role") in ("tool", "function") or item.get("type") in _ANSWERS


_ANSWERS = frozenset(
    [f"{kind}_call_output" for kind in ("function", "custom_tool", "shell", "local_shell", "apply_patch", "computer")]
    + ["mcp_approval_response"]
)


def _tool_results(message: Mapping[str, Any]) -> list[Any]:
    content = message.get("content")
    return [block for block in content if field(block, "type") == "tool_result"] if isinstance(content, list) else []


def _holds_only_results(message: Mapping[str, Any]) -> bool:
    results = _tool_results(message)
    return bool(results) and len(results) == len(message["content"])
