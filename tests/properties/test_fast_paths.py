"""The fast paths, caches and sweeps, on and off, decide alike."""

import random
from functools import partial

from agentltl_guard.automata import automaton
from agentltl_guard.automata.machine import Machine
from agentltl_guard.automata.plans import Plan
from agentltl_guard.automata.slices import SlicedMachine
from agentltl_guard.runtime import guard
from tests.generators import (
    SEEDS,
    data_with_absences,
    data_with_lists,
    data_with_unknowns,
    plain_data,
    policy_of,
    random_kind,
    random_rule,
    random_run,
)
from tests.properties.playing import Player, keep_house_often, verdict

SWITCHES = {
    Machine: ["looks_up_the_past", "skips_idle_ticks"],
    Plan: ["reads_plain_values", "caches_endings", "skips_silent_beginnings"],
    SlicedMachine: ["follows_known_transitions", "skips_unnamed_running_calls"],
}


def mixed_data(rng):
    """Mostly what the fast paths take, with all that they must leave to the slow ones."""
    data = rng.choices([plain_data, data_with_unknowns, data_with_lists, data_with_absences], weights=[9, 1, 1, 1])[0]
    spelling = rng.choice([int, str, str, float])
    return {path: spelling(value) if type(value) is int else value for path, value in data(rng).items()}


def verdicts(seed):
    rng = random.Random(seed)
    raw = [random_rule(rng, rng.choice([(), ("x",), ("x", "y")])) for _ in range(rng.randint(0, 1))]
    policy = policy_of(random_kind(rng), *raw, mode=rng.choice(["block", "log"]))
    if policy is None:
        return []
    player = Player(policy)
    events = random_run(rng, 40, mixed_data, overlap=rng.choice([0, 0.4]))
    decisions = [*map(player.play, events), player.session.finish("cancelled")]
    refusals = [decision for decision in decisions if decision is not None and not decision.allowed]
    # A refusal may gather its evidence only when it is read, which here is after the session has moved on.
    unknowns = [violation.unknown for refusal in refusals for violation in refusal.violations]
    return [*map(verdict, decisions), unknowns, [refusal.message for refusal in refusals[-2:]]]


def test_fast_paths_change_no_verdict(monkeypatch, recwarn):
    seeds = range(SEEDS * 2)
    fast = [verdicts(seed) for seed in seeds]
    for owner, switches in SWITCHES.items():
        for switch in switches:
            monkeypatch.setattr(owner, switch, False)
    monkeypatch.setattr(automaton, "MAX_CACHED_TRANSITIONS", 0)
    monkeypatch.setattr(guard, "Options", partial(guard.Options, fast_paths=False))
    keep_house_often(monkeypatch)
    for seed in seeds:
        assert verdicts(seed) == fast[seed], seed


def test_every_switch_is_listed():
    for owner, switches in SWITCHES.items():
        assert sorted(name for name, value in vars(owner).items() if value is True) == sorted(switches)
