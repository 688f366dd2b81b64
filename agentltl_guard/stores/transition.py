"""Move the cells of a session or project from the policy that they have recorded to another."""

from collections.abc import Collection, Mapping
from functools import cached_property, partial
from typing import Any

from agentltl_guard.automata.events import Event, EventFacts
from agentltl_guard.automata.keys import Key, owner_of, renamed
from agentltl_guard.automata.machine import Machine
from agentltl_guard.automata.monitor import Monitor
from agentltl_guard.automata.plans import Plan
from agentltl_guard.logic.core import CALL
from agentltl_guard.logs import log
from agentltl_guard.policy.rules import Policy
from agentltl_guard.stores import missed
from agentltl_guard.stores.cells import swap_owners
from agentltl_guard.stores.codec import moved_to
from agentltl_guard.stores.format_1 import rules as format_1
from agentltl_guard.stores.missed import ReviseRunning
from agentltl_guard.stores.records import (
    POLICY,
    RULES,
    Records,
    RuleRecord,
    policy_digest,
    read_records,
    records_of,
    records_text,
)
from agentltl_guard.stores.succession import Fate, Succession, fate_of_rule, successions


def stored_records(cells: Mapping[Key, Any]) -> Records:
    stored = cells.get(RULES, "{}")
    return read_records(stored) if isinstance(stored, str) else format_1.records(stored)


