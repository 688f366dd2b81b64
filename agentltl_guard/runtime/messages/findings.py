"""What was found, in a sentence or two, for each kind of rule. "It" is the refused call."""

from collections.abc import Iterable, Iterator
from functools import singledispatch
from typing import Any, NamedTuple

from agentltl_guard.automata.searches.known_answers import KnownAnswer
from agentltl_guard.logic import formulas as f
from agentltl_guard.logic import shorthands as s
from agentltl_guard.logic.conditions import Condition
from agentltl_guard.logic.matching import MISSING
from agentltl_guard.logic.targets import alternatives, calls_of
from agentltl_guard.logic.words import WHO_AGREES, as_sentence, duration, period_of, rough_duration, sentence, times
from agentltl_guard.runtime.messages.conditions import ConditionWriter
from agentltl_guard.runtime.messages.evidence import Evidence, RuleEvidence
from agentltl_guard.runtime.messages.quoting import cut, listed, shown, unquoted
from agentltl_guard.runtime.messages.trials import UnknownValue
from agentltl_guard.runtime.messages.wording import PlainWording, field_name, tool_in_words
from agentltl_guard.runtime.verdict import Violation
from agentltl_guard.tool_names import tool_name
from agentltl_guard.unknown import Unknown
from agentltl_guard.values import EXACT, canonical, number, values_at
from agentltl_guard.values.judges import ORDERINGS
from agentltl_guard.values.patterns import glob_matcher

_MAX_BINDINGS = 3
_MAX_LENGTH = 600  # a long list of targets would drown the message


class Case(NamedTuple):
    """One violation, for one choice of its values."""

    violation: Violation
    evidence: RuleEvidence
    wording: PlainWording
    now: float
    conditions: str  # what the rule's `that` found, as a sentence

    @property
    def is_question(self) -> bool:
        """Whether the rule only asks for somebody's agreement, so that nothing may be called forbidden."""
        return self.violation.mode in WHO_AGREES

    def meets(self, value: Any, condition: Condition) -> bool:
        return condition.verdict(value, self.wording.paths) is True


def what_was_found(violation: Violation, evidence: Evidence | None, wording: PlainWording) -> str:
    """Without evidence, as for a breach that went through, it can only say what the rule demands."""
    own = evidence.by_rule.get(violation.rule) if evidence else None
    formula = violation.definition.formula
    assert isinstance(formula, f.Formula)
    absent = dict.fromkeys(own.absent if own else (), MISSING)
    wordings = [wording.with_values(absent | values) for values in violation.values[:_MAX_BINDINGS] or [{}]]
    if evidence is None or own is None or violation.cause in ("conflict", "overdue"):
        message = violation.definition.message
        if message and "{" not in message and violation.cause != "conflict":
            return message.strip()
        return _joined(sentence(formula, violation.mode, each) for each in wordings)

    is_shared = violation.definition.scope == "project"
    conditions = ConditionWriter(own, wording, evidence.policy.definitions[violation.rule].memories, is_shared)
    if own.unknown_arguments:
        return _joined(_unknown_value(cause, wording) for cause in own.unknown_arguments[:_MAX_BINDINGS])
    if own.unknown_values and all(finding.verdict is None for finding in own.findings):
        return conditions.facts()  # nothing is known against the call, so no `message` may accuse it
    if own.own_message:
        return _joined([own.own_message, conditions.missing()])
    if own.usage or own.answers:  # these are about the first of the values
        del wordings[1:]
    cases = (Case(violation, own, each, evidence.now, conditions.facts()) for each in wordings)
    known = [] if is_shared else _known_answers(own.answers, wording)
    return _joined([*(_finding(formula, case) for case in cases), *known])


def _joined(sentences: Iterable[str]) -> str:
    return cut(" ".join(filter(None, dict.fromkeys(sentences))), _MAX_LENGTH)


def _unknown_value(cause: UnknownValue, wording: PlainWording) -> str:
    if not cause.path:
        return f"The check `{unquoted(cause.name)}` failed, so its answer is unknown."
    if isinstance(cause.value, Unknown):
        is_described = cause.name.startswith("the ")  # such as "the current branch"
        name = unquoted(cause.name) if is_described else f"the value of `{unquoted(cause.name)}`"
        return f"The rule cannot be checked, because {name} is unknown until the call runs."
    return f"It is unknown whether {wording.pair(cause.path, wording.as_written(cause.value))} keeps the rule."


@singledispatch
def _finding(formula: f.Formula, case: Case) -> str:
    """Where a formula only sets conditions on a call, what those found says all."""
    demand = sentence(formula, "block", case.wording)
    return case.conditions if case.conditions and case.evidence.is_memoryless else _joined([demand, case.conditions])


