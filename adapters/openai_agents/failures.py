"""The SDK's history has no flag for a call that did not succeed. So its output is made to say so, and read back."""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from inspect import isawaitable
from typing import Any

from agents import ToolGuardrailFunctionOutput, ToolInputGuardrail, ToolOutputGuardrail

from agentltl_guard.message_prefix import MESSAGE_PREFIX
from agentltl_guard.traces.readers.fields import unwrap

# How the SDK, or this adapter, words such an output.
_FAILED = re.compile(
    r"Error\b|An error occurred|Tool execution was not|Tool '.*' (timed out|not found)|Multiple handoffs"
)


def marked_as_failure(output: Any) -> Any:
    if isinstance(output, str):
        return output if _FAILED.match(output) else f"Error: {output}"
    return [{"type": "text", "text": "Error:"}, *(output if isinstance(output, list) else [output])]


def reads_as_failure(output: Any) -> bool:
    return bool(_FAILED.match(str(unwrap(output))))


async def worded_as_failure(word: Callable[..., Any], *arguments: Any) -> Any:
    """Around one of the application's functions that word an error. None leaves the wording to the SDK."""
    output = word(*arguments)
    output = await output if isawaitable(output) else output
    return None if output is None else marked_as_failure(output)


def marking_rejections(guardrail: Any) -> Any:
    """A copy of a tool's guardrail, whose `reject_content` cannot pass for the tool's own result."""
    return replace(guardrail, guardrail_function=partial(_check, guardrail), name=guardrail.get_name())


async def _check(guardrail: ToolInputGuardrail[Any] | ToolOutputGuardrail[Any], data: Any) -> Any:
    verdict = await guardrail.run(data)
    if verdict.behavior["type"] != "reject_content":
        return verdict
    if isinstance(guardrail, ToolOutputGuardrail):
        has_succeeded = not (reads_as_failure(data.output) or str(data.output).startswith(MESSAGE_PREFIX))
        if has_succeeded:
            return verdict
    message = marked_as_failure(verdict.behavior["message"])
    return ToolGuardrailFunctionOutput.reject_content(message, verdict.output_info)
