"""Lists that are spread over cells, so that adding or removing a member costs the same however long they are."""

from collections.abc import Hashable, Iterator
from typing import Any

from agentltl_guard.automata.cells import Cells


class Lists:
    """Doubly linked lists, each with a name. A member is in at most one of them."""

    def __init__(self, table: str) -> None:
        self._newest = table  # by name: the list's newest member
        self._links = f"{table}/links"  # by member: the next older one and the next newer one

    def members(self, cells: Cells, name: Hashable) -> Iterator[Any]:
        """Newest first. The member that was just given may be removed meanwhile."""
        member = cells.data.get((self._newest, name))
        while member is not None:
            older, _ = cells.data[self._links, member]
            yield member
            member = older

    def add(self, cells: Cells, name: Hashable, member: Hashable) -> None:
        older = cells.data.get((self._newest, name))
        cells.put((self._newest, name), member)
        cells.put((self._links, member), (older, None))
        if older is not None:
            still_older, _ = cells.data[self._links, older]
            cells.put((self._links, older), (still_older, member))

    def remove(self, cells: Cells, name: Hashable, member: Hashable) -> None:
        older, newer = cells.data[self._links, member]
        cells.put((self._links, member), None)
        if older is not None:
            still_older, _ = cells.data[self._links, older]
            cells.put((self._links, older), (still_older, newer))
        if newer is None:
            cells.put((self._newest, name), older)
        else:
            _, still_newer = cells.data[self._links, newer]
            cells.put((self._links, newer), (older, still_newer))
