"""The rules whose cost for each call must grow with a session, and what their authors can do about it."""

from itertools import combinations, product
from operator import gt

from agentltl_guard.automata.atoms import Atoms
from agentltl_guard.automata.keys import Shape


def growth_of(atoms: Atoms, visible: int, joins_tables: bool | None, searches_each_value: bool) -> str | None:
    """The reason and the remedy, or None.

    `visible` are the bits that the rule's automaton reads. `joins_tables` is None unless it is looked up in tables.
    """
    if walked := sorted(atoms.definitions.walks):
        return f"it runs through all of `{walked[0]}`. Look one key up, or keep a `sum` or `count` in its place"
    if any(register.makes_cost_grow for register in atoms.registers):
        return (
            "a time-bounded operator goes through all the events in its window. "
            "It is one look-up if its operand speaks of one event, and `S` has no lower bound"
        )
    sought = {shape for register in atoms.registers for shape in atoms.shapes(register.sought_bits)}
    if any(_binds_more(one, other) for one, other in product(sought, atoms.shapes(atoms.asking))):
        return "a time-bounded operator has a variable that its trigger does not bind. Bind it there, or leave it out"
    if joins_tables is not None:
        shares = "a quantifier looks for a value that several past events share, and may have to try every value"
        return shares if joins_tables else None
    if len(atoms.root) > atoms.width:
        return (
            "it nests quantifiers or compares an argument with a variable, so each event goes through all values. "
            "Keep the values under `remember`, and compare them in `that`"
        )
    pairs = combinations(atoms.shapes(visible), 2)
    if any(_binds_more(one, other) and _binds_more(other, one) for one, other in pairs):
        return "its events bind different variables, so it keeps their pairs. Make it one rule for each variable"
    if searches_each_value and not all(map(any, atoms.shapes(visible))):
        return "an event without its variable makes it check each value for a way out. Write it as a `finally`"
    return None


def _binds_more(one: Shape, other: Shape) -> bool:
    """Whether the first binds a variable that the other does not."""
    return any(map(gt, one, other))
