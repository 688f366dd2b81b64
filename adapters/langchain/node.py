"""The guard in a graph of your own."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from langchain_core.runnables import RunnableConfig
from langchain_core.tools import BaseTool
from langgraph.prebuilt import ToolNode
from langgraph.prebuilt.tool_node import ToolCallRequest

from agentltl_guard.runtime.guard import Guard

from . import interrupts
from .gates import Gates, RunningIn
from .steps import Step


class GuardedToolNode(ToolNode):
    """A `ToolNode` that takes the same options: `graph.add_node("tools", GuardedToolNode(guard, tools))`.

    It asks about all the calls of a turn before any of them runs, since resuming repeats the whole node.
    """

    def __init__(self, guard: Guard, tools: Sequence[BaseTool | Callable[..., Any]], **options: Any) -> None:
        self._gates = Gates(guard)
        super().__init__(self._gates.guarded(tools), **options)

    # `ToolNode` has public hooks for single calls only, and these two are what sees a whole turn.

    def _func(self, input: Any, config: RunnableConfig, runtime: Any) -> Any:
        with self._before_calls(input, config, runtime):
            return super()._func(input, config, runtime)

    async def _afunc(self, input: Any, config: RunnableConfig, runtime: Any) -> Any:
        with await self._gates.integration.offload(self._before_calls, input, config, runtime):
            return await super()._afunc(input, config, runtime)

    # A `wrap_tool_call` may have put another tool into the request, and these two come after it.

    def _execute_tool_sync(self, request: ToolCallRequest, input_type: Any, config: RunnableConfig) -> Any:
        return super()._execute_tool_sync(self._with_guarded_tool(request), input_type, config)

    async def _execute_tool_async(self, request: ToolCallRequest, input_type: Any, config: RunnableConfig) -> Any:
        return await super()._execute_tool_async(self._with_guarded_tool(request), input_type, config)

    def _with_guarded_tool(self, request: ToolCallRequest) -> ToolCallRequest:
        guarded = request.tool and self._gates.guarded_beside(request.tool)
        return request if guarded is request.tool else replace(request, tool=guarded)

    def _before_calls(self, input: Any, config: RunnableConfig, runtime: Any) -> RunningIn:
        listed, _ = self._parse_input(input)
        gates, state = self._gates, self._extract_state(input, config)
        step = Step(gates.integration, runtime, state, gates.signatures, self._messages_key)
        step.reserve(listed[0]["id"] if listed else None)
        if step.run.has_asked or step.run.turn_is_inherited:
            calls = []
            for each in listed:
                with suppress(ValueError):
                    calls.append(step.listed_call(each))
            step.keep_declines(calls)
            for call in calls:
                request = step.run.approval_request(call)
                if request is not None and (answer := interrupts.ask(request)) is not None:
                    step.run.answer(call, answer)
        return RunningIn(step, may_ask=False)
