"""From a rule's formula to its machine."""

from itertools import islice

from agentltl_guard.automata.lowering import lower
from agentltl_guard.automata.machine import Machine
from agentltl_guard.automata.slices import SlicedMachine
from agentltl_guard.errors import LimitError, PolicyError, Unsatisfiable
from agentltl_guard.logic.conditions import Condition
from agentltl_guard.logic.core import digest
from agentltl_guard.logic.formulas import (
    And,
    Call,
    ForAll,
    Formula,
    Globally,
    Implies,
    Once,
    Pattern,
    Predicate,
    free_variables,
)
from agentltl_guard.logic.shorthands import AllBefore, Before
from agentltl_guard.logic.targets import alternatives, either

MAX_FORMULA_SIZE = 10_000


def compile_formula(
    formula: Formula, states: frozenset[str] = frozenset(), scope: str = "session", rule: str = ""
) -> Machine:
    """Raises PolicyError for a formula that no run can satisfy."""
    machine = build_machine(formula, states, scope, rule)
    if not (formula.self_evident or machine.satisfiable()):
        raise Unsatisfiable(f"No run can satisfy `{formula}`.")
    return machine


def build_machine(formula: Formula, states: frozenset[str], scope: str = "session", rule: str = "") -> Machine:
    parts = list(islice(formula.walk(), MAX_FORMULA_SIZE + 1))
    if len(parts) > MAX_FORMULA_SIZE:
        raise PolicyError(f"The formula has more than {MAX_FORMULA_SIZE:,} parts.")
    states = states.intersection(name for part in parts if isinstance(part, Pattern) for name in part.names)
    # Stored state is filed under the name, which starts with the initial of the scope. A predicate's code is not in
    # its text, so rules with one never share a machine.
    has_predicate = any(isinstance(part, Predicate) for part in parts)
    name = scope[0] + digest(repr(formula), sorted(states), rule if has_predicate else "")
    lowered = lower(_conjuncts(formula), name, states)
    try:
        machine = (SlicedMachine if lowered.variables else Machine)(formula, scope, lowered)
    except LimitError as error:
        raise PolicyError(f"The formula is too large: {error}.") from None
    if machine.may_owe:
        from agentltl_guard.automata.searches.doom import Doom  # most policies need no search, and start faster without

        machine.doom = Doom(machine)
    return machine


def _conjuncts(formula: Formula) -> list[Formula]:
    """Parts that each use as few variables as they can, since values that are bound apart must be tried in pairs."""
    if isinstance(formula, ForAll) and formula.variable.name in free_variables(formula.operands[0]):
        return _conjuncts(formula.operands[0])
    if isinstance(formula, And | AllBefore):
        operands = formula.operands if isinstance(formula, And) else formula.expand(True).operands
        return [each for operand in operands for each in _conjuncts(operand)]
    if isinstance(formula, Before):
        then = _keeping_variables(formula.then, formula.first, formula.since)
        return [Before(formula.first, then, since=formula.since, within=formula.within)]
    if isinstance(formula, Globally) and isinstance(formula.operands[0], Implies):
        trigger, body = formula.operands[0].operands
        # A part must step over the same events as the whole, which is sure if the trigger is a call.
        if isinstance(trigger, Call) and isinstance(body, And) and all(isinstance(x, Once) for x in body.operands):
            return [Globally(_keeping_variables(trigger, each) >> each) for each in body.operands]
    return [formula]


def _keeping_variables(trigger: Formula, *others: Formula | None) -> Formula:
    """Where the trigger alone names a variable, once, all it says is that the argument is there."""
    needed = {name for other in others if other is not None for name in free_variables(other)}
    if not needed:  # the values are still worth naming in a refusal, and cost nothing
        return trigger

    def reduced(atom: Formula) -> Formula:
        if not isinstance(atom, Pattern):
            return atom
        uses = [name for condition in atom.conditions for name in condition.variables]
        lone = {name for name in uses if uses.count(name) == 1} - needed
        conditions = [
            Condition(each.path, {"ne": None})
            if [test.operator for test in each.tests] == ["eq"] and lone & set(each.variables)
            else each
            for each in atom.conditions
        ]
        return type(atom)(atom.names, conditions)

    return either([reduced(atom) for atom in alternatives(trigger)])
