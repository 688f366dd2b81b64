"""Rules that add nothing: no run can break them, or another rule says at least as much."""

from collections.abc import Iterator

from agentltl_guard.analysis.findings import Finding
from agentltl_guard.analysis.questions import goal_of_breaking, helping_names, is_impossible, restricted_names
from agentltl_guard.automata.machine import Machine
from agentltl_guard.automata.searches.globs import may_overlap
from agentltl_guard.automata.searches.rule_slices import RuleSlice
from agentltl_guard.policy.rules import MODES, Policy, Rule


def needless_rules(policy: Policy) -> Iterator[Finding]:
    """Of two rules that say the same, the later one is reported."""
    remaining = list(policy.rules)
    for rule in reversed(policy.rules):
        machine = policy.machines[rule.id]
        breach = goal_of_breaking(machine, policy)
        if breach is not None and is_impossible(breach):
            yield Finding("warning", "never-fails", [rule.id], "No run can break this rule.")
            continue
        rivals = (other for other in remaining if other is not rule and _is_enforced_as_strictly(policy, other, rule))
        stronger = next((other for other in rivals if _implies(policy.machines[other.id], machine, breach)), None)
        if stronger is not None:
            remaining.remove(rule)
            message = f"Every run that satisfies {stronger.id!r} also satisfies {rule.id!r}."
            yield Finding("warning", "implied", [rule.id, stronger.id], message)


def _is_enforced_as_strictly(policy: Policy, one: Rule, other: Rule) -> bool:
    return one.scope == other.scope and MODES.index(policy.mode_of(one)) <= MODES.index(policy.mode_of(other))


def _implies(stronger: Machine, weaker: Machine, breach_of_weaker: RuleSlice | None) -> bool:
    if stronger is weaker:
        return True
    return breach_of_weaker is not None and _may_imply(stronger, weaker) and is_impossible(breach_of_weaker, [stronger])


def _may_imply(stronger: Machine, weaker: Machine) -> bool:
    """A cheap sieve, so that not every pair of rules needs a search."""

    def is_among(name: str, names: set[str]) -> bool:
        return any(may_overlap(name, other) for other in names)

    shares_help = any(is_among(name, helping_names(stronger)) for name in helping_names(weaker))
    if not restricted_names(weaker):
        return shares_help
    restricts_as_much = all(is_among(name, restricted_names(stronger)) for name in restricted_names(weaker))
    return restricts_as_much and (shares_help or not helping_names(stronger))
