"""What an edited policy does to all the sessions and projects in a store."""

from collections.abc import Collection, Iterator, Mapping
from functools import partial
from typing import NamedTuple

from agentltl_guard.errors import SessionError, did_you_mean
from agentltl_guard.policy.rules import Policy
from agentltl_guard.runtime.adoption import restart_rule
from agentltl_guard.runtime.state import Options, SessionState
from agentltl_guard.runtime.stored import InStore
from agentltl_guard.stores.store import Store, kind_and_id
from agentltl_guard.stores.succession import Fate


class Effect(NamedTuple):
    kind: str  # "session" or "project"
    id: str
    fates: Mapping[str, Fate]  # by rule id, for the rules that cannot simply keep their state


def effects(store: Store, policy: Policy) -> Iterator[Effect]:
    """For each open session and each project. Nothing is written."""
    for kind, id, storage in _open_scopes(store, policy):
        yield Effect(kind, id, storage.read(partial(_fates, kind)))


def restart_everywhere(store: Store, policy: Policy, rule: str | None) -> Iterator[Effect]:
    """Restart one rule, or all, wherever it waits for a person. Yields what was restarted."""
    if rule is not None and rule not in policy.machines:
        raise SessionError(f"The policy has no rule {rule!r}.{did_you_mean(rule, list(policy.machines))}")
    wanted = policy.machines.keys() if rule is None else [rule]
    for kind, id, storage in _open_scopes(store, policy):
        # Reading first leaves the other sessions as idle as they were.
        if storage.read(partial(_waiting, wanted)):
            restarted = storage.transact(partial(_restart, wanted))
            yield Effect(kind, id, dict.fromkeys(restarted, Fate.NEW))


def _open_scopes(store: Store, policy: Policy) -> Iterator[tuple[str, str, InStore]]:
    """Projects come first. One is reached through a session of its own that is never stored."""
    kinds = ("project", "session") if policy.program.project.machines else ("session",)
    for kind, id in map(kind_and_id, sorted(store.versions(*kinds))):
        session, project = (None, id) if kind == "project" else (id, "default")
        storage = InStore(store, policy, Options(), session, project, insists=False)
        if storage.read(lambda state: state.status.outcome is None):
            yield kind, id, storage


def _fates(kind: str, state: SessionState) -> dict[str, Fate]:
    return {rule: fate for rule, fate in state.adoption.fates[kind].items() if fate is not Fate.KEPT}


def _waiting(wanted: Collection[str], state: SessionState) -> list[str]:
    return [rule for rule in state.status.unsettled if rule in wanted]


def _restart(wanted: Collection[str], state: SessionState) -> list[str]:
    rules = _waiting(wanted, state)
    for rule in rules:
        restart_rule(state, rule)
    return rules
