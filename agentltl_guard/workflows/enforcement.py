"""A workflow as a formula for run time.

The steps are dealt into lanes, each a set of steps that never overlap. In each lane, a step needs the last one that
succeeded to be a predecessor. The lanes are then checked to permit exactly the workflow's runs.
"""

from collections.abc import Iterator
from glob import escape
from itertools import product
from typing import NamedTuple

from agentltl_guard.errors import InputError
from agentltl_guard.logic import formulas as f
from agentltl_guard.workflows.model import Model
from agentltl_guard.workflows.transitions import BEGINS, MAX_MOVES, Explorer, Remainder

MAX_STATES = 50_000
_BEFORE_ANY = None  # in place of a lane's last step
_THE_END = None  # in place of a next step

Lane = dict[str, None]  # an ordered set
NextSteps = set[str | None]
Follows = dict[str | None, NextSteps]  # in one lane, what may follow each last step


class _Procedure(f.And):
    self_evident = True  # no step is admitted that leaves the end out of reach, so the engine need not search
    wording = "The steps of the workflow follow its edges, each after the one before has succeeded, to its end."


def as_formula(model: Model, states: bool) -> f.Formula:
    """With `states`, the steps are reported states instead of calls."""
    lanes = _lanes(model)
    permitted = _permitted_steps(model, lanes)
    tables = [_follows(lane, index, permitted) for index, lane in enumerate(lanes)]
    _check_exact(lanes, tables, permitted)
    writers = (_LaneWriter(lane, follows, states) for lane, follows in zip(lanes, tables, strict=True))
    return _Procedure(*(formula for writer in writers for formula in writer.formulas()))


def _lanes(model: Model) -> list[Lane]:
    """Any two steps that never overlap share some lane."""
    beside = _overlapping_steps(model)
    parallel = [name for name, others in beside.items() if others]
    lanes: list[Lane] = []
    for one, other in product(parallel, repeat=2):
        if one in beside[one]:
            raise InputError(f"The workflow cannot be a rule, since {one!r} may run beside itself.")
        if other in beside[one] or any(one in lane and other in lane for lane in lanes):
            continue
        lane = dict.fromkeys([one, other])
        for name, others in beside.items():
            if others.isdisjoint(lane):
                lane[name] = None
        lanes.append(lane)
    return lanes or [model.steps]


def _overlapping_steps(model: Model) -> dict[str, set[str]]:
    """For each step, those that can begin while it runs."""
    in_turn = Explorer(MAX_MOVES)
    overlapping = Explorer(MAX_MOVES, overlap=True)
    beside: dict[str, set[str]] = {name: set() for name in model.steps}
    reached = {model.start}
    queue = [model.start]
    for remainder in queue:  # the queue grows while it is walked
        for first in overlapping.outlook(remainder).transitions:
            seconds = overlapping.outlook(first.after).transitions
            beside[first.step.name].update(second.step.name for second in seconds if second.events == BEGINS)
        for transition in in_turn.outlook(remainder).transitions:
            if transition.after not in reached:
                reached.add(transition.after)
                queue.append(transition.after)
    return beside


class _Progress(NamedTuple):
    """Where a run can stand after some steps, and what the lanes remember of them."""

    remainders: frozenset[Remainder]
    last_steps: tuple[str | None, ...]  # of each lane


def _permitted_steps(model: Model, lanes: list[Lane]) -> dict[_Progress, NextSteps]:
    explorer = Explorer(MAX_MOVES)
    queue = [_Progress(frozenset([model.start]), (_BEFORE_ANY,) * len(lanes))]
    permitted: dict[_Progress, NextSteps] = {queue[0]: set()}
    for progress in queue:  # the queue grows while it is walked
        onward: dict[str, set[Remainder]] = {}
        for transitions, can_end in map(explorer.outlook, progress.remainders):
            if can_end:
                permitted[progress].add(_THE_END)
            for transition in transitions:
                onward.setdefault(transition.step.name, set()).add(transition.after)
        permitted[progress].update(onward)
        for name, remainders in onward.items():
            last_steps = (name if name in lane else last for lane, last in zip(lanes, progress.last_steps, strict=True))
            after = _Progress(frozenset(remainders), tuple(last_steps))
            if after not in permitted:
                permitted[after] = set()
                queue.append(after)
        if len(queue) > MAX_STATES:
            raise InputError(f"The workflow cannot be a rule: it has more than {MAX_STATES:,} states.")
    return permitted


