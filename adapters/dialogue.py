"""What surrounds the turns: finding the session, its past, the user's messages, and the agent's attempts to finish."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypedDict, TypeVar

from agentltl_guard.errors import StoreError
from agentltl_guard.logic.values import plain
from agentltl_guard.runtime.guard import Guard
from agentltl_guard.runtime.session import Session
from agentltl_guard.runtime.waiting import in_thread
from agentltl_guard.stores.backend import CANNOT_DECIDE
from agentltl_guard.traces.readers.messages import History

from .execution import Execution
from .turns import Turn

R = TypeVar("R")
Bind = Callable[[str, Any], Any]  # a tool's arguments as it gets them; raises ValueError if it could not run
SEND_BACKS = 3


class Debt(TypedDict):
    """What was still owed when the agent handed back to the user."""

    rules: list[str]
    message: str


def _hand_back(outcome: object) -> None:
    if isinstance(outcome, Execution):
        outcome.turn.session.release(outcome.passage.decision)


async def off_loop(guard: Guard, work: Callable[..., R], *args: Any, abandon: Callable[[R], None] = _hand_back) -> R:
    """`session.offload`, for work that may have yet to find its session. A cancelled caller's call is handed back."""
    if not guard.may_wait:
        return work(*args)
    return await in_thread(partial(work, *args), abandon, may_wait_long=guard.approver is not None)


def field(value: Any, name: str) -> Any:
    """Of an SDK's object or of a dict."""
    if isinstance(value, dict):
        return value.get(name)
    extra = getattr(value, "__pydantic_extra__", None)  # a pydantic model is slow to say that it lacks an attribute
    return getattr(value, name, None) if extra is None else vars(value).get(name, extra.get(name))


def open_session(guard: Guard) -> Session | None:
    """That of the enclosing `with` block, or of the guarded tool call that started this agent."""
    return guard.current_session() if guard.current.get() or guard.passage.get() else None


def calling_tool(session: Session) -> str:
    """Names the guarded call that this agent runs inside, if any. Its prompt is then a model's text, not the user's."""
    passage = session.guard.passage.get()
    return str(passage.decision.call) if passage is not None and passage.session is session else ""


def join(turn: Turn, past: Callable[[], Sequence[Any]], bind: Bind) -> bool:
    """The first time that an adapter meets a session, and only then, record the history it is resumed from."""
    with turn.lock:
        if turn.note("joined"):
            return False
        if messages := past():
            from agentltl_guard.traces.playback import catch_up

            catch_up(turn.session, messages, bind)
        turn.note("joined", True)
        return True


def hear(turn: Turn, said: Sequence[tuple[str | None, str | None]]) -> None:
    """Report the user's latest messages, as (key, text), after the last key heard. No text only marks the place."""
    if not said:
        return
    with turn.lock:
        keys = [key for key, _ in said]
        heard = turn.note("heard")
        for key, text in said[keys.index(heard) + 1 if heard and heard in keys else 0 :]:
            if text is not None:
                turn.close_all()  # a run that was paused will not be resumed now
                reason = turn.session.observe("user", {"text": text}).reason
                if reason.startswith(CANNOT_DECIDE):  # to go on without it could keep alive what it revokes
                    raise StoreError(f"The user's message was not recorded. {reason}")
                turn.note("sent_back", None)
            turn.note("heard", key)


def follow(turn: Turn, history: Sequence[Any] | str, bind: Bind, tidy: Callable[[list[Any]], list[Any]] = list) -> None:
    """For a history in a provider's format that the model is about to answer, or has just answered."""
    items = [{"role": "user", "content": history}] if isinstance(history, str) else history
    end = len(items)
    while end and _is_the_models(items[end - 1]):  # the reply itself, if the caller has already appended it
        end -= 1
    start = end
    while start and field(items[start - 1], "role") in ("user", "system", "developer"):
        start -= 1
    latest = [plain(item) for item in items[start:end] if field(item, "role") == "user"]
    # Anthropic's tool results arrive in the user's messages too, and they belong to the past.
    results = [{"role": "user", "content": blocks} for item in latest if (blocks := _tool_results(item))]
    join(turn, lambda: tidy([*items[:start], *results]), bind)
    hear(turn, [(None, text) for item in latest if (text := History().user(item, None)) is not None])


def _is_the_models(item: Any) -> bool:
    kind = field(item, "type") or ""
    return field(item, "role") == "assistant" or kind == "reasoning" or kind.endswith("_call")


def _tool_results(message: dict[str, Any]) -> list[Any]:
    content = message.get("content")
    return [block for block in content if field(block, "type") == "tool_result"] if isinstance(content, list) else []


def try_to_finish(turn: Turn, send_backs: int) -> tuple[bool, Debt | None]:
    """Whether the agent must go on instead of handing back to the user, and what it owes. The session stays open."""
    with turn.lock:
        turn.close()
        decision = turn.session.end_turn()
        goes_back = not decision.allowed and may_send_back(turn, send_backs)
        if not goes_back:
            turn.note("sent_back", None)
        rules = [violation.rule for violation in decision.violations]
        return goes_back, Debt(rules=rules, message=decision.message) if rules or not decision.allowed else None


def may_send_back(turn: Turn, send_backs: int) -> bool:
    """Uses up one of the `send_backs` that the agent has for each message from the user."""
    used: int = turn.note("sent_back") or 0
    turn.note("sent_back", used + 1)
    return used < send_backs
