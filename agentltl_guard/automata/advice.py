"""The way out: the shortest sequence of calls after which a refused call, or a refused finish, is legal."""

from collections.abc import Collection, Sequence
from decimal import Decimal
from functools import cached_property, partial
from itertools import islice
from typing import Any, Literal, NamedTuple

from agentltl_guard.automata.alphabet import OTHER, Letter, Part
from agentltl_guard.automata.cells import Key, Seen
from agentltl_guard.automata.machine import Machine
from agentltl_guard.automata.monitor import Breach, Monitor
from agentltl_guard.automata.neighbours import Neighbours
from agentltl_guard.automata.search import Move, Position, Search, World
from agentltl_guard.automata.sensors import SUCCESS, UNKNOWN_OUTCOME
from agentltl_guard.automata.totals import Ledger
from agentltl_guard.errors import LimitError
from agentltl_guard.logic.core import CALL, END, STATE
from agentltl_guard.marks import Unknown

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
        calls: list[tuple[int, str, Seen]],
        breaches: list[Breach],
        attempt: tuple[int, Seen] | None,
    ) -> None:
        """Only `firm` rules can never be overridden. `attempt` is the refused event; None asks for a way to finish."""
        broken = [Part(machine, key) for machine, keys in breaches for key in keys[:_MAX_KEYS]]
        self.knowable = not any(machine.nested for machine, _ in broken)
        touched = [
            Part(machine, key[: len(machine.root)])
            for name, facts in (attempt[1] if attempt else {}).items()
            if (machine := neighbours.by_name.get(name))
            for key in islice(facts, _MAX_KEYS)
        ]
        owed = [
            Part(machine, key) for each in monitors for machine, keys in each.debts() if machine in firm for key in keys
        ]
        self.world = World(neighbours.around(part for part in (*broken, *touched, *owed) if not part.machine.nested))
        parts = self.world.parts
        keys: list[Key] = [part.key for part in parts]
        cells = [next(each for each in monitors if part.key[0] in each.machines) for part in parts]
        states = [part.machine.state_of(own, part.key) for part, own in zip(parts, cells, strict=True)]
        start = self.world.position(cells, keys, states, now, [(call, seen) for call, _, seen in calls], SUCCESS)
        self.start = start._replace(
            places=tuple(
                _spent(p, *place) if p in broken else place for p, place in zip(parts, start.places, strict=True)
            )
        )
        followed = sum(self.world.followed)
        self.running = {self.world.mask_of(seen, keys) & followed: tool for _, tool, seen in calls}
        self.attempt = attempt and (attempt[0], Letter(self.world.mask_of(attempt[1], keys), "", {}))
        self.firm = tuple(index for index, part in enumerate(parts) if part.machine in firm)
        # Where a firm rule refuses, the other rules are left to whoever may override them.
        own = [] if any(part.machine in firm for part in broken) else broken
        self.needed = tuple(index for index, part in enumerate(parts) if part.machine in firm or part in own)

    def steps(self) -> list[Step] | None:
        """None if there is no way. Raises LimitError if that cannot be worked out."""
        if not self.knowable:
            raise LimitError("the rule has nested quantifiers")
        # Best is a way on which nothing needs approval and no call has to fail.
        for active, outcomes in dict.fromkeys(
            [(None, SUCCESS), (self.needed, SUCCESS), (self.needed, UNKNOWN_OUTCOME)]
        ):
            search = self.world.search(active, outcomes)
            moves = search.find(self.start, partial(self._is_goal, search), shortest=True)
            if moves is not None:
                return self._as_steps(moves)
        return None

    def _is_goal(self, search: Search, position: Position) -> bool:
        if position.running - self.start.running:
            return False
        if self.attempt is None:
            return search.can_complete(position)
        kind, letter = self.attempt
        move = search.beginning(position, letter, SUCCESS) if kind == CALL else Move(STATE, letter, None)
        return any(self._trapped or self._leads_on(after) for after in search.after(position, move))

    def _leads_on(self, position: Position) -> bool:
        onward = self.world.search(self.firm)
        return onward.may_reach(position, onward.is_paid) is not False

    @cached_property
    def _trapped(self) -> bool:
        return not self._leads_on(self.start)

    def _as_steps(self, moves: list[Move]) -> list[Step]:
        steps: list[Step] = []
        begun = {}
        for kind, letter, token in moves:
            name, data = "*" if letter.name is OTHER else letter.name, _shown(letter.data)
            if kind != END:
                begun[token] = len(steps)
                steps.append(Step("call" if kind == CALL else "state", name, data))
            elif token is not None:
                if token not in begun:
                    begun[token] = len(steps)
                    steps.append(Step("wait", self.running.get(token[0], "*"), {}))
                index = begun.pop(token)
                steps[index] = steps[index]._replace(result=data or None, fails=letter.name == "failed")
        return steps


def _spent(part: Part, state: Any, sketches: tuple[Any, ...]) -> tuple[Any, tuple[Any, ...]]:
    """A search takes a sum or a window to have room for some call, but this call has just found none."""
    registers = part.machine.registers
    spent = ((0, int(bool(r.limit))) if isinstance(r, Ledger) else s for r, s in zip(registers, sketches, strict=True))
    return state, tuple(spent)


def _shown(value: Any) -> Any:
    if isinstance(value, dict):
        return {path: _shown(item) for path, item in value.items()}
    if isinstance(value, list):
        return [_shown(item) for item in value]
    if isinstance(value, Decimal):
        return int(value) if value == int(value) else float(value)
    return Unknown("any other value") if isinstance(value, str) and value.startswith("\0") else value
