"""A LangChain tool's arguments, as its function will get them."""

from functools import cached_property
from typing import Any

from langchain_core.tools import BaseTool, Tool
from pydantic import BaseModel, create_model

from agentltl_guard.unknown import Unknown

from ..schemas import as_received


class Signature:
    def __init__(self, tool: BaseTool) -> None:
        self.tool = tool
        self.takes_one_text = isinstance(tool, Tool) and tool.args_schema is None

    @cached_property
    def schema(self) -> dict[str, Any]:
        schema: Any = {"properties": self.tool.args} if self.takes_one_text else self.tool.tool_call_schema
        return schema if isinstance(schema, dict) else schema.model_json_schema(by_alias=False)

    @cached_property
    def _model(self) -> tuple[type[BaseModel] | None, set[str]]:
        """The tool's own model, which has the validators and aliases, without need of what LangGraph injects later."""
        model = self.tool.args_schema
        if not (isinstance(model, type) and issubclass(model, BaseModel)):
            return None, set()
        injected = model.model_fields.keys() - self.schema.get("properties", {}).keys()
        optional: dict[str, Any] = dict.fromkeys(injected, (Any, None))
        return create_model(model.__name__, __base__=model, **optional) if injected else model, injected

    def bind(self, given: str | dict[str, Any]) -> Any:
        """Raises pydantic's `ValidationError` where the tool would."""
        if isinstance(given, str) or (self.takes_one_text and len(given) == 1):
            only = [given] if isinstance(given, str) else given.values()
            return as_received(dict(zip(self.schema.get("properties", ()), only, strict=False)), self.schema)
        model, injected = self._model
        if model is None:
            return as_received(self.tool._parse_input(dict(given), ""), self.schema)  # type: ignore[arg-type]
        try:
            parsed = model.model_validate({name: value for name, value in given.items() if name not in injected})
        except (AttributeError, TypeError, KeyError):  # a validator that reads an injected value
            return Unknown()
        return {name: value for name, value in parsed if name not in injected}
