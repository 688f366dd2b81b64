"""From a rule's formula to its machine."""

from itertools import islice

from agentltl_guard.automata.lowering import lower
from agentltl_guard.automata.machine import Machine
from agentltl_guard.automata.slices import SlicedMachine
from agentltl_guard.errors import LimitError, PolicyError, Unsatisfiable
from agentltl_guard.logic.conjuncts import conjuncts
from agentltl_guard.logic.core import digest
from agentltl_guard.logic.definitions import Definitions
from agentltl_guard.logic.formulas import Formula, Pattern, Predicate

MAX_FORMULA_SIZE = 10_000


def compile_formula(
    formula: Formula,
    states: frozenset[str] = frozenset(),
    scope: str = "session",
    rule: str = "",
    definitions: Definitions | None = None,
) -> Machine:
    """Raises PolicyError for a formula that no run can satisfy."""
    machine = build_machine(formula, states, scope, rule, definitions)
    if not (formula.self_evident or machine.satisfiable()):
        raise Unsatisfiable(f"No run can satisfy `{formula}`.")
    return machine


def build_machine(
    formula: Formula,
    states: frozenset[str],
    scope: str = "session",
    rule: str = "",
    definitions: Definitions | None = None,
) -> Machine:
    """`states` are the names that the policy declares as states, and `definitions` what its expressions can use."""
    parts = list(islice(formula.walk(), MAX_FORMULA_SIZE + 1))
    if len(parts) > MAX_FORMULA_SIZE:
        raise PolicyError(f"The formula has more than {MAX_FORMULA_SIZE:,} parts.")
    definitions = definitions or Definitions([formula])
    name = scope[0] + _digest_of(formula, parts, states, rule, definitions)
    lowered = lower(conjuncts(formula), name, states, definitions)
    try:
        machine = (SlicedMachine if lowered.variables else Machine)(formula, scope, lowered)
    except LimitError as error:
        raise PolicyError(f"The formula is too large: {error}.") from None
    if machine.may_owe:
        from agentltl_guard.automata.searches.doom import Doom  # most policies need no search, and start faster without

        machine.doom = Doom(machine)
    return machine


def _digest_of(
    formula: Formula, parts: list[Formula], states: frozenset[str], rule: str, definitions: Definitions
) -> str:
    """Stored state is filed under this, and rules for which it is the same share a machine."""
    own_states = states.intersection(name for part in parts if isinstance(part, Pattern) for name in part.names)
    has_predicate = any(isinstance(part, Predicate) for part in parts)  # whose code is not in the formula's text
    meaning = [definitions.fingerprint] if definitions.fingerprint else []
    return digest(repr(formula), sorted(own_states), rule if has_predicate else "", *meaning)
