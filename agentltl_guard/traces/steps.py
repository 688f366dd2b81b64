"""A run as steps, each a call with its ending or a state, and which rules each step concerns."""

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from agentltl_guard.automata.events import FAILURE, RETURNED, EventFacts
from agentltl_guard.automata.machine import Machine
from agentltl_guard.logic.core import possibly
from agentltl_guard.logic.formulas import Pattern
from agentltl_guard.policy.rules import Policy
from agentltl_guard.runtime.attempts import read_call
from agentltl_guard.traces.events import Began, Ended, Event, Observed, Run, Settled
from agentltl_guard.traces.playback import never_ran
from agentltl_guard.values import as_arguments


class RunStep(NamedTuple):
    start: int  # the position of the call or state
    end: int  # the position of its ending, or `start` if it has none
    atoms: dict[str, int]  # the mask of the atoms that it matched, by machine
    names: frozenset[str]  # of all the machines, and all the entries of `remember`, that react to it

    def concerns(self, machine: Machine) -> bool:
        return machine.stepwise or machine.has_window or not machine.inputs.isdisjoint(self.names)

    def sets_off(self, machine: Machine) -> bool:
        return bool(self.atoms.get(machine.name, 0) & _trigger_atoms(machine))


def steps_of(policy: Policy, run: Run) -> Iterator[RunStep]:
    events = run.events
    skipped = never_ran(events)
    endings = {event.index: position for position, event in enumerate(events) if isinstance(event, Ended | Settled)}
    for start, event in enumerate(events):
        if isinstance(event, Observed):
            yield _step(policy, start, start, [policy.program.states[event.name].read(as_arguments(event.data))])
        elif isinstance(event, Began) and event.index not in skipped:
            end = endings.get(event.index, start)
            yield _step(policy, start, end, _facts_of_call(policy, event, events[end], run.directory))


def _step(policy: Policy, start: int, end: int, all_facts: list[EventFacts]) -> RunStep:
    atoms: dict[str, int] = {}
    for event_facts in all_facts:
        for name, facts in event_facts.items():
            for mask in facts.values() if name in policy.program.machines else ():
                atoms[name] = atoms.get(name, 0) | mask
    return RunStep(start, end, atoms, frozenset().union(*all_facts))


def _facts_of_call(policy: Policy, call: Began, ending: Event, directory: str | None) -> list[EventFacts]:
    """Those of its beginning and its ending, and of each command if it carries a shell line."""
    program = policy.program
    attempt = read_call(policy, call.tool, as_arguments(call.arguments), directory)
    begun = [(program.calls[call.tool], attempt.facts)]
    begun += [(program.commands[command.tool], command.facts) for command in attempt.commands or ()]
    all_facts = [facts for _, facts in begun]
    if isinstance(ending, Ended):
        outcome = RETURNED if ending.error is None else FAILURE
        all_facts += [plan.read_ending(facts, outcome, ending.result) for plan, facts in begun if plan.has_endings]
    return all_facts


@lru_cache(maxsize=1024)
def _trigger_atoms(machine: Machine) -> int:
    """The atoms that can count against the rule, or set an obligation off. A mere reset is not among them."""
    sensors = [sensor for sensor in machine.sensors if sensor.hurts] or machine.sensors
    if machine.formula.triggers:
        patterns = (part for trigger in machine.formula.triggers for part in trigger.walk() if not part.operands)
        names = {name for pattern in patterns for name in (pattern.names if isinstance(pattern, Pattern) else ["*"])}
        sensors = [sensor for sensor in sensors if names.issuperset(sensor.call.names)] or sensors
    return sum(possibly(sensor.bit) for sensor in sensors)
