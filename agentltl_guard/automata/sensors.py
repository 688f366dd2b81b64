"""Sensors turn an event's name and data into facts: the atoms that hold, and for which values."""

from collections.abc import Callable
from types import MappingProxyType
from typing import Any

from agentltl_guard.automata.cells import Facts, Key, relayed
from agentltl_guard.logic.conditions import Condition, Judge, glob_matcher, judge_of
from agentltl_guard.logic.formulas import Ended, Failed, Pattern, Predicate, Succeeded
from agentltl_guard.logic.matching import MEASURE, Binding, Matcher, Matches, join

SUCCESS, FAILURE = 1, 2
UNKNOWN_OUTCOME = SUCCESS | FAILURE

# Tests (argument, the text to equal if that is all, judge), the arguments that bind, and the key around those.
Flat = tuple[list[tuple[str, str | None, Judge]], list[str], Key, Key]


class Sensor:
    """`slots` says where in a key each variable goes, and `blank` is the key with none of them bound."""

    conditions: tuple[Condition, ...]
    call: "PatternSensor"  # that sees the event begin: for anything but an ending, itself

    def __init__(self, bit: int, blank: Key, slots: dict[str, int], every: bool) -> None:
        self.bit, self.blank, self.slots, self.every = bit, blank, slots, every
        self.helps = self.hurts = False  # whether matching can satisfy the rule, or break it

    def _record(self, matches: Matches, facts: Facts) -> None:
        for binding, certain in matches.items():
            key = list(self.blank)
            for variable, said in sorted(binding, key=repr) if len(binding) > 1 else binding:
                if (slot := self.slots.get(variable)) is not None:
                    key[slot] = said if isinstance(said, str) else (*(key[slot] or ()), said)
            found = tuple(key)
            facts[found] = facts.get(found, 0) | (3 if certain else 2) * self.bit


class PatternSensor(Sensor):
    """Calls that begin, or states."""

    def __init__(
        self, pattern: Pattern, bit: int, blank: Key, slots: dict[str, int], *, every: bool = False, **options: Any
    ) -> None:
        super().__init__(bit, blank, slots, every)
        self.call, self.names, self.conditions = self, pattern.names, pattern.conditions
        self.concerns: Callable[[str], object] = glob_matcher(*self.names)
        self.reads_data = bool(self.conditions) or MEASURE in slots
        self._matcher = Matcher(self.conditions, every=every, **options)

    def flattened(self) -> Flat | None:
        """If each condition is one test on one argument, and the variables fill the key in order, as in most rules."""
        if self.every or MEASURE in self.slots:
            return None
        tests: list[tuple[str, str | None, Judge]] = []
        bound: list[tuple[int, str]] = []
        for condition in self.conditions:
            test, *others = condition.tests
            if others or not condition.path.isidentifier() or (condition.variables and test.operator != "eq"):
                return None
            if condition.variables:
                bound.append((self.slots[test.operand.name], condition.path))
            else:
                is_text = test.operator == "eq" and type(test.operand) is str
                tests.append((condition.path, test.operand if is_text else None, judge_of(test)))
        bound.sort()
        if [slot for slot, _ in bound] != list(range(1, len(bound) + 1)):
            return None
        return tests, [path for _, path in bound], self.blank[:1], self.blank[len(bound) + 1 :]

    def read(self, name: str, data: dict[str, Any], facts: Facts) -> None:
        self._record(self._matcher.match(data), facts)


class PredicateSensor(PatternSensor):
    def __init__(self, predicate: Predicate, bit: int, blank: Key, slots: dict[str, int], **options: Any) -> None:
        super().__init__(Pattern("*"), bit, blank, slots, **options)
        self.predicate, self.reads_data = predicate, True

    def flattened(self) -> None:
        return None

    def read(self, name: str, data: dict[str, Any], facts: Facts) -> None:
        try:
            answer = self.predicate.test(name, MappingProxyType(data))
            verdict = None if hasattr(answer, "__await__") else bool(answer)
        except Exception:
            verdict = None
        if verdict is not False:
            self._record(dict.fromkeys(self._matcher.match(data), bool(verdict)), facts)


class EndingSensor(Sensor):
    """Endings of the calls that `call` saw begin."""

    def __init__(self, ending: Ended, call: PatternSensor, bit: int, slots: dict[str, int], every: bool) -> None:
        super().__init__(bit, call.blank, {**call.slots, **slots}, every)
        self.call, self.conditions = call, ending.conditions
        self.outcomes = SUCCESS if isinstance(ending, Succeeded) else FAILURE if isinstance(ending, Failed) else 3
        self._matcher = Matcher(self.conditions, every=every)

    def read(self, begun: Facts, outcome: int, result: Callable[[], Any], facts: Facts) -> None:
        if not outcome & self.outcomes:
            return
        matches = None
        for key, mask in begun.items():
            bits = relayed(mask, self.call.bit, self.bit)
            if bits and outcome & ~self.outcomes:
                bits = 2 * self.bit
            if bits and self.conditions:
                matches = self._matcher.match(result()) if matches is None else matches
                self._record(join({self._binding(key): bits > 2 * self.bit}, matches), facts)
            elif bits:
                facts[key] = facts.get(key, 0) | bits

    def _binding(self, key: Key) -> Binding:
        said = ((variable, key[slot]) for variable, slot in self.call.slots.items() if key[slot] is not None)
        return frozenset((name, each) for name, value in said for each in ([value] if type(value) is str else value))
