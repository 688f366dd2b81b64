"""What is known of the tools: which exist, what they take, and which change nothing."""

from collections.abc import Mapping
from typing import Any

from agentltl_guard.policy.rules import Policy
from agentltl_guard.runtime.tools import KnownTools
from agentltl_guard.tool_names import tool_name
from agentltl_guard.values import number
from agentltl_guard.values.patterns import glob_matcher, is_glob


class Catalogue:
    def __init__(self, policy: Policy | None = None, tools: KnownTools | None = None) -> None:
        self._policy = policy
        self._schemas = tools.schemas if tools else {}
        self._read_only = tools.read_only if tools else set()

    def matching(self, name: str) -> list[str]:
        """The real tools that a glob stands for, if they are known, or else the glob."""
        if not is_glob(name) or name == "*":
            return [name]
        return list(filter(glob_matcher(name), list(self._schemas))) or [name]

    def is_harmless(self, name: str) -> bool:
        declared = self._policy.is_read_only if self._policy else lambda _: False
        return all(tool in self._read_only or declared(tool) for tool in self.matching(name))

    def required_arguments(self, tool: str) -> list[str]:
        required = self._schemas.get(tool, {}).get("required")
        return required if isinstance(required, list) else []

    def may_take(self, tool: str, argument: str) -> bool:
        properties = self._schemas.get(tool, {}).get("properties")
        return properties is None or argument in properties

    def typed(self, tool: str, argument: str, value: Any) -> Any:
        """A variable keeps its value as text. This is the number that it spells, if the tool takes a number."""
        takes_number = self._schema_of(tool, argument).get("type") in ("integer", "number")
        return exact if takes_number and (exact := number(value)) is not None else value

    def is_default(self, tool: str, argument: str, value: Any) -> bool:
        """Whether leaving the argument out gives this value, as it does for a shell command's flag that is off."""
        schema = self._schema_of(tool, argument)
        if "default" in schema:
            return bool(schema["default"] == value)
        return value is False and argument in (self.command_arguments(tool) or ())

    def command_arguments(self, tool: str) -> list[str] | None:
        """None unless the name is that of a known shell command, and of no declared tool."""
        if self._policy is None or tool in self._schemas:
            return None
        return self._policy.splitter.arguments_of(tool_name(tool))

    def _schema_of(self, tool: str, argument: str) -> Mapping[str, Any]:
        schema = self._schemas.get(tool, {}).get("properties", {}).get(argument)
        return schema if isinstance(schema, Mapping) else {}
