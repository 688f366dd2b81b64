"""For which values one `since` holds.

An event makes it true for some values, or false, or leaves it as it was. The table notes that verdict under the
event's own key, even if the key leaves variables open. The verdict for given values is then the newest note that
covers them. So `!revoke(d=$d) S login(u=$u)` needs a note for each user and each document, not for each pair.
"""

from collections.abc import Iterator
from functools import cache

from agentltl_guard.automata.cells import Cells
from agentltl_guard.automata.events import Facts, mask_for, masks_by_key
from agentltl_guard.automata.indexes import IndexedTable, cell_picker
from agentltl_guard.automata.keys import Key, KeySet, shape_of
from agentltl_guard.logic.core import Node, holds_now


class SinceTable:
    """A note is a serial number and a verdict. Notes of one shape never compete, so they can share a number."""

    def __init__(self, name: str, since: Node) -> None:
        self.tables = (self,)
        self.kinds = since.kinds
        self.atoms = since.bits
        self._notes = IndexedTable(name)
        self._head = (f"{name}/shapes",)  # the cell with the latest number, and the shapes of notes, the latest last
        self._at_first = since.weak
        self._keep, self._goal = since.children
        self.verdict_after = cache(self._verdict_after)

    def _verdict_after(self, mask: int) -> bool | None:
        """None if an event with this mask leaves the verdict as it was."""
        if holds_now(self._goal, mask):
            return True
        return None if holds_now(self._keep, mask) else False

    def holds(self, cells: Cells, key: Key) -> bool:
        """None in the key stands for a value that no event has named."""
        data = cells.data
        _, shapes = data.get(self._head, (0, ()))
        newest = 0
        verdict = self._at_first
        padded = (*key, None, self._notes.name)
        for shape in shapes:
            if note := data.get(cell_picker(shape)(padded)):
                serial, noted = note
                if serial > newest:
                    newest, verdict = serial, noted
        return verdict

    def record(self, cells: Cells, facts: Facts) -> None:
        named = None
        for key, mask in facts.items():
            if mask & self.atoms:
                if named is not None:
                    self._record_several(cells, masks_by_key(facts, self.atoms))
                    return
                named = key
        if named is not None and (verdict := self.verdict_after(facts[named])) is not None:
            self._note(cells, named, verdict)

    def _record_several(self, cells: Cells, masks: Facts) -> None:
        verdicts = {key: verdict for key in masks if (verdict := self.verdict_after(masks[key])) is not None}
        # Values that the event leaves as they were must not fall under its note for a more general key.
        changed = KeySet(verdicts)
        for key in [key for key in masks if key not in verdicts and changed.covers(key)]:
            for special in [key, *completions(cells, key, self.tables, 1, len(key))]:
                if mask_for(masks, special) == masks[key]:
                    verdicts[special] = self.holds(cells, special)
        # A more specific note must be the newer one.
        for key in sorted(verdicts, key=lambda key: key.count(None), reverse=True):
            self._note(cells, key, verdicts[key])

    def _note(self, cells: Cells, key: Key, verdict: bool) -> None:
        serial, shapes = cells.data.get(self._head, (0, ()))
        shape = shape_of(key)
        cell = (self._notes.name, *key[1:])
        if shapes != (shape,):
            if not shapes or shapes[-1] != shape:
                serial += 1
                shapes = (*(other for other in shapes if other != shape), shape)
                cells.put(self._head, (serial, shapes))
                cells.schedule_sweep()
            if self._notes.is_indexed_by(cells, shape):  # so that nobody has to walk past overridden notes
                for overridden in self._notes.cells_under(cells, key):
                    self._notes.put(cells, overridden, None)
        says_nothing = verdict == self._at_first and len(shapes) == 1
        self._notes.put(cells, cell, None if says_nothing else (serial, verdict))

    def with_values(self, cells: Cells, key: Key, slot: int) -> Iterator[Key]:
        """The key with each value in an open slot for which the verdict may differ from that for a new value."""
        _, shapes = cells.data.get(self._head, (0, ()))
        for shape in shapes:
            if shape[slot]:
                for cell in self._notes.agreeing(cells, key, shape):
                    if cell[slot] is not None:
                        yield (*key[:slot], cell[slot], *key[slot + 1 :])

    def sweep(self, cells: Cells) -> None:
        """Delete the notes that a newer and more general one overrides."""
        _, shapes = cells.data.get(self._head, (0, ()))
        pickers = [cell_picker(shape) for shape in shapes]
        for cell, (serial, _) in list(cells.scan(self._notes.name)):
            covering = (cells.data.get(picker((*cell, None, self._notes.name))) for picker in pickers)
            if any(other > serial for other, _ in filter(None, covering)):
                self._notes.put(cells, cell, None)


def completions(cells: Cells, key: Key, tables: tuple[SinceTable, ...], start: int, end: int) -> Iterator[Key]:
    """The keys that fill open slots of this one, from `start` up to `end`, with values that the tables tell apart."""
    for slot in range(start, end):
        if key[slot] is None:
            for table in tables:
                for special in table.with_values(cells, key, slot):
                    yield special
                    yield from completions(cells, special, tables, slot + 1, end)
