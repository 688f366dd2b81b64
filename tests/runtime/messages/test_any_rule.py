"""Whatever the rule and the run, a refusal can be put into words, and those hold none of the engine's notation."""

import random

import pytest

from agentltl_guard import Policy
from tests import generators
from tests.properties.playing import Player
from tests.specification.values import FAMILIES

pytestmark = pytest.mark.filterwarnings("ignore::agentltl_guard.PolicyWarning")

DATA = [generators.plain_data, generators.data_with_unknowns, generators.data_with_absences, generators.data_with_lists]


def kinds(rng):
    return generators.policy_of(*(generators.random_kind(rng) for _ in range(3)), mode=rng.choice(["block", "ask"]))


def formula(rng):
    return generators.policy_of(generators.random_rule(rng, ("x",)[: rng.randint(0, 1)]))


def quantified(rng):
    return generators.policy_of(generators.random_rule(rng, quantifies=True, compares=True))


def about_values(rng):
    entry, _, remember = rng.choice(FAMILIES)(rng)
    return Policy.from_dict({"remember": remember or {}, "rules": [{"id": "r", **entry}]})


@pytest.mark.parametrize("make_policy", [kinds, formula, quantified, about_values])
def test_every_refusal_has_plain_words(make_policy):
    refusals = 0
    for seed in range(generators.SEEDS):
        rng = random.Random(seed)
        policy = make_policy(rng)
        if policy is None:
            continue
        player = Player(policy)
        decisions = [player.play(event) for event in generators.random_run(rng, 12, rng.choice(DATA))]
        for decision in [*decisions, player.session.finish()]:
            if decision is not None and decision.violations:
                refusals += 1
                text = f"{decision.message}\n{decision.prompt}"
                assert not any(mark in text for mark in ("$", "*", "\\x00", "\0", ": \n")), (seed, text)
    assert refusals > generators.SEEDS / 4
