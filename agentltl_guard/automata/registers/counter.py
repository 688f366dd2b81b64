"""The register for a plain count, and what it shares with a ledger: one account for each value."""

from collections.abc import Hashable
from typing import Any, NamedTuple

from agentltl_guard.automata.cells import Cells
from agentltl_guard.automata.events import Event, Facts, keys_with, with_atoms
from agentltl_guard.automata.keys import Key, Shape, projected
from agentltl_guard.automata.registers.base import Amount, Register, Tokens, Usage, cell_in, plus
from agentltl_guard.logic.core import certainly, possibly


class Counting(NamedTuple):
    """What a total counts, and for whom."""

    atom: int  # holds when an event takes the total past the limit
    limit: Amount
    counted: int  # the atoms that count
    permits: bool  # the rule wants the total to be reached, so only what is certain counts
    anyone: Key  # the key that binds no variable
    shape: Shape  # the variables that say whose account an event is booked to
    identical: bool  # each call's digest, which follows its variables in a key, says so too


class Counter(Register):
    """An event whose value is unknown is booked to the shared account, which counts against every value."""

    def __init__(self, table: str, counting: Counting) -> None:
        super().__init__(table)
        self.limit = counting.limit
        self.permits = counting.permits
        self.is_plain_limit = not (counting.permits or counting.identical)
        if counting.identical:
            self.summary_is_exact = False
        self.counted = counting.counted if counting.permits else possibly(counting.counted)
        self._identical = counting.identical
        self._key_length = len(counting.shape)
        self.anyone = (*counting.anyone, None) if counting.identical else counting.anyone
        self.shape = (*counting.shape, True) if counting.identical else counting.shape
        self._exceeded = certainly(counting.atom)
        self._per_value = sum(self.shape) > sum(value is not None for value in self.anyone)
        self._shared = cell_in(table, self.anyone)

    def update(self, cells: Cells, event: Event, facts: Facts) -> Facts:
        over = []
        for key, mask in facts.items():
            if mask & self.counted:
                account = self._account_of(key) if self._per_value else self._shared
                count = (cells.data.get(account) or 0) + 1
                cells.put(account, count)
                if self._per_value:
                    count += self._also_counted(cells, account, event.time)
                if count > self.limit:
                    over.append(key[: self._key_length])
        return with_atoms(facts, over, self._exceeded) if over else facts

    def _account_of(self, key: Key) -> Key:
        if None in key and any(value is None and bound for value, bound in zip(key, self.shape, strict=False)):
            return self._shared
        return (self.table, *key[1 : len(self.shape)])

    def _total(self, cells: Cells, account: Key, now: float) -> Amount:
        return cells.data.get(account) or 0

    def _also_counted(self, cells: Cells, account: Key, now: float) -> Amount:
        """What other accounts may add to this one, because some value was unknown."""
        if account != self._shared:
            return self._total(cells, self._shared, now)
        if self.permits:
            return 0
        others = [other for other, _ in cells.scan(self.table) if other != account]
        return max((self._total(cells, other, now) for other in others), default=0)

    def _used(self, cells: Cells, key: Key, now: float) -> Amount:
        account = self._account_of(projected(key, self.shape))
        used = self._total(cells, account, now)
        return used if account == self._shared else plus(used, self._total(cells, self._shared, now))

    def usage(self, cells: Cells, key: Key, now: float) -> Usage | None:
        return None if self.permits or self._identical else Usage(self._used(cells, key, now), self.limit)

    def limited_keys(self, facts: Facts) -> list[Key]:
        return [] if self.permits else keys_with(facts, self.counted)

    def normalize(self, data: dict[Key, Any]) -> None:
        """All totals past the limit are alike."""
        if self._shared in data:
            data[self._shared] = min(data[self._shared], self.limit + 1)

    def summarize(self, cells: Cells, key: Key, now: float, tokens: Tokens, horizon: int) -> Any:
        """The room under the limit. Calls that differ never use it up."""
        if self._identical and self.limit:
            return None
        return self._within_horizon(int(self.limit - self._used(cells, key, now)), horizon)

    def _within_horizon(self, room: int, horizon: int) -> int | None:
        """A limit with room beyond the horizon counts as none, and a total to reach as just beyond it."""
        if room <= horizon:
            return max(0, room)
        return horizon + 1 if self.permits else None

    def simulate(self, summary: Any, kind: int, token: Hashable, mask: int) -> tuple[Any, int]:
        if summary is None or not mask & self.counted:
            return summary, mask
        if summary == 0:
            return 0, mask | self._exceeded
        return summary - 1, mask

    def room(self, summary: Any) -> int | None:
        return None if summary is None else int(summary)

    def exhausted(self, summary: Any) -> Any:
        return 0 if self._identical else summary
