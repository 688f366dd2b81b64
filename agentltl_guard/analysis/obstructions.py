"""Rules that stand in each other's way: no run satisfies them all, or none can call some tool."""

from collections.abc import Iterable, Iterator
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise

from agentltl_guard.analysis.findings import Finding
from agentltl_guard.analysis.questions import goal_of, is_impossible, restricted_names
from agentltl_guard.analysis.samples import sample_data
from agentltl_guard.automata.events import SUCCESS
from agentltl_guard.automata.machine import Machine
from agentltl_guard.automata.monitor import Monitor
from agentltl_guard.automata.searches.globs import may_overlap
from agentltl_guard.automata.searches.rule_slices import is_memoryless
from agentltl_guard.logic import formulas as f
from agentltl_guard.policy.rules import Policy
from agentltl_guard.runtime import calls
from agentltl_guard.runtime.state import Options, SessionState

Prerequisites = dict[str, dict[str, Machine]]  # for each tool, the tools that it needs, with the rule that says so


def conflicts(policy: Policy) -> Iterator[Finding]:
    while policy.look_ahead:
        conflict = policy.look_ahead.conflict(Monitor(policy.program.session, {}), 0, [], None)
        if not conflict:
            return
        machines = [breach.machine for breach in conflict]
        yield Finding("error", "conflict", _ids(policy, machines), "No run can satisfy these rules together.")
        # Without the obligations of this conflict, the next one shows.
        owing = [machine for machine in machines if machine.initial.owing] or machines[:1]
        policy = policy.only(rule for rule in policy.rules if policy.machines[rule.id] not in owing)


def uncallable_tools(policy: Policy) -> Iterator[Finding]:
    """Calls that the rules speak of and that no run can contain, other than those banned outright."""
    bans = [machine for machine in policy.firm if _is_ban(machine)]
    doubtful = _not_shown_callable(policy, _calls_named(policy, [each for each in policy.firm if each not in bans]))
    # Rules that restrict only callable tools can be met first. Leaving them out keeps the searches small.
    involved = [
        machine
        for machine in policy.firm
        if (machine.may_owe and not machine.initial.owing) or any(_restricts(machine, call) for call in doubtful)
    ]
    dead = []
    for call in doubtful:
        goal = goal_of(f.Eventually(call), policy)
        if goal is not None and is_impossible(goal, involved) and not is_impossible(goal, bans):
            dead.append(call)

    needs = _prerequisites(involved, {call.names[0] for call in dead})
    while cycle := _cycle(needs):
        ids = _ids(policy, [needs[then][first] for then, first in pairwise(cycle)])
        yield Finding("error", "circular", ids, f"None of these can ever be called: {' needs '.join(cycle)}.")
        dead = [call for call in dead if call.names[0] not in cycle]
        needs = {name: firsts for name, firsts in needs.items() if name not in cycle}
    for call in dead:
        ids = _ids(policy, [machine for machine in involved if _restricts(machine, call)])
        yield Finding("error", "uncallable", ids, f"No run that keeps the rules can call `{call}`.")


def _ids(policy: Policy, machines: list[Machine]) -> list[str]:
    return [id for id, machine in policy.machines.items() if machine in machines]


def _is_ban(machine: Machine) -> bool:
    """Whether the rule forbids some events whatever came before."""
    return is_memoryless(machine) and not any(sensor.helps for sensor in machine.sensors)


def _restricts(machine: Machine, call: f.Call) -> bool:
    return any(may_overlap(name, call.names[0]) for name in restricted_names(machine))


def _calls_named(policy: Policy, machines: Iterable[Machine]) -> list[f.Call]:
    """Each with one name."""
    parts = (part for machine in machines for part in machine.formula.walk() if isinstance(part, f.Call))
    named = (f.Call(name, part.conditions) for part in parts for name in part.names if name not in policy.states)
    return list(dict.fromkeys(named))


def _not_shown_callable(policy: Policy, candidates: list[f.Call]) -> list[f.Call]:
    """Make whichever calls are admitted, until none is. What that run leaves unpaid proves nothing."""
    session = SessionState(policy, Options(clock=lambda: 0.0))
    session.look_ahead = None

    def is_admitted(call: f.Call) -> bool:
        # Rules name their variables as they like, so all variables get the same value.
        decision = calls.begin(session, call.names[0], sample_data(call.conditions, lambda _: "$"))
        if decision.allowed:
            calls.end(session, decision.call)
        return decision.allowed

    refused = candidates
    while (still_refused := [call for call in refused if not is_admitted(call)]) != refused:
        refused = still_refused
    debtors = [machine for machine in policy.firm if machine.may_owe]
    return [call for call in candidates if call in refused or any(_restricts(each, call) for each in debtors)]


def _prerequisites(machines: list[Machine], tools: set[str]) -> Prerequisites:
    needs: Prerequisites = {}
    for machine in machines:
        if machine.may_owe:  # what it asks for comes afterwards
            continue
        successes = (each for each in machine.atoms.endings if each.helps and each.outcomes == SUCCESS)
        firsts = {name: machine for ending in successes if not ending.every for name in ending.call.names}
        for then in sorted(tools & restricted_names(machine)):
            needs.setdefault(then, {}).update(firsts)
    return needs


def _cycle(needs: Prerequisites) -> list[str]:
    """Tools of which each needs the next, ending with the first again."""
    try:
        TopologicalSorter(needs).prepare()
    except CycleError as error:
        _, cycle = error.args
        return list(reversed(cycle))
    return []
