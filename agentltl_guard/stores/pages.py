"""How the cells of one scope are laid out in rows, so that damage to any row, or its loss, is noticed.

| Row        | Holds                                                                                     |
|------------|-------------------------------------------------------------------------------------------|
| (no name)  | the version: `v2:TIME:RANDOM`                                                             |
| `main`     | the counts, and the cells that nearly every step needs                                    |
| `0`, `1`…  | a page: the other cells whose name hashes to that number                                  |
| `["…"]`    | the text of one long cell, so that it is not written again whenever a neighbour changes   |

Every page exists, even when it is empty. So a cell that is not on its page was never written, rather than lost. Pages
are added one at a time as the scope grows, by linear hashing.
"""

import os
import time
from collections.abc import Iterator, Mapping
from itertools import islice
from typing import NamedTuple
from zlib import crc32

from agentltl_guard.stores.backend import VERSION, Backend, Change, Corrupt, Outdated

Page = dict[str, str]  # the text of each cell by its name, or for a long cell `@` and its checksum

MAIN = "main"
CELLS_PER_PAGE = 16
_LONG_TEXT = 1000
_FIRST_ROWS = [VERSION, MAIN, "0", "1", '["head"]']  # all of a short session, and a sign of one in format 1
_MAX_LIKELY_ROWS = 12
_COUNTS = "counts"  # a line of the main row


class Counts(NamedTuple):
    cells: int = 0
    pages: int = 0
    checksum: int = 0  # of all pages together, which shows an old copy of one


class Pages:
    """The texts of one scope's cells as of one version. Rows are read when they are first needed."""

    def __init__(self, backend: Backend | None, scope: str, rows: dict[str, str]) -> None:
        """`rows` have been read as `likely_rows` asks. Without a backend, the scope lives only here."""
        self._backend, self.scope = backend, scope
        self._rows = rows
        self._pages: dict[str, Page] = {}
        self.version = self._rows.get(VERSION, "")
        self.counts = Counts()
        if self._rows and not self.is_format_1:
            self.counts = Counts(*map(int, self.page(MAIN)[_COUNTS].split()))
            self._check_pages_together()

    @property
    def is_format_1(self) -> bool:
        return bool(self.version) and not str(self.version).startswith("v")

    def likely_rows(self) -> list[str]:
        """The rows to read along with the next version: those that every step needs, and the latest that any did."""
        return list(dict.fromkeys([*_FIRST_ROWS, *islice(reversed(self._rows), _MAX_LIKELY_ROWS)]))

    def get(self, name: str, is_main: bool) -> str | None:
        if not self.counts.cells:
            return None
        text = self.page(MAIN if is_main else _page_of(name, self.counts.pages)).get(name)
        return None if text is None else self._in_full(name, text)

    def items(self) -> Iterator[tuple[str, str]]:
        """Every cell's name and text."""
        if not self.counts.cells:
            return
        rows = [MAIN, *map(str, range(self.counts.pages))]
        if any(row not in self._rows for row in rows):
            self.read_rows(None)
        pages = [self.page(row) for row in rows]
        self._check_pages_together()
        for page in pages:
            yield from ((name, self._in_full(name, text)) for name, text in page.items() if name != _COUNTS)

    def read_rows(self, rows: list[str] | None) -> dict[str, str]:
        """Read more rows of this version. None asks for all."""
        assert self._backend is not None
        found = self._backend.read({self.scope: None if rows is None else [VERSION, *rows]})[self.scope]
        if found.get(VERSION, "") != self.version:
            raise Outdated
        self._rows |= found
        return found

    def accept(self, draft: "Draft") -> None:
        """The draft has been committed."""
        if draft.wipes:
            self._rows, self._pages = {}, {}
        for row, text in draft.rows.items():
            if text is None:
                self._rows.pop(row, None)
            else:
                self._rows[row] = text
        self._pages |= draft.pages
        self.version, self.counts = self._rows.get(VERSION, ""), draft.counts

    def undoing(self, draft: "Draft") -> Change:
        """The change that takes a draft back, if it was committed and nothing has been written since."""
        rows = {row: self._rows.get(row) for row in draft.rows}
        return Change(self.scope, draft.rows.get(VERSION) or self.version, rows)

    def row(self, row: str) -> str:
        if row not in self._rows:
            self.read_rows([row])
        text = self._rows.get(row)
        if not isinstance(text, str):
            raise Corrupt("a row is missing")
        return text

    def page(self, row: str) -> Page:
        if row not in self._pages:
            checksum, *lines = self.row(row).split("\n")
            if checksum != str(_checksum(self.scope, self.version if row == MAIN else row, *lines)):
                raise Corrupt("a row does not match its checksum")
            self._pages[row] = dict(line.split("\t") for line in lines)
        return self._pages[row]

    def _in_full(self, name: str, text: str) -> str:
        if not text.startswith("@"):
            return text
        if text != _reference(full_text := self.row(name)):
            raise Corrupt("a row does not match its checksum")
        return full_text

    def _check_pages_together(self) -> None:
        checksum = 0
        for row in map(str, range(self.counts.pages)):
            if row not in self._rows:
                return
            checksum ^= _checksum(self.row(row))
        if checksum != self.counts.checksum:
            raise Corrupt("its rows do not belong together")


