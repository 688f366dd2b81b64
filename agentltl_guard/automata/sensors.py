"""Sensors turn an event's name and data into facts: the atoms that hold, and for which values."""

from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from types import MappingProxyType
from typing import Any, NamedTuple

from agentltl_guard.automata.events import FAILURE, REPORTED_FAILURE, SUCCESS, UNKNOWN_OUTCOME, Facts
from agentltl_guard.automata.keys import Key
from agentltl_guard.logic.checks import Reader
from agentltl_guard.logic.core import certainly, possibly
from agentltl_guard.logic.definitions import Definitions
from agentltl_guard.logic.formulas import Atom, Ended, Failed, Pattern, Predicate, Succeeded
from agentltl_guard.logic.matching import MEASURE, Binding, Matches, join
from agentltl_guard.values import call_digest
from agentltl_guard.values.judges import Truth
from agentltl_guard.values.patterns import glob_matcher
from agentltl_guard.values.results import failure_fields

_MATCHES_ANYWAY: Matches = {frozenset(): True}  # certainly, and whatever the variables are


class Purpose(NamedTuple):
    """What a sensor is for. One atom gets a sensor for each purpose that it serves."""

    every: bool = False  # every element of a list must match, and no variable is bound
    counted: bool = False  # its events go into a total
    shares: bool = False  # calls that lack a value share one allowance
    measure: str | None = None  # the argument that is summed, or whose distinct values are counted
    identical: bool = False  # in place of a measure, the key ends with a digest of the whole call


class Wiring(NamedTuple):
    """Where a sensor's facts go."""

    bit: int
    blank: Key  # the key with none of its variables bound
    slots: dict[str, int]  # the place in the key of each


class Sensor:
    call: "PatternSensor"  # the sensor that sees the event begin, which for anything but an ending is this one

    def __init__(self, atom: Atom, wiring: Wiring, every: bool, definitions: Definitions) -> None:
        self.atom = atom
        self.definitions = definitions
        self.conditions = atom.conditions
        self.bit, self.blank, self.slots = wiring
        self.owner: str = self.blank[0]  # the name of its machine or recorder
        self.every = every
        self.check = definitions.check(atom)
        self.opaque = self.check is not None  # it has a test that a search cannot work out
        self.readers: list[Reader] = [self.check] if self.check else []  # all that is evaluated at its events
        self.endings: list[EndingSensor] = []  # those of the calls that it sees begin
        self.helps = False  # matching can satisfy the rule
        self.hurts = False  # matching can break it

    def _record(self, matches: Matches, facts: Facts) -> None:
        for binding, certain in matches.items():
            key = self._key_of(binding)
            facts[key] = facts.get(key, 0) | (certainly(self.bit) if certain else possibly(self.bit))

    def _key_of(self, binding: Binding) -> Key:
        key = list(self.blank)
        for variable, said in sorted(binding, key=repr) if len(binding) > 1 else binding:
            slot = self.slots.get(variable)
            if slot is not None:
                is_constraint = isinstance(said, tuple) and variable != MEASURE
                key[slot] = (*(key[slot] or ()), said) if is_constraint else said
        return tuple(key)


class PatternSensor(Sensor):
    """Sees calls that begin, or states."""

    def __init__(self, pattern: Pattern, wiring: Wiring, purpose: Purpose, definitions: Definitions) -> None:
        super().__init__(pattern, wiring, purpose.every, definitions)
        self.call = self
        self.names = pattern.names
        self.concerns: Callable[[str], object] = glob_matcher(*self.names)
        self.reads_data = bool(self.conditions) or MEASURE in self.slots
        # Its owner sets these, if it needs the event although no atom that an ending sensor reports holds.
        self.minds_beginning = False
        self.minds_ending = False
        self._identical = purpose.identical
        self._matcher = definitions.matcher(pattern, every=self.every, shares=purpose.shares, measure=purpose.measure)

    def read(self, name: str, data: Mapping[str, Any], facts: Facts) -> None:
        self._record(self._matches(name, data), facts)

    def _matches(self, name: str, data: Mapping[str, Any]) -> Matches:
        matches = self._matcher.match(data, named=name in self.names)
        if self._identical and matches:
            # Calls of one tool that cannot be told apart count as identical.
            digest = call_digest(name, data) or call_digest(name, None)
            matches = join(matches, {frozenset([(MEASURE, digest)]): True})
        return matches


class PredicateSensor(PatternSensor):
    def __init__(self, predicate: Predicate, wiring: Wiring, purpose: Purpose, definitions: Definitions) -> None:
        super().__init__(Pattern("*"), wiring, purpose, definitions)
        self.predicate = predicate
        self.opaque = True
        self.reads_data = True

    def read(self, name: str, data: Mapping[str, Any], facts: Facts) -> None:
        try:
            answer = self.predicate.test(name, MappingProxyType(data))
            verdict = None if hasattr(answer, "__await__") else bool(answer)
        except Exception:
            verdict = None
        if verdict is not False:
            self._record(dict.fromkeys(self._matches(name, data), bool(verdict)), facts)


class EndingSensor(Sensor):
    """Sees the endings of the calls that `call` saw begin."""

    def __init__(self, ending: Ended, call: PatternSensor, wiring: Wiring, definitions: Definitions) -> None:
        super().__init__(ending, wiring, call.every, definitions)
        self.call = call
        self.outcomes = {Succeeded: SUCCESS, Failed: FAILURE}.get(type(ending), UNKNOWN_OUTCOME)
        self._failure_fields = definitions.failure_fields_tested(ending)
        self.reads_result = bool(self.conditions or self._failure_fields)
        self._matcher = definitions.matcher(ending, every=self.every)

    @cached_property
    def tested_paths(self) -> list[str]:
        """The parts of a result that decide whether it permits something."""
        if not self.helps or self.every:
            return []
        evaluated = self.check.result.paths() if self.check else ()
        paths = [*(condition.path for condition in self.conditions), *map(".".join, evaluated)]
        return list(dict.fromkeys(paths))

    def _fits(self, outcome: int, result: Callable[[], Any]) -> Truth:
        if outcome == REPORTED_FAILURE:  # it permits nothing that did not ask for it, and still restricts
            if self.outcomes != SUCCESS:
                return True
            return True if self._failure_fields and self._failure_fields & failure_fields(result()) else None
        if not outcome & self.outcomes:
            return False
        return None if outcome & ~self.outcomes else True

    def read(self, begun: Facts, outcome: int, result: Callable[[], Any], facts: Facts) -> None:
        fits = self._fits(outcome, result)
        if fits is False:
            return
        matches = None
        for key, mask in begun.items():
            if not mask & possibly(self.call.bit):
                continue
            if matches is None:
                matches = self._matcher.match(result()) if self.conditions else _MATCHES_ANYWAY
            certain = bool(fits and mask & self.call.bit)
            if matches == _MATCHES_ANYWAY:
                facts[key] = facts.get(key, 0) | (certainly(self.bit) if certain else possibly(self.bit))
            elif matches:
                self._record(join({self._binding_of(key): certain}, matches), facts)

    def _binding_of(self, key: Key) -> Binding:
        """What the call's beginning said of its variables. This is the reverse of `_key_of`."""
        binding = set()
        for variable, slot in self.call.slots.items():
            said = key[slot]
            if isinstance(said, tuple) and variable != MEASURE:
                binding |= {(variable, constraint) for constraint in said}
            elif said is not None:
                binding.add((variable, said))
        return frozenset(binding)


def bits_of(sensors: Iterable[Sensor]) -> int:
    return sum({sensor.bit for sensor in sensors})
