"""Give each atom of one rule its bit, and the sensor or register that sets it.

Bits are given out in the order in which atoms are met. Stored state holds them, so that order must not change.
"""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

from agentltl_guard.automata.keys import Key, Shape
from agentltl_guard.automata.registers.base import Register
from agentltl_guard.automata.registers.counter import Counter, Counting
from agentltl_guard.automata.registers.deadlines import DeadlineAtoms, Deadlines
from agentltl_guard.automata.registers.ledger import Ledger
from agentltl_guard.automata.registers.running import InFlight, Overlap, Relay
from agentltl_guard.automata.registers.stopwatch import Stopwatch
from agentltl_guard.automata.registers.window import Clock, ClockAtoms, Sought, Window
from agentltl_guard.automata.sensors import (
    EndingSensor,
    PatternSensor,
    PredicateSensor,
    Purpose,
    Sensor,
    Wiring,
    bits_of,
)
from agentltl_guard.errors import PolicyError
from agentltl_guard.logic import measures
from agentltl_guard.logic.core import FIRST_ATOM, certainly
from agentltl_guard.logic.definitions import Definitions
from agentltl_guard.logic.formulas import Ended, Failed, Formula, Pattern, Predicate, State, free_variables
from agentltl_guard.logic.matching import MEASURE
from agentltl_guard.logic.targets import alternatives, calls_of
from agentltl_guard.values.patterns import is_glob

_BITS_PER_ATOM = 2
_TO_MATCH = Purpose()


class Variables(NamedTuple):
    """The variables that are bound around a part of a formula, and the slot in a key of each."""

    slots: tuple[tuple[str, int], ...] = ()
    existential: frozenset[str] = frozenset()
    padded_from: int = 1 << 30  # the sliced slots from here on belong to other conjuncts of the rule

    def bind(self, name: str, slot: int, existential: bool = False) -> "Variables":
        names = self.existential | {name} if existential else self.existential - {name}
        return self._replace(slots=(*self.slots, (name, slot)), existential=names)


