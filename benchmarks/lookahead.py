"""Look-ahead and refusal messages under many mixed rules that share few tools, each time in a new guard."""

import random
import time
from collections.abc import Iterator
from statistics import mean, quantiles
from typing import Any, NamedTuple

from agentltl_guard import Guard, Policy
from benchmarks.table import Row

TOOLS = [f"tool{number}" for number in range(25)]
SEEDS = range(8)
SESSIONS = 10
CALLS = 60

Entry = dict[str, Any]


def tied(tool: str) -> Entry:
    return {"tool": tool, "with": {"id": "$id"}}


def restriction(rng: random.Random) -> Entry:
    early, middle, late = sorted(rng.sample(TOOLS, 3), key=TOOLS.index)
    limit = {"at_most": {"call": middle, "times": rng.choice([3, 5, 10, 20, 100])}}
    return rng.choice([
        {"before": [early, middle]},
        {"before": [tied(early), tied(middle)]},
        {"before": {"first": middle, "then": late, "since": early}},
        {"exclusive": [early, middle]},
        {"never": {"tool": early, "with": {"n": {"gt": rng.randrange(10, 60)}}}},
        limit,
        limit,
    ])  # fmt: skip


def obligation(rng: random.Random) -> Entry:
    trigger, answer = sorted(rng.sample(TOOLS, 2), key=TOOLS.index)
    if rng.random() < 0.5:
        return {"finally": {"call": tied(answer), "since": tied(trigger)}}
    return {"finally": {"call": answer, "since": trigger}}


class Costs(NamedTuple):
    """In seconds."""

    allowed: list[float]
    refused: list[float]
    messages: list[float]


def measure(rules: list[Entry], seed: int, reads_messages: bool = False) -> Costs:
    """Sessions work their way along the tools, so that prerequisites are often met and often not."""
    rng = random.Random(seed)
    guard = Guard(Policy.from_dict({"rules": [{"id": f"r{index}", **rule} for index, rule in enumerate(rules)]}))
    costs = Costs([], [], [])
    for _ in range(SESSIONS):
        session = guard.session()
        for position in range(CALLS):
            tool = rng.choice(TOOLS[: 3 + position * len(TOOLS) // CALLS])
            arguments = {"id": rng.randrange(4), "n": 5}
            started = time.process_time()
            if decision := session.begin(tool, arguments):
                session.end(decision)
            decided = time.process_time()
            (costs.allowed if decision else costs.refused).append(decided - started)
            if reads_messages and not decision:
                assert decision.message
                costs.messages.append(time.process_time() - decided)
    return costs


def obligations_row() -> Row:
    with_obligations, without = [], []
    for seed in SEEDS:
        rng = random.Random(seed)
        restrictions = [restriction(rng) for _ in range(45)]
        obligations = [obligation(rng) for _ in range(5)]
        for rules, times in ((obligations + restrictions, with_obligations), (restrictions, without)):
            costs = measure(rules, seed)
            times += costs.allowed + costs.refused
    work = "a call under 50 mixed rules with 5 obligations, cold"
    return Row(work, mean(with_obligations) * 1e6, mean(without) * 1e6, "the other 45 alone", "µs", 5)


def messages_row(obligations: int) -> Row:
    allowed, messages = [], []
    for seed in SEEDS:
        rng = random.Random(seed)
        rules = [obligation(rng) if index < obligations else restriction(rng) for index in range(100)]
        costs = measure(rules, seed, reads_messages=True)
        allowed += costs.allowed
        messages += costs.messages
    work = f"reading a refusal under 100 mixed rules with {obligations} obligations, 99th percentile"
    return Row(work, quantiles(messages, n=100)[-1] * 1e6, mean(allowed) * 1e6, "an allowed call", "µs", 100)


def rows() -> Iterator[Row]:
    yield obligations_row()
    yield messages_row(obligations=0)
    yield messages_row(obligations=10)
