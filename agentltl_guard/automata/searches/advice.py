"""The way out: the shortest steps after which a refused call, or a refused finish, is admitted.

No step is there to hand a limit back, or to repeat a look-up whose answer is known.
"""

from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import NamedTuple

from agentltl_guard.automata.events import SUCCESS, UNKNOWN_OUTCOME, EventFacts
from agentltl_guard.automata.machine import Breach, Machine
from agentltl_guard.automata.monitor import Monitor
from agentltl_guard.automata.searches.instructions import Instruction, instructions_for
from agentltl_guard.automata.searches.known_answers import KnownAnswer, unhelpful_answers
from agentltl_guard.automata.searches.neighbours import Neighbours
from agentltl_guard.automata.searches.planner import Planner
from agentltl_guard.automata.searches.rule_slices import UNSPECIFIED, RuleSlice, SliceState
from agentltl_guard.automata.searches.scenarios import PlannedEvent, Scenario, success_of
from agentltl_guard.automata.searches.situation import Situation
from agentltl_guard.errors import LimitError
from agentltl_guard.logic.core import certainly
from agentltl_guard.logic.matching import MISSING

__all__ = ["Instruction", "Question", "WayOut", "monitor_of"]

_MAX_KEYS = 8  # of one rule; a call with a longer list gets its advice in rounds


class Question(NamedTuple):
    breaches: Sequence[Breach]
    attempt: PlannedEvent | None  # the refused event; None asks for a way to finish
    look_ups: Sequence[PlannedEvent] = ()  # calls that fetch what a condition needs to know, and so come first


class WayOut:
    """Takes note of where the session stands now, and searches only when asked."""

    def __init__(
        self,
        neighbours: Neighbours,
        firm: Collection[Machine],
        monitors: Sequence[Monitor],
        now: float,
        calls: Iterable[tuple[int, str, EventFacts]],
        question: Question,
    ) -> None:
        """Only `firm` rules can never be overridden. `calls` are the running ones."""
        self._firm = firm
        self._question = question
        self._is_searchable = not any(breach.machine.nested for breach in question.breaches)
        self._broken = _slices_of(question.breaches)
        debts = _slices_of(debt for monitor in monitors for debt in monitor.debts() if debt.machine in firm)
        if question.attempt is None:
            self._broken += [debt for debt in debts if debt not in self._broken and not debt.machine.nested]
        events = filter(None, [question.attempt, *question.look_ups])
        touched = _slices_of(each for event in events for each in _keys_by_machine(neighbours, event.facts))
        seeds = [each for each in (*self._broken, *touched, *debts) if not each.machine.nested]

        cells_of = partial(monitor_of, monitors=monitors)
        live = Situation.of_session(neighbours, cells_of, now, calls)
        real = {each: each for each in neighbours.around(seeds)}
        # A step that leaves an argument open is judged as one that leaves it out.
        real |= {each.filled_with(UNSPECIFIED): each.filled_with(MISSING) for each in real if None in each.key}
        self._states = {each: state for each in real if (state := live.state_of(real[each]))}
        self._answered = {
            each: _atoms_of(unhelpful_answers(real[each], cells_of(each.machine)))
            for each in self._states
            if each.machine.atoms.endings and each.machine.reads_results
        }
        self._start = live.with_states({})

    def steps(self) -> list[Instruction] | None:
        """None if there is no way, and empty if it cannot be worked out."""
        if not self._is_searchable:
            return []
        try:
            events = self._events()
        except LimitError:
            return []
        return None if events is None else instructions_for(events, self._start, self._question.look_ups)

    def _events(self) -> list[PlannedEvent] | None:
        events: list[PlannedEvent] = []
        for look_up in self._question.look_ups:
            way = self._best_way(events, look_up, [])
            if way is None or any(self._is_the_refused_tool(event) for event in way):
                return None
            begun = look_up._replace(call=self._start.next_call())
            events += [*way, begun, success_of(begun, self._start.neighbours)]
        way = self._best_way(events, self._question.attempt, self._broken)
        return None if way is None else events + way

    def _is_the_refused_tool(self, event: PlannedEvent) -> bool:
        """It would wait for the very look-up that it is to make possible."""
        return self._question.attempt is not None and event.name == self._question.attempt.name

    def _best_way(
        self, earlier: list[PlannedEvent], attempt: PlannedEvent | None, broken: list[RuleSlice]
    ) -> list[PlannedEvent] | None:
        """From where the `earlier` events lead. Best is a way on which nothing needs approval, and no call fails."""

        def situation_of(states: dict[RuleSlice, SliceState]) -> Situation:
            situation = self._start.with_states(states)
            return situation.after(Scenario(earlier, situation.neighbours)) if earlier else situation

        # Where a firm rule refuses, the other rules are left to whoever may override them.
        refusing = [each for each in broken if each.machine in self._firm] or broken
        states = self._states | {each: _without_room(each, self._states[each]) for each in broken}
        needed = {each: state for each, state in states.items() if each.machine in self._firm or each in refusing}
        deciding = situation_of(needed)
        planner = Planner(attempt, deciding, [each for each in needed if each.machine.may_owe], self._answered)

        if len(refusing) > 1 and any(map(planner.is_hopeless, refusing)):
            return None
        if len(needed) < len(states):
            with suppress(LimitError):
                way = planner.find(situation_of(states), broken, SUCCESS)
                if way is not None:
                    return way
        way = planner.find(deciding, refusing, SUCCESS)
        return way if way is not None else planner.find(deciding, refusing, UNKNOWN_OUTCOME)


def monitor_of(machine: Machine, monitors: Sequence[Monitor]) -> Monitor:
    return next(monitor for monitor in monitors if machine.name in monitor.machines)


def _atoms_of(answers: Iterable[KnownAnswer]) -> int:
    return sum({certainly(answer.sensor.bit) for answer in answers})


def _keys_by_machine(neighbours: Neighbours, facts: EventFacts) -> list[Breach]:
    machines = (neighbours.machines[name] for name in facts if name in neighbours.machines)
    return [Breach(machine, list(islice(facts[machine.name], _MAX_KEYS))) for machine in machines]


def _slices_of(breaches: Iterable[Breach]) -> list[RuleSlice]:
    slices = (RuleSlice(machine, key[: len(machine.root)]) for machine, keys in breaches for key in keys[:_MAX_KEYS])
    return list(dict.fromkeys(slices))


def _without_room(rule_slice: RuleSlice, current: SliceState) -> SliceState:
    """A search takes a sum or a window to have room for some call, but this call has just found none."""
    pairs = zip(rule_slice.machine.registers, current.summaries, strict=True)
    summaries = (register.exhausted(each) if register.room(each) is None else each for register, each in pairs)
    return current._replace(summaries=tuple(summaries))
