"""What is still owed, in conjunctive normal form.

A residual that has failed keeps its other clauses. That is how a broken rule stays armed.
"""

from collections.abc import Iterable, Iterator
from decimal import Decimal
from typing import Any

from agentltl_guard.errors import LimitError
from agentltl_guard.logic.core import QUANTIFIERS, Node, Op
from agentltl_guard.logic.values import number

MAX_CLAUSES = 2_000

# A term is an UNTIL, an AT with its steps left, or a quantifier with a residual for each value (None: all others).
Term = tuple[Node, Any]
Clause = frozenset[Term]
Clauses = frozenset[Clause]
Residual = tuple[bool, Clauses]
Value = str | Decimal | None  # a Decimal stands for the unseen numbers just above it

HOLDS: Residual = (True, frozenset())
FAILS: Residual = (False, frozenset())


def owing(node: Node, detail: Any = None) -> Residual:
    return True, frozenset([frozenset([(node, detail)])])


def all_of(parts: Iterable[Residual]) -> Residual:
    parts = list(parts)
    return all(ok for ok, _ in parts), _absorbed(clause for _, clauses in parts for clause in clauses)


def one_of(parts: Iterable[Residual]) -> Residual:
    parts = list(parts)
    alive = [clauses for ok, clauses in parts if ok]
    if not all(alive):
        return HOLDS
    product, *others = alive or [clauses for _, clauses in parts if clauses] or [frozenset()]
    for clauses in others:
        _check_size(len(product) * len(clauses) // 16)
        product = _absorbed(left | right for left in product for right in clauses)
    return bool(alive), product


def _absorbed(clauses: Iterable[Clause]) -> Clauses:
    unique = set(clauses)
    units = {term for clause in unique if len(clause) == 1 for term in clause}
    longer: list[Clause] = []
    for clause in sorted((clause for clause in unique if len(clause) > 1), key=len):
        if units.isdisjoint(clause) and not any(map(clause.issuperset, longer)):
            longer.append(clause)
            _check_size(len(longer))
    return frozenset([*longer, *(clause for clause in unique if len(clause) == 1)])


def _check_size(clauses: int) -> None:
    if clauses > MAX_CLAUSES:
        raise LimitError(f"a state of a rule's automaton would need more than {MAX_CLAUSES:,} clauses")


def quantified(node: Node, instances: dict[Value, Residual]) -> Residual:
    """A quantifier over residuals by value."""
    every = node.op is Op.EVERY
    ok = (all if every else any)(ok for ok, _ in instances.values())
    if not every and HOLDS in instances.values():
        return HOLDS
    if every or not ok:
        failed = HOLDS if every else FAILS
        instances = {value: (True, rest[1]) if rest[1] else failed for value, rest in instances.items()}
    else:
        instances = {value: rest if rest[0] else FAILS for value, rest in instances.items()}
    if not any(clauses for _, clauses in instances.values()):
        return ok, frozenset()
    return ok, owing(node, compact(instances))[1]


def compact(table: dict[Value, Any]) -> frozenset[tuple[Value, Any]]:
    """Drop the entries that `entry_for` would answer the same without."""
    gaps: dict[Value, Any] = {None: table[None]}
    for gap in sorted(value for value in table if isinstance(value, Decimal)):
        if table[gap] != entry_for(gaps, gap):
            gaps[gap] = table[gap]
    seen = ((value, entry) for value, entry in table.items() if isinstance(value, str))
    return frozenset([*gaps.items(), *(pair for pair in seen if pair[1] != entry_for(gaps, pair[0]))])


def entry_for(table: dict[Value, Any], value: Value) -> Any:
    """An unseen number has behaved like the other numbers between the same two seen ones."""
    if value in table:
        return table[value]
    gaps = [gap for gap in table if isinstance(gap, Decimal)]
    if gaps and (position := _position(value)) is not None:
        return table[max((gap for gap in gaps if (gap, 1) <= position), default=None)]
    return table[None]


def _position(value: Value) -> tuple[Decimal, int] | None:
    exact = value if isinstance(value, Decimal) else number(value)
    return None if exact is None else (exact, int(isinstance(value, Decimal)))


def unmet(clauses: Clauses) -> Iterator[Clause]:
    """The clauses that would fail if the run ended here."""
    return (clause for clause in clauses if not any(map(_met, clause)))


def _met(term: Term) -> bool:
    node, detail = term
    if node.op not in QUANTIFIERS:
        return node.weak
    verdicts = (ok and not any(unmet(clauses)) for _, (ok, clauses) in detail)
    return all(verdicts) if node.op is Op.EVERY else any(verdicts)
