"""Registers hold what an automaton should not unroll: running calls, times and totals. They answer with atoms."""

from collections.abc import Hashable
from typing import Any

from agentltl_guard.automata.cells import Cells, Event, Facts, Key, covers, mask_for, projected, relayed, with_fact
from agentltl_guard.logic.core import CALL, END, TICK

Shape = tuple[bool, ...]
Calls = tuple[tuple[Any, Facts], ...]


class Register:
    def __init__(self, table: str) -> None:
        self.table = table

    def update(self, cells: Cells, event: Event, facts: Facts) -> Facts:
        """Take in an event, and return its facts with this register's added."""
        raise NotImplementedError

    def sweep(self, cells: Cells, now: float) -> None:
        """Delete the cells that no longer matter."""

    def sketch(self, cells: Cells, key: Key, now: float, tokens: dict[int, Hashable], horizon: int) -> Any:
        """What a search needs to know of one slice. It may be too hopeful, and never too gloomy."""
        return None

    def imagine(self, sketch: Any, kind: int, token: Hashable, mask: int) -> tuple[Any, int]:
        """`update`, for a search."""
        return sketch, mask

    def _cell(self, key: Key, suffix: str = "") -> Key:
        return (self.table + suffix, *key[1:])


class InFlight(Register):
    """The running calls that a rule cares about, and what has overlapped each."""

    def __init__(self, table: str) -> None:
        super().__init__(table)
        self.key = (table,)
        self.tracked = 0  # calls with any of these bits are kept
        self.levels: list[tuple[int, int]] = []  # the calls that count, and the atom that says one is running
        self.overlaps: list[tuple[int, int, int, int]] = []  # subject's call, subject, disturbance, atom

    def calls(self, cells: Cells) -> Calls:
        return cells.data.get(self.key) or ()

    def update(self, cells: Cells, event: Event, facts: Facts) -> Facts:
        before = cells.data.get(self.key) or ()
        after, facts = self._advance(before, event[0], event[1], facts)
        if after is not before:
            cells.put(self.key, after or None)
        return facts

    def _advance(self, calls: Calls, kind: int, call: Any, facts: Facts) -> tuple[Calls, Facts]:
        own = facts
        if calls:
            own, facts = facts, dict(facts)
            ended = dict(calls).get(call) if kind == END else None
            if ended is not None:
                calls = tuple(entry for entry in calls if entry[0] != call)
                self._relay(ended, [(bit, bit) for *_, bit in self.overlaps], facts)
            for _, running in calls:
                self._relay(running, self.levels, facts)
            if kind != CALL:
                calls = self._disturbed(calls, own)
        if kind == CALL and any(mask & self.tracked for mask in own.values()):
            calls = (*calls, (call, own))
        return calls, facts

    @staticmethod
    def _relay(source: Facts, routes: list[tuple[int, int]], facts: Facts) -> None:
        for key, mask in source.items():
            for atoms, bit in routes:
                if bits := relayed(mask, atoms, bit):
                    facts[key] = facts.get(key, 0) | bits

    def _disturbed(self, calls: Calls, facts: Facts) -> Calls:
        for subject_call, subject, disturbance, bit in self.overlaps if calls else ():
            subjects = [key for key, mask in facts.items() if mask & subject]
            marks = {key: mask for key, mask in facts.items() if not any(covers(other, key) for other in subjects)}
            if any(mask & (disturbance << 1) for mask in marks.values()):
                calls = tuple((call, dict(running)) for call, running in calls)
                for _, running in calls:
                    if any(mask & (subject_call << 1) for mask in running.values()):
                        self._relay(marks, [(disturbance, bit)], running)
        return calls

    def sketch(self, cells: Cells, key: Key, now: float, tokens: dict[int, Hashable], horizon: int) -> Any:
        return frozenset((tokens[call], mask_for(facts, key)) for call, facts in self.calls(cells) if call in tokens)

    def imagine(self, sketch: Any, kind: int, token: Hashable, mask: int) -> tuple[Any, int]:
        calls, facts = self._advance(tuple((call, {(): bits}) for call, bits in sketch), kind, token, {(): mask})
        return frozenset((call, running[()]) for call, running in calls), facts[()]


