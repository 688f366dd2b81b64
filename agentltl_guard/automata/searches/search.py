"""Is there a run of a product that reaches a goal and breaks nothing? Doom, look-ahead, advice and lint all ask that.

Both searches try runs without overlapping calls first. They return None if there is no run, and raise LimitError if
they cannot tell within their budget, which counts steps and never time.
"""

from collections.abc import Callable, Hashable, Iterator
from heapq import heappop, heappush
from itertools import count
from operator import ge
from typing import NamedTuple

from agentltl_guard.automata.searches.product import Move, Product, ProductState, reacting_slices
from agentltl_guard.errors import LimitError
from agentltl_guard.logic.core import END

MAX_STEPS = 100_000  # for one rule alone
MAX_JOINT_STEPS = 20_000  # for rules together, where a search holds up a call or its answer

Goal = Callable[[ProductState], bool]


class Budget:
    """Steps that one or several searches may take."""

    def __init__(self, steps: int | None = None) -> None:
        self.left = MAX_JOINT_STEPS if steps is None else steps

    def spend(self, steps: int) -> None:
        self.left -= steps
        if self.left < 0:
            raise LimitError("the search has passed its bound")


class _Visit(NamedTuple):
    """A state that a search has reached. The least is visited next."""

    rank: tuple[int, ...]
    order: int  # breaks ties, so that no comparison reaches the fields below
    state: ProductState
    length: int = 0  # of the run so far, not counting endings
    move: Move | None = None
    previous: "_Visit | None" = None

    def run(self) -> list[Move]:
        moves = []
        visit = self
        while visit.move is not None and visit.previous is not None:
            moves.append(visit.move)
            visit = visit.previous
        return moves[::-1]


def shortest_run(product: Product, start: ProductState, goal: Goal, budget: Budget) -> list[Move] | None:
    cost = _cost_of_a_move(start)
    order = count(1)
    reached = {start}
    frontier = [_Visit((), 0, start)]
    while frontier:
        visit = heappop(frontier)
        if goal(visit.state):
            return visit.run()
        reacting = reacting_slices(visit.state)
        for move in _moves(product, visit.state):
            budget.spend(cost)
            for state in product.after(visit.state, move, reacting):
                if state not in reached:
                    reached.add(state)
                    length = visit.length + (move.kind != END)
                    rank = (_overlap(state), length, len(state.new_calls))
                    heappush(frontier, _Visit(rank, next(order), state, length, move, visit))
    return None


def any_run(product: Product, start: ProductState, goal: Goal, budget: Budget) -> list[Move] | None:
    """It goes depth first, towards whatever pays a debt, so the run may have needless calls."""
    cost = _cost_of_a_move(start)
    order = count(1)
    reached = _Reached(product, start)
    frontier = [_Visit((0, start.debt), 0, start)]
    last_paying = 0  # where there are many debts, the next move that pays one usually stands beside the last
    while frontier:
        visit = heappop(frontier)
        if goal(visit.state):
            return visit.run()
        debt = visit.state.debt
        reacting = reacting_slices(visit.state)
        moves = list(enumerate(_moves(product, visit.state)))
        for position, move in moves[last_paying:] + moves[:last_paying]:
            budget.spend(cost)
            pays = False
            for state in filter(reached.add, product.after(visit.state, move, reacting)):
                length = visit.length + (move.kind != END)
                debt_left = state.debt
                rank = (_overlap(state), debt_left, -length, len(state.running))
                heappush(frontier, _Visit(rank, next(order), state, length, move, visit))
                pays = debt_left < debt
            if pays:  # follow it at once, and come back for the other moves only if it leads nowhere
                heappush(frontier, visit)
                last_paying = position
                break
    return None


def trimmed_run(product: Product, start: ProductState, goal: Goal, budget: Budget) -> list[Move] | None:
    """Any run, less the calls that it can do without."""
    run = any_run(product, start, goal, budget)
    if run is None:
        return None
    for index in reversed(range(len(run))):
        if run[index].kind != END:
            shorter = _without(run, index)
            end = _state_after(product, start, shorter)
            if end is not None and goal(end):
                run = shorter
    return run


def _cost_of_a_move(start: ProductState) -> int:
    """In steps. Many slices, or a large residual, make each move slower."""
    clauses = max(len(each.state.owed) for each in start.slices)
    return 1 + len(start.slices) // 8 + clauses // 8


def _moves(product: Product, state: ProductState) -> Iterator[Move]:
    """Where overlap cannot help, a call that the search has begun ends before anything else happens."""
    if product.is_sequential and (begun := state.new_calls):
        return product.endings(begun)
    return product.moves(state)


def _overlap(state: ProductState) -> int:
    return max(0, len(state.new_calls) - 1)


class _Reached:
    """A state is not new if one was reached that differs only in having at least as much room under each limit."""

    def __init__(self, product: Product, start: ProductState) -> None:
        self._limits = product.plain_limits
        self._rooms: dict[Hashable, list[list[int]]] = {}
        self.add(start)

    def add(self, state: ProductState) -> bool:
        """Whether the state is new."""
        rest: list[Hashable] = list(state.slices)
        room = []
        for index, limit in self._limits.items():
            rest[index] = state.slices[index].state
            room.append(limit.room(state.slices[index].summaries[0]) or 0)
        earlier = self._rooms.setdefault((*rest, state.running), [])
        if any(all(map(ge, other, room)) for other in earlier):
            return False
        earlier.append(room)
        return True


def _without(run: list[Move], index: int) -> list[Move]:
    """The run less one state, or less one call and its ending."""
    shorter = run[:index] + run[index + 1 :]
    if (call := run[index].call) is not None:
        for position in range(index, len(shorter)):
            if shorter[position].call == call:
                del shorter[position]
                break
    return shorter


def _state_after(product: Product, state: ProductState, run: list[Move]) -> ProductState | None:
    for move in run:
        if not (states := product.after(state, move)):
            return None
        state = states[0]
    return state
