"""Copies of tools that are judged as they run, below any middleware that retries or edits a call."""

import asyncio
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from contextvars import ContextVar
from types import MappingProxyType
from typing import Any, NamedTuple

from langchain_core.messages import ToolMessage
from langchain_core.tools import BaseTool
from langchain_core.tools import tool as as_tool
from langgraph.errors import GraphInterrupt, ParentCommand
from langgraph.runtime import get_runtime

from agentltl_guard.integration import SEND_BACKS, Execution, Integration, ToolCall, cannot_run, refusal_text
from agentltl_guard.runtime.decision import Refused
from agentltl_guard.runtime.guard import Guard

from . import interrupts
from .arguments import Signature
from .messages import marked_as_tools
from .results import Attempt, noting_results
from .shell import exclusive_use
from .steps import Step
from .subagents import SubagentWatch


class Place(NamedTuple):
    """The step of a graph that the present code runs in."""

    step: Step
    may_ask: bool  # whether the call has its graph task, and so the task's interrupts, to itself


_places: ContextVar[Mapping[Guard, Place]] = ContextVar("agentltl_guard_places", default=MappingProxyType({}))


class RunningIn:
    """A `with` block in which gates know their place."""

    def __init__(self, step: Step, *, may_ask: bool) -> None:
        self._place = Place(step, may_ask)

    def __enter__(self) -> None:
        self._token = _places.set({**_places.get(), self._place.step.integration.guard: self._place})

    def __exit__(self, *error: object) -> None:
        _places.reset(self._token)


class Gates:
    """The gates of the tools that can share a turn."""

    def __init__(self, guard: Guard, send_backs: int = SEND_BACKS) -> None:
        self.integration = Integration(guard, send_backs=send_backs, layer="langchain")
        self.signatures: dict[str, Signature] = {}
        self._gates: dict[str, Gate] = {}

    def of(self, tool: BaseTool) -> "Gate":
        gate = self._gates.get(tool.name)
        if gate is None or gate.given is not tool:
            gate = self._gates[tool.name] = Gate(self.integration, tool, self.signatures)
            self.signatures[tool.name] = gate.signature
        return gate

    def guarded_beside(self, tool: BaseTool) -> BaseTool:
        """A tool that need not be one of the agent's, and does not replace the one with its name."""
        known = self._gates.get(tool.name)
        is_known = known is not None and known.guarded is tool
        return tool if is_known else Gate(self.integration, tool, self.signatures).guarded

    def declare(self, tools: Iterable[BaseTool], **options: Any) -> None:
        """Check the rules against these tools."""
        signatures = {tool.name: self.of(tool).signature for tool in tools}
        self.integration.declare_tools(signatures, _schema, is_read_only=_is_read_only, **options)

    def guarded(self, tools: Iterable[BaseTool | Callable[..., Any]]) -> list[BaseTool]:
        listed = [each if isinstance(each, BaseTool) else as_tool(each) for each in tools]
        self.declare(listed)
        return [self.of(tool).guarded for tool in listed]


def _schema(signature: Signature) -> dict[str, Any]:
    return signature.schema


def _is_read_only(signature: Signature) -> bool:
    return signature.is_read_only


