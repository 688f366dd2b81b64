"""A rule's automaton, unfolded over its sample events. With variables, it is the automaton of one value."""

from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import Any, Literal, NamedTuple

from agentltl_guard.analysis.escapes import dot_text, mermaid_text
from agentltl_guard.analysis.samples import OTHER_TOOL, Sample, samples_of
from agentltl_guard.automata.automaton import State
from agentltl_guard.automata.events import FAILURE, SUCCESS
from agentltl_guard.automata.machine import Machine
from agentltl_guard.automata.sensors import Sensor
from agentltl_guard.errors import printable
from agentltl_guard.logic.core import CALL, END, STATE, TICK, certainly
from agentltl_guard.values import values_at

MAX_STATES = 60
_MAX_READINGS = 4
_MAX_READINGS_AT_ONCE = 2

Kind = Literal["safety", "obligation", "both"]
_BROKEN = None  # as the target of an edge


def kind_of(machine: Machine, states: frozenset[str]) -> Kind:
    """Safety can be broken by an event, an obligation by ending too early."""
    if not machine.may_owe:
        return "safety"
    if machine.nested:
        return "both"
    graph = AutomatonGraph(machine, states)
    if not any(state.owing for state in graph.states):
        return "safety"
    return "both" if graph.can_break else "obligation"


class _Edge(NamedTuple):
    source: str
    target: str
    label: str


class AutomatonGraph:
    """Events that change nothing have no edge."""

    def __init__(self, machine: Machine, declared_states: frozenset[str]) -> None:
        self.states = [machine.initial]
        self._machine = machine
        self._labels: dict[tuple[State, State | None], list[str]] = {}
        events: dict[int, str] = {}
        # The other tool comes first, to stand for all that match no atom.
        for sample in (OTHER_TOOL, *samples_of(machine.formula, declared_states)):
            for mask, label in self._events_of(sample):
                events.setdefault(mask, label)
        events[TICK] = "time passes"
        for state in self.states:  # the list grows while it is walked
            for mask, label in events.items():
                self._add_edges(state, mask, label)

    def _events_of(self, sample: Sample) -> Iterator[tuple[int, str]]:
        """The masks of its beginning and its endings. A `that`, an `unless` or a predicate is tried both ways."""
        atoms, visible = self._machine.atoms, self._machine.visible
        named = [each for each in (atoms.observers if sample.is_state else atoms.calls) if each.concerns(sample.name)]
        returning = "" if sample.result is None else f" with {sample.result}"
        for conditions_hold, note in ((False, ""), (True, " [the condition holds]")):
            begun = _mask(named, sample.data, conditions_hold)
            yield begun & visible | (STATE if sample.is_state else CALL), f"{sample}{note}"
            for outcome, verb in () if sample.is_state else ((SUCCESS, f"succeeds{returning}"), (FAILURE, "fails")):
                endings = [each for each in atoms.endings if each.outcomes & outcome and begun & each.call.bit]
                yield _mask(endings, sample.result, conditions_hold) & visible | END, f"{sample} {verb}{note}"

    def _add_edges(self, state: State, mask: int, label: str) -> None:
        outcomes = self._outcomes(state, mask)
        for after, readings in outcomes.items():
            if after is not _BROKEN and after not in self.states:
                if len(self.states) == MAX_STATES:
                    continue
                self.states.append(after)
            if len(outcomes) > 1:
                self._labels.setdefault((state, after), []).append(f"{label} [{readings or 'otherwise'}]")
            elif after is not state:
                self._labels.setdefault((state, after), []).append(label)

    def _outcomes(self, state: State, mask: int) -> dict[State | None, str]:
        """Where an event can lead, each with the fewest readings of registers that lead there."""
        machine = self._machine
        readings = {bit: text for bit, text in machine.atoms.readings.items() if certainly(bit) & machine.visible}
        outcomes: dict[State | None, str] = {}
        for size in range(_MAX_READINGS_AT_ONCE + 1):
            for bits in combinations(list(readings)[:_MAX_READINGS], size):
                after = machine.automaton.step(state, mask | sum(map(certainly, bits)))
                outcomes.setdefault(_BROKEN if after.broken else after, " and ".join(readings[bit] for bit in bits))
        return outcomes

    @property
    def can_break(self) -> bool:
        return any(target is _BROKEN for _, target in self._labels)

    def _nodes(self) -> dict[str, str]:
        """Their labels, by id."""
        nodes = {"broken": "broken"} if self.can_break else {}
        for state in self.states:
            label = "owing" if state.owing else "fine"
            nodes[self._id(state)] = f"start, {label}" if state is self._machine.initial else label
        return nodes

    def _edges(self) -> Iterator[_Edge]:
        for (source, target), labels in self._labels.items():
            yield _Edge(self._id(source), self._id(target), printable(" / ".join(labels)))

    def _id(self, state: State | None) -> str:
        return "broken" if state is None else f"s{self.states.index(state)}"

    def to_mermaid(self) -> str:
        lines = [f"{id}([{mermaid_text(label)}])" for id, label in self._nodes().items()]
        lines += [f"{edge.source} -->|{mermaid_text(edge.label)}| {edge.target}" for edge in self._edges()]
        return "\n  ".join(["flowchart LR", *lines])

    def to_dot(self) -> str:
        lines = [f"{id} [label={dot_text(label)}];" for id, label in self._nodes().items()]
        lines += [f"{edge.source} -> {edge.target} [label={dot_text(edge.label)}];" for edge in self._edges()]
        return "\n  ".join(["digraph rule {", "rankdir=LR;", *lines]) + "\n}"


def _mask(sensors: Sequence[Sensor], data: Any, conditions_hold: bool) -> int:
    """All variables are taken to have the one value that is drawn."""
    mask = 0
    for sensor in sensors:
        is_met = (any(map(each.verdict, values_at(data, each.path))) for each in sensor.conditions)
        if all(is_met) and (conditions_hold or not sensor.opaque):
            mask |= certainly(sensor.bit)
    return mask
