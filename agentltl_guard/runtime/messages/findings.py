"""What was found, in a sentence or two, for each kind of rule. "It" is the refused call."""

from collections.abc import Iterator
from functools import singledispatch
from math import ceil
from typing import Any, NamedTuple

from agentltl_guard.logic import formulas as f
from agentltl_guard.logic import shorthands as s
from agentltl_guard.logic.conditions import Condition
from agentltl_guard.logic.targets import alternatives, calls_of
from agentltl_guard.logic.words import as_sentence, duration, sentence, times
from agentltl_guard.runtime.messages.evidence import RuleEvidence
from agentltl_guard.runtime.messages.quoting import cut, listed, shown, unquoted
from agentltl_guard.runtime.messages.unknowns import UnknownValue
from agentltl_guard.runtime.messages.wording import PlainWording, field_name, tool_in_words
from agentltl_guard.runtime.verdict import Violation
from agentltl_guard.tool_names import tool_name
from agentltl_guard.unknown import Unknown
from agentltl_guard.values import EXACT, canonical, number, values_at
from agentltl_guard.values.patterns import glob_matcher

_MAX_BINDINGS = 3
_MAX_LENGTH = 600  # a long list of targets would drown the message


class Case(NamedTuple):
    """One violation, for one choice of its values."""

    violation: Violation
    evidence: RuleEvidence
    wording: PlainWording
    now: float

    @property
    def is_question(self) -> bool:
        """Whether the rule only asks for somebody's agreement, so that nothing may be called forbidden."""
        return self.violation.mode in ("ask", "confirm")

    def meets(self, value: Any, condition: Condition) -> bool:
        return condition.verdict(value, self.wording.paths) is True


def what_was_found(violation: Violation, evidence: RuleEvidence | None, wording: PlainWording, now: float) -> str:
    """Without evidence, as for a breach that went through, it can only say what the rule demands."""
    formula = violation.definition.formula
    assert isinstance(formula, f.Formula)
    if evidence and evidence.unknown:
        return " ".join(map(_unknown_value, evidence.unknown[:_MAX_BINDINGS]))
    wordings = [wording.with_values(values) for values in violation.values[:_MAX_BINDINGS] or [{}]]
    if evidence is None or violation.cause in ("conflict", "overdue"):
        texts = [sentence(formula, violation.mode, each) for each in wordings]
    else:
        # The evidence of a limit is for the first of the values.
        cases = [Case(violation, evidence, each, now) for each in wordings[: 1 if evidence.usage else None]]
        texts = [_finding(formula, case) for case in cases]
    return cut(" ".join(filter(None, dict.fromkeys(texts))), _MAX_LENGTH)


def _unknown_value(cause: UnknownValue) -> str:
    if not cause.path:
        return f"The check `{unquoted(cause.name)}` could not give an answer."
    if isinstance(cause.value, Unknown):
        return f"The rule cannot be checked, because the value of `{unquoted(cause.name)}` is not known in advance."
    return (
        f"The rule cannot be checked, because {field_name(cause.path)}={shown(cause.value)} is not of the right type."
    )


@singledispatch
def _finding(formula: f.Formula, case: Case) -> str:
    return sentence(formula, "block", case.wording)


@_finding.register
def _never(rule: s.Never, case: Case) -> str:
    matched = next(filter(None, (_matched_values(atom, case) for atom in _atoms_for_event(rule, case))), "")
    if case.is_question:
        return f"It has {matched}." if matched else ""
    return f"It is not allowed with {matched}." if matched else "It is not allowed."


def _atoms_for_event(rule: s.Shorthand, case: Case) -> Iterator[f.Pattern]:
    """The alternatives of the rule's first target that name the refused call or state."""
    for atom in alternatives(rule.targets[0]):
        pattern = atom.call if isinstance(atom, f.Ended) else atom
        if isinstance(pattern, f.Pattern) and _names_event(pattern, case.wording.name):
            yield pattern


def _names_event(pattern: f.Pattern, name: str) -> bool:
    return bool(glob_matcher(*pattern.names)(name)) or name in map(tool_name, pattern.names)


