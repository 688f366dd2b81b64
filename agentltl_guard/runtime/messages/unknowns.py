"""Whether a breach rests only on values that are not known, so that the call may not do the banned thing at all."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from agentltl_guard.automata.events import Event, EventFacts, Facts
from agentltl_guard.automata.machine import Machine
from agentltl_guard.automata.monitor import Monitor
from agentltl_guard.automata.sensors import PatternSensor
from agentltl_guard.unknown import Unknown
from agentltl_guard.values import canonical, values_at
from agentltl_guard.values.paths import Paths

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


def sole_causes(
    machine: Machine, monitor: Monitor, now: float, event: RefusedEvent, paths: Paths
) -> tuple[UnknownValue, ...]:
    """The event's unknown values, if the rule would hold had they turned out well. Otherwise nothing."""
    facts = event.facts.get(machine.name, {})
    sensors = (*machine.atoms.calls, *machine.atoms.observers)
    unsure = [sensor for sensor in sensors if any(mask & 3 * sensor.bit == 2 * sensor.bit for mask in facts.values())]
    trial = Event(event.kind, _TRIAL_CALL, now, event.facts)
    if not unsure or _breaks(machine, monitor, trial, _turned_out_well(facts, unsure)):
        return ()
    causes = (cause for sensor in unsure for cause in _unknown_to(sensor, event.arguments, paths))
    return tuple({cause.name: cause for cause in causes}.values())


def _turned_out_well(facts: Facts, unsure: list[PatternSensor]) -> Facts:
    """Each uncertain atom holds if that can only help, and otherwise does not."""
    resolved = {}
    for key, mask in facts.items():
        for sensor in unsure:
            if mask & 3 * sensor.bit == 2 * sensor.bit:
                mask = mask & ~(2 * sensor.bit) if sensor.hurts else mask | sensor.bit
        if mask:
            resolved[key] = mask
    return resolved


def _breaks(machine: Machine, monitor: Monitor, event: Event, facts: Facts) -> bool:
    mark = len(monitor.undo)
    try:
        return bool(machine.step(monitor, event, facts))
    finally:
        monitor.revert(mark)


def _unknown_to(sensor: PatternSensor, arguments: Mapping[str, Any], paths: Paths) -> Iterator[UnknownValue]:
    if predicate := getattr(sensor, "predicate", None):
        yield UnknownValue("", Unknown(predicate.name))
    for condition in sensor.conditions:
        for value in values_at(arguments, condition.path):
            verdict = condition.verdict(value, paths)
            if verdict is None or (verdict and condition.variables and canonical(value) is None):
                yield UnknownValue(condition.path, value)
