"""Texts for each key, with an index by word, so that a search does not read them all."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from agentltl_guard.automata.cells import Cells
from agentltl_guard.automata.keys import Key
from agentltl_guard.automata.remembered.shelf import Shelf
from agentltl_guard.expressions import Texts
from agentltl_guard.expressions.search import occurs, words
from agentltl_guard.logic.memory import Entry
from agentltl_guard.values.judges import Truth, any_of

MAX_REMEMBERED_TEXT = 4_000_000  # characters from one source under one key
# A few short texts are quicker to read than to index, so the newest wait until there are so many or they are so long.
_MAX_UNINDEXED_TEXTS = 16
_MAX_UNINDEXED_CHARACTERS = 16_000
_POSITIONS_PER_CELL = 32
_BETWEEN_TEXTS = "\n\0\n"  # the strings of one event are kept as one text, and nothing is found across two of them


class Collection(NamedTuple):
    """The texts from one source under one key."""

    serial: int
    characters: int = 0
    head: int = 0  # the position of the oldest text that has not expired
    tail: int = 0
    indexed: int = 0  # the position of the first text that is not in the index
    unindexed_characters: int = 0
    missed_at: float | None = None  # when a text last came that could not be kept

    def with_text(self, length: int) -> "Collection":
        serial, characters, head, tail, indexed, unindexed, missed_at = self
        return Collection(serial, characters + length, head, tail + 1, indexed, unindexed + length, missed_at)


class Text(NamedTuple):
    time: float
    certain: bool  # otherwise its event may not have been one of the source's
    content: str


class TextShelf(Shelf):
    def __init__(self, name: str, lifetimes: list[float | None], keyed: bool) -> None:
        super().__init__(name, lifetimes)
        self._keyed = keyed
        self._texts = f"{name}/texts"  # by serial and position
        # By serial and word: how many texts have the word, and the positions of the latest. Each time that those fill
        # a cell, they move to one that is also named by that count.
        self._words = f"{name}/words"

    def add(self, cells: Cells, source: int, entry: Entry, now: float, certain: bool) -> None:
        if entry.value == []:
            return
        cell = (self.name, source, entry.key)
        collection = self._current(cells, cell, now) or Collection(self._new_serial(cells))
        content = _BETWEEN_TEXTS.join(entry.value or ())
        if entry.value is None or collection.characters + len(content) > MAX_REMEMBERED_TEXT:
            cells.put(cell, collection._replace(missed_at=now))
            return
        is_certain = certain and (entry.key is not None or not self._keyed)
        cells.put((self._texts, collection.serial, collection.tail), Text(now, is_certain, content))
        collection = collection.with_text(len(content))
        is_many = collection.tail - collection.indexed > _MAX_UNINDEXED_TEXTS
        if is_many or collection.unindexed_characters > _MAX_UNINDEXED_CHARACTERS:
            collection = self._index(cells, collection)
        cells.put(cell, collection)
        if self.lifetimes[source] is not None:
            cells.schedule_sweep()

    def _index(self, cells: Cells, collection: Collection) -> Collection:
        for position in range(max(collection.indexed, collection.head), collection.tail):
            text = Text(*cells.data[self._texts, collection.serial, position])
            for word in words(text.content):
                self._add_position(cells, (self._words, collection.serial, word), position)
        return collection._replace(indexed=collection.tail, unindexed_characters=0)

    def _add_position(self, cells: Cells, word: Key, position: int) -> None:
        count, latest = cells.data.get(word, (0, ()))
        if len(latest) == _POSITIONS_PER_CELL:
            cells.put((*word, count), (count, latest))
            latest = ()
        cells.put(word, (count + 1, (*latest, position)))

    def _positions(self, cells: Cells, word: Key) -> Iterator[int]:
        """Of the texts that have the word, newest first."""
        stored = cells.data.get(word)
        while stored is not None:
            count, positions = stored
            yield from reversed(positions)
            stored = cells.data.get((*word, count - len(positions)))

    def _current(self, cells: Cells, cell: Key, now: float) -> Collection | None:
        """The collection, once the texts that have expired are taken out of it."""
        stored = self._valid(cells, cell)
        if stored is None:
            return None
        _, source, _ = cell
        collection = before = Collection(*stored)
        while self.lifetimes[source] is not None and collection.head < collection.tail:
            oldest = (self._texts, collection.serial, collection.head)
            text = Text(*cells.data[oldest])
            if not self._has_expired(source, text.time, now):
                break
            cells.put(oldest, None)
            characters = collection.characters - len(text.content)
            collection = collection._replace(characters=characters, head=collection.head + 1)
        if collection.missed_at is not None and self._has_expired(source, collection.missed_at, now):
            collection = collection._replace(missed_at=None)
        if collection is not before:
            cells.put(cell, collection)
        return collection

    def _collections(self, cells: Cells, key: str | None, now: float) -> list[Collection]:
        collections = (self._current(cells, cell, now) for cell in self._cells_for(key))
        return [collection for collection in collections if collection is not None and not _is_empty(collection)]

    def value(self, cells: Cells, key: str | None, now: float) -> Any:
        collections = self._collections(cells, key, now)
        if key is not None:
            if not collections:
                return None
            collections += self._collections(cells, None, now)
        return _Searchable(self, cells, collections)

    def has(self, cells: Cells, key: str, now: float) -> bool | None:
        if self._collections(cells, key, now):
            return True
        return None if self._collections(cells, None, now) else False

    def search(self, cells: Cells, collection: Collection, needle: str) -> Truth:
        verdict: Truth = False if collection.missed_at is None else None
        for position in self._candidates(cells, collection, needle):
            if position < collection.head:
                break
            _, certain, content = cells.data[self._texts, collection.serial, position]
            if needle in content and occurs(needle, content):
                if certain:
                    return True
                verdict = None
        return verdict

    def _candidates(self, cells: Cells, collection: Collection, needle: str) -> Iterator[int]:
        """The positions of the texts that may have the needle, newest first."""
        yield from reversed(range(collection.indexed, collection.tail))
        if not collection.indexed:
            return
        counts = {}
        for word in words(needle):
            cell = (self._words, collection.serial, word)
            counts[cell], _ = cells.data.get(cell, (0, ()))
        if counts:
            yield from self._positions(cells, min(counts, key=counts.__getitem__))
        else:
            yield from reversed(range(collection.indexed))

    def sweep(self, cells: Cells, now: float) -> None:
        heads = {}
        for cell in [cell for cell, _ in cells.scan(self.name)]:
            collection = self._current(cells, cell, now)
            if collection is None or _is_empty(collection):
                cells.put(cell, None)
            else:
                heads[collection.serial] = collection.head
        self._delete_orphans(cells, self._texts, self._words)
        cells.delete([cell for cell, (_, latest) in cells.scan(self._words) if max(latest) < heads[cell[1]]])


def _is_empty(collection: Collection) -> bool:
    return collection.head == collection.tail and collection.missed_at is None


class _Searchable(Texts):
    __slots__ = ("_cells", "_collections", "_shelf")

    def __init__(self, shelf: TextShelf, cells: Cells, collections: list[Collection]) -> None:
        self._shelf = shelf
        self._cells = cells
        self._collections = collections

    def contains(self, text: str) -> bool | None:
        return any_of(self._shelf.search(self._cells, collection, text) for collection in self._collections)
