"""What a store must do: keep the cells of each scope as text, and change them only if they are as last read."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import NamedTuple

VERSION = ""  # the cell that changes with every write: "<number of cells>:<time>:<random>"
SMALL = 64  # a scope of at most this many cells is read whole
TIMEOUT = 10  # seconds to wait for a busy or silent store
CANNOT_DECIDE = "The guard cannot decide."  # starts the reason of a refusal that a failing store caused


class Change(NamedTuple):
    scope: str
    expected: str  # its version; empty if it did not exist
    wipes: bool
    cells: dict[str, str | None]  # None deletes. With no cells, the version is only checked


class Backend(ABC):
    """Every method raises StoreError when it fails."""

    @abstractmethod
    def read(self, scope: str, keys: Sequence[str] | None) -> dict[str, str]:
        """At one instant: the version and these cells. All cells if `keys` is None or the scope is small."""

    @abstractmethod
    def commit(self, changes: Sequence[Change]) -> bool:
        """All of them, durably, or none if a version is not as expected."""

    @abstractmethod
    def contending(self, losses: int) -> AbstractContextManager[object]:
        """Around a step that has lost this many races against other writers."""

    @abstractmethod
    def versions(self) -> dict[str, str]:
        """Of every scope."""
