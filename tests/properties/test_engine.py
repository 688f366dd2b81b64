"""The automata against the specification, on seeded random rules and runs."""

import os
import random
from itertools import product

import pytest

from agentltl_guard import Call, Eventually, Failed, Globally, Succeeded
from agentltl_guard.automata import cells
from tests.generators import TOOLS, Player, policy_of, random_kind, random_rule, random_run
from tests.specification import Event, Run

SEEDS = int(os.environ.get("SEEDS", "250"))

RULES = {
    "without variables": random_rule,
    "one variable": lambda rng: random_rule(rng, ("x",)),
    "two variables": lambda rng: random_rule(rng, ("x", "y")),
    "conjuncts with their own variables": lambda rng: random_rule(rng, ("x",)) & random_rule(rng, ("y", "w")),
    "nested quantifiers": lambda rng: random_rule(rng, quantifies=True),
    "compared variables": lambda rng: random_rule(rng, ("x",), compares=True),
    "kinds": random_kind,
}


@pytest.fixture(autouse=True)
def sweep_often(monkeypatch):
    monkeypatch.setattr(cells, "_LEAST_SWEEP", -1000)


@pytest.mark.parametrize("family", RULES)
def test_every_prefix_gets_the_verdict_of_the_specification(family):
    verdicts = set()
    for seed in range(SEEDS * (3 if family == "kinds" else 1)):
        rng = random.Random(seed)
        formula = RULES[family](rng)
        policy = policy_of(formula)
        for _ in range(3 if policy else 0):
            events, player, broken = random_run(rng, rng.randint(0, 12)), Player(policy), False
            for length in range(len(events) + 1):
                broken = broken or bool(length and player.play(events[length - 1]).violations)
                if length in (0, len(events) // 2, len(events)):
                    expected = Run(events[:length]).satisfies(formula)
                    actual = not broken and not player.conversation.debts()
                    assert actual == expected, (seed, formula, events[:length])
                    verdicts.add(expected)
    assert verdicts == {True, False}


def continuations(events, length, endings):
    yield events
    running = Run(events).running(len(events)) if endings else ()
    steps = [Event("call", tool, {}, len(events) + 1) for tool in TOOLS + "z"]
    steps += [e._replace(kind="end", ok=ok) for e, ok in product(events, (True, False)) if e.call in running]
    for step in steps if length else ():
        yield from continuations([*events, step], length - 1, endings)


@pytest.mark.parametrize("endings", [False, True])
def test_a_call_is_refused_exactly_when_no_continuation_satisfies_the_rule(endings):
    def atom(rng, *_):
        return rng.choice([Call, Call, Succeeded, Failed] if endings else [Call])(rng.choice(TOOLS))

    early = 0
    for seed in range(SEEDS // 2):
        rng = random.Random(seed)
        formula = random_rule(rng, atom=atom) & Globally(
            atom(rng) >> rng.choice([Eventually(atom(rng)), Globally(~atom(rng))])
        )
        policy, events = policy_of(formula), []
        player = policy and Player(policy, enforces=True)
        for number in range(1, 4 if policy else 0):
            call = Event("call", rng.choice(TOOLS), {}, len(events) + 1)
            allowed = player.play(call).allowed
            # Short witnesses are the rule, so only look further where the engine claims that there is one.
            lengths = (2, 4, 6) if allowed else (3,)
            ways = (run for length in lengths for run in continuations([*events, call], length, endings))
            assert allowed == any(Run(run).satisfies(formula) for run in ways), (seed, number, formula, events, call)
            events += [call] if allowed else []
            early += not allowed
    assert early > 10


def test_a_refused_call_leaves_no_trace():
    refusals = 0
    for seed in range(SEEDS):
        rng = random.Random(seed)
        policy = policy_of(random_kind(rng), random_rule(rng, ("x",)))
        player = policy and Player(policy, enforces=True)
        for event in random_run(rng, 14) if policy else ():
            before, same_time = dict(player.conversation.monitor.data), not policy.program.session.deadlines
            decision = player.play(event)
            if decision is not None and not decision.allowed and same_time:
                assert player.conversation.monitor.data == before, (seed, event)
                refusals += 1
    assert refusals > 100


def test_a_released_call_leaves_no_trace_whatever_happened_since():
    for seed in range(SEEDS):
        rng = random.Random(seed)
        policy = policy_of(random_kind(rng), random_rule(rng, rng.choice([(), ("x",)])))
        if policy and not policy.program.timed:
            events, at = random_run(rng, 16), rng.randrange(6)
            with_call, without = Player(policy), Player(policy)
            for index, event in enumerate(events):
                if index == at:
                    held = with_call.conversation.begin(rng.choice(TOOLS), {"p": 1, "q": 1}, True)
                if index == 8:
                    with_call.conversation.release(held.call)
                one, other = ({v.rule for v in player.play(event).violations} for player in (with_call, without))
                assert index < 8 or one == other, (seed, index)
