"""Look-ahead against brute force, and advice that is followed."""

import random

import pytest

from agentltl_guard import AllBefore, AtMost, Before, Call, Finally, Guard, Never, PolicyWarning, Rule, Var, parse
from agentltl_guard.automata.searches import search
from agentltl_guard.unknown import Unknown
from tests.generators import policy_of
from tests.specification import Event, Run
from tests.support import broken, call, session_of

TOOLS = "abc"


def random_rule(rng, **conditions):
    one, two, three = (Call(tool, **conditions) for tool in rng.sample(TOOLS, 3))
    return rng.choice([
        lambda: Finally(one, since=two), lambda: Finally(one, since=two), lambda: AtMost(one, rng.randint(0, 2)),
        lambda: Before(one, two), lambda: Before(one, two, since=three), lambda: Never(one),
        lambda: parse(f"G({one} -> G !{two})"), lambda: parse(f"G({one} -> F {two})"),
        lambda: parse(f"G({one} -> X {two})"),
    ])()  # fmt: skip


def whole_calls(tools):
    return [Event(kind, tool, {}, number) for number, tool in enumerate(tools, 1) for kind in ("call", "end")]


def can_complete(formulas, tools, more):
    if all(Run(whole_calls(tools)).satisfies(formula) for formula in formulas):
        return True
    return more > 0 and any(can_complete(formulas, tools + tool, more - 1) for tool in TOOLS)


def test_a_call_is_refused_only_without_a_way_forward_and_admitted_only_with_one(recwarn):
    conflicts = 0
    for seed in range(150):
        rng = random.Random(seed)
        formulas = list(dict.fromkeys(random_rule(rng) for _ in range(3)))
        recwarn.clear()
        session, made = Guard(policy_of(*formulas)).session(), ""
        for tool in rng.choices(TOOLS, k=4):
            decision = call(session, tool)
            if not decision.allowed:
                named = [formulas[int(rule[1:])] for rule in broken(decision)]
                assert not can_complete(named, made + tool, 3), (seed, made, tool)
                if decision.violations[0].cause == "conflict":
                    conflicts += 1
                    assert all(can_complete([x for x in named if x is not left], made + tool, 4) for left in named), (
                        seed
                    )
            elif not can_complete(formulas, made + tool, 4):
                # The search passed its bound, or found a way with overlapping calls, which brute force does not try.
                assert recwarn.list or session.end_turn().way_out, (seed, made, tool)
            made += tool * decision.allowed
    assert conflicts > 30


def follow(session, steps):
    for step in steps:
        arguments = {name: "other" if isinstance(value, Unknown) else value for name, value in step.arguments.items()}
        assert call(session, step.name, error="failed" if step.fails else None, **arguments).allowed


@pytest.mark.parametrize("conditions", [{}, {"p": Var("x")}])
def test_following_the_advice_is_admitted(conditions):
    followed = 0
    for seed in range(400):
        rng = random.Random(seed)
        order = Before(*(Call(tool, **conditions) for tool in rng.sample(TOOLS, 2)))
        rules = policy_of(*(random_rule(rng, **conditions) for _ in range(2)), order)
        session = Guard(rules).session() if rules else None
        for tool, value in [(rng.choice(TOOLS), rng.choice("uv")) for _ in range(4 if rules else 0)]:
            if way_out := call(session, tool, p=value).way_out:
                follow(session, way_out)
                assert call(session, tool, p=value).allowed, seed
                followed += 1
        for _ in range(3 if rules else 0):
            follow(session, session.end_turn().way_out or [])
        assert not rules or session.end_turn().allowed or session.end_turn().way_out is None, seed
    assert followed > 100


def test_the_advice_is_the_shortest_and_says_when_there_is_none():
    session = session_of(
        far={"before": [["long", "short"], "go"]}, chain={"before": ["first", "long"]}, no={"never": "x"}
    )
    assert [step.name for step in session.begin("go").way_out] == ["short"]
    assert session.begin("x").way_out is None and "Do without it" in session.begin("x").message


def test_many_prerequisites_are_all_named():
    needed = [f"step{number}" for number in range(14)]
    decision = Guard([Rule("r", AllBefore(needed, "go"))]).session().begin("go")
    assert sorted(step.name for step in decision.way_out) == sorted(needed)


def test_a_conflict_is_found_per_value_and_among_50_rules():
    owed = {
        "finally": {"call": {"tool": "close", "with": {"id": "$t"}}, "since": {"tool": "open", "with": {"id": "$t"}}}
    }
    others = {f"r{n}": {"finally": {"call": f"undo{n}", "since": f"do{n}"}} for n in range(48)}
    session = session_of(owed=owed, sealed="G(seal(id=$s) -> G !close(id=$s))", **others)
    assert all(call(session, f"do{n}").allowed for n in range(48)) and call(session, "open", id=1).allowed
    assert [broken(call(session, "seal", id=id)) for id in (2, 1)] == [[], ["owed", "sealed"]]
    assert broken(call(session, "open", id=2)) == ["owed", "sealed"]


def test_past_its_bound_each_rule_is_judged_alone_and_that_is_reported_once(monkeypatch):
    monkeypatch.setattr(search, "MAX_JOINT_STEPS", 0)
    session = session_of(closed="G(open -> F close)", sealed="G(seal -> G !close)")
    with pytest.warns(PolicyWarning, match="passed its bound") as caught:
        assert [call(session, tool).allowed for tool in ("open", "seal", "open", "close")] == [True, True, True, False]
    assert len(caught) == 1


def test_a_policy_without_obligations_never_searches():
    assert policy_of(Before("a", "b"), Never("c"), AtMost("a", 1)).look_ahead is None
