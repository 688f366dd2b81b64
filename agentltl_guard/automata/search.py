"""Search the runs that could follow, for some slices of some rules at once.

Doom, look-ahead, advice and lint all ask it the same question: is there a run that reaches a goal and breaks nothing?
"""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from heapq import heappop, heappush
from itertools import count
from typing import Any, NamedTuple

from agentltl_guard.automata.alphabet import Alphabet, Letter, Part
from agentltl_guard.automata.automaton import State
from agentltl_guard.automata.cells import Cells, Seen, mask_for
from agentltl_guard.automata.residual import unmet
from agentltl_guard.automata.sensors import UNKNOWN_OUTCOME
from agentltl_guard.errors import LimitError
from agentltl_guard.logic.core import CALL, END, STATE

MAX_STEPS = 200_000
HORIZON = 32  # a limit with more room than this is taken as no limit
_COPIES = 3  # the last copy of a running call stands for any number of them

Token = tuple[int, int, int]  # a running call: the mask it began with, the outcomes it may have, and which copy it is
Place = tuple[State, tuple[Any, ...]]  # where one part stands: its state and the sketches of its registers


class Position(NamedTuple):
    places: tuple[Place, ...]
    running: frozenset[Token]

    @property
    def debt(self) -> int:
        return sum(len(list(unmet(state.owed))) for state, _ in self.places if state.owing)


class Move(NamedTuple):
    kind: int
    letter: Letter
    token: Token | None


class World:
    def __init__(self, parts: Sequence[Part]) -> None:
        self.parts, self.alphabet = parts, Alphabet(parts)
        self._followed = 0  # calls with these bits matter while they run
        for (machine, _), offset in zip(parts, self.alphabet.offsets, strict=False):
            for bits in (machine.atoms.in_flight.tracked, *(ending.call.bit << 1 for ending in machine.atoms.endings)):
                self._followed |= bits << offset
        self._windows = [
            (low, (1 << high - low) - 1)
            for low, high in zip(self.alphabet.offsets, self.alphabet.offsets[1:], strict=False)
        ]

    def mask_of(self, seen: Seen, keys: Sequence[Any]) -> int:
        """A real event as a mask. `keys` are the real keys of the parts."""
        masks = (mask_for(seen.get(key[0], {}), key) for key in keys)
        return sum(mask << offset for mask, offset in zip(masks, self.alphabet.offsets, strict=False))

    def position(
        self,
        slices: Sequence[tuple[Cells, Any, State]],
        now: float,
        calls: Iterable[tuple[int, Seen]],
        outcomes: int = UNKNOWN_OUTCOME,
        horizon: int = HORIZON,
    ) -> Position:
        """Where a real session stands, given each part's cells, real key and state, and the running calls."""
        keys = [key for _, key, _ in slices]
        tokens: dict[int, Hashable] = {}
        running: set[Token] = set()
        for call, seen in calls:
            if (mask := self.mask_of(seen, keys)) & self._followed:
                tokens[call] = token = _token(mask & self._followed | mask & self._followed >> 1, outcomes, running)
                running.add(token)
        places = []
        for (machine, _), (cells, key, state) in zip(self.parts, slices, strict=True):
            places.append((state, tuple(each.sketch(cells, key, now, tokens, horizon) for each in machine.registers)))
        return Position(tuple(places), frozenset(running))

    def moves(self, position: Position) -> Iterator[Move]:
        for token in sorted(position.running):
            for letter in self.alphabet.endings(token[0], token[1]):
                yield Move(END, letter, token)
        for letter in self.alphabet.calls:
            yield self.beginning(position, letter)
        for letter in self.alphabet.states:
            yield Move(STATE, letter, None)
        yield Move(END, self.alphabet.endings(0, UNKNOWN_OUTCOME)[0], None)

    def beginning(self, position: Position, letter: Letter, outcomes: int = UNKNOWN_OUTCOME) -> Move:
        followed = letter.mask & self._followed | letter.mask & self._followed >> 1
        return Move(CALL, letter, _token(followed, outcomes, position.running) if followed else None)

    def step(self, index: int, place: Place, move: Move) -> Place:
        """The state is `broken` if the move breaks that part."""
        state, sketches = place
        machine = self.parts[index].machine
        offset, window = self._windows[index]
        mask = move.letter.mask >> offset & window
        if not (mask or state.restless or (sketches and move.token)):
            return place
        imagined = []
        for register, sketch in zip(machine.registers, sketches, strict=True):
            sketch, mask = register.imagine(sketch, move.kind, move.token, mask)
            imagined.append(sketch)
        return machine.automaton.step(state, mask & machine.visible | move.kind), tuple(imagined)

    def after(self, position: Position, move: Move) -> list[Position]:
        """Nothing if the move breaks a part."""
        places = []
        for index, place in enumerate(position.places):
            places.append(self.step(index, place, move))
            if places[-1][0].broken:
                return []
        if move.token is None:
            return [Position(tuple(places), position.running)]
        if move.kind == CALL:
            return [Position(tuple(places), position.running | {move.token})]
        more = [position.running] if move.token[2] == _COPIES - 1 else []
        return [Position(tuple(places), running) for running in (position.running - {move.token}, *more)]

    def find(
        self,
        start: Position,
        goal: Callable[[Position], bool],
        *,
        shortest: bool = False,
        max_steps: int = MAX_STEPS,
    ) -> list[Move] | None:
        """A run to the goal, or None if there is none. Raises LimitError if it cannot tell within the bound.

        Runs without overlap are tried first. Among them the shortest, or else whichever pays debts soonest.
        """
        order, steps = count(), count(0, len(self.parts))
        came_from: dict[Position, tuple[Position, Move] | None] = {start: None}
        frontier: list[tuple[Any, ...]] = [((), 0, 0, start)]
        while frontier:
            _, _, length, position = heappop(frontier)
            if goal(position):
                return _path(came_from, position)
            for move in self.moves(position):
                if next(steps) > max_steps:
                    raise LimitError(f"the search needs more than {max_steps:,} steps")
                for after in self.after(position, move):
                    if after not in came_from:
                        came_from[after] = (position, move)
                        longer = length + (move.kind != END)
                        overlap = max(0, len(after.running - start.running) - 1)
                        rank = (overlap, longer) if shortest else (overlap, after.debt, -longer, len(after.running))
                        heappush(frontier, (rank, next(order), longer, after))
        return None


def _token(mask: int, outcomes: int, running: Iterable[Token]) -> Token:
    copies = [(mask, outcomes, copy) for copy in range(_COPIES)]
    return next((token for token in copies if token not in running), copies[-1])


def _path(came_from: dict[Position, tuple[Position, Move] | None], position: Position) -> list[Move]:
    moves = []
    while (link := came_from[position]) is not None:
        position, move = link
        moves.append(move)
    return moves[::-1]


def is_paid(position: Position) -> bool:
    return not any(state.owing for state, _ in position.places)
