"""A machine runs one rule: sensors, then registers, then the automaton. Its state lives in a monitor's cells."""

from functools import cached_property
from typing import TYPE_CHECKING

from agentltl_guard.automata.atoms import Atoms
from agentltl_guard.automata.automaton import Automaton, State
from agentltl_guard.automata.cells import Cells, Event, Facts, Key
from agentltl_guard.automata.progression import InnerFacts
from agentltl_guard.automata.registers import Deadlines, Register, Stopwatch
from agentltl_guard.automata.sensors import Sensor
from agentltl_guard.logic.core import Node, Op
from agentltl_guard.logic.formulas import Formula
from agentltl_guard.logic.shorthands import AtMost, Before, Exclusive, Finally, Never, Require

if TYPE_CHECKING:
    from agentltl_guard.automata.searches.doom import Doom

# A restless machine must see every event. This cell names those that differ in that from their initial state.
STIRRED: Key = ("stirred",)


class Machine:
    def __init__(self, atoms: Atoms, root: Node, nodes: list[Node], variables: list[str], formula: Formula) -> None:
        self.name, self.atoms, self.nodes, self.variables = atoms.name, atoms, nodes, variables
        self.root = atoms.root[: atoms.width]
        self.some_key = (self.name, *(f"\0some{slot}" for slot in range(1, atoms.width)))  # of values that nobody named
        self.nested = len(atoms.root) > atoms.width
        self.sensors: list[Sensor] = [*atoms.calls, *atoms.observers, *atoms.endings]
        self.visible = 0
        for node in nodes:
            self.visible |= node.number if node.op is Op.LITERAL else 0
        self.may_owe = any(node.op in (Op.UNTIL, Op.AT) and not node.weak for node in nodes)
        # What `finally` owes for a known value can always be paid, so no search is needed.
        self.may_doom = self.may_owe and not (formula.self_evident or isinstance(formula, Finally) or self.nested)
        # Whether letting calls overlap can achieve what making them one by one cannot.
        is_kind = isinstance(formula, Never | Require | Before | Finally | Exclusive) or (
            isinstance(formula, AtMost) and formula.since is None
        )
        self.rewards_overlap = bool(atoms.endings or atoms.in_flight.levels) and not is_kind
        self.intricate = self.nested or self.may_doom
        if self.may_owe:
            for ending in atoms.endings:
                atoms.in_flight.tracked |= ending.call.bit << 1
        self.registers: list[Register] = [*([atoms.in_flight] if atoms.in_flight.tracked else []), *atoms.registers]
        self.has_deadlines = any(isinstance(register, Deadlines) for register in self.registers)
        self.timed = any(isinstance(r, Deadlines | Stopwatch) or getattr(r, "window", None) for r in self.registers)
        conditions = (condition for sensor in self.sensors for condition in sensor.conditions)
        self.reads_files = any(test.operator == "exists" for condition in conditions for test in condition.tests)
        self.automaton = Automaton(self.name, root, [bit for _, bit in atoms.in_flight.levels])
        self.initial = self.automaton.initial
        # Whether the rule can ever mind an event that matches none of its atoms.
        self.stepwise = self.initial.restless or any(map(_minds_other_events, nodes))

    @cached_property
    def doom(self) -> "Doom":
        from agentltl_guard.automata.searches.doom import Doom

        return Doom(self)

    def satisfiable(self) -> bool:
        return not self.initial.broken and (not self.initial.owing or self.nested or self.doom.satisfiable())

    def step(self, cells: Cells, event: Event, facts: Facts) -> list[Key] | None:
        """Record an event. Returns the values for which it broke the rule, which is then forgiven."""
        for register in self.registers:
            facts = register.update(cells, event, facts)
        root = self.root
        state = cells.data.get(root, self.initial)
        if self.nested:
            after = self.automaton.step(state, event[0], self._inner(facts))
        else:
            mask = facts.get(root, 0) & self.visible | event[0]
            after = state.next.get(mask) or self.automaton.step(state, mask)
        broken: list[Key] | None = None
        if after.broken or after.owing:
            broken = []
            after = self._judged(cells, event[2], root, state, after, broken)
        if after is not state:
            cells.put(root, None if after is self.initial else after)
            if after.restless != state.restless:
                self._stir(cells)
        return broken

    def _inner(self, facts: Facts) -> InnerFacts:
        width, end = len(self.root), len(self.atoms.root)
        return tuple((key[width:end], mask) for key, mask in facts.items() if mask & self.visible)

    def _judged(self, cells: Cells, now: float, key: Key, before: State, after: State, broken: list[Key]) -> State:
        """The state to go on from. If the rule is broken or doomed, the key is added to `broken`."""
        failed = after.broken
        after = self.automaton.pardoned(before, after) if failed else after
        searches = self.may_doom or (None in key and not self.nested)
        if after.owing and searches and not self.doom.escapable(cells, now, key, after):
            # Nothing has failed yet, so all still stands. Only the event that brought the doom is blamed for it.
            failed, after = failed or not before.doomed, self.automaton.state(after.owed, after.memory, doomed=True)
        if failed:
            broken.append(key)
        return after

    def _stir(self, cells: Cells) -> None:
        cells.put(STIRRED, (cells.data.get(STIRRED) or frozenset()) ^ {self.name} or None)

    def state_of(self, cells: Cells, key: Key) -> State:
        state: State = cells.data.get(self.root, self.initial)
        return state

    def states(self, cells: Cells) -> list[State]:
        """Every state that some value is in."""
        return [self.state_of(cells, self.root)]

    def examples(self, cells: Cells, states: set[State], most: int) -> list[Key]:
        """Some of the keys that are in these states."""
        return [self.root] if self.state_of(cells, self.root) in states else []

    def sweep(self, cells: Cells, now: float) -> None:
        for register in self.registers:
            register.sweep(cells, now)


def _minds_other_events(node: Node) -> bool:
    def needs_an_atom(node: Node) -> bool:
        if node.op in (Op.AND, Op.OR):
            return bool(node.children) and (any if node.op is Op.AND else all)(map(needs_an_atom, node.children))
        return node.op is Op.LITERAL and not node.weak

    return node.op in (Op.AT, Op.PREVIOUS) or (node.op in (Op.UNTIL, Op.SINCE) and needs_an_atom(node.children[0]))
