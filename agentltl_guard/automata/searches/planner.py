"""The search behind advice: steps that no rule objects to, after which an event is admitted or the session can end."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial

from agentltl_guard.automata.events import UNKNOWN_OUTCOME
from agentltl_guard.automata.machine import Machine
from agentltl_guard.automata.searches.chaining import Chain, Stuck
from agentltl_guard.automata.searches.conflicts import find_conflict
from agentltl_guard.automata.searches.product import Assumptions
from agentltl_guard.automata.searches.rule_slices import RuleSlice
from agentltl_guard.automata.searches.scenarios import PlannedEvent, Scenario
from agentltl_guard.automata.searches.situation import Situation
from agentltl_guard.automata.searches.subproblems import Plan, enlarged, plan_for
from agentltl_guard.errors import LimitError
from agentltl_guard.logic.core import CALL

_MAX_FOR_SHORTEST = 4  # slices; among more there are too many orders to compare


class Planner:
    def __init__(
        self,
        attempt: PlannedEvent | None,
        deciding: Situation,
        debtors: list[RuleSlice],
        answered: Mapping[RuleSlice, int],
    ) -> None:
        """Look-ahead judges by the slices that `deciding` knows, of which the `debtors` may owe.

        `answered` has the atoms of the look-ups whose answers are known.
        """
        self._attempt = attempt
        self._deciding = deciding
        self._debtors = debtors
        self._answered = answered

    def is_hopeless(self, rule_slice: RuleSlice) -> bool:
        """Whether this slice alone refuses for good, which is the usual case and quick to tell."""
        with suppress(LimitError):
            return self._plan(self._deciding, [rule_slice], UNKNOWN_OUTCOME, must_complete=False) is None
        return False

    def find(self, situation: Situation, slices: list[RuleSlice], outcomes: int) -> list[PlannedEvent] | None:
        """Search among these slices, and again with those that object, until none does."""
        must_complete = False
        has_chained = False
        while True:
            if len(slices) > _MAX_FOR_SHORTEST and not has_chained:
                has_chained = True
                try:
                    return self._chained(situation, slices, outcomes)
                except Stuck as stuck:  # the full search starts afresh, from where the trouble is
                    slices = list(stuck.slices)
            plan = self._plan(situation, slices, outcomes, must_complete)
            if plan is None:
                return None
            whole = self._with_attempt(situation, plan)
            objecting = [each for each in self._objecting(situation, whole) if each not in slices]
            if not objecting and self._attempt:
                # Where look-ahead would refuse, the next search must also find a way on from the event.
                conflict = self._conflict_after(whole)
                if conflict and not (must_complete and set(conflict) <= set(slices)):
                    objecting, must_complete = conflict, True
            if not objecting:
                return _events_of(plan)
            slices = enlarged(slices, objecting)

    def _plan(self, situation: Situation, slices: list[RuleSlice], outcomes: int, must_complete: bool) -> Plan | None:
        if not slices:
            return []
        assumptions = self._assumptions(outcomes, slices)
        return plan_for(situation, slices, assumptions, self._attempt, must_complete=must_complete)

    def _objecting(self, situation: Situation, scenario: Scenario) -> list[RuleSlice]:
        """A way to finish must also leave nothing owed."""
        broken, owing = situation.objections(scenario)
        if self._attempt is not None:
            return broken
        return [*broken, *owing, *filter(situation.after(scenario).owes, self._debtors)]

    def _chained(self, situation: Situation, slices: list[RuleSlice], outcomes: int) -> list[PlannedEvent]:
        """A way that may not be the shortest. Raises Stuck if none is found."""
        chain = Chain(partial(self._assumptions, outcomes))
        if self._attempt is None:
            return _events_of(chain.pay(situation, slices).steps_since(situation))
        plan = chain.clear_way(situation, self._with_attempt(situation, [])).steps_since(situation)
        if conflict := self._conflict_after(self._with_attempt(situation, plan)):
            raise Stuck([*slices, *conflict])
        return _events_of(plan)

    def _assumptions(self, outcomes: int, slices: Sequence[RuleSlice]) -> Assumptions:
        ignored = tuple([_reset_atoms(each.machine) | self._answered.get(each, 0) for each in slices])
        return Assumptions(outcomes, plain=True, ignored=ignored)

    def _with_attempt(self, situation: Situation, plan: Plan) -> Scenario:
        events = _events_of(plan)
        if self._attempt is not None:
            events.append(self._attempt._replace(call=situation.next_call() if self._attempt.kind == CALL else 0))
        return Scenario(events, situation.neighbours)

    def _conflict_after(self, scenario: Scenario) -> list[RuleSlice]:
        """What look-ahead would hold against a scenario. A session that is trapped already is not held to that."""
        conflict = self._conflict_in(self._deciding.after(scenario))
        return [] if conflict and self._conflict_in(self._deciding) else conflict

    def _conflict_in(self, situation: Situation) -> list[RuleSlice]:
        debts = [each for each in self._debtors if situation.owes(each)]
        try:
            return find_conflict(situation, debts)
        except LimitError:
            return []


def _events_of(plan: Plan) -> list[PlannedEvent]:
    return [event for step in plan for event in step.events]


def _reset_atoms(machine: Machine) -> int:
    return sum(register.reset_atoms for register in machine.registers)
