"""Give each atom of one rule its bit, and the sensor or register that sets it."""

from collections.abc import Callable, Hashable
from functools import reduce
from operator import or_
from typing import Any, NamedTuple

from agentltl_guard.automata.cells import Key
from agentltl_guard.automata.registers import Deadlines, InFlight, Register, Shape, Stopwatch
from agentltl_guard.automata.sensors import EndingSensor, PatternSensor, PredicateSensor, Sensor
from agentltl_guard.automata.totals import Counter, Ledger
from agentltl_guard.errors import PolicyError
from agentltl_guard.logic import gauges
from agentltl_guard.logic.conditions import is_glob
from agentltl_guard.logic.core import FIRST_ATOM
from agentltl_guard.logic.formulas import Ended, Formula, Pattern, Predicate, State, Succeeded, free_variables
from agentltl_guard.logic.matching import MEASURE
from agentltl_guard.logic.targets import alternatives, calls_of


class Scope(NamedTuple):
    """The slot of each variable. Slots from `padded_from` on belong to other conjuncts of the rule."""

    slots: tuple[tuple[str, int], ...] = ()
    existential: frozenset[str] = frozenset()
    padded_from: int = 1 << 30

    def bind(self, name: str, slot: int, existential: bool = False) -> "Scope":
        names = self.existential | {name} if existential else self.existential - {name}
        return self._replace(slots=(*self.slots, (name, slot)), existential=names)


