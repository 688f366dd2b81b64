"""Try an event on the monitors to see why a rule refuses it. Nothing that is tried here is kept."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import reduce
from operator import or_
from typing import TYPE_CHECKING, Any, NamedTuple

from agentltl_guard.automata.events import Event, EventFacts, Facts
from agentltl_guard.automata.machine import Machine
from agentltl_guard.automata.monitor import Monitor
from agentltl_guard.automata.searches.advice import monitor_of
from agentltl_guard.automata.sensors import PatternSensor
from agentltl_guard.expressions import Environment
from agentltl_guard.logic.core import certainly, possibly
from agentltl_guard.unknown import Unknown
from agentltl_guard.values import canonical, values_at

if TYPE_CHECKING:  # these load the compiler of expressions, which most policies do without
    from agentltl_guard.expressions.findings import Finding, Operand

_TRIAL_CALL = 1  # a number that no real call has


class RefusedEvent(NamedTuple):
    """Of a shell line, the command that is to blame."""

    kind: int  # CALL or STATE
    name: str
    arguments: Mapping[str, Any]
    facts: EventFacts


class UnknownValue(NamedTuple):
    path: str  # of the argument; empty where a predicate could not answer
    value: Any

    @property
    def name(self) -> str:
        """A shell word as it was written, or else the argument's path."""
        return self.value.text if isinstance(self.value, Unknown) and self.value.text != "?" else self.path


class EventTrial:
    def __init__(self, event: RefusedEvent, monitors: Sequence[Monitor], now: float) -> None:
        self.event = event
        self._monitors = monitors
        self._now = now
        self._checked: dict[str, Facts] = {}

    def facts_of(self, machine: Machine) -> Facts:
        """The event's facts for one rule, with each `that` and `unless` applied."""
        facts = self.event.facts.get(machine.name, {})
        if not (facts and machine.checks.exist):
            return facts
        if machine.name not in self._checked:
            monitor = monitor_of(machine, self._monitors)
            with _undone(monitor):
                checked = machine.checks.applied(monitor, self._as_event(), facts, self.environment(machine))
            self._checked[machine.name] = checked
        return self._checked[machine.name]

    def environment(self, machine: Machine) -> Environment:
        return monitor_of(machine, self._monitors).environment(self.event.name, self.event.arguments, self._now)

    def _as_event(self) -> Event:
        return Event(self.event.kind, _TRIAL_CALL, self._now, self.event.facts)

    def breaks(self, machine: Machine, facts: Facts) -> bool:
        monitor = monitor_of(machine, self._monitors)
        with _undone(monitor):
            return bool(machine.step(monitor, self._as_event(), facts))

    def findings(self, machine: Machine) -> list[Finding]:
        """The parts of the rule's conditions that went against the event."""
        if not machine.checks.exist:
            return []
        held = reduce(or_, self.facts_of(machine).values(), 0)
        findings = []
        for sensor in _reporting(machine, self.event.facts.get(machine.name, {})):
            helped_too_little = sensor.helps and not held & sensor.bit
            may_have_hurt = sensor.hurts and held & possibly(sensor.bit)
            if sensor.check is None or not (helped_too_little or may_have_hurt):
                continue
            env = self.environment(machine)
            # The atom may have failed on one of its other tests, with its `that` in order.
            if may_have_hurt or not sensor.conditions or not sensor.check.holds(env):
                findings += sensor.check.explain(env)
            exceptions = (machine.definitions.check(each) for each in sensor.atom.unless if may_have_hurt)
            findings += [finding for check in exceptions if check for finding in check.explain(env)]
        return [_without_false_records(finding, machine) for finding in findings]

    def terms(self, machine: Machine, findings: Sequence[Finding]) -> dict[str, list[Operand]]:
        if not findings:
            return {}
        from agentltl_guard.runtime.messages.terms import terms_of

        return terms_of(findings, machine.definitions.programs, self.environment(machine))

    def rests_on_unknown(self, machine: Machine) -> bool:
        """Whether the rule would hold if every uncertain atom had turned out well."""
        if self._unknown_measures(machine):
            return True
        unsure = self._unsure(machine)
        if not unsure:
            return False
        resolved = {key: _turned_out_well(mask, unsure) for key, mask in self.facts_of(machine).items()}
        return not self.breaks(machine, {key: mask for key, mask in resolved.items() if mask})

    def unknown_arguments(self, machine: Machine) -> list[UnknownValue]:
        causes = (cause for sensor in self._unsure(machine) for cause in _unknown_to(sensor, self.event.arguments))
        return list({cause.name: cause for cause in (*causes, *self._unknown_measures(machine))}.values())

    def _unknown_measures(self, machine: Machine) -> list[UnknownValue]:
        """What a limit adds up or tells apart. Had it been known, it might have fitted."""
        path = machine.formula.measured_path
        values = values_at(self.event.arguments, path) if path else []
        return [UnknownValue(str(path), value) for value in values if isinstance(value, Unknown)]

    def _unsure(self, machine: Machine) -> list[PatternSensor]:
        facts = self.facts_of(machine)
        return [each for each in _reporting(machine, facts) if any(_is_unsure(each, mask) for mask in facts.values())]


@contextmanager
def _undone(monitor: Monitor) -> Iterator[None]:
    mark = len(monitor.undo)
    try:
        yield
    finally:
        monitor.revert(mark)


def _without_false_records(finding: Finding, machine: Machine) -> Finding:
    """A total is never missing. It is unknown since an amount was, and no look-up mends that."""
    records = {name for name, memory in machine.memories.items() if memory.kind == "record"}
    gaps = (gap if gap.memory in records else gap._replace(memory=None) for gap in finding.gaps)
    return finding._replace(gaps=tuple(gaps))


def _reporting(machine: Machine, facts: Facts) -> list[PatternSensor]:
    """The rule's sensors whose atoms may hold."""
    held = reduce(or_, facts.values(), 0)
    sensors = (*machine.atoms.calls, *machine.atoms.observers)
    return [sensor for sensor in sensors if held & possibly(sensor.bit)]


def _is_unsure(sensor: PatternSensor, mask: int) -> bool:
    return mask & certainly(sensor.bit) == possibly(sensor.bit)


def _turned_out_well(mask: int, unsure: list[PatternSensor]) -> int:
    """An uncertain atom holds if that can only help, and otherwise does not."""
    for sensor in unsure:
        if _is_unsure(sensor, mask):
            mask = mask & ~certainly(sensor.bit) if sensor.hurts else mask | certainly(sensor.bit)
    return mask


def _unknown_to(sensor: PatternSensor, arguments: Mapping[str, Any]) -> Iterator[UnknownValue]:
    if (predicate := getattr(sensor, "predicate", None)) is not None:
        yield UnknownValue("", Unknown(predicate.name))
    for path in map(".".join, sensor.check.arguments.paths() if sensor.check else ()):
        yield from (UnknownValue(path, value) for value in values_at(arguments, path) if isinstance(value, Unknown))
    exceptions = (each for exception in sensor.atom.unless for each in exception.conditions)
    for condition in (*sensor.conditions, *exceptions):
        for value in values_at(arguments, condition.path):
            verdict = condition.verdict(value, sensor.definitions.paths)
            if verdict is None or (verdict and canonical(value) is None and condition.variables):
                yield UnknownValue(condition.path, value)
