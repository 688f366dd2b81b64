"""Why a rule got its verdict: the event that broke it, the values, and the few events that alone show the fault."""

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from typing import Any, Literal, NamedTuple

from agentltl_guard.automata.cells import EventFacts
from agentltl_guard.automata.machine import Machine
from agentltl_guard.automata.sensors import FAILURE
from agentltl_guard.errors import LimitError
from agentltl_guard.logic.formulas import OUTCOMES, Formula
from agentltl_guard.logic.shorthands import Before
from agentltl_guard.logic.targets import alternatives, restricting
from agentltl_guard.logic.values import as_arguments
from agentltl_guard.logic.words import sentence
from agentltl_guard.policy.rules import Policy, Rule
from agentltl_guard.runtime.history import History
from agentltl_guard.runtime.messages import shown
from agentltl_guard.traces.events import Began, Ended, Event, Observed, Settled
from agentltl_guard.traces.playback import never_ran
from agentltl_guard.traces.scoring import Fault, Report, findings

Verdict = Literal["violated", "owed", "satisfied", "untriggered", "unjudged"]
Step = list[int]  # the positions of a call and its ending, or of a state

_SPARE_EVENTS = 20_000  # shrinking plays at most these, and 40 times the events that concern the rule
_MAX_LINES = 12


class RuleResult(NamedTuple):
    """`owed`: the run was cut off with the rule unmet. That counts as violated in the score."""

    rule: str
    verdict: Verdict
    reason: str = ""
    event: dict[str, Any] | None = None  # that first broke it, as an entry like those of the counterexample
    values: tuple[dict[str, str], ...] = ()
    counterexample: list[dict[str, Any]] | None = None  # a plain trace, each entry with its `position` in the run
    times: int = 0  # how often it was broken

    def __str__(self) -> str:
        entries = self.counterexample or []
        lines = [f"  {'>' if entry == self.event else ' '} {entry_text(entry)}" for entry in entries[-_MAX_LINES:]]
        skipped = [f"    ({len(entries) - _MAX_LINES} earlier events)"] if len(entries) > _MAX_LINES else []
        values = "; ".join(", ".join(f"${name} = {shown(v)}" for name, v in each.items()) for each in self.values)
        head = f"{self.rule}: {self.verdict}. {self.reason}{values and f' Here {values}.'}"
        return "\n".join([head.rstrip(), *skipped, *lines])


def entry_text(entry: dict[str, Any]) -> str:
    data = as_arguments(entry.get("args", entry.get("data")))
    arguments = ", ".join(f"{shown(str(name))[1:-1]}={shown(value)}" for name, value in data.items())[:300]
    label = f"state {shown(entry['state'])[1:-1]}" if "state" in entry else shown(entry["tool"])[1:-1]
    outcome = " failed" if "error" in entry else " unanswered" if entry.get("unanswered") else ""
    return f"{'' if 'state' in entry else '#' + str(entry['index']) + ' '}{label}({arguments}){outcome}"


def results_of(report: Report) -> list[RuleResult]:
    events = report.run.events
    steps = list(sensed_steps(report.judged, events))
    stopped = any(isinstance(event, Observed) and event.name in OUTCOMES[1:] for event in events[-1:])
    results = []
    for rule in report.policy.rules:
        machine = report.judged.machines.get(rule.id)
        if machine is None:
            results.append(RuleResult(rule.id, "unjudged", f"Left out of the score: {report.unjudged[rule.id]}."))
        elif rule.id in report.faults:
            own = [step for step, atoms in steps if machine.stepwise or machine.timed or machine.name in atoms]
            results.append(_broken(report, rule, own, report.run.cut_off or stopped))
        else:
            demands = _demands(rule, machine)
            triggered = machine.initial.owing or any(atoms.get(machine.name, 0) & demands for _, atoms in steps)
            results.append(RuleResult(rule.id, "satisfied" if triggered else "untriggered"))
    return results


def sensed_steps(policy: Policy, events: Sequence[Event]) -> Iterator[tuple[Step, dict[str, int]]]:
    """Each call or state, with the atoms that it matched in each machine."""
    history, skipped = History(policy, {}, None), never_ran(events)
    endings = {event.index: at for at, event in enumerate(events) if isinstance(event, Ended | Settled)}
    for position, event in enumerate(events):
        seen: list[EventFacts] = []
        step = [position]
        if isinstance(event, Observed):
            seen = [policy.program.states[event.name].read(as_arguments(event.data))]
        elif isinstance(event, Began) and event.index not in skipped:
            step += [endings[event.index]] if event.index in endings else []
            seen = _call_facts(history, event, events[step[-1]])
        atoms: dict[str, int] = {}
        for name, mask in ((name, mask) for each in seen for name, facts in each.items() for mask in facts.values()):
            atoms[name] = atoms.get(name, 0) | mask
        if seen:
            yield step, atoms


