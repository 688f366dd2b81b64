"""CrewAI's tools, and the place in each where the guard stands.

CrewAI's tool hooks are too far from the tool. After the before-hook it lets other hooks edit the arguments, and may run
the tool six times; and its after-hook is not told of a failure. So the hooks wrap the function that does the work.
"""

from collections.abc import Callable
from functools import wraps
from inspect import isawaitable, iscoroutinefunction
from threading import Lock
from typing import Any, TypeAlias

from crewai.tools.base_tool import BaseTool, Tool
from crewai.tools.structured_tool import CrewStructuredTool
from crewai.tools.tool_failure import ToolFailure
from crewai.utilities.string_utils import sanitize_tool_name

from agentltl_guard.errors import InputError
from agentltl_guard.integration import Outcome, with_note

AnyTool: TypeAlias = BaseTool | CrewStructuredTool
Around = Callable[[AnyTool, Callable[..., Any], dict[str, Any]], Any]  # gets the tool, its function and its arguments

_MARK = "_is_guarded"
_wrapping = Lock()


def name_of(tool: AnyTool) -> str:
    """As the model knows it."""
    return sanitize_tool_name(tool.name)


def schema_of(tool: AnyTool) -> dict[str, Any]:
    return tool.args_schema.model_json_schema(by_alias=False) if tool.args_schema else {}


def validated(tool: AnyTool, given: dict[str, Any]) -> dict[str, Any]:
    return tool.args_schema.model_validate(given).model_dump() if tool.args_schema else given


def outcome_of(result: Any) -> Outcome:
    return Outcome(error=result.message) if isinstance(result, ToolFailure) else Outcome(result)


def noted(tool: AnyTool, result: Any, note: str) -> Any:
    """The result with a note for the model."""

    async def when_done() -> Any:
        return noted(tool, await result, note)

    if isinstance(result, ToolFailure):
        return result.model_copy(update={"message": with_note(result.message, note)})
    return when_done() if isawaitable(result) else with_note(tool.format_output_for_agent(result), note)


def wrap(tool: AnyTool, around: Around) -> None:
    """From now on, each run of the tool's function goes through `around`. It is cheap to repeat."""
    original = getattr(tool, "_original_tool", None) or tool
    if isinstance(original, BaseTool) and type(original).run not in (BaseTool.run, Tool.run):
        raise InputError(f"The tool {tool.name!r} overrides `run`, so it could run unguarded. Override `_run` instead.")
    with _wrapping:
        if isinstance(original, Tool | CrewStructuredTool):
            _wrap_attribute(original, "func", around)
            return
        _wrap_attribute(original, "_run", around)
        if isinstance(tool, CrewStructuredTool):
            tool.func = original._run  # it had the method as it was before


def _wrap_attribute(tool: AnyTool, attribute: str, around: Around) -> None:
    function = getattr(tool, attribute)
    if getattr(function, _MARK, None) == name_of(tool):
        return

    @wraps(function)
    def guarded(*args: Any, **kwargs: Any) -> Any:
        names = tool.args_schema.model_fields if tool.args_schema else ()
        return around(tool, function, dict(zip(names, args, strict=False)) | kwargs)

    @wraps(function)
    async def aguarded(*args: Any, **kwargs: Any) -> Any:
        result = guarded(*args, **kwargs)
        return await result if isawaitable(result) else result

    wrapper = aguarded if iscoroutinefunction(function) else guarded
    setattr(wrapper, _MARK, name_of(tool))
    object.__setattr__(tool, attribute, wrapper)  # pydantic would take `_run` for a private attribute
