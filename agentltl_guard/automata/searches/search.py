"""Search the runs that could follow, for some slices of some rules at once.

Doom, look-ahead, advice and lint all ask it the same question: is there a run that reaches a goal and breaks nothing?
"""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from functools import cached_property, lru_cache
from heapq import heappop, heappush
from itertools import count
from operator import ge
from typing import Any, NamedTuple

from agentltl_guard.automata.automaton import State
from agentltl_guard.automata.cells import Cells, EventFacts, Key, mask_for
from agentltl_guard.automata.searches.alphabet import Alphabet, Letter, Part
from agentltl_guard.automata.sensors import UNKNOWN_OUTCOME
from agentltl_guard.automata.totals import Counter
from agentltl_guard.errors import LimitError
from agentltl_guard.logic.core import CALL, END, STATE

MAX_STEPS = 100_000  # for one rule alone
MAX_JOINT_STEPS = 20_000  # for rules together, where a search holds up a call or its answer
HORIZON = 32  # a limit with more room than this is taken as no limit
_COPIES = 2  # of one call that a search lets run at once, unless some rule counts their endings

Token = tuple[int, int, int]  # a running call: the mask it began with, the outcomes it may have, and which copy it is
Place = tuple[State, tuple[Any, ...]]  # where one part stands: its state and the sketches of its registers


class Position(NamedTuple):
    places: tuple[Place, ...]
    running: frozenset[Token]


class Move(NamedTuple):
    kind: int
    letter: Letter
    token: Token | None


class World:
    """Parts that run side by side. Their masks lie next to each other in one integer."""

    def __init__(self, parts: Sequence[Part]) -> None:
        self.parts = parts
        self.offsets = [0]
        for part in parts:
            self.offsets.append(self.offsets[-1] + part.machine.atoms.next_bit.bit_length())
        self.followed = [_followed(part) << offset for part, offset in zip(parts, self.offsets, strict=False)]
        self.search = lru_cache(maxsize=64)(self._new_search)

    @cached_property
    def alphabet(self) -> Alphabet:
        return Alphabet(self.parts, self.offsets)

    def _new_search(self, active: tuple[int, ...] | None = None, outcomes: int = UNKNOWN_OUTCOME) -> "Search":
        return Search(self, tuple(range(len(self.parts))) if active is None else active, outcomes)

    def mask_of(self, seen: EventFacts, keys: Sequence[Key]) -> int:
        """A real event as a mask. `keys` are the real keys of the parts."""
        return sum(
            mask_for(seen[key[0]], key) << at for key, at in zip(keys, self.offsets, strict=False) if key[0] in seen
        )

    def position(
        self,
        cells: Iterable[Cells],
        keys: Sequence[Key],
        states: Iterable[State],
        now: float,
        calls: Iterable[tuple[int, EventFacts]] = (),
        outcomes: int = UNKNOWN_OUTCOME,
        horizon: int = HORIZON,
    ) -> Position:
        """Where a real session stands. Its running `calls` may have these `outcomes`."""
        tokens: dict[int, Hashable] = {}
        running: set[Token] = set()
        for call, seen in calls:
            if mask := self.mask_of(seen, keys) & sum(self.followed):
                tokens[call] = token = _token(mask, outcomes, running, horizon + 2)
                running.add(token)
        places = [
            (state, tuple(register.sketch(own, key, now, tokens, horizon) for register in part.machine.registers))
            for part, own, key, state in zip(self.parts, cells, keys, states, strict=False)
        ]
        return Position(tuple(places), frozenset(running))


def _followed(part: Part) -> int:
    """The calls that matter to a part while they run."""
    atoms = part.machine.atoms
    return sum(
        3 * call.bit
        for call in atoms.calls
        if atoms.in_flight.tracked & call.bit << 1 or any(ending.call is call for ending in atoms.endings)
    )


