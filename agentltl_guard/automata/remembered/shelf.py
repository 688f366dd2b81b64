"""What records, totals and texts have in common: a cell for each key, which `forget` can drop."""

from collections.abc import Iterator
from typing import Any

from agentltl_guard.automata.cells import Cells
from agentltl_guard.automata.keys import Key
from agentltl_guard.expressions import Table
from agentltl_guard.logic.memory import Entry


class Shelf:
    """A cell is named by the number of a source and by a key, which is None if there is none or it is unknown.

    Its value starts with a serial number. Forgetting all keys raises the lowest valid serial, so it is one write.
    """

    def __init__(self, name: str, lifetimes: list[float | None]) -> None:
        """`lifetimes` has each source's `within`."""
        self.name = name
        self.lifetimes = lifetimes
        self._serials = (f"{name}/serials",)  # the cell with the lowest valid serial and the next one

    def add(self, cells: Cells, source: int, entry: Entry, now: float, certain: bool) -> None:
        """`certain` is false if the event may not have been one of the source's."""
        raise NotImplementedError

    def value(self, cells: Cells, key: str | None, now: float) -> Any:
        """What an expression sees under a key."""
        raise NotImplementedError

    def has(self, cells: Cells, key: str, now: float) -> bool | None:
        raise NotImplementedError

    def sweep(self, cells: Cells, now: float) -> None:
        raise NotImplementedError

    def forget(self, cells: Cells, key: str | None) -> None:
        """None stands for all keys."""
        if key is None:
            serial = self._new_serial(cells)
            cells.put(self._serials, (serial + 1, serial + 1))
        else:
            cells.delete(self._cells_for(key))
        cells.schedule_sweep()

    def keys(self, cells: Cells, now: float) -> list[str]:
        keys = {key for (_, _, key), _ in cells.scan(self.name) if key is not None}
        return sorted(key for key in keys if self.has(cells, key, now) is not False)

    def _cells_for(self, key: str | None) -> list[Key]:
        return [(self.name, source, key) for source in range(len(self.lifetimes))]

    def _lowest_serial(self, cells: Cells) -> int:
        lowest, _ = cells.data.get(self._serials, (0, 0))
        return int(lowest)

    def _new_serial(self, cells: Cells) -> int:
        lowest, serial = cells.data.get(self._serials, (0, 0))
        cells.put(self._serials, (lowest, serial + 1))
        return int(serial)

    def _valid(self, cells: Cells, cell: Key) -> Any:
        """The value of a cell, unless it is forgotten."""
        stored = cells.data.get(cell)
        return stored if stored is not None and stored[0] >= self._lowest_serial(cells) else None

    def _has_expired(self, source: int, time: float, now: float) -> bool:
        lifetime = self.lifetimes[source]
        return lifetime is not None and now - time > lifetime

    def _delete_orphans(self, cells: Cells, *tables: str) -> None:
        """Delete the forgotten cells, and what is filed under their serials in further tables."""
        cells.delete([cell for cell, _ in cells.scan(self.name) if self._valid(cells, cell) is None])
        serials = {serial for _, (serial, *_) in cells.scan(self.name)}
        for table in tables:
            cells.delete([cell for cell, _ in cells.scan(table) if cell[1] not in serials])


class ShelfTable(Table):
    """A shelf with keys, as an expression sees it at one moment."""

    __slots__ = ("_cells", "_now", "_shelf")

    def __init__(self, shelf: Shelf, cells: Cells, now: float) -> None:
        self._shelf = shelf
        self._cells = cells
        self._now = now

    def get(self, key: str) -> Any:
        return self._shelf.value(self._cells, key, self._now)

    def has(self, key: str) -> bool | None:
        return self._shelf.has(self._cells, key, self._now)

    def keys(self) -> Iterator[str]:
        return iter(self._shelf.keys(self._cells, self._now))
