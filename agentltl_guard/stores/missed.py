"""Events that a rule misses while a worker whose policy lacks it writes to the session or project.

That worker lists them by name. When the rule is back, it is told of them with unknown arguments and outcomes, which
count against later calls. Only events that could restrict are listed, since missing the others hands nothing back.
"""

import json
import os
from collections.abc import Callable, Collection
from functools import lru_cache
from typing import NamedTuple

from agentltl_guard.automata.events import UNKNOWN_OUTCOME, Event, EventFacts, uncertain
from agentltl_guard.automata.keys import Key
from agentltl_guard.automata.machine import Machine
from agentltl_guard.automata.monitor import Monitor
from agentltl_guard.automata.plans import Plan
from agentltl_guard.automata.program import Program
from agentltl_guard.logic.core import CALL, END, STATE
from agentltl_guard.stores.records import Records
from agentltl_guard.tool_names import tool_name
from agentltl_guard.unknown import Unknown
from agentltl_guard.values.patterns import glob_matcher

Revision = Callable[[int, str, Plan, EventFacts], EventFacts]  # from a running call's number, tool, plan and facts
ReviseRunning = Callable[[str, Revision], None]  # replaces the facts of each running call of a scope

WATCHED: Key = ("watched",)  # JSON text: for each machine that is away, the names that it must not miss
_MAX_RUNS = 50
_MAX_REPEATS = 1000


class Missed(NamedTuple):
    """A run of events of one name."""

    kind: int
    name: str
    times: int
    latest: float


def missed_key(machine: str) -> Key:
    return ("missed", machine)


def watch_for_absent(monitor: Monitor, records: Records, scope: str) -> None:
    absent = {name: record for name, record in records.items() if not record.in_force and record.scope == scope}
    watched = {name: sorted(record.watched_names) for name, record in absent.items() if record.watched_names}
    monitor.put(WATCHED, json.dumps(watched) if watched else None)


def note_event(monitor: Monitor, kind: int, name: str, now: float) -> None:
    """A call has begun, or a state was reported."""
    for machine, watches in _watchers(monitor.data.get(WATCHED, "{}")).items():
        if watches(name):
            runs = missed_by(monitor, machine)
            if len(runs) > _MAX_RUNS:
                continue
            if runs and (runs[-1].kind, runs[-1].name) == (kind, name) and runs[-1].times < _MAX_REPEATS:
                runs[-1] = Missed(kind, name, runs[-1].times + 1, now)
            else:
                runs.append(Missed(kind, name, 1, now))
            monitor.put(missed_key(machine), tuple(runs))


@lru_cache(maxsize=256)
def _watchers(text: str) -> dict[str, Callable[[str], object]]:
    """A command of a shell line has its name in the spelling of a tool."""
    return {machine: glob_matcher(*names, *map(tool_name, names)) for machine, names in json.loads(text).items()}


def missed_by(monitor: Monitor, machine: str) -> list[Missed]:
    return [Missed(*run) for run in monitor.data.get(missed_key(machine), ())]


def can_catch_up(program: Program, name: str, runs: Collection[Missed], is_limit: bool) -> bool:
    """Not if the list is cut short, nor if the events' data is needed: to remember, to add up, or to owe for."""
    machine = program.machines.get(name)
    if machine is None or len(runs) > _MAX_RUNS:
        return False
    recall = machine.formula.recall
    needs_amounts = is_limit and not (recall and recall.counts_events)
    needs_values = machine.may_owe and bool(machine.variables)
    concerned = any(_plan_for(program, machine, run.kind, run.name).read_unknown().get(name) for run in runs)
    return not (concerned and (needs_amounts or needs_values))


def catch_up(monitor: Monitor, program: Program, machine: Machine, runs: list[Missed]) -> None:
    monitor.put(missed_key(machine.name), None)
    call = int.from_bytes(os.urandom(7))  # a number that no real call has
    for run in runs:
        plan = _plan_for(program, machine, run.kind, run.name)
        begun = unknown_facts(plan, machine)
        for _ in range(run.times):
            call += 1
            _tell(monitor, machine, Event(run.kind, call, run.latest, begun))
            if run.kind == CALL:
                _tell(monitor, machine, Event(END, call, run.latest, _unknown_ending(plan, begun)))


def end_unseen(monitor: Monitor, program: Program, machine: Machine, ended: dict[int, str]) -> None:
    """Tell a machine of the endings of calls that it saw begin. `ended` gives their tools by number."""
    for call, facts in machine.atoms.in_flight.calls(monitor):
        if call in ended:
            plan = _plan_for(program, machine, CALL, ended[call])
            ending = _unknown_ending(plan, {machine.name: facts})
            machine.step(monitor, Event(END, call, latest_time(monitor), {}), ending.get(machine.name, {}))


def unknown_facts(plan: Plan, machine: Machine) -> EventFacts:
    """A `that` or an `unless` is not evaluated for such an event, so it may or may not have held."""
    facts = {name: own for name, own in plan.read_unknown().items() if name == machine.name}
    return uncertain(facts) if any(sensor.opaque for sensor in machine.sensors) else facts


def latest_time(monitor: Monitor) -> float:
    return monitor.advance_clock(0.0)


def _tell(monitor: Monitor, machine: Machine, event: Event) -> None:
    """What the event breaks is of no use now, since it has already happened."""
    if machine.name in event.facts or machine.stepwise:
        machine.step(monitor, event, event.facts.get(machine.name, {}))


def _unknown_ending(plan: Plan, begun: EventFacts) -> EventFacts:
    return plan.read_ending(begun, UNKNOWN_OUTCOME, Unknown())


def _plan_for(program: Program, machine: Machine, kind: int, name: str) -> Plan:
    if kind == STATE:
        return program.states[name]
    plan = program.calls[name]
    return plan if machine.name in plan.read_unknown() else program.commands[name]