class Atoms:
    def __init__(self, name: str, states: frozenset[str], width: int, inner: int, definitions: Definitions) -> None:
        """A key has `width` entries for the machine's name and the sliced variables, then one for each `inner` one."""
        self.name = name
        self.states = states
        self.definitions = definitions
        self.width = width
        self.root: Key = (name, *[None] * (width - 1 + inner))
        self.calls: list[PatternSensor] = []
        self.observers: list[PatternSensor] = []
        self.endings: list[EndingSensor] = []
        self.in_flight = InFlight(name)
        self.registers: list[Register] = []
        self.readings: dict[int, str] = {}  # what each atom of a register says, in words
        self.levels: list[int] = []  # the atoms that can hold at an event that does not concern the rule
        self.asking = 0  # at an event with one of these bits, the rule may read a time window
        self.next_bit = FIRST_ATOM
        self._sensors_by_identity: dict[Hashable, Sensor] = {}
        self._bits_by_identity: dict[Hashable, int] = {}

    @property
    def sensors(self) -> list[Sensor]:
        return [*self.calls, *self.observers, *self.endings]

    def bits(self, atom: Formula, variables: Variables, helps: bool) -> int:
        """The first bits of an atom, or of a target's alternatives. `helps`: it occurs under no negation."""
        if isinstance(atom, measures.Given):
            return atom.bit
        if isinstance(atom, measures.Possibly):
            return self.bits(atom.operands[0], variables, helps)
        if isinstance(atom, measures.Conforms):
            return bits_of(self.sensors_for(atom.operands[0], variables, helps, Purpose(every=True)))
        if isinstance(atom, measures.Lapsed):
            return self.bits(atom.operands[0], variables, False) << _BITS_PER_ATOM
        if not isinstance(atom, measures.RegisterAtom):
            return bits_of(self.sensors_for(atom, variables, helps))
        # These two count what is certain where they help, and what is possible where they hurt.
        polarity = helps if isinstance(atom, measures.Exceeds | measures.OthersRunning) else None
        identity = (_identity(atom), variables, polarity)
        if identity not in self._bits_by_identity:
            bit = self._bits_by_identity[identity] = self._register_atom(atom, variables, helps)
            self.readings[bit] = atom.reading.format(*atom.operands)
        return self._bits_by_identity[identity]

    def _new_bit(self) -> int:
        bit = self.next_bit
        self.next_bit <<= _BITS_PER_ATOM
        return bit

    # Sensors

    def sensors_for(
        self, target: Formula, variables: Variables, helps: bool, purpose: Purpose = _TO_MATCH
    ) -> list[Sensor]:
        atoms = [atom for alternative in alternatives(target) for atom in self._spelled_out(alternative, purpose)]
        sensors = [self._sensor(atom, variables, purpose) for atom in atoms]
        for sensor in [*sensors, *(sensor.call for sensor in sensors)]:
            sensor.helps |= helps
            sensor.hurts |= not helps
        return sensors

    def _spelled_out(self, atom: Formula, purpose: Purpose) -> list[Formula]:
        """The alternatives of an atom that each need a sensor of their own."""
        if isinstance(atom, Ended):
            calls = self._spelled_out(atom.call, purpose)
            if isinstance(atom, Failed) and any(isinstance(call, State) for call in calls):
                raise PolicyError(f"{atom.call} is a state, so it cannot fail.")
            return [call if isinstance(call, State) else atom.replace(call=call) for call in calls]
        if not isinstance(atom, Pattern):
            return [atom]
        undeclared = [name for name in atom.names if name not in self.states]
        groups = [undeclared]
        if purpose.counted:  # only the calls of named tools share an allowance when they lack a value
            groups = [[name for name in undeclared if is_glob(name) == globbed] for globbed in (False, True)]
        spelled: list[Formula] = [atom.replace(names=names) for names in groups if names]
        for name in atom.names:
            if name in self.states:  # it holds on the state of that name, and on any state with that flag
                spelled += [atom.as_state(name), atom.as_state("*", **{name: True})]
        return spelled

    def _sensor(self, atom: Formula, variables: Variables, purpose: Purpose) -> Sensor:
        bound = [] if purpose.every else sorted(free_variables(atom))
        slots = {name: dict(variables.slots)[name] for name in bound}
        blank = self._blank(variables) if slots else self.root
        identity = (_identity(atom), blank, *slots.items(), purpose)
        if identity not in self._sensors_by_identity:
            sensor: Sensor
            if isinstance(atom, Ended):
                call = self._sensor(atom.call, variables, purpose).call
                sensor = self._ending_sensor(atom, call, slots, blank)
            else:
                assert isinstance(atom, Pattern | Predicate)
                sensor = self._pattern_sensor(atom, slots, blank, purpose)
            self._sensors_by_identity[identity] = sensor
        return self._sensors_by_identity[identity]

    def _blank(self, variables: Variables) -> Key:
        """The key that binds nothing. A conjunct pads the slots that it does not use, so that its keys are whole."""
        padded = range(variables.padded_from, self.width)
        return tuple("" if slot in padded else value for slot, value in enumerate(self.root))

    def _ending_sensor(self, atom: Ended, call: PatternSensor, slots: dict[str, int], blank: Key) -> EndingSensor:
        wiring = Wiring(self._new_bit(), (*blank, *call.blank[len(blank) :]), {**call.slots, **slots})
        sensor = EndingSensor(atom, call, wiring, self.definitions)
        call.endings.append(sensor)
        self.endings.append(sensor)
        return sensor

    def _pattern_sensor(
        self, atom: Pattern | Predicate, slots: dict[str, int], blank: Key, purpose: Purpose
    ) -> PatternSensor:
        if purpose.measure is not None or purpose.identical:  # what is measured goes at the end of the key
            slots = {**slots, MEASURE: len(blank)}
            blank = (*blank, None)
        wiring = Wiring(self._new_bit(), blank, slots)
        sensor: PatternSensor
        if isinstance(atom, Predicate):
            sensor = PredicateSensor(atom, wiring, purpose, self.definitions)
        else:
            shares = purpose.shares and not any(map(is_glob, atom.names))
            sensor = PatternSensor(atom, wiring, purpose._replace(shares=shares), self.definitions)
        (self.observers if isinstance(atom, State) else self.calls).append(sensor)
        return sensor

    # Registers

    def _register_atom(self, atom: measures.RegisterAtom, variables: Variables, helps: bool) -> int:
        if isinstance(atom, measures.OthersRunning):
            return self._others_running(atom, variables, helps)
        if isinstance(atom, measures.Overlapped):
            return self._overlapped(atom, variables, helps)
        if any(free_variables(part) != free_variables(part, binding=True) for part in atom.walk()):
            raise PolicyError("A limit or a time window cannot compare an argument with a variable.")
        if isinstance(atom, measures.Exceeds):
            return self._exceeds(atom, variables, helps)
        if isinstance(atom, measures.Recent):
            return self._recent(atom, variables, helps)
        assert isinstance(atom, measures.Overdue)
        return self._overdue(atom, variables)

    def _others_running(self, atom: measures.OthersRunning, variables: Variables, helps: bool) -> int:
        bit = self._new_bit()
        sensors = self.sensors_for(atom.operands[0], variables, helps)
        calls = bits_of(sensor for sensor in sensors if sensor not in self.observers)
        self.in_flight.levels.append(Relay(calls, bit))
        self.in_flight.track(calls)
        self.levels.append(bit)
        return bit

    def _overlapped(self, atom: measures.Overlapped, variables: Variables, helps: bool) -> int:
        bit = self._new_bit()
        subjects = self.sensors_for(atom.subject, variables, not helps)
        disturbances = self.bits(atom.disturbance, variables, helps)
        self.in_flight.overlaps.append(Overlap(_call_bits(subjects), bits_of(subjects), disturbances, bit))
        self.in_flight.track(_call_bits(subjects))
        return bit

    def _recent(self, atom: measures.Recent, variables: Variables, helps: bool) -> int:
        sources = self.sensors_for(atom.source, variables, helps)
        overlap = 0 if atom.overlap is None else self.bits(atom.overlap, variables, not helps)
        askers = self.bits(atom.asker, variables, not helps)
        bit = self._new_bit()
        shapes = set(map(self._shape, sources))
        self.registers.append(
            Stopwatch(
                self._table(), bit, atom.seconds, shapes, askers=askers, sources=bits_of(sources), overlap=overlap
            )
        )
        return bit

    def _overdue(self, atom: measures.Overdue, variables: Variables) -> int:
        answers = self.sensors_for(atom.answer, variables, True)
        triggers = 0 if atom.trigger is None else self.bits(atom.trigger, variables, False)
        overdue = self._new_bit()
        lapsed = self._new_bit()
        atoms = DeadlineAtoms(overdue, lapsed, _call_bits(answers), bits_of(answers), triggers)
        shapes = set(map(self._shape, answers))
        self.registers.append(Deadlines(self._table(), self.root, atoms, atom.seconds, shapes))
        return overdue

    def _exceeds(self, limit: measures.Exceeds, variables: Variables, helps: bool) -> int:
        purpose = Purpose(
            counted=True, shares=not helps, measure=limit.sum or limit.distinct, identical=limit.identical
        )
        targets = alternatives(limit.counted)
        may_refund = limit.reserves and any(isinstance(target, Ended) for target in targets)
        counted: list[Sensor] = []
        endings: list[Sensor] = []
        upheld: list[Sensor] = []  # the endings after which a charge stands
        for target in targets:
            # A call can hold its place from the start, unless only its result says whose place it is.
            reserves = (
                limit.reserves and isinstance(target, Ended) and free_variables(target) == free_variables(target.call)
            )
            counted += self.sensors_for(calls_of(target)[0] if reserves else target, variables, helps, purpose)
            if may_refund and (reserves or not isinstance(target, Ended)):
                for call in calls_of(target):
                    endings += self.sensors_for(Ended(call), variables, not helps, purpose)
                    upheld += self.sensors_for(target if reserves else Ended(call), variables, helps, purpose)

        shape = tuple(map(any, zip(*map(self._shape, counted), strict=True)))
        anyone = self._blank(variables) if free_variables(limit.counted) else self.root
        table = self._table()
        counting = Counting(self._new_bit(), limit.limit, bits_of(counted), helps, anyone, shape, limit.identical)
        if limit.reset is None and not (upheld or purpose.measure or limit.window):
            self.registers.append(Counter(table, counting))
        else:
            resets = 0 if limit.reset is None else self.bits(limit.reset, variables, not helps)
            ledger = Ledger(table, counting, limit, resets=resets, endings=bits_of(endings), upheld=bits_of(upheld))
            self.registers.append(ledger)
        return counting.atom

    def window(self, sought: Sought, low: float, high: float, reading: str) -> int:
        """The atom that says that a sought event came between so many seconds ago."""
        bit = self._new_bit()
        self.registers.append(Window(self._table(), self.root, bit, sought, low, high))
        self.levels.append(bit)
        self.readings[bit] = reading
        return bit

    def clock(self, slot: int, low: float, high: float) -> ClockAtoms:
        """The atoms that compare the nested variable in a slot with the time of each event."""
        atoms = ClockAtoms(self._new_bit(), self._new_bit(), self._new_bit())
        self.registers.append(Clock(self._table(), self.root, slot, atoms, low, high))
        return atoms

    def _table(self) -> str:
        """The name for the cells of the next register."""
        return f"{self.name}/{len(self.registers)}"

    def shapes(self, bits: int) -> set[Shape]:
        """Which of the variables each sensor with one of these bits binds."""
        return {self._shape(sensor)[1:] for sensor in self.sensors if certainly(sensor.bit) & bits}

    def _shape(self, sensor: Sensor) -> Shape:
        """The slots that a sensor's keys fill, where all values are known."""
        blank = sensor.blank[: len(self.root)]
        return tuple(value is not None or slot in sensor.slots.values() for slot, value in enumerate(blank))


def _call_bits(sensors: Sequence[Sensor]) -> int:
    """The bits of the calls whose endings these sensors see."""
    return bits_of(sensor.call for sensor in sensors if isinstance(sensor, EndingSensor))


def _identity(atom: Formula) -> Hashable:
    """Two predicates can print the same."""
    return repr(atom), *(id(part.test) for part in atom.walk() if isinstance(part, Predicate))
