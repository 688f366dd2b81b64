"""Concrete events that a rule speaks of, to try on the real engine."""

import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from agentltl_guard.logic import formulas as f
from agentltl_guard.logic.conditions import Condition, Var
from agentltl_guard.logic.matching import Matcher
from agentltl_guard.logic.shorthands import AtMost, Require
from agentltl_guard.logic.targets import calls_of
from agentltl_guard.logic.values import number

OTHER_TOOL = "another_tool"


class Sample(NamedTuple):
    name: str
    data: dict[str, Any]
    is_state: bool = False
    result: Any = None
    fails: bool = False


def sample_data(conditions: Iterable[Condition]) -> Any:
    """Data that meets the conditions, as far as a simple guess can. A variable's value is its own name."""
    data: dict[str, Any] = {}
    for condition in conditions:
        matcher = Matcher([Condition("", dict(condition.tests))])
        value = next((guess for guess in _guesses(condition) if True in matcher.match(guess).values()), "?")
        if not condition.path:
            return value
        *parents, last = condition.path.replace("*", "any").split(".")
        holder = data
        for name in parents:
            holder = holder.setdefault(name, {}) if isinstance(holder.get(name, {}), dict) else {}
        holder[last] = value
    return data


def _guesses(condition: Condition) -> Iterator[Any]:
    for name, operand in condition.tests:
        if isinstance(operand, Var):
            yield str(operand) if name == "eq" else 1
        elif name in ("in", "glob"):
            yield from (_instance(each) if name == "glob" else each for each in operand)
        elif name == "regex":
            yield from re.split(r"\\.|\(\?\w*[:)]|[|()^$*+?\[\]{}]", operand)
        else:
            yield operand
            if (exact := number(operand)) is not None:
                yield from (int(exact) + 1, int(exact) - 1, float(exact) + 1e-6)
    yield "other"


def _instance(glob: str) -> str:
    return re.sub(r"\[(.)[^\]]*\]", r"\1", re.sub(r"\*+|\?", "x", glob))


def samples_of(formula: f.Formula, states: frozenset[str]) -> list[Sample]:
    """One for each atom, then some that narrowly miss one."""
    hits, misses = [], []
    for part in formula.walk():
        pattern = part.call if isinstance(part, f.Ended) else part
        if isinstance(pattern, f.Pattern):
            name = _instance(pattern.names[0])
            result = sample_data(part.conditions) if isinstance(part, f.Ended) and part.conditions else None
            is_state = isinstance(pattern, f.State) or name in states
            hits.append(Sample(name, sample_data(pattern.conditions), is_state, result, isinstance(part, f.Failed)))
            misses += [Sample(name, {}, is_state)] if isinstance(formula, Require) or is_state else []
    if isinstance(formula, AtMost) and (path := formula.sum or formula.distinct):
        values = [float(formula.limit) * 0.6 or 1] if formula.sum else ["a", "b", "c", "d"]
        call = calls_of(formula.targets[0])
        conditions = getattr(call[0], "conditions", ()) if call else ()
        hits[:1] = [hits[0]._replace(data=sample_data([*conditions, Condition(path, each)])) for each in values]
    unique = {repr(sample): sample for sample in (*hits, *misses, Sample(OTHER_TOOL, {}))}
    return list(unique.values())


def sample_text(sample: Sample) -> str:
    data = ", ".join(f"{name}={value if str(value)[:1] == '$' else repr(value)}" for name, value in sample.data.items())
    return f"{'state ' * sample.is_state}{sample.name}{data and f'({data})'}"
