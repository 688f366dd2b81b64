"""Concrete events that a rule speaks of, to try on the real engine. They are guesses: the engine has the last word."""

import ast
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

from agentltl_guard.expressions import Fields, Program
from agentltl_guard.expressions.fields import Reads
from agentltl_guard.logic import formulas as f
from agentltl_guard.logic.conditions import Condition, Var
from agentltl_guard.logic.definitions import Definitions
from agentltl_guard.logic.targets import alternatives
from agentltl_guard.values import number

USUAL_VALUE = 1  # of a field that no expression compares with a literal


class Sample(NamedTuple):
    """A state, or a call with its ending."""

    name: str
    data: dict[str, Any]
    is_state: bool = False
    result: Any = None
    fails: bool = False

    def __str__(self) -> str:
        """Without its ending."""
        pairs = [f"{name}={value if str(value).startswith('$') else repr(value)}" for name, value in self.data.items()]
        text = f"{self.name}({', '.join(pairs)})" if pairs else self.name
        return f"state {text}" if self.is_state else text


OTHER_TOOL = Sample("another_tool", {})


def samples_of(formula: f.Formula, states: frozenset[str]) -> list[Sample]:
    """One for each atom, then a tool that the rule does not name, then some that narrowly miss an atom."""
    hits = []
    misses = []
    for part in formula.walk():
        if hit := _sample_of(part, states):
            hits.append(hit)
            misses.append(Sample(hit.name, {}, hit.is_state))
    if formula.measured_path and hits:
        hits[:1] = [_with_value(hits[0], formula.measured_path, value) for value in _measured_values(formula)]
    return _distinct([*hits, OTHER_TOOL, *misses])


def _sample_of(atom: f.Formula, states: frozenset[str]) -> Sample | None:
    pattern = atom.call if isinstance(atom, f.Ended) else atom
    if not isinstance(pattern, f.Pattern):
        return None
    name = _instance(pattern.names[0])
    is_state = isinstance(pattern, f.State) or name in states
    result = sample_data(atom.conditions) if isinstance(atom, f.Ended) and atom.conditions else None
    return Sample(name, sample_data(pattern.conditions), is_state, result, fails=isinstance(atom, f.Failed))


def _measured_values(limit: Any) -> list[Any]:
    """An amount that fits under a sum once, or a few different values."""
    return [float(limit.limit) * 0.6 or 1] if limit.sum else ["a", "b", "c", "d"]


def _with_value(sample: Sample, path: str, value: Any) -> Sample:
    return sample._replace(data=_merged(sample.data, _at_path(path, value)))


def _distinct(samples: Iterable[Sample]) -> list[Sample]:
    return list({repr(sample): sample for sample in samples}.values())


# Data for `with` and `where`


def sample_data(conditions: Iterable[Condition], value_of: Callable[[Var], Any] = str) -> Any:
    """Data that meets the conditions, as far as a simple guess can. By default a variable's value is its own name."""
    data: Any = {}
    for condition in conditions:
        value = next((guess for guess in _guesses(condition, value_of) if condition.verdict(guess)), "?")
        data = _merged(data, _at_path(condition.path, value))
    return data


def _at_path(path: str, value: Any) -> Any:
    for name in reversed(path.replace("*", "any").split(".") if path else []):
        value = {name: value}
    return value


def _merged(data: Any, more: Any) -> Any:
    if not (isinstance(data, dict) and isinstance(more, dict)):
        return data if more is None else more
    return data | {name: _merged(data.get(name), value) for name, value in more.items()}


def _guesses(condition: Condition, value_of: Callable[[Var], Any]) -> Iterator[Any]:
    for operator, operand in condition.tests:
        if isinstance(operand, Var):
            yield value_of(operand) if operator == "eq" else USUAL_VALUE
        elif operator == "in":
            yield from operand
        elif operator == "glob":
            yield from map(_instance, operand)
        elif operator == "regex":  # one of its stretches of plain text may do
            yield from re.split(r"\\.|\(\?\w*[:)]|[|()^$*+?\[\]{}]", operand)
        else:
            yield operand
            if (exact := number(operand)) is not None:
                yield from (int(exact) + 1, int(exact) - 1, float(exact) + 1e-6)
    yield "other"


def _instance(glob: str) -> str:
    """Text that matches the glob."""
    return re.sub(r"\[(.)[^\]]*\]", r"\1", re.sub(r"\*+|\?", "x", glob))


# Data for `that`


def samples_with_expressions(formula: f.Formula, states: frozenset[str], definitions: Definitions) -> list[Sample]:
    """As `samples_of`, with the fields that expressions read, and the events that the rule's memories come from."""
    readers: list[tuple[f.Formula, Reads]] = []
    for atom in f.atoms_in(formula):
        if check := definitions.check(atom):
            readers.append((atom, check.reads))
    for memory in definitions.memories.values():
        readers += [(atom, source.reads) for source in memory.sources for atom in alternatives(source.target)]

    literals = dict(pair for program in definitions.programs for pair in _compared_literals(program))
    samples = []
    for step in (0, 1, -1):
        values = {field: _moved(literal, step) for field, literal in literals.items()}
        for target, reads in readers:
            if sample := _sample_of(target, states):
                samples.append(_with_fields(sample, reads, values, USUAL_VALUE + step))
    exceptions = [_sample_of(each, states) for atom in f.atoms_in(formula) for each in atom.unless]
    return _distinct([*samples, *filter(None, exceptions), *samples_of(formula, states)])


def _compared_literals(program: Program) -> Iterator[tuple[str, Any]]:
    """The name of each field that stands in a comparison with a literal, with that literal."""
    for let in program.lets.values():
        yield from _compared_literals(let)
    for comparison in (node for node in ast.walk(program.expression.tree) if isinstance(node, ast.Compare)):
        inside = list(ast.walk(comparison))
        literal = next((node.value for node in inside if isinstance(node, ast.Constant)), None)
        sides = (comparison.left, *comparison.comparators)
        yield from ((side.attr, literal) for side in sides if isinstance(side, ast.Attribute) and literal is not None)


def _moved(literal: Any, step: int) -> Any:
    if not step:
        return literal
    if isinstance(literal, bool):
        return not literal
    return literal + step if isinstance(literal, int | float) else "other"


def _with_fields(sample: Sample, reads: Reads, values: dict[str, Any], usual: Any) -> Sample:
    def filled(fields: Fields, name: str = "") -> Any:
        if fields.named:
            return {child: filled(below, child) for child, below in fields.named.items()}
        return [filled(fields.each, name)] if fields.each is not None else values.get(name, usual)

    data = sample.data
    for fields in (reads[name] for name in ("args", "data") if name in reads and reads[name].named):
        data = _merged(filled(fields), data)
    result = _merged(filled(reads["result"]), sample.result) if "result" in reads else sample.result
    return sample._replace(data=data, result=result)
