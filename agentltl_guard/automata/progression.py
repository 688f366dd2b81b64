"""Progression: one short recurrence for each operator of the core."""

from collections.abc import Iterable
from decimal import Decimal
from typing import Any

from agentltl_guard.automata.residual import (
    FAILS,
    HOLDS,
    Clauses,
    Residual,
    Term,
    Value,
    all_of,
    compact,
    entry_for,
    one_of,
    owing,
    quantified,
)
from agentltl_guard.logic.core import QUANTIFIERS, Node, Op, holds_now, only_possibly
from agentltl_guard.logic.matching import satisfies
from agentltl_guard.values import canonical, number

Memory = tuple[Any, ...]  # for each of `node.remembering`: a residual, or a quantifier's memories by value

# Masks that hold only for some values of the inner variables, which are those that a nested quantifier binds. Of each
# variable a fact gives its text, or constraints such as ("gt", "5"), or None for any value.
InnerFacts = tuple[tuple[tuple[Any, ...], int], ...]


def at_start(node: Node) -> Residual:
    """A top-level formula, before any event."""
    if node.op in QUANTIFIERS:
        return quantified(node, {None: at_start(node.children[0])})
    if node.op in (Op.AND, Op.OR):
        return (all_of if node.op is Op.AND else one_of)(map(at_start, node.children))
    return owing(node, node.number if node.op is Op.AT else None)


def first_memory(scope: Node) -> Memory:
    def initial(node: Node) -> Any:
        if node.op in QUANTIFIERS:
            return compact({None: first_memory(node.children[0])})
        if node.op is Op.WHOLE:
            return at_start(node.children[0])
        return HOLDS if node.weak else FAILS

    return tuple(map(initial, scope.remembering))


class Progression:
    """One event, applied to one formula with given values for the variables around it."""

    def __init__(self, scope: Node, memory: Memory, mask: int, inner: InnerFacts = ()) -> None:
        self.scope = scope
        self.memory = dict(zip(scope.remembering, memory, strict=True))
        self.mask = mask
        self.inner = []
        for values, bits in inner:
            if all(value is None for value in values):
                self.mask |= bits
            else:
                self.inner.append((values, bits))
        self._now: dict[Node, Residual] = {}
        self._instances: dict[tuple[Node, Value], Progression] = {}
        self._tables: dict[Node, dict[Value, Memory]] = {}

    def advance(self, clauses: Clauses) -> Residual:
        """What is owed after this event, of what was owed before it."""
        return all_of(one_of(map(self._term, clause)) for clause in clauses)

    def remembered(self) -> Memory:
        return tuple(map(self._next_memory, self.scope.remembering))

    def _carry(self, residual: Residual) -> Residual:
        ok, clauses = residual
        return self.advance(clauses) if ok else FAILS

    def _term(self, term: Term) -> Residual:
        node, detail = term
        if node.op in QUANTIFIERS:
            owed = dict(detail)
            instances = {value: self._instance(node, value) for value in self._values(node, owed)}
            return quantified(node, {value: each._carry(entry_for(owed, value)) for value, each in instances.items()})
        if node.op is Op.UNTIL:
            return self.now(node)
        if not self.mask & node.kinds:
            return owing(node, detail)
        later = [owing(node, detail - 1)] if detail > 1 else []
        return (all_of if node.weak else one_of)([self.now(node.children[0]), *later])

    def now(self, node: Node) -> Residual:
        """What must follow this event for the node to hold at it."""
        if node not in self._now:
            self._now[node] = self._recurrence(node)
        return self._now[node]

    def _recurrence(self, node: Node) -> Residual:
        op, children = node.op, node.children
        if op is Op.LITERAL:
            return HOLDS if holds_now(node, self.mask) else FAILS
        if op in (Op.AND, Op.OR):
            return (all_of if op is Op.AND else one_of)(map(self.now, children))
        if op is Op.AT:
            return self._term((node, node.number))
        if op is Op.NEXT:
            return at_start(children[0])
        if op is Op.UNTIL:
            return self._unfold(node, owing(node))
        if op in QUANTIFIERS:
            instances = {value: self._instance(node, value) for value in self._values(node)}
            return quantified(node, {value: each.now(children[0]) for value, each in instances.items()})
        before = self._carry(self.memory[node])
        return self._unfold(node, before) if op is Op.SINCE else before

    def _unfold(self, node: Node, otherwise: Residual) -> Residual:
        if not self.mask & node.kinds:
            return otherwise
        keep, goal = map(self.now, node.children)
        return one_of([goal, all_of([keep, otherwise])])

    def _next_memory(self, node: Node) -> Any:
        if node.op in QUANTIFIERS:
            return compact({value: self._instance(node, value).remembered() for value in self._values(node)})
        value = self.now(node)
        if node.op is Op.EARLIER:
            value = self._unfold(node, value)
        elif node.op is Op.PREVIOUS and self.mask & node.kinds:
            value = self.now(node.children[0])
        ok, _ = value
        return value if ok else FAILS

    def _memories(self, node: Node) -> dict[Value, Memory]:
        if node not in self._tables:
            self._tables[node] = dict(self.memory.get(node, {None: ()}))
        return self._tables[node]

    def _values(self, node: Node, owed: Iterable[Value] = ()) -> set[Value]:
        """The values that may differ from all others: those with a history, and those that this event names."""
        values: set[Value] = {*owed, *self._memories(node)}
        for named, _ in self.inner:
            said = named[node.number]
            for test, text in said if isinstance(said, tuple) else [("eq", said)]:
                values.add(text)
                if test not in ("eq", "ne") and (exact := number(text)) is not None:
                    # An ordering tells apart the number itself, those above it and those below.
                    values |= {canonical(exact), exact, Decimal("-Infinity")}
        return values

    def _instance(self, node: Node, value: Value) -> "Progression":
        """The same event, applied to the body of a quantifier for one value."""
        if (node, value) not in self._instances:
            slot = node.number
            inner = []
            for values, bits in self.inner:
                verdict = _admits(values[slot], value)
                if verdict is not False:
                    others = (*values[:slot], None, *values[slot + 1 :])
                    inner.append((others, bits if verdict else only_possibly(bits)))
            memory = entry_for(self._memories(node), value)
            self._instances[node, value] = Progression(node.children[0], memory, self.mask, tuple(inner))
        return self._instances[node, value]


def _admits(said: Any, value: Value) -> bool | None:
    """Whether what a fact says of a variable is true of this value. None if that cannot be judged."""
    if not isinstance(said, tuple):
        return said is None or said == value
    verdicts = [_constraint_holds(constraint, value) for constraint in said]
    if False in verdicts:
        return False
    return None if None in verdicts else True


def _constraint_holds(constraint: tuple[str, str], value: Value) -> bool | None:
    test, argument = constraint
    if isinstance(value, str):
        return satisfies(constraint, value)
    if test == "ne":
        return True
    exact = number(argument)
    if exact is None:
        return None
    return value is not None and (exact > value) == (test in ("gt", "ge"))