class Gate:
    """Stands in for the `run` and `arun` of one tool, which every other way to call it goes through."""

    def __init__(self, integration: Integration, tool: BaseTool, siblings: Mapping[str, Signature]) -> None:
        self.integration: Integration = integration
        self.given, self.siblings = tool, siblings
        earlier = getattr(tool.run, "__self__", None)
        is_guarded = isinstance(earlier, Gate) and earlier.integration.guard is integration.guard
        self.tool: BaseTool = earlier.tool if is_guarded else tool  # type: ignore[union-attr]
        self.signature = Signature(self.tool)
        self._noting = noting_results(self.tool)
        self.guarded = self.tool.model_copy(update={"run": self.run, "arun": self.arun})

    def run(self, tool_input: Any, *args: Any, **options: Any) -> Any:
        place = self._place(options)
        if not (self.signature.is_persistent_shell and place):
            return self._run(place, tool_input, args, options)
        with exclusive_use(place.step.state):
            return self._run(place, tool_input, args, options)

    def _run(self, place: Place | None, tool_input: Any, args: Any, options: dict[str, Any]) -> Any:
        attempt = Attempt(options.get("tool_call_id"))

        def start() -> Any:
            try:
                with attempt:
                    return self._noting.run(tool_input, *args, **options)
            except ParentCommand as handover:  # it sends the parent graph elsewhere by raising, but has not failed
                return handover

        try:
            execution = self._admit(place, tool_input, options)
            tool_input = self._prepare(execution, tool_input, options)
            result = execution.run(start, read=attempt.outcome, pauses=(GraphInterrupt,))
        except Refused as refused:
            return start() if self._is_left_to_langchain(refused) else self._refusal(refused, options)
        return _passed_on(attempt.for_model(result, execution), place)

    async def arun(self, tool_input: Any, *args: Any, **options: Any) -> Any:
        if self.signature.is_persistent_shell:  # it blocks in any case, and so does waiting for the shell
            return await asyncio.to_thread(self.run, tool_input, *args, **options)
        attempt, offload = Attempt(options.get("tool_call_id")), self.integration.offload

        async def start() -> Any:
            try:
                with attempt:
                    return await self._noting.arun(tool_input, *args, **options)
            except ParentCommand as handover:
                return handover

        place = self._announced_place() or await offload(self._place, options)
        try:
            execution = await offload(self._admit, place, tool_input, options)
            tool_input = self._prepare(execution, tool_input, options)
            result = await execution.arun(start, read=attempt.outcome, pauses=(GraphInterrupt,))
        except Refused as refused:
            return await start() if self._is_left_to_langchain(refused) else self._refusal(refused, options)
        return _passed_on(attempt.for_model(result, execution), place)

    def _announced_place(self) -> Place | None:
        place = _places.get().get(self.integration.guard)
        # If a guarded call has begun since, it is that tool's own code that calls this one.
        return place if place is not None and place.step.caller == self.integration.calling_tool() else None

    def _place(self, options: Mapping[str, Any]) -> Place | None:
        """A guarded tool in a node that knows nothing of the guard reads the graph's messages for itself."""
        if (place := self._announced_place()) is not None:
            return place
        read_state = _settings(options).get("__pregel_read")  # LangGraph has no public way to the state from a tool
        if read_state is None or self.integration.calling_tool():
            return None
        state = {}
        with suppress(KeyError):
            state = read_state(["messages"])
        step = Step(self.integration, get_runtime(), state, self.siblings)
        step.reserve(options.get("tool_call_id"))
        return Place(step, may_ask=False)

    def _admit(self, place: Place | None, given: Any, options: Mapping[str, Any]) -> Execution:
        id, name = options.get("tool_call_id"), self.tool.name
        try:
            if place is None:
                call = ToolCall(id, name, self.signature.bind(given))
            else:
                call = place.step.tool_call(id, self.signature, given)
        except ValueError as error:
            raise cannot_run(name, error) from None
        if place is None:
            thread = _settings(options).get("thread_id")
            run = self.integration.run(None if thread is None else str(thread), can_pause=False)
            return run.admit(call, bind=self._bind)
        if place.may_ask:
            place.step.keep_declines([call])
        return place.step.run.admit(call, ask=interrupts.ask if place.may_ask else None, bind=self._bind)

    def _bind(self, tool: str, given: Any) -> Any:
        return self.signature.bind(given)

    def _prepare(self, execution: Execution, tool_input: Any, options: dict[str, Any]) -> Any:
        """Have the `options` watch for sub-agents, and return the input to run the tool with."""
        watch = SubagentWatch(self.integration, execution.session, self.siblings)
        options["callbacks"] = watch.added_to(options.get("callbacks"))
        return tool_input if execution.edited is None else self.signature.with_edit(tool_input, execution.edited)

    def _is_left_to_langchain(self, refused: Refused) -> bool:
        """In shadow, invalid arguments are answered as they would be without the guard."""
        return self.integration.guard.shadow and refused.decision.obstacle == "invalid"

    def _refusal(self, refused: Refused, options: Mapping[str, Any]) -> ToolMessage:
        if (id := options.get("tool_call_id")) is None:
            raise refused
        return ToolMessage(refusal_text(refused, self.tool.name), tool_call_id=id, name=self.tool.name, status="error")


def _settings(options: Mapping[str, Any]) -> Mapping[str, Any]:
    settings: Mapping[str, Any] = (options.get("config") or {}).get("configurable", {})
    return settings


def _passed_on(result: Any, place: Place | None) -> Any:
    if place is not None and not isinstance(result, ToolMessage):
        result = marked_as_tools(result, place.step.key, {message.id for message in place.step.messages})
    if isinstance(result, ParentCommand):
        raise result
    return result


def guard_tools(guard: Guard, tools: Iterable[BaseTool | Callable[..., Any]]) -> list[BaseTool]:
    """Guarded copies of the tools, for use anywhere: `ToolNode(guard_tools(guard, tools))`.

    A refused tool call is answered with an error. A call with bare arguments raises `Refused`.
    """
    return Gates(guard).guarded(tools)
