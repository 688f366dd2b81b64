"""Run the tool calls of a provider's reply. The OpenAI and Anthropic dispatchers only read and write its format."""

import asyncio
import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

from pydantic_core import to_json

from agentltl_guard.errors import GuardError
from agentltl_guard.runtime.decision import Decision, Refused
from agentltl_guard.runtime.guard import Guard
from agentltl_guard.runtime.session import Session

from .dialogue import SEND_BACKS, Debt, calling_tool, field, follow, off_loop, try_to_finish
from .execution import Execution, invalid, refusal_text
from .functions import Function
from .toolbox import Toolbox, hosted_names
from .turns import Turn

Message = dict[str, Any]
Functions = Mapping[str, Callable[..., Any]] | Iterable[Callable[..., Any]]


@dataclass
class ToolCall:
    id: str
    kind: str
    tool: str
    arguments: Any  # as the model gave them, and once reserved, as the function will get them
    decision: Decision | None = None
    answer: str = ""
    failed: bool = False


class Reply(NamedTuple):
    calls: list[ToolCall]
    hosted: list[str]  # tools that the provider ran, or asks to run
    goes_on: bool = False  # the model has paused rather than finished


class Answers(list[Message]):
    """The messages to send back. Once the agent is `done` there are none, and `debt` says what it still owes."""

    done = False
    debt: Debt | None = None
    refused: Sequence[Decision] = ()


class BaseDispatcher(ABC):
    def __init__(
        self, guard: Guard, functions: Functions, *, hosted: Iterable[Message] = (), send_backs: int = SEND_BACKS
    ) -> None:
        """`hosted` are the definitions of the tools that the provider runs itself, which no rule may name."""
        named = functions.items() if isinstance(functions, Mapping) else [(f.__name__, f) for f in functions]
        self.guard, self.send_backs, self.hosted = guard, send_backs, list(hosted)
        self.functions = {name: Function(name, function) for name, function in named}
        self._check = partial(Toolbox(guard).check, self.functions, lambda function: function.schema_by_name)
        self._check([name for definition in self.hosted for name in hosted_names(definition)])

    @abstractmethod
    def _read(self, reply: Any) -> Reply: ...

    @abstractmethod
    def _write(self, calls: list[ToolCall]) -> list[Message]: ...

    def dispatch(self, reply: Any, history: Sequence[Any] | str, *, session: Session | None = None) -> Answers:
        """`history` is what the model was sent. The guard reads the user's messages, and a resumed past, from it."""
        for function in self.functions.values():
            if function.is_async:
                raise function.needs_loop()
        turn = Turn(session or self.guard.current_session("dispatch"))
        calls, answers = self._open(turn, reply, history)
        try:
            for call in calls:
                with _Answering(call):
                    start = partial(self._function(call).run, call.arguments)
                    call.answer = _text(_claim(turn, call).run(start))
        finally:
            _release(turn, calls)
        return self._answered(calls) if calls else answers

    async def adispatch(self, reply: Any, history: Sequence[Any] | str, *, session: Session | None = None) -> Answers:
        """As `dispatch`, with the calls running side by side. Plain functions run in threads."""

        async def run(call: ToolCall) -> None:
            with _Answering(call):
                start = partial(self._function(call).arun, call.arguments)
                execution = await off_loop(self.guard, _claim, turn, call)
                call.answer = _text(await execution.arun(start))

        turn = Turn(session or self.guard.current_session("adispatch"))
        calls, answers = await off_loop(
            self.guard, self._open, turn, reply, history, abandon=lambda opened: _release(turn, opened[0])
        )
        try:
            await asyncio.gather(*map(run, calls))
        finally:
            await off_loop(self.guard, _release, turn, calls)
        return self._answered(calls) if calls else answers

    def _offered(self, session: Session | None) -> list[Function]:
        return [self.functions[name] for name in (session.allowed_tools(self.functions) if session else self.functions)]

    def _open(self, turn: Turn, reply: Any, history: Sequence[Any] | str) -> tuple[list[ToolCall], Answers]:
        calls, hosted, goes_on = self._read(reply)
        if hosted:
            self._check(hosted)
        is_nested, answers = bool(calling_tool(turn.session)), Answers()
        is_continued = turn.note("paused") and history and field(history[-1], "role") == "assistant"
        turn.note("paused", goes_on or None)
        if not (is_nested or is_continued):
            follow(turn, history, self._bind_past)
        if calls:
            self._reserve(turn.session, calls)
        elif not goes_on:
            goes_back, debt = (False, None) if is_nested else try_to_finish(turn, self.send_backs)
            if goes_back and debt:
                answers.append({"role": "user", "content": debt["message"]})
            else:
                answers.done, answers.debt = True, debt
        return calls, answers

    def _reserve(self, session: Session, calls: list[ToolCall]) -> None:
        for call in calls:
            try:
                if call.tool not in self.functions:
                    raise ValueError(f"There is no such tool. The tools are: {', '.join(self.functions)}.")
                call.arguments = self.functions[call.tool].bind(call.arguments)
            except ValueError as error:
                call.decision = invalid(call.tool, error)
        valid = [call for call in calls if call.decision is None]
        decisions = session.begin_turn([(call.tool, call.arguments) for call in valid], [call.id for call in valid])
        for call, decision in zip(valid, decisions, strict=True):
            call.decision = decision

    def _bind_past(self, tool: str, arguments: Any) -> Any:
        return self.functions[tool].bind(arguments) if tool in self.functions else arguments

    def _function(self, call: ToolCall) -> Function:
        if call.decision is not None and not call.decision.allowed:
            raise Refused(call.decision)
        return self.functions[call.tool]

    def _answered(self, calls: list[ToolCall]) -> Answers:
        answers = Answers(self._write(calls))
        answers.refused = [call.decision for call in calls if call.decision is not None and not call.decision.allowed]
        return answers


class _Answering(NamedTuple):
    """Turns what a call raises into its answer. A fault of the guard's own is for the application to see."""

    call: ToolCall

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, _: object) -> bool:
        call = self.call
        if isinstance(error, Refused) and error.decision.tool == call.tool:
            call.decision, call.answer = error.decision, str(error)
        elif isinstance(error, Refused) or (isinstance(error, Exception) and not isinstance(error, GuardError)):
            text = refusal_text(error, call.tool) if isinstance(error, Refused) else f"{type(error).__name__}: {error}"
            call.answer = json.dumps({"error": text})  # a history keeps no other flag
        else:
            return False
        call.failed = True
        return True


def _claim(turn: Turn, call: ToolCall) -> Execution:
    assert call.decision is not None
    held, call.decision = call.decision, None
    decision = turn.session.claim(held, call.arguments)
    if not decision.allowed:
        raise Refused(decision)
    return Execution(turn, decision)


def _release(turn: Turn, calls: list[ToolCall]) -> None:
    """Only an interrupted dispatch leaves calls that hold a place."""
    for call in calls:
        if call.decision is not None and call.decision.allowed:
            turn.session.release(call.decision)


def _text(result: Any) -> str:
    return result if isinstance(result, str) else to_json(result, fallback=str, bytes_mode="base64").decode()
