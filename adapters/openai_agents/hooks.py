"""Change agents so that a guarded run can see their turns. Outside such a run, a guarded agent refuses to work."""

from functools import partial
from typing import Any

from agents import Agent, AgentHooks, FunctionTool, Handoff, HostedMCPTool, Tool, handoff
from agents.run_internal.turn_resolution import check_for_final_output_from_tools

from agentltl_guard.errors import SessionError
from agentltl_guard.integration import AgentRun, hosted_names
from agentltl_guard.message_prefix import MESSAGE_PREFIX

from . import chains
from .runs import Offer, Run, current_run, guarded_run
from .tools import guarded_copy, guarded_handoff, let_ask, original_of, watch_results


def guard_agents(first: Agent[Any], run: Run) -> None:
    """This agent, and all that it can hand off to or call. A saved run refers to them, so copies would not do."""
    waiting, seen = [first], set()
    while waiting:
        agent = waiting.pop(0)
        if isinstance(agent, Agent) and id(agent) not in seen:
            seen.add(id(agent))
            waiting += _guard_agent(agent, run)


def _guard_agent(agent: Agent[Any], run: Run) -> list[Any]:
    """Returns the agents that it leads to, which the SDK keeps under private names."""
    if not isinstance(agent.hooks, _Hooks):
        agent.hooks = _Hooks(agent.hooks or AgentHooks())
    vars(agent)["get_all_tools"] = partial(_get_all_tools, agent)
    behavior = agent.tool_use_behavior
    if behavior != "run_llm_again" and getattr(behavior, "func", None) is not _stop_unless_refused:
        agent.tool_use_behavior = partial(_stop_unless_refused, behavior)
    for server in agent.mcp_servers:
        watch_results(server)
    handoffs = [item if isinstance(item, Handoff) else handoff(item) for item in agent.handoffs]
    agent.handoffs = [guarded_handoff(item, guard_agents) for item in handoffs]
    for item in handoffs:
        run.add_tool(item)
    _add_tools(run, agent.tools)
    targets = [item._agent_ref() for item in handoffs if item._agent_ref]
    return targets + [tool._agent_instance for tool in agent.tools if isinstance(tool, FunctionTool)]


async def _stop_unless_refused(behavior: Any, context: Any, results: list[Any]) -> Any:
    """A refusal is for the model to read, and never the run's final output."""
    results = [each for each in results if not str(each.output).startswith(MESSAGE_PREFIX)]
    return await check_for_final_output_from_tools(Agent("", tool_use_behavior=behavior), results, context)


def _add_tools(run: Run, tools: list[Tool]) -> None:
    for tool in tools:
        if isinstance(tool, FunctionTool):
            run.add_tool(tool)
        else:
            names = [tool.name, *(hosted_names(tool.tool_config) if isinstance(tool, HostedMCPTool) else ())]
            run.unreachable += [name for name in dict.fromkeys(names) if name not in run.unreachable]


async def _get_all_tools(agent: Agent[Any], context: Any) -> list[Tool]:
    tools, run = await type(agent).get_all_tools(agent, context), current_run.get()
    return tools if run is None else await run.offload(_guarded_copies, run, tools)


def _guarded_copies(run: Run, tools: list[Tool]) -> list[Tool]:
    """A turn nearly always has the tools of the one before, and then also its copies."""
    agent = run.agent()
    offer = run.offers.get(agent.agent)
    is_same = offer is not None and offer.fields == list(map(vars, tools))
    if not is_same:
        _add_tools(run, tools)
    run.check_tools()
    if run.hides_tools and not run.is_resuming:
        allowed = agent.allowed_tools(run.name_of(tool) for tool in tools if isinstance(tool, FunctionTool))
        tools = [tool for tool in tools if not isinstance(tool, FunctionTool) or run.name_of(tool) in allowed]
    if offer is None or not is_same or run.hides_tools:
        copies = [guarded_copy(tool) if isinstance(tool, FunctionTool) else tool for tool in tools]
        by_name = {tool.qualified_name: tool for tool in tools if isinstance(tool, FunctionTool)}
        offer = run.offers[agent.agent] = Offer([dict(vars(tool)) for tool in tools], copies, by_name)
    if run.is_resuming:
        _let_ask_if_waiting(run, agent)
    return list(offer.copies)


def _after_model(run: Run, agent: Agent[Any], response: Any) -> None:
    agent_run = run.agent()
    offered: dict[str, Any] = {item.tool_name: item for item in agent.handoffs if isinstance(item, Handoff)}
    if offer := run.offers.get(agent_run.agent):
        offered |= offer.by_name
    run.after_model(agent_run, response.output, offered)
    _let_ask_if_waiting(run, agent_run)
    if response.response_id:
        chains.remember(run.integration.guard, response.response_id, run.session)


def _let_ask_if_waiting(run: Run, agent: AgentRun) -> None:
    """The copies that may ask serve for this turn only."""
    if agent.waiting_ids() and (offer := run.offers.get(agent.agent)):
        offer.fields.clear()
        for tool in filter(original_of, offer.copies):
            let_ask(tool)


class _Hooks(AgentHooks[Any]):
    """Around the agent's `own` hooks."""

    def __init__(self, own: AgentHooks[Any]) -> None:
        self.own = own

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "own"), name)

    async def on_start(self, context: Any, agent: Agent[Any]) -> None:
        if not (run := guarded_run()).has_begun:
            await run.offload(run.begin, context.turn_input)
        await self.own.on_start(context, agent)

    async def on_llm_start(self, context: Any, agent: Agent[Any], system_prompt: Any, input_items: Any) -> None:
        run = guarded_run()
        await run.offload(run.before_model, input_items)
        await self.own.on_llm_start(context, agent, system_prompt, input_items)

    async def on_llm_end(self, context: Any, agent: Agent[Any], response: Any) -> None:
        await self.own.on_llm_end(context, agent, response)
        run = guarded_run()
        await run.offload(_after_model, run, agent, response)

    async def on_tool_start(self, context: Any, agent: Agent[Any], tool: Tool) -> None:
        guarded_run()
        if isinstance(tool, FunctionTool) and original_of(tool) is None:
            raise SessionError(f"The tool {tool.name!r} did not run: this agent does not let the guard intercept it.")
        await self.own.on_tool_start(context, agent, tool)

    async def on_end(self, context: Any, agent: Agent[Any], output: Any) -> None:
        run = guarded_run()
        await run.offload(run.finish)
        await self.own.on_end(context, agent, output)

    async def on_tool_end(self, context: Any, agent: Agent[Any], tool: Tool, result: object) -> None:
        await self.own.on_tool_end(context, agent, tool, result)

    async def on_handoff(self, context: Any, agent: Agent[Any], source: Agent[Any]) -> None:
        await self.own.on_handoff(context, agent, source)
