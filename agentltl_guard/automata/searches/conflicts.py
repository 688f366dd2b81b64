"""Whether some debts can all be paid without breaking a rule, and if not, which rules stand in each other's way.

Running calls are assumed to go well.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import combinations, islice

from agentltl_guard.automata.machine import Machine
from agentltl_guard.automata.searches.chaining import Chain, Stuck
from agentltl_guard.automata.searches.product import Assumptions
from agentltl_guard.automata.searches.rule_slices import RuleSlice
from agentltl_guard.automata.searches.scenarios import Scenario, endings_of
from agentltl_guard.automata.searches.situation import Situation
from agentltl_guard.automata.searches.subproblems import enlarged, is_unsatisfiable, plan_for
from agentltl_guard.errors import LimitError

_MAX_RIVALS = 10  # debts that are searched together
_MAX_VALUES = 3  # for which one rule joins a search
_MAX_SUBSETS = 200  # of rules that are searched one by one when the search over all of them passes its bound
_ANYTHING_GOES = Assumptions()


def settled(situation: Situation, debts: Sequence[RuleSlice]) -> Situation | None:
    """The situation once the running calls have succeeded and the debts are paid, one after another.

    This is the quick way to show that there is no conflict. None does not show that there is one.
    """
    try:
        return _settle(situation, debts)
    except Stuck:
        return None


def _settle(situation: Situation, debts: Sequence[RuleSlice]) -> Situation:
    if situation.running:
        endings = endings_of(situation.running.values(), situation.neighbours)
        broken, owing = situation.objections(endings)
        if broken:
            raise Stuck(broken)
        situation = situation.after(endings)
        debts = [*debts, *owing]
    return Chain(lambda _: _ANYTHING_GOES).pay(situation, debts)


def find_conflict(situation: Situation, debts: Sequence[RuleSlice]) -> list[RuleSlice]:
    """Slices that cannot all be satisfied, of which no rule can be left out. Nothing if the debts can be paid.

    Raises LimitError if the searches cannot tell.
    """
    try:
        _settle(situation, debts)
        return []
    except Stuck as stuck:
        obstacles = list(stuck.slices)
    # Where chaining got stuck is the likeliest conflict. Otherwise debts compete for something, or for an order.
    if not is_unsatisfiable(situation, obstacles):
        rivals = (debt for debt in debts if not set(situation.neighbours.around([debt])).isdisjoint(obstacles))
        obstacles = _unsatisfiable_slices(situation, list(dict.fromkeys([*islice(rivals, _MAX_RIVALS), *obstacles])))
    return _irreducible(situation, obstacles)


def _unsatisfiable_slices(situation: Situation, slices: list[RuleSlice]) -> list[RuleSlice]:
    """Search among the slices, and again with those that object to the plan, until none does or there is no plan."""
    while True:
        try:
            plan = plan_for(situation, slices, _ANYTHING_GOES)
        except LimitError:
            return _unsatisfiable_subset(situation, slices)
        if plan is None:
            return slices
        events = [event for step in plan for event in step.events]
        planned_calls = {event.call for event in events}
        others = (begun for call, begun in situation.running.items() if call not in planned_calls)
        whole = Scenario([*endings_of(others, situation.neighbours).events, *events], situation.neighbours)
        broken, owing = situation.objections(whole)
        # A search can dodge one value of a rule by making up the next, without end. It is then let through.
        values = Counter(each.machine for each in slices)
        objecting = [each for each in broken + owing if each not in slices and values[each.machine] < _MAX_VALUES]
        if not objecting:
            return []
        slices = enlarged(slices, objecting)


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
