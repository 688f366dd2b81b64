"""Find a way forward one rule at a time: plan for one slice, and where another objects, satisfy that one first.

This is backward chaining. Its searches are tiny, so it costs about as much as the way is long, however many rules
there are. But it never goes back on a choice, so when it finds nothing there may still be a way.
"""

from collections import deque
from collections.abc import Callable, Iterable, Sequence

from agentltl_guard.automata.searches.product import Assumptions
from agentltl_guard.automata.searches.rule_slices import RuleSlice
from agentltl_guard.automata.searches.scenarios import PlannedEvent, Scenario
from agentltl_guard.automata.searches.search import Budget
from agentltl_guard.automata.searches.situation import Situation
from agentltl_guard.automata.searches.subproblems import plan_for
from agentltl_guard.errors import LimitError

_MAX_PLANS = 1_000
_MAX_DEPTH = 100
_MAX_TOGETHER = 6  # slices in one plan


class Stuck(Exception):
    """No way was found past these slices."""

    def __init__(self, slices: Sequence[RuleSlice]) -> None:
        self.slices = slices


class Chain:
    """Each method returns the situation that its steps lead to, or raises Stuck."""

    def __init__(self, assumptions_for: Callable[[Sequence[RuleSlice]], Assumptions]) -> None:
        self._assumptions_for = assumptions_for
        self._budget = Budget(_MAX_PLANS)
        self._waiting: list[RuleSlice] = []  # each for the next one to be satisfied

    def pay(self, situation: Situation, debts: Iterable[RuleSlice]) -> Situation:
        """These debts, and those that paying them brings."""
        pending = deque([debt] for debt in debts)  # each after the debts whose payment brought it
        while pending:
            *causes, debt = pending.popleft()
            if not situation.owes(debt):
                continue
            try:
                paid = self._satisfy(situation, debt, None)
            except Stuck as stuck:
                raise Stuck(list(dict.fromkeys([*causes, *stuck.slices]))) from None
            for debtor in (each for step in paid.steps_since(situation) for each in step.possible_debtors):
                if paid.owes(debtor) and (debtor == debt or not situation.owes(debtor)):
                    pending.append([*causes, debt, debtor])
            situation = paid
        return situation

    def clear_way(self, situation: Situation, step: Scenario) -> Situation:
        """So that no slice objects to the step."""
        while (objecting := situation.first_broken_by(step)) is not None:
            cleared = self._satisfy(situation, objecting, step.events[0])
            if cleared is situation:  # it objects to how the step ends
                raise Stuck([objecting])
            situation = cleared
        return situation

    def _satisfy(self, situation: Situation, rule_slice: RuleSlice, event: PlannedEvent | None) -> Situation:
        """So that the slice admits the event, or without one owes nothing."""
        if rule_slice in self._waiting or len(self._waiting) >= _MAX_DEPTH:
            raise Stuck([rule_slice])
        self._waiting.append(rule_slice)
        try:
            return self._plan_and_take(situation, [rule_slice], event)
        except LimitError:
            raise Stuck([rule_slice]) from None
        finally:
            self._waiting.pop()

    def _plan_and_take(self, situation: Situation, slices: list[RuleSlice], event: PlannedEvent | None) -> Situation:
        self._budget.spend(1)
        plan = plan_for(situation, slices, self._assumptions_for(slices), event)
        if plan is None:
            raise Stuck(slices)
        try:
            reached = situation
            for step in plan:
                reached = self.clear_way(reached, step).after(step)
            return reached
        except Stuck as stuck:
            together = list(dict.fromkeys([*slices, *stuck.slices]))
        # What no earlier step can satisfy may yet accept another call, or other arguments.
        if not len(slices) < len(together) <= _MAX_TOGETHER:
            raise Stuck(together)
        return self._plan_and_take(situation, together, event)
