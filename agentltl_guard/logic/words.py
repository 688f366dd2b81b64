"""A formula in plain words, for the model and for people."""

from collections.abc import Sequence
from functools import singledispatch
from math import ceil

from agentltl_guard.logic import formulas as f
from agentltl_guard.logic import occurrences as o
from agentltl_guard.logic import shorthands as s
from agentltl_guard.logic.conditions import Condition
from agentltl_guard.logic.targets import alternatives

_UNITS = {"d": 86_400, "h": 3600, "m": 60}
_COMPARISONS = {"==": "exactly", "<=": "at most", ">=": "at least", "<": "fewer than", ">": "more than"}
WHO_AGREES = {"ask": "a person's approval", "confirm": "a yes from the user"}
_TEMPLATES: dict[type, str] = {
    f.Implies: "if {}, then {}",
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
}


class Wording:
    """How targets are written. This one keeps the rule's own variables and patterns; a refusal has a plainer one."""

    def target(self, formula: f.Formula) -> str:
        return self.either([self.atom(atom) for atom in alternatives(formula)])

    def success(self, formula: f.Formula) -> str:
        """A target where it permits, and so must have succeeded."""
        return self.either([self._succeeded(atom) for atom in alternatives(formula)])

    def _succeeded(self, atom: f.Formula) -> str:
        text = self.atom(atom)
        return f"a successful {text}" if isinstance(atom, f.Call | f.Succeeded) and text[0] == "`" else text

    def bare(self, formula: f.Formula) -> str:
        """A target without an article, to follow "each" or "the last"."""
        return self.target(formula).removeprefix("a ").removeprefix("any ").removeprefix("the ")

    def either(self, texts: Sequence[str]) -> str:
        *others, last = dict.fromkeys(texts)
        return f"{', '.join(others)} or {last}" if others else last

    def atom(self, atom: f.Formula) -> str:
        if isinstance(atom, f.Atom):
            return self._pattern(atom) + self.checks(atom)
        name = getattr(atom, "name", "")
        return f"a call that {name}" if " " in name else f"a call that meets `{name}`"

    def _pattern(self, atom: f.Atom) -> str:
        if isinstance(atom, f.Ended):
            call = f"a failed {self.atom(atom.call)}" if isinstance(atom, f.Failed) else self.atom(atom.call)
            return f"{call} that returns {self.result(atom.conditions)}" if atom.conditions else call
        assert isinstance(atom, f.Pattern)
        if isinstance(atom, f.Call):
            return self.event(atom.names, atom.conditions)
        if atom.names == ("user",):
            return self.user_message(atom.conditions)
        return f"the state {self.event(atom.names, atom.conditions)}"

    def checks(self, atom: f.Atom) -> str:
        """Its `that` and `unless`, to follow the rest."""
        text = f" where `{self.expression(atom.that.text)}`" if atom.that else ""
        return f"{text} (except {self.either(list(map(self.atom, atom.unless)))})" if atom.unless else text

    def expression(self, text: str) -> str:
        return text

    def result(self, conditions: Sequence[Condition]) -> str:
        return self.conditions(conditions)

    def user_message(self, conditions: Sequence[Condition]) -> str:
        return (
            f"a message from the user with {self.conditions(conditions)}" if conditions else "a message from the user"
        )

    def event(self, names: Sequence[str], conditions: Sequence[Condition]) -> str:
        arguments = self.conditions(conditions)
        if len(names) == 1 and names[0] != "*":
            return f"`{names[0]}({arguments})`" if arguments else f"`{names[0]}`"
        tools = "any tool" if "*" in names else self.either([f"`{name}`" for name in names])
        return f"{tools} with {arguments}" if arguments else tools

    def conditions(self, conditions: Sequence[Condition]) -> str:
        return ", ".join(map(str, conditions))

    def for_each(self, target: f.Formula) -> str:
        """What a limit's variables make of it."""
        return "".join(f" for each ${name}" for name in sorted(f.free_variables(target)))

    def variable(self, formula: f.Quantifier) -> str:
        return str(formula.variable)


AS_WRITTEN = Wording()


def sentence(formula: f.Formula, mode: str = "block", wording: Wording = AS_WRITTEN) -> str:
    """What a rule demands. In the modes `ask` and `confirm` it forbids nothing, and says who must agree."""
    agreement = WHO_AGREES.get(mode)
    if agreement and isinstance(formula, s.Never):
        return f"Each use of {wording.target(formula.targets[0])} needs {agreement}{period_of(formula, wording)}."
    text = formula.wording or as_sentence(clause(formula, wording))
    return f"{text} An exception needs {agreement}." if agreement else text


