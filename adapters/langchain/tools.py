"""Copies of tools that are judged as they run, below any middleware that retries or edits a call."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from contextvars import ContextVar
from functools import partial
from types import MappingProxyType
from typing import Any, NamedTuple

from langchain_core.messages import ToolMessage, convert_to_messages
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import BaseTool
from langchain_core.tools import tool as as_tool
from langgraph.errors import GraphInterrupt, ParentCommand
from langgraph.prebuilt import ToolNode
from langgraph.types import Command

from agentltl_guard.runtime.decision import Decision, Refused
from agentltl_guard.runtime.guard import Guard

from ..dialogue import off_loop, open_session
from ..execution import Execution, invalid, refusal_text
from ..toolbox import Toolbox
from ..turns import Outcome, Request, Turn
from .arguments import Signature
from .steps import Step, messages_in, outcome


class _Place(NamedTuple):
    step: Step
    may_ask: bool  # whether the call has its graph task, and so the task's interrupts, to itself


_places: ContextVar[Mapping[Guard, _Place]] = ContextVar("agentltl_guard_places", default=MappingProxyType({}))


@contextmanager
def running_in(step: Step, may_ask: bool) -> Iterator[None]:
    token = _places.set({**_places.get(), step.guard: _Place(step, may_ask)})
    try:
        yield
    finally:
        _places.reset(token)


class Gate:
    """Stands in for the `run` and `arun` of one tool, which every other way to call it goes through."""

    def __init__(self, guard: Guard, tool: BaseTool, siblings: dict[str, Signature]) -> None:
        """`siblings` are the tools that can share a turn. This one is added to them."""
        self.guard: Guard = guard
        earlier = getattr(tool.run, "__self__", None)
        self.tool: BaseTool = earlier.tool if isinstance(earlier, Gate) and earlier.guard is guard else tool
        self.given, self.siblings, self.signature = tool, siblings, Signature(self.tool)
        siblings[tool.name] = self.signature
        self.guarded = self.tool.model_copy(update={"run": self.run, "arun": self.arun})

    def run(self, tool_input: Any, *args: Any, **options: Any) -> Any:
        id = options.get("tool_call_id")
        try:
            execution = self._admit(tool_input, id, options.get("config") or {})
            return _raised(execution.run(partial(_handing_over, self.tool.run, tool_input, *args, **options)))
        except Refused as refused:
            return self._answer(refused, id)

    async def arun(self, tool_input: Any, *args: Any, **options: Any) -> Any:
        async def start() -> Any:
            try:
                return await self.tool.arun(tool_input, *args, **options)
            except ParentCommand as handover:
                return handover

        id = options.get("tool_call_id")
        try:
            execution = await off_loop(self.guard, self._admit, tool_input, id, options.get("config") or {})
            return _raised(await execution.arun(start))
        except Refused as refused:
            return self._answer(refused, id)

    def _admit(self, given: Any, id: str | None, config: Mapping[str, Any]) -> Execution:
        try:
            request = Request(id, self.tool.name, self.signature.bind(given))
        except ValueError as error:
            raise Refused(invalid(self.tool.name, error)) from None
        turn, decision = self._judge(request, config)
        if not decision.allowed:
            raise Refused(decision)
        return Execution(turn, decision, partial(_outcome, id), (GraphInterrupt,))

    def _judge(self, request: Request, config: Mapping[str, Any]) -> tuple[Turn, Decision]:
        place, passage = _places.get().get(self.guard), self.guard.passage.get()
        if place is None or place.step.passage is not passage:  # the second: one tool's body calls another tool
            place = self._find_place(request, config.get("configurable", {})) if passage is None else None
        if place is None:
            thread = config.get("configurable", {}).get("thread_id")
            is_threaded = thread not in (None, "") and open_session(self.guard) is None
            session = self.guard.session(str(thread)) if is_threaded else self.guard.current_session(request.tool)
            return Turn(session, "alone"), session.begin(*request[1:], call_id=request.id, hold=True)
        step = place.step
        if place.may_ask:
            step.keep_refusals([request])
        decision = step.turn.admit(request)
        if place.may_ask and step.ask(request) and decision.action == "ask":
            decision = step.turn.admit(request)
        return step.turn, decision

    def _find_place(self, request: Request, settings: Mapping[str, Any]) -> _Place | None:
        """A guarded tool in a node that knows nothing of the guard reads the graph's messages for itself."""
        if "__pregel_read" not in settings:
            return None
        messages: Sequence[Any] = []
        with suppress(KeyError):
            messages = messages_in(settings["__pregel_read"](["messages"]))
        step = Step(self.guard, settings["__pregel_runtime"], messages, self.siblings)
        step.reserve(request.id)
        return _Place(step, may_ask=False)

    def _answer(self, refused: Refused, id: str | None) -> ToolMessage:
        if id is None:
            raise refused
        return ToolMessage(refusal_text(refused, self.tool.name), tool_call_id=id, name=self.tool.name, status="error")


