"""Where a session's state is kept: in this process, or in a store. Both run steps on it in the same way."""

from collections.abc import Callable
from threading import RLock
from typing import Any, Protocol, TypeVar

from agentltl_guard.automata.keys import Key
from agentltl_guard.runtime.context import Context
from agentltl_guard.runtime.state import SessionState

R = TypeVar("R")
Step = Callable[[SessionState], R]


class Storage(Protocol):
    """A step may run more than once, so it must have no effect outside the state."""

    @property
    def turn(self) -> int:
        """The session's turn after the latest step."""

    def transact(self, step: Step[R]) -> R:
        """Run a step and keep what it did. Raises StoreError if it could not be kept."""

    def read(self, step: Step[R]) -> R:
        """Run a step that changes nothing."""

    def delete(self, step: Step[R]) -> R:
        """Run a last step, and keep nothing of the session."""

    def retry(self, step: Step[object]) -> None:
        """Run a step that failed, once the store is back."""

    def give_context(self, context: Context) -> bool:
        """Returns whether this process had not given it before."""

    def configure(self, **options: Any) -> None:
        """Change some of the session's `Options`."""


class ProjectInMemory:
    def __init__(self) -> None:
        self.cells: dict[Key, Any] = {}
        self.lock = RLock()


class InMemory:
    __slots__ = ("project", "state")

    def __init__(self, state: SessionState, project: ProjectInMemory | None = None) -> None:
        self.state = state
        self.project = project

    @property
    def turn(self) -> int:
        return self.state.turn

    def transact(self, step: Step[R]) -> R:
        if self.project is None:
            return step(self.state)
        with self.project.lock:
            return step(self.state)

    read = delete = transact

    def retry(self, step: Step[object]) -> None:
        self.transact(step)

    def give_context(self, context: Context) -> bool:
        known = self.state.context
        self.state.give_context(context)
        return self.state.context != known

    def configure(self, **options: Any) -> None:
        self.state.options = self.state.options._replace(**options)
