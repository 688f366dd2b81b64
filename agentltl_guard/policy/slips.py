"""Rules that load, but probably do not mean what their author thinks. Each gives a warning."""

import re
from collections.abc import Collection, Iterable, Iterator
from typing import TYPE_CHECKING

from agentltl_guard.errors import closest, did_you_mean
from agentltl_guard.logic import formulas as f
from agentltl_guard.logic.shorthands import Shorthand
from agentltl_guard.policy.mentions import NamedCall
from agentltl_guard.policy.settings import FILE_TOOLS
from agentltl_guard.tool_names import tool_name
from agentltl_guard.values.patterns import is_glob

if TYPE_CHECKING:
    from agentltl_guard.shell import Splitter

MISSPELLING = 0.86  # how alike two names must be for one to count as a slip of the other

_COMPARISON_AS_TEXT = re.compile(r"(>=?|<=?|!=) ?-?\d+")


def slips(formula: f.Formula, states: frozenset[str]) -> Iterator[str]:
    for call in dict.fromkeys(_permitting_calls(formula, positive=True, is_remembered=False)):
        if not states.issuperset(call.names):
            yield (
                f"`{call}` permits as soon as it begins, even if it then fails. "
                f"Write `succeeded({call})` if it must have gone well."
            )
    yield from _comparisons_as_text(formula)
    while isinstance(formula, f.ForAll):
        formula = formula.operands[0]
    body = formula.operands[0] if isinstance(formula, f.Globally) else None
    if isinstance(body, f.Implies) and _never_together(body.operands[0], body.operands[1], states):
        trigger, needed = body.operands
        earlier = f.Succeeded(needed) if _kind(needed, states) is f.Call else needed
        yield (
            f"`{trigger}` and `{needed}` are never the same event, so this bans `{trigger}` outright. "
            f"Did you mean `{f.Globally(trigger >> f.Once(earlier))}`?"
        )
    if isinstance(formula, f.Historically | f.Once):
        yield f"`{formula.symbol}` looks back from the first event, so it checks only that one. Did you mean G or F?"


def _comparisons_as_text(formula: f.Formula) -> Iterator[str]:
    for atom in f.atoms_in(formula):
        for condition in atom.conditions:
            for operator, operand in condition.tests:
                if operator == "eq" and isinstance(operand, str) and _COMPARISON_AS_TEXT.fullmatch(operand):
                    yield f"`{condition}` looks for that very text. To compare numbers, write a test like {{gt: 100}}."


def _kind(atom: f.Formula, states: frozenset[str]) -> type:
    return f.State if isinstance(atom, f.Call) and atom.names[0] in states else type(atom)


def _never_together(one: f.Formula, other: f.Formula, states: frozenset[str]) -> bool:
    kinds = [_kind(one, states), _kind(other, states)]
    if not all(issubclass(kind, f.Atom) for kind in kinds) or kinds == [f.State, f.State]:
        return False  # two states can hold together, as flags of one
    if f.State in kinds or kinds.count(f.Call) == 1:
        return True
    names, other_names = _names(one), _names(other)
    return not any(map(is_glob, (*names, *other_names))) and set(names).isdisjoint(other_names)


def _names(atom: f.Formula) -> tuple[str, ...]:
    pattern = atom.call if isinstance(atom, f.Ended) else atom
    return pattern.names if isinstance(pattern, f.Pattern) else ("*",)


def _permitting_calls(formula: f.Formula, *, positive: bool, is_remembered: bool) -> Iterator[f.Call]:
    """Calls whose mere beginning is remembered in a rule's favour."""
    if isinstance(formula, f.Call) and positive and is_remembered:
        yield formula
    if isinstance(formula, Shorthand | f.Ended | f.Running):
        return
    for index, operand in enumerate(formula.operands):
        is_negated = isinstance(formula, f.Not) or (isinstance(formula, f.Implies) and index == 0)
        yield from _permitting_calls(
            operand, positive=positive != is_negated, is_remembered=is_remembered or _remembers(formula, index)
        )


def _remembers(formula: f.Formula, index: int) -> bool:
    """Whether that operand, once it has held, makes a difference to later steps."""
    if isinstance(formula, f.Until | f.WeakUntil):
        return index == 1 and isinstance(formula.operands[0], f.Not)
    if isinstance(formula, f.Since | f.Release):
        return index == (1 if isinstance(formula, f.Since) else 0)
    return isinstance(formula, f.Once | f.Previous)


def misspelt_commands(
    calls: Iterable[NamedCall], splitter: "Splitter", shell_tools: Collection[str]
) -> Iterator[tuple[str, str]]:
    """Rule ids with messages. Behind a shell any program is a tool, so only a near miss of a known one is suspect."""
    known = splitter.tool_names()
    for rule, name, conditions in calls:
        arguments = None if name in FILE_TOOLS else splitter.arguments_of(tool_name(name))
        if arguments is not None:
            for path in {condition.path for condition in conditions} - {"*", *arguments}:
                yield rule, f"The command {name!r} has no argument {path!r}.{did_you_mean(path, arguments)}"
        elif not is_glob(name) and tool_name(name) not in known:
            meant = closest(name, [*known, *FILE_TOOLS, *shell_tools], MISSPELLING)
            if meant not in (None, name):
                yield rule, f"There is no command {name!r}. Did you mean {meant!r}?"