def _handing_over(run: Callable[..., Any], *args: Any, **options: Any) -> Any:
    """A tool that sends the parent graph elsewhere does so by raising, but has not failed."""
    try:
        return run(*args, **options)
    except ParentCommand as handover:
        return handover


def _raised(result: Any) -> Any:
    if isinstance(result, ParentCommand):
        raise result
    return result


def _outcome(id: str | None, result: Any) -> Outcome:
    """A tool may answer with a message, with a `Command` that holds one, or with a list of those."""
    for each in result if isinstance(result, list) else [result]:
        updates = each.update if isinstance(each, Command) else [each] if isinstance(each, ToolMessage) else []
        for update in updates.values() if isinstance(updates, dict) else [updates]:
            for message in update if isinstance(update, list) else [update]:
                if isinstance(message, dict) and message.get("role") == "tool":
                    message = convert_to_messages([message])[0]
                if isinstance(message, ToolMessage) and id in (None, message.tool_call_id):
                    return outcome(message)
    return None if isinstance(result, Command | ParentCommand) else result, None


def _guarded(
    guard: Guard, tools: Iterable[BaseTool | Callable[..., Any]], signatures: dict[str, Signature]
) -> list[BaseTool]:
    gates = [Gate(guard, each if isinstance(each, BaseTool) else as_tool(each), signatures) for each in tools]
    Toolbox(guard).check(signatures, lambda signature: signature.schema)
    return [gate.guarded for gate in gates]


def guard_tools(guard: Guard, tools: Iterable[BaseTool | Callable[..., Any]]) -> list[BaseTool]:
    """Guarded copies of the tools. A refused tool call is answered with an error; a bare call raises `Refused`."""
    return _guarded(guard, tools, {})


class GuardedToolNode(ToolNode):
    """A `ToolNode` that takes the same options. It asks before any call runs, as resuming repeats the whole node."""

    def __init__(self, guard: Guard, tools: Sequence[BaseTool | Callable[..., Any]], **options: Any) -> None:
        self._guard, self._signatures = guard, dict[str, Signature]()
        super().__init__(_guarded(guard, tools, self._signatures), **options)

    def _func(self, input: Any, config: RunnableConfig, runtime: Any) -> Any:
        with self._enter(input, config, runtime):
            return super()._func(input, config, runtime)

    async def _afunc(self, input: Any, config: RunnableConfig, runtime: Any) -> Any:
        with await off_loop(self._guard, self._enter, input, config, runtime):
            return await super()._afunc(input, config, runtime)

    def _enter(self, input: Any, config: RunnableConfig, runtime: Any) -> AbstractContextManager[None]:
        calls, _ = self._parse_input(input)
        messages = messages_in(self._extract_state(input, config), self._messages_key)
        step = Step(self._guard, runtime, messages, self._signatures)
        step.reserve(calls[0]["id"] if calls else None)
        requests = list(filter(None, map(step.request_for, calls)))
        step.keep_refusals(requests)
        for request in requests:
            step.ask(request)
        return running_in(step, may_ask=False)
