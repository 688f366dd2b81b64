"""Search among only a few slices of a situation, and turn the run that is found into planned events."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import count
from typing import NamedTuple

from agentltl_guard.automata.events import SUCCESS
from agentltl_guard.automata.searches.alphabet import PossibleEvent
from agentltl_guard.automata.searches.neighbours import Neighbours
from agentltl_guard.automata.searches.product import Assumptions, Move, Product, ProductState, RunningCall, product_of
from agentltl_guard.automata.searches.rule_slices import Aliases, RuleSlice, SliceState, tells_values_apart
from agentltl_guard.automata.searches.scenarios import PlannedEvent, Scenario, success_of
from agentltl_guard.automata.searches.search import Budget, any_run, shortest_run, trimmed_run
from agentltl_guard.automata.searches.situation import Situation
from agentltl_guard.errors import LimitError
from agentltl_guard.logic.core import CALL, END
from agentltl_guard.logic.matching import MISSING

MAX_REFINED = 8
_STEPS_FOR_SHORTEST = 1_000  # past these there are too many orders to compare

Plan = Sequence[Scenario]  # each is one state, one ending, or calls from their beginning to their end


class _Goal(NamedTuple):
    """An event would be admitted. Without one, the session could finish."""

    kind: int | None
    masks: tuple[int, ...]  # of the event, for each slice
    must_complete: bool  # and after the event, the session could still come to finish


def plan_for(
    situation: Situation,
    slices: Sequence[RuleSlice],
    assumptions: Assumptions,
    event: PlannedEvent | None = None,
    *,
    must_complete: bool = False,
) -> Plan | None:
    """Steps after which these slices admit the event, or without one owe nothing, whatever that does to others.

    None if there are no such steps. Raises LimitError if the search cannot tell.
    """
    if event is None:
        goal = _Goal(None, (), must_complete)
    else:
        goal = _Goal(event.kind, tuple([event.mask(each) for each in slices]), must_complete)
    if situation.running:
        return _Subproblem(situation, slices, assumptions).plan(goal)
    states = tuple([situation.state_of(each) for each in slices])
    return _plan_at_rest(situation.neighbours, tuple(slices), states, assumptions, goal)


def is_unsatisfiable(situation: Situation, slices: Sequence[RuleSlice]) -> bool:
    """Whether it is proven that these slices alone leave no way to finish."""
    try:
        return plan_for(situation, slices, Assumptions()) is None
    except LimitError:
        return False


def enlarged(slices: Sequence[RuleSlice], objecting: Sequence[RuleSlice]) -> list[RuleSlice]:
    """The slices for the next search. Raises LimitError if the last one was already as large as is worth trying."""
    if len(slices) > MAX_REFINED:
        raise LimitError(f"more than {MAX_REFINED} slices of rules depend on each other")
    return list(dict.fromkeys([*slices, *objecting]))


@lru_cache(maxsize=8192)
def _plan_at_rest(
    neighbours: Neighbours,
    slices: tuple[RuleSlice, ...],
    states: tuple[SliceState | None, ...],
    assumptions: Assumptions,
    goal: _Goal,
) -> Plan | None:
    """While no call runs, the slices' states are all that a plan depends on."""
    situation = Situation(neighbours, dict(zip(slices, states, strict=True)).get, {})
    return _Subproblem(situation, slices, assumptions).plan(goal)


class _Subproblem:
    def __init__(self, situation: Situation, slices: Sequence[RuleSlice], assumptions: Assumptions) -> None:
        self._situation = situation
        self._slices = slices
        self._wants_shortest = assumptions.plain
        self._aliases = Aliases()
        keeps_values = tells_values_apart(tuple([each.machine for each in slices]))
        self._product = product_of(tuple(slices) if keeps_values else self._aliases.hide(slices), assumptions)
        running = []
        for event in situation.running.values():
            if followed := self._product.joined([event.mask(each) for each in slices]) & self._product.followed:
                running.append(RunningCall(followed, SUCCESS, event.call))
        states = [state for each in slices if (state := situation.state_of(each))]
        self._start = ProductState(tuple(states), frozenset(running))

    def plan(self, goal: _Goal) -> Plan | None:
        run = _run_to(self._product, self._start, goal, self._wants_shortest)
        if isinstance(run, LimitError):
            raise LimitError(*run.args)
        if run is None:
            return None
        return [Scenario(events, self._situation.neighbours) for events in _in_steps(self._events_of(run))]

    def _events_of(self, run: Iterable[Move]) -> Iterator[PlannedEvent]:
        neighbours = self._situation.neighbours
        numbers = count(self._situation.next_call(), -1)
        begun = {call: self._situation.running[call.number] for call in self._start.running}
        means_absent = any(MISSING in each.key for each in self._slices)
        for kind, possible, call in run:
            data = {path: self._aliases.reveal(value) for path, value in possible.data.items()}
            searched = dict(zip(self._slices, self._product.split(possible.mask), strict=True))
            if kind == END:
                beginning = begun[call] if call else PlannedEvent(CALL, 0, {})
                facts = neighbours.ending_facts(beginning.facts, possible.outcome)
                yield PlannedEvent(END, beginning.call, facts, "", data, possible.outcome, searched)
                continue
            facts = neighbours.beginning_facts(kind, possible.name, data, means_absent=means_absent)
            number = next(numbers) if kind == CALL else 0
            event = PlannedEvent(kind, number, facts, possible.name, data, SUCCESS, searched)
            yield event
            if call is not None:
                begun[call] = event
            elif kind == CALL:  # no slice of the search minds when or how it ends
                yield success_of(event, neighbours)


def _in_steps(events: Iterable[PlannedEvent]) -> Iterator[list[PlannedEvent]]:
    """Cut wherever no planned call is running."""
    step = []
    running = set()
    for event in events:
        step.append(event)
        if event.kind == CALL:
            running.add(event.call)
        elif event.kind == END:
            running.discard(event.call)
        if not running:
            yield step
            step = []
    if step:
        yield step


@lru_cache(maxsize=65_536)
def _run_to(product: Product, start: ProductState, goal: _Goal, wants_shortest: bool) -> list[Move] | LimitError | None:
    """Each search has a budget of its own, so the answer is the same whether or not it was cached."""
    budget_to_complete = Budget()
    event = PossibleEvent(product.joined(goal.masks), "", {})

    def can_complete(state: ProductState) -> bool:
        return any_run(product, state, lambda end: end.is_complete, budget_to_complete) is not None

    def is_reached(state: ProductState) -> bool:
        if goal.kind is None:
            return state.is_complete
        if state.new_calls:
            return False
        move = product.beginning(state, event) if goal.kind == CALL else Move(goal.kind, event)
        return any(not goal.must_complete or can_complete(after) for after in product.after(state, move))

    if wants_shortest:
        with suppress(LimitError):
            return shortest_run(product, start, is_reached, Budget(_STEPS_FOR_SHORTEST))
    try:
        return trimmed_run(product, start, is_reached, Budget())
    except LimitError as error:
        return error.with_traceback(None)
