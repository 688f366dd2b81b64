"""Split a rule into parts that each use as few variables as they can.

Values that are bound apart would otherwise have to be tried in pairs. Stored state is keyed by these parts, so a
change in how a formula is split needs a migration.
"""

from agentltl_guard.logic.conditions import AnyValue, Condition
from agentltl_guard.logic.formulas import And, Call, ForAll, Formula, Globally, Implies, Once, Pattern, free_variables
from agentltl_guard.logic.shorthands import AllBefore, Before
from agentltl_guard.logic.targets import alternatives, either


def conjuncts(formula: Formula) -> list[Formula]:
    if isinstance(formula, ForAll) and formula.variable.name in free_variables(formula.operands[0]):
        return conjuncts(formula.operands[0])
    if isinstance(formula, AllBefore):
        return conjuncts(formula.expand(True))
    if isinstance(formula, And):
        return [part for operand in formula.operands for part in conjuncts(operand)]
    if isinstance(formula, Before):
        then = _keeping_variables(formula.then, formula.first, formula.since)
        if then is not formula.then:
            return [Before(formula.first, then, since=formula.since, within=formula.within)]
    if isinstance(formula, Globally) and isinstance(formula.operands[0], Implies):
        trigger, body = formula.operands[0].operands
        # A part must step over the same events as the whole, which is sure if the trigger is a call.
        if isinstance(trigger, Call) and isinstance(body, And) and all(isinstance(x, Once) for x in body.operands):
            return [Globally(_keeping_variables(trigger, needed) >> needed) for needed in body.operands]
    return [formula]


def _keeping_variables(trigger: Formula, *others: Formula | None) -> Formula:
    """The trigger without the variables that it alone names."""
    needed = {name for other in others if other is not None for name in free_variables(other)}
    # With none needed, the values are still worth naming in a refusal, and cost nothing.
    if not needed or free_variables(trigger) <= needed:
        return trigger
    return either([_without_lone_variables(atom, needed) for atom in alternatives(trigger)])


def _without_lone_variables(atom: Formula, needed: set[str]) -> Formula:
    if not isinstance(atom, Pattern):
        return atom
    uses = [name for condition in atom.conditions for name in condition.variables]
    lone = {name for name in uses if uses.count(name) == 1} - needed

    def only_binds_lone(condition: Condition) -> bool:
        return [test.operator for test in condition.tests] == ["eq"] and not lone.isdisjoint(condition.variables)

    return atom.replace(conditions=[AnyValue(each.path) if only_binds_lone(each) else each for each in atom.conditions])
