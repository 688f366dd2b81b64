"""The guard as a capability of a Pydantic AI agent."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import KW_ONLY, dataclass, replace
from functools import partial
from typing import Any, get_type_hints

from .extras import needs

with needs("pydantic-ai"):
    from pydantic import TypeAdapter
    from pydantic_ai import DeferredToolRequests, RunContext
    from pydantic_ai.capabilities import AbstractCapability, CapabilityOrdering
    from pydantic_ai.exceptions import ApprovalRequired, CallDeferred, ToolFailed
    from pydantic_ai.messages import ModelMessage, ModelResponse, ToolReturn, ToolReturnPart, UserPromptPart
    from pydantic_ai.models import ModelRequestContext
    from pydantic_ai.tools import GenerateToolJsonSchema
    from pydantic_ai.toolsets import AbstractToolset, ToolsetTool, WrapperToolset
    from pydantic_core import core_schema
    from pydantic_graph import End

from agentltl_guard.message_prefix import MESSAGE_PREFIX
from agentltl_guard.runtime.decision import Refused
from agentltl_guard.runtime.guard import Guard

from .dialogue import SEND_BACKS, Debt, calling_tool, hear, join, off_loop, open_session, try_to_finish
from .execution import Execution, refusal_text
from .schemas import as_received
from .toolbox import Toolbox
from .turns import Outcome, Request, Turn

Context = RunContext[Any]
_UNNAMED = "unnamed-"


def debt_of(result: Any) -> Debt | None:
    """What the agent still owed when it last finished."""
    return _debt_in(result.all_messages())


@dataclass
class GuardCapability(AbstractCapability[Any]):
    """The session is the `conversation_id`. Without a store, that of an unnamed conversation ends with the run."""

    guard: Guard
    _: KW_ONLY
    send_backs: int = SEND_BACKS
    hide_tools: bool = False
    explain_rules: bool = False

    def __post_init__(self) -> None:
        self._toolbox = Toolbox(self.guard)

    def get_ordering(self) -> CapabilityOrdering:
        return CapabilityOrdering(position="innermost")

    def get_instructions(self) -> str | None:
        return self.guard.policy.describe() if self.explain_rules else None

    def get_default_conversation_id(self, run_id: str) -> str:
        return _UNNAMED + run_id

    async def wrap_run(self, ctx: Context, *, handler: Any) -> Any:
        result = None
        try:
            result = await handler()
            return result
        finally:
            is_paused = isinstance(getattr(result, "output", None), DeferredToolRequests)
            id = ctx.conversation_id or ""
            if id.startswith(_UNNAMED) and not (is_paused or self.guard.store or open_session(self.guard)):
                _turn(self.guard, ctx).close()
                self.guard.forget(id)

    def get_wrapper_toolset(self, toolset: AbstractToolset[Any]) -> AbstractToolset[Any]:
        """Below all tool hooks, which can still change the arguments, and turn an exception into a result."""
        return _GuardedToolset(toolset, self.guard)

    async def before_model_request(self, ctx: Context, request_context: ModelRequestContext) -> ModelRequestContext:
        return await off_loop(self.guard, self._before_model, ctx, request_context)

    def _before_model(self, ctx: Context, request: ModelRequestContext) -> ModelRequestContext:
        parameters, tools = request.model_request_parameters, _tools(ctx)
        own = {name: tool for name, tool in tools.items() if tool.tool_def.kind not in ("output", "external")}
        hosted = [tool.kind for tool in parameters.native_tools]
        hosted += [name for name, tool in tools.items() if tool.tool_def.kind == "external"]
        self._toolbox.check(own, _schema, hosted, [tool.name for tool in parameters.output_tools])
        turn, latest = _turn(self.guard, ctx), _last_response(ctx.messages) + 1
        turn.close()
        if not calling_tool(turn.session):
            join(turn, partial(_as_chat, ctx.messages, latest), partial(_bind, ctx))
            hear(turn, [each for message in ctx.messages[latest:] for each in _said(message, ctx)])
        if not self.hide_tools:
            return request
        # Only from the model: a call to a tool that the agent lacks would use up its retries and end the run.
        hidden = own.keys() - turn.session.allowed_tools(own)
        shown = [tool for tool in parameters.function_tools if tool.name not in hidden]
        return replace(request, model_request_parameters=replace(parameters, function_tools=shown))

    async def after_node_run(self, ctx: Context, *, node: Any, result: Any) -> Any:
        if isinstance(result, End) and not isinstance(result.data.output, DeferredToolRequests):
            await off_loop(self.guard, self._finish, ctx)
        return result

    def _finish(self, ctx: Context) -> None:
        turn = _turn(self.guard, ctx)
        if calling_tool(turn.session):  # the agent that called this one has the last word
            turn.close()
            return
        goes_back, debt = try_to_finish(turn, self.send_backs)
        if debt or _debt_in(ctx.messages):  # on a request, as `run_stream` hands out its own copy of the response
            _annotate(next(m for m in reversed(ctx.messages) if m.kind == "request"), "guard_debt", debt)
        if debt and goes_back:
            ctx.enqueue(debt["message"])


@dataclass
class _GuardedToolset(WrapperToolset[Any]):
    guard: Guard

    async def call_tool(self, name: str, tool_args: dict[str, Any], ctx: Context, tool: ToolsetTool[Any]) -> Any:
        try:
            request = Request(ctx.tool_call_id, name, _received(tool, tool_args))
            execution = await off_loop(self.guard, self._admit, request, ctx)
            return await execution.arun(partial(super().call_tool, name, tool_args, ctx, tool))
        except Refused as refused:
            raise ToolFailed(refusal_text(refused, name)) from None
        except (ApprovalRequired, CallDeferred):
            raise
        except Exception:  # a hook may yet turn it into a result, which a resumed run would take for a success
            _annotate(ctx.messages[_last_response(ctx.messages)], f"guard_failed:{ctx.tool_call_id}", True)
            raise

    def _admit(self, request: Request, ctx: Context) -> Execution:
        turn = _turn(self.guard, ctx)
        _reserve(turn, ctx)
        decision = turn.admit_approved(request) if ctx.tool_call_approved else turn.admit(request)
        if decision.action == "ask" and (question := turn.question(request)) and _can_pause(ctx):
            raise ApprovalRequired({key: question[key] for key in ("rules", "message")})
        if not decision.allowed:
            raise Refused(decision)
        return Execution(turn, decision, _outcome, (ApprovalRequired, CallDeferred))


def _turn(guard: Guard, ctx: Context) -> Turn:
    session = open_session(guard) or guard.session(ctx.conversation_id)
    return Turn(session, f"{ctx.conversation_id} {calling_tool(session)}")


def _annotate(message: ModelMessage, name: str, value: Any) -> None:
    message.metadata = {**(message.metadata or {}), name: value}


def _debt_in(messages: Sequence[ModelMessage]) -> Debt | None:
    return next(
        (m.metadata["guard_debt"] for m in reversed(messages) if m.metadata and "guard_debt" in m.metadata), None
    )


def _reserve(turn: Turn, ctx: Context) -> None:
    """The first call of the turn to get here reserves them all."""
    position = _last_response(ctx.messages)
    response = ctx.messages[position] if position >= 0 else None
    with turn.lock:
        if isinstance(response, ModelResponse) and not turn.is_reserved(key := f"{position} {response.timestamp}"):
            if not calling_tool(turn.session):
                join(turn, partial(_as_chat, ctx.messages, position + 1), partial(_bind, ctx))
            answered, requests = _answered(ctx.messages[position + 1 :]), []
            for call in response.tool_calls:
                tool = _tools(ctx).get(call.tool_name)
                if tool and tool.tool_def.kind not in ("output", "external") and call.tool_call_id not in answered:
                    with suppress(Exception):  # Pydantic AI meets the same error, and answers the call
                        requests.append(
                            Request(call.tool_call_id, call.tool_name, _bind(ctx, call.tool_name, call.args))
                        )
            turn.reserve(key, requests)


def _tools(ctx: Context) -> dict[str, ToolsetTool[Any]]:
    return (ctx.tool_manager and ctx.tool_manager.tools) or {}


def _function_of(tool: Any) -> Any:
    """Pydantic AI's description of the Python function behind a tool, if there is one."""
    while hasattr(tool, "source_tool"):
        tool = tool.source_tool
    function = getattr(getattr(tool, "call_func", None), "__self__", None)
    return function if hasattr(function, "single_arg_name") else None


