"""Faults in a policy itself."""

from collections.abc import Iterator, Mapping
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from typing import Literal, NamedTuple

from agentltl_guard.analysis.explain import cost_of, kind_of
from agentltl_guard.analysis.graph import Graph
from agentltl_guard.analysis.questions import goal_of, goal_of_breaking, is_impossible
from agentltl_guard.analysis.samples import sample_data, samples_of
from agentltl_guard.analysis.schemas import wrong_types
from agentltl_guard.automata.machine import Machine
from agentltl_guard.automata.monitor import Monitor
from agentltl_guard.automata.searches.globs import may_overlap
from agentltl_guard.logic import formulas as f
from agentltl_guard.logic.shorthands import AllBefore, Before, Never
from agentltl_guard.logic.targets import calls_of
from agentltl_guard.policy.checks import Schema, unknown_arguments, unknown_tools
from agentltl_guard.policy.rules import MODES, Policy, Rule
from agentltl_guard.policy.slips import slips
from agentltl_guard.runtime.conversation import Conversation
from agentltl_guard.runtime.judge import Terms


class Finding(NamedTuple):
    level: Literal["error", "warning", "info"]
    code: str
    rules: list[str]
    message: str


def lint(policy: Policy, tools: Mapping[str, Schema] | None = None) -> list[Finding]:
    """Errors, then warnings, then each rule's kind and cost. `tools` maps names to JSON Schemas."""
    linear = [(rule, rule.formula) for rule in policy.rules if isinstance(rule.formula, f.Formula)]
    policy = policy.only(rule for rule, _ in linear)
    found = [*_conflicts(policy), *_uncallable(policy, linear), *_needless(policy, linear)]
    if tools is not None:
        checks = {
            "unknown-tool": unknown_tools(policy, tools),
            "unknown-argument": unknown_arguments(policy, tools, complete=True),
            "wrong-type": wrong_types(policy, tools),
        }
        found += [Finding("error", code, [m.rule], m.message) for code in checks for m in dict.fromkeys(checks[code])]
    for rule, formula in linear:
        found += [Finding("warning", "slip", [rule.id], slip) for slip in slips(formula, policy.states)]
        machine = policy.machines[rule.id]
        graph = Graph(machine, samples_of(formula, policy.states)) if machine.may_owe and not machine.nested else None
        found.append(Finding("info", kind_of(machine, graph), [rule.id], f"Cost per call: {cost_of(machine)}."))
    return sorted(found, key=lambda finding: ["error", "warning", "info"].index(finding.level))


def _ids(policy: Policy, machines: list[Machine]) -> list[str]:
    return [rule.id for rule in policy.rules if policy.machines[rule.id] in machines]


def _names(machine: Machine, helping: bool) -> set[str]:
    sensors = (*machine.atoms.calls, *machine.atoms.observers)
    return {name for sensor in sensors if (sensor.helps if helping else sensor.hurts) for name in sensor.names}


def _restricts(machine: Machine, call: f.Call) -> bool:
    return any(may_overlap(name, call.names[0]) for name in _names(machine, False))


def _conflicts(policy: Policy) -> Iterator[Finding]:
    while policy.look_ahead and (
        conflict := policy.look_ahead.conflict(Monitor(policy.program.session, {}), 0, [], None)
    ):
        ids = _ids(policy, [machine for machine, _ in conflict])
        yield Finding("error", "conflict", ids, "No run can satisfy these rules together.")
        owing = {machine for machine, _ in conflict if machine.initial.owing} or {conflict[0][0]}
        policy = policy.only(rule for rule in policy.rules if policy.machines[rule.id] not in owing)


def _uncallable(policy: Policy, linear: list[tuple[Rule, f.Formula]]) -> Iterator[Finding]:
    """Calls that the rules speak of, and that no run can contain, other than those banned outright."""
    firm = [(rule, formula) for rule, formula in linear if policy.machines[rule.id] in policy.firm]
    bans = [policy.machines[rule.id] for rule, formula in firm if _is_ban(formula)]
    calls = dict.fromkeys(
        f.Call(name, part.conditions)
        for _, formula in firm
        for part in (() if _is_ban(formula) else formula.walk())
        if isinstance(part, f.Call)
        for name in part.names
        if name not in policy.states
    )
    doubtful = _not_shown_callable(policy, list(calls))
    # Rules that restrict only callable tools can be met first. Leaving them out keeps the searches small.
    involved = [
        m for m in policy.firm if (m.may_owe and not m.initial.owing) or any(_restricts(m, c) for c in doubtful)
    ]
    wishes = {call: wish for call in doubtful if (wish := goal_of(f.Eventually(call), policy.states))}
    dead = [call for call, wish in wishes.items() if is_impossible(wish, involved) and not is_impossible(wish, bans)]
    needs = _prerequisites(firm, {call.names[0] for call in dead})
    while cycle := _cycle(needs):
        ids = list(dict.fromkeys(needs[then][first] for then, first in pairwise(cycle)))
        yield Finding("error", "circular", ids, f"None of these can ever be called: {' needs '.join(cycle)}.")
        dead = [call for call in dead if call.names[0] not in cycle]
        needs = {name: firsts for name, firsts in needs.items() if name not in cycle}
    for call in dead:
        ids = _ids(policy, [machine for machine in involved if _restricts(machine, call)])
        yield Finding("error", "uncallable", ids, f"No run that keeps the rules can call `{call}`.")


