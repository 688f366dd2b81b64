"""From a rule's formula to its machine."""

from agentltl_guard.automata.atoms import Atoms
from agentltl_guard.automata.lowering import Lowering
from agentltl_guard.automata.machine import Machine
from agentltl_guard.automata.slices import SlicedMachine
from agentltl_guard.errors import LimitError, PolicyError, Unsatisfiable
from agentltl_guard.logic.core import Op, digest
from agentltl_guard.logic.formulas import And, ForAll, Formula, Pattern, Predicate, Quantifier, free_variables
from agentltl_guard.logic.shorthands import Finally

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
    parts = [part for part, _ in zip(formula.walk(), range(MAX_FORMULA_SIZE + 1), strict=False)]
    if len(parts) > MAX_FORMULA_SIZE:
        raise PolicyError(f"The formula has more than {MAX_FORMULA_SIZE:,} parts.")
    states = states.intersection(name for part in parts if isinstance(part, Pattern) for name in part.names)
    # The name keys stored state. A predicate's code is not in its text, so such rules never share a machine.
    has_predicate = any(isinstance(part, Predicate) for part in parts)
    name = scope[0] + digest(repr(formula), sorted(states), rule if has_predicate else "")
    atoms_only = (part for part in parts if hasattr(part, "conditions"))
    compared = {name for atom in atoms_only for name in free_variables(atom) - free_variables(atom, binding=True)}
    conjuncts = [_closed(conjunct, compared) for conjunct in _conjuncts(formula)]

    # Keys need their length before atoms get their sensors, so a first pass only counts variables.
    widths, inner = [], 0
    for conjunct in conjuncts:
        most = sum(isinstance(part, Quantifier) for part in conjunct.walk())
        counting = Lowering(Atoms(name, states, 1 + most, most), compared)
        if most:
            counting.lower_conjunct(conjunct, 1 + most)
        widths.append(1 + len(counting.outer))
        inner += next(counting.inner)

    atoms = Atoms(name, states, max(widths), inner)
    lowering = Lowering(atoms, compared)
    roots = [lowering.lower_conjunct(each, width) for each, width in zip(conjuncts, widths, strict=True)]
    variables = ["/".join(lowering.outer[slot]) for slot in sorted(lowering.outer)]
    kind = SlicedMachine if variables else Machine
    try:
        return kind(
            atoms,
            lowering.node(Op.AND, *roots),
            list(lowering.nodes.values()),
            variables,
            formula.self_evident or isinstance(formula, Finally),
        )
    except LimitError as error:
        raise PolicyError(f"The formula is too large: {error}.") from None


def _conjuncts(formula: Formula) -> list[Formula]:
    if isinstance(formula, ForAll) and formula.variable.name in free_variables(formula.operands[0]):
        return _conjuncts(formula.operands[0])
    return (
        [each for operand in formula.operands for each in _conjuncts(operand)]
        if isinstance(formula, And)
        else [formula]
    )


def _closed(formula: Formula, compared: set[str]) -> Formula:
    """Free variables are universal. Those that can be sliced go outermost."""
    for name in sorted(free_variables(formula), key=lambda name: (name in compared, name), reverse=True):
        formula = ForAll(name, formula)
    return formula
