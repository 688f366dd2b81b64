"""A slice is one rule for one choice of values. Searches step slices, and never touch a session's cells."""

from collections.abc import Hashable, Iterable, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from agentltl_guard.automata.automaton import State
from agentltl_guard.automata.cells import Cells
from agentltl_guard.automata.keys import Key
from agentltl_guard.automata.machine import Machine
from agentltl_guard.automata.sensors import Sensor
from agentltl_guard.logic.conditions import AnyValue, Var
from agentltl_guard.logic.core import PAST, Node, Op, certainly
from agentltl_guard.logic.matching import MISSING

HORIZON = 32  # a limit with more room than this is taken as no limit
UNSPECIFIED = "\0unspecified"  # in a key: whatever a planned call gives for an argument that the plan leaves open


class RuleSlice(NamedTuple):
    machine: Machine
    key: Key

    def filled_with(self, value: str) -> "RuleSlice":
        """With this value for each variable that the key leaves open."""
        return RuleSlice(self.machine, tuple([value if each is None else each for each in self.key]))


class SliceState(NamedTuple):
    state: State
    summaries: tuple[Any, ...]  # one for each of the machine's registers


def summaries_of(
    rule_slice: RuleSlice, cells: Cells, now: float, tokens: Mapping[int, Hashable], horizon: int
) -> tuple[Any, ...]:
    """`tokens` are the search's names for the running calls that the slice follows, by their numbers."""
    machine, key = rule_slice
    return tuple([register.summarize(cells, key, now, tokens, horizon) for register in machine.registers])


@lru_cache(maxsize=65_536)
def advance(machine: Machine, current: SliceState, kind: int, token: Hashable, mask: int) -> SliceState:
    """The slice after one event. `token` names the call that begins or ends."""
    summaries = []
    for register, summary in zip(machine.registers, current.summaries, strict=True):
        summary, mask = register.simulate(summary, kind, token, mask)
        summaries.append(summary)
    return SliceState(machine.automaton.step(current.state, mask & machine.visible | kind), tuple(summaries))


@lru_cache(maxsize=16_384)
def followed_atoms(machine: Machine) -> int:
    """The atoms of the calls that matter to a rule for as long as they run."""
    atoms = machine.atoms
    have_endings = {ending.call for ending in atoms.endings}
    return sum(3 * call.bit for call in atoms.calls if call in have_endings or atoms.in_flight.tracked & call.bit << 1)


@lru_cache(maxsize=16_384)
def is_memoryless(machine: Machine) -> bool:
    """Whether the rule's automaton judges each event by itself, so that no earlier step can change its verdict."""
    return not machine.registers and set(machine.temporal_nodes) == set(_invariants(machine))


def lasting_harm(machine: Machine) -> int:
    """The atoms by which an event can make the rule harder to satisfy later, once the event itself is over."""
    invariants = _invariants(machine)
    inner = [node for node in machine.temporal_nodes if node not in invariants]
    binds_the_future = any(node.op not in PAST for node in inner)
    remembered = _atoms_below(inner)

    def leaves_a_trace(sensor: Sensor) -> bool:
        feeds_a_register = not machine.visible & certainly(sensor.bit)
        return bool(binds_the_future or sensor.endings or feeds_a_register or remembered & certainly(sensor.bit))

    return sum(certainly(sensor.bit) for sensor in machine.sensors if sensor.hurts and leaves_a_trace(sensor))


def _invariants(machine: Machine) -> list[Node]:
    """The parts of the rule that say "always" from the start: an "until" whose goal, an empty "or", never comes."""
    parts = [machine.automaton.root]
    for part in parts:  # the list grows while it is walked
        parts += part.children if part.op is Op.AND else ()
    untils = (part for part in parts if part.op is Op.UNTIL and part.weak)
    return [node for node in untils if node.children[1].op is Op.OR and not node.children[1].children]


def _atoms_below(nodes: Iterable[Node]) -> int:
    atoms = 0
    pending = list(nodes)
    reached = set(pending)
    while pending:
        node = pending.pop()
        atoms |= node.number if node.op is Op.LITERAL else 0
        pending += [child for child in node.children if child not in reached]
        reached.update(node.children)
    return atoms


@lru_cache(maxsize=4096)
def tells_values_apart(machines: tuple[Machine, ...]) -> bool:
    """Whether an argument that binds a variable is also tested, so that one value cannot stand for all."""
    bound_paths = set()
    tested_paths = set()
    for condition in (each for machine in machines for sensor in machine.sensors for each in sensor.conditions):
        for test in () if isinstance(condition, AnyValue) else condition.tests:
            if not isinstance(test.operand, Var):
                tested_paths.add(condition.path)
            elif test.operator == "eq":
                bound_paths.add(condition.path)
            else:
                return True
    return not bound_paths.isdisjoint(tested_paths)


class Aliases:
    """Stand-ins for values, so that searches which differ only in their values share their answers."""

    def __init__(self) -> None:
        self._by_value: dict[str, str] = {}
        self._by_alias: dict[str, str] = {}

    def hide(self, slices: Iterable[RuleSlice]) -> tuple[RuleSlice, ...]:
        return tuple([RuleSlice(machine, (key[0], *map(self._alias, key[1:]))) for machine, key in slices])

    def _alias(self, value: str | None) -> str | None:
        if not value or value in (UNSPECIFIED, MISSING):
            return value
        if value not in self._by_value:
            alias = f"\0{len(self._by_value)}"
            self._by_value[value] = alias
            self._by_alias[alias] = value
        return self._by_value[value]

    def reveal(self, value: Any) -> Any:
        if isinstance(value, list):
            return [self.reveal(item) for item in value]
        return self._by_alias.get(value, value) if isinstance(value, str) else value
