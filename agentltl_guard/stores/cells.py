"""The cells of one scope in a store. They are read when a step first needs them, and kept while nobody else writes."""

import os
import time
from collections.abc import Mapping
from typing import Any

from agentltl_guard.automata.cells import Key
from agentltl_guard.automata.machine import Machine
from agentltl_guard.errors import StoreError
from agentltl_guard.stores.backend import SMALL, VERSION, Backend, Change
from agentltl_guard.stores.codec import decode, encode

_UNREAD: Any = object()


class Outdated(StoreError):
    """Someone else has written since the step began."""


def size_and_time(version: str) -> tuple[int, float]:
    try:
        size, written, _ = (version or "0:0:").split(":")
        return int(size), float(written)
    except (ValueError, TypeError):
        raise StoreError("Stored state is corrupt (its version cannot be read).") from None


class StoredCells:
    """Stands in for a monitor's dict."""

    def __init__(self, backend: Backend, scope: str, machines: Mapping[str, Machine], likely: list[str]) -> None:
        """The `likely` cells are fetched in the same round trip as the version."""
        self.backend, self.scope, self.machines = backend, scope, machines
        self.known: dict[Key, Any] = {}  # None: there is no such cell
        self.before: dict[Key, Any] = {}  # what this step has written over
        self.wanted = dict.fromkeys(likely)  # keys that have been asked of the store
        self.wipes = False
        self.texts = backend.read(scope, likely)
        self.version = self.texts.pop(VERSION, "")
        self.size = size_and_time(self.version)[0]
        self.whole = self.size < SMALL  # whether a cell that is not here does not exist
        if self.whole:
            self._check_whole()

    def _check_whole(self) -> None:
        if len(self.texts) != size_and_time(self.version)[0]:
            raise StoreError("Stored state is corrupt (cells are missing).")

    def _read(self, keys: list[str] | None) -> dict[str, str]:
        texts = self.backend.read(self.scope, keys)
        if texts.pop(VERSION, "") != self.version:
            raise Outdated
        return texts

    def get(self, key: Key, default: Any = None) -> Any:
        value = self.known.get(key, _UNREAD)
        if value is _UNREAD:
            if self.whole and not self.texts:
                return default
            name = encode(key)
            if not self.whole and name not in self.wanted:
                self.wanted[name] = None
                self.texts |= self._read([name])
            text = self.texts.pop(name, None)
            value = self.known[key] = None if text is None else decode(text, self.machines)
        return default if value is None else value

    def __getitem__(self, key: Key) -> Any:
        if (value := self.get(key)) is None:
            raise StoreError("Stored state is corrupt (a cell is missing).")
        return value

    def __setitem__(self, key: Key, value: Any) -> None:
        old = self.get(key)
        self.before.setdefault(key, old)
        self.size += (value is not None) - (old is not None)
        self.known[key] = value

    def __delitem__(self, key: Key) -> None:
        self[key] = None

    def __len__(self) -> int:
        return self.size

    def items(self) -> list[tuple[Key, Any]]:
        if not self.whole:
            self.texts, self.whole = self._read(None), True
            self._check_whole()
        for name, text in self.texts.items():
            if (key := decode(name, self.machines)) not in self.known:
                self.known[key] = decode(text, self.machines)
        self.texts = {}
        return [cell for cell in self.known.items() if cell[1] is not None]

    def clear(self) -> None:
        self.known, self.before, self.texts, self.size, self.whole, self.wipes = {}, {}, {}, 0, True, True

    def change(self) -> Change:
        """What this step has done. From here on the cells take it as committed."""
        cells: dict[str, str | None] = {}
        for key, old in self.before.items():
            value = self.known[key]
            if value != old:
                cells[encode(key)] = None if value is None else encode(value)
            if value is None and self.whole:
                del self.known[key]
        change = Change(self.scope, self.version, self.wipes, cells)
        if cells or self.wipes:
            self.version = f"{self.size}:{time.time():.0f}:{os.urandom(8).hex()}" if self.size else ""
            cells[VERSION] = self.version or None
        self.before, self.wipes = {}, False
        return change
