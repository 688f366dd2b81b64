"""A model does what it is told. So advice must work, repeat no known look-up, and hand back no limit."""

import random

import pytest

from agentltl_guard import Guard, Policy
from agentltl_guard.unknown import Unknown
from tests.support import call

pytestmark = pytest.mark.filterwarnings("ignore::agentltl_guard.PolicyWarning")

TOOLS = "abcd"
REMEMBER = {"record": {"from": "fetch", "key": "args.p"}}


def target(rng, tool, tied):
    return {"tool": tool, "with": {"p": "$x"}} if tied else {"tool": tool}


def random_rule(rng):
    tied = rng.random() < 0.6
    one, two, three = (target(rng, tool, tied) for tool in rng.sample(TOOLS, 3))
    look_up = target(rng, "status", tied) | {"result": {"good": True}}
    return rng.choice([
        {"before": [one, two]},
        {"before": [[one, three], two]},
        {"before": {"first": one, "then": two, "since": three}},
        {"before": [one | {"with": {**one.get("with", {}), "level": 2}}, two]},
        {"before": [look_up, two]},
        {"before": [one, target(rng, "fetch", tied)]},
        {"before": {"first": target(rng, "a", True), "then": {"tool": "b", "with": {"p": "$x", "q": "$y"}},
                    "since": {"tool": "c", "with": {"q": "$y"}}}},
        {"require": {"tool": two["tool"], "that": "not known(args.p) or record[args.p].good"}},
        {"at_most": {"call": one, "times": rng.randint(1, 2), "since": "reset"}},
        {"finally": {"call": one, "since": two}},
        {"exclusive": [one, two]},
    ])  # fmt: skip


class World:
    """Look-ups always give the same answer for the same value."""

    def __init__(self, rng, rules):
        entries = [{"id": id, **rule} for id, rule in rules.items()]
        self.session = Guard(Policy.from_dict({"remember": REMEMBER, "rules": entries})).session()
        self.good = {value: rng.random() < 0.7 for value in ("u", "v", "other", None)}
        self.looked_up = set()

    def call(self, tool, arguments):
        decision = call(self.session, tool, {"good": self.good[arguments.get("p")]}, **arguments)
        if decision.allowed and tool in ("status", "fetch"):
            self.looked_up.add((tool, arguments.get("p")))
        return decision

    def follow(self, steps):
        """Whether every look-up gave a good answer, and every condition was met."""
        for step in steps:
            arguments = {name: "other" if isinstance(each, Unknown) else each for name, each in step.arguments.items()}
            assert step.name != "reset"
            is_look_up = step.result is not None or (step.has_condition and step.name == "fetch")
            assert not (is_look_up and (step.name, arguments.get("p")) in self.looked_up)
            decision = self.call(step.name, arguments)
            if step.has_condition and not is_look_up and not decision.allowed:
                return False  # only making the call can show what its `that` says
            assert decision.allowed, decision.message
            if is_look_up and not self.good[arguments.get("p")]:
                return False
        return True


@pytest.mark.parametrize("batch", range(4))
def test_advice_that_is_followed_works(batch):
    followed = 0
    for seed in range(batch * 60, batch * 60 + 60):
        rng = random.Random(seed)
        rules = {f"r{index}": random_rule(rng) for index in range(rng.randint(2, 4))}
        world = World(rng, rules)
        for _ in range(8):
            tool, arguments = rng.choice(TOOLS), {"p": rng.choice("uv"), "q": "w"}
            steps = world.call(tool, arguments).way_out
            if steps and world.follow(steps):
                again = world.call(tool, arguments)
                assert again.allowed, (seed, again.message)
                followed += 1
    assert followed > 30