class Stopwatch(Register):
    """When each value's prerequisite last came."""

    def __init__(
        self, table: str, bit: int, seconds: float, shapes: set[Shape], asker: int, source: int, overlap: int
    ) -> None:
        super().__init__(table)
        self.bit, self.seconds, self.shapes = bit, seconds, shapes
        self.asker, self.source, self.overlap = asker << 1, source, overlap << 1

    def update(self, cells: Cells, event: Event, facts: Facts) -> Facts:
        now = event[2]
        fresh = {
            key: mask | 3 * self.bit
            for key, mask in facts.items()
            if mask & self.asker and self._fresh(cells, key, now)
        }
        overlaps = [key for key, mask in facts.items() if mask & self.overlap]
        for key, mask in facts.items():
            if mask & self.source and not any(covers(other, key) for other in overlaps):
                cells.put(self._cell(key), now)
                cells.litter()
        return facts | fresh

    def _fresh(self, cells: Cells, key: Key, now: float) -> bool:
        times = (cells.data.get(self._cell(projected(key, shape))) for shape in self.shapes)
        return any(time is not None and now - time <= self.seconds for time in times)

    def sweep(self, cells: Cells, now: float) -> None:
        for key in [key for key, time in cells.scan(self.table) if now - time > self.seconds]:
            cells.put(key, None)

    def sketch(self, cells: Cells, key: Key, now: float, tokens: dict[int, Hashable], horizon: int) -> Any:
        return self._fresh(cells, key, now)

    def imagine(self, sketch: Any, kind: int, token: Hashable, mask: int) -> tuple[Any, int]:
        renewed = bool(mask & self.source) and not mask & self.overlap
        return sketch or renewed, mask | 3 * self.bit if sketch and mask & self.asker else mask


class Deadlines(Register):
    """Triggers that wait for an answer, oldest first. An answer settles those queued before it began."""

    def __init__(
        self, table: str, root: Key, bits: tuple[int, int], seconds: float, shapes: set[Shape], sources: list[int]
    ) -> None:
        super().__init__(table)
        self.root, self.seconds, self.shapes = root, seconds, shapes
        self.overdue, self.lapsed = bits
        self.answer_call, self.answer, self.trigger = sources

    def update(self, cells: Cells, event: Event, facts: Facts) -> Facts:
        kind, call, now, _ = event
        known = cells.data.get((self.table,))
        head, tail = known or (0, 0)
        answers = [key for key, mask in facts.items() if mask & self.answer]
        triggers = [key for key, mask in facts.items() if mask & (self.trigger << 1)]
        if kind == CALL and any(mask & self.answer_call for mask in facts.values()):
            cells.put((self.table + "c", call), tail)
        began_at = cells.data.get((self.table + "c", call)) if kind == END else None
        if began_at is not None:
            cells.put((self.table + "c", call), None)
        for key in answers:
            settled = max(tail if began_at is None else began_at, cells.data.get(self._cell(key, "a")) or 0)
            cells.put(self._cell(key, "a"), settled)
            cells.litter()
        for key in [self.root] if known is None and not self.trigger else triggers:
            if not any(covers(answer, key) for answer in answers):
                cells.put((self.table + "q", tail), (now, key))
                cells.put(self._cell(key, "t"), tail + 1)
                cells.litter()
                tail += 1
        if kind == TICK:
            head, facts = self._expire(cells, head, tail, now)
        if (head, tail) != (known or (0, 0)):
            cells.put((self.table,), (head, tail))
        return facts

    def _expire(self, cells: Cells, head: int, tail: int, now: float) -> tuple[int, Facts]:
        facts: Facts = {}
        while head < tail:
            time, key = cells.data[self.table + "q", head]
            answered = (cells.data.get(self._cell(projected(key, shape), "a")) or 0 for shape in self.shapes)
            if max(answered) <= head:
                if now - time <= self.seconds:
                    break
                is_last = cells.data.get(self._cell(key, "t")) == head + 1
                facts = with_fact(facts, key, 3 * (self.overdue | (self.lapsed if is_last else 0)))
            cells.put((self.table + "q", head), None)
            head += 1
        return head, facts

    def sweep(self, cells: Cells, now: float) -> None:
        head, _ = cells.data.get((self.table,)) or (0, 0)
        for key in [key for suffix in "at" for key, index in cells.scan(self.table + suffix) if index <= head]:
            cells.put(key, None)
