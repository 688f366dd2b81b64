"""What a message needs to know of the session. It is gathered at the refusal, since the session then moves on."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from agentltl_guard.automata.events import EventFacts
from agentltl_guard.automata.machine import Breach, Machine
from agentltl_guard.automata.monitor import Monitor
from agentltl_guard.automata.registers.base import Usage
from agentltl_guard.automata.searches.advice import Question, WayOut, monitor_of
from agentltl_guard.automata.searches.instructions import Instruction
from agentltl_guard.automata.searches.known_answers import KnownAnswer, unhelpful_answers
from agentltl_guard.automata.searches.rule_slices import RuleSlice, is_memoryless
from agentltl_guard.automata.searches.scenarios import PlannedEvent
from agentltl_guard.logic.core import CALL
from agentltl_guard.logic.matching import MISSING
from agentltl_guard.policy.rules import Policy, Rule
from agentltl_guard.runtime.messages.catalogue import Catalogue
from agentltl_guard.runtime.messages.look_ups import is_about_open_totals, look_up_for, missing_records
from agentltl_guard.runtime.messages.trials import EventTrial, RefusedEvent, UnknownValue
from agentltl_guard.runtime.tools import KnownTools

if TYPE_CHECKING:  # these load the compiler of expressions, which most policies do without
    from agentltl_guard.expressions.findings import Finding, Operand

_MAX_DEPTH = 3  # of look-ups that need a record themselves


class RuleEvidence(NamedTuple):
    is_memoryless: bool  # the rule judges each event by itself
    rests_on_unknown: bool  # the event may not do what the rule forbids at all
    unknown_arguments: Sequence[UnknownValue]
    findings: Sequence[Finding]  # of its conditions
    terms: Mapping[str, Sequence[Operand]]  # of the arithmetic in those findings
    own_message: str  # the rule's `message`, unless both it and the breach rest on unknown values
    absent: Sequence[str]  # the variables whose argument the event leaves out
    usage: Usage | None  # of its limit, before the event
    answers: Sequence[KnownAnswer]
    running: Sequence[str]  # the tools that concern it and are running

    @property
    def unknown_values(self) -> tuple[str, ...]:
        if not self.rests_on_unknown:
            return ()
        if self.unknown_arguments:
            return tuple(each.name for each in self.unknown_arguments)
        undecided = (finding for finding in self.findings if not is_about_open_totals(finding))
        return tuple(dict.fromkeys(gap.text for finding in undecided for gap in finding.gaps))

    @property
    def only_lacks_records(self) -> bool:
        return self.rests_on_unknown and not self.unknown_arguments and bool(missing_records(self.findings))


class Evidence(NamedTuple):
    policy: Policy
    catalogue: Catalogue
    now: float
    context: Mapping[str, Any]
    event: RefusedEvent | None  # None for a finish
    by_rule: Mapping[str, RuleEvidence]
    way_out: WayOut | None  # None where it is plain that there is none

    def steps(self) -> list[Instruction] | None:
        return None if self.way_out is None else self.way_out.steps()

    def unknown_values(self, rule: str) -> tuple[str, ...]:
        """If the rule's breach rests only on values that are not known, what they are called."""
        return self.by_rule[rule].unknown_values if rule in self.by_rule else ()


def gather_evidence(
    policy: Policy,
    monitors: Sequence[Monitor],
    now: float,
    running: Iterable[tuple[int, str, EventFacts]],
    breaches: Sequence[Breach],
    event: RefusedEvent | None,
    tools: KnownTools | None = None,
) -> Evidence:
    """The monitors stand as they did before the refused event. `running` has each call's number, tool and facts."""
    return _Inquiry(policy, monitors, now, running, Catalogue(policy, tools)).evidence(breaches, event)


