"""A workflow as a transition system. Its state is a remainder: all that is left to do, or None at the end."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from agentltl_guard.errors import LimitError

MAX_MOVES = 500_000

# Which events of a step a transition stands for.
BEGINS = 1
ENDS = 2
WHOLE = BEGINS | ENDS

Remainder: TypeAlias = "Step | Choice | Fork | Begun | None"


@dataclass(eq=False, slots=True)
class Step:
    name: str
    then: Remainder
    node: Hashable  # its box in the diagram


@dataclass(eq=False, slots=True)
class Choice:
    """Options given as a function are worked out when first needed."""

    options: list[Remainder] | Callable[[], Iterable[Remainder]]


class Fork(NamedTuple):
    arms: tuple[Remainder, ...]
    join: Choice


class Begun(NamedTuple):
    """A step that is running."""

    step: Step


@dataclass(eq=False, slots=True)
class Transition:
    events: int
    step: Step
    lane: tuple[int, ...]  # the arms that lead to the step, so no two running steps share one
    after: Remainder


class Outlook(NamedTuple):
    """What can happen next."""

    transitions: list[Transition]
    can_end: bool


class Explorer:
    def __init__(self, bound: int, *, overlap: bool = False, matters: Callable[[str], object] | None = None) -> None:
        """Without `overlap`, a step begins and ends in one transition.

        Steps that do not matter keep one order among their siblings, which loses no verdict on a whole run.
        """
        self.bound = bound
        self.has_met_parallel_arms = False
        self._overlap = overlap
        self._matters = matters
        self._spent = 0
        self._known: dict[Remainder, Outlook] = {}

    def outlook(self, remainder: Remainder) -> Outlook:
        known = self._known.get(remainder)
        if known is None:
            known = self._known[remainder] = self._explore(remainder)
        return known

    def _spend(self, moves: int) -> None:
        self._spent += moves
        if self._spent > self.bound:
            raise LimitError(f"the workflow's interleavings take more than {self.bound:,} moves")

    def _explore(self, start: Remainder) -> Outlook:
        transitions: list[Transition] = []
        visited: set[Remainder] = set()
        stack = [start]
        while stack:
            remainder = stack.pop()
            if remainder in visited:
                continue
            visited.add(remainder)
            if isinstance(remainder, Step):
                events, after = (BEGINS, Begun(remainder)) if self._overlap else (WHOLE, remainder.then)
                transitions.append(Transition(events, remainder, (), after))
            elif isinstance(remainder, Begun):
                transitions.append(Transition(ENDS, remainder.step, (), remainder.step.then))
            elif isinstance(remainder, Choice):
                if callable(remainder.options):
                    remainder.options = list(self._counted(remainder.options()))
                stack += reversed(remainder.options)
            elif isinstance(remainder, Fork):
                arms = self._interleaved(remainder)
                transitions += arms.transitions
                if arms.can_end:
                    stack.append(remainder.join)
        self._spend(len(transitions))
        return Outlook(transitions, can_end=None in visited)

    def _counted(self, options: Iterable[Remainder]) -> Iterator[Remainder]:
        for option in options:
            self._spend(len(option.arms) if isinstance(option, Fork) else 1)
            yield option

    def _interleaved(self, fork: Fork) -> Outlook:
        """The transitions of a fork's arms, and whether all the arms can be over."""
        arms = fork.arms
        self.has_met_parallel_arms |= len(arms) > 1
        transitions = []
        can_end = True
        for index in self._arms_to_try(arms):
            own = self.outlook(arms[index])
            can_end &= own.can_end
            self._spend(len(own.transitions) * (len(arms) // 32))  # a very wide fork costs memory with each move
            for each in own.transitions:
                rest = (*arms[:index], each.after, *arms[index + 1 :])
                after = Fork(rest, fork.join) if any(rest) else fork.join
                transitions.append(Transition(each.events, each.step, (index, *each.lane), after))
        return Outlook(transitions, can_end)

    def _arms_to_try(self, arms: tuple[Remainder, ...]) -> Iterable[int]:
        """A step that does not matter goes first, and alone."""
        if self._matters is not None:
            for index, arm in enumerate(arms):
                step = arm.step if isinstance(arm, Begun) else arm
                if isinstance(step, Step) and not self._matters(step.name):
                    return [index]
        return range(len(arms))
