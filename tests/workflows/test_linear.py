import random

import pytest

from agentltl_guard import (
    AtMost,
    Before,
    Call,
    CalledNTimes,
    Exclusive,
    Failed,
    Finally,
    Never,
    Policy,
    Predicate,
    Rule,
    Running,
    State,
    Succeeded,
    Var,
    WithinSteps,
)  # fmt: skip
from agentltl_guard.workflows import Workflow, verify
from tests.generators import policy_of, random_rule
from tests.specification import Event, Run
from tests.workflows.runs import finding, permits, random_steps, runs_of

MOST = 4


def events(run, overlap):
    latest, found = {}, []
    for index, (kind, name, call) in enumerate(run, 1):
        latest[call] = index if kind == "call" else latest[call]
        found += [Event(each, name, {}, latest[call]) for each in ([kind] if overlap else ["call", "end"])]
    return found


def some_rule(rng, names):
    def name():
        return rng.choice(names)

    def atom(*_):
        return rng.choice([Call, Call, Succeeded, Running])(name())

    since = rng.choice([None, name()])
    kinds = [
        Before(name(), name(), since=since),
        AtMost(rng.choice([Call, Succeeded])(name()), rng.randint(0, 2), since=since),
        Finally(name(), since=since),
        Exclusive(name(), name()),
    ]
    return rng.choice(kinds) if rng.random() < 0.4 else random_rule(rng, atom=atom)


@pytest.mark.parametrize("seed", range(400))
def test_verdicts_and_shortest_runs_agree_with_brute_force(seed):
    rng = random.Random(seed)
    steps = random_steps(rng, lambda: rng.choice("abcz"))
    workflow = Workflow(steps=steps)
    policy = policy_of(some_rule(rng, workflow.steps[:3]))
    if policy is None:
        return
    formula, found = policy.rules[0].formula, verify(workflow, policy)["r0"]
    plain, overlapping = (
        [
            [name for kind, name, _ in run if kind == "call"]
            for run in runs_of(steps, MOST, overlap)
            if not Run(events(run, overlap)).satisfies(formula)
        ]
        for overlap in (False, True)
    )
    if found.verdict == "holds":
        assert not overlapping
        return
    assert found.verdict == "violated"
    assert permits(workflow, found.counterexample)
    if plain or len(found.counterexample) <= MOST:
        assert found.counterexample in (plain or overlapping)
        assert len(found.counterexample) == min(map(len, plain or overlapping))


@pytest.mark.parametrize("limit", [50, pytest.param(100_000, marks=pytest.mark.slow)])
def test_a_loop_passes_any_limit(limit):
    found = finding(Workflow(steps=["plan", {"loop": ["try"]}, "report"]), AtMost("try", limit))
    assert found.counterexample == ["plan", *["try"] * (limit + 1), "report"]
    assert len(str(found)) < 500


def test_counts_that_grow_forever_still_get_a_verdict():
    workflow = Workflow(steps=["a", {"loop": ["a", {"parallel": [["a"], ["b"]]}, "reset"]}])
    assert finding(workflow, CalledNTimes("a", 3, ">=")).verdict == "holds"
    assert finding(workflow, CalledNTimes("a", 4, ">=")).verdict == "violated"
    assert finding(workflow, AtMost(Succeeded("a"), 3, since="reset")).verdict == "holds"
    assert finding(workflow, AtMost("a", 2, since="reset")).verdict == "violated"
    assert finding(workflow, WithinSteps("b", "reset", 2)).verdict == "holds"
    assert finding(workflow, WithinSteps("b", "reset", 1)).verdict == "violated"


def test_a_run_that_cannot_end_can_still_break_a_ban():
    workflow = Workflow(initial="a", nodes=["a", "b", "c"], edges=[["a", "b"], ["b", "a"]])
    result = verify(workflow, [Rule("ban", Never("b")), Rule("owed", Finally("c"))])
    assert result["ban"].counterexample == ["a", "b"]
    assert result["owed"].verdict == "holds"
    assert any("may never exit (a, b)" in note for note in result.notes)


def test_a_wide_block_is_decided_for_a_narrow_rule_and_undecided_for_a_wide_one():
    workflow = Workflow(steps=["open", {"parallel": [[f"s{n}"] for n in range(40)]}, "close"])
    assert finding(workflow, Before("s3", "close"), max_moves=5_000).verdict == "holds"
    assert len(finding(workflow, Exclusive("s3", "s30"), max_moves=5_000).counterexample) == 42
    result = verify(workflow, [Rule("wide", Before("open", "s*"))], max_moves=5_000)
    assert (result["wide"].verdict, result.ok) == ("undecided", False)
    assert "5,000" in result["wide"].reason


@pytest.mark.parametrize(
    ("formula", "cause"),
    [
        (Never(Call("a", n=1)), "arguments"),
        (Before(Call("a", p=Var("p")), Call("b", p=Var("p"))), "arguments"),
        (Never(Predicate(lambda tool, arguments: False)), "arguments"),
        (AtMost("a", sum="n", total=5), "argument 'n'"),
        (AtMost("a", 1, distinct="n"), "argument 'n'"),
        (Finally(Succeeded("a", ok=True)), "result"),
        (Never(Failed("a")), "result"),
        (Before("a", "b", within="1m"), "how long"),
        (Before(State("approved"), "b"), "state 'approved'"),
        (Before("a", "b", since="ready"), "state 'ready'"),
        (Never(["a", "other"]), "'other', which is no step"),
        (Never("x*"), "no step"),
    ],
)
def test_what_the_declaration_does_not_determine_is_out_of_scope(formula, cause):
    result = verify(Workflow(steps=["a", "b"]), Policy([Rule("r", formula)], states=["ready"]))
    assert (result["r"].verdict, result.ok) == ("out-of-scope", True)
    assert cause in result["r"].reason
    assert "at run time" in result["r"].reason
