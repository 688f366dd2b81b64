"""Which rules could allow more if a conversation's past were lost. Where that may happen, an integration must ask."""

from agentltl_guard.logic import formulas, shorthands
from agentltl_guard.policy.rules import Policy, Rule

_BANS_AND_PREREQUISITES = (
    *(shorthands.Never, shorthands.Require, shorthands.Only, formulas.Globally),
    *(shorthands.Before, shorthands.AllBefore),
)
# The parts of a formula that speak only of the present event.
_OF_THE_PRESENT = (
    *(formulas.Constant, formulas.Pattern, formulas.Predicate, formulas.Ended),
    *(formulas.Not, formulas.And, formulas.Or, formulas.Implies, formulas.Quantifier),
)


def rules_that_need_history(policy: Policy, has_store: bool) -> list[str]:
    """In doubt, a rule is listed."""
    return [rule.id for rule in policy.rules if _needs_history(policy, rule, has_store)]


def _needs_history(policy: Policy, rule: Rule, has_store: bool) -> bool:
    mode = policy.mode_of(rule)
    if mode == "stop":
        return True
    if mode == "log" or (has_store and rule.scope == "project"):
        return False
    return bool(policy.definitions[rule.id].memories) or not _is_no_looser_afresh(rule.formula)


def _is_no_looser_afresh(formula: object) -> bool:
    """True of a plain ban, and of a prerequisite, which a fresh history has simply not met."""
    if not isinstance(formula, _BANS_AND_PREREQUISITES):
        return False
    if isinstance(formula, shorthands.Never) and formula.after is not None:
        return False
    return all(isinstance(part, _OF_THE_PRESENT) for operand in formula.operands for part in operand.walk())
