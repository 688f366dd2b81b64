"""`Runner`, with a guard."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from inspect import isawaitable
from typing import Any

from agents import (
    Agent,
    RunConfig,
    RunContextWrapper,
    RunInputQueue,
    Runner,
    RunResult,
    RunResultStreaming,
    RunState,
)

from agentltl_guard.errors import SessionError
from agentltl_guard.integration import SEND_BACKS, Debt, Integration
from agentltl_guard.runtime.guard import Guard
from agentltl_guard.runtime.session import Session

from . import chains
from .failures import worded_as_failure
from .hooks import guard_agents
from .runs import Run, current_run


def debt_of(result: RunResult | RunResultStreaming) -> Debt | None:
    """What the agent still owed when this run ended."""
    run: Run = vars(result)["_guarded_run"]
    return run.debt


class GuardedRunner:
    """Use it in place of `Runner`: `await GuardedRunner(guard).run(agent, "Ship it.", conversation="release-7")`.

    Its methods take `Runner`'s arguments. The session is `conversation=`, else the SDK's own id for the conversation,
    else that of the run with the `previous_response_id`, else the run.
    """

    def __init__(
        self, guard: Guard, *, send_backs: int = SEND_BACKS, hide_tools: bool = False, explain_rules: bool = False
    ) -> None:
        self.guard, self.send_backs, self.hide_tools, self.explain_rules = guard, send_backs, hide_tools, explain_rules
        self._integration = Integration(guard, send_backs=send_backs)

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
        """Changes `options` into those for `Runner`."""
        config = options.get("run_config") or RunConfig()
        config = RunConfig(**config) if isinstance(config, dict) else config
        state = input if isinstance(input, RunState) else None
        session, context = self._session(options, config, state), _option("context", options, state)
        self._integration.run(session, context=context.context if isinstance(context, RunContextWrapper) else context)
        run = Run(self._integration, session, self.hide_tools)
        if self.send_backs and self._integration.may_send_back():  # with a queue, the SDK takes a slower path
            run.queue = config.input_queue or RunInputQueue()
        options["run_config"] = self._guarded_config(config, run)
        guard_agents(agent, run)
        if state is not None:
            guard_agents(state._current_agent or agent, run)
            run.resume(state)
        token = current_run.set(run)
        try:
            yield run
        finally:
            current_run.reset(token)

    def _session(self, options: dict[str, Any], config: RunConfig, state: RunState[Any] | None) -> Session:
        if conversation := options.pop("conversation", None):
            return self.guard.session(conversation)
        memory = options.get("session")
        name = getattr(memory, "session_id", None) or _option("conversation_id", options, state) or config.group_id
        if name or self._integration.open_session():
            return self._integration.session(name)
        if previous := _option("previous_response_id", options, state):
            return self._chained_session(previous)
        return self.guard.session()

    def _chained_session(self, previous: str) -> Session:
        known = chains.session_of(self.guard, previous)
        if known is not None:
            return known if isinstance(known, Session) else self.guard.session(known)
        if not self.guard.shadow and (rules := self._integration.rules_that_need_history()):
            raise SessionError(
                f"This run goes on from a response that the guard has not seen, so rule {rules[0]!r} would start "
                "afresh. Pass the same conversation=ID to every run of the chain, and give the guard a store."
            )
        return self.guard.session()

    def _guarded_config(self, config: RunConfig, run: Run) -> RunConfig:
        changes: dict[str, Any] = {"input_queue": run.queue or config.input_queue}
        if self.explain_rules:
            changes["call_model_input_filter"] = partial(self._with_rules, config.call_model_input_filter)
        if config.tool_error_formatter is not None:
            changes["tool_error_formatter"] = partial(worded_as_failure, config.tool_error_formatter)
        return replace(config, tool_not_found_behavior="return_error_to_model", **changes)

    async def _with_rules(self, own_filter: Any, data: Any) -> Any:
        sent = own_filter(data) if own_filter else data.model_data
        sent = await sent if isawaitable(sent) else sent
        return replace(sent, instructions=f"{sent.instructions or ''}\n\n{self._integration.rules_text()}".strip())


def _option(name: str, options: dict[str, Any], state: RunState[Any] | None) -> Any:
    """One of `Runner`'s. A saved run has its own, under a private name."""
    return getattr(state, f"_{name}", None) if options.get(name) is None else options[name]
