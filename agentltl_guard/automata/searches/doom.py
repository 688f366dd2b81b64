"""Whether one rule, for one value, can still be satisfied. Only proven doom counts."""

from functools import lru_cache

from agentltl_guard.automata.automaton import State
from agentltl_guard.automata.cells import Cells, Key
from agentltl_guard.automata.machine import Machine
from agentltl_guard.automata.residual import unmet
from agentltl_guard.automata.searches.alphabet import Part
from agentltl_guard.automata.searches.search import HORIZON, MAX_STEPS, Budget, Position, World
from agentltl_guard.automata.sensors import Sensor
from agentltl_guard.errors import LimitError
from agentltl_guard.logic.conditions import Var

_LOAD_HORIZON = 2_000


class Doom:
    def __init__(self, machine: Machine) -> None:
        self.machine = machine
        self._tells_values_apart = tells_values_apart(machine.sensors)
        self.depends_on_values = self._tells_values_apart or bool(machine.atoms.registers)
        self._world = lru_cache(maxsize=256)(self._new_world)
        self._has_way_out = lru_cache(maxsize=16_384)(self._search)

    def satisfiable(self) -> bool:
        return self.escapable(Cells({}), 0, self.machine.root, self.machine.initial, _LOAD_HORIZON)

    def escapable(self, cells: Cells, now: float, key: Key, state: State, horizon: int = HORIZON) -> bool:
        world = self._world(key if self._tells_values_apart else anonymous(key))
        running = [(call, {key[0]: facts}) for call, facts in self.machine.atoms.in_flight.calls(cells)]
        return self._has_way_out(world, world.position([cells], [key], [state], now, running, horizon=horizon))

    def _new_world(self, key: Key) -> World:
        return World([Part(self.machine, key)])

    def _search(self, world: World, position: Position) -> bool:
        try:
            search = world.search()
        except LimitError:
            return True
        if (verdict := search.may_reach(position, search.is_paid, Budget())) is not None:
            return verdict
        [(state, sketches)] = position.places
        debts = set(unmet(state.owed))
        # Each debt alone is a small search, where all together might pass the bound.
        alone = [state.automaton.state(state.owed - debts | {debt}, state.memory) for debt in debts if len(debts) > 1]
        starts = (position._replace(places=((each, sketches),)) for each in [*alone, state])
        budget = Budget(MAX_STEPS)
        return all(search.may_reach(start, search.is_paid, budget) is not False for start in starts)


def tells_values_apart(sensors: list[Sensor]) -> bool:
    """Whether an argument that binds a variable is also tested, so that one value cannot stand for all."""
    tests = [
        (condition.path, test) for sensor in sensors for condition in sensor.conditions for test in condition.tests
    ]
    binds = [isinstance(test.operand, Var) and test.operator == "eq" for _, test in tests]
    bound = {path for (path, _), is_binding in zip(tests, binds, strict=True) if is_binding}
    others = [(path, test) for (path, test), is_binding in zip(tests, binds, strict=True) if not is_binding]
    return any(path in bound or isinstance(test.operand, Var) for path, test in others)


def anonymous(key: Key, names: dict[str, str] | None = None) -> Key:
    """The key with stand-ins for its values, so that searches for different values share their answers."""
    names = {} if names is None else names
    return (key[0], *(value and names.setdefault(value, f"\0{len(names)}") for value in key[1:]))