class _Inquiry:
    def __init__(
        self,
        policy: Policy,
        monitors: Sequence[Monitor],
        now: float,
        running: Iterable[tuple[int, str, EventFacts]],
        catalogue: Catalogue,
    ) -> None:
        self._policy = policy
        self._monitors = monitors
        self._now = now
        self._catalogue = catalogue
        self._running = list(running)
        for monitor in monitors:
            self._running = [(call, tool, monitor.checked_facts(call, facts)) for call, tool, facts in self._running]
        self._look_ups: dict[str, PlannedEvent] = {}  # in the order in which to make them

    def evidence(self, breaches: Sequence[Breach], event: RefusedEvent | None) -> Evidence:
        policy = self._policy
        trial = event and EventTrial(event, self._monitors, self._now)
        by_rule = {
            rule.id: self._rule_evidence(rule, breach, trial)
            for breach in reversed(breaches)  # of a rule's breaches, the first is the one reported
            for rule in policy.rules_by_machine[breach.machine.name]
        }
        way_out = self._way_out([each for each in breaches if policy.neighbours.respects(each.machine)], trial, by_rule)
        return Evidence(policy, self._catalogue, self._now, self._monitors[0].context or {}, event, by_rule, way_out)

    def _way_out(
        self, refusing: list[Breach], trial: EventTrial | None, by_rule: Mapping[str, RuleEvidence]
    ) -> WayOut | None:
        policy = self._policy
        awaiting = []  # the rules that only need a record to be looked up
        for machine, _ in refusing:
            own = by_rule[policy.rules_by_machine[machine.name][0].id]
            if trial and own.only_lacks_records and self._plan_look_ups(machine, own.findings, trial, _MAX_DEPTH):
                awaiting.append(machine)
            elif machine in policy.firm and is_memoryless(machine):
                return None
        question = Question(
            breaches=[breach for breach in refusing if breach.machine not in awaiting],
            attempt=self._planned(trial, without=awaiting) if trial else None,
            look_ups=list(self._look_ups.values()),
        )
        return WayOut(policy.neighbours, policy.firm, self._monitors, self._now, self._running, question)

    def _planned(self, trial: EventTrial, without: Sequence[Machine]) -> PlannedEvent:
        """The event for a search that is to leave some rules aside."""
        facts = {each.name: trial.facts_of(each) for each in self._rules_concerned(trial) if each not in without}
        return PlannedEvent(trial.event.kind, 0, facts, trial.event.name, trial.event.arguments)

    def _rules_concerned(self, trial: EventTrial) -> list[Machine]:
        machines = self._policy.neighbours.machines
        return [machines[name] for name in trial.event.facts if name in machines]

    def _rule_evidence(self, rule: Rule, breach: Breach, trial: EventTrial | None) -> RuleEvidence:
        machine, [key, *_] = breach
        monitor = monitor_of(machine, self._monitors)
        rests_on_unknown = trial is not None and trial.rests_on_unknown(machine)
        own_message = self._own_message(rule, monitor, trial, allows_gaps=not rests_on_unknown)
        # Explaining a condition costs more than judging it, and the rule's own message takes its place.
        explains = rests_on_unknown or not own_message
        findings = trial.findings(machine) if trial and explains else []
        return RuleEvidence(
            is_memoryless=is_memoryless(machine),
            rests_on_unknown=rests_on_unknown,
            unknown_arguments=trial.unknown_arguments(machine) if trial and rests_on_unknown else (),
            findings=findings,
            terms=trial.terms(machine, findings) if trial else {},
            own_message=own_message,
            absent=[name for name, value in zip(machine.variables, key[1:], strict=False) if value == MISSING],
            usage=machine.usage(monitor, key, self._now),
            answers=list(unhelpful_answers(RuleSlice(machine, key), monitor)),
            running=[tool for _, tool, facts in self._running if facts.get(machine.name)],
        )

    def _own_message(self, rule: Rule, monitor: Monitor, trial: EventTrial | None, allows_gaps: bool) -> str:
        template = self._policy.definitions[rule.id].template
        if template is None:
            return rule.message.strip()
        name, arguments = (trial.event.name, trial.event.arguments) if trial else ("", {})
        env = monitor.environment(name, arguments, self._now)
        return template.render(env) if allows_gaps or template.is_complete(env) else ""

    def _plan_look_ups(self, machine: Machine, findings: Sequence[Finding], trial: EventTrial, depth: int) -> bool:
        """Note the look-ups for the records that a rule lacks. False if there are none that could be made."""
        look_ups = [
            look_up_for(gap, machine.memories[str(gap.memory)], trial.event.name, self._catalogue)
            for gap in missing_records(findings)
        ]
        possible = [self._plan_look_up(each.tool, each.arguments, depth) for each in look_ups if each is not None]
        return bool(possible) and all(possible)

    def _plan_look_up(self, tool: str, arguments: dict[str, Any], depth: int) -> bool:
        """False if a condition would refuse it whatever else is fetched first."""
        label = f"{tool}{arguments}"
        if label in self._look_ups:
            return True
        facts = self._policy.program.calls[tool].read(arguments)
        trial = EventTrial(RefusedEvent(CALL, tool, arguments, facts), self._monitors, self._now)
        with_conditions = (machine for machine in self._rules_concerned(trial) if machine.checks.exist)
        refusing = [machine for machine in with_conditions if trial.breaks(machine, trial.facts_of(machine))]
        for machine in refusing:
            if not trial.rests_on_unknown(machine):
                return False
            # What is unknown and is no record is an argument that the model has yet to give.
            findings = trial.findings(machine)
            if missing_records(findings) and not (depth and self._plan_look_ups(machine, findings, trial, depth - 1)):
                return False
        self._look_ups[label] = self._planned(trial, without=refusing)
        return True
