"""One rule's cells, and its facts in other cells, from format 1.

Three things have changed: the names of some cells, how a limit's measure is written, and the spelling of
paths.
"""

import re
from typing import Any

from agentltl_guard.automata.automaton import State
from agentltl_guard.automata.cells import SEES_ALL_CHANGED
from agentltl_guard.automata.journal import JOURNAL
from agentltl_guard.automata.keys import Key, owner_of
from agentltl_guard.automata.machine import Machine
from agentltl_guard.automata.monitor import Monitor
from agentltl_guard.logic.matching import MISSING
from agentltl_guard.stores.format_1.paths import Respelling

_SEES_ALL_CHANGED: Key = ("stirred",)
# A register's further tables were named by one character after its number.
_SUBTABLE = re.compile(r"(\w+/\d+)(\D)")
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
_TABLES_BY_VALUE = re.compile(r"\w+(/\d+[at]?)?")  # those whose keys hold the values of variables
# A measure was text: its place in the call, then `=` and the value, `-` if it was missing, or `?` if unknown.
_MEASURE = re.compile(r"(\d*)([-=?])(.*)", re.DOTALL)


class Migration:
    def __init__(self, name: str, machine: Machine) -> None:
        """The cells are filed under `name`, which is another than the machine's if the rule's limit has changed."""
        self._name, self._machine = name, machine
        self._paths = Respelling(machine)

    def run(self, monitor: Monitor) -> None:
        if self._name in (listed := monitor.data.get(_SEES_ALL_CHANGED, frozenset())):
            monitor.put(_SEES_ALL_CHANGED, listed - {self._name} or None)
            monitor.put(SEES_ALL_CHANGED, monitor.data.get(SEES_ALL_CHANGED, frozenset()) | {self._name})
        cells = {old_key: self._cell(old_key, value) for old_key, value in monitor.data.items()}
        monitor.delete([old_key for old_key, (key, _) in cells.items() if key != old_key])
        first_spellings: dict[Key, Any] = {}
        further_spellings = []
        for key, value in cells.values():
            if key in first_spellings:
                further_spellings.append((key, value))
            else:
                first_spellings[key] = value
                monitor.put(key, value)
        for key, value in further_spellings:
            self._paths.merge(monitor, key, value)

    def _cell(self, key: Key, value: Any) -> tuple[Key, Any]:
        if key[0] == JOURNAL[0] and key != JOURNAL:
            event, writes, holder = value
            writes = [(SEES_ALL_CHANGED if cell == _SEES_ALL_CHANGED else cell, old) for cell, old in writes]
            return key, (self._within(event), tuple(self._cell(*write) for write in writes), holder)
        if owner_of(key) != self._name:
            return key, self._within(value)
        if _TABLES_BY_VALUE.fullmatch(key[0]):
            key = self._paths.key(key)
        subtable = _SUBTABLE.fullmatch(key[0])
        if subtable is None:
            return key, self._within(value)

        register, letter = subtable.groups()
        table, place = _TABLES[letter], key[1:]
        if table == "distinct":
            serial, item = place
            place = (serial, self._item(item))
        elif table == "window" and value is not None:
            time, amount, item = value
            value = (time, amount, self._item(item))
        elif table == "charges" and value is not None:
            value = tuple((*charge, self._item(item)) for *charge, item in value)
        return (f"{register}/{table}", *place), self._within(value)

    def _within(self, content: Any) -> Any:
        """Migrate this rule's keys and states, wherever they are in a value."""
        if isinstance(content, State) and content.automaton is self._machine.automaton:
            return self._paths.state(content)
        if isinstance(content, dict):
            return {self._within(key): self._within(value) for key, value in content.items()}
        if type(content) is not tuple:
            return content
        return self._fact_key(content) if content[:1] == (self._name,) else tuple(map(self._within, content))

    def _fact_key(self, key: Key) -> Key:
        key = self._paths.key(key)
        if len(key) <= len(self._machine.atoms.root) or key[-1] is None:
            return key
        place, text = self._measure(key[-1])
        return (*key[:-1], (int(place), text))

    def _item(self, item: str | None) -> Any:
        """A value in a distinct count. An unknown one was told from others by its place and its call."""
        if item is None:
            return None
        place, text = self._measure(item)
        return (int(place), int(item.partition("?")[2])) if text is None else text

    def _measure(self, written: str) -> tuple[str, str | None]:
        parts = _MEASURE.fullmatch(written)
        if parts is None:
            raise ValueError(written)
        place, mark, text = parts.groups()
        return place, {"=": self._paths.measure(text), "-": MISSING, "?": None}[mark]
