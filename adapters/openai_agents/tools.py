"""Function tools and handoffs that are judged as they run."""

import json
from collections.abc import Callable
from contextvars import ContextVar
from copy import copy
from functools import partial
from inspect import isawaitable
from typing import Any

from agents import FunctionTool, Handoff
from agents.agent_tool_state import get_agent_tool_state_scope, peek_agent_tool_run_result
from agents.util._approvals import evaluate_function_tool_approval

from agentltl_guard.runtime.decision import Refused

from ..dialogue import off_loop
from ..execution import refusal_text
from ..turns import Outcome
from .runs import FAILED, Run, guarded_run

OnArrival = Callable[[Any, Run], object]

# The SDK hands a failure on as ordinary output, so it is noted here on its way.
_failures: ContextVar[list[object]] = ContextVar("agentltl_guard_failures")


class _Paused(BaseException):
    """An agent that runs as a tool waits for a person."""


def guarded_copy(tool: FunctionTool, may_ask: bool) -> FunctionTool:
    guarded = object.__new__(type(tool))  # `copy` would rebuild the schema, on every turn
    vars(guarded).update(vars(tool), on_invoke_tool=partial(_invoke, tool))
    if tool.timeout_error_function:
        guarded.timeout_error_function = partial(_failed, tool.timeout_error_function)
    if may_ask or callable(tool.needs_approval):
        let_ask(guarded)
    return guarded


def let_ask(guarded: FunctionTool) -> None:
    """Only where needed: the SDK puts malformed arguments to a person if a tool decides for itself whether to ask."""
    guarded.needs_approval = partial(_needs_approval, original_of(guarded))


def original_of(guarded: Any) -> FunctionTool:
    original: FunctionTool = guarded.on_invoke_tool.args[0]
    return original


def is_guarded(tool: FunctionTool) -> bool:
    return getattr(tool.on_invoke_tool, "func", None) is _invoke


async def _needs_approval(tool: FunctionTool, context: Any, arguments: dict[str, Any], call_id: str) -> bool:
    run = guarded_run()
    if call_id in await off_loop(run.guard, run.turn().asking):
        return True
    return (await evaluate_function_tool_approval(tool, context, json.dumps(arguments), call_id)).outcome != "invoke"


async def _invoke(tool: FunctionTool, context: Any, text: str) -> Any:
    run, failures = guarded_run(), list[object]()
    is_approved = context.is_tool_approved(tool.qualified_name, context.tool_call_id) is True
    try:
        execution = await off_loop(run.guard, run.admit, tool, context.tool_call_id, text, is_approved)
    except Refused as refused:
        return str(refused)
    execution.passage.read, execution.passage.pauses = partial(_outcome, failures), (_Paused,)
    token = _failures.set(failures)
    try:
        output = await execution.arun(partial(_start, tool, context, text, failures))
    except _Paused as paused:
        return paused.args[0]
    except Refused as refused:
        return refusal_text(refused, tool.name)
    finally:
        _failures.reset(token)
    if failures and isinstance(failures[0], Refused):
        return refusal_text(failures[0], tool.name)
    return _marked_as_failure(output) if failures and tool.output_json_schema is None else output


async def _start(tool: FunctionTool, context: Any, text: str, failures: list[object]) -> Any:
    invoke: Any = tool.on_invoke_tool
    if report := getattr(invoke, "_on_handled_error", None):
        invoke = copy(invoke)
        invoke._on_handled_error = partial(_note_failure, failures, report)
    output = await invoke(context, text)
    if tool._is_agent_tool:
        nested = peek_agent_tool_run_result(context.tool_call, scope_id=get_agent_tool_state_scope(context))
        if getattr(nested, "interruptions", None):
            raise _Paused(output)
    return output


def _note_failure(failures: list[object], report: Callable[..., None], tool: Any, error: Exception, *more: Any) -> None:
    failures.append(error)
    report(tool, error, *more)


def _outcome(failures: list[object], output: Any) -> Outcome:
    is_block = isinstance(output, dict) and output.get("type") == "text"  # from an MCP server
    return [output] if is_block else output, failures[0] if failures else None


def _marked_as_failure(output: Any) -> Any:
    """A history has no flag for it, and a run that is resumed from one must not take it for a success."""
    if isinstance(output, str):
        return output if FAILED.match(output) else f"Error: {output}"
    return [{"type": "text", "text": "Error:"}, *(output if isinstance(output, list) else [output])]


def watch_for_errors(server: Any) -> None:
    """Only an MCP server's `custom_data_extractor` is told that a result is an error."""
    if getattr(server.custom_data_extractor, "func", None) is not _extract:
        server.custom_data_extractor = partial(_extract, server.custom_data_extractor)


def _extract(own: Callable[[Any], Any] | None, context: Any) -> Any:
    if context.is_error:
        _failures.get([]).append("the MCP server reported an error")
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
    execution = await off_loop(run.guard, run.admit_handoff, handoff, text)
    execution.passage.read = lambda agent: (handoff.get_transfer_message(agent), None)
    agent = await execution.arun(partial(handoff.on_invoke_handoff, context, text))
    on_arrival(agent, run)
    return agent


async def _handoff_failed(handoff: Handoff[Any, Any], context: Any, error: Exception) -> Any:
    if isinstance(error, Refused):
        return refusal_text(error, handoff.tool_name)
    if handoff.failure_error_function is None:
        raise error
    return await _failed(handoff.failure_error_function, context, error)


async def _failed(word: Callable[..., Any], context: Any, error: Exception) -> Any:
    output = word(context, error)
    return _marked_as_failure(await output if isawaitable(output) else output)
