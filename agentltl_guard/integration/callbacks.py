"""Calls that are between a before-callback and an after-callback, which may come to different processes."""

from collections.abc import Sequence
from typing import Any

from agentltl_guard.integration.executions import Execution
from agentltl_guard.integration.notes import Notes
from agentltl_guard.integration.records import OpenCall
from agentltl_guard.runtime.decision import Decision, admitted
from agentltl_guard.runtime.session import Session
from agentltl_guard.runtime.wrappers.calls import AdmittedCall
from agentltl_guard.runtime.wrappers.layers import Layers


class OpenCalls:
    """All those of one session, by id.

    Each of `end`, `never_ran` and `outcome_unknown` closes one, and does nothing for an id that is not open.
    """

    __slots__ = ("_layers", "_notes", "_session")

    def __init__(self, session: Session, notes: Notes, layers: Layers) -> None:
        self._session, self._notes, self._layers = session, notes, layers

    def all(self) -> dict[str, OpenCall]:
        return self._notes.open_calls.copy()

    def put(self, call: OpenCall, execution: Execution | None = None) -> None:
        """Add one, or replace it to change its `details`."""
        with self._notes.lock:
            self._notes.open_calls[call.id] = call
            if execution is not None:
                self._notes.executions[call.id] = execution

    def end(self, id: str, result: Any = None, error: object = None) -> list[Decision]:
        """The tool has returned `result`, or has failed with `error`. Returns what that broke."""
        decisions = [execution.end(result, error) for execution in self._close(id)]
        return [decision for decision in decisions if decision is not None and decision.violations]

    def never_ran(self, id: str) -> None:
        """The framework or a person stopped it after all, so it counts for nothing."""
        for execution in self._close(id):
            execution.never_ran()

    def outcome_unknown(self, id: str) -> None:
        """It may have run, but no ending will come. It stays counted, and unlocks nothing."""
        for execution in self._close(id):
            execution.outcome_unknown()

    def _close(self, id: str) -> Sequence[Execution]:
        with self._notes.lock:
            execution: Execution | None = self._notes.executions.pop(id, None)
            call = self._notes.open_calls.get(id)
            if call is None:
                return []
            self._notes.open_calls.pop(id, None)
        if execution is not None:
            return [execution]
        session, current = self._session, self._layers.current_call
        return [Execution(AdmittedCall(session, admitted(call.tool, number), current, None)) for number in call.calls]
