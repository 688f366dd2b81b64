"""The plugin: hooks that follow the conversation, and middleware that judges each call."""

from collections.abc import AsyncGenerator
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

from strands import Agent
from strands.agent import AgentResult
from strands.hooks import AfterInvocationEvent, BeforeInvocationEvent, BeforeToolCallEvent
from strands.middleware import ExecuteToolContext, ExecuteToolStage, ToolResultEvent
from strands.plugins import Plugin
from strands.types._events import ToolInterruptEvent
from strands.types.tools import ToolUse

from agentltl_guard.integration import (
    SEND_BACKS,
    AgentRun,
    Answer,
    ApprovalRequest,
    Debt,
    Execution,
    Integration,
    Said,
    ToolCall,
    cannot_run,
)
from agentltl_guard.runtime.decision import Refused
from agentltl_guard.runtime.guard import Guard

from . import reading, results

_DEBT = "guard_debt"
_LAST = float("inf")  # the order of a hook that runs after all others
_FINISHES = ("end_turn", "stop_sequence", "tool_use")  # the last is that of structured output
_guards_of: WeakKeyDictionary[Agent, set[Guard]] = WeakKeyDictionary()


def debt_of(result: AgentResult) -> Debt | None:
    """What the agent still owed when it returned this result."""
    debt: Debt | None = result.state.get(_DEBT)
    return debt


class GuardPlugin(Plugin):
    """Add it to an agent: `Agent(tools=tools, plugins=[GuardPlugin(guard)])`.

    The session is `conversation`, or that of the agent's session manager. With neither, it lasts as long as the agent.
    """

    name = "agentltl-guard"

    def __init__(self, guard: Guard, *, conversation: str | None = None, send_backs: int = SEND_BACKS) -> None:
        super().__init__()
        self._integration = Integration(guard, send_backs=send_backs)
        self._conversation = conversation

    def init_agent(self, agent: Agent) -> None:
        guards, offload = _guards_of.setdefault(agent, set()), self._integration.offload
        if self._integration.guard in guards:  # a sub-agent may have a plugin of its own
            return
        guards.add(self._integration.guard)
        agent.add_middleware(ExecuteToolStage, self._execute)
        agent.hooks.add_callback(BeforeToolCallEvent, self._stand_innermost)
        agent.hooks.add_callback(BeforeInvocationEvent, partial(offload, self._start), order=_LAST)
        agent.hooks.add_callback(AfterInvocationEvent, partial(offload, self._finish), order=_LAST)

    def _run(self, event: Any) -> AgentRun:
        agent = event.agent
        conversation = self._conversation or (agent.session_id if agent._session_manager else None)
        name = f"{agent.agent_id} {agent.name} {self._integration.calling_tool()}"
        return self._integration.run(conversation, context=event.invocation_state, owner=agent, agent=name)

    def _start(self, event: BeforeInvocationEvent) -> None:
        agent, run = event.agent, self._run(event)
        tools, sub_agents = agent.tool_registry.registry, reading.sub_agents(agent)
        for sub_agent in sub_agents:
            self.init_agent(sub_agent)
        hosted, are_all = reading.hosted_tools(agent), not (sub_agents or run.is_nested)
        self._integration.declare_tools(tools, reading.schema_of, hosted=hosted, are_all=are_all)

        given, request = event.messages or [], event.invocation_context
        bind = partial(reading.bind_by_name, agent)
        run.catch_up(lambda: [*reading.past(agent), *given[:-1]], bind, visit=request)
        # Once a request has taken a turn, a prompt comes from a hook, a send-back or another agent of a graph.
        is_new_request = not (request and request.usage["turns_taken"])
        if is_new_request and given and given[-1]["role"] == "user":
            run.report(Said("user", reading.text_of(given[-1])))

    def _stand_innermost(self, event: BeforeToolCallEvent) -> None:
        """Middleware further in could retry or edit a call unseen. Strands has no public way to order it."""
        stages = event.agent._middleware_registry._handlers
        stages[ExecuteToolStage] = sorted(stages[ExecuteToolStage], key=lambda each: each.handler == self._execute)

    async def _execute(self, context: ExecuteToolContext, next_fn: Any) -> AsyncGenerator[Any, None]:
        offload, tool = self._integration.offload, context.tool
        try:
            execution = await offload(self._admit, context)
        except Refused as refused:
            yield results.refusal(context.tool_use, str(refused))
            return
        if tool is None or execution is None:
            async for event in next_fn(context):
                yield event
            return
        if execution.edited is not None:
            context = context.replace(tool_use={**context.tool_use, "input": execution.edited})
        watch = results.Watch(tool)
        with execution:
            async for event in next_fn(context.replace(tool=watch.tool)):
                if isinstance(event, ToolResultEvent):
                    await offload(execution.end, *watch.outcome(event))
                    if execution.edited is not None:
                        results.add_note(event, execution.edit_note)
                elif isinstance(event, ToolInterruptEvent):
                    await offload(execution.pause)
                yield event

    def _admit(self, context: ExecuteToolContext) -> Execution | None:
        """None if there is nothing to judge, and Strands is to answer. Raises `Refused`."""
        run, tool, use = self._run(context), context.tool, context.tool_use
        if tool is None or tool.tool_type == "structured_output":
            return None
        _reserve_turn(run, context.agent, use)
        try:
            call = ToolCall(use["toolUseId"], tool.tool_name, reading.bind(tool, use["input"]))
        except ValueError as error:
            if self._integration.guard.shadow:
                return None
            raise cannot_run(tool.tool_name, error) from None
        earlier = _answer_in(context.interrupt(self.name, response=True).response)  # a default, so this cannot pause
        if not earlier.approved:  # a no holds even if the guard no longer sees a reason to ask
            run.answer(call, earlier)
            raise cannot_run(call.tool, f"A person declined it. {earlier.note}")
        return run.admit(call, ask=partial(_ask, context), bind=lambda _, edited: reading.bind(tool, edited))

    def _finish(self, event: AfterInvocationEvent) -> None:
        result = event.result
        if result is None or result.stop_reason not in _FINISHES or event.resume is not None:
            return
        finish = self._run(event).finish(Said("assistant", reading.text_of(result.message)))
        result.state[_DEBT] = finish.debt
        event.resume = finish.send_back


def _reserve_turn(run: AgentRun, agent: Any, use: ToolUse) -> None:
    message = reading.message_asking_for(agent, use)
    if message is None:
        return

    def open_turn() -> list[ToolUse]:
        run.report(Said("assistant", reading.text_of(message)))
        return reading.unanswered_uses(agent, message)

    def to_call(each: ToolUse) -> ToolCall:
        if each["name"] not in agent.tool_registry.registry:
            raise ValueError("It will not come to the guard.")
        return ToolCall(each["toolUseId"], each["name"], reading.bind_by_name(agent, each["name"], each["input"]))

    run.reserve_once(message["tracking_id"], open_turn, to_call)


def _ask(context: ExecuteToolContext, request: ApprovalRequest) -> Answer:
    """Raises to pause the run, and returns when it has been resumed."""
    reason = {"rules": request.rules, "message": request.message, "approval": request.id}
    return _answer_in(context.interrupt(GuardPlugin.name, reason=reason).response)


def _answer_in(response: Any) -> Answer:
    """A response is True, or a dict with the fields of an `Answer`. Any other is a no."""
    fields = response if isinstance(response, dict) else {"approved": response}
    return Answer(**{**fields, "approved": fields.get("approved") is True})
