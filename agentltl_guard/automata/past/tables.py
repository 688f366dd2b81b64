"""For which values one `since` holds.

An event makes it true for some values, or false, or leaves it as it was. The table notes that verdict under the
event's own key, even if the key leaves variables open. The verdict for given values is then the newest note that
covers them. So `!revoke(d=$d) S login(u=$u)` needs a note for each user and each document, not for each pair.
"""

from collections.abc import Callable, Iterator
from functools import cache
from operator import itemgetter
from typing import Any

from agentltl_guard.automata.cells import Cells
from agentltl_guard.automata.events import Facts, mask_for, masks_by_key
from agentltl_guard.automata.keys import Key, KeySet, Shape, shape_of
from agentltl_guard.automata.lists import Lists
from agentltl_guard.logic.core import Node, holds_now

_EMPTY: tuple[int, tuple[Shape, ...], tuple[Shape, ...]] = (0, (), ())


class SinceTable:
    """A note is a serial number and a verdict. Notes of one shape never compete, so they can share a number.

    The table's own cell holds the latest number, the shapes of its notes (the latest last), and those of its indexes.
    An index lists the notes that agree in some variables. It is made when a rule first asks for all of those.
    """

    def __init__(self, table: str, since: Node) -> None:
        self.tables = (self,)
        self.kinds = since.kinds
        self.atoms = since.bits
        self._table = table
        self._head = (f"{table}/shapes",)
        self._at_first = since.weak
        self._keep, self._goal = since.children
        self.verdict_after = cache(self._verdict_after)
        self._index = cache(self._new_index)

    def _verdict_after(self, mask: int) -> bool | None:
        """None if an event with this mask leaves the verdict as it was."""
        if holds_now(self._goal, mask):
            return True
        return None if holds_now(self._keep, mask) else False

    def holds(self, cells: Cells, key: Key) -> bool:
        """None in the key stands for a value that no event has named."""
        data = cells.data
        _, shapes, _ = data.get(self._head, _EMPTY)
        newest = 0
        verdict = self._at_first
        padded = (*key, None, self._table)
        for shape in shapes:
            if note := data.get(_cell_picker(shape)(padded)):
                serial, noted = note
                if serial > newest:
                    newest, verdict = serial, noted
        return verdict

    def record(self, cells: Cells, facts: Facts) -> None:
        masks = masks_by_key(facts, self.atoms)
        verdicts = {key: verdict for key in masks if (verdict := self.verdict_after(masks[key])) is not None}
        if 0 < len(verdicts) < len(masks):
            # Values that the event leaves as they were must not fall under its note for a more general key.
            changed = KeySet(verdicts)
            for key in [key for key in masks if key not in verdicts and changed.covers(key)]:
                for special in list(completions(cells, key, self.tables, len(key))):
                    if mask_for(masks, special) == masks[key]:
                        verdicts[special] = self.holds(cells, special)
        # A more specific note must be the newer one.
        for key in sorted(verdicts, key=_open_slots, reverse=True) if len(verdicts) > 1 else verdicts:
            self._note(cells, key, verdicts[key])

    def _note(self, cells: Cells, key: Key, verdict: bool) -> None:
        serial, shapes, indexes = cells.data.get(self._head, _EMPTY)
        shape = shape_of(key)
        cell = (self._table, *key[1:])
        if verdict == self._at_first and shapes in ((), (shape,)):  # there is no other note for it to override
            self._delete(cells, cell, indexes)
            return
        if not shapes or shapes[-1] != shape:
            serial += 1
            shapes = (*(other for other in shapes if other != shape), shape)
            cells.put(self._head, (serial, shapes, indexes))
            if len(shapes) > 1:
                cells.schedule_sweep()
        if shape in indexes:
            for values in self._index(shape).members(cells, cell[1:]):
                self._delete(cells, (self._table, *values), indexes)
        if indexes and cells.data.get(cell) is None:
            for index in indexes:
                self._list(cells, cell, index, Lists.add)
        cells.put(cell, (serial, verdict))

    def _delete(self, cells: Cells, cell: Key, indexes: tuple[Shape, ...]) -> None:
        if cells.data.get(cell) is not None:
            cells.put(cell, None)
            for index in indexes:
                self._list(cells, cell, index, Lists.remove)

    def _new_index(self, shape: Shape) -> Lists:
        slots = ",".join(str(slot) for slot in range(1, len(shape)) if shape[slot])
        return Lists(f"{self._table}/by/{slots}")

    def _list(self, cells: Cells, cell: Key, index: Shape, change: Callable[[Lists, Cells, Key, Key], None]) -> None:
        """Add a note to an index, or remove it. An index has only the notes that bind more than it does."""
        general = self._cell(cell, index)
        if general != cell:
            change(self._index(index), cells, general[1:], cell[1:])

    def _cell(self, key: Key, shape: Shape) -> Key:
        cell: Key = _cell_picker(shape)((*key, None, self._table))
        return cell

    def values(self, cells: Cells, key: Key, slot: int) -> Iterator[str]:
        """The values in an open slot of the key for which the verdict may differ from that for a new value."""
        serial, shapes, indexes = cells.data.get(self._head, _EMPTY)
        for shape in shapes:
            if not shape[slot]:
                continue
            index = _common(shape, shape_of(key))
            if index not in indexes:
                indexes = (*indexes, index)
                cells.put(self._head, (serial, shapes, indexes))
                for cell, _ in list(cells.scan(self._table)):
                    self._list(cells, cell, index, Lists.add)
            for values in self._index(index).members(cells, self._cell(key, index)[1:]):
                if values[slot - 1] is not None:
                    yield values[slot - 1]

    def open_slots(self, cells: Cells, key: Key) -> set[int]:
        """The slots that the key leaves open, although some note binds them."""
        _, shapes, _ = cells.data.get(self._head, _EMPTY)
        return {slot for shape in shapes for slot, value in enumerate(key) if value is None and shape[slot]}

    def sweep(self, cells: Cells) -> None:
        """Delete the notes that a newer and more general one overrides."""
        _, shapes, indexes = cells.data.get(self._head, _EMPTY)
        for cell, (serial, _) in list(cells.scan(self._table)):
            covering = (cells.data.get(self._cell(cell, shape)) for shape in shapes)
            if any(other > serial for other, _ in filter(None, covering)):
                self._delete(cells, cell, indexes)


