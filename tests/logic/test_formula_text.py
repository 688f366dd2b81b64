import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agentltl_guard import (
    CTL,
    AllBefore,
    And,
    AtMost,
    Before,
    Call,
    Called,
    CalledInOrder,
    CalledNTimes,
    CalledWith,
    CalledWithResult,
    Globally,
    Guard,
    Not,
    Or,
    PolicyError,
    Predicate,
    Rule,
    Since,
    State,
    Succeeded,
    Until,
    Var,
    WithinSteps,
    parse,
)  # fmt: skip
from agentltl_guard.logic.ctl import parse_ctl
from agentltl_guard.logic.formulas import KEYWORDS
from tests.generators import random_kind, random_rule
from tests.support import call, session_of

SEEDED = settings(derandomize=True, max_examples=300, deadline=None, database=None)
LITERALS = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(-1e30, 1e30, allow_subnormal=False) | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=2),
    max_leaves=4,
)


def test_random_formulas_parse_back():
    for seed in range(500):
        rng = random.Random(seed)
        for formula in (random_rule(rng, ("x",), quantifies=True, compares=True), random_kind(rng)):
            assert parse(str(formula)) == formula


@SEEDED
@given(st.text(min_size=1) | st.sampled_from(sorted(KEYWORDS)), st.text(min_size=1) | st.sampled_from("GUS"), LITERALS)
def test_any_name_path_and_literal_parses_back(name, path, literal):
    for formula in (Call(name, {path: {"eq": literal}}), Succeeded(name, {"": {"eq": literal}}), State(name)):
        assert parse(str(formula)) == formula


@pytest.mark.parametrize(
    "text, formula",
    [
        ("!a S b & c | d -> e -> f", Or(And(Since(Not("a"), "b"), "c"), "d") >> (Call("e") >> "f")),
        ("a U b U c", Until("a", Until("b", "c"))),
        ("G(¬a ∧ b ∨ c → d)", Globally((~Call("a") & "b" | "c") >> "d")),
        ("pay(amount > 100, to = $who)", Call("pay", amount={"gt": 100}, to=Var("who"))),
        (r"""say(text={regex: '\byes\b'})""", Call("say", text={"regex": r"\byes\b"})),
        ("user | failed", State("user") | State("failed")),
        ("Gate & Fetch", Call("Gate") & "Fetch"),
        ('before("a", "b")', Before("a", "b")),
        ('after("b", "a")', Before("a", "b")),
        ('called_n("x", <= 2)', CalledNTimes("x", 2, "<=")),
        ('all_before(["a", "b"], "c")', AllBefore(["a", "b"], "c")),
        ('in_order(["a", "b"])', CalledInOrder(["a", "b"])),
        ('within_steps("a", "b", 3)', WithinSteps("a", "b", 3)),
        ('called_with("a", x=1)', CalledWith("a", x=1)),
        ('called_with_result("a", ok=true)', CalledWithResult("a", {"ok": True})),
        ('branch_called("a", "b")', Called("a") & ~Called("b")),
        ('at_most(pay, sum="amount", total=0.3, within="1h")', AtMost("pay", sum="amount", total=0.3, within=3600)),
    ],
)
def test_text_means(text, formula):
    assert parse(text) == formula == parse(str(formula))


@pytest.mark.parametrize(
    "text, cause, marked",
    [
        ("G(a -> F b", "Close the bracket", ""),
        ("G(a and b)", "Write &", "and"),
        ("G(my-tool)", 'now("odd.name")', "-"),
        ("G deploy(env=prod)", "Text goes in quotes", "prod"),
        ('befor("a", "b")', "Did you mean 'before'", 'befor("a", "b")'),
        ('G a & called_n("x", 2)', "called_n(a, <= 2)", 'called_n("x", 2)'),
        ("G pay(amount={gte: 1})", "Did you mean", "pay(amount={gte: 1})"),
        ('G !a(x={regex: "(?=a)"})', "look-around", 'a(x={regex: "(?=a)"})'),
        ('G !predicate("p")', "no predicate", 'predicate("p")'),
        ("G AF b", "CTL", "AF b"),
    ],
)
def test_an_error_underlines_the_text(text, cause, marked):
    with pytest.raises(PolicyError) as error:
        parse(text)
    message, line, marks = str(error.value).rsplit("\n", 2)
    assert cause in message
    assert line[marks.index("^") : len(marks)] == marked


@pytest.mark.parametrize("text", ["!" * 5000 + "a", "a(x=" + "[" * 5000 + "]" * 5000 + ")", "a & " * 500_000 + "a"])
def test_text_past_a_limit_is_refused(text):
    with pytest.raises(PolicyError, match="more than"):
        parse(text)


def test_mangled_text_gives_a_rule_or_a_policy_error():
    pieces = [
        *"()[]{},.=<>!&|$\"'\\ \0",
        "->",
        "G",
        "AG",
        "U",
        "a",
        "1",
        "$x",
        "forall",
        "succeeded",
        "before",
        "in_order",
    ]
    seeds = ["instance_before(a[2], b[1])", 'called_n("x", <= 2)', "AG(a -> E[a U b])", "G count_before(a, > 1)"]
    loaded = 0
    for seed in range(3000):
        rng = random.Random(seed)
        text = rng.choice([str(random_kind(rng)), str(random_rule(rng, ("x",))), rng.choice(seeds)])
        at = rng.randrange(len(text))
        try:
            Rule("r", text[:at] + rng.choice(pieces) + text[at + rng.randint(0, 6) :])
            loaded += 1
        except PolicyError:
            pass
    assert 100 < loaded < 2900


def test_a_predicate_is_named_in_text():
    def big(tool, arguments):
        return arguments["n"] > 1

    assert parse('G !predicate("big")', {"big": big}) == Globally(~Predicate(big))


def test_ctl_text_and_namespace_agree():
    assert parse_ctl("AG(a -> EF b)") == CTL.never_foreclosed("a", "b") == CTL.AG(Call("a") >> CTL.EF("b"))
    assert parse_ctl("A[a U b]") == parse_ctl("A(a U b)") == parse_ctl(str(CTL.AU("a", "b")))
    with pytest.raises(PolicyError, match="runtime rule"):
        parse_ctl("AG !pay(amount > 1)")
    with pytest.raises(PolicyError, match="verify"):
        Guard([Rule("r", "AG EF done")])


@pytest.mark.parametrize(
    "text, tools, refused",
    [
        ('instance_before("a"[2], "b"[1])', "abab", [1]),
        ("G(b -> count_before(a, >= 2))", "abaab", [1]),
        ("within_steps(a, b, 2)", "accb", [2]),
        ("all_before([a, b], c)", "acbc", [1]),
        ("First(a)", "bab", [0]),
    ],
)
def test_function_forms_bite(text, tools, refused):
    session = session_of(r=text)
    assert [index for index, tool in enumerate(tools) if not call(session, tool).allowed] == refused


def test_python_and_would_drop_half_a_rule():
    with pytest.raises(PolicyError, match="use &"):
        Called("a") and Called("b")
