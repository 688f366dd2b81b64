"""Take the open sessions of a guard over to another policy."""

from collections.abc import Mapping

from agentltl_guard.policy.rules import Policy
from agentltl_guard.runtime import adoption
from agentltl_guard.runtime.storage import InMemory, ProjectInMemory, Storage
from agentltl_guard.runtime.stored import InStore
from agentltl_guard.stores.store import Store


def move_projects(projects: Mapping[str, ProjectInMemory], old: Policy, new: Policy) -> None:
    """Before any of their sessions."""
    for project in projects.values():
        adoption.move_cells(project.cells, "project", old, new)


def under_policy(
    storage: Storage, policy: Policy, store: Store | None, project: str, projects: Mapping[str, ProjectInMemory]
) -> Storage:
    """The storage in which a session goes on."""
    if not isinstance(storage, InMemory):
        assert isinstance(storage, InStore)
        storage.go_on_under(policy)
        return storage

    state = storage.state
    state.save()
    cells = state.history.session.data
    adoption.move_cells(cells, "session", state.policy, policy)
    if not policy.program.project.machines:
        return InMemory(adoption.load(policy, state.options, None, cells, None))
    if store is None:
        return InMemory(adoption.load(policy, state.options, None, cells, projects[project].cells), projects[project])
    # It has no id, and so far it had no use for its project in the store.
    stored = InStore(store, policy, state.options, None, project, insists=False)
    stored.start_from(cells)
    return stored
