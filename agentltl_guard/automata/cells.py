"""All that a monitor knows is a flat map of immutable cells, so that undoing, storing and copying are generic.

A store gives a record back as a plain tuple, so whoever reads a cell wraps it in its record again.
"""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from agentltl_guard.automata.keys import Key as Key

SWEEP_AT: Key = ("sweep",)  # the number of cells at which dead ones are next deleted
_LEAST_SWEEP = 256

# A machine is stepped only by events that concern it, unless one of its states could react to others too. Its initial
# state gives the default, and this cell names the machines for which the opposite is true at present.
SEES_ALL_CHANGED: Key = ("sees-all",)


class Cells:
    """Writes are logged in `undo` until the caller keeps or reverts them."""

    __slots__ = ("data", "undo")

    def __init__(self, data: dict[Key, Any]) -> None:
        self.data = data
        self.undo: list[tuple[Key, Any]] = []  # each written key, with the value that it had

    def put(self, key: Key, value: Any) -> None:
        """None deletes the cell."""
        data = self.data
        old = data.get(key)
        self.undo.append((key, old))
        if value is not None:
            data[key] = value
        elif old is not None:
            del data[key]

    def keep(self) -> None:
        self.undo.clear()

    def revert(self, mark: int = 0) -> None:
        """Take back the writes since `undo` had the length `mark`."""
        for key, old in reversed(self.undo[mark:]):
            self.put(key, old)
        del self.undo[mark:]

    def scan(self, table: str) -> Iterator[tuple[Key, Any]]:
        """The cells of a table, newest first. Do not write while it runs.

        It can cost as much as reading all cells, so it is for rare events.
        """
        return ((key, value) for key, value in reversed(self.data.items()) if key[0] == table)

    def delete(self, keys: list[Key]) -> None:
        for key in keys:
            self.put(key, None)

    def schedule_sweep(self) -> None:
        """Some cells may be dead. They are deleted once the map has doubled, which keeps the cost of a call flat."""
        if self.data.get(SWEEP_AT) is None:
            self.put(SWEEP_AT, 2 * len(self.data) + _LEAST_SWEEP)


class CellsByTable(Cells):
    """A view for work that scans many tables, which reads all cells only once. Meanwhile, write only through it."""

    __slots__ = ("_tables",)

    def __init__(self, cells: Cells) -> None:
        self.data = cells.data
        self.undo = cells.undo
        self._tables: defaultdict[str, dict[Key, Any]] = defaultdict(dict)
        for key, value in cells.data.items():
            self._tables[key[0]][key] = value

    def put(self, key: Key, value: Any) -> None:
        super().put(key, value)
        if value is None:
            self._tables[key[0]].pop(key, None)
        else:
            self._tables[key[0]][key] = value

    def scan(self, table: str) -> Iterator[tuple[Key, Any]]:
        return reversed(self._tables[table].items())
