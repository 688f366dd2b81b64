"""Past operators that are bounded in time, nested at random, against their definition."""

import random
from itertools import product

from agentltl_guard import And, Call, Exists, Globally, Guard, Historically, Not, Once, Or, Since, Var
from tests.generators import SEEDS, TOOLS, policy_of
from tests.support import Clock, call, policy

VALUES = (1, 2, 3)  # the last is in no call


def holds(formula, calls, at, values):
    """`calls` are triples of a tool, its argument and the time."""
    if isinstance(formula, Call):
        tool, argument, _ = calls[at]
        return tool in formula.names and all(
            values[name] == argument for c in formula.conditions for name in c.variables
        )
    if isinstance(formula, Exists):
        return any(holds(formula.operands[0], calls, at, values | {"n": value}) for value in VALUES)
    if isinstance(formula, Not | And | Or):
        verdicts = [holds(operand, calls, at, values) for operand in formula.operands]
        return {Not: not verdicts[0], And: all(verdicts), Or: any(verdicts)}[type(formula)]
    low, high = formula.bounds
    inside = [place for place in range(at + 1) if low <= calls[at][2] - calls[place][2] <= high]
    verdicts = {place: holds(formula.operands[-1], calls, place, values) for place in inside}
    if isinstance(formula, Since):
        kept = [holds(formula.operands[0], calls, place, values) for place in range(at + 1)]
        return any(verdicts[place] and all(kept[place + 1 :]) for place in inside)
    return (all if isinstance(formula, Historically) else any)(verdicts.values())


def random_atom(rng, variables):
    return Call(rng.choice(TOOLS), {"p": Var(rng.choice(variables))} if rng.random() < 0.6 else {})


def random_operand(rng, variables, depth):
    if depth and rng.random() < 0.3:
        return random_bounded(rng, variables, depth - 1)
    one, other = random_atom(rng, variables), random_atom(rng, variables)
    return rng.choice([one, one, one, ~one, one | other, one & ~other])


def random_bounded(rng, variables, depth):
    if "n" not in variables and rng.random() < 0.2:
        return Exists("n", random_bounded(rng, (*variables, "n"), depth))
    within = (rng.choice([0, 0, 1, 3]), rng.choice([3, 4]))
    one, other = random_operand(rng, variables, depth), random_operand(rng, variables, depth)
    bounded = rng.choice(
        [Once(one, within=within), Historically(one, within=within), Since(~other, one, within=within)]
    )
    return rng.choice([bounded, bounded, ~bounded])


def test_each_call_gets_the_verdict_of_the_definition(caplog):
    caplog.set_level("ERROR")
    verdicts = []
    for seed in range(SEEDS * 3):
        rng = random.Random(seed)
        body = ~random_atom(rng, ("x",)) | random_bounded(rng, ("x", "y")[: rng.randint(1, 2)], depth=1)
        rules = policy_of(Globally(body))
        if rules is None:
            continue
        clock, calls = Clock(), []
        session = Guard(rules, clock=clock).session()
        for _ in range(14):
            clock.now += rng.choice([0, 1, 1, 2])
            tool, argument = rng.choice(TOOLS + "z"), rng.choice(VALUES[:-1])
            run = [*calls, (tool, argument, clock.now)]
            expected = all(holds(body, run, len(calls), {"x": x, "y": y}) for x, y in product(VALUES, repeat=2))
            assert call(session, tool, p=argument).allowed == expected, (seed, body, run)
            calls = run if expected else calls
            verdicts.append(expected)
    assert verdicts.count(False) > SEEDS


def test_a_window_keeps_a_few_times_however_many_events_came():
    clock = Clock()
    session = Guard(policy(r="G(pay -> O[1m, 10m] check)"), clock=clock).session()
    for _ in range(1_000):
        clock.now += 1
        call(session, "check")
    assert session.begin("pay").allowed
    assert len(str(session.snapshot())) < 1_500


def test_a_rule_says_whether_its_cost_grows():
    rules = policy(
        window="G(pay(u=$u) -> H[10m] !fail(u=$u))",
        nested_window="G(pay -> O[1h] (move & O[1m] login))",
        any_user="G(alert -> !O[1h] fail(u=$u))",
        lifted='never(send(u=$u), after=fetch(u=$u), until=state("user"), within="1h")',
        apart="before(login(u=$u), get(u=$u, d=$d), since=revoke(d=$d))",
        pairs="G(login(u=$u) -> (!get(u=$u, d=$d) W share(d=$d)))",
        one_table="G(close(f=$f) -> exists $m. O succeeded(open(f=$f, m=$m)))",
        two_tables="G(merge -> exists $u. O succeeded(review(by=$u)) & O succeeded(approve(by=$u)))",
    )
    assert [id for id, machine in rules.machines.items() if machine.growth] == [
        "nested_window",
        "any_user",
        "pairs",
        "two_tables",
    ]


def test_a_call_that_is_judged_again_later_starts_its_ban_then():
    clock = Clock()
    session = Guard(policy(r={"never": {"call": "send", "after": "fetch", "within": 10}}), clock=clock).session()
    first, _ = session.begin_turn([("fetch", {}), ("fetch", {})])
    clock.now += 8
    assert session.claim(first, {}).allowed
    clock.now += 8
    assert not session.check("send").allowed
