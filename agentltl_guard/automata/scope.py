"""The machines and recorders that share one monitor: those of a session, or those of a project."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

from agentltl_guard.automata.answers import Answers
from agentltl_guard.automata.cells import Cells
from agentltl_guard.automata.checks import without_bits
from agentltl_guard.automata.events import Event, EventFacts, Inputs, as_facts, inputs_in, outcome_in
from agentltl_guard.automata.keys import INPUTS
from agentltl_guard.automata.machine import Machine
from agentltl_guard.expressions import Environment, Fields
from agentltl_guard.logic.core import CALL

if TYPE_CHECKING:
    from agentltl_guard.automata.remembered.recorder import Recorder

_NO_CONTEXT: Mapping[str, Any] = MappingProxyType({})


class Scope:
    def __init__(self, name: str, machines: list[Machine]) -> None:
        self.machines: Mapping[str, Machine] = {machine.name: machine for machine in machines}
        self.seeing_all_at_first = frozenset(machine.name for machine in machines if machine.initial.sees_all_events)
        self.may_see_all = any(machine.may_see_all for machine in machines)
        self.owing = [machine for machine in machines if machine.may_owe]
        self.with_deadlines = [machine for machine in machines if machine.has_deadlines]
        self.timed = any(machine.timed for machine in machines)
        # All that takes an event's facts as they are, by the name that those come under.
        self.steppers: Mapping[str, Machine | Answers] = {
            **self.machines,
            **{machine.answer_log.name: machine.answer_log for machine in machines},
        }

        self._by_label = _recorders_for(name, machines)
        self.tables = list(self._by_label.values())
        self._recorders = {recorder.name: recorder for recorder in self.tables}
        owners: list[Machine | Recorder] = [*machines, *self.tables]
        self._checks = {owner.name: owner.checks for owner in owners if owner.checks.exist}
        self._minding_beginnings = {
            *self._checks,
            *(recorder.name for recorder in self.tables if any(call.minds_beginning for call in recorder.atoms.calls)),
        }
        self.atoms = [owner.atoms for owner in owners]
        readers = [reader for atoms in self.atoms for sensor in atoms.sensors for reader in sensor.readers]
        self._read_of_results = Fields.union(reader.result for reader in readers)
        self._reads_context = any("context" in reader.reads for reader in readers)

    def environment(self, cells: Cells, inputs: Inputs, now: float, context: Mapping[str, Any] | None) -> Environment:
        def memory(label: str) -> Any:
            recorder = self._by_label.get(label)
            return None if recorder is None else recorder.read(cells, now)

        tool, arguments, result, own_context = inputs
        context = own_context if own_context is not None else context
        return Environment(tool, arguments, lambda: result, context or _NO_CONTEXT, now, memory)

    def evaluate(self, cells: Cells, event: Event, context: Mapping[str, Any] | None) -> EventFacts:
        """Run an event's expressions: remember what it gives, and return its facts with their checks applied."""
        if event.kind == CALL and self._minding_beginnings.isdisjoint(event.facts):
            return event.facts  # the inputs are there for the ending
        env = self.environment(cells, inputs_in(event.facts), event.time, context)
        facts = event.facts.copy()
        changes = []
        for name, own in event.facts.items():
            if name in self._checks:
                own = facts[name] = self._checks[name].applied(cells, event, own, env)
            if name in self._recorders:
                recorder = self._recorders[name]
                changes.append((recorder, recorder.changes(event, own.get(recorder.atoms.root, 0), env)))
        # Only now is anything remembered, so every expression has seen what stood before the event.
        for recorder, change in changes:
            recorder.make(cells, event, change)
        return facts

    def for_replay(self, facts: EventFacts, context: Mapping[str, Any] | None) -> EventFacts:
        """The facts in a form that can be kept, and evaluated again by another session of the project."""
        inputs = inputs_in(facts)
        if inputs.context is None and self._reads_context:
            inputs = inputs._replace(context=dict(context or {}))
        if inputs.result is not None:
            inputs = inputs._replace(result=self._read_of_results.keep(inputs.result))
        return facts | {INPUTS: as_facts(inputs, outcome_in(facts))}

    def checked_facts(self, cells: Cells, call: int, facts: EventFacts) -> EventFacts:
        """The facts of a running call's beginning, less the atoms whose checks failed then."""
        checked = self._checks.keys() & facts.keys()
        return facts | {name: without_bits(facts[name], self._checks[name].ruled_out(cells, call)) for name in checked}


def _recorders_for(scope: str, machines: list[Machine]) -> "dict[str, Recorder]":
    """One for each entry under `remember` that these machines read, by the entry's name."""
    readers = {label: machine for machine in machines for label in machine.memories}
    if not readers:
        return {}
    from agentltl_guard.automata.remembered.recorder import Recorder  # a hook starts faster without it

    return {label: Recorder(each.memories[label], scope, each.atoms.states) for label, each in readers.items()}
