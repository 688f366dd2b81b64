"""Whether some debts can all be paid without breaking a rule, and if not, which rules stand in each other's way.

Running calls are assumed to go well. Everything here raises LimitError where its searches cannot tell.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import combinations, count, islice
from typing import NamedTuple

from agentltl_guard.automata.machine import Machine
from agentltl_guard.automata.searches.neighbours import MAX_SLICES, Neighbours
from agentltl_guard.automata.searches.product import Assumptions, Move, Product, ProductState
from agentltl_guard.automata.searches.rule_slices import RuleSlice, SliceState
from agentltl_guard.automata.searches.scenarios import PlannedEvent, Scenario, success_of
from agentltl_guard.automata.searches.search import Budget, trimmed_run
from agentltl_guard.automata.searches.situation import Situation, Subproblem
from agentltl_guard.errors import LimitError

_MAX_VALUES = 3  # for which one rule joins a search
_MAX_SUBSETS = 200  # of rules that are searched one by one when the search over all of them passes its bound


def settled(situation: Situation, debts: Sequence[RuleSlice]) -> Situation | None:
    """The situation once the running calls have succeeded and the debts are paid, one after another.

    This is the quick way to show that there is no conflict. None does not show that there is one.
    """
    if situation.running:
        endings = Scenario(_successes(situation, situation.running), situation.neighbours)
        objections = situation.objections(endings)
        if objections.broken:
            return None
        situation = situation.after(endings)
        debts = [*debts, *objections.owing]
    for debt in debts:
        current = situation.state_of(debt)
        if current is None or not (current.state.owing or current.state.broken):
            continue
        scenario = None if current.state.broken else _completion(situation, [debt]).scenario
        if scenario is None:
            return None
        situation = situation.after(scenario)
    return situation


def _successes(situation: Situation, calls: Iterable[int]) -> list[PlannedEvent]:
    return [success_of(situation.running[call], situation.neighbours) for call in calls]


def find_conflict(situation: Situation, debts: Sequence[RuleSlice]) -> list[RuleSlice]:
    """Slices that cannot all be satisfied, of which no rule can be left out. Nothing if the debts can be paid."""
    # A debt that cannot be paid by itself is far cheaper to find alone than among all the others.
    for debt in debts if len(debts) > 1 else ():
        with suppress(LimitError):
            if conflict := find_conflict(situation, [debt]):
                return conflict
    completion = _completion(situation, debts)
    return [] if completion.scenario is not None else _irreducible(situation, completion.slices)


class _Completion(NamedTuple):
    scenario: Scenario | None  # after which the session could finish; None if there is none
    slices: list[RuleSlice]  # that the last search took in


def _completion(situation: Situation, debts: Sequence[RuleSlice]) -> _Completion:
    slices = list(debts)
    for rounds in count(1):
        try:
            scenario = _completing_scenario(situation, slices)
        except LimitError:
            return _Completion(None, _unsatisfiable_subset(situation, slices))
        if scenario is None:
            return _Completion(None, slices)
        broken, owing = situation.objections(scenario)
        if not (broken or owing):
            return _Completion(scenario, slices)
        # A search can dodge one value of a rule by making up the next, without end. It is then let through.
        values = Counter(each.machine for each in slices)
        objecting = [each for each in broken + owing if each not in slices and values[each.machine] < _MAX_VALUES]
        if not objecting:
            return _Completion(scenario, slices)
        slices = situation.enlarged(slices, objecting, rounds)
        if len(slices) > MAX_SLICES:
            break
    raise LimitError(f"more than {MAX_SLICES} slices of rules depend on each other")


def _completing_scenario(situation: Situation, slices: list[RuleSlice]) -> Scenario | None:
    """One that satisfies these slices, whatever it does to others."""
    if situation.running:
        return _search_for_scenario(situation, slices)
    return _scenario_at_rest(situation.neighbours, tuple(slices), tuple(map(situation.state_of, slices)))


@lru_cache(maxsize=4096)
def _scenario_at_rest(
    neighbours: Neighbours, slices: tuple[RuleSlice, ...], states: tuple[SliceState | None, ...]
) -> Scenario | None:
    """While no call runs, the slices' states are all that the answer depends on."""
    return _search_for_scenario(Situation(neighbours, dict(zip(slices, states, strict=True)).get, {}), slices)


def _search_for_scenario(situation: Situation, slices: Sequence[RuleSlice]) -> Scenario | None:
    problem = Subproblem(situation, slices, Assumptions())
    answer = _completing_run(problem.product, problem.start)
    if not answer.is_decided:
        raise LimitError("the search has passed its bound")
    if answer.run is None:
        return None
    followed = {call.number for call in problem.start.running}
    other_endings = _successes(situation, (call for call in situation.running if call not in followed))
    return Scenario([*other_endings, *problem.events_of(answer.run)], situation.neighbours)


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
