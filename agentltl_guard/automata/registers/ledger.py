"""The register for a limit that is more than a count: sums, distinct values, time windows, resets and refunds."""

from collections.abc import Hashable
from typing import Any, NamedTuple

from agentltl_guard.automata.cells import Cells
from agentltl_guard.automata.events import Event, Facts, keys_with, with_atoms
from agentltl_guard.automata.keys import Key, projected, shape_of
from agentltl_guard.automata.registers.base import Amount, Tokens, Usage, cell_in, minus, plus
from agentltl_guard.automata.registers.counter import Counter, Counting
from agentltl_guard.logic.core import CALL, END, possibly
from agentltl_guard.logic.measures import Exceeds
from agentltl_guard.values import number

# What a distinct count tells apart: a value's text, or for an unknown value the place where it came. None otherwise.
Item = str | tuple[int, int] | None


class Account(NamedTuple):
    """Its entries and its distinct values are filed under its serial, so that closing it is one write."""

    serial: int
    total: Amount
    head: int  # the position of the oldest entry in its time window
    tail: int


class Serials(NamedTuple):
    """A reset for all values closes every account at once, by raising the lowest serial that is open."""

    lowest_open: int
    next: int


class Entry(NamedTuple):
    """A part of a total that will leave the time window."""

    time: float
    amount: Amount
    item: Item


class Charge(NamedTuple):
    """What a running call has been booked for, so that it can be refunded."""

    key: Key
    serial: int
    position: int  # of its entry
    amount: Amount
    item: Item


class Room(NamedTuple):
    """A ledger's summary."""

    now: int | None
    after_reset: int | None