def _schema(tool: ToolsetTool[Any]) -> dict[str, Any]:
    """By the function's own names, as rules see the arguments: the model's schema has aliases, and is flattened."""
    function = _function_of(tool)
    if function is None:
        return tool.tool_def.parameters_json_schema
    if only := function.single_arg_name:
        model = TypeAdapter(get_type_hints(function.function)[only]).json_schema(by_alias=False)
        return {"properties": {only: model}, "$defs": model.get("$defs", {})}
    fields = core_schema.definitions_schema(
        core_schema.typed_dict_schema(function.parameter_fields), function.definitions
    )
    others = tool.tool_def.parameters_json_schema.get("additionalProperties")
    return GenerateToolJsonSchema(by_alias=False).generate(fields) | {"additionalProperties": others}


def _bind(ctx: Context, name: str, given: Any) -> Any:
    tool = _tools(ctx).get(name)
    if tool is None:
        return given
    validate: Any = (
        tool.args_validator.validate_json if given and isinstance(given, str) else tool.args_validator.validate_python
    )
    return _received(tool, validate(given or {}, context=ctx.validation_context))


def _received(tool: ToolsetTool[Any], validated: dict[str, Any]) -> Any:
    return validated if _function_of(tool) else as_received(validated, tool.tool_def.parameters_json_schema)


