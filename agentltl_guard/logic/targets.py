"""Targets: the events that a shorthand speaks of, and the moment at which each counts."""

from collections.abc import Callable, Sequence

from agentltl_guard.errors import PolicyError
from agentltl_guard.logic.formulas import Call, Ended, Failed, Formula, Or, Predicate, State, Succeeded, as_formula

Target = Formula | str | Sequence["Target"]


def as_target(target: Target) -> Formula:
    if isinstance(target, list | tuple):
        if not target:
            raise PolicyError("The list of targets is empty, so the rule would never apply.")
        return either([as_target(each) for each in target])
    formula = as_formula(target)  # type: ignore[arg-type]
    if not all(isinstance(atom, Call | State | Ended | Predicate) for atom in alternatives(formula)):
        raise PolicyError(f"{formula} is no target: give a tool, a state, an ending or a list of those.")
    return formula


def alternatives(target: Formula) -> tuple[Formula, ...]:
    return target.operands if isinstance(target, Or) else (target,)


def either(atoms: Sequence[Formula]) -> Formula:
    return atoms[0] if len(atoms) == 1 else Or(*atoms)


def _each(target: Formula, change: Callable[[Formula], Formula]) -> Formula:
    return either([change(atom) for atom in alternatives(target)])


def permitting(target: Formula) -> Formula:
    """What permits must have succeeded."""
    return _each(target, lambda atom: Succeeded(atom) if isinstance(atom, Call | Predicate) else atom)


def restricting(target: Formula) -> Formula:
    """What restricts counts at once, unless only its result or its failure can tell."""

    def at_once(atom: Formula) -> Formula:
        if isinstance(atom, Ended) and not atom.is_narrowed and not isinstance(atom, Failed):
            return atom.call
        return atom

    return _each(target, at_once)


def ending(target: Formula) -> Formula:
    return _each(target, lambda atom: Ended(atom) if isinstance(atom, Call | Predicate) else atom)


def calls_of(target: Formula) -> list[Call | Predicate]:
    atoms = (atom.call if isinstance(atom, Ended) else atom for atom in alternatives(target))
    return [atom for atom in atoms if isinstance(atom, Call | Predicate)]
