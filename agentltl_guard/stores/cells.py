"""The cells of one scope in a store. They are read when a step first needs them, and kept while nobody else writes."""

from collections.abc import Mapping
from typing import Any

from agentltl_guard.automata.cells import Key
from agentltl_guard.automata.machine import Machine
from agentltl_guard.stores.backend import VERSION, Backend, Corrupt
from agentltl_guard.stores.codec import decode, encode
from agentltl_guard.stores.pages import Draft, Pages

_UNREAD: Any = object()
_MAX_CACHED_CELLS = 250_000
_MAX_LIKELY_ROWS = 16


class StoredCells:
    """Stands in for a monitor's dict. A step's writes stay here until they are committed or reverted."""

    def __init__(self, backend: Backend | None, scope: str, machines: Mapping[str, Machine]) -> None:
        """Without a backend, the cells are only in this process. Call `open` before each step."""
        self.backend, self.scope, self.machines = backend, scope, machines
        self.pages = Pages(None, scope)
        self.is_stale = True
        self.times_read = 0
        self._start_afresh()

    def _start_afresh(self) -> None:
        self._values: dict[Key, Any] = {}  # None: there is no such cell
        self._overwritten: dict[Key, Any] = {}  # the value that each written cell had before the step
        self._size = self.pages.counts.cells
        self._wipes = False
        self._has_all = False

    def open(self) -> None:
        """Read the scope again if it is stale."""
        if self.backend is not None and (self.is_stale or len(self._values) > _MAX_CACHED_CELLS):
            self.pages = Pages(self.backend, self.scope, self.pages.rows_read[-_MAX_LIKELY_ROWS:])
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
            text = None if self._wipes else self.pages.get(encode(key), _is_main(key))
            value = self._values[key] = None if text is None else decode(text, self.machines)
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
                key = decode(name, self.machines)
                if key not in self._values:
                    self._values[key] = decode(text, self.machines)
            self._has_all = True
        return [(key, value) for key, value in self._values.items() if value is not None]

    def clear(self) -> None:
        self._start_afresh()
        self._size, self._wipes, self._has_all = 0, True, True

    @property
    def has_writes(self) -> bool:
        return self._wipes or any(self._values[key] is not old for key, old in self._overwritten.items())

    def draft(self) -> Draft:
        """What the step has written, as rows."""
        draft = Draft(self.pages, self._wipes)
        for key, old in self._overwritten.items():
            value = self._values[key]
            if value is not old:
                draft.put(encode(key), None if value is None else encode(value), _is_main(key))
        return draft

    def accept(self, draft: Draft) -> None:
        """The draft has been committed."""
        self.pages.accept(draft)
        self._overwritten.clear()
        self._wipes = False

    def revert(self) -> None:
        """Take back the writes that have not been committed."""
        if self._wipes:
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


def _is_main(key: Key) -> bool:
    """Cells that belong to no value are few, and are what most steps touch."""
    return len(key) == 1
