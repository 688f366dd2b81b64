"""The automata against the specification, on seeded random rules and runs."""

import random
from itertools import product

import pytest

from agentltl_guard import Call, Eventually, Failed, Globally, Succeeded, Var
from tests.generators import (
    SEEDS,
    TOOLS,
    data_with_absences,
    data_with_lists,
    data_with_unknowns,
    plain_data,
    policy_of,
    random_kind,
    random_rule,
    random_run,
)
from tests.properties.playing import Player, keep_house_often
from tests.specification import Event, Run
from tests.specification.kinds import may_be_stricter_on_unknowns

RULES = {
    "without variables": random_rule,
    "one variable": lambda rng: random_rule(rng, ("x",)),
    "two variables": lambda rng: random_rule(rng, ("x", "y")),
    "conjuncts with their own variables": lambda rng: random_rule(rng, ("x",)) & random_rule(rng, ("y", "w")),
    "nested quantifiers": lambda rng: random_rule(rng, quantifies=True),
    "compared variables": lambda rng: random_rule(rng, ("x",), compares=True),
    "kinds": random_kind,
}
DATA = [plain_data, data_with_unknowns, data_with_lists, data_with_absences]


@pytest.fixture(autouse=True)
def sweep_often(monkeypatch):
    keep_house_often(monkeypatch)


def is_satisfied(policy, events):
    """Whether the engine reports nothing of a whole run."""
    player = Player(policy)
    *others, outcome = events
    decisions = [*map(player.play, others), player.session.finish(outcome.name)]
    return not any(decision.violations for decision in decisions if decision is not None)


@pytest.mark.parametrize("family", RULES)
def test_a_run_gets_the_verdict_of_the_specification(family):
    verdicts = set()
    for seed in range(SEEDS * (3 if family == "kinds" else 1)):
        rng = random.Random(seed)
        formula = RULES[family](rng)
        policy = policy_of(formula, mode="log")
        for data in DATA if policy else ():
            if data is data_with_absences and family == "compared variables":
                continue
            events = random_run(rng, rng.randint(0, 12), data)
            events.append(Event("state", "cancelled", {}, time=events[-1].time if events else 0))
            expected = Run(events).satisfies(formula)
            actual = is_satisfied(policy, events)
            if data is data_with_unknowns and may_be_stricter_on_unknowns(formula):
                assert expected or not actual, (seed, formula, events)
            else:
                assert actual == expected, (seed, formula, events)
            verdicts.add(expected)
    assert verdicts == {True, False}


@pytest.mark.parametrize("data", DATA)
def test_each_offence_is_reported_and_only_it_is_forgiven(data):
    offences = 0
    for seed in range(SEEDS * 2):
        rng = random.Random(seed)
        kind = random_kind(rng, owes=False)
        events = random_run(rng, 24, data)
        verdicts = Player(policy_of(kind, mode="log")).verdicts(events)
        reported = {place for place, verdict in enumerate(verdicts) if verdict not in (None, ("allow", []))}
        if data is data_with_unknowns and may_be_stricter_on_unknowns(kind):
            assert reported >= Run(events).offences(kind), (seed, kind, events)
        else:
            assert reported == Run(events).offences(kind), (seed, kind, events)
        offences += len(reported)
    assert offences > SEEDS


def continuations(events, length, calls, endings):
    yield events
    if not length:
        return
    steps = [call._replace(call=len(events) + 1) for call in calls]
    if endings:
        running = [event for event in events if event.call in Run(events).running(len(events))]
        steps += [event._replace(kind="end", ok=ok) for event, ok in product(running, (True, False))]
    for step in steps:
        yield from continuations([*events, step], length - 1, calls, endings)


def assert_exact_refusal(atom, calls, *, endings=False, lengths=(2, 4, 6)):
    refusals = 0
    for seed in range(SEEDS // 2):
        rng = random.Random(seed)
        consequence = rng.choice([Eventually(atom(rng)), Globally(~atom(rng))])
        formula = random_rule(rng, atom=atom) & Globally(atom(rng) >> consequence)
        policy = policy_of(formula)
        if policy is None:
            continue
        player, events = Player(policy), []
        for _ in range(3):
            call = rng.choice([each for each in calls if each.name in TOOLS])._replace(call=len(events) + 1)
            allowed = player.play(call).allowed
            # Short witnesses are the rule, so only look further where the engine claims that there is one.
            tried = lengths if allowed else lengths[:1]
            ways = (run for length in tried for run in continuations([*events, call], length, calls, endings))
            assert allowed == any(Run(run).satisfies(formula) for run in ways), (seed, formula, events, call)
            if allowed:
                events.append(call)
            else:
                refusals += 1
    assert refusals > SEEDS // 20


@pytest.mark.parametrize("endings", [False, True])
def test_a_call_is_refused_exactly_when_no_continuation_satisfies_the_rule(endings):
    def atom(rng, *_):
        return rng.choice([Call, Call, Succeeded, Failed] if endings else [Call])(rng.choice(TOOLS))

    calls = [Event("call", tool, {}) for tool in TOOLS + "z"]
    assert_exact_refusal(atom, calls, endings=endings, lengths=(3, 4, 6))


def test_refusal_is_exact_for_each_value_of_a_variable():
    """A continuation may serve each value in its own way, so this run has one value that it can choose to name."""

    def atom(rng, *_):
        return Call(rng.choice(TOOLS), p=Var("x"))

    calls = [*(Event("call", tool, {"p": 1}) for tool in TOOLS), Event("call", "z", {"p": 2})]
    assert_exact_refusal(atom, calls, lengths=(3, 5))


def test_a_refused_call_leaves_no_trace():
    refusals = 0
    for seed in range(SEEDS):
        rng = random.Random(seed)
        policy = policy_of(random_kind(rng, owes=False), random_rule(rng, ("x",)))
        if policy is None:
            continue
        events = random_run(rng, 16)
        verdicts = Player(policy).verdicts(events)
        refused = [verdict is not None and verdict[0] != "allow" for verdict in verdicts]
        refused_calls = {event.call for event, no in zip(events, refused, strict=True) if no and event.call}
        kept = [at for at, event in enumerate(events) if not refused[at] and event.call not in refused_calls]
        assert Player(policy).verdicts(events[at] for at in kept) == [verdicts[at] for at in kept], seed
        refusals += sum(refused)
    assert refusals > SEEDS


def test_a_released_call_leaves_no_trace_whatever_happened_since():
    for seed in range(SEEDS):
        rng = random.Random(seed)
        policy = policy_of(random_kind(rng), random_rule(rng, rng.choice([(), ("x",)])), mode="log")
        if policy is None:
            continue
        events = [event._replace(time=0) for event in random_run(rng, 16)]
        begins_at, released_at = rng.randrange(6), 8
        with_call, without = Player(policy), Player(policy)
        with_call.verdicts(events[:begins_at])
        [held] = with_call.session.begin_turn([(rng.choice(TOOLS), plain_data(rng))])
        with_call.verdicts(events[begins_at:released_at])
        with_call.session.release(held)
        assert with_call.verdicts(events[released_at:]) == without.verdicts(events)[released_at:], seed
