"""Where a session's state is kept: in this process, or in a store. Both run steps on it in the same way."""

from collections.abc import Callable, Mapping
from contextlib import nullcontext
from threading import RLock
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

from agentltl_guard.automata.keys import Key
from agentltl_guard.errors import StoreError
from agentltl_guard.policy.rules import Policy
from agentltl_guard.runtime.context import Context
from agentltl_guard.runtime.conversation import Conversation
from agentltl_guard.runtime.state import PROGRESS, Options, SessionState, running_calls

if TYPE_CHECKING:
    from agentltl_guard.stores.store import Store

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

    def move_to(self, old: Policy, new: Policy) -> None:
        """Its sessions may all be gone, so a new one notes which rules the cells belong to."""
        adopt_policy(Conversation(old, Options(), None, self.cells))
        move_cells(self.cells, new)


class InMemory:
    __slots__ = ("project", "state")

    def __init__(self, state: SessionState, project: ProjectInMemory | None = None) -> None:
        self.state = state
        self.project = project

    @property
    def turn(self) -> int:
        return self.state.turn

    def transact(self, step: Step[R]) -> R:
        with nullcontext() if self.project is None else self.project.lock:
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

    def write_down(self) -> None:
        """Put all of the session into its cells, with a note of the rules that they belong to."""
        adopt_policy(self.state)
        self.state.save()

    def go_on_under(self, policy: Policy, project: ProjectInMemory | None) -> None:
        """After `write_down`. The project's cells must have been moved to the new policy already."""
        cells = self.state.history.session.data
        move_cells(cells, policy)
        self.state = load(policy, self.state.options, None, cells, project.cells if project else None)
        self.project = project

    def moved_to(self, store: "Store", policy: Policy, project: str) -> "InStore":
        """After `write_down`: the same session, without an id, under a policy that needs its project in a store."""
        moved = InStore(store, policy, self.state.options, None, project, insists=False)
        move_cells(self.state.history.session.data, policy)
        moved.start_from(self.state.history.session.data)
        return moved


class InStore:
    def __init__(
        self, store: "Store", policy: Policy, options: Options, id: str | None, project: str, insists: bool
    ) -> None:
        """If the caller `insists` on the project, it is an error that the stored session is in another."""
        from agentltl_guard.stores.sessions import StoredSession

        self.turn = 0
        self._policy = policy
        self._options = options
        self._context: Context | None = None
        self._first_cells: Mapping[Key, Any] = {}
        self._stored = StoredSession(store, policy, id, project, insists, self._load)

    def start_from(self, cells: Mapping[Key, Any]) -> None:
        self._first_cells = cells

    def _load(self, cells: Any, project_cells: Any) -> SessionState:
        if not len(cells):
            for key, value in self._first_cells.items():
                cells[key] = value
        return load(self._policy, self._options, self._context, cells, project_cells)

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
        self.expect_context(context)
        return True

    def expect_context(self, context: Context) -> None:
        """Have it given, and so checked, whenever the session is read from the store."""
        self._context = context

    def configure(self, **options: Any) -> None:
        changed = self._options._replace(**options)
        if changed != self._options:
            self._options = changed
            self.go_on_under(self._policy)

    def go_on_under(self, policy: Policy) -> None:
        self._policy = policy
        self._stored.reload(policy, self._load)


def load(
    policy: Policy,
    options: Options,
    context: Context | None,
    cells: dict[Key, Any],
    project_cells: dict[Key, Any] | None,
) -> SessionState:
    """The session that these cells hold, which may have been written under an earlier policy."""
    state = Conversation.load(policy, options, cells, project_cells, context)
    adopt_policy(state)
    state.running = running_calls(cells)  # TEMPORARY
    return state


def adopt_policy(state: SessionState) -> None:
    from agentltl_guard.stores import edits

    state.set_status(unsettled=edits.adopt_policy(state))  # type: ignore[arg-type]


def restart_rule(state: SessionState, rule: str) -> None:
    from agentltl_guard.stores import edits

    edits.restart_rule(state, rule)  # type: ignore[arg-type]


def move_cells(cells: dict[Key, Any], policy: Policy) -> None:
    """Cells hold states of the automata of one policy. A trip through text gives them those of another."""
    from agentltl_guard.stores.codec import decode, encode

    cells.update({key: decode(encode(value), policy.program.machines) for key, value in cells.items()})


def snapshot(state: SessionState) -> dict[str, Any]:
    from agentltl_guard.stores.snapshot_format import snapshot_of

    adopt_policy(state)  # which notes the rules that the cells belong to
    return snapshot_of({**dict(state.history.session.data.items()), **state.own_cells()})


def restore(state: SessionState, data: Mapping[str, Any]) -> None:
    """Replace a session that has not begun by the one in a snapshot."""
    from agentltl_guard.stores.snapshot_format import snapshot_cells

    restored = snapshot_cells(data, state.program.machines)
    if PROGRESS not in restored:
        raise StoreError("The snapshot is incomplete.")
    cells = state.history.session.data
    cells.clear()
    for key, value in restored.items():
        cells[key] = value
    given = {name: value for name, value in state.context.items() if value is not None}
    state.read_cells()
    state.give_context(given or None)
    adopt_policy(state)