def _can_pause(ctx: Context) -> bool:
    """If not, `ApprovalRequired` would abort the run."""
    is_output = ctx.agent is not None and ctx.agent._output_schema.allows_deferred_tools
    return is_output or (ctx.root_capability is not None and ctx.root_capability._handles_deferred_tool_calls(ctx))


def _outcome(result: Any) -> Outcome:
    return result.return_value if isinstance(result, ToolReturn) else result, None


def _last_response(messages: Sequence[ModelMessage]) -> int:
    return next((n for n in range(len(messages) - 1, -1, -1) if isinstance(messages[n], ModelResponse)), -1)


def _answered(messages: Sequence[ModelMessage]) -> set[str]:
    return {part.tool_call_id for message in messages for part in message.parts if isinstance(part, ToolReturnPart)}


def _said(message: ModelMessage, ctx: Context | None = None) -> Iterator[tuple[str, str]]:
    """Beside tool results, only the run's own prompt is the user's: tools can add such parts too."""
    has_results = any(isinstance(part, ToolReturnPart) for part in message.parts)
    for number, part in enumerate(message.parts):
        if isinstance(part, UserPromptPart) and (
            not has_results or (ctx and ctx.run_step <= 1 and part.content is ctx.prompt)
        ):
            items = [part.content] if isinstance(part.content, str) else part.content
            text = "\n".join(item for item in items if isinstance(item, str))
            if MESSAGE_PREFIX not in text[:200]:
                yield f"{number} {part.timestamp}", text


def _as_chat(messages: Sequence[ModelMessage], users_before: int) -> list[dict[str, Any]]:
    """The past, without the calls of the last response that have yet to run, or the user's latest messages."""
    chat: list[dict[str, Any]] = []
    last, notes = _last_response(messages), dict[str, Any]()
    answered = _answered(messages[last + 1 :])
    for position, message in enumerate(messages):
        if isinstance(message, ModelResponse):
            calls = [{"id": c.tool_call_id, "name": c.tool_name, "args": c.args} for c in message.tool_calls]
            calls = [call for call in calls if position < last or call["id"] in answered]
            chat.append({"role": "assistant", "tool_calls": calls})
            notes = message.metadata or {}
        for part in message.parts:
            if isinstance(part, ToolReturnPart):
                content = f"{MESSAGE_PREFIX} Refused: it did not run." if part.outcome == "denied" else part.content
                answer = {"role": "tool", "tool_call_id": part.tool_call_id, "content": content}
                chat.append(
                    answer | {"is_error": part.outcome != "success" or f"guard_failed:{part.tool_call_id}" in notes}
                )
        chat += [{"role": "user", "content": text} for _, text in _said(message) if position < users_before]
    return chat
