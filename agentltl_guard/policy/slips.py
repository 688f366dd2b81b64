"""Rules that load, but probably do not mean what their author thinks."""

import warnings
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from agentltl_guard.errors import PolicyWarning
from agentltl_guard.logic import formulas as f
from agentltl_guard.logic.shorthands import Shorthand

if TYPE_CHECKING:
    from agentltl_guard.policy.rules import Rule


def warn_of_slips(rules: "Iterable[Rule]", states: frozenset[str]) -> None:
    for rule in rules:
        for slip in slips(rule.formula, states) if isinstance(rule.formula, f.Formula) else ():
            warnings.warn(f"Rule {rule.id!r}: {slip}", PolicyWarning, stacklevel=3)


def slips(formula: f.Formula, states: frozenset[str]) -> Iterator[str]:
    for call in dict.fromkeys(_permitting_calls(formula, True, False)):
        if not states.issuperset(call.names):
            yield (
                f"`{call}` permits as soon as it begins, even if it then fails. "
                f"Write `succeeded({call})` if it must have gone well."
            )
    if isinstance(formula, f.Historically | f.Once):
        yield f"`{formula.symbol}` looks back from the first event, so it checks only that one. Did you mean G or F?"


def _permitting_calls(formula: f.Formula, positive: bool, unlocks: bool) -> Iterator[f.Call]:
    """Calls whose mere beginning is remembered in a rule's favour."""
    if isinstance(formula, f.Call) and positive and unlocks:
        yield formula
    if isinstance(formula, Shorthand | f.Ended | f.Running):
        return
    for index, operand in enumerate(formula.operands):
        flips = isinstance(formula, f.Not) or (isinstance(formula, f.Implies) and index == 0)
        is_goal = isinstance(formula, f.Since | f.Until | f.WeakUntil) and index == 1
        is_goal = is_goal and (isinstance(formula, f.Since) or isinstance(formula.operands[0], f.Not))
        remembers = (
            is_goal or isinstance(formula, f.Once | f.Previous) or (isinstance(formula, f.Release) and not index)
        )
        yield from _permitting_calls(operand, positive != flips, unlocks or remembers)
