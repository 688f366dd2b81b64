"""The latest record for each key."""

from typing import Any

from agentltl_guard.automata.cells import Cells
from agentltl_guard.automata.keys import Key
from agentltl_guard.automata.remembered.shelf import Shelf
from agentltl_guard.logic.memory import Entry

_Record = tuple[int, int, float, Any]  # the serial, the source, the time, and the fields that rules read


class Records(Shelf):
    """A record replaces the one before it whichever source it came from, so all share the cells of the first."""

    def add(self, cells: Cells, source: int, entry: Entry, now: float, certain: bool) -> None:
        if not certain:
            return
        cells.put((self.name, 0, entry.key), (self._lowest_serial(cells), source, now, entry.value))
        if self.lifetimes[source] is not None:
            cells.schedule_sweep()

    def _current(self, cells: Cells, key: str | None, now: float) -> _Record | None:
        record: _Record | None = self._valid(cells, (self.name, 0, key))
        if record is None:
            return None
        _, source, time, _ = record
        return None if self._has_expired(source, time, now) else record

    def value(self, cells: Cells, key: str | None, now: float) -> Any:
        record = self._current(cells, key, now)
        if record is None:
            return None
        _, _, _, fields = record
        return fields

    def has(self, cells: Cells, key: str, now: float) -> bool:
        return self._current(cells, key, now) is not None

    def _cells_for(self, key: str | None) -> list[Key]:
        return [(self.name, 0, key)]

    def sweep(self, cells: Cells, now: float) -> None:
        keys = [key for (_, _, key), _ in cells.scan(self.name)]
        cells.delete([(self.name, 0, key) for key in keys if self._current(cells, key, now) is None])