def values_in(cells: Cells, key: Key, slot: int, tables: tuple[SinceTable, ...]) -> Iterator[Key]:
    """The key with each value in one open slot that these tables could tell apart, starting with a new one."""
    yield key
    before, after = key[:slot], key[slot + 1 :]
    for table in tables:
        for value in table.values(cells, key, slot):
            yield (*before, value, *after)


def completions(cells: Cells, key: Key, tables: tuple[SinceTable, ...], width: int) -> Iterator[Key]:
    """`values_in`, for all open slots among the first `width`."""
    slots = sorted({slot for table in tables for slot in table.open_slots(cells, key) if slot < width})

    def from_slot(key: Key, position: int) -> Iterator[Key]:
        if position == len(slots):
            yield key
        else:
            for special in values_in(cells, key, slots[position], tables):
                yield from from_slot(special, position + 1)

    return from_slot(key, 0)


def _open_slots(key: Key) -> int:
    return key.count(None)


@cache
def _common(one: Shape, other: Shape) -> Shape:
    return tuple(map(min, one, other))


@cache
def _cell_picker(shape: Shape) -> Callable[[Key], Any]:
    """Takes a key followed by None and a table's name, and gives the table's cell for the key in this shape."""
    return itemgetter(-1, *(slot if shape[slot] else -2 for slot in range(1, len(shape))))
