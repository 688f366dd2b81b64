"""The SDK's tools and handoffs as rules see them: a name, a schema, and the arguments that they will get."""

from functools import lru_cache
from typing import Any

from agents import FunctionTool, Handoff
from agents.function_schema import function_schema
from pydantic import BaseModel

from agentltl_guard.integration import as_received, json_object
from agentltl_guard.policy.namespaces import name_for_rules
from agentltl_guard.policy.rules import Policy

Usable = FunctionTool | Handoff[Any, Any]


def name_of(tool: Usable, policy: Policy) -> str:
    if isinstance(tool, Handoff):
        return tool.tool_name
    return name_for_rules(policy, tool.name, tool.qualified_name)


def schema_of(tool: Usable) -> dict[str, Any]:
    if model := _model(tool):
        return model.model_json_schema(by_alias=False)
    return tool.input_json_schema if isinstance(tool, Handoff) else tool.params_json_schema


def is_read_only(tool: Usable) -> bool:
    return getattr(getattr(tool, "mcp_annotations", None), "read_only_hint", None) is True


def bind(tool: Usable, given: Any) -> Any:
    """Raises ValueError if the tool cannot run with them."""
    arguments = json_object(given)
    if model := _model(tool):
        return vars(model.model_validate(arguments))
    if tool.strict_json_schema:  # the model had to write null for what it leaves out
        arguments = {name: value for name, value in arguments.items() if value is not None}
    return as_received(arguments, schema_of(tool))


def _model(tool: Usable) -> type[BaseModel] | None:
    """Of a tool that was made from a function."""
    function = getattr(tool, "__wrapped__", None)
    return None if function is None else _model_of(_ByIdentity(function))


class _ByIdentity:
    """A callable object may have no hash, or be equal to another."""

    def __init__(self, function: Any) -> None:
        self.function = function

    def __hash__(self) -> int:
        return id(self.function)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _ByIdentity) and other.function is self.function


@lru_cache(maxsize=1024)
def _model_of(key: _ByIdentity) -> type[BaseModel]:
    return function_schema(key.function, use_docstring_info=False, strict_json_schema=False).params_pydantic_model
