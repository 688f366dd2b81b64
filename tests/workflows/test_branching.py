import random
from itertools import pairwise

import pytest

from agentltl_guard.logic.ctl import CTL, CtlFormula, parse_ctl
from agentltl_guard.workflows import Workflow
from tests.workflows.runs import finding

OPERATORS = ["AG", "AF", "AX", "EG", "EF", "EX", "!", "AU", "EU", "&", "|", "->"]


def random_pair(rng, peer, names, depth):
    """The same formula for us and for pyModelChecking."""
    if not depth:
        name = rng.choice(names)
        return CtlFormula("step", name=name), peer.AtomicProposition(name)
    operator = rng.choice(OPERATORS)
    operands = [random_pair(rng, peer, names, rng.randrange(depth)) for _ in range(1 + (operator in OPERATORS[7:]))]
    ours, theirs = zip(*operands, strict=True)
    name = {"!": "Not", "&": "And", "|": "Or", "->": "Imply"}.get(operator, operator)
    return CtlFormula(operator, *ours), getattr(peer, name)(*theirs)


@pytest.mark.parametrize("seed", range(30))
def test_random_ctl_agrees_with_pymodelchecking(seed):
    peer, rng = pytest.importorskip("pyModelChecking.CTL"), random.Random(seed)
    names = [f"s{n}" for n in range(rng.randint(2, 8))]
    edges = [(name, target) for name in names for target in rng.sample(names, rng.choice([0, 1, 2, 2]))]
    loops = [(name, name) for name in names if name not in dict(edges)]
    kripke = pytest.importorskip("pyModelChecking").Kripke(R=edges + loops, L={name: {name} for name in names})
    for _ in range(25):
        ours, theirs = random_pair(rng, peer, names, 4)
        expected = peer.modelcheck(kripke, theirs)
        for initial in names:
            found = finding(Workflow(initial=initial, nodes=names, edges=edges), ours)
            assert (found.verdict == "holds") == (initial in expected), ours
            if found.verdict == "violated":
                assert found.counterexample[0] == initial
                assert set(pairwise(found.counterexample)) <= set(edges)


OPTIONAL = ["a", {"branch": [["b"], []]}]
EITHER = [{"branch": [["a"], ["b"]]}, "c"]
BOTH = ["a", {"parallel": [["b"], ["c"]]}, "d"]


@pytest.mark.parametrize(
    ("steps", "text", "counterexample", "basis"),
    [
        (OPTIONAL, "AF b", ["a"], "sound"),
        (OPTIONAL, "AG EF b", ["a"], "possibilistic"),
        (OPTIONAL, "AG(a -> EF b)", None, "possibilistic"),
        (OPTIONAL, "AG(a -> AF b)", ["a"], "sound"),
        (OPTIONAL, "!EF b", ["a", "b"], "sound"),
        (OPTIONAL, "!AF b", None, "possibilistic"),
        (EITHER, "EF a & EF b & AX c", None, "possibilistic"),
        (EITHER, "a -> AG !b", None, "sound"),
        (EITHER, "AF a", ["b", "c"], "sound"),
        (BOTH, "AG(b -> AX c)", ["a", "c", "b"], "sound"),
        (BOTH, "AF c & AF AG d", None, "sound"),
        ([{"branch": [["a"], []]}], "AF a", [], "sound"),
    ],
)
def test_structures(steps, text, counterexample, basis):
    found = finding(Workflow(steps=steps), parse_ctl(text))
    assert (found.counterexample, found.basis) == (counterexample, basis)


def test_an_unknown_step_is_out_of_scope_and_too_many_orders_are_undecided():
    workflow = Workflow(steps=[{"parallel": [[f"step{n}"] for n in range(30)]}])
    assert finding(workflow, CTL.AG(~CTL.EF("other"))).verdict == "out-of-scope"
    assert finding(workflow, CTL.always_reachable("step1"), max_moves=1_000).verdict == "undecided"
