"""A plan says how to read the events of one tool or state: which sensors react, and what is known in advance.

Facts are filed by *owner*: the name of the machine or recorder that a sensor belongs to.
"""

from collections.abc import Callable, Mapping
from typing import Any

from agentltl_guard.automata.answers import add_answers
from agentltl_guard.automata.events import (
    OUTCOMES,
    RETURNED,
    SUCCESS,
    EventFacts,
    Facts,
    Inputs,
    as_facts,
    inputs_in,
)
from agentltl_guard.automata.keys import INPUTS
from agentltl_guard.automata.outcomes import Outcomes, ParsedResult
from agentltl_guard.automata.plain import PlainReader, plain_reader
from agentltl_guard.automata.sensors import PatternSensor
from agentltl_guard.errors import LimitError
from agentltl_guard.expressions import Fields
from agentltl_guard.unknown import Unknown
from agentltl_guard.values import as_arguments


class _Endings:
    """What one machine or recorder wants to know of the ending of a call that these sensors saw begin."""

    __slots__ = ("always", "masks", "sensors")

    def __init__(self, calls: list[PatternSensor]) -> None:
        self.sensors = [ending for call in calls for ending in call.endings]
        self.always = any(call.minds_ending for call in calls)  # it must see the ending even if no atom holds
        self.masks = {outcome: _EndingMasks(self, outcome) for outcome in OUTCOMES}

    def read(self, begun: Facts, outcome: int, result: Callable[[], Any]) -> Facts:
        facts: Facts = {}
        for sensor in self.sensors:
            try:
                sensor.read(begun, outcome, result, facts)
            except LimitError:  # an ending cannot be refused, so the result counts as unknown
                sensor.read(begun, outcome, Unknown, facts)
        return facts


class _EndingMasks(dict[int, int]):
    """The mask of an ending with one outcome, by that of the beginning."""

    def __init__(self, endings: _Endings, outcome: int) -> None:
        self._endings = endings
        self._outcome = outcome

    def __missing__(self, mask: int) -> int:
        self[mask] = self._endings.read({(): mask}, self._outcome, Unknown).get((), 0)
        return self[mask]


