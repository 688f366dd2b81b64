"""The way out: the shortest steps after which a refused call, or a refused finish, is admitted.

No step is there to hand a limit back, or to repeat a look-up whose answer is known.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from decimal import Decimal
from functools import partial
from itertools import islice
from typing import Any, Literal, NamedTuple

from agentltl_guard.automata.events import FAILURE, SUCCESS, UNKNOWN_OUTCOME, EventFacts
from agentltl_guard.automata.machine import Breach, Machine
from agentltl_guard.automata.monitor import Monitor
from agentltl_guard.automata.searches.chaining import Chain, Stuck
from agentltl_guard.automata.searches.conflicts import find_conflict
from agentltl_guard.automata.searches.examples import OTHER
from agentltl_guard.automata.searches.known_answers import KnownAnswer, unhelpful_answers
from agentltl_guard.automata.searches.neighbours import Neighbours
from agentltl_guard.automata.searches.product import Assumptions
from agentltl_guard.automata.searches.rule_slices import UNSPECIFIED, RuleSlice, SliceState
from agentltl_guard.automata.searches.scenarios import PlannedEvent, Scenario, success_of
from agentltl_guard.automata.searches.situation import Situation
from agentltl_guard.automata.searches.subproblems import Plan, enlarged, plan_for
from agentltl_guard.errors import LimitError
from agentltl_guard.logic.core import CALL, END, certainly
from agentltl_guard.logic.matching import MISSING
from agentltl_guard.unknown import Unknown

_MAX_KEYS = 8  # of one rule; a call with a longer list gets its advice in rounds
_MAX_FOR_SHORTEST = 5  # slices; among more there are too many orders to compare


class Instruction(NamedTuple):
    """Make a `call`, `wait` for a running one, or have the application report a `state`. Keys are dotted paths."""

    action: Literal["call", "wait", "state"]
    name: str
    arguments: dict[str, Any]
    result: dict[str, Any] | None = None  # what the call must return; the empty path is the whole result
    fails: bool = False
    has_condition: bool = False  # a `that` decides whether it helps, which only making the call can show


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
        return None if events is None else _instructions(events, self._start, self._question.look_ups)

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
        planner = _Planner(attempt, deciding, [each for each in needed if each.machine.may_owe], self._answered)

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


class _Planner:
    def __init__(
        self,
        attempt: PlannedEvent | None,
        deciding: Situation,
        debtors: list[RuleSlice],
        answered: Mapping[RuleSlice, int],
    ) -> None:
        """Look-ahead judges by the slices that `deciding` knows, of which the `debtors` may owe.

        `answered` has the atoms of the look-ups whose answers are known.
        """
        self._attempt = attempt
        self._deciding = deciding
        self._debtors = debtors
        self._answered = answered

    def is_hopeless(self, rule_slice: RuleSlice) -> bool:
        """Whether this slice alone refuses for good, which is the usual case and quick to tell."""
        with suppress(LimitError):
            assumptions = self._assumptions(UNKNOWN_OUTCOME, [rule_slice])
            return plan_for(self._deciding, [rule_slice], assumptions, self._attempt) is None
        return False

    def find(self, situation: Situation, slices: list[RuleSlice], outcomes: int) -> list[PlannedEvent] | None:
        """Search among these slices, and again with those that object, until none does."""
        must_complete = False
        has_chained = False
        while True:
            if len(slices) > _MAX_FOR_SHORTEST and not has_chained:
                has_chained = True
                try:
                    return self._chained(situation, slices, outcomes)
                except Stuck as stuck:  # the full search starts afresh, from where the trouble is
                    slices = list(stuck.slices)
            assumptions = self._assumptions(outcomes, slices)
            plan = (
                plan_for(situation, slices, assumptions, self._attempt, must_complete=must_complete) if slices else []
            )
            if plan is None:
                return None
            whole = self._with_attempt(situation, plan)
            broken, owing = situation.objections(whole)
            if self._attempt is None:
                broken += owing + list(filter(situation.after(whole).owes, self._debtors))
            objecting = [each for each in broken if each not in slices]
            if not objecting and self._attempt:
                conflict = self._conflict_after(whole)
                if conflict and not (must_complete and set(conflict) <= set(slices)):
                    objecting, must_complete = conflict, True
            if not objecting:
                return _events_of(plan)
            slices = enlarged(slices, objecting)

    def _chained(self, situation: Situation, slices: list[RuleSlice], outcomes: int) -> list[PlannedEvent]:
        """A way that may not be the shortest. Raises Stuck if none is found."""
        chain = Chain(partial(self._assumptions, outcomes))
        if self._attempt is None:
            return _events_of(chain.pay(situation, slices).steps_since(situation))
        plan = chain.clear_way(situation, self._with_attempt(situation, [])).steps_since(situation)
        if conflict := self._conflict_after(self._with_attempt(situation, plan)):
            raise Stuck([*slices, *conflict])
        return _events_of(plan)

    def _assumptions(self, outcomes: int, slices: Sequence[RuleSlice]) -> Assumptions:
        ignored = tuple([_reset_atoms(each.machine) | self._answered.get(each, 0) for each in slices])
        return Assumptions(outcomes, plain=True, ignored=ignored)

    def _with_attempt(self, situation: Situation, plan: Plan) -> Scenario:
        events = _events_of(plan)
        if self._attempt is not None:
            events.append(self._attempt._replace(call=situation.next_call() if self._attempt.kind == CALL else 0))
        return Scenario(events, situation.neighbours)

    def _conflict_after(self, scenario: Scenario) -> list[RuleSlice]:
        """What look-ahead would hold against a scenario. A session that is trapped already is not held to that."""
        conflict = self._conflict_in(self._deciding.after(scenario))
        return [] if conflict and self._conflict_in(self._deciding) else conflict

    def _conflict_in(self, situation: Situation) -> list[RuleSlice]:
        debts = [each for each in self._debtors if situation.owes(each)]
        try:
            return find_conflict(situation, debts)
        except LimitError:
            return []


def _events_of(plan: Plan) -> list[PlannedEvent]:
    return [event for step in plan for event in step.events]


def _reset_atoms(machine: Machine) -> int:
    return sum(register.reset_atoms for register in machine.registers)


def _instructions(events: list[PlannedEvent], start: Situation, look_ups: Sequence[PlannedEvent]) -> list[Instruction]:
    """One for each state, each call with its ending, and each ending of a call that is already running."""
    instructions: list[Instruction] = []
    position_of_call: dict[int, int] = {}
    tools_running = {call: begun.name for call, begun in start.running.items()}
    for event in events:
        data = {path: _as_given(value) for path, value in event.data.items()}
        if event.kind != END:
            position_of_call[event.call] = len(instructions)
            action: Literal["call", "state"] = "call" if event.kind == CALL else "state"
            is_look_up = any((each.name, each.data) == (event.name, event.data) for each in look_ups)
            name = "*" if event.name == OTHER else event.name
            instructions.append(Instruction(action, name, data, has_condition=is_look_up or _relies_on_a_check(event)))
            continue
        if event.call and event.call not in position_of_call:
            position_of_call[event.call] = len(instructions)
            instructions.append(Instruction("wait", tools_running.get(event.call, "*"), {}))
        if event.call:
            position = position_of_call.pop(event.call)
            begun = instructions[position]
            instructions[position] = begun._replace(
                result=data or None,
                fails=event.outcome == FAILURE,
                has_condition=begun.has_condition or _relies_on_a_check(event),
            )
    return _without_repeated_look_ups(instructions)


def _relies_on_a_check(event: PlannedEvent) -> bool:
    sensors = ((sensor, mask) for each, mask in event.searched.items() for sensor in each.machine.sensors)
    return any(sensor.opaque and sensor.helps and mask & sensor.bit for sensor, mask in sensors)


def _without_repeated_look_ups(instructions: list[Instruction]) -> list[Instruction]:
    """A look-up for a condition may also be one whose result a prerequisite tests."""
    kept: list[Instruction] = []
    for each in instructions:
        is_same = (
            other.has_condition and (other.name, other.arguments) == (each.name, each.arguments) for other in kept
        )
        if each.result is None or not any(is_same):
            kept.append(each)
    return kept


def _as_given(value: Any) -> Any:
    """An example value as a model would write it."""
    if isinstance(value, Decimal):
        return int(value) if value == int(value) else float(value)
    return Unknown("any other value") if isinstance(value, str) and value.startswith("\0") else value
