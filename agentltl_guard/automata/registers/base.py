"""What every register can be asked. Nothing outside this folder needs to know which kind it has."""

from collections.abc import Hashable, Mapping
from decimal import Decimal
from itertools import product
from typing import Any, NamedTuple

from agentltl_guard.automata.cells import SEES_ALL_CHANGED, Cells
from agentltl_guard.automata.events import Event, Facts, mask_for
from agentltl_guard.automata.keys import Key
from agentltl_guard.values import EXACT

Amount = int | Decimal
Tokens = Mapping[int, Hashable]  # what a search calls each running call, by the call's number


class Usage(NamedTuple):
    """How much of a limit is taken."""

    used: Amount
    limit: Amount
    frees_at: float | None = None  # when the oldest part leaves the time window


class Host(NamedTuple):
    """The machine that a register belongs to."""

    name: str
    width: int  # of the part of a key that names a slice
    asking: int  # at an event with one of these bits, its automaton may read a time window
    sees_all_at_first: bool
    keys_are_alike: bool  # no key of its facts has entries past that width

    def sees_all_events(self, cells: Cells) -> bool:
        """Whether it is in a state that could react to an event that matches none of its atoms."""
        return self.sees_all_at_first != (self.name in cells.data.get(SEES_ALL_CHANGED, ()))

    def mask_for(self, facts: Facts, key: Key) -> int:
        """All that holds for one slice. Among many facts, it is quicker to look up each key that could cover it."""
        if not self.keys_are_alike or len(facts) <= 2 ** len(key):
            return mask_for(facts, key)
        name, *values = key
        mask = 0
        for general in product([name], *((value, None) for value in values)):
            mask |= facts.get(general, 0)
        return mask


class Register:
    host: Host  # set by the machine, once its automaton is built
    timed = False  # it reads the clock
    needs_ticks = False  # time alone can make its atom hold
    needs_all_events = False  # an event that matches no atom matters to it
    permits = False  # it is a total that the rule wants to see reached
    is_plain_limit = False  # it is a count that only restricts, and never goes down
    summary_is_exact = True  # a search that simulates it finds neither more nor fewer runs than there are
    sought_bits = 0  # the events whose values it must go through, if it is asked without them
    makes_cost_grow = False
    reset_atoms = 0  # the atoms that hand a limit back

    def __init__(self, table: str) -> None:
        self.table = table

    def subtable(self, name: str) -> str:
        return f"{self.table}/{name}"

    def update(self, cells: Cells, event: Event, facts: Facts) -> Facts:
        """Take in an event, and return its facts with this register's atoms added."""
        raise NotImplementedError

    def is_due(self, cells: Cells, now: float) -> bool:
        """Whether a tick could make its atom hold, or start its clock."""
        return False

    def sweep(self, cells: Cells, now: float) -> None:
        """Delete the cells that no longer matter."""

    def expire_permits(self, cells: Cells) -> None:
        """Treat whatever permits only for a time as too old."""

    def normalize(self, data: dict[Key, Any]) -> None:
        """Rewrite the cells so that histories which no later success can tell apart become equal."""

    def usage(self, cells: Cells, key: Key, now: float) -> Usage | None:
        """For a limit, what is booked for the values of this key."""
        return None

    def limited_keys(self, facts: Facts) -> list[Key]:
        """The values for which an event would pass a limit if it were repeated without end."""
        return []

    # A search does not work on cells, but on a small summary of each register.

    def summarize(self, cells: Cells, key: Key, now: float, tokens: Tokens, horizon: int) -> Any:
        """What a search needs to know for the values of one key. It may allow too much, and never too little."""
        return None

    def simulate(self, summary: Any, kind: int, token: Hashable, mask: int) -> tuple[Any, int]:
        """`update` on a summary. Returns the next summary, and the mask with this register's atoms added."""
        return summary, mask

    def room(self, summary: Any) -> int | None:
        """How many more events fit under a limit. None is more than a search would use."""
        return None

    def exhausted(self, summary: Any) -> Any:
        """The summary when a call has just found no room, although some other call might have."""
        return summary


def plus(one: Amount, other: Amount) -> Amount:
    return one + other if isinstance(one, int) and isinstance(other, int) else EXACT.add(one, other)


def minus(one: Amount, other: Amount) -> Amount:
    return one - other if isinstance(one, int) and isinstance(other, int) else EXACT.subtract(one, other)


def cell_in(table: str, key: Key) -> Key:
    """The cell of a table for the values of a key."""
    return (table, *key[1:])