class Plan:
    # The fast paths, which must not change a verdict.
    reads_plain_values = True
    caches_endings = True
    skips_silent_beginnings = True

    def __init__(self, name: str, sensors: list[PatternSensor], direct: bool, outcomes: Outcomes) -> None:
        self.name = name
        self.direct = direct  # the arguments can be read as they are, since they hold no shell line or path
        # A silent beginning matters only once the call ends, as that of a prerequisite does.
        self.silent = self.skips_silent_beginnings and not any(sensor.minds_beginning for sensor in sensors)
        self._outcomes = outcomes
        self._plan_beginnings(sensors)
        self._plan_endings(sensors)

    def _plan_beginnings(self, sensors: list[PatternSensor]) -> None:
        with_endings = [each for sensor in sensors for each in (sensor, *sensor.endings)]
        evaluating = [sensor for sensor in with_endings if sensor.readers]
        # What expressions read of the arguments, at the beginning or at the ending. None if there is no expression.
        self._kept = None
        if evaluating:
            self._kept = Fields.union(reader.arguments for sensor in evaluating for reader in sensor.readers)

        matching = {sensor.owner for sensor in sensors if sensor.reads_data}
        self._known: EventFacts = {}  # what holds whatever the arguments are
        self._plain: list[PlainReader] = []
        self._sensors: list[PatternSensor] = []
        for sensor in sensors:
            if sensor.owner not in matching:
                sensor.read(self.name, {}, self._known.setdefault(sensor.owner, {}))
            elif self.reads_plain_values and (reader := plain_reader(sensor)):
                self._plain.append(reader)
            else:
                self._sensors.append(sensor)
        self.reading_arguments = matching | {sensor.owner for sensor in evaluating}  # the owners that do
        self.fixed = {owner: facts for owner, facts in self._known.items() if owner not in self.reading_arguments}

    def _plan_endings(self, sensors: list[PatternSensor]) -> None:
        self.endings = _endings_for(sensors)
        self.has_endings = bool(self.endings)
        endings = [ending for sensor in sensors for ending in sensor.endings]
        self._evaluates_result = any(reader.reads_result for ending in endings for reader in ending.readers)
        self._matches_result = any(ending.reads_result for ending in endings)
        self.reads_result = self._evaluates_result or self._matches_result
        self._answering = [ending for ending in endings if ending.tested_paths]

        # Where no condition tests the result, the atoms of an ending follow from the outcome and the beginning.
        self._is_cached = self.caches_endings and not self._matches_result
        self.fixed_endings: dict[int, EventFacts] | None = None
        if not self.reads_result and self.reading_arguments.isdisjoint(self.endings):
            self.fixed_endings = {outcome: self._sensed(self.fixed, outcome, Unknown) for outcome in OUTCOMES}

    def read(self, data: Mapping[str, Any]) -> EventFacts:
        """The facts of a call that begins with these arguments, or of a state with this data."""
        facts = self._known.copy()
        sensors = self._sensors
        for reader in self._plain:
            key = reader.key_for(data)
            if key:
                own = facts.get(reader.owner)
                if own is None:
                    facts[reader.owner] = {key: reader.bits}
                else:
                    own[key] = own.get(key, 0) | reader.bits
            elif key is None:
                sensors = [*sensors, reader.sensor]
        for sensor in sensors:
            own = facts.get(sensor.owner) or {}
            sensor.read(self.name, data, own)
            if own:
                facts[sensor.owner] = own
        if self._kept is not None and facts:
            facts[INPUTS] = as_facts(Inputs(self.name, self._kept.keep(data) if self._kept else {}))
        return facts

    def read_unknown(self) -> EventFacts:
        """The facts of an event whose arguments nobody kept."""
        return self.read(as_arguments(Unknown()))

    def read_ending(self, begun: EventFacts, outcome: int, result: Any) -> EventFacts:
        """The facts of the ending of a call, from those of its beginning."""
        if not self._is_cached or INPUTS in begun:
            return self._read_result(begun, outcome, result)
        if outcome == RETURNED:
            outcome = self._outcomes.of(result)
        if self.fixed_endings:
            return self.fixed_endings[outcome]
        return self._relayed(begun, outcome)

    def _read_result(self, begun: EventFacts, outcome: int, result: Any) -> EventFacts:
        parsed = ParsedResult(result)
        if outcome == RETURNED:
            outcome = self._outcomes.of(result, parsed if self.reads_result else None)
        facts = self._relayed(begun, outcome) if self._is_cached else self._sensed(begun, outcome, parsed)
        if facts and INPUTS in begun:
            inputs = Inputs(self.name, inputs_in(begun).arguments, parsed() if self._evaluates_result else None)
            facts[INPUTS] = as_facts(inputs, outcome)
        if outcome == SUCCESS:
            for sensor in self._answering:
                add_answers(facts, sensor, begun.get(sensor.owner, {}), parsed)
        return facts

    def _sensed(self, begun: EventFacts, outcome: int, result: Callable[[], Any]) -> EventFacts:
        facts = {}
        for owner, endings in self.endings.items():
            if owner in begun and ((own := endings.read(begun[owner], outcome, result)) or endings.always):
                facts[owner] = own
        return facts

    def _relayed(self, begun: EventFacts, outcome: int) -> EventFacts:
        """`_sensed`, where no condition tests the result, so that each mask of a beginning has one answer."""
        facts = {}
        for owner in begun:
            endings = self.endings.get(owner)
            if endings is None:
                continue
            own = {}
            for key, mask in begun[owner].items():
                if bits := endings.masks[outcome][mask]:
                    own[key] = bits
            if own or endings.always:
                facts[owner] = own
        return facts


def _endings_for(sensors: list[PatternSensor]) -> dict[str, _Endings]:
    by_owner: dict[str, list[PatternSensor]] = {}
    for sensor in sensors:
        if sensor.endings or sensor.minds_ending:
            by_owner.setdefault(sensor.owner, []).append(sensor)
    return {owner: _Endings(calls) for owner, calls in by_owner.items()}
