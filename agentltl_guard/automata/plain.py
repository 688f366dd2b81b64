"""A fast path for the sensors of most rules: each condition is one test on one argument, whose value is plain."""

from collections.abc import Callable, Mapping
from typing import Any

from agentltl_guard.automata.keys import Key
from agentltl_guard.automata.sensors import PatternSensor, PredicateSensor
from agentltl_guard.logic.conditions import AnyValue, Condition
from agentltl_guard.logic.core import certainly
from agentltl_guard.logic.matching import MEASURE
from agentltl_guard.values.data import MAX_TEXT
from agentltl_guard.values.judges import Judge, Truth

NO_MATCH: Key = ()
_PLAIN_TYPES = frozenset([int, float, bool, type(None)])
_MAX_INT_BITS = 64


class PlainReader:
    __slots__ = ("_blank", "_bound", "_tests", "_texts", "bits", "owner", "sensor")

    def __init__(self, sensor: PatternSensor) -> None:
        self.sensor = sensor
        self.owner = sensor.owner
        self.bits = certainly(sensor.bit)
        self._blank = sensor.blank
        self._texts: list[tuple[str, str]] = []  # arguments that must equal some text
        self._tests: list[tuple[str, Judge]] = []
        self._bound: list[tuple[str, int, Callable[[str], str] | None]] = []  # an argument, its slot, its spelling
        definitions = sensor.definitions
        for condition in sensor.conditions:
            [test] = condition.tests
            if isinstance(condition, AnyValue):
                self._tests.append((condition.path, _is_given))
            elif condition.variables:
                is_path = test.operand.name in definitions.path_variables
                spelling = definitions.paths.spelling if is_path else None
                self._bound.append((condition.path, sensor.slots[test.operand.name], spelling))
            elif (
                test.operator == "eq" and type(test.operand) is str and not definitions.paths.holds_path(condition.path)
            ):
                self._texts.append((condition.path, test.operand))
            else:
                self._tests.append((condition.path, definitions.judge(condition.path, test)))

    def key_for(self, data: Mapping[str, Any]) -> Key | None:
        """The key for which the atom certainly holds, or NO_MATCH.

        None leaves the answer to the sensor. Text that starts with a bracket is among that, as it may be a JSON list.
        """
        for argument, text in self._texts:
            value = data.get(argument)
            if type(value) is not str:
                return None
            if value != text:
                return None if len(value) > MAX_TEXT or value[:1] == "[" else NO_MATCH
        for argument, judge in self._tests:
            value = data.get(argument)
            if type(value) is str:
                if len(value) > MAX_TEXT or value[:1] == "[":
                    return None
            elif type(value) not in _PLAIN_TYPES:
                return None
            if not (verdict := judge(value)):
                return None if verdict is None else NO_MATCH
        if not self._bound:
            return self._blank
        key = [*self._blank]
        for argument, slot, spelling in self._bound:
            value = data.get(argument)
            if type(value) is not str:
                if type(value) is not int or value.bit_length() > _MAX_INT_BITS:
                    return None
                value = str(value)
            elif len(value) > MAX_TEXT:
                return None
            key[slot] = spelling(value) if spelling else value
        return tuple(key)


def plain_reader(sensor: PatternSensor) -> PlainReader | None:
    """None unless the sensor is that simple."""
    variables = [name for condition in sensor.conditions for name in condition.variables]
    if isinstance(sensor, PredicateSensor) or MEASURE in sensor.slots or sensor.atom.optional:
        return None
    if len(variables) != len(sensor.slots) or not all(map(_is_plain, sensor.conditions)):
        return None
    return PlainReader(sensor)


def _is_plain(condition: Condition) -> bool:
    test, *others = condition.tests
    return not others and condition.path.isidentifier() and (test.operator == "eq" or not condition.variables)


def _is_given(value: Any) -> Truth:
    return None if value is None else True
