"""The running calls that a rule cares about, and what has overlapped each."""

from collections.abc import Hashable
from typing import Any, NamedTuple

from agentltl_guard.automata.cells import Cells
from agentltl_guard.automata.events import Event, Facts, keys_with
from agentltl_guard.automata.keys import Key, KeySet
from agentltl_guard.automata.registers.base import Register, Tokens
from agentltl_guard.logic.core import CALL, END, possibly, relayed

RunningCalls = tuple[tuple[Any, Facts], ...]  # each call's number, with the facts of its beginning


class Relay(NamedTuple):
    """`atom` holds wherever one of the `sources` does."""

    sources: int
    atom: int


class Overlap(NamedTuple):
    """`atom` holds at the ending of a subject during which there was a disturbance."""

    subject_calls: int
    subject_endings: int
    disturbances: int
    atom: int


class InFlight(Register):
    # A fast path: say that a call is running only for values that the event may name. It is right as long as the
    # machine ignores the events that do not concern it.
    skips_unnamed_values = False

    def __init__(self, machine: str) -> None:
        super().__init__(f"{machine}/running")
        self.key = (self.table,)
        self.tracked = 0  # a call with one of these bits is kept while it runs
        self.levels: list[Relay] = []  # from a call, to the atom that holds at every event while it runs
        self.overlaps: list[Overlap] = []

    def track(self, calls: int) -> None:
        self.tracked |= possibly(calls)

    def calls(self, cells: Cells) -> RunningCalls:
        return cells.data.get(self.key) or ()

    def update(self, cells: Cells, event: Event, facts: Facts) -> Facts:
        before = cells.data.get(self.key) or ()
        only_named = self.skips_unnamed_values and self.host.keys_are_alike and not self.host.sees_all_events(cells)
        after, facts = self._advance(before, event.kind, event.call, facts, only_named)
        if after is not before:
            cells.put(self.key, after or None)
        return facts

    def _advance(
        self, calls: RunningCalls, kind: int, call: Any, sensed: Facts, only_named: bool
    ) -> tuple[RunningCalls, Facts]:
        """The calls that run after an event, and its facts with this register's atoms."""
        facts = sensed
        if calls:
            facts = dict(sensed)
            if kind == END:
                calls = self._without(calls, call, facts)
            if self.levels:
                _relay(_named_by(sensed, calls) if only_named else _all_facts(calls), self.levels, facts)
            if kind != CALL:
                for overlap in self.overlaps:
                    calls = _disturbed(calls, overlap, sensed)
        if kind == CALL and keys_with(sensed, self.tracked):
            calls = (*calls, (call, sensed))
        return calls, facts

    def _without(self, calls: RunningCalls, ended: Any, facts: Facts) -> RunningCalls:
        """Take out the call that ends, and add to the facts what has overlapped it."""
        for index, (call, begun) in enumerate(calls):
            if call == ended:
                _relay(list(begun.items()), [Relay(overlap.atom, overlap.atom) for overlap in self.overlaps], facts)
                return calls[:index] + calls[index + 1 :]
        return calls

    def summarize(self, cells: Cells, key: Key, now: float, tokens: Tokens, horizon: int) -> Any:
        followed = [(call, facts) for call, facts in self.calls(cells) if call in tokens]
        return frozenset((tokens[call], self.host.mask_for(facts, key)) for call, facts in followed)

    def simulate(self, summary: Any, kind: int, token: Hashable, mask: int) -> tuple[Any, int]:
        before = tuple((call, {(): bits}) for call, bits in summary)
        after, facts = self._advance(before, kind, token, {(): mask}, only_named=False)
        return frozenset((call, begun[()]) for call, begun in after), facts[()]


def _all_facts(calls: RunningCalls) -> list[tuple[Key, int]]:
    return [fact for _, begun in calls for fact in begun.items()]


def _named_by(sensed: Facts, calls: RunningCalls) -> list[tuple[Key, int]]:
    """The facts of running calls, less those that are surely about other values than the event's."""
    if any(None in key for key in sensed):
        return _all_facts(calls)
    return [(key, begun[key]) for _, begun in calls for key in begun if key in sensed or None in key]


def _relay(source: list[tuple[Key, int]], relays: list[Relay], facts: Facts) -> None:
    for key, mask in source:
        for relay in relays:
            if bits := relayed(mask, relay.sources, relay.atom):
                facts[key] = facts.get(key, 0) | bits


def _disturbed(calls: RunningCalls, overlap: Overlap, sensed: Facts) -> RunningCalls:
    """The calls, with this event noted in the facts of those that it disturbs."""
    disturbing = keys_with(sensed, possibly(overlap.disturbances))
    if not disturbing:
        return calls
    subjects = KeySet(keys_with(sensed, overlap.subject_endings))
    disturbances = [(key, sensed[key]) for key in disturbing if not subjects.covers(key)]
    subject_calls = possibly(overlap.subject_calls)
    disturbed = {call for call, begun in calls for mask in begun.values() if mask & subject_calls}
    if not (disturbances and disturbed):
        return calls
    noted = []
    for call, begun in calls:
        if call in disturbed:
            begun = dict(begun)
            _relay(disturbances, [Relay(overlap.disturbances, overlap.atom)], begun)
        noted.append((call, begun))
    return tuple(noted)
