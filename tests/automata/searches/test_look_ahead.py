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


@pytest.mark.slow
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


@pytest.mark.slow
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


def test_a_way_forward_may_need_three_identical_calls_at_once():
    # Naming both kinds of event makes each X step over beginnings and endings alike.
    begins, ends = "(job & !ended(job))", "(ended(job) & !job)"
    session = session_of(
        burst=f"G(start -> F({begins} & X({begins} & X({begins} & X({ends} & X({ends} & X {ends}))))))",
        other={"never": {"tool": "job", "with": {"size": {"gt": 9}}}},
    )
    assert call(session, "start").allowed
    jobs = [session.begin("job") for _ in range(3)]
    for job in jobs:
        session.end(job)
    assert all(jobs) and session.finish().allowed


def test_a_running_call_with_an_unknown_value_can_still_end():
    session = session_of(owed="finally(b, since=a(p=$x))")
    assert call(session, "a", p=Unknown()).allowed and call(session, "b").allowed and session.finish().allowed


OWES_A_REPORT = {"finally": {"call": "report", "since": "edit"}}


@pytest.mark.parametrize(
    "rules, arguments",
    [
        ({"r": {"require": {"tool": "report", "that": "args.pages > 3"}}}, {"pages": 4}),
        ({"r": {"never": {"tool": "report", "unless": {"with": {"draft": True}}}}}, {"draft": True}),
        ({"r": {"at_most": {"call": "report", "identical": True, "times": 1}}}, {}),
        ({"r": {"only": ["edit", {"tool": "report", "where": {"path": "docs/*"}}]}}, {"path": "./docs/a"}),
        ({"r": {"never": {"tool": "report", "where": {"path": ["*", "!out/*"]}}}}, {"path": "out/a"}),
        (
            {
                "r": {"require": {"tool": "report", "with": {"cc": "boss"}, "optional": ["cc"]}},
                "s": {"never": {"tool": "report", "with": {"cc": "boss"}}},
            },
            {},
        ),
    ],
)
def test_look_ahead_assumes_that_a_condition_can_be_met(rules, arguments):
    session = session_of(owed=OWES_A_REPORT, **rules)
    assert call(session, "edit").allowed and call(session, "report", **arguments).allowed
    assert session.finish().allowed


@pytest.mark.parametrize("rule", [{"only": ["edit"]}, {"never": {"call": "report", "after": "edit"}}])
def test_the_new_kinds_take_part_in_a_conflict(rule):
    assert broken(call(session_of(owed=OWES_A_REPORT, r=rule), "edit")) == ["owed", "r"]


def test_a_debt_for_the_absent_value_is_paid_by_leaving_the_argument_out():
    owed = "finally(close(id=$t), since=open(id=$t))"
    session = session_of(owed=owed, once="at_most(close(id=$t), times=1)")
    assert call(session, "open").allowed
    assert [(step.name, step.arguments) for step in session.end_turn().way_out] == [("close", {})]
    assert call(session, "close").allowed and broken(call(session, "open")) == ["once", "owed"]
    assert call(session, "open", id=1).allowed


def test_a_call_whose_condition_failed_owes_nothing_while_it_runs():
    owed = {"finally": {"call": "review", "since": {"tool": "pay", "that": "args.amount > 100"}}}
    session = session_of(
        owed=owed, no={"never": "review"}, other={"finally": "close"}, then={"before": ["pay", "close"]}
    )
    assert session.begin("pay", {"amount": 5}).allowed
    assert broken(session.begin("pay", {"amount": 500})) == ["no", "owed"]


def test_a_long_chain_of_prerequisites_stays_within_the_bound(recwarn):
    chain = {f"r{n}": {"before": [f"t{n}", f"t{n + 1}"]} for n in range(30)}
    session = session_of(**chain, owed={"finally": {"call": "t30", "since": "go"}}, no="G(stop -> G !t0)")
    assert call(session, "go").allowed and len(broken(call(session, "stop"))) == 32 and not recwarn.list


def test_debts_that_compete_for_one_limit_are_a_conflict():
    owed = {f"r{n}": f"finally(deploy{n}, since=order{n})" for n in range(5)}
    session = session_of(**owed, limit='at_most(now("deploy*"), times=4)')
    assert all(call(session, f"order{n}").allowed for n in range(4))
    assert broken(call(session, "order4")) == ["limit", *owed]
