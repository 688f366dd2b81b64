"""Fit agents so that a guarded run can see their turns. Outside such a run, a fitted agent refuses to work."""

from functools import partial
from typing import Any

from agents import Agent, AgentHooks, FunctionTool, Handoff, HostedMCPTool, Tool, handoff
from agents.run_internal.turn_resolution import check_for_final_output_from_tools

from agentltl_guard.errors import SessionError
from agentltl_guard.message_prefix import MESSAGE_PREFIX

from ..dialogue import calling_tool, off_loop
from ..toolbox import hosted_names
from .runs import Run, current_run, guarded_run
from .tools import guarded_copy, guarded_handoff, is_guarded, let_ask, original_of, watch_for_errors


def fit(agent: Agent[Any], run: Run) -> None:
    """This agent, and all that it can hand off to or call. A saved run refers to them, so copies would not do."""
    waiting, seen = [agent], set()
    for each in waiting:
        if id(each) in seen or not isinstance(each, Agent):
            continue
        seen.add(id(each))
        if not isinstance(each.hooks, _Hooks):
            each.hooks = _Hooks(each.hooks or AgentHooks())
        vars(each)["get_all_tools"] = partial(_get_all_tools, each)
        handoffs = [item if isinstance(item, Handoff) else handoff(item) for item in each.handoffs]
        waiting += [item._agent_ref() for item in handoffs if item._agent_ref]  # type: ignore[misc]
        each.handoffs = [guarded_handoff(item, fit) for item in handoffs]
        waiting += [tool._agent_instance for tool in each.tools if isinstance(tool, FunctionTool)]
        if each.tool_use_behavior != "run_llm_again" and getattr(each.tool_use_behavior, "func", None) is not _stop:
            each.tool_use_behavior = partial(_stop, each.tool_use_behavior)
        for server in each.mcp_servers:
            watch_for_errors(server)
        run.tools |= {item.tool_name: item for item in handoffs}
        _learn(run, each.tools)


async def _stop(behavior: Any, context: Any, results: list[Any]) -> Any:
    """A refusal is for the model to read, and never the run's final output."""
    results = [each for each in results if not str(each.output).startswith(MESSAGE_PREFIX)]
    return await check_for_final_output_from_tools(Agent("", tool_use_behavior=behavior), results, context)


def _learn(run: Run, tools: list[Tool]) -> None:
    for tool in tools:
        if isinstance(tool, FunctionTool):
            run.tools[tool.name] = tool
        elif tool.name not in run.unreachable or isinstance(tool, HostedMCPTool):
            names = hosted_names(tool.tool_config) if isinstance(tool, HostedMCPTool) else []
            run.unreachable = list(dict.fromkeys([*run.unreachable, tool.name, *names]))


async def _get_all_tools(agent: Agent[Any], context: Any) -> list[Tool]:
    tools, run = await type(agent).get_all_tools(agent, context), current_run.get()
    return tools if run is None else await off_loop(run.guard, _offer, run, tools)


def _offer(run: Run, tools: list[Tool]) -> list[Tool]:
    _learn(run, tools)
    run.check()
    turn = run.turn()
    if run.hides_tools and not run.is_resuming:
        allowed = run.session.allowed_tools(tool.name for tool in tools)
        tools = [tool for tool in tools if tool.name in allowed or not isinstance(tool, FunctionTool)]
    may_ask = run.is_resuming and bool(turn.asking())
    offered = [guarded_copy(tool, may_ask) if isinstance(tool, FunctionTool) else tool for tool in tools]
    run.offered[turn.lane] = offered
    return offered


class _Hooks(AgentHooks[Any]):
    def __init__(self, own: AgentHooks[Any]) -> None:
        self.own = own

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "own"), name)

    async def on_start(self, context: Any, agent: Agent[Any]) -> None:
        if not (run := guarded_run()).has_begun:
            run.has_begun = run.has_heard = True
            await off_loop(run.guard, run.listen, context.turn_input)
        await self.own.on_start(context, agent)

    async def on_llm_start(self, context: Any, agent: Agent[Any], system_prompt: Any, input_items: Any) -> None:
        run = guarded_run()
        await off_loop(run.guard, run.before_model, input_items)
        await self.own.on_llm_start(context, agent, system_prompt, input_items)

    async def on_llm_end(self, context: Any, agent: Agent[Any], response: Any) -> None:
        await self.own.on_llm_end(context, agent, response)
        run = guarded_run()
        await off_loop(run.guard, _reserve, run, agent, response.output)

    async def on_tool_start(self, context: Any, agent: Agent[Any], tool: Tool) -> None:
        if guarded_run() and isinstance(tool, FunctionTool) and not is_guarded(tool):
            raise SessionError(f"The tool {tool.name!r} did not run: this agent does not let the guard intercept it.")
        await self.own.on_tool_start(context, agent, tool)

    async def on_end(self, context: Any, agent: Agent[Any], output: Any) -> None:
        run = guarded_run()
        await off_loop(run.guard, run.finish)
        await self.own.on_end(context, agent, output)

    async def on_tool_end(self, context: Any, agent: Agent[Any], tool: Tool, result: object) -> None:
        await self.own.on_tool_end(context, agent, tool, result)

    async def on_handoff(self, context: Any, agent: Agent[Any], source: Agent[Any]) -> None:
        await self.own.on_handoff(context, agent, source)


def _reserve(run: Run, agent: Agent[Any], output: list[Any]) -> None:
    copies = [tool for tool in run.offered.pop(calling_tool(run.session), []) if isinstance(tool, FunctionTool)]
    offered: dict[str, Any] = {item.tool_name: item for item in agent.handoffs if isinstance(item, Handoff)}
    offered |= {tool.qualified_name: original_of(tool) for tool in copies}
    if run.reserve(output, offered).asking():
        for tool in copies:
            let_ask(tool)
