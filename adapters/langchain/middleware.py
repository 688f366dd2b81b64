"""The guard as middleware for `create_agent`."""

from collections.abc import Awaitable, Callable, Sequence
from operator import is_
from typing import Annotated, Any, NotRequired, TypeVar

from langchain.agents.middleware import AgentMiddleware, AgentState, ModelRequest, ModelResponse, hook_config
from langchain.agents.middleware.types import OmitFromInput
from langchain.agents.structured_output import AutoStrategy, ToolStrategy
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage, ToolMessage
from langchain_core.tools import BaseTool
from langgraph.prebuilt.tool_node import ToolCallRequest

from agentltl_guard.integration import SEND_BACKS, Debt, cannot_run, hosted_names
from agentltl_guard.message_prefix import MESSAGE_PREFIX
from agentltl_guard.runtime.guard import Guard

from .gates import Gates, RunningIn
from .messages import ends_in_answer, said_in
from .steps import Step
from .subagents import SubagentWatch

T = TypeVar("T")


class GuardState(AgentState[Any]):
    guard_debt: NotRequired[Annotated[Debt | None, OmitFromInput]]


class GuardMiddleware(AgentMiddleware[GuardState, Any, Any]):
    """List it last: `create_agent(model, tools, middleware=[..., GuardMiddleware(guard)])`.

    The session is the thread or, without one, the invocation. What is left owed is the result's `guard_debt`.
    """

    state_schema = GuardState

    def __init__(
        self, guard: Guard, *, send_backs: int = SEND_BACKS, hide_tools: bool = False, explain_rules: bool = False
    ) -> None:
        self.guard, self.hide_tools, self.explain_rules = guard, hide_tools, explain_rules
        self._gates = Gates(guard, send_backs)
        self._integration = self._gates.integration
        self._request_type = _request_with_guarded_tool(self._gates)
        self._last_copied: tuple[list[BaseTool], list[BaseTool]] = [], []

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse[Any]]
    ) -> ModelResponse[Any]:
        return handler(self._before_model(request))

    async def awrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]]
    ) -> ModelResponse[Any]:
        return await handler(await self._integration.offload(self._before_model, request))

    def wrap_tool_call(self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Any]) -> Any:
        if request.tool is None:
            return handler(request) if self.guard.shadow else _no_such_tool(request)
        step, request = self._before_tool(request, request.tool, handler)
        with RunningIn(step, may_ask=True):
            return handler(request)

    async def awrap_tool_call(self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Any]) -> Any:
        if request.tool is None:
            return await handler(request) if self.guard.shadow else _no_such_tool(request)
        step, request = await self._integration.offload(self._before_tool, request, request.tool, handler)
        with RunningIn(step, may_ask=True):
            return await handler(request)

    @hook_config(can_jump_to=["model"])
    def after_agent(self, state: GuardState, runtime: Any) -> dict[str, Any] | None:
        step = self._step(runtime, state)
        last = step.messages[-1] if step.messages else None
        is_text = isinstance(last, AIMessage) and not last.tool_calls
        step.follow(-1 if is_text else None)
        answers = [] if self.guard.shadow else _answers_to_malformed(last)
        if (answers or _ends_in_refusal(step.messages)) and step.run.use_send_back():
            return {"jump_to": "model", "messages": answers}
        finish = step.run.finish(said_in(last, len(step.messages) - 1) if last and is_text else None)
        if finish.send_back is not None:
            return {"jump_to": "model", "messages": [*answers, HumanMessage(finish.send_back)]}
        update: dict[str, Any] = {"messages": answers} if answers else {}
        if finish.debt or state.get("guard_debt"):
            update["guard_debt"] = finish.debt
        return update or None

    @hook_config(can_jump_to=["model"])
    async def aafter_agent(self, state: GuardState, runtime: Any) -> dict[str, Any] | None:
        return await self._integration.offload(self.after_agent, state, runtime)

    def _step(self, runtime: Any, state: Any) -> Step:
        return Step(self._integration, runtime, state, self._gates.signatures)

    def _before_model(self, request: ModelRequest[Any]) -> ModelRequest[Any]:
        own = [tool for tool in request.tools if not isinstance(tool, dict)]
        hosted = [name for tool in request.tools if isinstance(tool, dict) for name in hosted_names(tool)]
        # Earlier middleware may have hidden tools from the model. Only a tool call shows all that the agent has.
        self._gates.declare(own, hosted=hosted, outputs=_output_names(request.response_format), are_all=False)
        # In the middle of the loop there is nothing to hear, and the next turn or the finish closes this one.
        if self.hide_tools or not ends_in_answer(request.state):
            step = self._step(request.runtime, request.state)
            step.follow()
        if self.hide_tools:
            allowed = step.run.allowed_tools(tool.name for tool in own)
            request = request.override(tools=[t for t in request.tools if isinstance(t, dict) or t.name in allowed])
        if self.explain_rules and (rules := self._integration.rules_text()):
            blocks: list[Any] = request.system_message.content_blocks if request.system_message else []
            request = request.override(system_message=SystemMessage([*blocks, {"type": "text", "text": rules}]))
        return request

    def _before_tool(self, request: ToolCallRequest, tool: BaseTool, handler: Any) -> tuple[Step, ToolCallRequest]:
        """Later middleware sees only guarded tools, so its retries and edits are judged too."""
        runtime = _changed(request.runtime, tools=self._guarded_copies(request.runtime.tools))
        guarded = self._gates.of(tool).guarded
        step = self._step(runtime, request.state)
        step.reserve(request.tool_call["id"])
        if getattr(handler, "__module__", None) == ToolCallRequest.__module__:  # it is the `ToolNode` itself
            return step, _changed(request, tool=guarded, runtime=runtime)
        # If later middleware builds a request of its own, only a callback learns of the tool in it.
        watch = SubagentWatch(self._integration, step.run.session, self._gates.signatures, step.run)
        runtime.config["callbacks"] = watch.added_to(runtime.config.get("callbacks"))
        return step, self._request_type(request.tool_call, guarded, request.state, runtime)

    def _guarded_copies(self, tools: list[BaseTool]) -> list[BaseTool]:
        """An agent shows the same tools with every call, so the last answer is kept."""
        given, copies = self._last_copied
        if len(tools) != len(given) or not all(map(is_, tools, given)):
            copies = self._gates.guarded(tools)
            self._last_copied = tools, copies
        return list(copies)


