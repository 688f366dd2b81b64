"""A rule in plain words, with a passing and a failing run that the real engine has confirmed."""

from collections.abc import Iterator
from itertools import groupby, islice, product
from typing import Literal, NamedTuple

from agentltl_guard.analysis.graph import Graph
from agentltl_guard.analysis.samples import Sample, sample_text, samples_of
from agentltl_guard.automata.machine import Machine
from agentltl_guard.errors import PolicyError, did_you_mean
from agentltl_guard.logic.formulas import Formula
from agentltl_guard.logic.words import sentence
from agentltl_guard.policy.rules import Policy
from agentltl_guard.traces.events import Began, Ended, Event, Observed, Run
from agentltl_guard.traces.scoring import Report

_MAX_RUNS = 3_000
_MAX_REPEATS = 10_000
_LONG_WAIT = 1e9

Story = list[tuple[Sample, bool]]  # each with whether it is left running until the end
_WAIT = Sample("(a long time passes)", {})


class Explanation(NamedTuple):
    rule: str
    words: str
    formula: str
    kind: Literal["safety", "obligation", "both"]
    cost: str
    passing: list[str] | None  # None if no short run of the rule's own events is one
    failing: list[str] | None
    graph: Graph | None  # None with nested quantifiers, whose states hold values


def explain(policy: Policy, rule: str) -> Explanation:
    found = next((each for each in policy.rules if each.id == rule), None)
    if found is None:
        raise PolicyError(f"The policy has no rule {rule!r}.{did_you_mean(rule, list(policy.machines))}")
    if not isinstance(found.formula, Formula):
        raise PolicyError("It is CTL, which has no single runs to show. Use `verify`.").in_rule(rule)
    machine, samples = policy.machines[rule], samples_of(found.formula, policy.states)
    alone, examples = policy.only([found]), dict[str, Story]()
    for story in islice(_stories(found.formula, machine, samples), 0 if machine.reads_files else _MAX_RUNS):
        report = Report(Run("", "", _events(story)), alone)
        examples.setdefault("violated" if report.violated else report.rules[0].verdict, story)
        if examples.keys() >= {"violated", "satisfied"}:
            break
    passing = examples.get("satisfied", examples.get("untriggered"))
    graph = None if machine.nested else Graph(machine, samples)
    words, kind, cost = sentence(found.formula), kind_of(machine, graph), cost_of(machine)
    return Explanation(
        rule, words, str(found.formula), kind, cost, _told(passing), _told(examples.get("violated")), graph
    )


def kind_of(machine: Machine, graph: Graph | None) -> Literal["safety", "obligation", "both"]:
    """Safety can be broken by an event, an obligation by ending too early."""
    if not machine.may_owe or (graph is not None and not any(state.owing for state in graph.states)):
        return "safety"
    return "both" if graph is None or graph.can_break else "obligation"


def cost_of(machine: Machine) -> str:
    """Of a call that concerns the rule."""
    if machine.nested:
        return "grows with the values seen, since the rule nests quantifiers or compares variables"
    bound = {len(sensor.slots.keys() - {"#"}) for sensor in machine.sensors} - {0}
    notes = ["one look-up for each value in the call" if machine.variables else "one look-up"]
    notes += ["a scan of the live values where a call binds only some variables"] * (len(bound) > 1)
    notes += ["a register"] * bool(machine.atoms.readings) + ["a cached search while it owes"] * machine.may_doom
    return ", plus ".join(notes) + "; it may also step on calls that it does not name" * machine.stepwise


def _stories(formula: Formula, machine: Machine, samples: list[Sample]) -> Iterator[Story]:
    steps = [(sample, False) for sample in samples] + [(_WAIT, False)] * machine.timed
    steps += [(sample, True) for sample in samples[:-1] if machine.atoms.in_flight.levels and not sample.is_state]
    for length in range(1, 9):
        yield from map(list, product(steps, repeat=length))
        for limit in {getattr(part, "limit", getattr(part, "n", 0)) for part in formula.walk()} if length == 2 else ():
            yield from (steps[:1] * (int(limit) + more) for more in (0, 1) if 0 < limit <= _MAX_REPEATS)


def _events(story: Story) -> list[Event]:
    events: list[Event] = []
    left_running, now = [], 0.0
    for index, (sample, runs_on) in enumerate(story):
        now += _LONG_WAIT * (sample is _WAIT)
        if sample.is_state:
            events.append(Observed(sample.name, sample.data, now))
        elif sample is not _WAIT:
            ending = Ended(index, sample.result, "failed" if sample.fails else None, now)
            events += [Began(index, sample.name, sample.data, index, now), *[ending] * (not runs_on)]
            left_running += [ending] * runs_on
    return events + left_running


def _told(story: Story | None) -> list[str] | None:
    def line(sample: Sample, runs_on: bool) -> str:
        outcome = " fails" if sample.fails else "" if sample.result is None else f" returns {sample.result}"
        return sample_text(sample) + outcome + " (still running)" * runs_on

    groups = ((text, len(list(same))) for text, same in groupby(line(*step) for step in story or ()))
    return [text + f" ({count} times)" * (count > 1) for text, count in groups] or None