def as_sentence(text: str) -> str:
    return f"{text[0].upper()}{text[1:]}."


def duration(seconds: float) -> str:
    for unit, size in _UNITS.items():
        if seconds % size == 0:
            return f"{seconds / size:g}{unit}"
    return f"{seconds:g}s"


def rough_duration(seconds: float) -> str:
    """Rounded up to a unit that suits its size."""
    unit = 1 if seconds < 120 else 60 if seconds < 7200 else 3600
    return duration(ceil(seconds / unit) * unit) if seconds > 0 else "no time"


def times(count: object) -> str:
    return "once" if count == 1 else f"{count} times"


@singledispatch
def clause(formula: f.Formula, wording: Wording) -> str:
    """The formula as a part of a sentence."""
    template = _TEMPLATES.get(type(formula))
    if template is None:
        return f"`{formula}` holds"
    parts = _grouped(formula.operands, wording) if formula.operands[1:] else [clause(formula.operands[0], wording)]
    return template.format(*parts) + _time_bounds(formula)


def _time_bounds(formula: f.Formula) -> str:
    if not isinstance(formula, f.Operator) or formula.bounds is None:
        return ""
    low, high = formula.bounds
    return f" ({duration(low)} to {duration(high)} ago)" if low else f" (within the last {duration(high)})"


def _grouped(operands: Sequence[f.Formula], wording: Wording) -> list[str]:
    return [f"({clause(each, wording)})" if isinstance(each, f.Infix) else clause(each, wording) for each in operands]


# Operators


@clause.register
def _and(formula: f.And, wording: Wording) -> str:
    return " and ".join(_grouped(formula.operands, wording))


@clause.register
def _or(formula: f.Or, wording: Wording) -> str:
    return " or ".join(_grouped(formula.operands, wording))


@clause.register
def _not(formula: f.Not, wording: Wording) -> str:
    [operand] = formula.operands
    if isinstance(operand, f.Call | f.Predicate):
        return f"the call is not {wording.atom(operand)}"
    if isinstance(operand, f.Running):
        return f"no other {_call_of(operand.call, wording)} is running"
    if isinstance(operand, f.Once) and not operand.is_timed and isinstance(operand.operands[0], f.Call):
        return f"there has been no {_call_of(operand.operands[0], wording)}"
    return f"it is not so that {_grouped([operand], wording)[0]}"


def _call_of(call: f.Formula, wording: Wording) -> str:
    text = wording.atom(call)
    return "call" if text == "any tool" else f"call of {text}"


@clause.register
def _globally(formula: f.Globally, wording: Wording) -> str:
    [operand] = formula.operands
    if isinstance(operand, f.Implies):
        trigger, demand = operand.operands
        return f"whenever {_grouped([trigger], wording)[0]}, {clause(demand, wording)}"
    if isinstance(operand, f.Not) and isinstance(operand.operands[0], f.Call):
        return f"{wording.atom(operand.operands[0])} may not be called"
    return f"at every step, {clause(operand, wording)}"


@clause.register
def _quantifier(formula: f.Quantifier, wording: Wording) -> str:
    which = "every" if isinstance(formula, f.ForAll) else "some"
    return f"for {which} {wording.variable(formula)}, {clause(formula.operands[0], wording)}"


# Atoms


@clause.register
def _call(atom: f.Call | f.Predicate, wording: Wording) -> str:
    if isinstance(atom, f.Call) and (condition := _bare_condition(atom, wording)):
        return condition
    return f"{wording.atom(atom)} is called" if isinstance(atom, f.Call) else f"there is {wording.atom(atom)}"


@clause.register
def _state(atom: f.State, wording: Wording) -> str:
    return _bare_condition(atom, wording) or f"{wording.atom(atom)} is reported"


def _bare_condition(atom: f.Pattern, wording: Wording) -> str:
    """For the atom `that(...)`, which names no event. Otherwise nothing."""
    if atom.that is None or atom.names != ("*",) or atom.conditions or atom.unless:
        return ""
    return f"`{wording.expression(atom.that.text)}` holds"


@clause.register
def _ended(atom: f.Ended, wording: Wording) -> str:
    verb = "fails" if isinstance(atom, f.Failed) else "succeeds" if isinstance(atom, f.Succeeded) else "ends"
    result = f" with {wording.result(atom.conditions)}" if atom.conditions else ""
    return f"{wording.atom(atom.call)} {verb}{result}{wording.checks(atom)}"


