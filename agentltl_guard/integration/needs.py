"""What a policy needs of an integration: whether its rules ask people, and whether they depend on the past."""

from collections.abc import Sequence
from functools import lru_cache

from agentltl_guard.logic import formulas, shorthands
from agentltl_guard.policy.rules import Policy, Rule

_BANS = (shorthands.Never, shorthands.Require, shorthands.Only, formulas.Globally)
_PREREQUISITES = (shorthands.Before, shorthands.AllBefore)
# The parts of a formula that speak only of the present event.
_OF_THE_PRESENT = (
    *(formulas.Constant, formulas.Pattern, formulas.Predicate, formulas.Ended),
    *(formulas.Not, formulas.And, formulas.Or, formulas.Implies, formulas.Quantifier),
)


@lru_cache(maxsize=16)
def modes_in(policy: Policy) -> frozenset[str]:
    return frozenset(map(policy.mode_of, policy.rules))


def plain_bans(policy: Policy) -> Policy:
    """The rules that do not depend on the past."""
    return policy.only(rule for rule in policy.rules if _is_plain(policy, rule, _BANS))


@lru_cache(maxsize=16)
def rules_that_need_history(policy: Policy, has_store: bool) -> Sequence[str]:
    """Those that could allow more if the past were lost. In doubt, a rule is listed."""
    return [rule.id for rule in policy.rules if _needs_history(policy, rule, has_store)]


def _needs_history(policy: Policy, rule: Rule, has_store: bool) -> bool:
    mode = policy.mode_of(rule)
    if mode == "stop":
        return True
    if mode == "log" or (has_store and rule.scope == "project"):
        return False
    # A fresh history has simply not met a prerequisite.
    return not _is_plain(policy, rule, _BANS + _PREREQUISITES)


def _is_plain(policy: Policy, rule: Rule, kinds: tuple[type[formulas.Formula], ...]) -> bool:
    """Whether the rule is of one of these kinds, and its targets speak only of the present event."""
    formula = rule.formula
    if not isinstance(formula, kinds) or policy.definitions[rule.id].memories:
        return False
    if isinstance(formula, shorthands.Never) and formula.after is not None:
        return False
    return all(isinstance(part, _OF_THE_PRESENT) for operand in formula.operands for part in operand.walk())
