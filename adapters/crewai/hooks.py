"""The hooks, which check each agent and have each call judged as its tool starts."""

from collections.abc import Callable
from contextvars import ContextVar
from functools import partial
from typing import Any, ClassVar, Self

from crewai import TaskOutput
from crewai.agents.agent_adapters.base_agent_adapter import BaseAgentAdapter
from crewai.hooks import LLMCallHookContext, ToolCallHookContext
from crewai.hooks.contexts import StepContext
from crewai.hooks.dispatch import HookAborted, InterceptionPoint, register, unregister
from crewai.tools.tool_failure import ToolFailure

from agentltl_guard.errors import InputError, SessionError
from agentltl_guard.integration import SEND_BACKS, AgentRun, Integration, Said, ToolCall, refusal_text
from agentltl_guard.logs import log
from agentltl_guard.runtime.decision import Refused
from agentltl_guard.runtime.guard import Guard

from . import tools

# Between the two tool hooks: the run in which all of CrewAI's attempts at the call are one turn.
_attempts: ContextVar[AgentRun | None] = ContextVar("agentltl_guard_attempts", default=None)


class GuardHooks:
    """Call `GuardHooks(guard).register()` once, or use it as a `with` block. CrewAI's hooks are global.

    The session is that of an enclosing `with guard.session(...)` block, or else `conversation`.
    """

    _registered: ClassVar["GuardHooks | None"] = None

    def __init__(self, guard: Guard, *, conversation: str | None = None, send_backs: int = SEND_BACKS) -> None:
        self._integration = Integration(guard, send_backs=send_backs, sees_user=False)
        self._conversation = conversation
        self._hooks: dict[InterceptionPoint, Callable[[Any], None]] = {
            InterceptionPoint.PRE_STEP: partial(self._or_abort, _before_task),
            InterceptionPoint.PRE_MODEL_CALL: partial(self._or_abort, self._before_model),
            InterceptionPoint.PRE_TOOL_CALL: partial(self._or_abort, self._before_tool),
            InterceptionPoint.POST_TOOL_CALL: _after_tool,
        }

    def register(self) -> Self:
        if GuardHooks._registered is not None:
            raise InputError("GuardHooks are already registered. Register once, and give each conversation a session.")
        GuardHooks._registered = self
        for point, hook in self._hooks.items():
            register(point, hook)
        return self

    def unregister(self) -> None:
        if GuardHooks._registered is self:
            GuardHooks._registered = None
        for point, hook in self._hooks.items():
            unregister(point, hook)

    def __enter__(self) -> Self:
        return self.register()

    def __exit__(self, *error: object) -> None:
        self.unregister()

    def guardrail(self, output: TaskOutput) -> tuple[bool, Any]:
        """For the last task, as `Task(guardrail=hooks.guardrail)`: sends back an agent that still owes something."""
        send_back = self._run().finish(Said("assistant", output.raw)).send_back
        return (True, output) if send_back is None else (False, send_back)

    def _run(self) -> AgentRun:
        if self._conversation is None and self._integration.open_session() is None:
            raise SessionError("Start the crew inside `with guard.session(...)`, or give GuardHooks a `conversation`.")
        return self._integration.run(self._conversation, can_pause=False)

    def _or_abort(self, hook: Callable[[Any], None], context: Any) -> None:
        """CrewAI ignores any exception from a hook but `HookAborted`."""
        if GuardHooks._registered is not self:  # an agent keeps the model hooks that it first ran with
            return
        try:
            hook(context)
        except Exception as error:
            if not self._integration.guard.shadow:
                raise HookAborted(str(error)) from error
            log("warning", "calls may go unjudged", error=str(error))

    def _before_model(self, context: LLMCallHookContext) -> None:
        executor = context.executor or getattr(context.agent, "agent_executor", None)
        own = {tools.name_of(tool): tool for tool in getattr(executor, "original_tools", None) or ()}
        hosted = getattr(context.llm, "builtin_tools", None) or ()
        crew = context.crew
        is_only_task = crew is not None and len(crew.tasks) == 1 and crew.agents == [context.agent]
        for tool in own.values():
            tools.wrap(tool, _around_tool)  # here too, so that a tool that cannot be wrapped stops the crew
        if own or hosted:
            self._run()
            _check_cache(context.agent)
            self._integration.declare_tools(own, tools.schema_of, hosted=hosted, are_all=is_only_task)

    def _before_tool(self, context: ToolCallHookContext) -> None:
        if context.tool is not None:  # otherwise CrewAI answers that there is no such tool
            tools.wrap(context.tool, _around_tool)
        _check_cache(context.agent)
        run = self._run()
        run.reserve([])
        _attempts.set(run)

    def _call(self, tool: tools.AnyTool, function: Callable[..., Any], arguments: dict[str, Any]) -> Any:
        call = ToolCall(None, tools.name_of(tool), arguments)
        run, attempts = self._run(), _attempts.get()
        if attempts is not None and attempts.session is run.session:
            run = attempts
        token = _attempts.set(None)  # what the tool calls in turn is no attempt at this call
        try:
            execution = run.admit(call, bind=lambda _, edited: tools.validated(tool, edited))
            if execution.edited is None:
                return execution.run(partial(function, **arguments), read=tools.outcome_of)
            result = execution.run(partial(function, **tools.validated(tool, execution.edited)), read=tools.outcome_of)
            return tools.noted(tool, result, execution.edit_note)
        except Refused as refused:
            # Not raised, which CrewAI would retry; and not plain text, which could become the task's answer.
            return ToolFailure(message=refusal_text(refused, call.tool))
        finally:
            _attempts.reset(token)


def _around_tool(tool: tools.AnyTool, function: Callable[..., Any], arguments: dict[str, Any]) -> Any:
    """A tool stays wrapped after the hooks are unregistered."""
    hooks = GuardHooks._registered
    return function(**arguments) if hooks is None else hooks._call(tool, function, arguments)


def _after_tool(context: ToolCallHookContext) -> None:
    _attempts.set(None)


def _before_task(context: StepContext) -> None:
    if isinstance(context.agent, BaseAgentAdapter):
        raise InputError(
            f"The agent {context.agent.role!r} runs on another framework, which CrewAI's hooks do not see."
        )


def _check_cache(agent: Any) -> None:
    if getattr(getattr(agent, "tools_handler", None), "cache", None) is not None:
        raise InputError("A cached result would reach the model without being judged. Remove `cache=True`.")
