"""The journal lets history be wound back to a held call, and played again without it.

A held call is recorded, but may still be rewritten or withdrawn. While there is one, the journal keeps each event
with the writes that it made.
"""

from typing import Any, NamedTuple

from agentltl_guard.automata.cells import Cells
from agentltl_guard.automata.events import Event
from agentltl_guard.automata.keys import Key

JOURNAL: Key = ("journal",)  # the cell of its extent; that of an entry has the entry's position as well
MAX_JOURNAL = 10_000  # a call held for more events than this can no longer be withdrawn, and stays counted


class Replay(NamedTuple):
    """An event to apply again, and the held call that it belongs to."""

    event: Event
    holder: int | None


class Journal:
    """A view of the journal's cells as they are now.

    An entry holds the fields of an event, each key that it wrote with the value before, and the held call that it
    belongs to.
    """

    __slots__ = ("_cells", "_end", "_first", "holds")

    def __init__(self, cells: Cells) -> None:
        self._cells = cells
        first, end, holds = cells.data.get(JOURNAL, (0, 0, {}))
        self._first: int = first
        self._end: int = end
        self.holds: dict[int, int] = holds  # the position of each held call's first entry

    def add(self, event: Event, writes: list[tuple[Key, Any]], holder: int | None) -> None:
        fields = (event.kind, event.call, event.time, event.facts)
        self._cells.put((*JOURNAL, self._end), (fields, tuple(writes), holder))
        if holder is not None and not self.holds:  # most often, one call is held and then ends
            self._cells.put(JOURNAL, (self._end, self._end + 1, {holder: self._end}))
            return
        holds = self.holds
        if holder is not None and holder not in holds:
            holds = {**holds, holder: self._end}
        if self._end - self._first >= MAX_JOURNAL:
            holds = {call: position for call, position in holds.items() if position > self._first}
        self._save(self._end + 1, holds)

    def is_latest(self, call: int) -> bool:
        """Whether nothing has happened since the held call."""
        entries = (self._cells.data[*JOURNAL, position] for position in range(self.holds[call], self._end))
        return all(holder == call for _, _, holder in entries)

    def confirm(self, call: int) -> None:
        if call in self.holds:
            holds = dict(self.holds)
            del holds[call]
            self._save(self._end, holds)

    def rewind(self, call: int) -> list[Replay]:
        """Go back to just before a held call. Returns the later events of others, oldest first."""
        start = self.holds[call]
        later = []
        for position in reversed(range(start, self._end)):
            fields, writes, holder = self._cells.data[*JOURNAL, position]
            for key, old in reversed(writes):
                self._cells.put(key, old)
            self._cells.put((*JOURNAL, position), None)
            if holder != call:
                later.append(Replay(Event(*fields), holder if holder in self.holds else None))
        self._save(start, {other: position for other, position in self.holds.items() if position < start})
        return later[::-1]

    def drop(self) -> None:
        """The held calls stay recorded, and can no longer be withdrawn."""
        self._save(self._end, {})

    def _save(self, end: int, holds: dict[int, int]) -> None:
        """Entries from before the oldest held call are deleted."""
        first = min(holds.values()) if holds else end
        for position in range(self._first, first):
            self._cells.put((*JOURNAL, position), None)
        self._cells.put(JOURNAL, (first, end, holds) if holds else None)
