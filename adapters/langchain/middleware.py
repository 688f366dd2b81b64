"""The guard as middleware for `create_agent`."""

from collections.abc import Awaitable, Callable, Iterable
from typing import Annotated, Any, NotRequired

from langchain.agents.middleware import AgentMiddleware, AgentState, ModelRequest, ModelResponse, hook_config
from langchain.agents.middleware.types import OmitFromInput
from langchain.agents.structured_output import AutoStrategy, ToolStrategy
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage, ToolMessage
from langchain_core.tools import BaseTool
from langgraph.prebuilt.tool_node import ToolCallRequest

from agentltl_guard.message_prefix import MESSAGE_PREFIX
from agentltl_guard.runtime.guard import Guard

from ..dialogue import SEND_BACKS, Debt, may_send_back, off_loop, try_to_finish
from ..execution import not_run
from ..toolbox import Toolbox, hosted_names
from .arguments import Signature
from .steps import Step
from .tools import Gate, running_in


class GuardState(AgentState[Any]):
    guard_debt: NotRequired[Annotated[Debt | None, OmitFromInput]]


class GuardMiddleware(AgentMiddleware[GuardState, Any, Any]):
    """The session is the thread or, without one, the invocation. What is left owed is the result's `guard_debt`."""

    state_schema = GuardState

    def __init__(
        self, guard: Guard, *, send_backs: int = SEND_BACKS, hide_tools: bool = False, explain_rules: bool = False
    ) -> None:
        self.guard, self.send_backs, self.hide_tools = guard, send_backs, hide_tools
        self._rules = guard.policy.describe() if explain_rules else ""
        self._toolbox = Toolbox(guard)
        self._gates: dict[str, Gate] = {}
        self._signatures: dict[str, Signature] = {}

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse[Any]]
    ) -> ModelResponse[Any]:
        return handler(self._before_model(request))

    async def awrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]]
    ) -> ModelResponse[Any]:
        return await handler(await off_loop(self.guard, self._before_model, request))

    def wrap_tool_call(self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Any]) -> Any:
        if request.tool is None:
            return self._unknown(request)
        step, request = self._before_tool(request, request.tool)
        with running_in(step, may_ask=True):
            return handler(request)

    async def awrap_tool_call(self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Any]) -> Any:
        if request.tool is None:
            return self._unknown(request)
        step, request = await off_loop(self.guard, self._before_tool, request, request.tool)
        with running_in(step, may_ask=True):
            return await handler(request)

    @hook_config(can_jump_to=["model"])
    def after_agent(self, state: GuardState, runtime: Any) -> dict[str, Any] | None:
        step = Step(self.guard, runtime, state["messages"], self._signatures)
        step.follow()
        answers = _answers_to_malformed(step.messages[-1]) if step.messages else []
        if step.is_nested:  # the agent that called this one has the last word
            return {"messages": answers} if answers else None
        if (answers or _ends_in_refusal(step.messages)) and may_send_back(step.turn, self.send_backs):
            return {"jump_to": "model", "messages": answers}
        goes_back, debt = try_to_finish(step.turn, self.send_backs)
        if goes_back and debt:
            return {"jump_to": "model", "messages": [*answers, HumanMessage(debt["message"])]}
        update = {"guard_debt": debt} if debt or state.get("guard_debt") else {}
        return (update | {"messages": answers} if answers else update) or None

    @hook_config(can_jump_to=["model"])
    async def aafter_agent(self, state: GuardState, runtime: Any) -> dict[str, Any] | None:
        return await off_loop(self.guard, self.after_agent, state, runtime)

    def _before_model(self, request: ModelRequest[Any]) -> ModelRequest[Any]:
        gates = {tool.name: self._gate(tool) for tool in request.tools if not isinstance(tool, dict)}
        hosted = [name for tool in request.tools if isinstance(tool, dict) for name in hosted_names(tool)]
        self._toolbox.check(gates, lambda gate: gate.signature.schema, hosted, _output_names(request.response_format))
        step = Step(self.guard, request.runtime, request.state["messages"], self._signatures)
        step.follow()
        if self.hide_tools:
            allowed = step.session.allowed_tools(gates)
            request = request.override(tools=[t for t in request.tools if isinstance(t, dict) or t.name in allowed])
        if self._rules:
            blocks: list[Any] = request.system_message.content_blocks if request.system_message else []
            request = request.override(system_message=SystemMessage([*blocks, {"type": "text", "text": self._rules}]))
        return request

    def _before_tool(self, request: ToolCallRequest, tool: BaseTool) -> tuple[Step, ToolCallRequest]:
        """Later middleware sees only guarded tools, so its retries and edits are judged too."""
        runtime = _changed(request.runtime, tools=[self._gate(each).guarded for each in request.runtime.tools])
        guarded = self._gate(tool).guarded
        step = Step(self.guard, runtime, request.state["messages"], self._signatures)
        step.reserve(request.tool_call["id"])
        return step, _changed(request, tool=guarded, runtime=runtime)

    def _gate(self, tool: BaseTool) -> Gate:
        gate = self._gates.get(tool.name)
        if gate is None or gate.given is not tool:
            gate = self._gates[tool.name] = Gate(self.guard, tool, self._signatures)
        return gate

    def _unknown(self, request: ToolCallRequest) -> ToolMessage:
        """Not passed on: later middleware could supply a tool that the guard has never seen."""
        names = ", ".join(tool.name for tool in request.runtime.tools)
        return _error(request.tool_call, f"There is no such tool. The tools are: {names}.")


def _changed(record: Any, **fields: Any) -> Any:
    """`dataclasses.replace` would cost as much as judging the call."""
    changed = object.__new__(type(record))
    vars(changed).update(vars(record), **fields)
    return changed


def _error(call: Any, reason: str) -> ToolMessage:
    message = not_run(call["name"] or "?", reason).message
    return ToolMessage(message, tool_call_id=call["id"] or "", name=call["name"], status="error")


def _answers_to_malformed(message: BaseMessage) -> list[BaseMessage]:
    """LangChain ends the run when no call of a turn could be parsed."""
    calls = message.invalid_tool_calls if isinstance(message, AIMessage) else []
    return [_error(call, "Its arguments are not valid JSON.") for call in calls]


def _ends_in_refusal(messages: Iterable[BaseMessage]) -> bool:
    """LangChain also ends the run after a `return_direct` tool that did not run."""
    for message in reversed(list(messages)):
        if not isinstance(message, ToolMessage):
            break
        if message.status == "error" and message.text.startswith(MESSAGE_PREFIX):
            return True
    return False


def _output_names(response_format: Any) -> list[str]:
    strategy = ToolStrategy(response_format.schema) if isinstance(response_format, AutoStrategy) else response_format
    return [spec.name for spec in strategy.schema_specs] if isinstance(strategy, ToolStrategy) else []
