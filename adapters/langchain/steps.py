"""Where a graph's run stands: its session, and the model turn that its messages end with."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from threading import Lock
from typing import Any
from weakref import WeakKeyDictionary

from langchain_core.messages import BaseMessage, HumanMessage, ToolMessage, convert_to_messages
from langchain_core.messages.tool import ToolCall
from langgraph.config import get_config
from langgraph.types import interrupt

from agentltl_guard.message_prefix import MESSAGE_PREFIX
from agentltl_guard.runtime.guard import Guard
from agentltl_guard.runtime.session import Session

from ..dialogue import calling_tool, hear, join, open_session
from ..turns import Outcome, Request, Turn
from .arguments import Signature

# The sessions of runs without a thread. LangGraph makes one stream writer for each invocation, so they go with it.
_invocations: WeakKeyDictionary[object, dict[Guard, Session]] = WeakKeyDictionary()
_opening = Lock()


class Step:
    def __init__(
        self, guard: Guard, runtime: Any, messages: Sequence[BaseMessage], tools: Mapping[str, Signature]
    ) -> None:
        self.tools = tools
        self.guard, self.info, self.passage = guard, runtime.execution_info, guard.passage.get()
        self.messages = messages
        self.session = open_session(guard) or self._own_session(runtime)
        self.is_nested = bool(calling_tool(self.session))
        self.turn = Turn(self.session, _lane(runtime) if self.info else "")

    def _own_session(self, runtime: Any) -> Session:
        if self.info is None:
            return self.guard.current_session("ToolNode")
        if self.info.thread_id not in (None, ""):
            return self.guard.session(str(self.info.thread_id))
        with _opening:
            sessions = _invocations.setdefault(runtime.stream_writer, {})
            return sessions.get(self.guard) or sessions.setdefault(self.guard, self.guard.session())

    def follow(self, end: int | None = None) -> bool:
        """Bring the session up to date with the messages before `end`. True if it has just joined the run."""
        messages = self.messages[:end]
        start = _last_turn(messages) + 1
        while start < len(messages) and messages[start].type == "tool":
            start += 1
        self.turn.close(partial(_outcome_of, messages))
        if self.is_nested:
            return False
        joined = join(self.turn, lambda: [m for m in messages[:start] if m.type != "human" or _is_users(m)], self._bind)
        latest = [(n, m) for n, m in enumerate(messages[start:], start) if m.type == "ai" or _is_users(m)]
        hear(self.turn, [(m.id or f"{n}", None if m.type == "ai" else str(m.text)) for n, m in latest])
        return joined

    def reserve(self, id: str | None) -> None:
        """The first call of the turn to get here reserves them all. The checkpoint is the same on resuming."""
        position = _last_turn(self.messages)
        calls = getattr(self.messages[position], "tool_calls", []) if position >= 0 else []
        answered = {m.tool_call_id for m in self.messages[position + 1 :] if isinstance(m, ToolMessage)}
        calls = [call for call in calls if call["id"] not in answered]
        is_listed = any(call["id"] == id for call in calls)
        with self.turn.lock:
            if self.info is None or not self.turn.is_reserved(self.info.checkpoint_id):
                joined = self.follow(position if is_listed else None)
                requests = list(filter(None, map(self.request_for, calls))) if is_listed else []
                self.turn.reserve(self.info.checkpoint_id if self.info else "", requests, inherited=joined)

    def request_for(self, call: ToolCall) -> Request | None:
        """None for a call that will get an error instead of running."""
        with suppress(KeyError, ValueError):
            return Request(call["id"], call["name"], self.tools[call["name"]].bind(call["args"]))
        return None

    def _bind(self, tool: str, arguments: Any) -> Any:
        return self.tools[tool].bind(arguments) if tool in self.tools else arguments

    def ask(self, request: Request) -> bool:
        """Pause for a person if a rule wants one. A resumed run must ask again to get the answer."""
        question = self.turn.question(request)
        if question is None or not get_config()["configurable"].get("__pregel_checkpointer"):
            return False
        self.turn.answer(request, _verdict(interrupt(question)) is True)
        return True

    def keep_refusals(self, requests: list[Request]) -> None:
        """A session rebuilt from the messages may see no reason to ask any more, but a person's no still holds."""
        if self.turn.is_inherited and self.info and self.guard.policy.machines_in("ask", "retry"):
            pad = get_config()["configurable"]["__pregel_scratchpad"]
            answers = [answer for answer in [*pad.resume, pad.get_null_resume(False)] if answer is not None]
            is_unexplained = len(answers) > sum(bool(self.turn.question(request)) for request in requests)
            for request in requests if is_unexplained and False in map(_verdict, answers) else ():
                self.turn.answer(request, False)


def _lane(runtime: Any) -> str:
    """Threads, invocations and subgraphs may all share one session, side by side."""
    info = runtime.execution_info
    return f"{info.thread_id or id(runtime.stream_writer)} {info.checkpoint_ns.rpartition('|')[0]}"


def _verdict(answer: Any) -> bool | None:
    """A person's yes or no: a boolean, or what `HumanInTheLoopMiddleware` takes."""
    match answer:
        case bool():
            return answer
        case {"decisions": [{"type": "approve" | "reject" as kind}]}:
            return bool(kind == "approve")
    return None


def messages_in(state: Any, key: str = "messages") -> Sequence[BaseMessage]:
    if not isinstance(state, list):
        state = (state.get(key) if isinstance(state, Mapping) else getattr(state, key, None)) or []
    return convert_to_messages(state)


def _is_users(message: BaseMessage) -> bool:
    """Not the guard's own message, nor a summary that middleware wrote."""
    is_inserted = "lc_source" in message.additional_kwargs
    return isinstance(message, HumanMessage) and not is_inserted and not message.text.startswith(MESSAGE_PREFIX)


def _last_turn(messages: Sequence[BaseMessage]) -> int:
    for position in range(len(messages) - 1, -1, -1):
        if messages[position].type != "tool" and getattr(messages[position], "tool_calls", None):
            return position
    return -1


def _outcome_of(messages: Sequence[BaseMessage], id: str) -> Outcome | None:
    answer = next((m for m in reversed(messages) if isinstance(m, ToolMessage) and m.tool_call_id == id), None)
    return None if answer is None or answer.text.startswith(MESSAGE_PREFIX) else outcome(answer)


def outcome(message: ToolMessage) -> Outcome:
    return message.content, (message.text or True) if message.status == "error" else None
