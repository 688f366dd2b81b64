"""Which rules format 1 had stored, and which of them can be migrated now.

That needs the rule's machine. So a rule that the policy lacks stays as it is, until a policy has it again.
"""

from typing import Any

from agentltl_guard.automata.machine import Machine
from agentltl_guard.automata.monitor import Monitor
from agentltl_guard.logic.core import digest
from agentltl_guard.policy.rules import Policy
from agentltl_guard.stores.format_1.cells import Migration
from agentltl_guard.stores.records import Records, RuleRecord, record_of


def records(entries: dict[str, tuple[Any, ...]]) -> Records:
    """From the cell that listed the rules."""
    found = {}
    for name, (ids, family, goes_stale, in_force) in entries.items():
        scope = "session" if name.startswith("s") else "project"
        # It did not record which events make such a rule's state stale, so any may.
        restricts = {name: ["*"]} if goes_stale else {}
        found[name] = RuleRecord(list(ids), scope, restricts=restricts, in_force=in_force, format_1_family=family)
    return found


def migrate(policy: Policy, monitor: Monitor, stored: Records) -> Records:
    """Migrate the cells of each rule that the policy has, perhaps with another limit. Returns their new records."""
    machines = policy.program.machines
    waiting = {name: record for name, record in stored.items() if record.format_1_family}
    by_family = {_family(machine): machine for machine in machines.values()} if waiting else {}
    migrated = {}
    for name, record in waiting.items():
        if machine := machines.get(name) or by_family.get(record.format_1_family):
            Migration(name, machine).run(monitor)
            migrated[name] = record_of(machine, record.ids)._replace(in_force=record.in_force)
    return migrated


def _family(machine: Machine) -> str:
    """How format 1 told that two rules differ only in their limit."""
    formula: Any = machine.formula
    match getattr(formula, "function", None):
        case "at_most":
            return digest(machine.scope, repr(formula.operands), formula.sum, formula.distinct, formula.within)
        case "called_n" if formula.op in ("<=", "<"):
            return digest(machine.scope, repr(formula.targets), "called_n")
    return machine.name