class Draft:
    """The rows that one step writes. `Pages` stays as it is until they have been committed."""

    def __init__(self, base: Pages, wipes: bool) -> None:
        self._base, self.wipes = base, wipes
        self._old_counts = self.counts = Counts() if wipes else base.counts
        self.pages: dict[str, Page] = {}
        self.rows: dict[str, str | None] = {}

    def put(self, name: str, text: str | None, is_main: bool) -> None:
        """None deletes the cell."""
        if text == (None if self.wipes else self._base.get(name, is_main)):
            return
        if not self.counts.pages:
            self.pages = {MAIN: {}, "0": {}}
            self.counts = Counts(pages=1)
        page = self._page(MAIN if is_main else _page_of(name, self.counts.pages))
        old = page.pop(name, None)
        if old is not None and old.startswith("@"):
            self.rows[name] = None
        if text is not None and len(text) > _LONG_TEXT:
            self.rows[name], page[name] = text, _reference(text)
        elif text is not None:
            page[name] = text
        if (old is None) != (text is None):
            self.counts = self.counts._replace(cells=self.counts.cells + (1 if old is None else -1))
        if self.counts.cells > CELLS_PER_PAGE * self.counts.pages:
            self._add_page()

    def change(self) -> Change:
        """Finish the draft. A scope that has no cells left is deleted."""
        if self.pages and not self.counts.cells:
            self.wipes, self.pages, self.rows, self.counts = True, {}, {}, Counts()
        elif self.pages:
            self._write_pages()
        return Change(self._base.scope, self._base.version, self.rows, self.wipes)

    def _page(self, row: str) -> Page:
        if row not in self.pages:
            self.pages[row] = self._base.page(row).copy()
        return self.pages[row]

    def _add_page(self) -> None:
        """The new page takes about half of the cells of one other."""
        pages = self.counts.pages + 1
        new_row = str(pages - 1)
        source = self._page(str(pages - 1 - _next_power_of_two(pages) // 2))
        moving = [name for name in source if _page_of(name, pages) == new_row]
        self.pages[new_row] = {name: source.pop(name) for name in moving}
        self.counts = self.counts._replace(pages=pages)

    def _write_pages(self) -> None:
        main = self._page(MAIN)
        for row, page in self.pages.items():
            if row != MAIN:
                self.rows[row] = text = self._as_row(page, row)
                replaced = _checksum(self._base.row(row)) if int(row) < self._old_counts.pages else 0
                self.counts = self.counts._replace(checksum=self.counts.checksum ^ replaced ^ _checksum(text))
        main[_COUNTS] = " ".join(map(str, self.counts))
        self.rows[VERSION] = version = f"v2:{time.time():.3f}:{os.urandom(8).hex()}"
        self.rows[MAIN] = self._as_row(main, version)

    def _as_row(self, page: Mapping[str, str], place: str) -> str:
        """The checksum covers the row's place too, so that a sound row in the wrong place is noticed."""
        lines = list(map("\t".join, page.items()))
        return "\n".join([str(_checksum(self._base.scope, place, *lines)), *lines])


def written_at(version: str) -> float:
    """When a scope with this version was last written, in seconds since 1970."""
    try:
        _, seconds, _ = version.split(":")
        return float(seconds)
    except (ValueError, TypeError):
        raise Corrupt("its version cannot be read") from None


def _page_of(name: str, pages: int) -> str:
    slots = _next_power_of_two(pages)
    number = crc32(name.encode()) % slots
    return str(number if number < pages else number - slots // 2)


def _next_power_of_two(number: int) -> int:
    return 1 << (number - 1).bit_length()


def _checksum(*texts: str) -> int:
    return crc32("\n".join(texts).encode())


def _reference(long_text: str) -> str:
    return f"@{_checksum(long_text)}"
