"""Find the cells of a table by some of their values, without reading all the others."""

from collections.abc import Callable, Iterator
from functools import cache
from operator import itemgetter
from typing import Any

from agentltl_guard.automata.cells import Cells
from agentltl_guard.automata.keys import Key, Shape, shape_of

_ALONE = (None, None)  # the links of the only cell in a list, which is the usual case and is not stored


class IndexedTable:
    """An index is made when it is first needed. From then on, `put` keeps it up to date."""

    def __init__(self, name: str) -> None:
        self.name = name
        self._shapes = (f"{name}/indexes",)  # the cell that says which indexes there are
        self._index = cache(lambda shape: _Index(name, shape))

    def put(self, cells: Cells, cell: Key, value: Any) -> None:
        data = cells.data
        shapes = data.get(self._shapes)
        if shapes and value is None:
            for shape in shapes:
                self._index(shape).remove(cells, cell)
        elif shapes and data.get(cell) is None:
            for shape in shapes:
                self._index(shape).add(cells, cell)
        cells.put(cell, value)

    def is_indexed_by(self, cells: Cells, shape: Shape) -> bool:
        return shape in cells.data.get(self._shapes, ())

    def agreeing(self, cells: Cells, key: Key, shape: Shape) -> Iterator[Key]:
        """Cells that bind more than the key does, newest first, among them all of this shape that agree with it."""
        common = _common(shape, shape_of(key))
        if common == shape:
            return iter(())
        if not self.is_indexed_by(cells, common):
            cells.put(self._shapes, (*cells.data.get(self._shapes, ()), common))
            for cell, _ in reversed(list(cells.scan(self.name))):
                self._index(common).add(cells, cell)
        return self._index(common).cells_under(cells, key)

    def cells_under(self, cells: Cells, key: Key) -> list[Key]:
        """Those that the key covers, apart from its own. The table must be indexed by the key's shape."""
        return list(self._index(shape_of(key)).cells_under(cells, key))


class _Index:
    """One doubly linked list for each combination of values in the slots of a shape, with one cell for each link."""

    def __init__(self, table: str, shape: Shape) -> None:
        slots = ",".join(str(slot) for slot in range(1, len(shape)) if shape[slot])
        self._table = table
        self._newest = f"{table}/by-{slots}"  # by those values: the values of the list's newest cell
        self._links = f"{table}/by-{slots}/links"  # by a cell's values: those of the next older and newer ones
        self._picker = cell_picker(shape)

    def _list_of(self, key: Key) -> Key:
        return self._picker((*key, None, self._newest))

    def cells_under(self, cells: Cells, key: Key) -> Iterator[Key]:
        values = cells.data.get(self._list_of(key))
        while values is not None:
            yield (self._table, *values)
            values, _ = cells.data.get((self._links, values), _ALONE)

    def add(self, cells: Cells, cell: Key) -> None:
        start, values = self._list_of(cell), cell[1:]
        if start[1:] == values:  # it binds no more than the index does, so it can be looked up as it is
            return
        older = cells.data.get(start)
        cells.put(start, values)
        if older is not None:
            cells.put((self._links, values), (older, None))
            still_older, _ = cells.data.get((self._links, older), _ALONE)
            cells.put((self._links, older), (still_older, values))

    def remove(self, cells: Cells, cell: Key) -> None:
        start, values = self._list_of(cell), cell[1:]
        older, newer = cells.data.get((self._links, values), _ALONE)
        if cells.data.get(start) == values:
            cells.put(start, older)
        if older is not None or newer is not None:
            cells.put((self._links, values), None)
        if older is not None:
            still_older, _ = cells.data[self._links, older]
            self._link(cells, older, still_older, newer)
        if newer is not None:
            _, still_newer = cells.data[self._links, newer]
            self._link(cells, newer, older, still_newer)

    def _link(self, cells: Cells, values: Key, older: Key | None, newer: Key | None) -> None:
        cells.put((self._links, values), None if (older, newer) == _ALONE else (older, newer))


@cache
def _common(one: Shape, other: Shape) -> Shape:
    return tuple(map(min, one, other))


@cache
def cell_picker(shape: Shape) -> Callable[[Key], Key]:
    """Takes `(*key, None, table)`, and gives the table's cell for the key projected to this shape."""
    return itemgetter(-1, *(slot if shape[slot] else -2 for slot in range(1, len(shape))))