class Search:
    """The moves of a world in which only the `active` parts count, and new calls have these `outcomes`."""

    def __init__(self, world: World, active: tuple[int, ...], outcomes: int) -> None:
        self.world, self.active, self.outcomes = world, active, outcomes
        offsets = world.offsets
        self._windows = {index: (1 << offsets[index + 1]) - (1 << offsets[index]) for index in active}
        self._followed = sum(world.followed[index] for index in active)
        self._calls, self._states = self._distinct(world.alphabet.calls), self._distinct(world.alphabet.states)
        self._step = lru_cache(maxsize=16_384)(self._new_step)
        machines = [world.parts[index].machine for index in active]
        self._copies_differ = any(machine.atoms.in_flight.overlaps for machine in machines)
        self._sequential = not any(machine.rewards_overlap for machine in machines)
        kinds = {i: [type(r) is Counter and not r.permits for r in world.parts[i].machine.registers] for i in active}
        self._limits = dict.fromkeys(index for index in active if kinds[index] == [True])
        counts_endings = any(getattr(r, "permits", False) for machine in machines for r in machine.registers)
        self._copies = HORIZON + 1 if counts_endings else _COPIES
        # One rule alone is judged exactly, so there a further copy stands for any number.
        self._unbounded = len(world.parts) == 1 and not counts_endings
        self._copies += self._unbounded

    def _distinct(self, letters: list[Letter]) -> list[Letter]:
        visible, distinct = sum(self._windows.values()), dict[int, Letter]()
        for letter in sorted(letters, key=lambda letter: (letter.mask & ~visible).bit_count()):
            distinct.setdefault(letter.mask & visible, letter)
        return list(distinct.values())

    def _endings(self, position: Position, tokens: frozenset[Token]) -> Iterator[Move]:
        for token in sorted(tokens):
            if self._copies_differ or (*token[:2], token[2] + 1) not in position.running:
                yield from (Move(END, letter, token) for letter in self.world.alphabet.endings(token[0], token[1]))

    def moves(self, position: Position) -> Iterator[Move]:
        alphabet = self.world.alphabet
        yield from self._endings(position, position.running)
        yield from (self.beginning(position, letter) for letter in self._calls)
        yield from (Move(STATE, letter, None) for letter in self._states)
        yield Move(END, alphabet.endings(0, self.outcomes)[0], None)

    def beginning(self, position: Position, letter: Letter, outcomes: int | None = None) -> Move:
        followed = letter.mask & self._followed
        token = _token(followed, outcomes or self.outcomes, position.running, self._copies) if followed else None
        return Move(CALL, letter, token)

    def after(self, position: Position, move: Move) -> list[Position]:
        """Nothing if the move breaks a part."""
        places = list(position.places)
        kind, letter, token = move
        for index, window in self._windows.items():
            state, sketches = places[index]
            if letter.mask & window or state.restless or (sketches and token and token[0] & window):
                places[index] = self._step(index, state, sketches, kind, letter.mask & window, token)
                if places[index][0].broken:
                    return []
        if token is None or kind == CALL:
            return [Position(tuple(places), position.running if token is None else position.running | {token})]
        more = [position.running] if self._unbounded and token[2] >= _COPIES else []
        return [Position(tuple(places), running) for running in (position.running - {token}, *more)]

    def _new_step(
        self, index: int, state: State, sketches: tuple[Any, ...], kind: int, mask: int, token: Token | None
    ) -> Place:
        machine = self.world.parts[index].machine
        mask >>= self.world.offsets[index]
        imagined = []
        for register, sketch in zip(machine.registers, sketches, strict=True):
            sketch, mask = register.imagine(sketch, kind, token, mask)
            imagined.append(sketch)
        return machine.automaton.step(state, mask & machine.visible | kind), tuple(imagined)

    def debt(self, position: Position) -> int:
        return sum(position.places[index][0].owing for index in self.active)

    def is_paid(self, position: Position) -> bool:
        return not self.debt(position)

    def can_complete(self, position: Position) -> bool:
        return not (position.running or self.debt(position))

    def find(
        self, start: Position, goal: Callable[[Position], bool], budget: "Budget", *, shortest: bool = False
    ) -> list[Move] | None:
        """A run to the goal, or None if there is none. Raises LimitError if it cannot tell within the budget.

        Runs without overlap are tried first. Among them the shortest, or else whichever pays debts soonest.
        """
        clauses = max(len(start.places[index][0].owed) for index in self.active) if self.active else 0
        order, cost, lucky = count(), 1 + len(self.active) // 4 + clauses // 8, 0
        came_from: dict[Position, tuple[Position, Move] | None] = {start: None}
        rooms: dict[Hashable, list[list[int]]] = {}
        frontier: list[tuple[Any, int, int, Position]] = [((0, (self.debt(start), 0, 0)), next(order), 0, start)]
        while frontier:
            entry = _, _, length, position = heappop(frontier)
            if goal(position):
                return _path(came_from, position)
            begun, debt = position.running - start.running if self._sequential else None, self.debt(position)
            moves = list(enumerate(self._endings(position, begun) if begun else self.moves(position)))
            for number, move in moves[lucky:] + moves[:lucky]:
                budget.spend(cost)
                pays = False
                for after in self.after(position, move):
                    if after not in came_from and (shortest or not self._is_outdone(after, rooms)):
                        came_from[after] = (position, move)
                        longer, fresh = length + (move.kind != END), len(after.running - start.running)
                        rank = (longer, fresh) if shortest else (self.debt(after), -longer, len(after.running))
                        heappush(frontier, ((max(0, fresh - 1), rank), next(order), longer, after))
                        pays = not shortest and rank[0] < debt
                if pays:  # follow it at once, and come back for the other moves only if it leads nowhere
                    heappush(frontier, entry)
                    lucky = number
                    break
        return None

    def _is_outdone(self, position: Position, rooms: dict[Hashable, list[list[int]]]) -> bool:
        """Whether the search has been in the same place with at least as much room under each plain limit."""
        if not self._limits:
            return False
        places = position.places
        room = [places[index][1][0] or 0 for index in self._limits]
        others = tuple(place[0] if index in self._limits else place for index, place in enumerate(places))
        seen = rooms.setdefault((others, position.running), [])
        seen.append(room)
        return any(all(map(ge, other, room)) for other in seen[:-1]) and bool(seen.pop())

    def may_reach(self, start: Position, goal: Callable[[Position], bool], budget: "Budget") -> bool | None:
        """None if the search cannot tell."""
        try:
            return self.find(start, goal, budget) is not None
        except LimitError:
            return None


class Budget:
    """Steps that one or several searches may take."""

    def __init__(self, steps: int = MAX_JOINT_STEPS) -> None:
        self.left = steps

    def spend(self, steps: int) -> None:
        self.left -= steps
        if self.left < 0:
            raise LimitError("the search has passed its bound")


def _token(mask: int, outcomes: int, running: set[Token] | frozenset[Token], copies: int) -> Token:
    return next(
        (token for copy in range(copies) if (token := (mask, outcomes, copy)) not in running),
        (mask, outcomes, copies - 1),
    )


def _path(came_from: dict[Position, tuple[Position, Move] | None], position: Position) -> list[Move]:
    moves = []
    while (link := came_from[position]) is not None:
        position, move = link
        moves.append(move)
    return moves[::-1]
