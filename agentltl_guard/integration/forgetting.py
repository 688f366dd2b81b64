"""Which rules could allow more if a conversation's past were lost. Where that may happen, an integration must ask."""

from agentltl_guard.logic import formulas, shorthands
from agentltl_guard.logic.formulas import Formula
from agentltl_guard.policy.rules import Policy, Rule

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
    if mode == "log" or (has_store and rule.scope == "project" and mode != "stop"):
        return False
    return mode == "stop" or not (isinstance(rule.formula, Formula) and _is_no_looser_afresh(rule.formula))


def _is_no_looser_afresh(formula: Formula) -> bool:
    """True of a ban, and of a prerequisite, which a fresh history has simply not met."""
    kinds = (shorthands.Never, shorthands.Require, shorthands.Before, shorthands.AllBefore, formulas.Globally)
    parts = [part for operand in formula.operands for part in operand.walk()]
    return isinstance(formula, kinds) and all(isinstance(part, _OF_THE_PRESENT) for part in parts)
