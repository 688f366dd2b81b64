"""What a formula still owes after some events, in conjunctive normal form.

A residual is a pair: whether nothing has failed, and the clauses that are owed. One that has failed keeps its other
clauses, which is how a broken rule stays in force.
"""

from collections.abc import Iterable, Iterator
from decimal import Decimal
from typing import Any

from agentltl_guard.errors import LimitError
from agentltl_guard.logic.core import QUANTIFIERS, Node, Op
from agentltl_guard.values import number

MAX_CLAUSES = 2_000
_ABSORBED_AT_BEST = 16  # a product of clauses this many times past the limit is not worth building

# A node with its detail: nothing for an UNTIL, the steps left for an AT, a residual by value for a quantifier.
Term = tuple[Node, Any]
Clause = frozenset[Term]
Clauses = frozenset[Clause]
Residual = tuple[bool, Clauses]

# A value of a quantified variable. Text is a value that some event has named. A Decimal stands for the numbers
# between it and the next named one, and None for all other values.
Value = str | Decimal | None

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
        return HOLDS  # one part holds and owes nothing
    alternatives = alive or [clauses for _, clauses in parts if clauses]
    if not alternatives:
        return FAILS
    product, *others = alternatives
    for clauses in others:
        _check_size(len(product) * len(clauses) // _ABSORBED_AT_BEST)
        product = _absorbed(left | right for left in product for right in clauses)
    return bool(alive), product


def _absorbed(clauses: Iterable[Clause]) -> Clauses:
    """Without the clauses that a shorter one implies."""
    unique = set(clauses)
    units = [clause for clause in unique if len(clause) == 1]
    unit_terms = {term for clause in units for term in clause}
    longer: list[Clause] = []
    for clause in sorted((clause for clause in unique if len(clause) > 1), key=len):
        if unit_terms.isdisjoint(clause) and not any(map(clause.issuperset, longer)):
            longer.append(clause)
            _check_size(len(longer))
    return frozenset([*longer, *units])


def _check_size(clauses: int) -> None:
    if clauses > MAX_CLAUSES:
        raise LimitError(f"a state of a rule's automaton would need more than {MAX_CLAUSES:,} clauses")


def quantified(node: Node, instances: dict[Value, Residual]) -> Residual:
    """The residual of a quantifier, from that of its body for each value."""
    every = node.op is Op.EVERY
    if not every and HOLDS in instances.values():
        return HOLDS
    verdicts = [ok for ok, _ in instances.values()]
    ok = all(verdicts) if every else any(verdicts)
    if every or not ok:
        # A failure is reported now and forgiven, so each value goes on with whatever else it owes.
        settled = HOLDS if every else FAILS
        instances = {value: (True, clauses) if clauses else settled for value, (_, clauses) in instances.items()}
    else:
        instances = {value: (True, clauses) if alive else FAILS for value, (alive, clauses) in instances.items()}
    if not any(clauses for _, clauses in instances.values()):
        return ok, frozenset()
    _, owed = owing(node, compact(instances))
    return ok, owed


def compact(table: dict[Value, Any]) -> frozenset[tuple[Value, Any]]:
    """Drop the entries that `entry_for` would answer the same without."""
    gaps: dict[Value, Any] = {None: table[None]}
    for gap in sorted(value for value in table if isinstance(value, Decimal)):
        if table[gap] != entry_for(gaps, gap):
            gaps[gap] = table[gap]
    named = {value: entry for value, entry in table.items() if isinstance(value, str)}
    differing = [(value, entry) for value, entry in named.items() if entry != entry_for(gaps, value)]
    return frozenset([*gaps.items(), *differing])


def entry_for(table: dict[Value, Any], value: Value) -> Any:
    """A number that no event has named has behaved like the others between the same two named ones."""
    if value in table:
        return table[value]
    gaps = [gap for gap in table if isinstance(gap, Decimal)]
    if isinstance(value, Decimal):
        below = [gap for gap in gaps if gap <= value]
    else:
        exact = number(value) if gaps else None
        below = [] if exact is None else [gap for gap in gaps if gap < exact]
    return table[max(below, default=None)]


def unmet(clauses: Clauses) -> Iterator[Clause]:
    """The clauses that would fail if the run ended here."""
    return (clause for clause in clauses if not any(map(_is_met, clause)))


def _is_met(term: Term) -> bool:
    node, detail = term
    if node.op not in QUANTIFIERS:
        return node.weak
    verdicts = (ok and not any(unmet(clauses)) for _, (ok, clauses) in detail)
    return all(verdicts) if node.op is Op.EVERY else any(verdicts)
