"""Policies change while sessions live, and workers with different policies share them for a while.

A rule's state is filed under what the rule says, so an unchanged rule keeps its state. This is the way in to the rest:
`records` says what was stored, `succession` what becomes of it, and `transition` makes that happen.
"""

from collections.abc import Collection, Mapping
from types import MappingProxyType
from typing import TYPE_CHECKING, NamedTuple

from agentltl_guard.automata.monitor import Monitor
from agentltl_guard.errors import SessionError, did_you_mean
from agentltl_guard.policy.rules import Policy
from agentltl_guard.stores.missed import WATCHED, ReviseRunning
from agentltl_guard.stores.missed import Revision as Revision
from agentltl_guard.stores.missed import note_event as note_event
from agentltl_guard.stores.records import POLICY, RULES, policy_digest, state_behind
from agentltl_guard.stores.records import policy_cells as policy_cells

if TYPE_CHECKING:
    from agentltl_guard.stores.succession import Fate


class Adoption(NamedTuple):
    unsettled: tuple[str, ...] = ()  # the ids of the rules that a person must decide on
    has_absent_rules: bool = False  # whether `note_event` must be told of events
    fates: "Mapping[str, Mapping[str, Fate]]" = MappingProxyType({})  # by scope and rule id, after an edit


def adopt_policy(policy: Policy, session: Monitor, project: Monitor | None, revise_running: ReviseRunning) -> Adoption:
    """Bring the cells of a session and its project in line with the policy."""
    return _adopt(policy, session, project, revise_running, restarted=())


def restart_rule(
    policy: Policy, session: Monitor, project: Monitor | None, revise_running: ReviseRunning, rule: str
) -> Adoption:
    """Let a rule that is unsettled start from now. One that is not keeps its state."""
    if rule not in policy.machines:
        raise SessionError(f"The policy has no rule {rule!r}.{did_you_mean(rule, list(policy.machines))}")
    return _adopt(policy, session, project, revise_running, restarted=state_behind(policy.machines[rule]))


def _adopt(
    policy: Policy, session: Monitor, project: Monitor | None, revise_running: ReviseRunning, restarted: Collection[str]
) -> Adoption:
    monitors = {"session": session} | ({} if project is None else {"project": project})
    fates: dict[str, dict[str, Fate]] = {scope: {} for scope in monitors}
    for scope, monitor in monitors.items():
        if monitor.data.get(POLICY) == policy_digest(policy, scope):
            continue
        if monitor.data.get(RULES) is None:
            for key, text in policy_cells(policy, scope).items():
                monitor.put(key, text)
        else:
            from agentltl_guard.stores.transition import Transition  # a hook starts anew each time, and seldom needs it

            fates[scope] = Transition(policy, scope, monitor, revise_running).make(restarted)
        monitor.keep()
    has_absent_rules = any(monitor.data.get(WATCHED) for monitor in monitors.values())
    unsettled = [rule for by_rule in fates.values() for rule, fate in by_rule.items() if fate.needs_a_person]
    return Adoption(tuple(dict.fromkeys(unsettled)), has_absent_rules, fates)
