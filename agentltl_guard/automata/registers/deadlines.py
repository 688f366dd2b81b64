"""The register for an obligation that must be met within a time."""

from typing import NamedTuple

from agentltl_guard.automata.cells import Cells
from agentltl_guard.automata.events import Event, Facts, keys_with
from agentltl_guard.automata.keys import Key, KeySet, Shape, projected
from agentltl_guard.automata.registers.base import Register, cell_in
from agentltl_guard.logic.core import CALL, END, TICK, certainly, possibly


class DeadlineAtoms(NamedTuple):
    overdue: int
    lapsed: int
    answer_calls: int
    answers: int
    triggers: int  # 0 if the session's start is the only trigger


class Deadlines(Register):
    """A queue of the triggers that wait for an answer, oldest first. An answer settles those queued before it began.

    The register's own cell holds the positions of the queue's head and tail.
    """

    timed = True
    needs_ticks = True
    summary_is_exact = False

    def __init__(self, table: str, root: Key, atoms: DeadlineAtoms, seconds: float, shapes: set[Shape]) -> None:
        """`shapes` say which variables the answers bind."""
        super().__init__(table)
        self.root = root
        self.atoms = atoms
        self.seconds = seconds
        self.shapes = shapes
        self._queue = self.subtable("queue")  # by position: the time and the key of a trigger
        self._began = self.subtable("began")  # by running answer: the tail when it began
        self._answered = self.subtable("answered")  # by values: the position before which all is answered
        self._triggered = self.subtable("triggered")  # by values: the position after their last trigger

    def update(self, cells: Cells, event: Event, facts: Facts) -> Facts:
        stored = cells.data.get((self.table,))
        head, tail = stored or (0, 0)
        answers = keys_with(facts, self.atoms.answers)
        self._answer(cells, answers, self._tail_at_beginning(cells, event, facts, tail))

        starts = stored is None and not self.atoms.triggers
        triggers = [self.root] if starts else keys_with(facts, possibly(self.atoms.triggers))
        answered = KeySet(answers)
        for key in triggers:
            if not answered.covers(key):
                cells.put((self._queue, tail), (event.time, key))
                tail += 1
                cells.put(cell_in(self._triggered, key), tail)
                cells.schedule_sweep()

        if event.kind == TICK:
            head, facts = self._expire(cells, head, tail, event.time)
        if (head, tail) != (stored or (0, 0)):
            cells.put((self.table,), (head, tail))
        return facts

    def is_due(self, cells: Cells, now: float) -> bool:
        stored = cells.data.get((self.table,))
        if stored is None:
            return not self.atoms.triggers
        head, tail = stored
        if head == tail:
            return False
        oldest, _ = cells.data[self._queue, head]
        return bool(now - oldest > self.seconds)

    def _tail_at_beginning(self, cells: Cells, event: Event, facts: Facts, tail: int) -> int:
        """Where the queue ended when this event's call began."""
        cell = (self._began, event.call)
        if event.kind == CALL and keys_with(facts, self.atoms.answer_calls):
            cells.put(cell, tail)
        elif event.kind == END and (noted := cells.data.get(cell)) is not None:
            cells.put(cell, None)
            return int(noted)
        return tail

    def _answer(self, cells: Cells, answers: list[Key], position: int) -> None:
        for key in answers:
            cell = cell_in(self._answered, key)
            cells.put(cell, max(position, cells.data.get(cell) or 0))
            cells.schedule_sweep()

    def _is_answered(self, cells: Cells, key: Key, position: int) -> bool:
        answers = (cell_in(self._answered, projected(key, shape)) for shape in self.shapes)
        return any((cells.data.get(cell) or 0) > position for cell in answers)

    def _expire(self, cells: Cells, head: int, tail: int, now: float) -> tuple[int, Facts]:
        """Take the answered and the overdue triggers off the queue. Returns its new head, and what is overdue."""
        facts: Facts = {}
        while head < tail:
            time, key = cells.data[self._queue, head]
            if not self._is_answered(cells, key, head):
                if now - time <= self.seconds:
                    break
                facts[key] = facts.get(key, 0) | certainly(self.atoms.overdue)
                if cells.data.get(cell_in(self._triggered, key)) == head + 1:
                    facts[key] |= certainly(self.atoms.lapsed)
            cells.put((self._queue, head), None)
            head += 1
        return head, facts

    def sweep(self, cells: Cells, now: float) -> None:
        head, _ = cells.data.get((self.table,)) or (0, 0)
        for table in (self._answered, self._triggered):
            cells.delete([cell for cell, position in cells.scan(table) if position <= head])
