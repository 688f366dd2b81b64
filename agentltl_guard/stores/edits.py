"""Policies change while sessions live, and workers with different policies share them for a while.

A rule's state is filed under what the rule says, so an unchanged rule keeps its state. This module deals with the rest.
"""

from collections.abc import Callable, Mapping
from functools import cached_property
from types import MappingProxyType
from typing import Any, NamedTuple

from agentltl_guard.automata.events import Event, EventFacts
from agentltl_guard.automata.keys import Key, owner_of, renamed
from agentltl_guard.automata.machine import Machine
from agentltl_guard.automata.monitor import Monitor
from agentltl_guard.automata.plans import Plan
from agentltl_guard.errors import SessionError, did_you_mean
from agentltl_guard.logic.core import CALL
from agentltl_guard.logs import log
from agentltl_guard.policy.rules import Policy
from agentltl_guard.stores import missed
from agentltl_guard.stores.cells import swap_owners
from agentltl_guard.stores.codec import moved_to
from agentltl_guard.stores.format_1 import rules as format_1
from agentltl_guard.stores.missed import note_event as note_event
from agentltl_guard.stores.records import POLICY, RULES, Records, RuleRecord, read_records, records_of, records_text
from agentltl_guard.stores.records import policy_cells as policy_cells
from agentltl_guard.stores.succession import Fate, Succession, successions

Revision = Callable[[int, str, Plan, EventFacts], EventFacts]  # from a running call's number, tool, plan and facts
ReviseRunning = Callable[[str, Revision], None]  # replaces the facts of each running call of a scope


class Adoption(NamedTuple):
    unsettled: tuple[str, ...] = ()  # the ids of the rules that a person must decide on
    has_absent_rules: bool = False  # whether `note_event` must be told of events
    fates: Mapping[str, Mapping[str, Fate]] = MappingProxyType({})  # by scope and rule id, if the policy has changed


def adopt_policy(policy: Policy, session: Monitor, project: Monitor | None, revise_running: ReviseRunning) -> Adoption:
    """Bring the cells of a session and its project in line with the policy."""
    return _adopt(policy, session, project, revise_running, restarted=None)


def restart_rule(
    policy: Policy, session: Monitor, project: Monitor | None, revise_running: ReviseRunning, rule: str
) -> Adoption:
    """Let a rule that is unsettled start from now. One that is not keeps its state."""
    if rule not in policy.machines:
        raise SessionError(f"The policy has no rule {rule!r}.{did_you_mean(rule, list(policy.machines))}")
    return _adopt(policy, session, project, revise_running, restarted=policy.machines[rule].name)


def stored_records(cells: Mapping[Key, Any]) -> Records:
    stored = cells.get(RULES, "{}")
    return read_records(stored) if isinstance(stored, str) else format_1.records(stored)


def _adopt(
    policy: Policy, session: Monitor, project: Monitor | None, revise_running: ReviseRunning, restarted: str | None
) -> Adoption:
    monitors = {"session": session} | ({} if project is None else {"project": project})
    fates: dict[str, dict[str, Fate]] = {scope: {} for scope in monitors}
    for scope, monitor in monitors.items():
        cells = policy_cells(policy, scope)
        if monitor.data.get(POLICY) == cells[POLICY]:
            continue
        if monitor.data.get(RULES) is None:
            for key, text in cells.items():
                monitor.put(key, text)
        else:
            fates[scope] = _Edit(policy, scope, monitor, revise_running).make(restarted)
        monitor.keep()
    has_absent_rules = any(monitor.data.get(missed.WATCHED) for monitor in monitors.values())
    unsettled = [rule for by_rule in fates.values() for rule, fate in by_rule.items() if fate is Fate.UNSETTLED]
    return Adoption(tuple(dict.fromkeys(unsettled)), has_absent_rules, fates)


