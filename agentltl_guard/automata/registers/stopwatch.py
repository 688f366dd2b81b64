"""The register for a prerequisite that is good only for a time."""

from collections.abc import Hashable
from math import inf
from typing import Any

from agentltl_guard.automata.cells import Cells
from agentltl_guard.automata.events import Event, Facts, keys_with, with_atoms
from agentltl_guard.automata.keys import Key, KeySet, Shape, projected
from agentltl_guard.automata.registers.base import Register, Tokens, cell_in
from agentltl_guard.logic.core import certainly, possibly


class Stopwatch(Register):
    """Keeps the time at which each value's source last came, and tells an asker whether that was recently."""

    timed = True
    summary_is_exact = False

    def __init__(
        self, table: str, atom: int, seconds: float, shapes: set[Shape], *, askers: int, sources: int, overlap: int
    ) -> None:
        """`shapes` say which variables the sources bind."""
        super().__init__(table)
        self.seconds = seconds
        self.shapes = shapes
        self._recent = certainly(atom)
        self._askers = possibly(askers)
        self._sources = sources
        self._overlap = possibly(overlap)

    def update(self, cells: Cells, event: Event, facts: Facts) -> Facts:
        recent = [key for key in keys_with(facts, self._askers) if self._is_recent(cells, key, event.time)]
        if sources := keys_with(facts, self._sources):
            overlapped = KeySet(keys_with(facts, self._overlap))
            for key in sources:
                if not overlapped.covers(key):
                    cells.put(cell_in(self.table, key), event.time)
                    cells.schedule_sweep()
        return with_atoms(facts, recent, self._recent)

    def _is_recent(self, cells: Cells, key: Key, now: float) -> bool:
        for shape in self.shapes:
            time = cells.data.get(cell_in(self.table, projected(key, shape)))
            if time is not None and now - time <= self.seconds:
                return True
        return False

    def sweep(self, cells: Cells, now: float) -> None:
        cells.delete([cell for cell, time in cells.scan(self.table) if now - time > self.seconds])

    def expire_permits(self, cells: Cells) -> None:
        self.sweep(cells, inf)

    def summarize(self, cells: Cells, key: Key, now: float, tokens: Tokens, horizon: int) -> Any:
        return self._is_recent(cells, key, now)

    def simulate(self, summary: Any, kind: int, token: Hashable, mask: int) -> tuple[Any, int]:
        """No time passes in a search, so what is recent stays so."""
        renewed = bool(mask & self._sources) and not mask & self._overlap
        if summary and mask & self._askers:
            mask |= self._recent
        return summary or renewed, mask