def _concerns(lane: Lane, name: str | None) -> bool:
    return name is _THE_END or name in lane


def _follows(lane: Lane, index: int, permitted: dict[_Progress, NextSteps]) -> Follows:
    follows: Follows = {}
    for progress, names in permitted.items():
        follows.setdefault(progress.last_steps[index], set()).update(name for name in names if _concerns(lane, name))
    return follows


def _check_exact(lanes: list[Lane], tables: list[Follows], permitted: dict[_Progress, NextSteps]) -> None:
    """Raises InputError if the lanes together would admit a step that the workflow does not."""
    for progress, names in permitted.items():
        admitted = [table[last] for table, last in zip(tables, progress.last_steps, strict=True)]
        for extra in sorted(set().union(*admitted) - names, key=str):
            if all(extra in own for lane, own in zip(lanes, admitted, strict=True) if _concerns(lane, extra)):
                raise InputError(
                    f"The workflow cannot be a rule: whether {repr(extra) if extra else 'the end'} may come next "
                    "depends on more than the last step of each arm. Give repeated steps their own names, and start "
                    "a loop around a parallel block with a step."
                )


class _LaneWriter:
    def __init__(self, lane: Lane, follows: Follows, states: bool) -> None:
        self._steps = list(lane)
        self._first_steps = follows[_BEFORE_ANY]
        self._states = states
        self._predecessors: dict[str | None, list[str]] = {name: [] for name in [*lane, _THE_END]}
        for last in lane:
            for name in follows.get(last, ()):
                self._predecessors[name].append(last)

    def formulas(self) -> Iterator[f.Formula]:
        any_step = self._begun(self._steps)
        demands = [] if self._states else [any_step >> ~f.Running(any_step)]
        traps = self._traps()
        demands += [self._begun([name]) >> (f.FALSE if name in traps else self._is_due(name)) for name in self._steps]
        yield f.Globally(f.And(*demands))
        if ends := self._ends():
            yield f.Or(*ends)

    def _begun(self, names: list[str]) -> f.Formula:
        literal_names = [escape(name) for name in names]
        return f.State(literal_names) if self._states else f.Call(literal_names)

    def _done(self, names: list[str]) -> f.Formula:
        return self._begun(names) if self._states else f.Succeeded(self._begun(names))

    def _earlier(self, formula: f.Formula) -> f.Formula:
        """A state is done as soon as it is reported, so the present one must be left out."""
        return f.Previous(formula) if self._states else formula

    def _is_due(self, name: str) -> f.Formula:
        any_done = self._done(self._steps)
        ways = []
        if self._predecessors[name]:
            ways.append(self._earlier(f.Since(~any_done, self._done(self._predecessors[name]))))
        if name in self._first_steps:
            ways.append(~self._earlier(f.Once(any_done)))
        return f.Or(*ways) if ways else f.FALSE

    def _traps(self) -> set[str]:
        """The steps from which the end cannot be reached, in a lane that has one."""
        leads_to_end = set(self._predecessors[_THE_END])
        queue = list(leads_to_end)
        for name in queue:  # the queue grows while it is walked
            new = [last for last in self._predecessors[name] if last not in leads_to_end]
            leads_to_end.update(new)
            queue += new
        return set(self._steps) - leads_to_end if leads_to_end else set()

    def _ends(self) -> list[f.Formula]:
        any_done = self._done(self._steps)
        ends: list[f.Formula] = []
        if _THE_END in self._first_steps:
            ends.append(f.Globally(~any_done))
        if last_steps := self._predecessors[_THE_END]:
            ends.append(f.Eventually(self._done(last_steps) & ~f.Next(f.Eventually(any_done))))
        return ends