def _prerequisites(rules: list[tuple[Rule, f.Formula]], tools: set[str]) -> dict[str, dict[str, str]]:
    """For each of these tools, the tools that it needs, with the rule that says so."""
    needs: dict[str, dict[str, str]] = {}
    for rule, formula in rules:
        if isinstance(formula, Before | AllBefore):
            *firsts, thens = ([x for call in calls_of(t) for x in getattr(call, "names", ())] for t in formula.targets)
            for then in (name for name in thens if name in tools):
                needs.setdefault(then, {}).update((name, rule.id) for names in firsts for name in names)
    return needs


def _is_ban(formula: f.Formula) -> bool:
    inner = formula.operands[0] if isinstance(formula, f.Globally) else formula
    return isinstance(inner, Never | f.Not) and not any(
        isinstance(p, f.Infix) and not isinstance(p, f.Or) for p in inner.walk()
    )


def _cycle(needs: Mapping[str, Mapping[str, str]]) -> list[str]:
    try:
        TopologicalSorter(needs).prepare()
    except CycleError as error:
        return list(reversed(error.args[1]))
    return []


def _not_shown_callable(policy: Policy, calls: list[f.Call]) -> list[f.Call]:
    """Make whichever calls are admitted, until none is. What that run leaves unpaid proves nothing."""
    session, made = Conversation(policy, float), list[f.Call]()
    session.look_ahead = None
    while len(made) < len(calls):
        before = len(made)
        for call in (call for call in calls if call not in made):
            attempt = session.read(call.names[0], {k: _one_value(v) for k, v in sample_data(call.conditions).items()})
            if session.admit(attempt, Terms(1, 0, 0, advises=False)).allowed:
                session.end(1)
                made.append(call)
        if len(made) == before:
            break
    debtors = [machine for machine in policy.firm if machine.may_owe]
    return [call for call in calls if call not in made or any(_restricts(machine, call) for machine in debtors)]


def _one_value(value: object) -> object:
    """Rules name their variables as they like, so all variables get the same value."""
    return "$" if isinstance(value, str) and value.startswith("$") else value


def _needless(policy: Policy, linear: list[tuple[Rule, f.Formula]]) -> Iterator[Finding]:
    implied: set[str] = set()
    for rule, formula in reversed(linear):
        machine, breach = policy.machines[rule.id], goal_of_breaking(formula, policy.states)
        if breach is not None and is_impossible(breach):
            yield Finding("warning", "never-fails", [rule.id], "No run can break this rule.")
            continue
        for other, _ in linear:
            stronger = policy.machines[other.id]
            as_strict = MODES.index(policy.mode_of(other)) <= MODES.index(policy.mode_of(rule))
            if other is rule or other.id in implied or other.scope != rule.scope or not as_strict:
                continue
            if stronger is machine or (breach and _may_imply(stronger, machine) and is_impossible(breach, [stronger])):
                implied.add(rule.id)
                message = f"Every run that satisfies {other.id!r} also satisfies {rule.id!r}."
                yield Finding("warning", "implied", [rule.id, other.id], message)
                break


def _may_imply(stronger: Machine, weaker: Machine) -> bool:
    """A cheap sieve, so that not every pair of rules needs a search."""

    def within(names: set[str], others: set[str]) -> bool:
        return all(any(may_overlap(name, other) for other in others) for name in names)

    def meets(helping: bool) -> bool:
        return any(within({name}, _names(stronger, helping)) for name in _names(weaker, helping))

    if not _names(weaker, False):
        return meets(True)
    return within(_names(weaker, False), _names(stronger, False)) and (meets(True) or not _names(stronger, True))