class _Edit:
    """One scope's move from the policy that it has recorded to another."""

    def __init__(self, policy: Policy, scope: str, monitor: Monitor, revise_running: ReviseRunning) -> None:
        self.program, self.scope, self.monitor = policy.program, scope, monitor
        self.revise_running = revise_running
        self.current = records_of(policy, scope)
        self.records = stored_records(monitor.data)
        self.records |= format_1.migrate(policy, monitor, self.records)
        self.policy_digest = policy_cells(policy, scope)[POLICY]

    def make(self, restarted: str | None) -> dict[str, Fate]:
        """Returns the fate of each rule whose state is, or was, in this scope."""
        found = successions(self.records, self.current, self._has_recorded)
        found = {name: self._unless_too_much_missed(name, succession) for name, succession in found.items()}
        if restarted in found and found[restarted].fate is Fate.UNSETTLED:
            self._forget(*found[restarted].earlier)
            found[restarted] = Succession(Fate.NEW)

        settled = {name: succession for name, succession in found.items() if succession.fate is not Fate.UNSETTLED}
        in_force = {name for name, record in self.records.items() if record.in_force}
        if in_force != settled.keys():
            self.monitor.drop_journal()  # its entries would wind back only the rules of their time
        for name in in_force - settled.keys():
            self._set_aside(name)
        self._bring_in({name: succession for name, succession in settled.items() if name not in in_force})

        self.records |= {name: self.current[name] for name in settled}
        self.monitor.put(RULES, records_text(self.records))
        self.monitor.put(POLICY, self.policy_digest if settled == found else None)
        missed.watch_for_absent(self.monitor, self.records, self.scope)
        return {
            id: succession.fate
            for name, succession in found.items()
            for id in self.current[name].ids
            if self.current[name].scope == self.scope or succession.fate is Fate.UNSETTLED
        }

    def _has_recorded(self, old: str, new: str) -> bool:
        if self.records[old].scope == self.scope:
            return old in self._owners
        return self.current[new].scope == self.scope  # what it recorded in the other scope cannot be seen from here

    @cached_property
    def _owners(self) -> set[str]:
        return {owner_of(key) for key, _ in self.monitor.data.items()}

    @cached_property
    def _running(self) -> dict[str, str]:
        """The tool of each running call, by its number as text."""
        tools = {}

        def note(number: int, tool: str, plan: Plan, facts: EventFacts) -> EventFacts:
            tools[str(number)] = tool
            return facts

        self.revise_running(self.scope, note)
        return tools

    def _missed(self, name: str, succession: Succession) -> list[missed.Missed]:
        earlier = succession.earlier if succession.fate is Fate.CARRIED else ()
        return [run for machine in (name, *earlier) for run in missed.missed_by(self.monitor, machine)]

    def _unless_too_much_missed(self, name: str, succession: Succession) -> Succession:
        record, runs = self.current[name], self._missed(name, succession)
        if not runs or missed.can_catch_up(self.program, self.program.machines[name], runs, record.is_limit):
            return succession
        if record.safe_to_forget:
            self._forget(name)
            return Succession(Fate.AFRESH)
        return Succession(Fate.UNSETTLED, (name, *succession.earlier))

    def _forget(self, *names: str) -> None:
        """Earlier versions that are still in the policy, under another rule, keep their state."""
        names = tuple(name for name in names if not (name in self.current and self._is_in_force(name)))
        self.monitor.delete([key for key, _ in self.monitor.data.items() if owner_of(key) in names])
        for name in names:
            self.monitor.put(missed.missed_key(name), None)
            self.records.pop(name, None)

    def _set_aside(self, name: str) -> None:
        """A machine that has left the policy keeps its cells, since workers that have it may still be about."""
        record = self.records.pop(name)
        is_stateless = record.safe_to_forget and not (record.permits or record.watched_names)
        if not is_stateless:
            self.records[name] = record._replace(in_force=False, running=self._running)

    def _is_in_force(self, name: str) -> bool:
        return name in self.records and self.records[name].in_force

    def _bring_in(self, arrivals: dict[str, Succession]) -> None:
        """The first machine to go on from one that has left takes over its cells. Any other gets a copy, beforehand."""
        heirs: dict[str, str] = {}
        for name, succession in arrivals.items():
            if succession.fate is Fate.CARRIED and succession.earlier[0] not in self.current:
                heirs.setdefault(succession.earlier[0], name)
        for name in sorted(arrivals, key=lambda name: name in heirs.values()):
            self._bring_in_one(self.program.machines[name], arrivals[name], takes_over=name in heirs.values())

    def _bring_in_one(self, machine: Machine, succession: Succession, takes_over: bool) -> None:
        """Give a machine its state, and tell it what it has missed."""
        record, runs = self.current[machine.name], self._missed(machine.name, succession)
        seen_running: dict[str, str] | None = None  # the calls that were running when it left, if its facts still hold
        if succession.fate is Fate.KEPT:
            seen_running = self.records[machine.name].running
        elif succession.fate is Fate.CARRIED:
            [old] = succession.earlier
            if takes_over and self.records[old].bits == record.bits:
                seen_running = self.records[old].running
            self._carry(old, machine, takes_over)
        elif machine.scope == self.scope and not record.safe_to_forget:
            log("warning", "rule starts from now", rule=record.ids[0])

        self._show_running_calls(machine, seen_running)
        if machine.scope == self.scope:
            ended = {int(call): tool for call, tool in (seen_running or {}).items() if call not in self._running}
            missed.end_unseen(self.monitor, self.program, machine, ended)
            missed.catch_up(self.monitor, self.program, machine, runs)

    def _carry(self, old: str, machine: Machine, takes_over: bool) -> None:
        record, data = self.records[old], self.monitor.data
        if takes_over:
            swap_owners(data, old, machine.name)
            self._leave_behind(old, self.current[machine.name])
        else:
            names = {old: machine.name}
            for key, value in [cell for cell in data.items() if owner_of(cell[0]) == old]:
                self.monitor.put(renamed(key, names), renamed(value, names))
        if (states := data.get(machine.root)) is not None:
            nodes = dict(zip(record.nodes, machine.temporal_nodes, strict=True))
            self.monitor.put(machine.root, moved_to(states, machine, old, nodes))

    def _leave_behind(self, old: str, heir: RuleRecord) -> None:
        """Workers with the old policy may take the state back, so what only that policy counts is still watched."""
        record = self.records.pop(old)
        self.monitor.put(missed.missed_key(old), None)
        if uncounted := {target: names for target, names in record.restricts.items() if target not in heir.restricts}:
            self.records[old] = record._replace(has_state=False, restricts=uncounted)

    def _show_running_calls(self, machine: Machine, seen: dict[str, str] | None) -> None:
        """A rule such as `exclusive` must know of the calls that began without it. `seen` are those that did not."""
        is_here, safe_to_forget = machine.scope == self.scope, self.current[machine.name].safe_to_forget
        if seen is None and is_here:
            self.monitor.put(machine.running_key, None)

        def read_again(call: int, tool: str, plan: Plan, facts: EventFacts) -> EventFacts:
            if seen is not None and str(call) in seen:
                return facts
            others = {name: own for name, own in facts.items() if name != machine.name}
            unknown = plan.read_unknown().get(machine.name)
            if not (unknown and machine.tracks_running_calls and (safe_to_forget or machine.name in facts)):
                return others
            if is_here:
                machine.step(self.monitor, Event(CALL, call, missed.latest_time(self.monitor), {}), unknown)
            return others | {machine.name: unknown}

        self.revise_running(self.scope, read_again)
