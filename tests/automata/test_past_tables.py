"""Rules that are looked up in tables decide as their automata do, and keep no pairs of values."""

import random

import pytest

from agentltl_guard import And, Before, Call, Exists, Globally, Historically, Once, Previous, Since, Succeeded, Var
from agentltl_guard.automata import cells
from agentltl_guard.automata.machine import Machine
from tests.generators import SEEDS, TOOLS, data_with_lists, data_with_unknowns, plain_data, policy_of, random_run
from tests.properties.playing import Player
from tests.support import call, session_of

ACCESS = "G(access(u=$u, f=$f) -> (!logout(u=$u) S login(u=$u)) & (!close(f=$f) S open(f=$f)))"
FILE = "G(close(f=$f) -> exists $m. Y(!close(f=$f) S open(f=$f, m=$m)))"
HELD = "(!rel(t=$%s, l=$l) S acq(t=$%s, l=$l))"
LOCKING = (
    f"G((sleep(t=$t) -> !{HELD % ('t', 't')}) & (acq(t=$t, l=$l) -> !(exists $s. Y {HELD % ('s', 's')}))"
    f" & (rel(t=$t, l=$l) -> Y {HELD % ('t', 't')}))"
)


def random_target(rng, variables):
    conditions = {path: Var(rng.choice(variables)) for path in "pq" if rng.random() < 0.7}
    return Call(rng.sample(TOOLS, rng.choice([1, 1, 2])), conditions)


def random_event(rng, variables):
    target = random_target(rng, variables)
    return rng.choice([target, target, Succeeded(target), target & ~random_target(rng, variables)])


def random_past(rng, variables):
    if "n" not in variables and rng.random() < 0.3:
        body = random_past(rng, (*variables, "n"))
        return rng.choice([Exists("n", body), ~Exists("n", body)])
    one, other = random_event(rng, variables), random_event(rng, variables)
    since = rng.choice([Once(one), Since(~other, one), Since(~other, one), Historically(~one)])
    past = rng.choice([since, since, Previous(since)])
    return rng.choice([past, past, ~past])


def random_rule(rng):
    variables = ("x", "y", "z")[: rng.randint(1, 3)]
    if rng.random() < 0.3:
        then = Call(rng.choice(TOOLS), p=Var("x"), q=Var("y"))
        return Before(random_target(rng, "xy"), then, since=random_target(rng, "xy"), within=rng.choice([None, 3]))
    one, other = random_past(rng, variables), random_past(rng, variables)
    return Globally(random_target(rng, variables) >> rng.choice([one, one, And(one, other), one | other]))


def test_tables_and_automata_give_the_same_verdicts(monkeypatch, caplog):
    caplog.set_level("ERROR")
    monkeypatch.setattr(cells, "_LEAST_SWEEP", -1000)
    compared = 0
    for seed in range(SEEDS * 2):
        rng = random.Random(seed)
        formula, mode = random_rule(rng), rng.choice(["log", "block"])
        policies = []
        for looks_up in (True, False):
            monkeypatch.setattr(Machine, "looks_up_the_past", looks_up)
            policies.append(policy_of(formula, mode=mode))
        if policies[0] is None or policies[0].machines["r0"].past is None:
            continue
        compared += 1
        for data in (plain_data, data_with_unknowns, data_with_lists):
            events = random_run(rng, 24, data)
            with_tables, without = (Player(policy).verdicts(events) for policy in policies)
            assert with_tables == without, (seed, formula, events)
    assert compared > SEEDS / 2


@pytest.mark.parametrize(
    "rule, allowed, refused",
    [
        (ACCESS, "login u=1; open f=1; open f=2; close f=2; access u=1 f=1", "access u=1 f=2"),
        (FILE, "open f=1 m=r; open f=2 m=w; close f=1; open f=1 m=w; close f=1", "close f=1"),
        (LOCKING, "acq t=1 l=1; acq t=1 l=2; rel t=1 l=2; sleep t=2", "sleep t=1"),
        (LOCKING, "acq t=1 l=1; rel t=1 l=1; acq t=2 l=1", "acq t=1 l=1"),
        (LOCKING, "acq t=1 l=1", "rel t=2 l=1"),
    ],
)
def test_the_properties_of_dejavu(rule, allowed, refused):
    session = session_of(r=rule)

    def is_allowed(step):
        tool, *arguments = step.split()
        return call(session, tool, **dict(argument.split("=") for argument in arguments)).allowed

    assert all(map(is_allowed, allowed.split("; ")))
    assert not is_allowed(refused)


def test_variables_that_are_bound_apart_cost_a_cell_each():
    session = session_of(r="before(login(u=$u), get(u=$u, d=$d), since=revoke(d=$d))")
    for number in range(200):
        call(session, "login", u=number)
        call(session, "revoke", d=number)
    refusal = session.begin("get", {"u": 3, "d": 4})
    assert [dict(values) for values in refusal.violations[0].values] == [{"u": "3", "d": "4"}]
    assert [step.name for step in refusal.way_out] == ["login"]
    assert session.begin("get", {"u": 4, "d": 3}).allowed
    assert session.snapshot()["size"] < 450
