"""The `Storage` of a session that lives in a store."""

from collections.abc import Mapping
from typing import Any, TypeVar

from agentltl_guard.automata.keys import Key
from agentltl_guard.policy.rules import Policy
from agentltl_guard.runtime import adoption
from agentltl_guard.runtime.context import Context
from agentltl_guard.runtime.state import Options, SessionState
from agentltl_guard.runtime.storage import Step
from agentltl_guard.stores.sessions import StoredSession
from agentltl_guard.stores.store import Store

R = TypeVar("R")


class InStore:
    def __init__(
        self,
        store: Store,
        policy: Policy,
        options: Options,
        id: str | None,
        project: str,
        insists: bool,
        context: Context | None = None,
    ) -> None:
        """If the caller `insists` on the project, it is an error that the stored session is in another."""
        self.turn = 0
        self._policy = policy
        self._options = options
        self._context = context  # it is given, and so checked, whenever the session is read from the store
        self._first_cells: Mapping[Key, Any] = {}
        self._stored = StoredSession(store, policy, id, project, insists, self._load)

    def start_from(self, cells: Mapping[Key, Any]) -> None:
        """For a session that has lived in memory so far."""
        self._first_cells = cells

    def _load(self, cells: Any, project_cells: Any) -> SessionState:
        if not len(cells):
            for key, value in self._first_cells.items():
                cells[key] = value
        return adoption.load(self._policy, self._options, self._context, cells, project_cells)

    def transact(self, step: Step[R]) -> R:
        def noting_turn(state: SessionState) -> R:
            result = step(state)
            self.turn = state.turn
            return result

        return self._stored.transact(noting_turn)

    def read(self, step: Step[R]) -> R:
        return self._stored.read(step)

    def delete(self, step: Step[R]) -> R:
        return self._stored.delete(step)

    def retry(self, step: Step[object]) -> None:
        self._stored.retry(step)

    def give_context(self, context: Context) -> bool:
        if context == self._context:
            return False
        self.transact(lambda state: state.give_context(context))
        self._context = context
        return True

    def configure(self, **options: Any) -> None:
        changed = self._options._replace(**options)
        if changed != self._options:
            self._options = changed
            self.go_on_under(self._policy)

    def go_on_under(self, policy: Policy) -> None:
        self._policy = policy
        self._stored.reload(policy, self._load)
