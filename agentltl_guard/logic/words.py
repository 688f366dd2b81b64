"""A formula in plain words, for the model and for people."""

from collections.abc import Callable
from typing import Any

from agentltl_guard.logic import formulas as f
from agentltl_guard.logic import occurrences as o
from agentltl_guard.logic import shorthands as s
from agentltl_guard.logic.targets import alternatives


def sentence(formula: f.Formula) -> str:
    if formula.wording:
        return formula.wording
    text = clause(formula)
    return f"{text[0].upper()}{text[1:]}."


def clause(formula: f.Formula) -> str:
    if isinstance(formula, f.Not) and isinstance(formula.operands[0], f.Call):
        return f"the call is not {_atom(formula.operands[0])}"
    for kind in type(formula).__mro__:
        if kind in _TEMPLATES:
            parts = [f"({clause(x)})" if isinstance(x, f.Infix) else clause(x) for x in formula.operands]
            if isinstance(formula, f.Prefix | f.Quantifier) and kind is not f.Not:
                parts = [clause(formula.operands[0])]
            return (
                _TEMPLATES[kind].join(parts) if kind in (f.And, f.Or) else _TEMPLATES[kind].format(*parts, it=formula)
            )
        if kind in _WRITERS:
            return _WRITERS[kind](formula)
    return f"`{formula}` holds"


def target(formula: f.Formula) -> str:
    return " or ".join(map(_atom, alternatives(formula)))


def _atom(atom: f.Formula) -> str:
    if isinstance(atom, f.Ended):
        returning = f" with the result {', '.join(map(str, atom.conditions))}" if atom.conditions else ""
        return f"{'a failed ' if isinstance(atom, f.Failed) else ''}{_atom(atom.call)}{returning}"
    if not isinstance(atom, f.Pattern):
        name = getattr(atom, "name", "")
        return f"a call that {name if ' ' in name else f'meets `{atom}`'}"
    conditions = f"({', '.join(map(str, atom.conditions))})" if atom.conditions else ""
    if isinstance(atom, f.State) and atom.names == ("user",):
        return f"a message from the user {conditions}".rstrip()
    kind = "the state " if isinstance(atom, f.State) else ""
    if len(atom.names) == 1:
        return f"{kind}`{atom.names[0]}{conditions}`"
    return f"{kind}{' or '.join(f'`{name}`' for name in atom.names)} {conditions}".rstrip()


def _duration(seconds: float) -> str:
    size, unit = next(((n, unit) for n, unit in ((86_400, "d"), (3600, "h"), (60, "m")) if seconds % n == 0), (1, "s"))
    return f"{seconds / size:g}{unit}"


def _before(rule: s.Before) -> str:
    text = f"before {target(rule.then)}, there must have been {_success(rule.first)}"
    text += "" if rule.since is None else f", since the last {_bare(rule.since)}"
    return text + ("" if rule.within is None else f", at most {_duration(rule.within)} earlier")


def _success(formula: f.Formula) -> str:
    atoms = alternatives(formula)
    return " or ".join(f"{'a successful ' if isinstance(a, f.Call | f.Succeeded) else ''}{_atom(a)}" for a in atoms)


def _bare(formula: f.Formula) -> str:
    return target(formula).removeprefix("a ").removeprefix("the ")


def _at_most(rule: s.AtMost) -> str:
    calls = target(rule.targets[0])
    if rule.sum:
        text = f"the total `{rule.sum}` of {calls} may be at most {rule.limit}"
    elif rule.distinct:
        text = f"{calls} may be used with at most {rule.limit} different `{rule.distinct}`"
    else:
        text = f"{calls} may be used at most {'once' if rule.limit == 1 else f'{rule.limit} times'}"
    text += "".join(f" for each ${name}" for name in sorted(f.free_variables(rule.targets[0])))
    text += "" if rule.within is None else f" in any {_duration(rule.within)}"
    return text + ("" if rule.since is None else f" since the last {_bare(rule.since)}")


def _finally(rule: s.Finally) -> str:
    text = f"before finishing, there must be {_success(rule.targets[0])}"
    text += "" if rule.since is None else f" after each {_bare(rule.since)}"
    return text + ("" if rule.within is None else f", within {_duration(rule.within)}")


_COMPARISONS = {"==": "exactly", "<=": "at most", ">=": "at least", "<": "fewer than", ">": "more than"}
_TEMPLATES: dict[type, str] = {
    f.Not: "it is not so that {}",
    f.And: " and ",
    f.Or: " or ",
    f.Implies: "if {}, then {}",
    f.Globally: "at every step, {}",
    f.Eventually: "sooner or later {}",
    f.Next: "at the next step {}",
    f.Previous: "at the step before, {}",
    f.Once: "at some point so far {}",
    f.Historically: "at every step so far, {}",
    f.First: "at the first step, {}",
    f.Until: "{} until {}, which must come",
    f.WeakUntil: "{} until {}, if ever",
    f.Release: "{1} up to and including a step at which {0}",
    f.Since: "{} ever since {}",
    f.ForAll: "for every {it.variable}, {}",
    f.Exists: "for some {it.variable}, {}",
}
_WRITERS: dict[type, Callable[[Any], str]] = {
    f.Call: lambda atom: f"the call is {_atom(atom)}",
    f.State: lambda atom: f"{_atom(atom)} is reported",
    f.Failed: lambda atom: f"{_atom(atom).removeprefix('a failed ')} fails",
    f.Succeeded: lambda atom: f"{_atom(atom)} succeeds",
    f.Ended: lambda atom: f"{_atom(atom)} ends",
    f.Running: lambda atom: f"{_atom(atom.call)} is running",
    s.Never: lambda rule: f"never use {target(rule.targets[0])}",
    s.Require: lambda rule: f"such calls must always be like {target(rule.targets[0])}",
    s.Before: _before,
    s.AllBefore: lambda rule: clause(rule.expand(True)),
    s.AtMost: _at_most,
    s.Finally: _finally,
    s.Exclusive: lambda rule: f"never run {' and '.join(map(target, rule.targets))} at the same time",
    o.Called: lambda rule: f"the run has {target(rule.targets[0])}",
    o.CountBefore: lambda rule: f"{target(rule.targets[0])} came {_COMPARISONS[rule.op]} {rule.n} time(s) before",
    o.CalledNTimes: lambda rule: f"the run has {target(rule.targets[0])} {_COMPARISONS[rule.op]} {rule.n} time(s)",
    o.CalledInOrder: lambda rule: f"the run has {', then '.join(map(target, rule.targets))}",
    o.WithinSteps: lambda rule: (
        f"each {_bare(rule.targets[0])} is followed by {target(rule.targets[1])} within {rule.n} call(s)"
    ),
}
