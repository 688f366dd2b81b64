"""A rule in plain words, with a passing and a failing run that the real engine has confirmed."""

from collections.abc import Iterator
from itertools import groupby, islice, product
from typing import NamedTuple

from agentltl_guard.analysis.costs import cost_of
from agentltl_guard.analysis.graph import AutomatonGraph, Kind, kind_of
from agentltl_guard.analysis.samples import USUAL_VALUE, Sample, samples_with_expressions
from agentltl_guard.automata.machine import Machine
from agentltl_guard.errors import PolicyError, did_you_mean
from agentltl_guard.logic.words import sentence
from agentltl_guard.policy.rules import Policy, Rule
from agentltl_guard.traces.events import Began, Ended, Event, Observed, Run
from agentltl_guard.traces.scoring import Report

_MAX_RUNS = 3_000
_MAX_LENGTH = 8
_MAX_REPEATS = 10_000
_LONG_WAIT = 1e9  # seconds


class Explanation(NamedTuple):
    rule: str
    words: str
    formula: str
    kind: Kind
    cost: str
    passing: list[str] | None  # None if no short run of the rule's own events is one
    failing: list[str] | None
    graph: AutomatonGraph | None  # None with nested quantifiers, whose states hold values


def explain(policy: Policy, rule: str) -> Explanation:
    """Say what the rule with this id means, with a short run that keeps it and one that breaks it.

    >>> from agentltl_guard import Before, Policy, Rule
    >>> explanation = explain(Policy([Rule("tested", Before("test", "push"))]), "tested")
    >>> explanation.words
    'Before `push`, there must have been a successful `test`.'
    >>> explanation.passing, explanation.failing
    (['test', 'push'], ['push'])
    """
    definition = next((each for each in policy.rules if each.id == rule), None)
    if definition is None:
        raise PolicyError(f"The policy has no rule {rule!r}.{did_you_mean(rule, list(policy.machines))}")
    if rule not in policy.machines:
        raise PolicyError("It is CTL, which has no single runs to show. Use `verify`.").in_rule(rule)
    machine = policy.machines[rule]
    runs = _example_runs(policy, definition)
    return Explanation(
        rule=rule,
        words=sentence(machine.formula, policy.mode_of(definition)),
        formula=str(machine.formula),
        kind=kind_of(machine, policy.states),
        cost=cost_of(machine),
        passing=_lines(runs.get("satisfied") or runs.get("untriggered")),
        failing=_lines(runs.get("violated")),
        graph=None if machine.nested else AutomatonGraph(machine, policy.states),
    )


class _Turn(NamedTuple):
    """One step of an example run."""

    sample: Sample | None  # None lets a long time pass
    keeps_running: bool = False  # until the end of the run

    def __str__(self) -> str:
        if self.sample is None:
            return "(a long time passes)"
        text = str(self.sample)
        if self.sample.fails:
            text += " fails"
        elif self.sample.result is not None:
            text += f" returns {self.sample.result}"
        return f"{text} (still running)" if self.keeps_running else text


def _example_runs(policy: Policy, rule: Rule) -> dict[str, list[_Turn]]:
    """The first run found for each verdict."""
    machine = policy.machines[rule.id]
    if machine.reads_files:  # the verdict would depend on this disk
        return {}
    samples = samples_with_expressions(machine.formula, policy.states, policy.definitions[rule.id])
    alone = policy.only([rule])
    context = dict.fromkeys(policy.context, USUAL_VALUE)
    runs: dict[str, list[_Turn]] = {}
    for turns in islice(_candidate_runs(machine, samples), _MAX_RUNS):
        report = Report(Run("", "", _events(turns), context=context), alone)
        runs.setdefault("violated" if report.violated else report[rule.id].verdict, turns)
        if "violated" in runs and "satisfied" in runs:
            break
    return runs


def _candidate_runs(machine: Machine, samples: list[Sample]) -> Iterator[list[_Turn]]:
    """Shortest first, except that a limit gets its many calls early."""
    turns = [_Turn(sample) for sample in samples]
    if machine.timed:
        turns.append(_Turn(None))
    if machine.atoms.in_flight.levels:
        turns += [_Turn(sample, keeps_running=True) for sample in samples if not sample.is_state]
    for length in range(1, _MAX_LENGTH + 1):
        yield from map(list, product(turns, repeat=length))
        if length == 2:
            yield from ([turns[0]] * repeats for repeats in _around_limits(machine))


def _around_limits(machine: Machine) -> Iterator[int]:
    for register in machine.registers:
        limit = int(getattr(register, "limit", 0))
        if 0 < limit <= _MAX_REPEATS:
            yield from (limit, limit + 1)


def _events(turns: list[_Turn]) -> list[Event]:
    events: list[Event] = []
    late_endings: list[Event] = []
    now = 0.0
    for index, (sample, keeps_running) in enumerate(turns):
        if sample is None:
            now += _LONG_WAIT
        elif sample.is_state:
            events.append(Observed(sample.name, sample.data, now))
        else:
            events.append(Began(index, sample.name, sample.data, index, now))
            ending = Ended(index, sample.result, "failed" if sample.fails else None, now)
            (late_endings if keeps_running else events).append(ending)
    return events + late_endings


def _lines(turns: list[_Turn] | None) -> list[str] | None:
    if turns is None:
        return None
    counted = ((text, len(list(same))) for text, same in groupby(map(str, turns)))
    return [text if count == 1 else f"{text} ({count} times)" for text, count in counted]