def _call_facts(history: History, call: Began, ending: Event) -> list[EventFacts]:
    program, attempt = history.program, history.read(call.tool, as_arguments(call.arguments))
    begun = [(program.calls[call.tool], attempt.seen)]
    begun += [(program.commands[each.tool], each.seen) for each in (attempt.line.commands if attempt.line else ())]
    if not isinstance(ending, Ended):
        return [seen for _, seen in begun]
    outcome = program.outcome_of(ending.result) if ending.error is None else FAILURE
    return [each for plan, seen in begun for each in (seen, plan.read_ending(seen, outcome, ending.result))]


@lru_cache(maxsize=1024)
def _demands(rule: Rule, machine: Machine) -> int:
    """The atoms that can count against the rule, or set an obligation off. A mere reset is not among them."""
    sensors = [sensor for sensor in machine.sensors if sensor.hurts] or machine.sensors
    if isinstance(rule.formula, Before):
        atoms = (getattr(atom, "call", atom) for atom in alternatives(restricting(rule.formula.then)))
        names = {name for atom in atoms for name in getattr(atom, "names", "*")}
        sensors = [each for each in sensors if names.issuperset(each.call.names)] or sensors
    return sum(2 * sensor.bit for sensor in sensors)


@lru_cache(maxsize=1024)
def _alone(policy: Policy, rule: Rule) -> Policy:
    return policy.only([rule])


def _broken(report: Report, rule: Rule, steps: list[Step], cut_off: bool) -> RuleResult:
    events, faults, policy = report.run.events, report.faults[rule.id], _alone(report.judged, rule)
    position, violation = faults[0]
    last = len(events) if position is None else position
    culprit = [step for step in steps if last in step]

    def shows_fault(chosen: list[Step]) -> bool:
        positions = sorted(at for step in [*chosen, *culprit] for at in step if at <= last)
        try:
            found = findings(policy, [events[at] for at in positions]).faults.get(rule.id, [])
        except LimitError:
            return False
        return any(_same_fault(fault, faults[0], len(positions) - 1) for fault in found)

    kept = _shrunk([step for step in steps if step[0] <= last and step not in culprit], shows_fault)
    reads_results = any(ending.conditions for ending in policy.machines[rule.id].atoms.endings)
    entries = [_entry(events, step, reads_results) for step in sorted(kept + culprit)]
    assert isinstance(rule.formula, Formula)
    causes = {"owed": "It was still owed at the end. ", "overdue": "Its time ran out. "}
    part = violation.part and f" The part of the line: {shown(violation.part)}."
    reason = f"{causes.get(violation.cause, '')}{sentence(rule.formula)}{part}"
    event = _entry(events, culprit[0], reads_results) if culprit else None
    verdict: Verdict = "owed" if position is None and cut_off else "violated"
    return RuleResult(rule.id, verdict, reason, event, violation.values, entries, len(faults))


def _same_fault(fault: Fault, original: Fault, last: int) -> bool:
    values = original.violation.values
    same_values = not values or any(each in values for each in fault.violation.values)
    return fault.position == (None if original.position is None else last) and same_values


def _shrunk(steps: list[Step], shows_fault: Callable[[list[Step]], bool]) -> list[Step]:
    """Drop ever smaller stretches, until no single step can go."""
    size, budget = len(steps), _SPARE_EVENTS + 40 * len(steps)
    while size and budget > 0:
        start, before = 0, len(steps)
        while start < len(steps) and budget > 0:
            rest = steps[:start] + steps[start + size :]
            budget -= len(rest) + 1
            steps, start = (rest, start) if shows_fault(rest) else (steps, start + size)
        size = (size + 1) // 2 if size > 1 else int(len(steps) < before)
    return steps


def _entry(events: Sequence[Event], step: Step, with_result: bool) -> dict[str, Any]:
    event, ending = events[step[0]], events[step[-1]]
    assert isinstance(event, Began | Observed)
    entry: dict[str, Any] = {"position": step[0], **({} if event.time is None else {"time": event.time})}
    if isinstance(event, Observed):
        return {"state": event.name, "data": event.data, **entry}
    entry = {"tool": event.tool, "args": event.arguments, "index": event.index, "turn": event.turn, **entry}
    if not isinstance(ending, Ended):
        return {**entry, "unanswered": True}
    if ending.error is not None:
        return {**entry, "error": ending.error}
    is_short = isinstance(ending.result, str) and len(ending.result) < 200  # `failed_when` may read it
    return {**entry, "result": ending.result} if with_result or is_short else entry
