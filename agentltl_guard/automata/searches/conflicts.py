"""Whether some debts can all be paid without breaking a rule, and if not, which rules stand in each other's way.

Running calls are assumed to go well. Everything here raises LimitError where its searches cannot tell.
"""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import combinations, count, islice
from typing import NamedTuple

from agentltl_guard.automata.machine import Machine
from agentltl_guard.automata.searches.neighbours import MAX_SLICES
from agentltl_guard.automata.searches.product import Assumptions, Move, Product, ProductState
from agentltl_guard.automata.searches.rule_slices import RuleSlice
from agentltl_guard.automata.searches.search import Budget, trimmed_run
from agentltl_guard.automata.searches.situation import PlannedEvent, Situation, Subproblem
from agentltl_guard.errors import LimitError

_MAX_SUBSETS = 200  # of rules that are searched one by one when the search over all of them passes its bound


def settled(situation: Situation, debts: Sequence[RuleSlice]) -> Situation | None:
    """The situation once the running calls have succeeded and the debts are paid, one after another.

    This is the quick way to show that there is no conflict. None does not show that there is one.
    """
    endings = [situation.success_of(call) for call in situation.running.values()]
    if endings:
        objections = situation.objections(endings, debts)
        if objections.broken:
            return None
        situation = situation.after(endings)
        debts = [*debts, *objections.owing]
    for debt in debts:
        current = situation.state_of(debt)
        if current is not None and current.state.broken:
            return None
        if current is not None and current.state.owing:
            events = _completion(situation, [debt]).events
            if events is None:
                return None
            situation = situation.after(events)
    return situation


def find_conflict(situation: Situation, debts: Sequence[RuleSlice]) -> list[RuleSlice]:
    """Slices that cannot all be satisfied, of which no rule can be left out. Nothing if the debts can be paid."""
    # A debt that cannot be paid by itself is far cheaper to find alone than among all the others.
    for debt in debts if len(debts) > 1 else ():
        with suppress(LimitError):
            if conflict := find_conflict(situation, [debt]):
                return conflict
    completion = _completion(situation, debts)
    return [] if completion.events is not None else _irreducible(situation, completion.slices)


class _Completion(NamedTuple):
    events: list[PlannedEvent] | None  # after which the session could finish; None if there are none
    slices: list[RuleSlice]  # that the last search took in


def _completion(situation: Situation, debts: Sequence[RuleSlice]) -> _Completion:
    slices = list(debts)
    for rounds in count(1):
        problem = Subproblem(situation, slices, Assumptions())
        answer = _completing_run(problem.product, problem.start)
        if not answer.is_decided:
            return _Completion(None, _unsatisfiable_subset(situation, slices))
        if answer.run is None:
            return _Completion(None, slices)
        followed = {call.number for call in problem.start.running}
        events = [situation.success_of(call) for number, call in situation.running.items() if number not in followed]
        events += problem.events_of(answer.run)
        broken, owing = situation.objections(events, slices)
        if not (broken or owing):
            return _Completion(events, slices)
        slices = situation.enlarged(slices, broken + owing, rounds)
        if len(slices) > MAX_SLICES:
            break
    raise LimitError(f"more than {MAX_SLICES} slices of rules depend on each other")


class _Answer(NamedTuple):
    run: list[Move] | None
    is_decided: bool = True


@lru_cache(maxsize=65_536)
def _completing_run(product: Product, start: ProductState) -> _Answer:
    """Each search has a budget of its own, so the answer is the same whether or not it was cached."""
    try:
        return _Answer(trimmed_run(product, start, lambda state: state.is_complete, Budget()))
    except LimitError:
        return _Answer(None, is_decided=False)


def is_unsatisfiable(situation: Situation, slices: Sequence[RuleSlice]) -> bool:
    """Whether that is proven, by a search over only these slices."""
    try:
        problem = Subproblem(situation, slices, Assumptions())
    except LimitError:
        return False
    answer = _completing_run(problem.product, problem.start)
    return answer.is_decided and answer.run is None


def rules_of(slices: Iterable[RuleSlice]) -> list[Machine]:
    return list(dict.fromkeys(each.machine for each in slices))


def _unsatisfiable_subset(situation: Situation, slices: list[RuleSlice]) -> list[RuleSlice]:
    """Proving that there is no way is far cheaper among the two or three rules in conflict than among many."""
    rules = rules_of(slices)
    subsets = (subset for size in (2, 3) if size < len(rules) for subset in combinations(rules, size))
    with_a_debtor = (subset for subset in subsets if any(machine.may_owe for machine in subset))
    for subset in islice(with_a_debtor, _MAX_SUBSETS):
        chosen = [each for each in slices if each.machine in subset]
        if is_unsatisfiable(situation, chosen):
            return chosen
    raise LimitError("the search has passed its bound")


def _irreducible(situation: Situation, slices: list[RuleSlice]) -> list[RuleSlice]:
    for machine in reversed(rules_of(slices)):
        others = [each for each in slices if each.machine is not machine]
        if others and is_unsatisfiable(situation, others):
            slices = others
    return slices