def _request_with_guarded_tool(gates: Gates) -> type[ToolCallRequest]:
    class GuardedRequest(ToolCallRequest):
        """Guards any tool that is put into it. `override` keeps the class."""

        def __setattr__(self, name: str, value: Any) -> None:
            is_tool = name == "tool" and value is not None
            super().__setattr__(name, gates.guarded_beside(value) if is_tool else value)

    return GuardedRequest


def _changed(record: T, **fields: Any) -> T:
    """`dataclasses.replace` would cost as much as judging the call."""
    changed = object.__new__(type(record))
    vars(changed).update(vars(record), **fields)
    return changed


def _error(call: Any, reason: str) -> ToolMessage:
    message = str(cannot_run(call["name"] or "?", reason))
    return ToolMessage(message, tool_call_id=call["id"] or "", name=call["name"], status="error")


def _no_such_tool(request: ToolCallRequest) -> ToolMessage:
    """The call is not passed on, since later middleware could supply a tool that the guard has never seen."""
    names = ", ".join(tool.name for tool in request.runtime.tools)
    return _error(request.tool_call, f"There is no such tool. The tools are: {names}.")


def _answers_to_malformed(message: BaseMessage | None) -> list[BaseMessage]:
    """LangChain ends the run when no call of a turn could be parsed."""
    calls = message.invalid_tool_calls if isinstance(message, AIMessage) else []
    return [_error(call, "Its arguments are not valid JSON.") for call in calls]


def _ends_in_refusal(messages: Sequence[BaseMessage]) -> bool:
    """LangChain also ends the run after a `return_direct` tool that did not run."""
    for message in reversed(messages):
        if not isinstance(message, ToolMessage):
            break
        if message.status == "error" and message.text.startswith(MESSAGE_PREFIX):
            return True
    return False


def _output_names(response_format: Any) -> list[str]:
    strategy = ToolStrategy(response_format.schema) if isinstance(response_format, AutoStrategy) else response_format
    return [spec.name for spec in strategy.schema_specs] if isinstance(strategy, ToolStrategy) else []
