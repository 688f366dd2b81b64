"""Rules that load, but probably do not mean what their author thinks."""

import warnings
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from agentltl_guard.errors import PolicyWarning
from agentltl_guard.logic import formulas as f
from agentltl_guard.logic.conditions import is_glob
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
    while isinstance(formula, f.ForAll):
        formula = formula.operands[0]
    body = formula.operands[0] if isinstance(formula, f.Globally) else None
    if isinstance(body, f.Implies) and _never_together(*body.operands, states=states):
        trigger, needed = body.operands
        earlier = f.Succeeded(needed) if isinstance(needed, f.Call) and needed.names[0] not in states else needed
        yield (
            f"`{trigger}` and `{needed}` are never the same event, so this bans `{trigger}` outright. "
            f"Did you mean `{f.Globally(trigger >> f.Once(earlier))}`?"
        )
    if isinstance(formula, f.Historically | f.Once):
        yield f"`{formula.symbol}` looks back from the first event, so it checks only that one. Did you mean G or F?"


def _never_together(*atoms: f.Formula, states: frozenset[str]) -> bool:
    kinds = [f.State if isinstance(atom, f.Call) and atom.names[0] in states else type(atom) for atom in atoms]
    if not all(issubclass(kind, f.Pattern | f.Ended) for kind in kinds) or kinds == [f.State, f.State]:
        return False
    one, other = (getattr(getattr(atom, "call", atom), "names", ["*"]) for atom in atoms)
    differ_in_kind = (kinds[0] is f.Call) != (kinds[1] is f.Call) or f.State in kinds
    return differ_in_kind or (not any(map(is_glob, (*one, *other))) and set(one).isdisjoint(other))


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
