"""The plugin, which follows the conversation and has each call judged as its tool starts."""

from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

from google.adk.agents import LlmAgent
from google.adk.agents.callback_context import CallbackContext
from google.adk.agents.invocation_context import InvocationContext
from google.adk.events import Event
from google.adk.models.llm_request import LlmRequest
from google.adk.plugins import BasePlugin
from google.adk.tools.base_tool import BaseTool
from google.adk.tools.tool_context import ToolContext
from google.genai.types import FunctionCall

from agentltl_guard.integration import (
    CUT_OFF,
    AgentRun,
    Answer,
    ApprovalRequest,
    Execution,
    Integration,
    Said,
    ToolCall,
    cannot_run,
    hides_failure,
    is_cut_off,
    refusal_text,
    with_note,
)
from agentltl_guard.message_prefix import MESSAGE_PREFIX
from agentltl_guard.runtime.decision import Refused
from agentltl_guard.runtime.guard import Guard

from . import reading

_NAME = "agentltl_guard"
_ANSWER_FIELDS = ("by", "note", "arguments")
RunTool = Callable[..., Awaitable[Any]]


class _Paused(Exception):
    """The call waits for a person. Its argument is the response that the call has meanwhile."""


class GuardPlugin(BasePlugin):
    """Add it to an app: `App(name="shop", root_agent=agent, plugins=[GuardPlugin(guard)])`.

    The session's id is `app_name/user_id/session_id`.
    """

    def __init__(self, guard: Guard) -> None:
        super().__init__(_NAME)
        self._integration = Integration(guard)
        self._tools: dict[str, BaseTool] = {}  # of all agents met so far

    async def before_run_callback(self, *, invocation_context: InvocationContext) -> None:
        reading.mark_prompt(invocation_context)
        # Go first, since a plugin that returns a value keeps a moment from those after it.
        manager = invocation_context.plugin_manager
        manager.plugins = sorted(manager.plugins, key=lambda plugin: plugin is not self)

    async def before_model_callback(self, *, callback_context: CallbackContext, llm_request: LlmRequest) -> None:
        invocation = callback_context.get_invocation_context()
        self._declare(llm_request.tools_dict, invocation, reading.hosted_tools(llm_request, invocation))
        await self._integration.offload(self._follow, invocation)

    async def on_event_callback(self, *, invocation_context: InvocationContext, event: Event) -> None:
        if event.author != "user" and not event.partial and (text := reading.text_of(event.content)):
            await self._integration.offload(lambda: self._run(invocation_context).report(Said("assistant", text)))

    async def before_tool_callback(self, *, tool: BaseTool, tool_args: Any, tool_context: ToolContext) -> None:
        """The agent's own callbacks come later, and may edit or answer the call. So it is judged in the tool."""
        if tool.name not in self._tools and tool_context.tool_confirmation:  # resumed in a new process
            invocation = tool_context.get_invocation_context()
            tools = (
                await invocation.agent.canonical_tools(tool_context) if isinstance(invocation.agent, LlmAgent) else []
            )
            self._declare({each.name: each for each in tools}, invocation)
        reading.check_sub_agent(tool)
        if not (isinstance(tool.run_async, _GuardedRun) and tool.run_async.tool is tool):
            vars(tool)["run_async"] = _GuardedRun(tool, tool.run_async)

    def _declare(self, tools: dict[str, BaseTool], invocation: InvocationContext, hosted: Sequence[str] = ()) -> None:
        for tool in tools.values():
            reading.check_sub_agent(tool)
        are_all = reading.is_only_agent(invocation, tools) and not self._integration.calling_tool()
        self._integration.declare_tools(tools, reading.schema_of, hosted=hosted, are_all=are_all)
        self._tools |= tools

    def _bind(self, name: str, given: Any) -> Any:
        return reading.bind(self._tools[name], given) if name in self._tools else given

    def _run(self, invocation: InvocationContext) -> AgentRun:
        session = invocation.session
        return self._integration.run(
            f"{session.app_name}/{session.user_id}/{session.id}",
            context={**session.state, "user_id": session.user_id},
            agent=f"{invocation.branch or ''} {self._integration.calling_tool()}",
        )

    def _follow(self, invocation: InvocationContext) -> AgentRun:
        """Report the past if the session is new to it, and what the user has sent."""
        run, events = self._run(invocation), invocation.session.events
        prompt = reading.unanswered_prompt(invocation)
        visit = reading.prompt_id(invocation)
        run.catch_up(lambda: reading.past([each for each in events if each is not prompt]), self._bind, visit=visit)
        if prompt is not None:
            run.report(Said("user", reading.text_of(prompt.content), prompt.id))
        if events and events[-1].author == "user":
            for response in events[-1].get_function_responses():  # those of long-running tools
                run.after(response.id, response.response)
        return run

    async def _call(self, tool: BaseTool, run_tool: RunTool, given: dict[str, Any], context: ToolContext) -> Any:
        async def start(arguments: dict[str, Any]) -> Any:
            result = await run_tool(args=arguments, tool_context=context)
            if reading.has_paused(context):
                raise _Paused(result)
            return result

        shadow = self._integration.guard.shadow
        try:
            execution = await self._integration.offload(self._admit, tool, given, context)
            arguments = given if shadow else reading.to_pass(tool, execution.edited or given)
            if tool.is_long_running:
                with execution:
                    return await start(arguments)
            return _for_model(await execution.arun(partial(start, arguments), pauses=(_Paused,)), execution)
        except _Paused as paused:
            return paused.args[0]
        except Refused as refused:
            return {"error": refusal_text(refused, tool.name)}

    def _admit(self, tool: BaseTool, given: dict[str, Any], context: ToolContext) -> Execution:
        run, turn = self._follow(context.get_invocation_context()), reading.turn_of(context)
        shadow, confirmation = self._integration.guard.shadow, context.tool_confirmation
        if turn is None:
            run.close_turn()
        elif is_cut_off(turn.finish_reason) and not shadow:
            raise cannot_run(tool.name, CUT_OFF)
        else:
            run.reserve_once(turn.id, partial(reading.unanswered_calls, context, turn), self._tool_call)
        try:
            call = ToolCall(context.function_call_id, tool.name, reading.bind(tool, given))
        except ValueError as error:
            if not shadow:
                raise cannot_run(tool.name, error) from None
            call = ToolCall(context.function_call_id, tool.name, given)
        if confirmation and not confirmation.confirmed and run.approval_request(call) is None and not shadow:
            raise cannot_run(tool.name, "A person declined it.")  # even if the guard no longer sees a reason to ask
        admit = run.before if tool.is_long_running else run.admit
        return admit(call, ask=partial(_ask, context), bind=lambda _, edited: reading.bind(tool, edited))

    def _tool_call(self, call: FunctionCall) -> ToolCall:
        if call.name not in self._tools:
            raise ValueError("It will not come to the guard.")
        return ToolCall(call.id, call.name, self._bind(call.name, call.args or {}))


