"""`Runner`, with a guard."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from inspect import isawaitable
from typing import Any

from agents import Agent, RunConfig, RunInputQueue, Runner, RunResult, RunResultStreaming, RunState

from agentltl_guard.runtime.guard import Guard

from ..dialogue import SEND_BACKS, Debt, open_session
from ..toolbox import Toolbox
from .hooks import fit
from .runs import Run, current_run


def debt_of(result: RunResult | RunResultStreaming) -> Debt | None:
    """What the agent still owed when this run ended."""
    run: Run = vars(result)["_guarded_run"]
    return run.debt


class GuardedRunner:
    """Takes `Runner`'s arguments. The session is `conversation=`, else the SDK's own id for it, else the run."""

    def __init__(
        self, guard: Guard, *, send_backs: int = SEND_BACKS, hide_tools: bool = False, explain_rules: bool = False
    ) -> None:
        self.guard, self.send_backs, self.hide_tools = guard, send_backs, hide_tools
        self._rules = guard.policy.describe() if explain_rules else ""
        self._toolbox = Toolbox(guard)

    async def run(self, agent: Agent[Any], input: Any, **options: Any) -> RunResult:
        with self._running(agent, input, options) as run:
            result = await Runner.run(agent, input, **options)
        vars(result)["_guarded_run"] = run
        return result

    def run_sync(self, agent: Agent[Any], input: Any, **options: Any) -> RunResult:
        with self._running(agent, input, options) as run:
            result = Runner.run_sync(agent, input, **options)
        vars(result)["_guarded_run"] = run
        return result

    def run_streamed(self, agent: Agent[Any], input: Any, **options: Any) -> RunResultStreaming:
        with self._running(agent, input, options) as run:
            result = Runner.run_streamed(agent, input, **options)
        vars(result)["_guarded_run"] = run
        return result

    @contextmanager
    def _running(self, agent: Agent[Any], input: Any, options: dict[str, Any]) -> Iterator[Run]:
        config = options.get("run_config") or RunConfig()
        config = RunConfig(**config) if isinstance(config, dict) else config
        own_id = (
            getattr(options.get("session"), "session_id", None) or options.get("conversation_id") or config.group_id
        )
        conversation = options.pop("conversation", None)
        session = self.guard.session(conversation) if conversation else open_session(self.guard)
        session = session or self.guard.session(own_id)
        run = Run(session, self._toolbox, self.send_backs, self.hide_tools)
        if self.send_backs and any(machine.may_owe for machine in self.guard.policy.machines.values()):
            run.queue = config.input_queue or RunInputQueue()
        explain = partial(self._explain, config.call_model_input_filter) if self._rules else None
        options["run_config"] = replace(
            config,
            input_queue=run.queue or config.input_queue,
            call_model_input_filter=explain or config.call_model_input_filter,
            tool_not_found_behavior="return_error_to_model",
        )
        fit(agent, run)
        if isinstance(input, RunState):
            fit(input._current_agent or agent, run)
            run.resume(input)
        token = current_run.set(run)
        try:
            yield run
        finally:
            current_run.reset(token)

    async def _explain(self, own_filter: Any, data: Any) -> Any:
        sent = own_filter(data) if own_filter else data.model_data
        sent = await sent if isawaitable(sent) else sent
        return replace(sent, instructions=f"{sent.instructions or ''}\n\n{self._rules}".lstrip())
