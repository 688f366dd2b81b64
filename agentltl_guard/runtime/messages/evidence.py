"""What a message needs to know of the session. It is gathered at the refusal, since the session then moves on."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from agentltl_guard.automata.events import EventFacts
from agentltl_guard.automata.machine import Breach, Machine
from agentltl_guard.automata.monitor import Monitor
from agentltl_guard.automata.registers.base import Usage
from agentltl_guard.automata.searches.advice import Instruction, WayOut
from agentltl_guard.policy.rules import Policy
from agentltl_guard.runtime.messages.unknowns import RefusedEvent, UnknownValue, sole_causes
from agentltl_guard.runtime.tools import KnownTools


class RuleEvidence(NamedTuple):
    unknown: tuple[UnknownValue, ...] = ()  # only if the breach rests on nothing else
    usage: Usage | None = None  # of its limit, before the event
    running: tuple[str, ...] = ()  # the tools that concern it and are running


class Evidence(NamedTuple):
    policy: Policy
    tools: KnownTools | None
    now: float
    context: Mapping[str, Any]
    event: RefusedEvent | None  # None for a finish
    by_rule: Mapping[str, RuleEvidence]
    way_out: WayOut

    def steps(self) -> list[Instruction] | None:
        return self.way_out.steps()

    def unknown_values(self, rule: str) -> tuple[str, ...]:
        """If the rule's breach rests only on values that are not known, what they are called."""
        return tuple(each.name for each in self.by_rule.get(rule, RuleEvidence()).unknown)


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
    running = list(running)
    by_rule = {}
    for breach in reversed(breaches):  # of a rule's breaches, the first is the one reported
        monitor = _monitor_of(breach.machine, monitors)
        for rule in policy.rules_by_machine[breach.machine.name]:
            by_rule[rule.id] = RuleEvidence(
                sole_causes(breach.machine, monitor, now, event, policy.paths) if event else (),
                breach.machine.usage(monitor, breach.keys[0], now),
                tuple(tool for _, tool, facts in running if breach.machine.name in facts),
            )
    refusing = [breach for breach in breaches if policy.neighbours.respects(breach.machine)]
    attempt = event and (event.kind, event.facts)
    way_out = WayOut(policy.neighbours, policy.firm, monitors, now, running, refusing, attempt)
    return Evidence(policy, tools, now, monitors[0].context or {}, event, by_rule, way_out)


def _monitor_of(machine: Machine, monitors: Sequence[Monitor]) -> Monitor:
    return next(monitor for monitor in monitors if machine.name in monitor.machines)
