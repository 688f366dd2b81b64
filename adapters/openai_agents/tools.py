"""Function tools and handoffs that are judged as they run."""

import json
from collections.abc import Callable
from contextvars import ContextVar
from copy import copy
from functools import partial
from inspect import signature
from typing import Any

from agents import FunctionTool, Handoff, ItemHelpers
from agents.agent_tool_state import get_agent_tool_state_scope, peek_agent_tool_run_result
from agents.util._approvals import evaluate_function_tool_approval
from pydantic_core import to_json

from agentltl_guard.integration import (
    Answer,
    ApprovalRequest,
    Execution,
    Outcome,
    StructuredResult,
    hides_failure,
    refusal_text,
    with_note,
)
from agentltl_guard.runtime.decision import Refused

from .failures import marked_as_failure, marking_rejections, worded_as_failure
from .runs import Run, guarded_run

OnArrival = Callable[[Any, Run], object]


class _Attempt:
    """What the SDK knows about a running tool but leaves out of its output."""

    error: object = None
    structured_content: Any = None  # from an MCP server

    def outcome(self, output: Any) -> Outcome:
        if isinstance(output, dict) and output.get("type") == "text":  # an MCP server's only block
            output = [output]
        result = output if self.structured_content is None else StructuredResult(output, self.structured_content)
        return Outcome(result, self.error)


_attempt: ContextVar[_Attempt] = ContextVar("agentltl_guard_attempt")


class _Paused(BaseException):
    """An agent that runs as a tool waits for a person. The argument is the tool's output."""


class _Invoke:
    """Stands in for a tool's `on_invoke_tool`."""

    # The SDK reads the signature at every call, which is quick if it is worked out already.
    __signature__ = signature(lambda context, text: None)

    def __init__(self, tool: FunctionTool) -> None:
        self.tool = tool

    async def __call__(self, context: Any, text: str) -> Any:
        tool, run, attempt = self.tool, guarded_run(), _Attempt()
        token = _attempt.set(attempt)
        try:
            execution = await run.offload(run.admit, tool, context.tool_call_id, text, partial(self._answer, context))
            start = partial(self._start, context, _edited(execution, text), attempt)
            output = await execution.arun(start, read=attempt.outcome, pauses=(_Paused,))
        except _Paused as paused:
            return paused.args[0]
        except Refused as refused:
            if run.integration.guard.shadow and refused.decision.obstacle == "invalid":
                return await tool.on_invoke_tool(context, text)  # the SDK answers it in its own words
            return refusal_text(refused, run.name_of(tool))
        finally:
            _attempt.reset(token)
        if isinstance(attempt.error, Refused):
            return refusal_text(attempt.error, run.name_of(tool))
        if tool.output_json_schema is not None:  # nothing can be added to it
            return output
        if attempt.error is not None:
            output = marked_as_failure(output)
        elif not isinstance(output, str | list) and hides_failure(output, str(output)):
            output = marked_as_failure(str(output))
        return output if execution.edited is None else _with_note(output, execution.edit_note)

    def _answer(self, context: Any, request: ApprovalRequest) -> Answer | None:
        """The SDK asks before it calls the tool, and does not call it after a no."""
        is_approved = context.is_tool_approved(self.tool.qualified_name, context.tool_call_id) is True
        return Answer(True) if is_approved else None

    async def _start(self, context: Any, text: str, attempt: _Attempt) -> Any:
        invoke: Any = self.tool.on_invoke_tool
        # The SDK turns an exception into ordinary output. Only this private callback is told of it.
        if report := getattr(invoke, "_on_handled_error", None):
            original, invoke = invoke, object.__new__(type(invoke))
            vars(invoke).update(vars(original), _on_handled_error=partial(_note_error, attempt, report))
        output = await invoke(context, text)
        if self.tool._is_agent_tool:
            nested = peek_agent_tool_run_result(context.tool_call, scope_id=get_agent_tool_state_scope(context))
            if getattr(nested, "interruptions", None):
                raise _Paused(output)
        return output