@clause.register
def _running(atom: f.Running, wording: Wording) -> str:
    return f"{wording.atom(atom.call)} is running"


# The kinds of a policy file


@clause.register
def _never(rule: s.Never, wording: Wording) -> str:
    return f"never use {wording.target(rule.targets[0])}{period_of(rule, wording)}"


def period_of(ban: s.Never, wording: Wording) -> str:
    """When a ban is in force, to follow the rest. Nothing if it always is."""
    if ban.after is None:
        return ""
    text = "" if ban.within is None else f" for {duration(ban.within)}"
    text += f" after {wording.target(ban.after)}"
    return text if ban.until is None else f"{text}, until there is {wording.success(ban.until)}"


@clause.register
def _only(rule: s.Only, wording: Wording) -> str:
    return f"use only {wording.target(rule.targets[0])}"


@clause.register
def _require(rule: s.Require, wording: Wording) -> str:
    atom, *others = alternatives(rule.targets[0])
    if others or not isinstance(atom, f.Call):
        return f"such calls must always be like {wording.target(rule.targets[0])}"
    demands = [f"with {wording.conditions(atom.conditions)}"] if atom.conditions else []
    demands += [f"when `{wording.expression(atom.that.text)}`"] if atom.that else []
    exceptions = wording.checks(atom.replace(that=None))
    return f"use {wording.event(atom.names, ())} only {' and '.join(demands)}{exceptions}"


@clause.register
def _before(rule: s.Before, wording: Wording) -> str:
    text = f"before {wording.target(rule.then)}, there must have been {wording.success(rule.first)}"
    if rule.since is not None:
        text += f", since the last {wording.bare(rule.since)}"
    if rule.within is not None:
        text += f", at most {duration(rule.within)} earlier"
    return text


@clause.register
def _all_before(rule: s.AllBefore, wording: Wording) -> str:
    *firsts, then = rule.targets
    return f"before {wording.target(then)}, there must have been {' and '.join(map(wording.success, firsts))}"


@clause.register
def _at_most(rule: s.AtMost, wording: Wording) -> str:
    calls = wording.target(rule.targets[0])
    if rule.sum:
        text = f"the total `{rule.sum}` of {calls} may be at most {rule.limit}"
    elif rule.distinct:
        text = f"{calls} may be used with at most {rule.limit} different `{rule.distinct}`"
    else:
        text = f"{calls} may be used at most {times(rule.limit)}{' with the same arguments' if rule.identical else ''}"
    text += wording.for_each(rule.targets[0])
    if rule.within is not None:
        text += f" in any {duration(rule.within)}"
    if rule.since is not None:
        text += f" since the last {wording.bare(rule.since)}"
    return text


@clause.register
def _finally(rule: s.Finally, wording: Wording) -> str:
    text = f"before finishing, there must be {wording.success(rule.targets[0])}"
    if rule.since is not None:
        text += f" after each {wording.bare(rule.since)}"
    if rule.within is not None:
        text += f", within {duration(rule.within)}"
    return text


@clause.register
def _exclusive(rule: s.Exclusive, wording: Wording) -> str:
    return f"never run {' and '.join(map(wording.target, rule.targets))} at the same time"


# AgentLTL's forms


@clause.register
def _called(rule: o.Called, wording: Wording) -> str:
    return f"the run has {wording.target(rule.targets[0])}"


@clause.register
def _called_n_times(rule: o.CalledNTimes, wording: Wording) -> str:
    return f"the run has {wording.target(rule.targets[0])} {_COMPARISONS[rule.op]} {times(rule.n)}"


@clause.register
def _count_before(rule: o.CountBefore, wording: Wording) -> str:
    return f"{wording.target(rule.targets[0])} came {_COMPARISONS[rule.op]} {times(rule.n)} before"


@clause.register
def _instance_before(rule: o.InstanceBefore, wording: Wording) -> str:
    first, then = map(wording.target, rule.targets)
    return f"call number {rule.m} of {then} needs {first} to have succeeded {times(rule.n)}"


@clause.register
def _called_in_order(rule: o.CalledInOrder, wording: Wording) -> str:
    return f"the run has {', then '.join(map(wording.target, rule.targets))}"


@clause.register
def _within_steps(rule: o.WithinSteps, wording: Wording) -> str:
    trigger, answer = rule.targets
    calls = "the next call" if rule.n == 1 else f"the next {rule.n} calls"
    return f"each {wording.bare(trigger)} is followed by {wording.target(answer)} within {calls}"
