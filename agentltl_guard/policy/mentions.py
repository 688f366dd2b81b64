"""The tools, states and fields that a rule names."""

from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

from agentltl_guard.expressions import Fields
from agentltl_guard.expressions.fields import Reads
from agentltl_guard.logic.conditions import Condition
from agentltl_guard.logic.definitions import Definitions
from agentltl_guard.logic.formulas import Atom, Call, Ended, Formula, State, atoms_in
from agentltl_guard.logic.targets import alternatives, calls_of

FieldKind = Literal["tool", "result", "state", "context"]

_KINDS: dict[str, FieldKind] = {"args": "tool", "result": "result", "data": "state", "context": "context"}


class NamedCall(NamedTuple):
    rule: str
    tool: str  # or a glob
    conditions: tuple[Condition, ...]  # on its arguments


class FieldRead(NamedTuple):
    """A field that an expression reads. At least one of the tools or states should have it."""

    rule: str
    kind: FieldKind  # "tool" is an argument
    names: tuple[str, ...]  # tools, states or globs; none for the context
    path: tuple[str, ...]  # with "*" for any element of a list or value of a mapping


def atoms_behind(formula: Formula, definitions: Definitions) -> Iterator[Atom]:
    """The atoms of a rule, and those of what it remembers."""
    yield from atoms_in(formula)
    for memory in definitions.memories.values():
        for declared in memory.declared:
            for target in declared.targets:
                yield from atoms_in(target)


def calls_named(rule: str, formula: Formula, definitions: Definitions) -> Iterator[NamedCall]:
    for atom in atoms_behind(formula, definitions):
        if isinstance(atom, Call):
            yield from (NamedCall(rule, name, atom.conditions) for name in atom.names)
    for part in formula.walk():
        if part.measured_path is not None:
            # What is added up must be a number, as if it were compared with one.
            measured = Condition(part.measured_path, 0 if getattr(part, "sum", None) else None)
            names = (name for call in calls_of(part.operands[0]) for name in names_of(call))
            yield from (NamedCall(rule, name, (measured,)) for name in names)


def fields_named(rule: str, formula: Formula, definitions: Definitions) -> Iterator[FieldRead]:
    yield from _fields_of_atoms(rule, [formula], definitions)
    # A message is about whichever event broke the rule.
    tools = tuple(dict.fromkeys(name for atom in atoms_in(formula) if isinstance(atom, Call) for name in atom.names))
    for program in definitions.template.programs if definitions.template and tools else ():
        yield from (field for field in _fields(rule, tools, program.reads) if field.kind != "state")
    for memory in definitions.memories.values():
        targets = [target for declared in memory.declared for target in declared.targets]
        yield from _fields_of_atoms(rule, targets, memory.definitions)
        # The sources of one entry need not all have each of its fields.
        names_by_field: dict[FieldRead, tuple[str, ...]] = {}
        kept = memory.of_record(definitions.reads.get(memory.name, Fields()))
        for source in memory.sources:
            names = tuple(name for atom in alternatives(source.target) for name in names_of(atom))
            for field in _fields(rule, (), source.reads_for(kept)):
                names_by_field[field] = names_by_field.get(field, ()) + (() if field.kind == "context" else names)
        yield from (field._replace(names=names) for field, names in names_by_field.items())


def _fields_of_atoms(rule: str, formulas: Iterable[Formula], definitions: Definitions) -> Iterator[FieldRead]:
    for atom in (atom for formula in formulas for atom in atoms_in(formula)):
        check = definitions.check(atom.replace(unless=())) if atom.that else None
        if check is not None:
            yield from _fields(rule, names_of(atom), check.reads)


def _fields(rule: str, names: tuple[str, ...], reads: Reads) -> Iterator[FieldRead]:
    for root, kind in _KINDS.items():
        for path in reads[root].paths() if root in reads else ():
            yield FieldRead(rule, kind, () if kind == "context" else names, path)


def names_of(atom: Formula) -> tuple[str, ...]:
    """The tools, states or globs of an atom."""
    pattern = atom.call if isinstance(atom, Ended) else atom
    return pattern.names if isinstance(pattern, Call | State) else ()
