"""Claude Code as the SDK runs it: with tools of the application's own, and without a terminal to ask at."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from claude_agent_sdk import ClaudeAgentOptions
from mcp import Client

from agentltl_guard.hooks.claude_code import ClaudeCode
from agentltl_guard.hooks.host import Calls, Payload
from agentltl_guard.integration import as_received
from agentltl_guard.policy.namespaces import name_for_rules
from agentltl_guard.policy.rules import Policy


class OwnTool(NamedTuple):
    name: str  # without `mcp__server__`
    schema: Mapping[str, Any]


async def own_tools(options: ClaudeAgentOptions) -> dict[str, OwnTool]:
    """Those of the in-process servers, by the names that Claude knows."""
    tools = {}
    servers: Mapping[str, Any] = options.mcp_servers if isinstance(options.mcp_servers, dict) else {}
    for server, config in servers.items():
        if config.get("type") == "sdk":
            async with Client(config["instance"]) as client:
                for tool in (await client.list_tools()).tools:
                    tools[f"mcp__{server}__{tool.name}"] = OwnTool(tool.name, tool.input_schema)
    return tools


class EmbeddedClaudeCode(ClaudeCode):
    def __init__(self, options: ClaudeAgentOptions, tools: dict[str, OwnTool]) -> None:
        self._tools = tools
        self._has_prompt = bool(options.can_use_tool or options.permission_prompt_tool_name)
        self._resumed = options.resume

    def schemas(self, policy: Policy) -> dict[str, Mapping[str, Any]]:
        """Rules may call a tool `pay` or `mcp__shop__pay`."""
        return {name_for_rules(policy, tool.name, full): tool.schema for full, tool in self._tools.items()}

    def calls(self, payload: Payload, policy: Policy) -> Calls:
        [(full, arguments)] = super().calls(payload, policy)
        if (tool := self._tools.get(full)) is None:
            return [(full, arguments)]
        return [(name_for_rules(policy, tool.name, full), as_received(arguments, tool.schema))]

    def parent_session(self, payload: Payload) -> str | None:
        return self._resumed or super().parent_session(payload)

    def can_ask(self, payload: Payload) -> bool:
        return self._has_prompt and super().can_ask(payload)