class _GuardedRun(NamedTuple):
    """Takes the place of a tool's `run_async`. The tool may also serve an app that has no guard."""

    tool: BaseTool
    run_async: RunTool

    async def __call__(self, *, args: dict[str, Any], tool_context: ToolContext) -> Any:
        plugin = tool_context.get_invocation_context().plugin_manager.get_plugin(_NAME)
        if isinstance(plugin, GuardPlugin):
            return await plugin._call(self.tool, self.run_async, args, tool_context)
        return await self.run_async(args=args, tool_context=tool_context)


def _for_model(result: Any, execution: Execution) -> Any:
    if not isinstance(result, dict | str) and hides_failure(result, str(result)):
        result = {"error": str(result)}
    if execution.edited is None:
        return result
    if isinstance(result, str):
        return with_note(result, execution.edit_note)
    return {**(result if isinstance(result, dict) else {"result": result}), "guard_note": execution.edit_note}


def _ask(context: ToolContext, request: ApprovalRequest) -> Answer:
    if (confirmation := context.tool_confirmation) is not None:
        payload = confirmation.payload if isinstance(confirmation.payload, dict) else {}
        return Answer(confirmation.confirmed, **{name: payload[name] for name in _ANSWER_FIELDS if name in payload})
    context.request_confirmation(hint=request.message, payload={"rules": request.rules, "approval": request.id})
    context.actions.skip_summarization = True  # or the model is called again at once
    raise _Paused({"error": f"{MESSAGE_PREFIX} The call waits for a person's approval."})
