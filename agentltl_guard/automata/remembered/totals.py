"""A total for each key. While some part of it is uncertain, it is known only to lie between two bounds."""

from typing import Any, NamedTuple

from agentltl_guard.automata.cells import Cells
from agentltl_guard.automata.keys import Key
from agentltl_guard.automata.registers.base import Amount, minus, plus
from agentltl_guard.automata.remembered.shelf import Shelf
from agentltl_guard.expressions import Interval
from agentltl_guard.logic.memory import Entry


class Part(NamedTuple):
    time: float
    amount: Amount | None  # None if it is unknown
    certain: bool  # otherwise it may count or not

    @property
    def bounds(self) -> Interval:
        amount = self.amount or 0
        return Interval(amount, amount) if self.certain else Interval(min(amount, 0), max(amount, 0))


class Total(NamedTuple):
    serial: int
    low: Amount = 0
    high: Amount = 0
    unknown_parts: int = 0
    certain_parts: int = 0
    parts: int = 0
    head: int = 0  # the position of the oldest part that has not expired
    tail: int = 0

    def changed(self, part: Part, sign: int) -> "Total":
        """With the part added, or with -1 taken out."""
        change = plus if sign > 0 else minus
        low, high = part.bounds
        return Total(
            self.serial,
            change(self.low, low),
            change(self.high, high),
            self.unknown_parts + sign * (part.amount is None),
            self.certain_parts + sign * part.certain,
            self.parts + sign,
            self.head,
            self.tail,
        )


class Reservation(NamedTuple):
    """A part that a running call has added, and that its ending will settle."""

    source: int
    key: str | None
    serial: int
    position: int
    part: Part


class Totals(Shelf):
    def __init__(self, name: str, lifetimes: list[float | None], keyed: bool) -> None:
        super().__init__(name, lifetimes)
        self._keyed = keyed
        self._parts = f"{name}/parts"  # by serial and position: the parts that will expire
        self._reservations = f"{name}/reservations"  # by running call

    def add(self, cells: Cells, source: int, entry: Entry, now: float, certain: bool) -> None:
        self._add(cells, source, entry.key, Part(now, entry.value, certain and self._says_whose(entry.key)))

    def _says_whose(self, key: str | None) -> bool:
        """A part whose key is unknown may belong to any key's total."""
        return key is not None or not self._keyed

    def _add(self, cells: Cells, source: int, key: str | None, part: Part) -> Reservation:
        cell = (self.name, source, key)
        total = self._current(cells, cell, part.time) or Total(self._new_serial(cells))
        if self.lifetimes[source] is not None:
            cells.put((self._parts, total.serial, total.tail), part)
            cells.schedule_sweep()
        cells.put(cell, total.changed(part, +1)._replace(tail=total.tail + 1))
        return Reservation(source, key, total.serial, total.tail, part)

    def reserve(self, cells: Cells, call: int, source: int, entry: Entry, now: float) -> None:
        """Add a part that may count, for a call that begins."""
        reservation = self._add(cells, source, entry.key, Part(now, entry.value, certain=False))
        cells.put((self._reservations, call), (*cells.data.get((self._reservations, call), ()), reservation))

    def settle(self, cells: Cells, call: int, counts: list[bool | None]) -> None:
        """`counts` says for each source whether the call that has ended counts. None: it still may."""
        reservations = cells.data.get((self._reservations, call))
        if reservations is None:
            return
        cells.put((self._reservations, call), None)
        for source, key, serial, position, reserved in reservations:
            cell = (self.name, source, key)
            stored = self._valid(cells, cell)
            total = Total(*stored) if stored else None
            if counts[source] is None or total is None or total.serial != serial or position < total.head:
                continue
            part = Part(*reserved)
            total = total.changed(part, -1)
            settled = part._replace(certain=self._says_whose(key)) if counts[source] else None
            cells.put(cell, total if settled is None else total.changed(settled, +1))
            if self.lifetimes[source] is not None:
                cells.put((self._parts, serial, position), settled)

    def _current(self, cells: Cells, cell: Key, now: float) -> Total | None:
        """The total, once the parts that have expired are taken out of it."""
        stored = self._valid(cells, cell)
        if stored is None:
            return None
        _, source, _ = cell
        total = before = Total(*stored)
        while self.lifetimes[source] is not None and total.head < total.tail:
            oldest = (self._parts, total.serial, total.head)
            if (stored_part := cells.data.get(oldest)) is not None:  # that of a call which failed is gone
                part = Part(*stored_part)
                if not self._has_expired(source, part.time, now):
                    break
                total = total.changed(part, -1)
                cells.put(oldest, None)
            total = total._replace(head=total.head + 1)
        if total is not before:
            cells.put(cell, total)
        return total

    def _totals(self, cells: Cells, key: str | None, now: float) -> list[Total]:
        """Those of all sources, with the parts whose key is unknown."""
        own = self._cells_for(key)
        totals = (self._current(cells, cell, now) for cell in (own if key is None else own + self._cells_for(None)))
        return [total for total in totals if total is not None]

    def value(self, cells: Cells, key: str | None, now: float) -> Any:
        low: Amount = 0
        high: Amount = 0
        for total in self._totals(cells, key, now):
            if total.unknown_parts:
                return None
            low = plus(low, total.low)
            high = plus(high, total.high)
        return low if low == high else Interval(low, high)

    def has(self, cells: Cells, key: str, now: float) -> bool | None:
        totals = self._totals(cells, key, now)
        if any(total.certain_parts for total in totals):
            return True
        return None if any(total.parts for total in totals) else False

    def sweep(self, cells: Cells, now: float) -> None:
        for cell in [cell for cell, _ in cells.scan(self.name)]:
            total = self._current(cells, cell, now)
            if total is not None and not total.parts:
                cells.put(cell, None)
        self._delete_orphans(cells, self._parts)