class Atoms:
    def __init__(self, name: str, states: frozenset[str], width: int, inner: int) -> None:
        """A key has `width` entries for the table and the sliced variables, then `inner` more."""
        self.name, self.states, self.width = name, states, width
        self.root: Key = (name, *[None] * (width - 1 + inner))
        self.calls: list[PatternSensor] = []
        self.observers: list[PatternSensor] = []
        self.endings: list[EndingSensor] = []
        self.in_flight = InFlight(f"{name}/running")
        self.registers: list[Register] = []
        self._known: dict[Hashable, Any] = {}
        self.next_bit = FIRST_ATOM
        self.readings: dict[int, str] = {}  # what each atom of a register says, in words

    def bits(self, atom: Formula, scope: Scope, helps: bool) -> int:
        """The certain bits of an atom or a target; it holds if any is set. `helps`: it occurs positively."""
        if isinstance(atom, gauges.Possibly):
            return self.bits(atom.operands[0], scope, helps)
        if isinstance(atom, gauges.Conforms):
            return _bits(self._sensors(atom.operands[0], scope, helps, every=True))
        if isinstance(atom, gauges.Lapsed):
            return self.bits(atom.operands[0], scope, False) << 2
        if isinstance(atom, gauges.Gauge):
            key = (_identity(atom), scope, helps if isinstance(atom, gauges.Exceeds | gauges.OthersRunning) else None)
            bit = int(self._once(key, lambda: self._gauge(atom, scope, helps)))
            self.readings[bit] = atom.reading.format(*atom.operands)
            return bit
        return _bits(self._sensors(atom, scope, helps))

    def _once(self, key: Hashable, make: Callable[[], Any]) -> Any:
        if key not in self._known:
            self._known[key] = make()
        return self._known[key]

    def _new_bit(self) -> int:
        self.next_bit <<= 2
        return self.next_bit >> 2

    def _sensors(self, target: Formula, scope: Scope, helps: bool | None, **options: Any) -> list[Any]:
        sensors = []
        for atom in (each for alternative in alternatives(target) for each in self._spelled_out(alternative, options)):
            sensor = self._sensor(atom, scope, options)
            for each in (sensor, sensor.call):
                each.helps, each.hurts = each.helps or helps is True, each.hurts or helps is False
            sensors.append(sensor)
        return sensors

    def _spelled_out(self, atom: Formula, options: dict[str, Any]) -> list[Formula]:
        """Declared states become states and flags. Named tools part from globs, as only they share an allowance."""
        if isinstance(atom, Ended):
            calls = self._spelled_out(atom.call, options)
            if (
                any(isinstance(call, State) for call in calls)
                and not isinstance(atom, Succeeded)
                and atom.function != "ended"
            ):
                raise PolicyError(f"{atom.call} is a state, so it cannot fail.")
            ending = type(atom)
            return [call if isinstance(call, State) else ending(call, atom.conditions) for call in calls]
        if not isinstance(atom, Pattern):
            return [atom]
        declared = [name for name in atom.names if name in self.states]
        others = [name for name in atom.names if name not in self.states]
        groups = [others]
        if "shares" in options:
            groups = [[name for name in others if is_glob(name) == globbed] for globbed in (False, True)]
        spelled: list[Formula] = [type(atom)(names, atom.conditions) for names in groups if names]
        for name in declared:
            spelled += [State(name, atom.conditions), State("*", atom.conditions, **{name: True})]
        return spelled

    def _sensor(self, atom: Formula, scope: Scope, options: dict[str, Any]) -> Any:
        slots = {} if options.get("every") else {name: dict(scope.slots)[name] for name in sorted(free_variables(atom))}
        blank = self._blank(scope) if slots else self.root
        key = (_identity(atom), blank, *slots.items(), *options.items())
        return self._once(key, lambda: self._new_sensor(atom, scope, slots, blank, options))

    def _blank(self, scope: Scope) -> Key:
        return tuple("" if scope.padded_from <= slot < self.width else value for slot, value in enumerate(self.root))

    def _new_sensor(
        self, atom: Any, scope: Scope, slots: dict[str, int], blank: Key, options: dict[str, Any]
    ) -> Sensor:
        if isinstance(atom, Ended):
            call = self._sensor(atom.call, scope, options)
            ending = EndingSensor(atom, call, self._new_bit(), slots, options.get("every", False))
            ending.blank = (*blank, *call.blank[len(blank) :])
            self.endings.append(ending)
            return ending
        if options.get("measure") is not None:
            slots, blank = {**slots, MEASURE: len(blank)}, (*blank, None)
        if isinstance(atom, Predicate):
            sensor: PatternSensor = PredicateSensor(atom, self._new_bit(), blank, slots, **options)
        else:
            shares = options.get("shares", False) and not is_glob(atom.names[0])
            sensor = PatternSensor(atom, self._new_bit(), blank, slots, **{**options, "shares": shares})
        (self.observers if isinstance(atom, State) else self.calls).append(sensor)
        return sensor

    def _gauge(self, gauge: gauges.Gauge, scope: Scope, helps: bool) -> int:
        first, *others = gauge.operands
        if isinstance(gauge, gauges.OthersRunning | gauges.Overlapped):
            return self._flight_gauge(gauge, scope, helps)
        if any(free_variables(atom) != free_variables(atom, binding=True) for atom in gauge.walk()):
            raise PolicyError("A limit or a time window cannot compare an argument with a variable.")
        if isinstance(gauge, gauges.Exceeds):
            return self._total(gauge, scope, helps)
        if isinstance(gauge, gauges.Recent):
            sources = self._sensors(others[0], scope, helps)
            overlap = self.bits(others[1], scope, not helps) if others[1:] else 0
            asker, bit = self.bits(first, scope, not helps), self._new_bit()
            shapes = set(map(self._shape, sources))
            self.registers.append(Stopwatch(self._table(), bit, gauge.seconds, shapes, asker, _bits(sources), overlap))
            return bit
        assert isinstance(gauge, gauges.Overdue)
        answers = self._sensors(first, scope, True)
        watched = [self._begun(answers), _bits(answers), self.bits(others[0], scope, False) if others else 0]
        bits, shapes = (self._new_bit(), self._new_bit()), set(map(self._shape, answers))
        self.registers.append(Deadlines(self._table(), self.root, bits, gauge.seconds, shapes, watched))
        return bits[0]

    def _flight_gauge(self, gauge: gauges.Gauge, scope: Scope, helps: bool) -> int:
        bit = self._new_bit()
        if isinstance(gauge, gauges.OthersRunning):
            calls = _bits([s for s in self._sensors(gauge.operands[0], scope, helps) if s not in self.observers])
            self.in_flight.levels.append((calls, bit))
        else:
            subjects = self._sensors(gauge.operands[0], scope, not helps)
            calls = self._begun(subjects)
            self.in_flight.overlaps.append((calls, _bits(subjects), self.bits(gauge.operands[1], scope, helps), bit))
        self.in_flight.tracked |= calls << 1
        return bit

    def _total(self, gauge: gauges.Exceeds, scope: Scope, helps: bool) -> int:
        target, *resets = gauge.operands
        options = {"shares": not helps, "measure": gauge.sum or gauge.distinct}
        counted, endings, upheld = [], [], []
        for atom in alternatives(target):
            # A call can hold its place from the start unless only its result says whose place it is.
            early = gauge.reserves and isinstance(atom, Ended) and free_variables(atom) == free_variables(atom.call)
            counted += self._sensors(calls_of(atom)[0] if early else atom, scope, helps, **options)
            if any(isinstance(each, Ended) for each in alternatives(target)) and (early or not isinstance(atom, Ended)):
                for call in calls_of(atom) if gauge.reserves else ():
                    endings += self._sensors(Ended(call), scope, not helps, **options)
                    upheld += self._sensors(atom if early else Ended(call), scope, helps, **options)
        shape = tuple(map(any, zip(*map(self._shape, counted), strict=True)))
        anyone = self._blank(scope) if free_variables(target) else self.root
        common = (self._table(), gauge, self._new_bit(), _bits(counted) << (not helps), anyone, shape)
        if resets or upheld or options["measure"] or gauge.window:
            reset = self.bits(resets[0], scope, not helps) if resets else 0
            register: Counter = Ledger(*common, reset=reset, endings=_bits(endings), upheld=_bits(upheld))
        else:
            register = Counter(*common)
        register.permits = helps
        self.registers.append(register)
        return register.bit

    def _table(self) -> str:
        return f"{self.name}/{len(self.registers)}"

    def _shape(self, sensor: Sensor) -> Shape:
        blank = sensor.blank[: len(self.root)]
        return tuple(value is not None or slot in sensor.slots.values() for slot, value in enumerate(blank))

    @staticmethod
    def _begun(sensors: list[Sensor]) -> int:
        return _bits([sensor.call for sensor in sensors if isinstance(sensor, EndingSensor)])


def _bits(sensors: list[Any]) -> int:
    return reduce(or_, (sensor.bit for sensor in sensors), 0)


def _identity(atom: Formula) -> Hashable:
    """Two predicates can print the same."""
    return repr(atom), *(id(each.test) for each in atom.walk() if isinstance(each, Predicate))
