"""Pydantic AI's tools as rules see them: a schema, and the arguments that they will get."""

from typing import Any, get_type_hints

from pydantic import TypeAdapter
from pydantic_ai import RunContext
from pydantic_ai.tools import GenerateToolJsonSchema
from pydantic_ai.toolsets import ToolsetTool
from pydantic_core import core_schema

from agentltl_guard.integration import as_received


def tools_of(ctx: RunContext[Any]) -> dict[str, ToolsetTool[Any]]:
    return (ctx.tool_manager and ctx.tool_manager.tools) or {}


def is_interceptable(tool: ToolsetTool[Any]) -> bool:
    return tool.tool_def.kind not in ("output", "external")


def is_read_only(tool: ToolsetTool[Any]) -> bool:
    """As an MCP server says of it."""
    hints = (tool.tool_def.metadata or {}).get("annotations") or {}
    return hints.get("readOnlyHint", hints.get("read_only_hint")) is True


def schema_of(tool: ToolsetTool[Any]) -> dict[str, Any]:
    """By the function's own names, as rules see the arguments: the model's schema has aliases, and is flattened."""
    function = _function_of(tool)
    if function is None:
        return tool.tool_def.parameters_json_schema
    if only := function.single_arg_name:
        model = TypeAdapter(get_type_hints(function.function)[only]).json_schema(by_alias=False)
        return {"properties": {only: model}, "$defs": model.get("$defs", {})}
    fields = core_schema.typed_dict_schema(function.parameter_fields)
    schema = GenerateToolJsonSchema(by_alias=False).generate(
        core_schema.definitions_schema(fields, function.definitions)
    )
    return schema | {"additionalProperties": tool.tool_def.parameters_json_schema.get("additionalProperties")}


def validated(ctx: RunContext[Any], tool: ToolsetTool[Any], given: Any) -> Any:
    """What Pydantic AI calls the tool with. Raises ValueError, or whatever the tool's validators raise."""
    if given and isinstance(given, str):
        return tool.args_validator.validate_json(given, context=ctx.validation_context)
    return tool.args_validator.validate_python(given or {}, context=ctx.validation_context)


def received(tool: ToolsetTool[Any], arguments: dict[str, Any]) -> Any:
    """A tool without a Python function, such as an MCP server's, has yet to apply its own defaults."""
    return arguments if _function_of(tool) else as_received(arguments, tool.tool_def.parameters_json_schema)


def bind(ctx: RunContext[Any], name: str, given: Any) -> Any:
    tool = tools_of(ctx).get(name)
    return given if tool is None else received(tool, validated(ctx, tool, given))


def _function_of(tool: Any) -> Any:
    """Pydantic AI's description of the Python function behind a tool, if there is one."""
    while hasattr(tool, "source_tool"):
        tool = tool.source_tool
    function = getattr(getattr(tool, "call_func", None), "__self__", None)
    return function if hasattr(function, "single_arg_name") else None
