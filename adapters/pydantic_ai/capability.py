"""The capability, which follows the conversation, and its toolset, which judges each call."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import KW_ONLY, dataclass, replace
from functools import partial
from typing import Any

from pydantic_ai import DeferredToolRequests, RunContext
from pydantic_ai.capabilities import AbstractCapability, CapabilityOrdering
from pydantic_ai.exceptions import ApprovalRequired, CallDeferred, ToolFailed
from pydantic_ai.messages import ModelResponse, ToolCallPart, ToolReturn
from pydantic_ai.models import ModelRequestContext
from pydantic_ai.toolsets import AbstractToolset, ToolsetTool, WrapperToolset
from pydantic_graph import End

from agentltl_guard.integration import (
    CUT_OFF,
    SEND_BACKS,
    AgentRun,
    Answer,
    ApprovalRequest,
    Debt,
    Execution,
    Integration,
    Outcome,
    ToolCall,
    cannot_run,
    refusal_text,
)
from agentltl_guard.runtime.decision import Refused
from agentltl_guard.runtime.guard import Guard

from . import arguments, messages

Context = RunContext[Any]
_UNNAMED = "unnamed-"


def debt_of(result: Any) -> Debt | None:
    """What the agent still owed when it last finished."""
    return messages.debt_in(result.all_messages())


class _Runs:
    """Finds the guard's side of each run that is under way, once."""

    def __init__(self, integration: Integration) -> None:
        self._integration = integration
        self._kept: dict[tuple[str | None, str | None], AgentRun | None] = {}

    @contextmanager
    def keeping(self, ctx: Context) -> Iterator[None]:
        key = ctx.conversation_id, ctx.run_id
        self._kept[key] = None
        try:
            yield
        finally:
            self._kept.pop(key, None)

    def of(self, ctx: Context) -> AgentRun:
        key = ctx.conversation_id, ctx.run_id
        run = self._kept.get(key)
        if run is None:
            agent = f"{ctx.conversation_id} {self._integration.calling_tool()}"
            run = self._integration.run(ctx.conversation_id, context=ctx.deps, agent=agent)
            if key in self._kept:
                self._kept[key] = run
        return run


@dataclass
class GuardCapability(AbstractCapability[Any]):
    """Add it to an agent: `Agent(model, tools=tools, capabilities=[GuardCapability(guard)])`.

    The session is the `conversation_id`. Without a store, that of an unnamed conversation ends with the run.
    """

    guard: Guard
    _: KW_ONLY
    send_backs: int = SEND_BACKS
    hide_tools: bool = False
    explain_rules: bool = False

    def __post_init__(self) -> None:
        self._integration = Integration(self.guard, send_backs=self.send_backs)
        self._runs = _Runs(self._integration)

    def get_ordering(self) -> CapabilityOrdering:
        return CapabilityOrdering(position="innermost")

    def get_instructions(self) -> Any:
        """A function, so that the text follows `guard.reload`."""
        return self._instructions if self.explain_rules else None

    async def _instructions(self) -> str:
        return self._integration.rules_text()

    def get_default_conversation_id(self, run_id: str) -> str:
        return _UNNAMED + run_id

    def get_wrapper_toolset(self, toolset: AbstractToolset[Any]) -> AbstractToolset[Any]:
        """Below all tool hooks, which can still change the arguments, and turn an exception into a result."""
        return _GuardedToolset(toolset, self._integration, self._runs)

    async def wrap_run(self, ctx: Context, *, handler: Any) -> Any:
        result = None
        try:
            with self._runs.keeping(ctx):
                result = await handler()
            return result
        finally:
            if not isinstance(getattr(result, "output", None), DeferredToolRequests):
                self._forget_if_unnamed(ctx)

    def _forget_if_unnamed(self, ctx: Context) -> None:
        id = ctx.conversation_id or ""
        if id.startswith(_UNNAMED) and not (self.guard.store or self._integration.open_session()):
            self._runs.of(ctx).close_turn()
            self.guard.forget(id)

    async def before_model_request(self, ctx: Context, request_context: ModelRequestContext) -> ModelRequestContext:
        return await self._integration.offload(self._before_model, ctx, request_context)

    def _before_model(self, ctx: Context, request: ModelRequestContext) -> ModelRequestContext:
        parameters, tools = request.model_request_parameters, arguments.tools_of(ctx)
        own = {name: tool for name, tool in tools.items() if arguments.is_interceptable(tool)}
        external = [name for name, tool in tools.items() if tool.tool_def.kind == "external"]
        self._integration.declare_tools(
            own,
            arguments.schema_of,
            is_read_only=arguments.is_read_only,
            hosted=[*(tool.kind for tool in parameters.native_tools), *external],
            outputs=[tool.name for tool in parameters.output_tools],
        )
        run, latest = self._runs.of(ctx), messages.last_response(ctx.messages) + 1
        run.close_turn(partial(messages.fate_in, ctx.messages))
        if ctx.run_step <= 1 or not messages.are_only_answers(ctx.messages[latest:]):
            _catch_up(run, ctx, latest)
            run.report(*[said for message in ctx.messages[latest:] for said in messages.said_by_user(message, ctx)])
        if not self.hide_tools:
            return request
        # Only from the model: a call to a tool that the agent lacks would use up its retries and end the run.
        hidden = own.keys() - run.allowed_tools(own)
        shown = [tool for tool in parameters.function_tools if tool.name not in hidden]
        return replace(request, model_request_parameters=replace(parameters, function_tools=shown))

    async def after_node_run(self, ctx: Context, *, node: Any, result: Any) -> Any:
        if isinstance(result, End) and not isinstance(result.data.output, DeferredToolRequests):
            await self._integration.offload(self._finish, ctx)
        return result

    def _finish(self, ctx: Context) -> None:
        run, response = self._runs.of(ctx), _last_response(ctx)
        finish = run.finish(messages.said_by_model(response) if response else None)
        if not run.is_nested:
            messages.record_debt(ctx.messages, finish.debt)
        if finish.send_back is not None:
            ctx.enqueue(finish.send_back)


