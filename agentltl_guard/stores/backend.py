"""What a database must do for a store: keep rows of text in scopes, and change them only if they are as last read."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from typing import NamedTuple

from agentltl_guard.errors import StoreError

FORMAT = 2
VERSION = ""  # the name of the row that changes with every write to its scope
TIMEOUT = 10  # seconds to wait for a busy or silent database

Wanted = Mapping[str, Sequence[str] | None]  # the names of rows by scope; None asks for every row
Found = Mapping[str, dict[str, str]]  # by scope, those of the rows that exist


class Change(NamedTuple):
    """What one step does to one scope. With no rows to write, the version is only checked."""

    scope: str
    expected_version: str  # empty if the scope did not exist
    rows: dict[str, str | None]  # None deletes the row
    wipes: bool = False  # whether all earlier rows are deleted first

    @property
    def writes(self) -> bool:
        return self.wipes or bool(self.rows)


class Outdated(StoreError):
    """Another worker got there first, so the step has to run again."""


class Corrupt(StoreError):
    """What was read is not what was written. Its argument is the cause."""

    def __str__(self) -> str:
        return f"Stored state is corrupt: {self.args[0]}."


class Unconfirmed(StoreError):
    """A commit was sent and no answer came, so it may or may not have been made."""


class Backend(ABC):
    """Every method raises StoreError when it fails."""

    @abstractmethod
    def read(self, wanted: Wanted) -> Found:
        """All at one instant."""

    @abstractmethod
    def commit(self, changes: Sequence[Change]) -> None:
        """Make all the changes durably, or none. Raises Outdated if a version is not as expected."""

    @abstractmethod
    def reserved(self, wanted: Wanted, seconds: float) -> AbstractContextManager[Found]:
        """Read, and keep other writers out of those scopes for a step of about this length. May raise Outdated."""

    @abstractmethod
    def versions(self) -> dict[str, str]:
        """The version of every scope."""


def check_format(found: object, what: str) -> None:
    """Raises StoreError unless this release can read that version of the format."""
    text = str(found)[:9]
    if text.isdecimal() and 1 <= int(text) <= FORMAT:
        return
    is_newer = text.isdecimal() and int(text) > FORMAT
    advice = "Upgrade agentltl-guard." if is_newer else "It was not written by agentltl-guard, or is corrupt."
    raise StoreError(f"{what} has format version {text!r}, and this release reads 1 to {FORMAT}. {advice}")
