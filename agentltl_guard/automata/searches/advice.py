"""The way out: the shortest sequence of calls after which a refused call, or a refused finish, is legal."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from decimal import Decimal
from functools import cached_property, lru_cache, partial
from itertools import islice
from typing import Any, Literal, NamedTuple

from agentltl_guard.automata.cells import EventFacts
from agentltl_guard.automata.machine import Machine
from agentltl_guard.automata.monitor import Breach, Monitor
from agentltl_guard.automata.searches.alphabet import OTHER, Letter, Part
from agentltl_guard.automata.searches.lookahead import smallest_conflict
from agentltl_guard.automata.searches.neighbours import Neighbours
from agentltl_guard.automata.searches.search import MAX_JOINT_STEPS, Budget, Move, Place, Position, Search, World
from agentltl_guard.automata.sensors import SUCCESS, UNKNOWN_OUTCOME
from agentltl_guard.automata.totals import Ledger
from agentltl_guard.errors import LimitError
from agentltl_guard.logic.core import CALL, END, STATE
from agentltl_guard.unknown import Unknown

_MAX_KEYS = 8  # of one rule; a call with a longer list gets its advice in rounds


class Step(NamedTuple):
    """Make a `call`, `wait` for a running one, or have the application report a `state`. Keys are dotted paths."""

    action: Literal["call", "wait", "state"]
    name: str
    arguments: dict[str, Any]
    result: dict[str, Any] | None = None  # what the call must return; the empty path is the whole result
    fails: bool = False


class WayOut:
    """Takes note of where the session stands now, and searches only when asked."""

    def __init__(
        self,
        neighbours: Neighbours,
        firm: Collection[Machine],
        monitors: Sequence[Monitor],
        now: float,
        calls: list[tuple[int, str, EventFacts]],
        breaches: list[Breach],
        attempt: tuple[int, EventFacts] | None,
    ) -> None:
        """Only `firm` rules can never be overridden. `attempt` is the refused event; None asks for a way to finish."""
        broken = [Part(machine, key) for machine, keys in breaches for key in keys[:_MAX_KEYS]]
        touched = [
            Part(machine, key[: len(machine.root)])
            for name, facts in (attempt[1] if attempt else {}).items()
            if (machine := neighbours.by_name.get(name))
            for key in islice(facts, _MAX_KEYS)
        ]
        debts = (debt for monitor in monitors for debt in monitor.debts() if debt[0] in firm)
        seeds = [*broken, *touched, *(Part(machine, key) for machine, keys in debts for key in keys)]
        world, keys, self._values = neighbours.world_around(part for part in seeds if not part.machine.nested)
        parts = [Part(part.machine, key) for part, key in zip(world.parts, keys, strict=True)]
        cells = [next(each for each in monitors if key[0] in each.machines) for key in keys]
        states = [machine.state_of(own, key) for (machine, key), own in zip(parts, cells, strict=True)]
        start = world.position(cells, keys, states, now, [(call, seen) for call, _, seen in calls], SUCCESS)
        places = (_spent(part, at) if part in broken else at for part, at in zip(parts, start.places, strict=True))
        self._running = {world.mask_of(seen, keys) & sum(world.followed): tool for _, tool, seen in calls}
        self._knowable = not any(machine.nested for machine, _ in broken)
        self._question = (
            world,
            start._replace(places=tuple(places)),
            attempt and (attempt[0], world.mask_of(attempt[1], keys)),
            tuple(index for index, part in enumerate(parts) if part.machine in firm),
            tuple(index for index, part in enumerate(parts) if part in broken),
        )

    def steps(self) -> list[Step] | None:
        """None if there is no way, and empty if it cannot be worked out."""
        moves = _best_moves(*self._question) if self._knowable else []
        if moves is None:
            return None
        steps: list[Step] = []
        begun = {}
        for kind, letter, token in moves:
            name, data = "*" if letter.name is OTHER else letter.name, self._shown(letter.data)
            if kind != END:
                begun[token] = len(steps)
                steps.append(Step("call" if kind == CALL else "state", name, data))
            elif token is not None:
                if token not in begun:
                    begun[token] = len(steps)
                    steps.append(Step("wait", self._running.get(token[0], "*"), {}))
                index = begun.pop(token)
                steps[index] = steps[index]._replace(result=data or None, fails=letter.name == "failed")
        return steps

    def _shown(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {path: self._shown(item) for path, item in value.items()}
        if isinstance(value, list):
            return [self._shown(item) for item in value]
        if isinstance(value, Decimal):
            return int(value) if value == int(value) else float(value)
        value = self._values.get(value, value) if isinstance(value, str) else value
        return Unknown("any other value") if isinstance(value, str) and value.startswith("\0") else value


def _spent(part: Part, place: Place) -> Place:
    """A search takes a sum or a window to have room for some call, but this call has just found none."""
    pairs = zip(part.machine.registers, place[1], strict=True)
    return place[0], tuple((0, int(bool(each.limit))) if isinstance(each, Ledger) else sketch for each, sketch in pairs)


@lru_cache(maxsize=1024)
def _best_moves(*question: Any) -> list[Move] | None:
    try:
        return _Planner(*question).moves()
    except LimitError:
        return []


class _Planner:
    def __init__(
        self,
        world: World,
        start: Position,
        attempt: tuple[int, int] | None,
        firm: tuple[int, ...],
        broken: tuple[int, ...],
    ) -> None:
        self.world, self.start, self.attempt, self.firm = world, start, attempt, firm
        # Where a firm rule refuses, the other rules are left to whoever may override them.
        self.broken = tuple(index for index in broken if index in firm) or broken
        self.needed = tuple(sorted({*firm, *self.broken}))
        self._budget = Budget()  # for all of its looking ahead
        self._decides = any(world.parts[index].machine.may_owe for index in firm)

    def moves(self) -> list[Move] | None:
        for alone in (self.world.search((index,)) for index in self.broken):
            if alone.may_reach(self.start, partial(self._is_goal, alone, False), Budget()) is False:
                return None
        # Best is a way on which nothing needs approval and no call has to fail.
        for active, outcomes in [(None, SUCCESS), (self.needed, SUCCESS)]:
            with suppress(LimitError):
                if (moves := self._find(self.world.search(active, outcomes))) is not None:
                    return moves
        return self._find(self.world.search(self.needed, UNKNOWN_OUTCOME))

    def _find(self, search: Search) -> list[Move] | None:
        goal = partial(self._is_goal, search, True)
        try:
            moves = search.find(self.start, goal, Budget(), shortest=True)
        except LimitError:  # too many orders to compare: take any way, less the calls that it can do without
            moves = search.find(self.start, goal, Budget())
            for index in reversed(range(len(moves or ()))):
                shorter = _without(moves or [], index)
                positions = self._walk(search, shorter)
                moves = shorter if positions and goal(positions[-1]) else moves
        return moves and self._trimmed(search, moves)

    def _walk(self, search: Search, moves: list[Move]) -> list[Position]:
        """The start and the position after each move. Nothing if a move is refused."""
        positions = [self.start]
        for move in moves:
            if not (after := search.after(positions[-1], move)):
                return []
            positions.append(after[0])
        return positions

    def _trimmed(self, search: Search, moves: list[Move]) -> list[Move]:
        """Of a result, only what some rule was waiting for."""
        positions = self._walk(search, moves)
        for index, move in enumerate(moves if positions else ()):
            if move.kind == END:
                places = zip(self.world.parts, positions[index].places, positions[index + 1].places, strict=True)
                sensors = (each for part, old, new in places if old[0] is not new[0] for each in part.machine.sensors)
                paths = {condition.path for sensor in sensors for condition in sensor.conditions}
                data = {path: value for path, value in move.letter.data.items() if path in paths}
                moves[index] = move._replace(letter=move.letter._replace(data=data))
        return moves

    def _is_goal(self, search: Search, looks_ahead: bool, position: Position) -> bool:
        if position.running - self.start.running:
            return False
        if self.attempt is None:
            return search.can_complete(position)
        kind, letter = self.attempt[0], Letter(self.attempt[1], "", {})
        move = search.beginning(position, letter, SUCCESS) if kind == CALL else Move(STATE, letter, None)
        return any(not looks_ahead or self._trapped or self._leads_on(after) for after in search.after(position, move))

    def _leads_on(self, position: Position) -> bool:
        """Whether look-ahead would let the session get here. After one search past the bound, that is assumed."""
        if not self._decides:
            return True
        # The rules that refused are the likeliest to refuse again, and far cheaper to ask than all.
        refusing = self.world.search(tuple(index for index in self.broken if index in self.firm))
        if refusing.find(position, refusing.can_complete, self._budget) is None:
            return False
        self._budget.spend(MAX_JOINT_STEPS // 8)
        conflict = smallest_conflict(self.world, position, self.firm)
        self._decides = conflict is not None
        return not conflict

    @cached_property
    def _trapped(self) -> bool:
        return not self._leads_on(self.start)


def _without(moves: list[Move], index: int) -> list[Move]:
    """Less one state, or one call and its ending."""
    if moves[index].kind == END:
        return moves
    token = moves[index].token
    ending = next((at for at in range(index + 1, len(moves)) if token and moves[at].token == token), index)
    return [move for at, move in enumerate(moves) if at not in (index, ending)]