@dataclass
class _GuardedToolset(WrapperToolset[Any]):
    integration: Integration
    runs: _Runs

    async def call_tool(self, name: str, tool_args: dict[str, Any], ctx: Context, tool: ToolsetTool[Any]) -> Any:
        try:
            call = ToolCall(ctx.tool_call_id, name, arguments.received(tool, tool_args))
            execution = await self.integration.offload(self._admit, call, ctx)
            if execution.edited is not None:
                tool_args = arguments.validated(ctx, tool, execution.edited)
            start = partial(super().call_tool, name, tool_args, ctx, tool)
            result = await execution.arun(start, read=_outcome, pauses=(ApprovalRequired, CallDeferred))
            return result if execution.edited is None else _with_note(result, execution.edit_note)
        except Refused as refused:
            raise ToolFailed(refusal_text(refused, name)) from None
        except (ApprovalRequired, CallDeferred):
            raise
        except Exception:
            messages.mark_as_failed(ctx.messages, ctx.tool_call_id)
            raise

    def _admit(self, call: ToolCall, ctx: Context) -> Execution:
        run, position = self.runs.of(ctx), messages.last_response(ctx.messages)
        if position >= 0 and isinstance(response := ctx.messages[position], ModelResponse):
            if messages.was_cut_off(response) and not self.integration.guard.shadow:
                raise cannot_run(call.tool, CUT_OFF)
            open_turn = partial(_open_turn, run, ctx, response, position)
            run.reserve_once(f"{position} {response.timestamp}", open_turn, partial(_tool_call, ctx))
        return run.admit(call, ask=partial(_ask, ctx), bind=partial(arguments.bind, ctx))


def _catch_up(run: AgentRun, ctx: Context, users_before: int) -> bool:
    past = partial(messages.as_chat, ctx.messages, users_before)
    return run.catch_up(past, partial(arguments.bind, ctx), visit=ctx.run_id)


def _last_response(ctx: Context) -> ModelResponse | None:
    return next((message for message in reversed(ctx.messages) if isinstance(message, ModelResponse)), None)


def _open_turn(run: AgentRun, ctx: Context, response: ModelResponse, position: int) -> list[ToolCallPart]:
    """Report what has led to this turn, and return those of its calls that have no answer yet."""
    is_in_past = _catch_up(run, ctx, position + 1)
    if response.text and not is_in_past:
        run.report(messages.said_by_model(response))
    answered = messages.answered_ids(ctx.messages[position + 1 :])
    return [part for part in response.tool_calls if part.tool_call_id not in answered]


def _tool_call(ctx: Context, part: ToolCallPart) -> ToolCall:
    tool = arguments.tools_of(ctx).get(part.tool_name)
    if tool is None or not arguments.is_interceptable(tool):
        raise ValueError("It will not come to the guard.")
    try:
        return ToolCall(part.tool_call_id, part.tool_name, arguments.bind(ctx, part.tool_name, part.args))
    except Exception as error:  # a validator may raise anything; Pydantic AI meets the same, and answers the call
        raise ValueError from error


def _ask(ctx: Context, request: ApprovalRequest) -> Answer | None:
    if ctx.tool_call_approved:
        return Answer(True)
    if _can_pause(ctx):
        raise ApprovalRequired({"rules": request.rules, "message": request.message, "approval": request.id})
    return None


def _can_pause(ctx: Context) -> bool:
    """If not, `ApprovalRequired` would abort the run. Pydantic AI has no public way to tell."""
    is_output = ctx.agent is not None and ctx.agent._output_schema.allows_deferred_tools
    return is_output or (ctx.root_capability is not None and ctx.root_capability._handles_deferred_tool_calls(ctx))


def _with_note(result: Any, note: str) -> ToolReturn[Any]:
    returned = result if isinstance(result, ToolReturn) else ToolReturn(result)
    content = [returned.content] if isinstance(returned.content, str) else returned.content or []
    return replace(returned, content=[*content, note])


def _outcome(result: Any) -> Outcome:
    return Outcome(result.return_value if isinstance(result, ToolReturn) else result)
