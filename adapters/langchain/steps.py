"""Where a graph's run stands: its session, and the model's turn that its messages end with."""

import weakref
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from langchain_core.messages import BaseMessage, ToolMessage

from agentltl_guard.integration import CUT_OFF, Integration, ToolCall

from . import interrupts
from .arguments import Signature
from .messages import after_last_answer, answer_to, as_past, last_turn, messages_in, said_in, was_cut_off
from .shell import working_directory


class Step:
    """One step of a graph, as a node or a hook sees it."""

    def __init__(
        self, integration: Integration, runtime: Any, state: Any, tools: Mapping[str, Signature], key: str = "messages"
    ) -> None:
        """`key` is where the `state` has its messages."""
        self.integration, self.tools, self.state, self.key = integration, tools, state, key
        self.messages: Sequence[BaseMessage] = messages_in(state, key)
        self._last_turn = last_turn(self.messages)
        self.caller = integration.calling_tool()
        self._info = info = runtime.execution_info
        if info is None:  # a node that is called outside any graph
            self.run, self._visit = integration.run(), object()
            return
        thread = None if info.thread_id in (None, "") else str(info.thread_id)
        # Without a thread the session is the invocation, for which LangGraph makes one stream writer.
        invocation = runtime.stream_writer
        self._visit = weakref.ref(invocation)
        # Threads, invocations and subgraphs may all share one session, side by side.
        agent = f"{thread or id(invocation)} {info.checkpoint_ns.rpartition('|')[0]}"
        self.run = integration.run(thread, context=runtime.context, owner=invocation, agent=agent)

    def follow(self, end: int | None = None) -> None:
        """Bring the session up to date with the messages before `end`."""
        messages = self.messages if end is None else self.messages[:end]
        start = after_last_answer(messages)
        self.run.close_turn(partial(answer_to, messages))
        self.run.catch_up(lambda: as_past(messages[:start]), self.bind, visit=self._visit)
        if start < len(messages):
            self.run.report(*filter(None, map(said_in, messages[start:], range(start, len(messages)))))

    def reserve(self, id: str | None) -> None:
        """The first call of the turn to get here reserves them all. The checkpoint is the same on resuming."""
        if self._info is None:
            self.run.reserve(self._open_turn(id), self.listed_call)
        else:
            self.run.reserve_once(self._info.checkpoint_id, partial(self._open_turn, id), self.listed_call)

    def _open_turn(self, id: str | None) -> list[Any]:
        """Report what has led to this turn, and return those of its calls that have no answer yet."""
        position = self._last_turn
        waiting = getattr(self.messages[position], "tool_calls", []) if position >= 0 else []
        if later := self.messages[position + 1 :]:
            answered = {message.tool_call_id for message in later if isinstance(message, ToolMessage)}
            waiting = [call for call in waiting if call["id"] not in answered]
        if id not in [call["id"] for call in waiting]:  # the call does not come from these messages
            self.follow()
            return []
        self.follow(position)
        if self.messages[position].content and (said := said_in(self.messages[position], position)):
            self.run.report(said)
        return waiting

    def listed_call(self, listed: Mapping[str, Any]) -> ToolCall:
        """From one of a message's `tool_calls`. Raises ValueError if it cannot run."""
        if listed["name"] not in self.tools:
            raise ValueError("There is no such tool.")
        return self.tool_call(listed["id"], self.tools[listed["name"]], listed["args"])

    def tool_call(self, id: str | None, signature: Signature, given: Any) -> ToolCall:
        """Raises ValueError if the call cannot run."""
        guard = self.integration.guard
        if self._last_turn >= 0 and was_cut_off(self.messages[self._last_turn]) and not guard.shadow:
            raise ValueError(CUT_OFF)
        name, arguments = signature.tool.name, signature.bind(given)
        if signature.is_persistent_shell and name in guard.policy.shell_tools:
            arguments = {**arguments, "cwd": working_directory(self.state)}
        return ToolCall(id, name, arguments)

    def bind(self, tool: str, arguments: Any) -> Any:
        return self.tools[tool].bind(arguments) if tool in self.tools else arguments

    def keep_declines(self, calls: Sequence[ToolCall]) -> None:
        """A session rebuilt from the messages may see no reason to ask any more, but a person's no still holds."""
        if self._info is None or not self.run.turn_is_inherited:
            return
        if self.integration.guard.policy.machines_in("ask", "retry"):
            questions = sum(self.run.approval_request(call) is not None for call in calls)
            if (answer := interrupts.unexplained_no(questions)) is not None:
                for call in calls:
                    self.run.answer(call, answer)
