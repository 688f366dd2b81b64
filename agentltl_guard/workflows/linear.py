"""Linear rules: a breadth-first search of the product of the workflow and the monitor that a live run uses."""

from collections.abc import Hashable
from typing import Any, NamedTuple

from agentltl_guard.automata.events import SUCCESS, Event
from agentltl_guard.automata.keys import Key
from agentltl_guard.automata.machine import Machine
from agentltl_guard.automata.monitor import Monitor
from agentltl_guard.automata.program import Program
from agentltl_guard.errors import LimitError
from agentltl_guard.logic.core import CALL, END
from agentltl_guard.workflows.findings import Finding
from agentltl_guard.workflows.transitions import BEGINS, ENDS, Explorer, Remainder, Transition

PAIRS_PER_MOVE = 4  # the product may be this many times the bound on the workflow's moves
_START = 0
_BROKEN = -1  # a broken rule has one state, since nothing can mend it

Pair = tuple[Remainder, int]  # where the workflow stands, and the monitor's state


def check_linear(rule: str, machine: Machine, start: Remainder, bound: int) -> Finding:
    states = _MonitorStates(machine)
    explorer = Explorer(bound, matters=states.matters)
    run = _breaking_run(explorer, states, start)
    # A rule that sees only beginnings cannot tell overlapping steps from the same steps in a row.
    sees_overlap = bool(machine.atoms.endings) or machine.tracks_running_calls
    if run is None and sees_overlap and explorer.has_met_parallel_arms:
        run = _breaking_run(Explorer(bound, overlap=True, matters=states.matters), states, start)
    if run is None:
        return Finding(rule, "holds", "sound")
    steps = [each.step for each in run.transitions if each.events & BEGINS]
    reason = _account(states, run.transitions)
    if not run.is_whole:
        reason += " No end of this run was found."
    return Finding(rule, "violated", "sound", [step.name for step in steps], reason, [step.node for step in steps])


class _MonitorStates:
    """The states of one rule's monitor, numbered as they are reached."""

    def __init__(self, machine: Machine) -> None:
        self._machine = machine
        self._program = Program([machine])
        self._cells: list[dict[Key, Any]] = []
        self._numbers: dict[Hashable, int] = {}
        self._known: dict[Hashable, int] = {}
        self._call_of_lane: dict[tuple[int, ...], int] = {}
        self._number({})

    def matters(self, name: str) -> bool:
        return self._machine.stepwise or bool(self._program.calls[name].fixed)

    def after(self, state: int, transition: Transition) -> int:
        if state == _BROKEN or not self.matters(transition.step.name):
            return state
        key = (state, transition.events, transition.step.name, transition.lane)
        if key not in self._known:
            self._known[key] = self._apply(state, transition)
        return self._known[key]

    def owes(self, state: int) -> bool:
        """Whether a run that ends here breaks the rule."""
        monitor = self._monitor(state)
        return bool(monitor.apply(Event.of_state(0, {})) or monitor.debts())

    def _apply(self, state: int, transition: Transition) -> int:
        plan = self._program.calls[transition.step.name]
        call = self._call_of_lane.setdefault(transition.lane, len(self._call_of_lane) + 1)
        monitor = self._monitor(state)
        if transition.events & BEGINS and monitor.apply(Event(CALL, call, 0, plan.fixed)):
            return _BROKEN
        ending = Event(END, call, 0, plan.read_ending(plan.fixed, SUCCESS, None))
        if transition.events & ENDS and monitor.apply(ending):
            return _BROKEN
        return self._number(monitor.data)

    def _monitor(self, state: int) -> Monitor:
        return Monitor(self._program.session, self._cells[state].copy())

    def _number(self, cells: dict[Key, Any]) -> int:
        number = self._numbers.setdefault(self._machine.normalized(cells), len(self._cells))
        if number == len(self._cells):
            self._cells.append(cells)
        return number


class _Run(NamedTuple):
    transitions: list[Transition]
    is_whole: bool


def _breaking_run(explorer: Explorer, states: _MonitorStates, start: Remainder) -> _Run | None:
    """A shortest whole run that breaks the rule; failing that, one that breaks it and has not ended."""
    queue: list[Pair] = [(start, _START)]
    came_from: dict[Pair, tuple[Pair, Transition] | None] = {(start, _START): None}
    first_broken = None
    most_pairs = PAIRS_PER_MOVE * explorer.bound

    def transitions_to(pair: Pair) -> list[Transition]:
        transitions = []
        while link := came_from[pair]:
            pair, transition = link
            transitions.append(transition)
        return transitions[::-1]

    try:
        for pair in queue:  # the queue grows while it is walked
            remainder, state = pair
            transitions, can_end = explorer.outlook(remainder)
            if can_end and (state == _BROKEN or states.owes(state)):
                return _Run(transitions_to(pair), is_whole=True)
            for transition in transitions:
                next_state = states.after(state, transition)
                reached = (transition.after, next_state)
                if reached not in came_from:
                    came_from[reached] = (pair, transition)
                    queue.append(reached)
                    if first_broken is None and next_state == _BROKEN:
                        first_broken = reached
            if len(queue) > most_pairs:
                raise LimitError(f"the workflow and the rule have more than {most_pairs:,} states together")
    except LimitError:
        if first_broken is None:
            raise
    return None if first_broken is None else _Run(transitions_to(first_broken), is_whole=False)


class _BegunStep(NamedTuple):
    position: int  # in the counterexample
    name: str


def _account(states: _MonitorStates, transitions: list[Transition]) -> str:
    """Where the run breaks the rule, and which steps overlapped up to there."""
    state = _START
    begun = 0
    running: dict[tuple[int, ...], _BegunStep] = {}
    overlaps: dict[str, None] = {}
    for transition in transitions:
        name = transition.step.name
        if transition.events & BEGINS:
            others = [other.name for other in running.values() if states.matters(other.name)]
            if others and states.matters(name):
                overlaps[f"{name} begins while {', '.join(others)} is still running."] = None
            begun += 1
            running[transition.lane] = _BegunStep(begun, name)
        position = running[transition.lane].position
        if transition.events & ENDS:
            del running[transition.lane]
        state = states.after(state, transition)
        if state == _BROKEN:
            return " ".join([f"Step {position:,}, {name}, breaks the rule.", *overlaps])
    return " ".join(["The run ends with the rule unmet.", *overlaps])
