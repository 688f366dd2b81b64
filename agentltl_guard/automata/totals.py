"""Registers for limits: a count, or a ledger for sums, distinct values, windows, resets and refunds."""

from collections.abc import Hashable
from decimal import Decimal
from typing import Any

from agentltl_guard.automata.cells import Cells, Event, Facts, Key, covers, projected
from agentltl_guard.automata.registers import Register, Shape
from agentltl_guard.logic.core import CALL, END
from agentltl_guard.logic.gauges import Exceeds
from agentltl_guard.logic.values import EXACT, number

Amount = int | Decimal


class Counter(Register):
    """Counts for each value. A call whose value is unknown is booked under `anyone`, and counts against all."""

    def __init__(self, table: str, gauge: Exceeds, bit: int, counted: int, anyone: Key, shape: Shape) -> None:
        """`counted` has the atoms' certain bits where the total permits, and their possible bits where it restricts."""
        super().__init__(table)
        self.limit, self.bit, self.counted = gauge.limit, bit, counted
        self.anyone, self.shape = anyone, shape
        self.per_value = sum(shape) > sum(value is not None for value in anyone)
        self.permits = False
        self._shared = self._cell(anyone)

    def update(self, cells: Cells, event: Event, facts: Facts) -> Facts:
        over = []
        for key, mask in facts.items():
            if mask & self.counted:
                cell = self._account(key) if self.per_value else self._shared
                count = (cells.data.get(cell) or 0) + 1
                cells.put(cell, count)
                if (count + self._others(cells, cell, event[2]) if self.per_value else count) > self.limit:
                    over.append(key)
        return facts | {key: facts[key] | 3 * self.bit for key in over} if over else facts

    def _account(self, key: Key) -> Key:
        unknown = None in key and any(value is None and bound for value, bound in zip(key, self.shape, strict=False))
        return self._shared if unknown else (self.table, *key[1 : len(self.shape)])

    def _total(self, cells: Cells, cell: Key, now: float) -> Amount:
        return cells.data.get(cell) or 0

    def _others(self, cells: Cells, cell: Key, now: float) -> Amount:
        if cell != self._shared:
            return self._total(cells, self._shared, now)
        accounts = [] if self.permits else [key for key, _ in cells.scan(self.table) if key != cell]
        return max((self._total(cells, key, now) for key in accounts), default=0)

    def sketch(self, cells: Cells, key: Key, now: float, tokens: dict[int, Hashable], horizon: int) -> Any:
        """How many more events fit under the limit. None: more than a search would ever use."""
        cell = self._account(projected(key, self.shape))
        used = self._total(cells, cell, now) + (0 if cell == self._shared else self._total(cells, self._shared, now))
        return self._clipped(int(self.limit - used), horizon)

    def _clipped(self, room: int, horizon: int) -> int | None:
        return max(0, room) if room <= horizon else horizon + 1 if self.permits else None

    def imagine(self, sketch: Any, kind: int, token: Hashable, mask: int) -> tuple[Any, int]:
        if sketch is None or not mask & self.counted:
            return sketch, mask
        return (sketch - 1, mask) if sketch else (0, mask | 3 * self.bit)


