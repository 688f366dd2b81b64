"""What lint asks of the searches. Since they err on the hopeful side, only a "no" is ever reported."""

from collections.abc import Iterable

from agentltl_guard.automata.cells import Cells
from agentltl_guard.automata.compiler import build_machine
from agentltl_guard.automata.machine import Machine
from agentltl_guard.automata.searches.neighbours import Neighbours
from agentltl_guard.automata.searches.rule_slices import RuleSlice
from agentltl_guard.automata.searches.situation import Situation
from agentltl_guard.automata.searches.subproblems import is_unsatisfiable
from agentltl_guard.errors import InputError
from agentltl_guard.logic import formulas as f
from agentltl_guard.logic.definitions import Definitions
from agentltl_guard.logic.occurrences import Called, CalledInOrder, CalledNTimes
from agentltl_guard.logic.shorthands import Shorthand
from agentltl_guard.policy.rules import Policy

_HORIZON = 200  # lint has time to follow larger limits to their end than a live call has


def goal_of(formula: f.Formula, policy: Policy, definitions: Definitions | None = None) -> RuleSlice | None:
    """A slice that is satisfied by a run which meets the formula for some values. None if no search can model it."""
    try:
        machine = build_machine(formula, policy.states, "goal", definitions=definitions)
    except InputError:
        return None
    return RuleSlice(machine, machine.some_key) if machine.is_searched_exactly else None


def goal_of_breaking(machine: Machine, policy: Policy) -> RuleSlice | None:
    formula = machine.formula
    while isinstance(formula, f.ForAll):
        formula = formula.operands[0]
    if isinstance(formula, Shorthand):
        formula = formula.expand(True)
    # Under a negation these count beginnings instead of successes, which would not be the opposite of the rule.
    if any(isinstance(part, Called | CalledNTimes | CalledInOrder) for part in formula.walk()):
        return None
    return goal_of(~formula, policy, machine.definitions)


def is_impossible(goal: RuleSlice, under: Iterable[Machine] = ()) -> bool:
    """Whether it is proven that no run reaches the goal and satisfies these rules."""
    if goal.machine.initial.broken:
        return True
    neighbours = Neighbours(under)
    debts = [RuleSlice(machine, machine.root) for machine in neighbours.machines.values() if machine.initial.owing]
    at_start = Situation.of_session(neighbours, lambda _: Cells({}), 0, horizon=_HORIZON)
    return is_unsatisfiable(at_start, neighbours.around([goal, *debts]))


def helping_names(machine: Machine) -> set[str]:
    """Of the tools and states that can satisfy the rule."""
    return {name for sensor in machine.sensors if sensor.helps for name in sensor.call.names}


def restricted_names(machine: Machine) -> set[str]:
    """Of the tools and states that can break the rule."""
    return {name for sensor in machine.sensors if sensor.hurts for name in sensor.call.names}
