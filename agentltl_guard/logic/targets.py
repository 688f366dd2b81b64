"""Targets: the events that a shorthand speaks of, and the moment at which each counts."""

import re
from collections.abc import Callable, Sequence
from datetime import timedelta

from agentltl_guard.errors import PolicyError
from agentltl_guard.logic.formulas import Call, Ended, Failed, Formula, Or, Predicate, State, Succeeded, as_formula
from agentltl_guard.logic.values import number

Target = Formula | str | Sequence["Target"]
Duration = float | str | timedelta

_UNITS = {"ms": 0.001, "s": 1, "m": 60, "min": 60, "h": 3600, "d": 86_400, "w": 604_800}
_SPAN = r"(\d{1,15}(?:\.\d{1,15})?) ?(ms|min|[smhdw]) ?"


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
        return atom.call if isinstance(atom, Ended) and not (atom.conditions or isinstance(atom, Failed)) else atom

    return _each(target, at_once)


def ending(target: Formula) -> Formula:
    return _each(target, lambda atom: Ended(atom) if isinstance(atom, Call | Predicate) else atom)


def calls_of(target: Formula) -> list[Call | Predicate]:
    atoms = (atom.call if isinstance(atom, Ended) else atom for atom in alternatives(target))
    return [atom for atom in atoms if isinstance(atom, Call | Predicate)]


def seconds(duration: Duration | None) -> float | None:
    """A duration given as seconds, a timedelta, or text such as `90s`, `10m` or `1h30m`."""
    if duration is None:
        return None
    if isinstance(duration, str) and re.fullmatch(f"({_SPAN})+", duration):
        duration = sum(float(amount) * _UNITS[unit] for amount, unit in re.findall(_SPAN, duration))
    total = number(duration.total_seconds() if isinstance(duration, timedelta) else duration)
    if total is None or total <= 0:
        raise PolicyError(f"{duration!r} is no duration: write it like 90s, 10m, 1h or 2d.")
    return float(total)
