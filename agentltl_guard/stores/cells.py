"""The cells of one scope in a store. They are read when a step first needs them, and kept while nobody else writes."""

import json
from collections.abc import Mapping
from typing import Any

from agentltl_guard.automata.keys import Key, renamed
from agentltl_guard.automata.machine import Machine
from agentltl_guard.stores.backend import VERSION, Backend, Corrupt
from agentltl_guard.stores.codec import decode, encode
from agentltl_guard.stores.pages import Draft, Pages

_UNREAD: Any = object()
# When one machine takes over another's cells, they stay where they are, so that this costs the same for any number.
_FILED_UNDER = '["filed-under"]'  # the name that each such machine has in the rows
_MAX_CACHED_CELLS = 250_000


class StoredCells:
    """Stands in for a monitor's dict. A step's writes stay here until they are committed or reverted."""

    def __init__(self, backend: Backend | None, scope: str, machines: Mapping[str, Machine]) -> None:
        """Without a backend, the cells are only in this process."""
        self.backend, self.scope, self.machines = backend, scope, machines
        self.pages = Pages(None, scope, {})
        self.is_stale = True
        self.times_read = 0
        self._start_afresh()

    def _start_afresh(self) -> None:
        self._values: dict[Key, Any] = {}  # None: there is no such cell
        self._overwritten: dict[Key, Any] = {}  # the value that each written cell had before the step
        self._size = self.pages.counts.cells
        self._wipes = False
        self._has_all = False
        self._file_under(json.loads(self.pages.get(_FILED_UNDER, is_main=True) or "{}"))
        self._has_swapped = False

    def _file_under(self, names: dict[str, str]) -> None:
        self._filed_names = {own: filed for own, filed in names.items() if own != filed}
        self._own_names = {filed: own for own, filed in self._filed_names.items()}

    def _encode(self, content: Any) -> str:
        return encode(renamed(content, self._filed_names) if self._filed_names else content)

    def _decode(self, text: str) -> Any:
        content = decode(text, self.machines)
        return renamed(content, self._own_names) if self._own_names else content

    @property
    def must_be_read(self) -> bool:
        return self.backend is not None and (self.is_stale or len(self._values) > _MAX_CACHED_CELLS)

    def start_from(self, rows: dict[str, str]) -> None:
        """The scope has been read again."""
        self.pages = Pages(self.backend, self.scope, rows)
        self.times_read += 1
        self._start_afresh()
        if self.pages.is_format_1:
            self._take_over_format_1()
        self.is_stale = False

    def use_machines(self, machines: Mapping[str, Machine]) -> None:
        """From now on, states are read as those of these machines."""
        self.machines = machines
        self._start_afresh()

    def get(self, key: Key, default: Any = None) -> Any:
        value = self._values.get(key, _UNREAD)
        if value is _UNREAD:
            text = None if self._wipes else self.pages.get(self._encode(key), _is_main(key))
            value = self._values[key] = None if text is None else self._decode(text)
        return default if value is None else value

    def __getitem__(self, key: Key) -> Any:
        value = self.get(key)
        if value is None:
            raise Corrupt("a cell is missing")
        return value

    def __contains__(self, key: Key) -> bool:
        return self.get(key) is not None

    def __setitem__(self, key: Key, value: Any) -> None:
        """None deletes the cell."""
        old = self.get(key)
        if value is not old:
            self._overwritten.setdefault(key, old)
            self._size += (value is not None) - (old is not None)
            self._values[key] = value

    def __delitem__(self, key: Key) -> None:
        self[key] = None

    def __len__(self) -> int:
        return self._size

    def items(self) -> list[tuple[Key, Any]]:
        if not self._has_all:
            for name, text in self.pages.items():
                if name != _FILED_UNDER and (key := self._decode(name)) not in self._values:
                    self._values[key] = self._decode(text)
            self._has_all = True
        return [(key, value) for key, value in self._values.items() if value is not None]

    def clear(self) -> None:
        self._start_afresh()
        self._size, self._wipes, self._has_all = 0, True, True
        self._file_under({})

    def swap_owners(self, one: str, other: str) -> None:
        swap, filed = {one: other, other: one}, self._filed_names
        self._file_under(filed | {one: filed.get(other, other), other: filed.get(one, one)})
        self._values = _all_renamed(self._values, swap)
        self._overwritten = _all_renamed(self._overwritten, swap)
        self._has_swapped = True

    @property
    def has_writes(self) -> bool:
        is_changed = (self._values[key] is not old for key, old in self._overwritten.items())
        return self._wipes or self._has_swapped or any(is_changed)

    def draft(self) -> Draft:
        """What the step has written, as rows."""
        draft = Draft(self.pages, self._wipes)
        for key, old in self._overwritten.items():
            value = self._values[key]
            if value is not old:
                draft.put(self._encode(key), None if value is None else self._encode(value), _is_main(key))
        if self._has_swapped:
            draft.put(_FILED_UNDER, json.dumps(self._filed_names) if self._filed_names else None, is_main=True)
        return draft

    def accept(self, draft: Draft) -> None:
        """The draft has been committed."""
        self.pages.accept(draft)
        self._overwritten.clear()
        self._wipes = self._has_swapped = False

    def revert(self) -> None:
        """Take back the writes that have not been committed."""
        if self._wipes or self._has_swapped:
            self._start_afresh()
            self.is_stale = True
        self._values |= self._overwritten
        self._overwritten.clear()
        self._size = self.pages.counts.cells

    def _take_over_format_1(self) -> None:
        """It had a row for each cell, and their number in its version. The next commit writes them all anew."""
        texts = self.pages.read_rows(None)
        count, _, _ = str(texts.pop(VERSION)).partition(":")
        if count != str(len(texts)):
            raise Corrupt("cells are missing")
        self.clear()
        for name, text in texts.items():
            self[decode(name, self.machines)] = decode(text, self.machines)


def swap_owners(cells: Any, one: str, other: str) -> None:
    """Give each of two machines the other's cells, and its part of other cells, such as the facts of running calls."""
    if isinstance(cells, StoredCells):
        cells.swap_owners(one, other)
    else:
        swapped = _all_renamed(cells, {one: other, other: one})
        cells.clear()
        cells.update(swapped)


def _all_renamed(cells: Mapping[Key, Any], names: Mapping[str, str]) -> dict[Key, Any]:
    return {renamed(key, names): renamed(value, names) for key, value in cells.items()}


def _is_main(key: Key) -> bool:
    """Cells that belong to no value are few, and are what most steps touch."""
    return len(key) == 1
