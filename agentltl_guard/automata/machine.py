"""A machine runs one rule: sensors, then registers, then the automaton. Its state lives in a monitor's cells."""

from collections.abc import Hashable
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from agentltl_guard.automata.answers import Answer, Answers
from agentltl_guard.automata.automaton import Automaton, State
from agentltl_guard.automata.cells import SEES_ALL_CHANGED, SWEEP_AT, Cells
from agentltl_guard.automata.checks import Checks
from agentltl_guard.automata.events import Event, Facts
from agentltl_guard.automata.growth import growth_of
from agentltl_guard.automata.keys import Key
from agentltl_guard.automata.lowering import Lowered
from agentltl_guard.automata.progression import InnerFacts
from agentltl_guard.automata.registers.base import Host, Register, Usage
from agentltl_guard.logic.core import Node, Op, certainly, digest, possibly
from agentltl_guard.logic.formulas import Formula

if TYPE_CHECKING:  # it loads the expression compiler, which most policies do without
    from agentltl_guard.logic.memory import Memory


class DoomSearch(Protocol):
    """Tells whether a rule can still be satisfied. The compiler gives one to each machine that may owe."""

    depends_on_values: bool

    def satisfiable(self) -> bool: ...

    def escapable(self, cells: Cells, now: float, key: Key, state: State) -> bool: ...


