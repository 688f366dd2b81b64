"""Faults in a policy itself."""

from collections.abc import Iterator, Mapping

from agentltl_guard.analysis.costs import cost_of
from agentltl_guard.analysis.findings import LEVELS, Finding
from agentltl_guard.analysis.graph import kind_of
from agentltl_guard.analysis.obstructions import conflicts, uncallable_tools
from agentltl_guard.analysis.redundancy import needless_rules
from agentltl_guard.analysis.schemas import wrong_types
from agentltl_guard.policy.checks import Schema, unknown_arguments, unknown_tools
from agentltl_guard.policy.rules import Policy
from agentltl_guard.policy.slips import slips


def lint(policy: Policy, tools: Mapping[str, Schema] | None = None) -> list[Finding]:
    """Find faults in a policy: errors first, then warnings, then each rule's kind and cost.

    `tools` maps the tools' names to the JSON Schemas of their arguments. With it, names and types are checked too.

    >>> from agentltl_guard import Before, Policy, Rule
    >>> policy = Policy([Rule("a", Before("plan", "act")), Rule("b", Before("act", "plan"))])
    >>> lint(policy)[0].code
    'circular'
    """
    policy = policy.only(rule for rule in policy.rules if rule.id in policy.machines)  # CTL is for `verify`
    found = [*conflicts(policy), *uncallable_tools(policy), *needless_rules(policy), *_about_each_rule(policy)]
    if tools is not None:
        found += _against_tools(policy, tools)
    return sorted(found, key=lambda finding: LEVELS.index(finding.level))


def _about_each_rule(policy: Policy) -> Iterator[Finding]:
    for id, machine in policy.machines.items():
        for slip in slips(machine.formula, policy.states):
            yield Finding("warning", "slip", [id], slip)
        if machine.growth:
            yield Finding("warning", "cost-grows", [id], f"Its cost grows with the session: {machine.growth}.")
        yield Finding("info", kind_of(machine, policy.states), [id], f"Cost per call: {cost_of(machine)}.")


def _against_tools(policy: Policy, tools: Mapping[str, Schema]) -> Iterator[Finding]:
    checks = {
        "unknown-tool": unknown_tools(policy, tools),
        "unknown-argument": unknown_arguments(policy, tools, complete=True),
        "wrong-type": wrong_types(policy, tools),
    }
    for code, mismatches in checks.items():
        for rule, message in dict.fromkeys((each.rule, each.message) for each in mismatches):
            yield Finding("error", code, [rule], message)