class Ledger(Counter):
    summary_is_exact = False

    def __init__(
        self, table: str, counting: Counting, limit: Exceeds, *, resets: int, endings: int, upheld: int
    ) -> None:
        """Of the `endings` of counted calls, all but the `upheld` ones refund their charge. Without any, none does."""
        super().__init__(table, counting)
        self.is_plain_limit = False
        self.sums = limit.sum is not None
        self.distinct = limit.distinct is not None
        self.window = limit.window
        self.timed = limit.window is not None
        self.reset_atoms = resets
        self._endings = possibly(endings)
        self._upheld = possibly(upheld)
        self._serials = (self.subtable("serials"),)
        self._entries = self.subtable("window")  # by serial and position
        self._uses = self.subtable("distinct")  # by serial and item: how often it is in the total
        self._resets = self.subtable("resets")  # by some of the variables: the lowest serial that is open for them
        self._reset_shapes = (self.subtable("reset-shapes"),)
        self._charges = self.subtable("charges")  # by running call

    def update(self, cells: Cells, event: Event, facts: Facts) -> Facts:
        if event.kind == END and self._upheld:
            self._refund(cells, event.call, facts)
        for key in keys_with(facts, self.reset_atoms):
            self._reset(cells, key)

        over = []
        charges = []
        for key in keys_with(facts, self.counted):
            charge, fits = self._charge(cells, event, key)
            charges.append(charge)
            if not fits:
                over.append(key[: self._key_length])
        if charges and event.kind == CALL and self._upheld:
            cells.put((self._charges, event.call), tuple(charges))
        return with_atoms(facts, over, self._exceeded)

    def _charge(self, cells: Cells, event: Event, key: Key) -> tuple[Charge, bool]:
        """Book one fact. Also returns whether it fits under the limit."""
        cell = self._account_of(key)
        amount, item = self._measured(key, event.call)
        before = self._current(cells, cell, event.time) or self._new_account(cells)
        charge = Charge(key, before.serial, before.tail, amount or 0, item)

        tail = before.tail
        if self.window:
            cells.put((self._entries, before.serial, tail), Entry(event.time, charge.amount, item))
            cells.schedule_sweep()
            tail += 1
        total = self._added(cells, before, charge.amount, item)
        cells.put(cell, Account(before.serial, total, before.head, tail))

        if amount is None:
            return charge, False
        if self.distinct and total == before.total:
            return charge, True  # a value that is in the total already takes no room
        if self._per_value:
            total = plus(total, self._also_counted(cells, cell, event.time))
        return charge, total <= self.limit

    def _measured(self, key: Key, call: int) -> tuple[Amount | None, Item]:
        """The amount of a fact, None if it cannot be judged, and its item."""
        if not (self.sums or self.distinct):
            return 1, None
        serial, text = key[-1]
        if self.distinct:
            return 1, (serial, call) if text is None else text
        amount = number(text)
        return None if amount is None or amount < 0 else amount, None

    def _new_account(self, cells: Cells) -> Account:
        serials = Serials(*cells.data.get(self._serials) or (0, 0))
        cells.put(self._serials, Serials(serials.lowest_open, serials.next + 1))
        return Account(serials.next, total=0, head=0, tail=0)

    def _open_account(self, cells: Cells, cell: Key) -> Account | None:
        stored = cells.data.get(cell)
        if stored is None:
            return None
        account = Account(*stored)
        lowest_open, _ = cells.data[self._serials]
        for shape in cells.data.get(self._reset_shapes, ()):
            lowest_open = max(lowest_open, cells.data.get(cell_in(self._resets, projected(cell, shape)), 0))
        return account if account.serial >= lowest_open else None

    def _current(self, cells: Cells, cell: Key, now: float) -> Account | None:
        """The open account, once what has left the time window is taken out of it."""
        account = stored = self._open_account(cells, cell)
        while account and self.window and account.head < account.tail:
            oldest = (self._entries, account.serial, account.head)
            entry = Entry(*cells.data[oldest])
            if now - entry.time <= self.window:
                break
            cells.put(oldest, None)
            total = self._taken_out(cells, account, entry.amount, entry.item)
            account = Account(account.serial, total, account.head + 1, account.tail)
        if account is not stored:
            cells.put(cell, account)
        return account

    def _total(self, cells: Cells, account: Key, now: float) -> Amount:
        current = self._current(cells, account, now)
        return current.total if current else 0

    def _added(self, cells: Cells, account: Account, amount: Amount, item: Item) -> Amount:
        """The account's total with one more charge. An item counts only once."""
        is_repeat = item is not None and self._change_uses(cells, account, item, +1) > 1
        return account.total if is_repeat else plus(account.total, amount)

    def _taken_out(self, cells: Cells, account: Account, amount: Amount, item: Item) -> Amount:
        remains = item is not None and self._change_uses(cells, account, item, -1) > 0
        return account.total if remains else minus(account.total, amount)

    def _change_uses(self, cells: Cells, account: Account, item: Item, change: int) -> int:
        cell = (self._uses, account.serial, item)
        uses = (cells.data.get(cell) or 0) + change
        cells.put(cell, uses or None)
        return uses

    def _refund(self, cells: Cells, call: int, facts: Facts) -> None:
        charges = cells.data.get((self._charges, call))
        if not charges:
            return
        cells.put((self._charges, call), None)
        for charge in map(Charge._make, charges):
            cell = self._account_of(charge.key)
            account = self._open_account(cells, cell)
            if facts.get(charge.key, 0) & self._upheld:
                continue
            if account is None or account.serial != charge.serial or charge.position < account.head:
                continue  # a reset or the time window has already taken it out
            if self.window:
                place = (self._entries, charge.serial, charge.position)
                cells.put(place, Entry(*cells.data[place])._replace(amount=0, item=None))
            cells.put(cell, account._replace(total=self._taken_out(cells, account, charge.amount, charge.item)))
            cells.schedule_sweep()

    def _reset(self, cells: Cells, key: Key) -> None:
        stored = cells.data.get(self._serials)
        if stored is None:
            return
        serials = Serials(*stored)
        key += self.anyone[len(key) :]  # a reset names no call, so it holds for all that are counted apart
        if key == self.anyone:
            cells.put(self._serials, serials._replace(lowest_open=serials.next))
        elif (account := self._account_of(key)) != self._shared:
            cells.put(account, None)
        else:  # the reset names only some of the variables
            cells.put(cell_in(self._resets, key), serials.next)
            shapes = cells.data.get(self._reset_shapes, ())
            if shape_of(key) not in shapes:
                cells.put(self._reset_shapes, (*shapes, shape_of(key)))
        cells.schedule_sweep()

    def sweep(self, cells: Cells, now: float) -> None:
        refundable = {Charge(*charge).serial for _, charges in cells.scan(self._charges) for charge in charges}
        live = set()
        for cell, _ in list(cells.scan(self.table)):
            account = self._current(cells, cell, now)
            if account and (account.total or account.serial in refundable):
                live.add(account.serial)
            else:
                cells.put(cell, None)
        cells.delete([cell for cell, _ in cells.scan(self._resets)])
        for table in (self._entries, self._uses):
            cells.delete([(table, serial, place) for (_, serial, place), _ in cells.scan(table) if serial not in live])

    def usage(self, cells: Cells, key: Key, now: float) -> Usage | None:
        if self.permits or self._identical:
            return None
        mark = len(cells.undo)
        usage = Usage(self._used(cells, key, now), self.limit, self._frees_at(cells, key, now))
        cells.revert(mark)  # reading a total moves its window on
        return usage

    def _frees_at(self, cells: Cells, key: Key, now: float) -> float | None:
        account = self._current(cells, self._account_of(projected(key, self.shape)), now)
        if account is None or self.window is None:
            return None
        entries = (Entry(*cells.data[self._entries, account.serial, at]) for at in range(account.head, account.tail))
        return next((entry.time + self.window for entry in entries if entry.amount), None)

    def limited_keys(self, facts: Facts) -> list[Key]:
        keys = super().limited_keys(facts)
        # A known value is no more distinct for being repeated.
        if self.distinct and all(text is not None for *_, (_, text) in keys):
            return []
        return keys

    def normalize(self, data: dict[Key, Any]) -> None:
        """Serial numbers make no difference, and nor do the charges of calls that will succeed."""
        account = self._open_account(Cells(data), self._shared)
        for cell in [cell for cell in data if cell[0] in (self.table, self._charges) or cell == self._serials]:
            del data[cell]
        if account is not None:
            data[self._serials] = Serials(lowest_open=0, next=1)
            data[self._shared] = Account(serial=0, total=min(account.total, self.limit + 1), head=0, tail=0)

    def summarize(self, cells: Cells, key: Key, now: float, tokens: Tokens, horizon: int) -> Any:
        # A sum has room for a smaller amount, a distinct count for a value already in it, a window after a wait.
        if self.sums or ((self.distinct or self.window or self._identical) and self.limit):
            return Room(None, None)
        room = super().summarize(cells, key, now, tokens, horizon)
        return Room(room, self._within_horizon(int(self.limit), horizon))

    def simulate(self, summary: Any, kind: int, token: Hashable, mask: int) -> tuple[Any, int]:
        room, after_reset = summary
        refunds = kind == END and mask & self._endings and not mask & self._upheld
        if mask & self.reset_atoms:
            room = after_reset
        elif refunds and room is not None:
            room = room + 1 if after_reset is None else min(room + 1, after_reset)
        room, mask = super().simulate(room, kind, token, mask)
        return Room(room, after_reset), mask

    def room(self, summary: Any) -> int | None:
        return Room(*summary).now

    def exhausted(self, summary: Any) -> Any:
        return Room(now=0, after_reset=1 if self.limit else 0)