class Machine:
    """This one has no variables, or only nested ones. Its automaton's state is in the cell `root`."""

    # Those that each step reads. Python finds an attribute more slowly in an object with as many as this one has.
    __slots__ = ("__dict__", "initial", "nested", "past", "registers", "root", "visible")

    doom: DoomSearch
    # The fast paths, which must not change a verdict.
    looks_up_the_past = True
    skips_idle_ticks = True

    def __init__(self, formula: Formula, scope: str, lowered: Lowered) -> None:
        atoms = lowered.atoms
        self.formula = formula
        self.scope = scope
        self.name = atoms.name
        self.atoms = atoms
        self.nodes = lowered.nodes
        self.variables = lowered.variables
        self.sensors = atoms.sensors
        self.definitions = atoms.definitions
        self.memories = dict(atoms.definitions.memories)  # the entries under `remember` that it reads, by name

        self.root: Key = atoms.root[: atoms.width]  # the key for all values
        self.some_key = (self.name, *(f"\0some{slot}" for slot in range(1, atoms.width)))  # values that nobody named
        self.nested = len(atoms.root) > atoms.width  # the automaton's own states hold values
        self.visible = lowered.root.bits  # the bits that the automaton reads

        self.may_owe = any(node.op in (Op.UNTIL, Op.AT) and not node.weak for node in self.nodes)
        self.may_doom = self.may_owe and not (formula.self_evident or formula.debts_are_payable or self.nested)
        # Whether letting calls overlap can achieve what making them one by one cannot.
        self.rewards_overlap = bool(atoms.endings or atoms.in_flight.levels) and not formula.overlap_is_useless

        self._connect_registers()
        self._build_automaton(lowered)
        self.checks = Checks(atoms)
        self.answer_log = Answers(self.name)
        self.keys_with_bits = [self.running_key, self.answer_log.key]  # cells that mean nothing to other sensors

    def _connect_registers(self) -> None:
        in_flight = self.atoms.in_flight
        if self.may_owe:  # a running call may yet pay a debt
            for ending in self.atoms.endings:
                in_flight.track(ending.call.bit)
        self.tracks_running_calls = bool(in_flight.tracked)
        self.running_key = in_flight.key
        self.registers: list[Register] = [in_flight] if self.tracks_running_calls else []
        self.registers += self.atoms.registers
        self.has_deadlines = any(register.needs_ticks for register in self.registers)
        for sensor in self.atoms.calls:
            is_read = self.visible & certainly(sensor.bit)
            is_tracked = in_flight.tracked & possibly(sensor.bit)
            sensor.minds_beginning = bool(is_read or self.registers or self.may_doom)
            sensor.minds_ending = bool(is_tracked or (sensor.endings and self.registers))

    def _build_automaton(self, lowered: Lowered) -> None:
        atoms = self.atoms
        needs_all_events = any(register.needs_all_events for register in self.registers)
        self.automaton = Automaton(self.name, lowered.root, atoms.levels, needs_all_events)
        self.initial = self.automaton.initial
        # Whether the rule can ever mind an event that matches none of its atoms.
        self.stepwise = self.initial.sees_all_events or any(map(_minds_other_events, self.nodes))
        self.may_see_all = self.stepwise or not self.automaton.only_looks_back  # in some state that it can reach

        keys_are_alike = all(len(sensor.blank) == atoms.width for sensor in self.sensors)
        host = Host(self.name, atoms.width, atoms.asking, self.initial.sees_all_events, keys_are_alike)
        for register in self.registers:
            register.host = host
        self.mask_for = host.mask_for

        # With this, the cell `root` stays empty. A session that has one was stored without, and goes on as it began.
        self.past = None
        binds_apart = any(any(shape) and not all(shape) for shape in atoms.shapes(self.visible))
        if self.looks_up_the_past and self.automaton.only_looks_back and (self.nested or binds_apart):
            from agentltl_guard.automata.past.rules import past_rule  # few rules need it, and a hook starts faster

            self.past = past_rule(lowered, self.automaton)

    def step(self, cells: Cells, event: Event, facts: Facts) -> list[Key] | None:
        """Record an event. Returns the values for which it broke the rule, which is then forgiven."""
        for register in self.registers:
            facts = register.update(cells, event, facts)
        root = self.root
        if self.past and cells.data.get(root) is None:
            return self.past.step(cells, event, facts)
        state = cells.data.get(root, self.initial)
        if self.nested:
            after = self.automaton.step(state, event.kind, self._inner_facts(facts))
        else:
            mask = facts.get(root, 0) & self.visible | event.kind
            after = state.next.get(mask) or self.automaton.step(state, mask)
        if after is state and not state.owing:
            return None
        broken = None
        if after.broken or after.owing:
            after, failed = self._judged(cells, event.time, root, state, after)
            broken = [root] if failed else None
        if after is not state:
            cells.put(root, None if after is self.initial else after)
            if after.sees_all_events != state.sees_all_events:
                self._switch_sees_all(cells)
        return broken

    def is_due(self, cells: Cells, now: float) -> bool:
        """Whether a tick could tell it anything new. A doom may come of time alone."""
        if self.may_doom or not self.skips_idle_ticks:
            return True
        return any(register.is_due(cells, now) for register in self.registers)

    def _inner_facts(self, facts: Facts) -> InnerFacts:
        inner_slots = slice(len(self.root), len(self.atoms.root))
        return tuple((key[inner_slots], mask) for key, mask in facts.items() if mask & self.visible)

    def _judged(self, cells: Cells, now: float, key: Key, before: State, after: State) -> tuple[State, bool]:
        """The state to go on from, and whether the event has broken or doomed the rule."""
        failed = after.broken
        if failed:
            after = self.automaton.forgiven(before, after)
        # Even `finally` cannot be paid for every value at once, which is what an unknown value asks of it.
        may_doom = self.may_doom or (None in key and not self.nested)
        if after.owing and may_doom and not self.doom.escapable(cells, now, key, after):
            # Nothing has failed yet, so all still stands. Only the event that brought the doom is blamed for it.
            return self.automaton.state(after.owed, after.memory, doomed=True), failed or not before.doomed
        return after, failed

    def _switch_sees_all(self, cells: Cells) -> None:
        changed = cells.data.get(SEES_ALL_CHANGED) or frozenset()
        cells.put(SEES_ALL_CHANGED, changed ^ {self.name} or None)

    def sweep(self, cells: Cells, now: float) -> None:
        for register in self.registers:
            register.sweep(cells, now)
        if self.past:
            self.past.sweep(cells)

    # Where a session stands.

    def state_of(self, cells: Cells, key: Key) -> State:
        state: State = cells.data.get(self.root, self.initial)
        return state

    def states(self, cells: Cells) -> list[State]:
        """Every state that some value is in."""
        return [self.state_of(cells, self.root)]

    def examples(self, cells: Cells, states: set[State], most: int) -> list[Key]:
        """Some of the keys that are in these states."""
        return [self.root] if self.state_of(cells, self.root) in states else []

    def usage(self, cells: Cells, key: Key, now: float) -> Usage | None:
        """How much of the rule's limit is taken for these values, if it has one."""
        usages = (register.usage(cells, key, now) for register in self.registers)
        return next((usage for usage in usages if usage is not None), None)

    def answers(self, cells: Cells) -> tuple[Answer, ...]:
        """What the latest calls returned whose results could have permitted something, oldest first."""
        return self.answer_log.known(cells)

    def normalized(self, data: dict[Key, Any]) -> Hashable:
        """Rewrite the cells of a run in which no call fails to their least form, and return that as one value."""
        data.pop(SWEEP_AT, None)
        for register in self.registers:
            register.normalize(data)
        running = [(call, *facts.items()) for call, facts in data.get(self.running_key, ())]
        return frozenset([*((key, value) for key, value in data.items() if key != self.running_key), *running])

    # What kind of rule it is.

    def satisfiable(self) -> bool:
        if self.initial.broken:
            return False
        return not self.initial.owing or self.nested or self.doom.satisfiable()

    @property
    def is_searched_exactly(self) -> bool:
        return not self.nested and all(register.summary_is_exact for register in self.registers)

    @property
    def reads_results(self) -> bool:
        return any(ending.conditions for ending in self.atoms.endings) or "result" in self._names_read

    @property
    def _names_read(self) -> set[str]:
        """By its own expressions, and by those of what it reads from `remember`."""
        parts = [part for memory in self.memories.values() for part in (memory.definitions, *memory.sources)]
        return {name for part in (self.definitions, *parts) for name in part.reads}

    @property
    def reads_now(self) -> bool:
        return "now" in self._names_read

    @property
    def has_window(self) -> bool:
        """Whether it needs the times of earlier events."""
        expires = any(source.within for memory in self.memories.values() for source in memory.sources)
        return expires or any(register.timed for register in self.registers)

    @cached_property
    def timed(self) -> bool:
        return self.has_window or self.reads_now

    @cached_property
    def inputs(self) -> frozenset[str]:
        """The names in an event's facts that can matter to it: its own, and those of the recorders that it reads."""
        return frozenset([self.name, *(recorder_name(memory, self.scope) for memory in self.memories.values())])

    @property
    def reads_files(self) -> bool:
        conditions = (condition for sensor in self.sensors for condition in sensor.conditions)
        return any(test.operator == "exists" for condition in conditions for test in condition.tests)

    @property
    def growth(self) -> str | None:
        """Why the cost of a call grows with what the session has done, and how to avoid that. None if it does not."""
        searches_each_value = bool(self.variables) and self.may_doom and self.doom.depends_on_values
        joins_tables = None if self.past is None else self.past.joins_tables
        return growth_of(self.atoms, self.visible, joins_tables, searches_each_value)

    @cached_property
    def temporal_nodes(self) -> list[Node]:
        return [node for node in self.nodes if node.op not in (Op.LITERAL, Op.AND, Op.OR)]

    @property
    def layout(self) -> str:
        """Machines with the same layout can read each other's cells, whatever their targets and limits."""
        registers = [type(register).__name__ for register in self.registers]
        operators = [node.op.value for node in self.temporal_nodes]
        return digest(len(self.root), len(self.atoms.root), registers, operators, self.past is not None)


def recorder_name(memory: "Memory", scope: str) -> str:
    return f"{scope[0]}r{memory.fingerprint}"


class Breach(NamedTuple):
    """A rule that is broken or owed, and the values for which it is."""

    machine: Machine
    keys: list[Key]

    def bindings(self) -> list[dict[str, str]]:
        """For each key that names values: those values, by variable."""
        bindings = []
        for _, *values in self.keys:
            pairs = zip(self.machine.variables, values, strict=False)
            # Padding is empty, and stand-ins for values begin with a null character.
            if named := {name: value for name, value in pairs if value and not value.startswith("\0")}:
                bindings.append(named)
        return bindings


def _minds_other_events(node: Node) -> bool:
    if node.op in (Op.UNTIL, Op.SINCE):
        keep, _ = node.children
        return _needs_an_atom(keep)
    return node.op in (Op.AT, Op.PREVIOUS)


def _needs_an_atom(node: Node) -> bool:
    """Whether the node fails at an event that matches no atom."""
    if node.op is Op.AND:
        return any(map(_needs_an_atom, node.children))
    if node.op is Op.OR:
        return bool(node.children) and all(map(_needs_an_atom, node.children))
    return node.op is Op.LITERAL and not node.weak