def _matched_values(atom: f.Pattern, case: Case) -> str:
    """The call's own values that meet the atom's conditions. Nothing if it does not meet them all."""
    pairs = []
    for condition in atom.conditions:
        values = [value for value in values_at(case.wording.arguments, condition.path) if case.meets(value, condition)]
        if not values:
            return ""
        if not case.wording.is_default(case.wording.name, condition.path, values[0]):
            pairs.append(case.wording.pair(condition.path, shown(values[0])))
    return listed(pairs, "and") if pairs else ""


@_finding.register
def _require(rule: s.Require, case: Case) -> str:
    faults = [" and ".join(_faults(atom, case)) for atom in _atoms_for_event(rule, case)]
    if not (faults and all(faults)):
        return sentence(rule, "block", case.wording)
    return f"{'; or '.join(dict.fromkeys(faults))}."


def _faults(atom: f.Pattern, case: Case) -> Iterator[str]:
    for condition in atom.conditions:
        name = f"`{field_name(condition.path)}`" if field_name(condition.path) else "Each argument"
        values = values_at(case.wording.arguments, condition.path)
        wrong = [value for value in values if not case.meets(value, condition)]
        if wrong:
            yield f"{name} must be {case.wording.demand(condition)}, not {shown(wrong[0])}"
        elif not values:
            yield f"{name} must be {'given' if condition.variables else case.wording.demand(condition)}, but is missing"


@_finding.register
def _before(rule: s.Before, case: Case) -> str:
    text = f"It first needs {case.wording.success(rule.first)}"
    if rule.since is not None:
        text += f" after the last {case.wording.bare(rule.since)}"
    if rule.within is not None:
        text += f" within the last {duration(rule.within)}"
    return f"{text}."


@_finding.register
def _at_most(rule: s.AtMost, case: Case) -> str:
    """What hands the limit back is left out, since a model would take that for advice."""
    usage = case.evidence.usage
    left = max(EXACT.subtract(rule.limit, usage.used if usage else 0), 0)
    scope = _limit_scope(rule, case)
    if rule.sum:
        return _over_the_sum(rule.sum, f"{canonical(left)} is left of the {canonical(rule.limit)} allowed{scope}", case)
    if rule.distinct:
        text = f"The limit on different `{field_name(rule.distinct)}`{scope} is {rule.limit}"
    else:
        text = f"The limit is {times(rule.limit)}{scope}"
    if left:
        return f"{text}, and there is room for only {canonical(left)}."
    if usage and usage.frees_at is not None:
        return f"{text}, and it is used up for the next {_about(usage.frees_at - case.now)}."
    return f"{text}, and it is used up."


def _limit_scope(rule: s.AtMost, case: Case) -> str:
    conditions = (each for call in calls_of(rule.targets[0]) for each in getattr(call, "conditions", ()))
    bound = {each.path: each for each in conditions if each.variables}
    scope = f" for {case.wording.conditions(list(bound.values()))}" if bound and case.wording.values else ""
    return scope if rule.within is None else f"{scope} in any {duration(rule.within)}"


def _over_the_sum(path: str, what_is_left: str, case: Case) -> str:
    values = values_at(case.wording.arguments, path)
    amounts = [number(value) for value in values]
    name = field_name(path)
    if not values:
        return f"`{name}` is missing, so it cannot be counted against the limit."
    total = EXACT.create_decimal(0)
    for value, amount in zip(values, amounts, strict=True):
        if amount is None or amount < 0:
            return f"{name}={shown(value)} is no amount that can be counted against the limit."
        total = EXACT.add(total, amount)
    return f"It asks for {name}={canonical(total)}, and only {what_is_left}."


def _about(seconds: float) -> str:
    """Rounded up, so that a call after this time finds room."""
    unit = 1 if seconds < 120 else 60 if seconds < 7200 else 3600
    return duration(max(1, ceil(seconds / unit)) * unit)


@_finding.register
def _finally(rule: s.Finally, case: Case) -> str:
    if case.violation.cause != "owed":
        return sentence(rule, "block", case.wording)
    since = "" if rule.since is None else f" after the last {case.wording.bare(rule.since)}"
    return as_sentence(f"{case.wording.success(rule.targets[0])} is still owed{since}")


@_finding.register
def _exclusive(rule: s.Exclusive, case: Case) -> str:
    running = [tool_in_words(tool) for tool in case.evidence.running]
    others = [tool for tool in running if tool != tool_in_words(case.wording.name)] or running
    return f"It cannot run while {listed(others, 'or') if others else 'a conflicting call'} is running."
