"""A fast path for the sensors of most rules: each condition is one test on one argument, whose value is plain."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from agentltl_guard.automata.keys import Key
from agentltl_guard.automata.sensors import PatternSensor
from agentltl_guard.logic.conditions import Judge, judge_of
from agentltl_guard.logic.core import certainly
from agentltl_guard.logic.matching import MAX_TEXT, MEASURE

NO_MATCH: Key = ()
_PLAIN_TYPES = frozenset([int, float, bool, type(None)])
_MAX_INT_BITS = 64


class _Test(NamedTuple):
    argument: str
    text: str | None  # if the test only asks for this text
    judge: Judge


class PlainReader:
    __slots__ = ("_bound", "_padding", "_prefix", "_tests", "bits", "machine", "sensor")

    def __init__(self, sensor: PatternSensor, tests: list[_Test], bound: list[str]) -> None:
        """`bound` are the arguments whose values make up the key, in its order."""
        self.sensor = sensor
        self.machine: str = sensor.blank[0]
        self.bits = certainly(sensor.bit)
        self._tests = [tuple(test) for test in tests]  # a plain tuple unpacks faster than a named one
        self._bound = bound
        self._prefix = sensor.blank[:1]
        self._padding = sensor.blank[len(bound) + 1 :]

    def key_for(self, data: Mapping[str, Any]) -> Key | None:
        """The key for which the atom certainly holds, or NO_MATCH. None leaves the answer to the sensor."""
        judge: Any
        argument: Any
        for argument, text, judge in self._tests:
            value = data.get(argument)
            if type(value) is str and len(value) <= MAX_TEXT:
                verdict = judge(value) if text is None else value == text
            else:
                verdict = judge(value) if type(value) in _PLAIN_TYPES else None
            if not verdict:
                return None if verdict is None else NO_MATCH
        key = self._prefix
        for argument in self._bound:
            value = data.get(argument)
            if type(value) is str and len(value) <= MAX_TEXT:
                key += (value,)
            elif type(value) is int and value.bit_length() <= _MAX_INT_BITS:
                key += (str(value),)
            else:
                return None
        return key + self._padding


def plain_reader(sensor: PatternSensor) -> PlainReader | None:
    """None unless the sensor is that simple, and its variables fill the first slots of the key."""
    if sensor.every or sensor.opaque or MEASURE in sensor.slots:
        return None
    tests = []
    bound = []
    for condition in sensor.conditions:
        test, *others = condition.tests
        if others or not condition.path.isidentifier() or (condition.variables and test.operator != "eq"):
            return None
        if condition.variables:
            bound.append((sensor.slots[test.operand.name], condition.path))
        else:
            asks_for_text = test.operator == "eq" and type(test.operand) is str
            tests.append(_Test(condition.path, test.operand if asks_for_text else None, judge_of(test)))
    bound.sort()
    if [slot for slot, _ in bound] != list(range(1, len(bound) + 1)):
        return None
    return PlainReader(sensor, tests, [argument for _, argument in bound])
