"""The airline policy, live on recorded calls and results, against plain Python that checks the same rules."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from agentltl_guard import Guard
from agentltl_guard.traces.events import Began, Ended, Observed
from agentltl_guard.traces.readers import read_runs
from benchmarks.airline_checker import AirlineChecker, seconds
from benchmarks.table import SHARED, Row, best_seconds

POLICY = Path(__file__).resolve().parents[1] / "examples/policies/airline.yaml"
NOW = seconds("2024-05-15T15:00:00")


class Step(NamedTuple):
    """A call with its result, or without a tool, what the user said."""

    tool: str | None
    arguments: dict[str, Any]
    text: str


def conversations() -> list[list[Step]]:
    runs = []
    for file in sorted(SHARED.glob("traces/tau*/**/*airline.json.gz")):
        runs += [list(steps_of(run.events)) for run in read_runs(file)]
    return runs


def steps_of(events: list[Any]) -> Iterator[Step]:
    begun = {}
    for event in events:
        if isinstance(event, Observed) and event.name == "user":
            yield Step(None, {}, event.data["text"])
        elif isinstance(event, Began) and isinstance(event.arguments, dict):
            begun[event.index] = event
        elif isinstance(event, Ended) and event.index in begun:
            call = begun.pop(event.index)
            yield Step(call.tool, call.arguments, "Error" if event.error else event.result)


def through_guard(guard: Guard, runs: list[list[Step]]) -> list[bool]:
    verdicts = []
    for run in runs:
        session = guard.session()
        for tool, arguments, text in run:
            if tool is None:
                session.observe("user", {"text": text})
                continue
            decision = session.begin(tool, arguments)
            verdicts.append(decision.allowed)
            if decision.allowed:
                session.end(decision, text)
    return verdicts


def through_checker(runs: list[list[Step]]) -> list[bool]:
    verdicts = []
    for run in runs:
        checker = AirlineChecker(NOW)
        for tool, arguments, text in run:
            if tool is None:
                checker.user_said(text)
                continue
            verdicts.append(checker.allows(tool, arguments))
            if verdicts[-1]:
                checker.record(tool, arguments, text)
    return verdicts


def rows() -> Iterator[Row]:
    runs = conversations()
    if not runs:
        return
    guard = Guard.from_file(POLICY, clock=lambda: NOW)
    verdicts = through_guard(guard, runs)
    assert verdicts == through_checker(runs), "the two must decide alike"
    times = best_seconds(lambda: through_guard(guard, runs), lambda: through_checker(runs))
    ours, plain = (1e6 * each / len(verdicts) for each in times)
    yield Row("the airline policy, for each recorded call", ours, plain, "plain Python", "µs", 2)
