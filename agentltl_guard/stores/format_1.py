"""The migration of cells from version 1 of the format. It runs when a policy is first adopted on them.

Some of it needs the rule's machine. So a rule that the policy lacks stays as it is, until a policy has it again.
"""

import re
from typing import Any

from agentltl_guard.automata.journal import JOURNAL
from agentltl_guard.automata.keys import Key, owner_of
from agentltl_guard.automata.machine import Machine
from agentltl_guard.automata.monitor import Monitor
from agentltl_guard.logic.core import digest
from agentltl_guard.policy.rules import Policy
from agentltl_guard.stores.records import Records, RuleRecord, record_of

# A register's further tables were named by one character after its number.
_TABLES = {
    "#": "serials",
    "w": "window",
    "d": "distinct",
    "r": "charges",
    "c": "began",
    "a": "answered",
    "q": "queue",
    "t": "triggered",
}
_SUBTABLE = re.compile(r"(\w+/\d+)(\D)")
# What a limit measures was text: its place in the call, then `=` and the value, `-` if missing, or `?` if unknown.
_MEASURE = re.compile(r"(\d*)([-=?])(.*)", re.DOTALL)
_MISSING = "\0missing"


def records(entries: dict[str, tuple[Any, ...]]) -> Records:
    """From the cell that listed the rules."""
    found = {}
    for name, (ids, family, goes_stale, in_force) in entries.items():
        scope = "session" if name.startswith("s") else "project"
        # Format 1 did not record what such a rule watches, and deleted its cells as soon as it left the policy.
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
            _Migration(name, machine).run(monitor)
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


class _Migration:
    """Of the cells that are filed under one name, and of that name's facts in other cells."""

    def __init__(self, name: str, machine: Machine) -> None:
        self.name, self.machine = name, machine

    def run(self, monitor: Monitor) -> None:
        changes = {cell: self._cell(cell, value) for cell, value in monitor.data.items()}
        monitor.delete([old for old, (key, _) in changes.items() if key != old])
        for key, value in changes.values():
            monitor.put(key, value)

    def _cell(self, key: Key, value: Any) -> tuple[Key, Any]:
        if key[0] == JOURNAL[0] and key != JOURNAL:
            event, writes, holder = value
            return key, (self._keys_in(event), tuple(self._cell(*write) for write in writes), holder)
        if owner_of(key) != self.name or not (subtable := _SUBTABLE.fullmatch(key[0])):
            return key, self._keys_in(value)
        register, letter = subtable.groups()
        table, rest = _TABLES[letter], key[1:]
        if table == "distinct":
            serial, item = rest
            rest = (serial, _item(item))
        elif table == "window" and value is not None:
            time, amount, item = value
            value = (time, amount, _item(item))
        elif table == "charges" and value is not None:
            value = tuple((*charge, _item(item)) for *charge, item in value)
        return (f"{register}/{table}", *rest), self._keys_in(value)

    def _keys_in(self, content: Any) -> Any:
        if isinstance(content, dict):
            return {self._keys_in(key): self._keys_in(value) for key, value in content.items()}
        if not isinstance(content, tuple):
            return content
        return self._fact_key(content) if content[:1] == (self.name,) else tuple(map(self._keys_in, content))

    def _fact_key(self, key: Key) -> Key:
        if len(key) <= len(self.machine.atoms.root) or key[-1] is None:
            return key
        place, mark, text = _measure(key[-1])
        return (*key[:-1], (int(place), {"=": text, "-": _MISSING, "?": None}[mark]))


def _item(item: str | None) -> Any:
    """A value in a distinct count. An unknown one was told from others by its place and its call."""
    if item is None:
        return None
    place, mark, text = _measure(item)
    if mark == "?":
        return int(place), int(text)
    return text if mark == "=" else _MISSING


def _measure(text: str) -> tuple[str, ...]:
    parts = _MEASURE.fullmatch(text)
    if parts is None:
        raise ValueError(text)
    return parts.groups()
