"""A workflow as a transition system. A place is all that is left to do, and None is the end."""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from agentltl_guard.errors import LimitError

MAX_MOVES = 500_000
BEGINS, ENDS, WHOLE = 1, 2, 3  # which events of a step a move stands for

Place: TypeAlias = "Step | Choice | Fork | Running | None"


@dataclass(eq=False, slots=True)
class Step:
    name: str
    then: Place
    node: Hashable  # its box in the diagram


@dataclass(eq=False, slots=True)
class Choice:
    """Options given as a function are worked out when first needed."""

    options: list[Place] | Callable[[], Iterable[Place]]


class Fork(NamedTuple):
    arms: tuple[Place, ...]
    join: Choice


class Running(NamedTuple):
    step: Step


# Events, step, lane (the arms that lead to it, so no two running steps share one), and the place after.
Move = tuple[int, Step, tuple[int, ...], Place]


class Explorer:
    """Without `overlap`, a step begins and ends in one move."""

    def __init__(self, bound: int, overlap: bool = False, matters: Callable[[str], object] | None = None) -> None:
        """Steps that do not matter keep one order among their siblings, which loses no verdict on a whole run."""
        self.bound, self.overlap, self.matters = bound, overlap, matters
        self.forked = False
        self._spent = 0
        self._known: dict[Place, tuple[list[Move], bool]] = {}

    def moves(self, place: Place) -> tuple[list[Move], bool]:
        """What can happen next, and whether the run can end here instead."""
        known = self._known.get(place)
        if known is None:
            known = self._known[place] = self._explore(place)
        return known

    def _spend(self, moves: int) -> None:
        self._spent += moves
        if self._spent > self.bound:
            raise LimitError(f"the workflow's interleavings take more than {self.bound:,} moves")

    def _explore(self, start: Place) -> tuple[list[Move], bool]:
        moves: list[Move] = []
        seen: set[Place] = set()
        stack = [start]
        while stack:
            place = stack.pop()
            if place in seen:
                continue
            seen.add(place)
            if isinstance(place, Step):
                moves.append((BEGINS, place, (), Running(place)) if self.overlap else (WHOLE, place, (), place.then))
            elif isinstance(place, Running):
                moves.append((ENDS, place.step, (), place.step.then))
            elif isinstance(place, Choice):
                if callable(place.options):
                    place.options = list(self._counted(place.options()))
                stack += reversed(place.options)
            elif isinstance(place, Fork) and self._interleave(place, moves):
                stack.append(place.join)
        self._spend(len(moves))
        return moves, None in seen

    def _counted(self, options: Iterable[Place]) -> Iterable[Place]:
        for option in options:
            self._spend(len(option.arms) if isinstance(option, Fork) else 1)
            yield option

    def _interleave(self, fork: Fork, moves: list[Move]) -> bool:
        """Adds the moves of the arms. True if all of them can be over."""
        arms, over = fork.arms, True
        self.forked |= len(arms) > 1
        idle = next((index for index, arm in enumerate(arms) if self._is_idle(arm)), None) if self.matters else None
        for index in range(len(arms)) if idle is None else [idle]:
            own, ends = self.moves(arms[index])
            over &= ends
            self._spend(len(own) * (len(arms) // 32))  # a very wide fork costs memory with each move
            for events, step, lane, after in own:
                rest = (*arms[:index], after, *arms[index + 1 :])
                moves.append((events, step, (index, *lane), Fork(rest, fork.join) if any(rest) else fork.join))
        return over

    def _is_idle(self, arm: Place) -> bool:
        step = arm.step if isinstance(arm, Running) else arm
        return isinstance(step, Step) and self.matters is not None and not self.matters(step.name)
