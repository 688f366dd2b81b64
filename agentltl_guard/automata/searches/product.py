"""The product automaton of some slices: they run side by side, and an event must suit them all."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import accumulate
from typing import NamedTuple

from agentltl_guard.automata.events import UNKNOWN_OUTCOME
from agentltl_guard.automata.searches.alphabet import Alphabet, PossibleEvent
from agentltl_guard.automata.searches.rule_slices import HORIZON, RuleSlice, SliceState, advance, followed_atoms
from agentltl_guard.errors import LimitError
from agentltl_guard.logic.core import CALL, END, STATE

# So many alike calls are told apart while they run. The last stands for any number more, which may allow too much
# but never too little.
_COPIES = 3
_COUNTED_COPIES = HORIZON + 2  # where a rule counts their endings, and so each must be a call of its own


class RunningCall(NamedTuple):
    mask: int  # with which it began
    outcomes: int  # that it may have
    number: int  # negative if it began before the search; otherwise which copy it is

    @property
    def is_new(self) -> bool:
        return self.number >= 0

    @property
    def token(self) -> Hashable:
        """Its name in the registers' summaries."""
        return self if self.is_new else self.number


class ProductState(NamedTuple):
    slices: tuple[SliceState, ...]
    running: frozenset[RunningCall]

    @property
    def debt(self) -> int:
        return sum([each.state.owing for each in self.slices])

    @property
    def is_paid(self) -> bool:
        return not self.debt

    @property
    def is_complete(self) -> bool:
        return not self.running and self.is_paid

    @property
    def new_calls(self) -> list[RunningCall]:
        return [call for call in self.running if call.is_new]


class Move(NamedTuple):
    kind: int
    event: PossibleEvent
    call: RunningCall | None = None  # that begins or ends, if some slice follows it


class Assumptions(NamedTuple):
    """What a search may count on."""

    outcomes: int = UNKNOWN_OUTCOME  # that new calls may have; by default, whichever suits
    plain: bool = False  # only events that make plain advice
    ignored: tuple[int, ...] = ()  # for each slice, atoms that no move may rely on


class Product:
    def __init__(self, slices: Sequence[RuleSlice], assumptions: Assumptions) -> None:
        self.machines = [each.machine for each in slices]
        self._outcomes = assumptions.outcomes
        widths = [machine.atoms.next_bit.bit_length() for machine in self.machines]
        self._offsets = list(accumulate(widths[:-1], initial=0))
        self._all_ones = [(1 << width) - 1 for width in widths]
        self._counted = ~self.joined(assumptions.ignored)
        self.followed = self.joined(map(followed_atoms, self.machines))
        self._alphabet = alphabet = Alphabet(slices, self._offsets, plain=assumptions.plain)
        self._helpful_calls = [event for event in alphabet.calls if event.mask & alphabet.helping]
        self._helpful_states = [event for event in alphabet.states if event.mask & alphabet.helping]
        self._masks_by_event: dict[tuple[int, int], dict[int, int]] = {}

        self.is_sequential = not any(machine.rewards_overlap for machine in self.machines)
        self._copies_differ = any(machine.atoms.in_flight.overlaps for machine in self.machines)
        self._counts_endings = any(register.permits for machine in self.machines for register in machine.registers)
        self._last_copy = (_COUNTED_COPIES if self._counts_endings else _COPIES) - 1
        self.plain_limits = {
            index: machine.registers[0]
            for index, machine in enumerate(self.machines)
            if len(machine.registers) == 1 and machine.registers[0].is_plain_limit
        }

    def joined(self, masks: Iterable[int]) -> int:
        """The slices' own masks side by side."""
        return sum([mask << offset for mask, offset in zip(masks, self._offsets, strict=False)])

    def split(self, mask: int) -> list[int]:
        return [mask >> offset & ones for offset, ones in zip(self._offsets, self._all_ones, strict=True)]

    def moves(self, state: ProductState) -> Iterator[Move]:
        yield from self.endings(state.running)
        # An event that helps no slice is worth trying only if some slice reacts to any event at all.
        tries_all = any(each.state.sees_all_events for each in state.slices)
        for event in self._alphabet.calls if tries_all else self._helpful_calls:
            yield self.beginning(state, event)
        for event in self._alphabet.states if tries_all else self._helpful_states:
            yield Move(STATE, event)
        if tries_all:
            yield Move(END, self._alphabet.endings(0, self._outcomes)[0])

    def endings(self, calls: Iterable[RunningCall]) -> Iterator[Move]:
        tried = set()
        for call in sorted(calls, reverse=True):
            if self._copies_differ or (call.mask, call.outcomes) not in tried:
                tried.add((call.mask, call.outcomes))
                yield from (Move(END, event, call) for event in self._alphabet.endings(call.mask, call.outcomes))

    def beginning(self, state: ProductState, event: PossibleEvent) -> Move:
        followed = event.mask & self.followed
        if not followed:
            return Move(CALL, event)
        call = RunningCall(followed, self._outcomes, 0)
        while call in state.running and call.number < self._last_copy:
            call = call._replace(number=call.number + 1)
        return Move(CALL, event, call)

    def after(self, state: ProductState, move: Move, reacting: Iterable[int] | None = None) -> list[ProductState]:
        """Where a move may lead: nowhere if it breaks a slice. `reacting` saves working out `reacting_slices`."""
        kind, event, call = move
        masks = self._masks(event.mask, call.mask if call else 0)
        if reacting := reacting_slices(state) if reacting is None else reacting:
            masks = dict.fromkeys(reacting, 0) | masks
        token = call.token if call else None
        slices = list(state.slices)
        for index, mask in masks.items():
            slices[index] = advance(self.machines[index], slices[index], kind, token, mask)
            if slices[index].state.broken:
                return []

        if call is None:
            return [ProductState(tuple(slices), state.running)]
        if kind == CALL:
            return [ProductState(tuple(slices), state.running | {call})]
        ended = ProductState(tuple(slices), state.running - {call})
        stands_for_more = call.number == self._last_copy and not self._counts_endings
        return [ended, ended._replace(running=state.running)] if stands_for_more else [ended]

    def _masks(self, mask: int, begun: int) -> dict[int, int]:
        """The slices that an event or its call concerns, by index, each with its own mask."""
        if (mask, begun) not in self._masks_by_event:
            pairs = enumerate(zip(self.split(mask & self._counted), self.split(begun), strict=True))
            self._masks_by_event[mask, begun] = {index: own for index, (own, call) in pairs if own or call}
        return self._masks_by_event[mask, begun]


def reacting_slices(state: ProductState) -> list[int]:
    """The slices that may react to an event that matches none of their atoms."""
    return [index for index, each in enumerate(state.slices) if each.state.sees_all_events]


def product_of(slices: tuple[RuleSlice, ...], assumptions: Assumptions) -> Product:
    """Raises LimitError if the slices tell too many events apart."""
    product = _cached_product(slices, assumptions)
    if product is None:
        raise LimitError("the rules tell too many kinds of event apart")
    return product


@lru_cache(maxsize=4096)
def _cached_product(slices: tuple[RuleSlice, ...], assumptions: Assumptions) -> Product | None:
    """A failure takes the longest, so it is kept too."""
    try:
        return Product(slices, assumptions)
    except LimitError:
        return None
