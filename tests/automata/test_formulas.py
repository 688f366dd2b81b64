"""Short runs under formulas of shapes that random rules seldom have. A call with a `!` breaks the rule."""

import re

import pytest

from tests.support import call, session_of

pytestmark = pytest.mark.filterwarnings("ignore::agentltl_guard.PolicyWarning")

EXAMPLES = {
    "disjuncts have their own variables": (
        "(forall $x. G !a(p=$x)) | (forall $y. G !b(p=$y))",
        "a(p=1) !b(p=2)",
    ),
    "one event binds three variables apart": (
        "G(a(p=$x) & a(q=$y) & a(r=$z) -> G !b(p=$x, q=$y, r=$z))",
        "a(p=1,q=2,r=3) b(p=1,q=2,r=4) !b(p=1,q=2,r=3)",
    ),
    "two nested variables beside a sliced one": (
        "G(pay(u=$u) -> exists $a. exists $b. O login(u=$u, a=$a, b=$b))",
        "login(u=1,a=2,b=3) pay(u=1) !pay(u=3)",
    ),
    "a nested variable of the trigger itself": (
        "G(pay -> exists $u. pay(by=$u) & O login(by=$u))",
        "login(by=1) pay(by=1) !pay(by=2)",
    ),
    "a value that has failed is no witness later": ("exists $u. G(pay -> pay(by=$u))", "pay(by=1) !pay(by=2)"),
    "a number that is named late lies between those named before": (
        "G(limit(n=$l) -> !O pay(n > $l))",
        "pay(n=5) pay(n=3) !limit(n=2) !limit(n=4) limit(n=6) pay(n=9) pay(n=8) !limit(n=7)",
    ),
    "and so it does for a lower bound": (
        "G(floor(n=$l) -> !O pay(n < $l))",
        "pay(n=5) pay(n=7) floor(n=4) !floor(n=6) !floor(n=8)",
    ),
    "a compared value is forgiven and stays in force": (
        "G(limit(n=$l) -> G !pay(n > $l))",
        "limit(n=5) !pay(n=9) read pay(n=5) !pay(n=6)",
    ),
    "a window over other values than the trigger's": (
        "G(pay(to=$x) -> O[10s] (ping & !ping(to=$x)))",
        "ping(to=1) !pay(to=1) pay(to=2)",
    ),
    "a window over a comparison": ("G(pay(n=$n) -> O[10s] offer(n >= $n))", "offer(n=5) pay(n=4) !pay(n=6)"),
    "a window makes every call matter": ("G(O[10s] lock(u=$u) -> lock(u=$u) | read)", "other lock(u=1) read !other"),
    "the past makes every call matter": ("G(O freeze -> freeze | read)", "other freeze read !other"),
    "a rule about the past can be lifted": (
        "(get(u=$u, d=$d) -> O login(u=$u) & O share(d=$d)) W publish",
        "!get(u=1,d=1) publish get(u=1,d=1)",
    ),
    "steps are counted down": ("within_steps(a, b, 3)", "a x x b a x x !x"),
    "a count of what came before": ("G(deploy -> count_before(test, >= 2))", "test !deploy test deploy"),
    "a kind inside a formula adds no steps": ("G(a -> X(b & called(c)))", "c a b"),
    "a doom is reported once, and a later breach too": (
        "G(open -> F close) & G(seal -> G !close) & G !drop",
        "open !seal read !drop",
    ),
    "a doom depends on the value that is owed": (
        "G(open(id=$i) -> F close(id=$i)) & G(seal -> G !close(id=1))",
        "open(id=1) !seal",
    ),
    "and spares another value": ("G(open(id=$i) -> F close(id=$i)) & G(seal -> G !close(id=1))", "open(id=2) seal"),
}


@pytest.mark.parametrize("example", EXAMPLES)
def test_just_the_marked_calls_break_the_rule(example):
    formula, run = EXAMPLES[example]
    session = session_of(rule={"ltl": formula, "mode": "log"})
    marked = []
    for written in run.split():
        text = written.removeprefix("!")
        arguments = {name: int(value) for name, value in re.findall(r"(\w+)=(\d+)", text)}
        marked.append("!" * len(call(session, text.partition("(")[0], **arguments).violations) + text)
    assert " ".join(marked) == run


def test_all_values_must_agree_on_the_event_that_is_eventually_owed():
    session = session_of(rule="F(forall $x. !a(p=$x))")
    call(session, "a", p=1)
    call(session, "a", p=2)
    assert not session.end_turn().allowed


def test_a_kind_inside_a_formula_speaks_of_the_whole_run():
    session = session_of(rule="G(ship -> called(pay))")
    call(session, "pay")
    call(session, "ship")
    assert session.finish().allowed