@_finding.register
def _never(rule: s.Never, case: Case) -> str:
    atoms = list(_atoms_for_event(rule, case))
    values = next(filter(None, (_matched_values(atom, case) for atom in atoms)), "")
    if case.is_question:  # nothing is forbidden, so only the cause is worth saying
        cause = "" if rule.after is None else f"It comes after {case.wording.target(rule.after)}."
        found = _joined([values and f"It has {values}.", cause, case.conditions])
        return found or f"Every such call needs {WHO_AGREES[case.violation.mode]}."
    circumstances = (f" with {values}" if values else "") + period_of(rule, case.wording)
    if case.conditions and not circumstances:
        return f"It is not allowed, since {case.conditions[0].lower()}{case.conditions[1:]}"
    exceptions = [case.wording.atom(each) for atom in atoms for each in atom.unless]
    allowed = f", except as {listed(exceptions, 'or')}" if exceptions else ""
    return _joined([f"It is not allowed{circumstances}{allowed}.", case.conditions])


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
        if not case.wording.catalogue.is_default(case.wording.name, condition.path, values[0]):
            pair = case.wording.pair(condition.path, case.wording.as_written(values[0]))
            is_bound = all(test.operator in ORDERINGS for test in condition.tests) and not condition.variables
            pairs.append(f"{pair} ({case.wording.demand(condition)})" if is_bound else pair)
    return listed(pairs, "and") if pairs else ""


@_finding.register
def _require(rule: s.Require | s.Only, case: Case) -> str:
    atoms = list(_atoms_for_event(rule, case))
    if not atoms:
        return "It is not among the tools that may be used."
    faults = dict.fromkeys(filter(None, (", and ".join(_faults(atom, case)) for atom in atoms)))
    found = _joined([f"{'; or '.join(faults)}." if faults else "", case.conditions])
    return found or sentence(rule, "block", case.wording)


def _faults(atom: f.Pattern, case: Case) -> Iterator[str]:
    for condition in atom.conditions:
        name = f"`{field_name(condition.path)}`" if field_name(condition.path) else "Each argument"
        values = values_at(case.wording.arguments, condition.path)
        wrong = [value for value in values if not case.meets(value, condition)]
        demand = "given" if condition.variables else case.wording.demand(condition)
        if demand.startswith(("starting", "ending", "containing")):
            demand = f"a value {demand}"
        if wrong:
            yield f"{name} must be {demand}, not {case.wording.as_written(wrong[0])}"
        elif not values and condition.path not in atom.optional:
            yield f"{name} must be {demand}, but is missing"


@_finding.register
def _before(rule: s.Before, case: Case) -> str:
    if provenance := _provenance(rule.first, case.wording):
        return provenance
    text = f"It first needs {case.wording.success(rule.first)}"
    if rule.since is not None:
        text += f" after the last {case.wording.bare(rule.since)}"
    if rule.within is not None:
        text += f" within the last {duration(rule.within)}"
    return f"{text}."


def _provenance(first: f.Formula, wording: PlainWording) -> str:
    """For a prerequisite whose result must hold the call's own value. Otherwise nothing."""
    sources = [atom for atom in alternatives(first) if isinstance(atom, f.Ended)]
    from_results = (f.free_variables(atom) - f.free_variables(atom.call) for atom in sources)
    names = sorted(set().union(*from_results) & wording.values.keys())
    if not names or len(sources) < len(alternatives(first)):
        return ""
    values = listed([wording.value(wording.values[name]) for name in names], "and")
    tools = listed([wording.atom(atom.call) for atom in sources], "or")
    tests = (condition for atom in sources for condition in atom.conditions if not condition.variables)
    demands = wording.conditions(list(tests))
    return f"{values} has not come from {tools}{demands and f' with {demands}'}. Use only a value that has."


def _known_answers(answers: Iterable[KnownAnswer], wording: PlainWording) -> list[str]:
    by_tool: dict[str, dict[str, str]] = {}
    for answer in answers:
        pairs = by_tool.setdefault(wording.event(answer.sensor.call.names, ()), {})
        for path, values in answer.values.items():
            if values:
                pairs[path] = wording.pair(path, wording.value(list(values) if values[1:] else values[0]))
    return [
        as_sentence(f"{tool} has already returned {', '.join(pairs.values()) or 'nothing of the kind'}")
        for tool, pairs in by_tool.items()
    ]


@_finding.register
def _at_most(rule: s.AtMost, case: Case) -> str:
    """What hands the limit back is left out, since a model would take that for advice."""
    usage = case.evidence.usage
    left = max(EXACT.subtract(rule.limit, usage.used if usage else 0), 0)
    scope = _limit_scope(rule, case)
    if rule.sum:
        return _over_the_sum(rule.sum, f"{canonical(left)} is left of the {canonical(rule.limit)} allowed{scope}", case)
    if rule.identical:
        return f"The same call has already been made {times(rule.limit)}{scope}, which is the limit."
    if rule.distinct:
        text = f"The limit on different `{field_name(rule.distinct)}`{scope} is {rule.limit}"
    else:
        text = f"The limit is {rule.limit}{scope}"
    if left:
        return f"{text}, and there is room for only {canonical(left)}."
    if usage and usage.frees_at is not None:
        return f"{text}, and it is used up for the next {rough_duration(usage.frees_at - case.now)}."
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
        return f"`{name}` is missing, so it is unknown whether it fits the limit."
    total = EXACT.create_decimal(0)
    for value, amount in zip(values, amounts, strict=True):
        if amount is None or amount < 0:
            return f"{name}={shown(value)} is no amount, so it is unknown whether it fits the limit."
        total = EXACT.add(total, amount)
    return f"It asks for {name}={canonical(total)}, and only {what_is_left}."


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
