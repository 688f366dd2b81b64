"""Sensors turn an event's name and data into facts: the atoms that hold, and for which values."""

from collections.abc import Callable, Mapping
from types import MappingProxyType
from typing import Any, NamedTuple

from agentltl_guard.automata.events import FAILURE as FAILURE  # TEMPORARY
from agentltl_guard.automata.events import SUCCESS as SUCCESS  # TEMPORARY
from agentltl_guard.automata.events import UNKNOWN_OUTCOME as UNKNOWN_OUTCOME  # TEMPORARY
from agentltl_guard.automata.events import Facts
from agentltl_guard.automata.keys import Key
from agentltl_guard.logic.conditions import Condition, glob_matcher
from agentltl_guard.logic.core import certainly, possibly, relayed
from agentltl_guard.logic.formulas import Ended, Failed, Pattern, Predicate, Succeeded
from agentltl_guard.logic.matching import MEASURE, Binding, Matcher, Matches, join


class Purpose(NamedTuple):
    """What a sensor is for. One atom gets a sensor for each purpose that it serves."""

    every: bool = False  # every element of a list must match, and no variable is bound
    counted: bool = False  # its events go into a total
    shares: bool = False  # calls that lack a value share one allowance
    measure: str | None = None  # the argument that is summed, or whose distinct values are counted


class Sensor:
    """`slots` says where in a key each variable goes, and `blank` is the key with none of them bound."""

    conditions: tuple[Condition, ...]
    call: "PatternSensor"  # the sensor that sees the event begin, which for anything but an ending is this one
    opaque = False  # it has a test that a search cannot work out

    def __init__(self, bit: int, blank: Key, slots: dict[str, int], every: bool) -> None:
        self.bit = bit
        self.blank = blank
        self.slots = slots
        self.every = every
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

    def __init__(self, pattern: Pattern, bit: int, blank: Key, slots: dict[str, int], purpose: Purpose) -> None:
        super().__init__(bit, blank, slots, purpose.every)
        self.call = self
        self.names = pattern.names
        self.conditions = pattern.conditions
        self.concerns: Callable[[str], object] = glob_matcher(*self.names)
        self.reads_data = bool(self.conditions) or MEASURE in slots
        self._matcher = Matcher(self.conditions, every=purpose.every, shares=purpose.shares, measure=purpose.measure)

    def read(self, name: str, data: Mapping[str, Any], facts: Facts) -> None:
        self._record(self._matcher.match(data), facts)


class PredicateSensor(PatternSensor):
    opaque = True

    def __init__(self, predicate: Predicate, bit: int, blank: Key, slots: dict[str, int], purpose: Purpose) -> None:
        super().__init__(Pattern("*"), bit, blank, slots, purpose)
        self.predicate = predicate
        self.reads_data = True

    def read(self, name: str, data: Mapping[str, Any], facts: Facts) -> None:
        try:
            answer = self.predicate.test(name, MappingProxyType(data))
            verdict = None if hasattr(answer, "__await__") else bool(answer)
        except Exception:
            verdict = None
        if verdict is not False:
            self._record(dict.fromkeys(self._matcher.match(data), bool(verdict)), facts)


class EndingSensor(Sensor):
    """Sees the endings of the calls that `call` saw begin."""

    def __init__(self, ending: Ended, call: PatternSensor, bit: int, slots: dict[str, int], every: bool) -> None:
        super().__init__(bit, call.blank, {**call.slots, **slots}, every)
        self.call = call
        self.conditions = ending.conditions
        self.outcomes = {Succeeded: SUCCESS, Failed: FAILURE}.get(type(ending), UNKNOWN_OUTCOME)
        self._matcher = Matcher(self.conditions, every=every)

    def read(self, begun: Facts, outcome: int, result: Callable[[], Any], facts: Facts) -> None:
        if not outcome & self.outcomes:
            return
        outcome_is_certain = not outcome & ~self.outcomes
        matches = None
        for key, mask in begun.items():
            bits = relayed(mask, self.call.bit, self.bit)
            if not bits:
                continue
            certain = outcome_is_certain and bits == certainly(self.bit)
            if not self.conditions:
                facts[key] = facts.get(key, 0) | (bits if certain else possibly(self.bit))
                continue
            if matches is None:
                matches = self._matcher.match(result())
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