class Transition:
    def __init__(self, policy: Policy, scope: str, monitor: Monitor, revise_running: ReviseRunning) -> None:
        self.policy, self.scope, self.monitor = policy, scope, monitor
        self.revise_running = partial(revise_running, scope)
        self.current = records_of(policy, scope)
        self.records = stored_records(monitor.data)
        self.records |= format_1.migrate(policy, monitor, self.records)

    def make(self, restarted: Collection[str]) -> dict[str, Fate]:
        """Returns the fate of each rule whose state is, or was, in this scope."""
        found = self._decide(restarted)
        settled = {name: succession for name, succession in found.items() if succession.fate is not Fate.UNSETTLED}
        in_force = {name for name, record in self.records.items() if record.in_force}
        if in_force != settled.keys():
            self.monitor.drop_journal()  # its entries would wind back only the rules of their time
        for name in in_force - settled.keys():
            self._set_aside(name)
        self._bring_in({name: succession for name, succession in settled.items() if name not in in_force})

        self.records |= {name: self.current[name] for name in settled}
        self.monitor.put(RULES, records_text(self.records))
        self.monitor.put(POLICY, policy_digest(self.policy, self.scope) if settled == found else "")
        missed.watch_for_absent(self.monitor, self.records, self.scope)

        fates = {}
        for rule, machine in self.policy.machines.items():
            fate = fate_of_rule(machine, self.current, found) if machine.name in found else None
            if fate and (machine.scope == self.scope or fate is Fate.UNSETTLED):
                fates[rule] = fate
        return fates

    def _decide(self, restarted: Collection[str]) -> dict[str, Succession]:
        found = successions(self.records, self.current, self._has_recorded)
        for name in found:
            if self._has_missed_too_much(name, found[name]):
                found[name] = Succession(Fate.UNSETTLED, (name, *found[name].earlier))
            may_start_afresh = name in restarted or self.current[name].safe_to_forget
            if found[name].fate is Fate.UNSETTLED and may_start_afresh:
                self._forget(found[name].earlier)
                found[name] = Succession(Fate.AFRESH)
        return found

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

        def note(call: int, tool: str, plan: Plan, facts: EventFacts) -> EventFacts:
            tools[str(call)] = tool
            return facts

        self.revise_running(note)
        return tools

    def _missed_events(self, name: str, succession: Succession) -> list[missed.Missed]:
        earlier = succession.earlier if succession.fate is Fate.CARRIED else ()
        return [run for each in (name, *earlier) for run in missed.missed_by(self.monitor, each)]

    def _has_missed_too_much(self, name: str, succession: Succession) -> bool:
        program, runs = self.policy.program, self._missed_events(name, succession)
        if runs:
            return not missed.can_catch_up(program, name, runs, self.current[name].is_limit)
        # Remembered records cannot be told of an ending, which may have made one of them out of date.
        if name not in program.machines and self.current[name].safe_to_forget and succession.fate is Fate.KEPT:
            return any(call not in self._running for call in self.records[name].running)
        return False

    def _forget(self, names: Collection[str]) -> None:
        """An earlier version that is still in force, under another rule, keeps its state."""
        in_use = {name for name, record in self.records.items() if record.in_force and name in self.current}
        forgotten = set(names) - in_use
        self.monitor.delete([key for key, _ in self.monitor.data.items() if owner_of(key) in forgotten])
        for name in forgotten:
            self.monitor.put(missed.missed_key(name), None)
            self.records.pop(name, None)

    def _set_aside(self, name: str) -> None:
        """What has left the policy keeps its cells, since workers that have it may still be about."""
        record = self.records.pop(name)
        if not record.is_stateless:
            self.records[name] = record._replace(in_force=False, running=self._running)

    def _bring_in(self, arrivals: dict[str, Succession]) -> None:
        """The first to go on from something that has left takes over its cells. Any other gets a copy, beforehand."""
        heirs: dict[str, str] = {}
        for name, succession in arrivals.items():
            if succession.fate is Fate.CARRIED and succession.earlier[0] not in self.current:
                heirs.setdefault(succession.earlier[0], name)
        for name in sorted(arrivals, key=lambda name: name in heirs.values()):
            self._bring_in_one(name, arrivals[name], takes_over=name in heirs.values())

    def _bring_in_one(self, name: str, succession: Succession, takes_over: bool) -> None:
        """Give a machine or an entry its state, and tell it what it has missed."""
        record, runs = self.current[name], self._missed_events(name, succession)
        seen: Mapping[str, str] = {}  # the calls that were running when it left, if their facts still hold for it
        if succession.fate is Fate.KEPT:
            seen = self.records[name].running
        elif succession.fate is Fate.CARRIED:
            [old] = succession.earlier
            if takes_over and record.bits and record.bits == self.records[old].bits:
                seen = self.records[old].running
            self._carry(old, name, takes_over)
        elif record.scope == self.scope and not record.safe_to_forget:
            log("warning", "rule starts from now", rule=record.ids[0])

        program = self.policy.program
        machine = program.machines.get(name)
        if machine is None:
            self.revise_running(lambda call, tool, plan, facts: facts if str(call) in seen else _without(name, facts))
            return
        self._show_running_calls(machine, seen)
        if machine.scope == self.scope:
            ended = {int(call): tool for call, tool in seen.items() if call not in self._running}
            missed.end_unseen(self.monitor, program, machine, ended)
            missed.catch_up(self.monitor, program, machine, runs)

    def _carry(self, old: str, new: str, takes_over: bool) -> None:
        record, data = self.records[old], self.monitor.data
        if takes_over:
            swap_owners(data, old, new)
            self._leave_behind(old, self.current[new])
        else:
            for key, value in [(key, value) for key, value in data.items() if owner_of(key) == old]:
                self.monitor.put(renamed(key, {old: new}), renamed(value, {old: new}))
        machine = self.policy.program.machines.get(new)
        if machine is None:
            return
        if record.bits != self.current[new].bits:
            self.monitor.delete(machine.keys_with_bits)
        if (states := data.get(machine.root)) is not None:
            nodes = dict(zip(record.nodes, machine.temporal_nodes, strict=True))
            self.monitor.put(machine.root, moved_to(states, machine, old, nodes))

    def _leave_behind(self, old: str, heir: RuleRecord) -> None:
        """Workers with the old policy may take the state back, so what only that policy counts is still watched."""
        record = self.records.pop(old)
        self.monitor.put(missed.missed_key(old), None)
        if uncounted := {target: names for target, names in record.restricts.items() if target not in heir.restricts}:
            self.records[old] = record._replace(has_state=False, restricts=uncounted)

    def _show_running_calls(self, machine: Machine, seen: Collection[str]) -> None:
        """A rule such as `exclusive` must know of the calls that began without it. `seen` are those that did not."""
        is_here, safe_to_forget = machine.scope == self.scope, self.current[machine.name].safe_to_forget
        if is_here and not seen:
            self.monitor.put(machine.running_key, None)

        def read_again(call: int, tool: str, plan: Plan, facts: EventFacts) -> EventFacts:
            if str(call) in seen:
                return facts
            must_know = machine.tracks_running_calls and (safe_to_forget or machine.name in facts)
            unknown = missed.unknown_facts(plan, machine) if must_know else {}
            if unknown and is_here:
                machine.step(
                    self.monitor, Event(CALL, call, missed.latest_time(self.monitor), {}), unknown[machine.name]
                )
            return _without(machine.name, facts) | unknown

        self.revise_running(read_again)


def _without(name: str, facts: EventFacts) -> EventFacts:
    return {owner: own for owner, own in facts.items() if owner != name}