def _edited(execution: Execution, text: str) -> str:
    return text if execution.edited is None else to_json(execution.edited).decode()


def _with_note(output: Any, note: str) -> Any:
    """The SDK passes on blocks as they are, and makes text of anything else."""
    blocks = output if isinstance(output, list) else [output]
    if isinstance(ItemHelpers._convert_tool_output(blocks), list):
        return [*blocks, {"type": "text", "text": note}]
    return with_note(str(output), note)


def _note_error(attempt: _Attempt, report: Callable[..., None], tool: Any, error: Exception, *more: Any) -> None:
    attempt.error = error
    report(tool, error, *more)


def guarded_copy(tool: FunctionTool) -> FunctionTool:
    guarded = object.__new__(type(tool))  # `copy` would rebuild the schema
    vars(guarded).update(vars(tool), on_invoke_tool=_Invoke(tool))
    if tool.timeout_error_function:
        guarded.timeout_error_function = partial(worded_as_failure, tool.timeout_error_function)
    if tool.tool_input_guardrails:
        guarded.tool_input_guardrails = list(map(marking_rejections, tool.tool_input_guardrails))
    if tool.tool_output_guardrails:
        guarded.tool_output_guardrails = list(map(marking_rejections, tool.tool_output_guardrails))
    if callable(tool.needs_approval):
        let_ask(guarded)
    return guarded


def original_of(tool: Any) -> FunctionTool | None:
    """None unless the tool is a guarded copy."""
    invoke = getattr(tool, "on_invoke_tool", None)
    return invoke.tool if isinstance(invoke, _Invoke) else None


def let_ask(guarded: FunctionTool) -> None:
    """Only where needed: the SDK puts malformed arguments to a person if a tool decides for itself whether to ask."""
    guarded.needs_approval = partial(_needs_approval, original_of(guarded))


async def _needs_approval(tool: Any, context: Any, arguments: dict[str, Any], call_id: str) -> bool:
    run = guarded_run()
    if call_id in await run.offload(run.agent().waiting_ids):
        return True
    return (await evaluate_function_tool_approval(tool, context, json.dumps(arguments), call_id)).outcome != "invoke"


def watch_results(server: Any) -> None:
    """Only an MCP server's `custom_data_extractor` sees a result's error flag and structured content."""
    if getattr(server.custom_data_extractor, "func", None) is not _extract:
        server.custom_data_extractor = partial(_extract, server.custom_data_extractor)


def _extract(own: Callable[[Any], Any] | None, context: Any) -> Any:
    attempt = _attempt.get(_Attempt())
    attempt.structured_content = context.structured_content and dict(context.structured_content)
    if context.is_error:
        attempt.error = "the MCP server reported an error"
    return own(context) if own else None


def guarded_handoff(handoff: Handoff[Any, Any], on_arrival: OnArrival) -> Handoff[Any, Any]:
    if getattr(handoff.on_invoke_handoff, "func", None) is _hand_off:
        return handoff
    guarded = copy(handoff)
    guarded.on_invoke_handoff = partial(_hand_off, handoff, on_arrival)
    guarded.failure_error_function = partial(_handoff_failed, handoff)
    return guarded


async def _hand_off(handoff: Handoff[Any, Any], on_arrival: OnArrival, context: Any, text: str) -> Any:
    run = guarded_run()
    execution = await run.offload(run.admit_handoff, handoff, text)
    start = partial(handoff.on_invoke_handoff, context, _edited(execution, text))
    agent = await execution.arun(start, read=lambda agent: Outcome(handoff.get_transfer_message(agent)))
    on_arrival(agent, run)
    return agent


async def _handoff_failed(handoff: Handoff[Any, Any], context: Any, error: Exception) -> Any:
    if isinstance(error, Refused):
        return refusal_text(error, handoff.tool_name)
    if handoff.failure_error_function is None:
        raise error
    return await worded_as_failure(handoff.failure_error_function, context, error)
