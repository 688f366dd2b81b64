"""A LangChain tool's arguments, as its function will get them."""

from functools import cached_property
from typing import Any, NamedTuple

from langchain_core.tools import BaseTool, Tool
from pydantic import BaseModel, create_model

from agentltl_guard.integration import as_received
from agentltl_guard.unknown import Unknown

from .shell import is_persistent_shell


class _Validator(NamedTuple):
    model: type[BaseModel]  # the tool's own, with its validators and aliases
    injected: frozenset[str]  # the arguments that LangGraph adds later


class Signature:
    def __init__(self, tool: BaseTool) -> None:
        self.tool = tool
        self.takes_one_text = isinstance(tool, Tool) and tool.args_schema is None
        self.is_persistent_shell = is_persistent_shell(tool)

    @cached_property
    def schema(self) -> dict[str, Any]:
        schema: Any = {"properties": self.tool.args} if self.takes_one_text else self.tool.tool_call_schema
        return schema if isinstance(schema, dict) else schema.model_json_schema(by_alias=False)

    @property
    def is_read_only(self) -> bool:
        """As an MCP server says of it. `langchain.mcp` and `langchain-mcp-adapters` keep that in different places."""
        metadata = self.tool.metadata or {}
        hints = metadata.get("mcp", {}).get("tool", {}).get("annotations") or metadata
        return hints.get("readOnlyHint", hints.get("read_only_hint")) is True

    @cached_property
    def _validator(self) -> _Validator | None:
        model = self.tool.args_schema
        if not (isinstance(model, type) and issubclass(model, BaseModel)):
            return None
        injected = frozenset(model.model_fields.keys() - self.schema.get("properties", {}).keys())
        optional: dict[str, Any] = dict.fromkeys(injected, (Any, None))
        return _Validator(create_model(model.__name__, __base__=model, **optional) if injected else model, injected)

    def bind(self, given: str | dict[str, Any]) -> Any:
        """Raises pydantic's `ValidationError` where the tool would."""
        if isinstance(given, str) or (self.takes_one_text and len(given) == 1):
            only = [given] if isinstance(given, str) else given.values()
            return as_received(dict(zip(self.schema.get("properties", ()), only, strict=False)), self.schema)
        if self._validator is None:
            # This is the only way to what a pydantic 1 model makes of them.
            return as_received(self.tool._parse_input(dict(given), ""), self.schema)  # type: ignore[arg-type]
        model, injected = self._validator
        try:
            parsed = model.model_validate(self.without_injected(given) if injected else given)
        except (AttributeError, TypeError, KeyError):  # a validator that reads an injected value
            return Unknown()
        return self.without_injected(vars(parsed) | (parsed.model_extra or {}))

    def without_injected(self, arguments: dict[str, Any]) -> dict[str, Any]:
        injected = self._validator.injected if self._validator else ()
        return {name: value for name, value in arguments.items() if name not in injected} if injected else arguments

    def with_edit(self, given: Any, edited: dict[str, Any]) -> dict[str, Any]:
        """The tool's input with a person's arguments in place of the model's. What was injected stays."""
        own = self.without_injected(given) if isinstance(given, dict) else {}
        is_injected = isinstance(given, dict) and self._validator is not None
        kept = {name: value for name, value in given.items() if name not in own} if is_injected else {}
        return {**edited, **kept}
