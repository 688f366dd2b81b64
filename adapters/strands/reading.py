"""Strands' tools and messages, as the guard reads them."""

from typing import Any

from strands import Agent
from strands.tools.decorator import DecoratedFunctionTool
from strands.types.content import Message
from strands.types.tools import AgentTool, ToolUse

from agentltl_guard.integration import as_received, hosted_names, json_object


def schema_of(tool: AgentTool) -> Any:
    return tool.tool_spec["inputSchema"]["json"]


def bind(tool: AgentTool, given: Any) -> Any:
    """The arguments that the tool will get. Raises ValueError if it will not run."""
    if isinstance(tool, DecoratedFunctionTool):
        return tool._metadata.validate_input(given)  # Strands has no public way to a tool's validator
    return as_received(json_object(given), schema_of(tool))


def bind_by_name(agent: Agent, name: str, given: Any) -> Any:
    tool = agent.tool_registry.registry.get(name)
    return given if tool is None else bind(tool, given)


def sub_agents(agent: Agent) -> list[Agent]:
    behind_tools = (getattr(tool, "agent", None) for tool in agent.tool_registry.registry.values())
    return [each for each in behind_tools if isinstance(each, Agent)]


def hosted_tools(agent: Agent) -> list[str]:
    """The names of the tools that the model's provider runs."""
    config = agent.model.get_config()
    if not isinstance(config, dict):
        return []
    definitions = [*(config.get("params") or {}).get("tools", ()), *config.get("anthropic_tools", ())]
    definitions += [tool.model_dump(exclude_none=True) for tool in config.get("gemini_tools", ())]
    return [name for definition in definitions for name in hosted_names(definition)]


def text_of(message: Message) -> str:
    return "\n".join(block["text"] for block in message["content"] if "text" in block)


def message_asking_for(agent: Agent, use: ToolUse) -> Message | None:
    """None for a call that the application makes directly, or that runs in the background after its turn."""
    latest = agent.messages[-1] if agent.messages else None
    is_asked_for = latest is not None and use["toolUseId"] in (each["toolUseId"] for each in _uses_in(latest))
    return latest if is_asked_for else None


def _uses_in(message: Message) -> list[ToolUse]:
    return [block["toolUse"] for block in message["content"] if "toolUse" in block]


def unanswered_uses(agent: Agent, message: Message) -> list[ToolUse]:
    """While a turn is paused, Strands keeps the results that it has so far out of the messages."""
    paused = agent._interrupt_state.pending_tool_execution
    answered = {result["toolUseId"] for result in paused.completed_tool_results} if paused else set()
    return [use for use in _uses_in(message) if use["toolUseId"] not in answered]


def past(agent: Agent) -> list[Any]:
    """The agent's messages. Of a turn that has paused, only the calls that have ended."""
    paused = agent._interrupt_state.pending_tool_execution
    if paused is None:
        return list(agent.messages)
    waiting = unanswered_uses(agent, paused.assistant_message)
    asked = [block for block in paused.assistant_message["content"] if block.get("toolUse") not in waiting]
    answers = [{"toolResult": result} for result in paused.completed_tool_results]
    return [*agent.messages[:-1], {"role": "assistant", "content": asked}, {"role": "user", "content": answers}]
