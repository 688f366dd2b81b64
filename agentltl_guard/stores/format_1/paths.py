"""Format 1 kept a path as it was written. Now it has one spelling, so two stored values may turn out to be one."""

from typing import Any

from agentltl_guard.automata.automaton import State
from agentltl_guard.automata.groups import Groups
from agentltl_guard.automata.indexes import IndexedTable
from agentltl_guard.automata.keys import Key
from agentltl_guard.automata.machine import Machine
from agentltl_guard.automata.monitor import Monitor
from agentltl_guard.automata.registers.ledger import Account, Entry, Serials


class Respelling:
    def __init__(self, machine: Machine) -> None:
        self._machine = machine
        self._paths = machine.definitions.paths
        variables = [pair for sensor in machine.sensors for pair in sensor.slots.items()]
        other_slots = {slot for variable, slot in variables if variable not in machine.definitions.path_variables}
        self._path_slots = {slot for _, slot in variables} - other_slots
        distinct = (getattr(part, "distinct", None) for part in machine.formula.walk())
        self._counts_paths = any(argument and self._paths.holds_path(argument) for argument in distinct)

    def key(self, key: Key) -> Key:
        return tuple(self._spelt(value) if slot in self._path_slots else value for slot, value in enumerate(key))

    def measure(self, text: str) -> str:
        return self._paths.spelling(text) if self._counts_paths else text

    def state(self, state: State) -> State:
        """A state holds the values of the variables that are nested in its formula."""
        nested_slots = range(len(self._machine.root), len(self._machine.atoms.root))
        if not nested_slots or not self._path_slots.issuperset(nested_slots):
            return state
        return state.automaton.state(self._all_spelt(state.owed), self._all_spelt(state.memory), doomed=state.doomed)

    def _all_spelt(self, content: Any) -> Any:
        if isinstance(content, tuple | frozenset):
            return type(content)(map(self._all_spelt, content))
        return self._spelt(content)

    def _spelt(self, value: Any) -> Any:
        is_text = isinstance(value, str) and not value.startswith("\0")  # that marks a stand-in for a value
        return self._paths.spelling(value) if is_text else value

    def merge(self, monitor: Monitor, key: Key, other: Any) -> None:
        """Add to a cell what another spelling of the same path had recorded."""
        monitor.drop_journal()  # it would wind back each spelling by itself
        present = monitor.data[key]
        _, *table = key[0].split("/")
        if not table:
            self._merge_states(monitor, key, other)
        elif isinstance(present, tuple):
            _merge_accounts(monitor, key, Account(*other))
        elif table[-1] == "distinct":
            _merge_items(monitor, key, other)
        elif not self._is_timed(f"{self._machine.name}/{table[0]}"):
            monitor.put(key, present + other)  # counts
        else:
            monitor.put(key, max(present, other))  # times, or places in a queue

    def _is_timed(self, table: str) -> bool:
        return any(register.timed for register in self._machine.registers if register.table == table)

    def _merge_states(self, monitor: Monitor, key: Key, other_group: int) -> None:
        """The order of their events is not known. A debt wins, and after that anything but the default state."""
        name = key[0]
        groups = Groups(monitor, IndexedTable(name), (name, *self._machine.root[1:]), self._machine.initial)
        candidates = [groups.group_of(key)]
        monitor.put(key, other_group)
        candidates.append(groups.group_of(key))
        loser, winner = sorted(candidates, key=lambda group: (groups.state_in(group).owing, group is not None))
        groups.leave(loser)
        groups.save()
        monitor.put(key, winner)


def _merge_items(monitor: Monitor, key: Key, other_uses: int) -> None:
    """A distinct count had counted the one path twice."""
    table, serial, _ = key
    monitor.put(key, monitor.data[key] + other_uses)
    for cell, stored in list(monitor.scan(table.removesuffix("/distinct"))):
        if (account := Account(*stored)).serial == serial:
            monitor.put(cell, account._replace(total=account.total - 1))


def _merge_accounts(monitor: Monitor, key: Key, other: Account) -> None:
    """The other's entries join the end of the time window, so they may leave it late but never early."""
    table, account = key[0], Account(*monitor.data[key])
    other, account = sorted([other, account])
    if other.serial < Serials(*monitor.data[(f"{table}/serials",)]).lowest_open:
        monitor.put(key, account)
        return
    for position in range(other.head, other.tail):
        entry = Entry(*monitor.data[f"{table}/window", other.serial, position])
        if entry.item is None:  # its distinct values stay counted
            monitor.put((f"{table}/window", account.serial, account.tail), entry)
            account = account._replace(tail=account.tail + 1)
    monitor.put(key, account._replace(total=account.total + other.total))
