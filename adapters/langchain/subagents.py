"""A guarded tool may start an agent that knows nothing of the guard, as deepagents' `task` does.

Callbacks are inherited by all that a tool runs, so they are where that agent's calls can still be judged. They also
catch a tool that later middleware puts into a request of its own making.
"""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler, BaseCallbackManager, CallbackManager, Callbacks
from langgraph.errors import GraphBubbleUp
from langgraph.prebuilt.tool_node import ToolInvocationError

from agentltl_guard.integration import AgentRun, Execution, Integration, ToolCall
from agentltl_guard.runtime.decision import Refused
from agentltl_guard.runtime.session import Session
from agentltl_guard.values import PartlyKnownArguments

from .arguments import Signature
from .messages import outcome_in


class _RefusedInSubagent(Refused, ToolInvocationError):
    """A `ToolNode` answers a `ToolInvocationError` with its message, so the sub-agent can go on."""

    def __init__(self, refused: Refused) -> None:
        Exception.__init__(self, refused.decision)
        self.decision, self.message = refused.decision, str(refused)


class SubagentWatch(BaseCallbackHandler):
    """Judges the calls that a model makes inside one guarded tool."""

    raise_error = True  # or a refusal would only be logged
    run_inline = True  # in the context of the tool, so that a decorator on it finds the call
    ignore_llm = ignore_chain = ignore_retriever = ignore_chat_model = ignore_retry = ignore_custom_event = True

    def __init__(
        self, integration: Integration, session: Session, known: Mapping[str, Signature], run: AgentRun | None = None
    ) -> None:
        """With a `run`, it also judges the tool that it is given to, as a call of that run."""
        self.integration, self.session, self.known, self.run = integration, session, known, run
        self._running: dict[UUID, Execution] = {}

    def added_to(self, callbacks: Callbacks) -> BaseCallbackManager:
        """The tool's callbacks, with this one for all that it starts.

        It replaces the watch of any tool around this one, so that a guarded sub-agent is not judged twice.
        """
        if isinstance(callbacks, BaseCallbackManager):
            manager = callbacks.copy()
        else:
            manager = CallbackManager(list(callbacks or ()), list(callbacks or ()))
        for handler in [each for each in manager.handlers if isinstance(each, SubagentWatch)]:
            if handler.integration.guard is self.integration.guard:
                manager.remove_handler(handler)
        manager.inheritable_handlers.append(self)
        if self.run is not None:
            manager.handlers.append(self)
        return manager

    def on_tool_start(self, serialized: dict[str, Any], input_str: str, *, run_id: UUID, **details: Any) -> None:
        id = details.get("tool_call_id")
        if id is None:  # it is the tool's own code that calls
            return
        call = ToolCall(id, serialized["name"], self._arguments(serialized, details.get("inputs") or {}))
        try:
            execution = (self.run or self.integration.run(self.session)).admit(call)
        except Refused as refused:
            raise _RefusedInSubagent(refused) from None
        self._running[run_id] = execution
        execution.__enter__()

    def _arguments(self, tool: Mapping[str, Any], given: dict[str, Any]) -> Any:
        """A callback is not shown the tool. Unless it is one of the outer agent's, its defaults are unknown."""
        signature = self.known.get(tool["name"])
        if signature is not None and signature.tool.description == tool.get("description"):
            with suppress(ValueError):
                return signature.bind(given)
        return PartlyKnownArguments(given)

    def on_tool_end(self, output: Any, *, run_id: UUID, **details: Any) -> None:
        if (execution := self._leave(run_id)) is not None:
            execution.end(*outcome_in(None, output))

    def on_tool_error(self, error: BaseException, *, run_id: UUID, **details: Any) -> None:
        if (execution := self._leave(run_id)) is None:
            return
        if isinstance(error, GraphBubbleUp):  # an interrupt or a handover, which is no failure
            execution.outcome_unknown()
        else:
            execution.end(error=error)

    def _leave(self, run_id: UUID) -> Execution | None:
        execution = self._running.pop(run_id, None)
        if execution is not None:
            execution.__exit__()
        return execution
