"""Events that have not happened, and what they would do to each slice."""

from collections.abc import Iterable, Mapping
from functools import cached_property, lru_cache
from types import MappingProxyType
from typing import Any, NamedTuple

from agentltl_guard.automata.events import SUCCESS, EventFacts
from agentltl_guard.automata.keys import Key
from agentltl_guard.automata.searches.neighbours import Neighbours
from agentltl_guard.automata.searches.rule_slices import RuleSlice, SliceState, advance
from agentltl_guard.logic.core import CALL, END

_NOTHING: Mapping[Any, Any] = MappingProxyType({})
_MAX_EFFECTS = 256  # that one scenario keeps


class PlannedEvent(NamedTuple):
    kind: int
    call: int  # the search's own number for the call, which is negative; 0 for a state
    facts: EventFacts
    name: str = ""
    data: Mapping[str, Any] = _NOTHING  # the arguments, or the result of an ending
    outcome: int = SUCCESS
    searched: Mapping[RuleSlice, int] = _NOTHING  # the masks that the search chose for its own slices

    def mask(self, rule_slice: RuleSlice) -> int:
        if rule_slice in self.searched:
            return self.searched[rule_slice]
        facts = self.facts.get(rule_slice.machine.name)
        return rule_slice.machine.mask_for(facts, rule_slice.key) if facts else 0


def success_of(begun: PlannedEvent, neighbours: Neighbours) -> PlannedEvent:
    return PlannedEvent(END, begun.call, neighbours.ending_facts(begun.facts, SUCCESS))


class Scenario:
    """Some planned events in a row. It keeps what it has worked out, since the same one is tried again and again."""

    def __init__(self, events: Iterable[PlannedEvent], neighbours: Neighbours) -> None:
        self.events = list(events)
        self._neighbours = neighbours
        self._searched = dict.fromkeys(each for event in self.events for each in event.searched)
        # For each event, the names of the rules that it concerns.
        self._concerned = [{*event.facts, *(each.machine.name for each in event.searched)} for event in self.events]
        self._rules = set[str]().union(*self._concerned)
        self._effects: dict[tuple[RuleSlice, SliceState], SliceState] = {}

    @cached_property
    def touched(self) -> list[RuleSlice]:
        """The slices that may react to the events."""
        named = (each for event in self.events for each in self._neighbours.named_by(event.facts))
        return list(dict.fromkeys([*self._searched, *self._neighbours.stepwise, *named]))

    @cached_property
    def possible_debtors(self) -> list[RuleSlice]:
        return [each for each in self.touched if each.machine.may_owe]

    def effect(self, rule_slice: RuleSlice, before: SliceState) -> SliceState:
        """The slice after the events, or after the first of them that breaks it."""
        if rule_slice.machine.name not in self._rules and not before.state.sees_all_events:
            return before
        after = self._effects.get((rule_slice, before))
        if after is None:
            if len(self._effects) >= _MAX_EFFECTS:
                self._effects.clear()
            after = self._effects[rule_slice, before] = self._play(rule_slice, before)
        return after

    def _play(self, rule_slice: RuleSlice, current: SliceState) -> SliceState:
        machine = rule_slice.machine
        for event, concerned in zip(self.events, self._concerned, strict=True):
            if machine.name in concerned or current.state.sees_all_events:
                current = advance(machine, current, event.kind, event.call, event.mask(rule_slice))
                if current.state.broken:
                    break
        return current


_FrozenFacts = tuple[tuple[str, tuple[tuple[Key, int], ...]], ...]


def endings_of(calls: Iterable[PlannedEvent], neighbours: Neighbours) -> Scenario:
    """These running calls succeed, one after another."""

    def frozen(facts: EventFacts) -> _FrozenFacts:
        return tuple([(name, tuple(own.items())) for name, own in facts.items() if name in neighbours.machines])

    return _endings(tuple([(event.call, frozen(event.facts)) for event in calls]), neighbours)


@lru_cache(maxsize=1024)
def _endings(calls: tuple[tuple[int, _FrozenFacts], ...], neighbours: Neighbours) -> Scenario:
    begun = (PlannedEvent(CALL, call, {name: dict(own) for name, own in facts}) for call, facts in calls)
    return Scenario((success_of(event, neighbours) for event in begun), neighbours)
