"""Why a rule got its verdict: the event that broke it, the values, and the few events that alone show the fault."""

from collections.abc import Callable
from copy import copy
from functools import lru_cache
from typing import Any, Literal, NamedTuple

from agentltl_guard.errors import LimitError
from agentltl_guard.logic.formulas import OUTCOMES, Formula
from agentltl_guard.logic.words import sentence
from agentltl_guard.policy.rules import Policy, Rule
from agentltl_guard.runtime.messages import finding_for, shown
from agentltl_guard.traces.entries import Entry, entry_for, entry_text
from agentltl_guard.traces.events import Observed, Run
from agentltl_guard.traces.findings import Fault, Findings, Judgeable, findings
from agentltl_guard.traces.playback import refusal_of_last
from agentltl_guard.traces.steps import RunStep, steps_of

RuleVerdict = Literal["violated", "owed", "approved", "satisfied", "untriggered", "unjudged"]

# Shrinking a counterexample plays at most this many steps, plus so many for each step that concerns the rule.
_SPARE_STEPS = 20_000
_PLAYS_PER_STEP = 40
_MAX_LINES = 12
_CAUSES = {"owed": "It was still owed at the end.", "overdue": "Its time ran out."}


class RuleResult(NamedTuple):
    """What one run did about one rule. As text, it shows the evidence."""

    rule: str
    verdict: RuleVerdict
    reason: str = ""
    event: Entry | None = None  # the one that first broke the rule
    values: tuple[dict[str, str], ...] = ()  # of the rule's variables
    counterexample: list[Entry] | None = None  # a plain trace, each entry with its `position` in the run
    times: int = 0  # how often the rule was broken

    def __str__(self) -> str:
        head = f"{self.rule}: {self.verdict}. {self.reason}".rstrip()
        if self.values:
            head += f" Here {'; '.join(map(_values_text, self.values))}."
        entries = self.counterexample or []
        lines = [head]
        if len(entries) > _MAX_LINES:
            lines.append(f"    ({len(entries) - _MAX_LINES} earlier events)")
        for entry in entries[-_MAX_LINES:]:
            lines.append(f"  {'>' if entry == self.event else ' '} {entry_text(entry)}")
        return "\n".join(lines)


def _values_text(values: dict[str, Any]) -> str:
    return ", ".join(f"${name} = {shown(value)}" for name, value in values.items())


def results_of(run: Run, rules: Judgeable, found: Findings) -> list[RuleResult]:
    """A result for each rule, in the policy's order."""
    steps = list(steps_of(rules.judged, run))
    results = []
    for rule in rules.policy.rules:
        machine = rules.judged.machines.get(rule.id)
        if machine is None:
            result = RuleResult(rule.id, "unjudged", f"Left out of the score: {rules.unjudged[rule.id]}.")
        elif rule.id in found.faults:
            own_steps = [step for step in steps if step.concerns(machine)]
            result = _broken(run, _alone(rules.judged, rule), found.faults[rule.id], own_steps)
        elif rule.id in found.approved:
            result = _approved(run, found.approved[rule.id], steps)
        elif machine.initial.owing or any(step.sets_off(machine) for step in steps):
            result = RuleResult(rule.id, "satisfied")
        else:
            result = RuleResult(rule.id, "untriggered")
        results.append(result)
    return results


@lru_cache(maxsize=1024)
def _alone(policy: Policy, rule: Rule) -> Policy:
    """Only this rule, in a mode that refuses."""
    blocking = copy(rule)
    blocking.mode = "block"
    return policy.only([blocking])


def _approved(run: Run, faults: list[Fault], steps: list[RunStep]) -> RuleResult:
    position, violation = faults[0]
    event = next((entry_for(run.events, step, False) for step in steps if step.start == position), None)
    return RuleResult(
        violation.rule, "approved", "A person let it through.", event, violation.values, times=len(faults)
    )


def _broken(run: Run, policy: Policy, faults: list[Fault], steps: list[RunStep]) -> RuleResult:
    """The evidence for the first of the faults. `policy` has only their rule."""
    fault = faults[0]
    machine = policy.machines[fault.violation.rule]
    last = len(run.events) if fault.position is None else fault.position
    culprit = [step for step in steps if last in (step.start, step.end)]
    earlier = [step for step in steps if step.start <= last and step not in culprit]

    def shortened(chosen: list[RunStep]) -> Run:
        positions = {position for step in chosen + culprit for position in (step.start, step.end) if position <= last}
        return run._replace(events=[run.events[position] for position in sorted(positions)])

    # The text of a condition does not say which part of it failed, nor on which values.
    explains = bool(culprit and machine.definitions.reads)
    finding = _finding(policy, shortened(earlier)) if explains else None

    def shows_fault(chosen: list[RunStep]) -> bool:
        shorter = shortened(chosen)
        # Dropping a look-up may break the rule too, but then for want of a value, which is another fault.
        return _has_fault(policy, shorter, fault) and (finding is None or _finding(policy, shorter) == finding)

    needed = sorted(_shrunk(earlier, shows_fault) + culprit, key=lambda step: step.start)
    return RuleResult(
        rule=fault.violation.rule,
        verdict="owed" if fault.position is None and _was_cut_off(run) else "violated",
        reason=finding.text if finding else _reason(fault),
        event=entry_for(run.events, culprit[0], machine.reads_results) if culprit else None,
        values=fault.violation.values,
        counterexample=[entry_for(run.events, step, machine.reads_results) for step in needed],
        times=len(faults),
    )


def _has_fault(policy: Policy, run: Run, original: Fault) -> bool:
    """Whether the run ends in the same fault."""
    try:
        faults = findings(policy, run).faults.get(original.violation.rule, [])
    except LimitError:
        return False
    position = None if original.position is None else len(run.events) - 1
    values = original.violation.values
    return any(
        fault.position == position and (not values or any(each in values for each in fault.violation.values))
        for fault in faults
    )


class _Finding(NamedTuple):
    text: str
    unknown: tuple[str, ...]


def _finding(policy: Policy, run: Run) -> _Finding | None:
    """What a live guard would say of the run's last event, had it let all the others through."""
    decision = refusal_of_last(policy, run)
    if decision is None or not decision.violations:
        return None
    violation = decision.violations[0]
    return _Finding(finding_for(decision._verdict, violation), violation.unknown)


def _was_cut_off(run: Run) -> bool:
    last = run.events[-1] if run.events else None
    return run.cut_off or (isinstance(last, Observed) and last.name in OUTCOMES and last.name != "completed")


def _reason(fault: Fault) -> str:
    violation = fault.violation
    formula = violation.definition.formula
    assert isinstance(formula, Formula)
    part = violation.part and f"The part of the line: {shown(violation.part)}."
    return " ".join(filter(None, [_CAUSES.get(violation.cause), sentence(formula), part]))


def _shrunk(steps: list[RunStep], shows_fault: Callable[[list[RunStep]], bool]) -> list[RunStep]:
    """Drop ever smaller stretches, until no single step can go or the budget is spent."""
    budget = _SPARE_STEPS + _PLAYS_PER_STEP * len(steps)
    size = len(steps)
    while size and budget > 0:
        count_before = len(steps)
        start = 0
        while start < len(steps) and budget > 0:
            rest = steps[:start] + steps[start + size :]
            budget -= len(rest) + 1
            if shows_fault(rest):
                steps = rest
            else:
                start += size
        if size == 1 and len(steps) == count_before:
            break
        size = (size + 1) // 2
    return steps
