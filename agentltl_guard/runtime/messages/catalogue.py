"""What is known of the tools: which exist, what they take, and which change nothing."""

from collections.abc import Mapping
from typing import Any

from agentltl_guard.policy.rules import Policy
from agentltl_guard.runtime.tools import KnownTools
from agentltl_guard.tool_names import tool_name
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

    def is_default(self, tool: str, argument: str, value: Any) -> bool:
        """Whether leaving the argument out gives this value, as it does for a shell command's flag that is off."""
        if tool in self._schemas:
            schema = self._schemas[tool].get("properties", {}).get(argument)
            return isinstance(schema, Mapping) and "default" in schema and schema["default"] == value
        if value is not False or self._policy is None:
            return False
        return argument in (self._policy.splitter.arguments_of(tool_name(tool)) or ())
