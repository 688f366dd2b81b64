"""Rules that could be compiled, but would silently do nothing. Each is an error at load."""

import re
from itertools import product

from agentltl_guard.errors import PolicyError
from agentltl_guard.logic.conditions import Condition
from agentltl_guard.logic.definitions import Definitions
from agentltl_guard.logic.formulas import (
    And,
    Atom,
    Call,
    Ended,
    Formula,
    Implies,
    Not,
    Pattern,
    State,
    free_variables,
)
from agentltl_guard.policy.mentions import atoms_behind, names_of
from agentltl_guard.values import number
from agentltl_guard.values.patterns import check_globs, glob_matcher, has_braces, is_glob

_VARIABLE = re.compile(r"\$\{?([A-Za-z_]\w*)")
_EXPRESSION = re.compile(r"<|(?<!-)>|[=!]=|\b(args|result|context)\.\w+ ")
_REGEX_VARIABLE = re.compile(r"(?<!\\)\$\{?[A-Za-z_]\w*")
_REGEX_SET = re.compile(r"\\.|\[[^]]*\]")
# `passengers.length` is a list's length in other languages. `box.length` and `dimensions.length` are real fields.
_LIST_LENGTH = re.compile(r"(?<!dimension)(?<!s)s\.length$")
_BRACKETS = re.compile(r"\[(\d*|\*)\](\.|$)")


def check_for_mistakes(formula: Formula, definitions: Definitions, states: frozenset[str]) -> None:
    atoms = list(atoms_behind(formula, definitions))
    variables = {name for atom in atoms for condition in atom.conditions for name in condition.variables}
    for atom in atoms:
        for name in atom.names if isinstance(atom, Pattern) else ():
            _check_name(name)
        for condition in atom.conditions:
            _check_path(condition.path)
            _check_tests(condition, variables)
            _check_bounds(condition)
        if atom.that is not None:
            _check_expression(atom.that.text, variables)
    _check_exceptions(atoms)
    for part in formula.walk():
        if part.measured_path is not None:
            _check_path(part.measured_path)
        if isinstance(part, And | Implies) and definitions.programs:
            _check_same_event(part, states)


def _check_name(name: str) -> None:
    if variable := _VARIABLE.search(name):
        hint = "For a limit on each tool, keep a count under `remember` with `key: tool`. For the sign, write [$]."
        raise PolicyError(f"{variable[0]} is no variable here: a name cannot hold one. {hint}")
    if _EXPRESSION.search(name):
        raise PolicyError(f"{name!r} is no name. Put a condition under `that`, as in {{tool: pay, that: args.n > 5}}.")
    if name.startswith("!"):
        raise PolicyError(f"{name!r} is no name. For all tools but some, use `unless` or `only`.")
    if has_braces(name) or "|" in name:
        raise PolicyError(f"{name!r} is no name or glob. Put several names in a list.")


def _check_path(path: str) -> None:
    if _LIST_LENGTH.search(path):
        listed = path.removesuffix(".length")
        raise PolicyError(f"The path {path!r} does not count a list. Use `that`, with len(args.{listed}).")
    if _BRACKETS.search(path) or path.startswith("$."):
        hint = "Write it with dots alone: a list on the way means any element. For one element, use `that`."
        raise PolicyError(f"{path!r} is no path. {hint}")


def _check_tests(condition: Condition, variables: set[str]) -> None:
    for operator, operand in condition.tests:
        if operator == "glob":
            _check_globs(operand, variables)
        elif operator == "regex" and (variable := _REGEX_VARIABLE.search(_REGEX_SET.sub("", operand))):
            raise PolicyError(f"{variable[0]} is no variable inside a regex, so it never matches. Use `that`.")
        elif operator in ("eq", "ne") and isinstance(operand, str):
            for variable in _VARIABLE.finditer(operand):
                if variable[1] in variables:
                    raise PolicyError(f"${variable[1]} is no variable inside the text {operand!r}. Use `that`.")
        elif operator in ("in", "not_in"):
            for name in variables.intersection(each[1:] for each in operand if str(each).startswith("$")):
                raise PolicyError(f"${name} is no variable inside a list. Give one target for each choice.")


def _check_bounds(condition: Condition) -> None:
    """`{gt: 100, lt: 0}` is an easy slip for "outside this range", but all the tests of a condition must hold."""
    bounds = {operator: bound for operator, operand in condition.tests if (bound := number(operand)) is not None}
    for above, below in product(bounds.keys() & {"gt", "ge"}, bounds.keys() & {"lt", "le"}):
        low, high = bounds[above], bounds[below]
        if low > high or (low == high and (above, below) != ("ge", "le")):
            raise PolicyError(f"No number passes all the tests of `{condition}`. For either one, give two targets.")


def _check_expression(text: str, variables: set[str]) -> None:
    for name in variables.intersection(_VARIABLE.findall(text)):
        raise PolicyError(f"${name} is no variable inside `that`. Read the argument, or keep it under `remember`.")


def _check_exceptions(atoms: list[Atom]) -> None:
    """`unless` is about the same event as its target, which is easy to take for "unless that has happened"."""
    names_by_exception: dict[str, list[str]] = {}  # one that stands beside several targets need only fit one of them
    exceptions = {str(exception): exception for atom in atoms for exception in atom.unless}
    for atom in atoms:
        for exception in atom.unless:
            names_by_exception.setdefault(str(exception), []).extend(names_of(atom))
    for text, names in names_by_exception.items():
        pairs = product(names, names_of(exceptions[text]))
        if names and not any(_may_be_same(name, other) for name, other in pairs):
            hint = "It is about the same call. To wait for another one, use `before`, or `never` with `until`."
            raise PolicyError(f"`unless` excepts nothing here: {text} is never {' or '.join(names)}. {hint}")


def _may_be_same(name: str, other: str) -> bool:
    return bool((is_glob(name) and is_glob(other)) or glob_matcher(name)(other) or glob_matcher(other)(name))


def _check_globs(globs: list[str], variables: set[str]) -> None:
    check_globs(globs)
    for glob in globs:
        for variable in _VARIABLE.finditer(glob):
            # A name in capitals, such as $HOME, is the shell's.
            if variable[1] in variables or not variable[1].isupper():
                hint = "Relate two values with `remember` and `that`. For the sign itself, write [$]."
                raise PolicyError(f"${variable[1]} is no variable inside the glob {glob!r}. {hint}")


def _check_same_event(formula: Formula, states: frozenset[str]) -> None:
    """A bare `that(...)` is an event of one kind, so it never holds together with an atom of another."""
    parts = [part.operands[0] if isinstance(part, Not) else part for part in formula.operands]
    kinds = {_kind(part, states) for part in parts} - {None}
    for part in parts:
        pattern = part.call if isinstance(part, Ended) else part
        is_bare = isinstance(pattern, Pattern) and pattern.names == ("*",) and not free_variables(part)
        if is_bare and getattr(part, "that", None) and len(kinds) > 1 and not isinstance(formula.operands[0], Not):
            hint = 'Put it inside the other atom, like succeeded(test, that("...")).'
            raise PolicyError(f"In `{formula}`, the `that` speaks of another kind of event than its neighbour. {hint}")


def _kind(formula: Formula, states: frozenset[str]) -> type | None:
    if isinstance(formula, Call):
        return State if states.issuperset(formula.names) else Call
    return next((kind for kind in (State, Ended) if isinstance(formula, kind)), None)