class Ledger(Counter):
    """An account is (serial, total, head, tail). Its window entries and distinct values are filed under the serial,
    so a reset only has to raise the lowest valid serial."""

    def __init__(self, table: str, gauge: Exceeds, *counter: Any, reset: int, endings: int, upheld: int) -> None:
        """Of the `endings` of counted calls, a charge stands after those `upheld`. With none given, always."""
        super().__init__(table, gauge, *counter)
        self.sums, self.distinct, self.window = gauge.sum is not None, gauge.distinct is not None, gauge.window
        self.reset, self.endings, self.upheld = reset, endings << 1, upheld << 1
        self._serials = (table + "#",)

    def update(self, cells: Cells, event: Event, facts: Facts) -> Facts:
        kind, call, now, _ = event
        if kind == END and self.upheld:
            self._refund(cells, call, facts, now)
        over, charges = {}, []
        for key, mask in facts.items():
            if mask & self.reset:
                self._reset(cells, key)
        for key, mask in facts.items():
            if mask & self.counted:
                cell = self._account(key)
                amount, item = self._measure(key[-1], call)
                before = self._total(cells, cell, now)
                charges.append((key, *self._charge(cells, cell, amount or 0, item, now)))
                after = self._total(cells, cell, now)
                total = _plus(after, self._others(cells, cell, now)) if self.per_value else after
                if amount is None or (total > self.limit and (after > before or not self.distinct)):
                    over[key[: len(self.shape)]] = facts.get(key[: len(self.shape)], 0) | 3 * self.bit
        if charges and kind == CALL and self.upheld:
            cells.put((self.table + "r", call), tuple(charges))
        return facts | over if over else facts

    def _measure(self, measure: Any, call: int) -> tuple[Amount | None, str | None]:
        """The amount, None if it cannot be judged, and the distinct value."""
        if not (self.sums or self.distinct):
            return 1, None
        value = measure.lstrip("0123456789")
        if self.distinct:
            return 1, f"{measure}{call}" if value == "?" else value
        amount = number(value[1:])
        return None if amount is None or amount < 0 else amount, None

    def _open(self, cells: Cells, cell: Key) -> tuple[int, Amount, int, int] | None:
        account: tuple[int, Amount, int, int] | None = cells.data.get(cell)
        return account if account and account[0] >= cells.data[self._serials][0] else None

    def _total(self, cells: Cells, cell: Key, now: float) -> Amount:
        account = self._open(cells, cell)
        if account is None:
            return 0
        serial, total, head, tail = account
        while head < tail and now - (entry := cells.data[self.table + "w", serial, head])[0] > self.window:
            total = _plus(total, self._book(cells, serial, entry[1], entry[2], -1))
            cells.put((self.table + "w", serial, head), None)
            head += 1
        if head != account[2]:
            cells.put(cell, (serial, total, head, tail))
        return total

    def _book(self, cells: Cells, serial: int, amount: Amount, item: str | None, sign: int) -> Amount:
        """By how much a charge, or taking it back, changes the total."""
        if item is None:
            return amount * sign if isinstance(amount, int) else EXACT.multiply(amount, sign)
        uses = cells.data.get((self.table + "d", serial, item)) or 0
        cells.put((self.table + "d", serial, item), uses + sign or None)
        return sign if 0 in (uses, uses + sign) else 0

    def _charge(self, cells: Cells, cell: Key, amount: Amount, item: str | None, now: float) -> tuple[Any, ...]:
        account = self._open(cells, cell)
        if account is None:
            lowest, serial = cells.data.get(self._serials) or (0, 0)
            cells.put(self._serials, (lowest, serial + 1))
            account = (serial, 0, 0, 0)
        serial, total, head, tail = account
        if self.window:
            cells.put((self.table + "w", serial, tail), (now, amount, item))
            cells.litter()
        total = _plus(total, self._book(cells, serial, amount, item, 1))
        cells.put(cell, (serial, total, head, tail + bool(self.window)))
        return serial, tail, amount, item

    def _refund(self, cells: Cells, call: int, facts: Facts, now: float) -> None:
        charges = cells.data.get((self.table + "r", call))
        for key, serial, index, amount, item in charges or ():
            cell = self._account(key)
            account = self._open(cells, cell)
            if facts.get(key, 0) & self.upheld or not account or account[0] != serial or index < account[2]:
                continue
            if self.window:
                cells.put((self.table + "w", serial, index), (cells.data[self.table + "w", serial, index][0], 0, None))
            cells.put(cell, (serial, _plus(account[1], self._book(cells, serial, amount, item, -1)), *account[2:]))
            cells.litter()
        if charges:
            cells.put((self.table + "r", call), None)

    def _reset(self, cells: Cells, key: Key) -> None:
        serials = cells.data.get(self._serials)
        if serials is None:
            return
        if key == self.anyone:
            cells.put(self._serials, (serials[1], serials[1]))
        elif (cell := self._account(key)) != self._shared:
            cells.put(cell, None)
        else:
            for cell in [cell for cell, _ in cells.scan(self.table) if covers(key, cell)]:
                cells.put(cell, None)
        cells.litter()

    def sweep(self, cells: Cells, now: float) -> None:
        charged = {charge[1] for _, charges in cells.scan(self.table + "r") for charge in charges}
        live = set()
        for cell, account in list(cells.scan(self.table)):
            if self._total(cells, cell, now) or account[0] in charged:
                live.add(account[0])
            else:
                cells.put(cell, None)
        for cell in [cell for suffix in "wd" for cell, _ in cells.scan(self.table + suffix) if cell[1] not in live]:
            cells.put(cell, None)

    def sketch(self, cells: Cells, key: Key, now: float, tokens: dict[int, Hashable], horizon: int) -> Any:
        # A sum has room for a smaller amount, a distinct count for a value already seen, a window after a wait.
        if self.sums or ((self.distinct or self.window) and self.limit):
            return None, None
        return super().sketch(cells, key, now, tokens, horizon), self._clipped(int(self.limit), horizon)

    def imagine(self, sketch: Any, kind: int, token: Hashable, mask: int) -> tuple[Any, int]:
        room, full = sketch
        if mask & self.reset:
            room = full
        elif room is not None and kind == END and mask & self.endings and not mask & self.upheld:
            room = room + 1 if full is None else min(room + 1, full)
        room, mask = super().imagine(room, kind, token, mask)
        return (room, full), mask


def _plus(one: Amount, other: Amount) -> Amount:
    return one + other if isinstance(one, int) and isinstance(other, int) else EXACT.add(one, other)
