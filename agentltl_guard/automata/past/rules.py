"""Run a rule of the form G(trigger -> something about the past) by looking it up in tables.

It decides as the rule's automaton does. Each `since` has a table, and a trigger asks those for its own values.
"""

from functools import lru_cache

from agentltl_guard.automata.automaton import Automaton, State
from agentltl_guard.automata.cells import Cells
from agentltl_guard.automata.events import Event, Facts, mask_for, masks_by_key
from agentltl_guard.automata.invariants import invariants_of, since_in
from agentltl_guard.automata.keys import Key
from agentltl_guard.automata.lowering import Lowered
from agentltl_guard.automata.past.tables import SinceTable, completions
from agentltl_guard.automata.residual import FAILS, HOLDS
from agentltl_guard.logic.core import CONNECTIVES, QUANTIFIERS, Node, Op, certainly, holds_now


class _Junction:
    """All of its parts hold, or one does."""

    def __init__(self, every: bool, parts: "list[_Demand]") -> None:
        self.every = every
        self.parts = parts
        self.tables: tuple[SinceTable, ...] = tuple(dict.fromkeys(table for part in parts for table in part.tables))

    def holds(self, cells: Cells, key: Key) -> bool:
        for part in self.parts:
            if part.holds(cells, key) != self.every:
                return not self.every
        return self.every


class _Quantified:
    """The body holds for every value in one slot, or for some."""

    def __init__(self, every: bool, slot: int, body: "_Demand") -> None:
        self.every = every
        self.slot = slot
        self.body = body
        self.tables: tuple[SinceTable, ...] = body.tables

    def holds(self, cells: Cells, key: Key) -> bool:
        # With the slot left open, the key stands for a value that no event has named.
        if self.body.holds(cells, key) != self.every:
            return not self.every
        for special in completions(cells, key, self.tables, self.slot, self.slot + 1):
            if self.body.holds(cells, special) != self.every:
                return not self.every
        return self.every


# What an event demands of the past, once its own atoms are filled in.
_Demand = SinceTable | _Junction | _Quantified
_TRUE = _Junction(True, [])
_FALSE = _Junction(False, [])


class PastRule:
    def __init__(self, lowered: Lowered, automaton: Automaton) -> None:
        self._automaton = automaton
        self._name = lowered.atoms.name
        self._width = lowered.atoms.width
        self._length = len(lowered.atoms.root)
        self._invariants = invariants_of(lowered.root) or []
        self.triggers = 0  # the bits that are read outside every `since`
        self._tables: dict[Node, SinceTable] = {}  # by the node that asks it
        self._memories: dict[Node, SinceTable] = {}  # by each node whose memory it stands for
        self._quantified: list[set[Node]] = []  # for each quantifier, the nodes below it that have a table
        for invariant in self._invariants:
            self._collect(invariant.children[0])
        self._with_present = [table for node, table in self._tables.items() if node.op is Op.SINCE]
        self._without_present = [table for node, table in self._tables.items() if node.op is not Op.SINCE]
        self._demand_of = lru_cache(maxsize=4096)(self._new_demand)

    def _collect(self, node: Node) -> set[Node]:
        """Make the tables for a part of the rule. Returns the nodes that ask them."""
        if node.op is Op.LITERAL:
            self.triggers |= node.number
            return set()
        if node.op in CONNECTIVES or node.op in QUANTIFIERS:
            asking = {below for child in node.children for below in self._collect(child)}
            if node.op in QUANTIFIERS:
                self._quantified.append(asking)
            return asking
        if node not in self._tables:
            since = since_in(node)
            assert since is not None
            table = self._tables[node] = SinceTable(f"{self._name}/since/{len(self._tables)}", since)
            self._memories[node] = self._memories[since] = table
        return {node}

    def _new_demand(self, mask: int) -> _Demand:
        bodies = [invariant.children[0] for invariant in self._invariants if mask & invariant.kinds]
        return _joined(True, [self._filled_in(body, mask) for body in bodies])

    def _filled_in(self, node: Node, mask: int) -> _Demand:
        if node.op is Op.LITERAL:
            return _TRUE if holds_now(node, mask) else _FALSE
        if node in self._tables:
            return self._tables[node]
        parts = [self._filled_in(child, mask) for child in node.children]
        if node.op in CONNECTIVES:
            return _joined(node.op is Op.AND, parts)
        [body] = parts
        return _Quantified(node.op is Op.EVERY, self._width + node.number, body) if body.tables else body

    def step(self, cells: Cells, event: Event, facts: Facts) -> list[Key]:
        """Record an event. Returns the values for which it broke the rule."""
        kind = event.kind
        for table in self._with_present:
            if kind & table.kinds:
                table.record(cells, facts)
        broken = []
        masks = masks_by_key(facts, self.triggers)
        for key, mask in masks.items():
            demand = self._demand_of(mask | kind)
            if demand is not _TRUE and (failing := self._failing(cells, demand, key, masks)):
                broken.append(failing[: self._width])
        for table in self._without_present:
            if kind & table.kinds:
                table.record(cells, facts)
        return broken

    def _failing(self, cells: Cells, demand: _Demand, key: Key, masks: Facts) -> Key | None:
        """Values under the key for which the demand is not met, if there are any."""
        if not demand.holds(cells, key):
            return key
        for special in completions(cells, key, demand.tables, 1, self._width):
            # Where the event says more of these values, they have a key and a demand of their own.
            if not demand.holds(cells, special) and mask_for(masks, special) == masks[key]:
                return special
        return None

    def state_of(self, cells: Cells, key: Key) -> State:
        """The state that the automaton would be in, for a search to start from."""
        initial = self._automaton.initial
        if self._length > self._width:  # searches leave such rules alone
            return initial
        tables = [self._memories[node] for node in self._automaton.root.remembering]
        return self._automaton.state(initial.owed, tuple(HOLDS if each.holds(cells, key) else FAILS for each in tables))

    @property
    def joins_tables(self) -> bool:
        """A quantifier over one table stops at the first value that it finds there. Over several, it may try all."""
        return any(len(asking) > 1 for asking in self._quantified)

    def sweep(self, cells: Cells) -> None:
        for table in self._tables.values():
            table.sweep(cells)


def past_rule(lowered: Lowered, automaton: Automaton) -> PastRule | None:
    """For an automaton that only looks back. None if its variables are used in a way that tables cannot follow."""
    atoms = lowered.atoms
    rule = PastRule(lowered, automaton)
    nested = [sensor for sensor in atoms.sensors if any(slot >= atoms.width for slot in sensor.slots.values())]
    # Only a table can be asked about nested variables, and only for equality.
    asked_directly = any(certainly(sensor.bit) & rule.triggers for sensor in nested)
    if lowered.compares or asked_directly or (nested and (atoms.registers or atoms.in_flight.tracked)):
        return None
    return rule


def _joined(every: bool, parts: list[_Demand]) -> _Demand:
    neutral, decisive = (_TRUE, _FALSE) if every else (_FALSE, _TRUE)
    parts = [part for part in parts if part is not neutral]
    if decisive in parts:
        return decisive
    if len(parts) > 1:
        return _Junction(every, parts)
    return parts[0] if parts else neutral
