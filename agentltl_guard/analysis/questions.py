"""What lint asks of the search. Since the search errs on the hopeful side, only a "no" is ever reported."""

from collections.abc import Iterable

from agentltl_guard.automata.cells import Cells
from agentltl_guard.automata.compiler import build_machine
from agentltl_guard.automata.machine import Machine
from agentltl_guard.automata.searches.alphabet import Part
from agentltl_guard.automata.searches.neighbours import Neighbours
from agentltl_guard.automata.searches.search import Budget, World
from agentltl_guard.automata.totals import Ledger
from agentltl_guard.errors import InputError, LimitError
from agentltl_guard.logic import formulas as f
from agentltl_guard.logic import occurrences as o
from agentltl_guard.logic import shorthands as s

_HORIZON = 200


def wish_for(formula: f.Formula, states: frozenset[str]) -> Part | None:
    """A part that is paid by a run that meets the formula for some values. None if the search cannot model it."""
    try:
        machine = build_machine(formula, states, "wish")
    except InputError:
        return None
    if machine.nested or machine.timed or any(isinstance(register, Ledger) for register in machine.registers):
        return None
    return Part(machine, machine.some_key)


def breach_of(formula: f.Formula, states: frozenset[str]) -> Part | None:
    while isinstance(formula, f.ForAll):
        formula = formula.operands[0]
    formula = formula.expand(True) if isinstance(formula, s.Shorthand) else formula
    # Under a negation these count beginnings instead of successes, which would not be the opposite of the rule.
    if any(isinstance(part, o.Called | o.CalledNTimes | o.CalledInOrder) for part in formula.walk()):
        return None
    return wish_for(~formula, states)


def impossible(wish: Part, under: Iterable[Machine] = ()) -> bool:
    """Whether it is proven that no run grants the wish and satisfies these rules."""
    neighbours = Neighbours(under)
    debtors = (Part(machine, machine.root) for machine in neighbours.machines if machine.initial.owing)
    world = World(neighbours.around([wish, *debtors]))
    keys, states = [part.key for part in world.parts], [part.machine.initial for part in world.parts]
    start = world.position([Cells({})] * len(keys), keys, states, 0, horizon=_HORIZON)
    try:
        search = world.search()
    except LimitError:
        return False
    return wish.machine.initial.broken or search.may_reach(start, search.is_paid, Budget()) is False
