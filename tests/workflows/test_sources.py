import json
from pathlib import Path

import pytest

from agentltl_guard import Before, Exclusive, Finally, InputError, Never
from agentltl_guard.workflows import Workflow
from tests.workflows.runs import finding, permits

FIXTURES = Path(__file__).parent / "fixtures"


def fixture(name):
    return json.loads((FIXTURES / f"{name}.json").read_text())


@pytest.mark.parametrize("name", ["mastra", "xstate"])
def test_real_runs_are_permitted(name):
    workflow = Workflow.from_file(FIXTURES / f"{name}.json")
    for run in fixture(f"{name}-runs"):
        assert permits(workflow, run)
        assert not permits(workflow, run[:-1])


def test_mastra():
    workflow = Workflow.from_dict({"serializedStepGraph": fixture("mastra")})
    assert finding(workflow, Before("drain", "restart")).verdict == "holds"
    assert finding(workflow, Before("query", "restart")).counterexample[:4] == ["ingest", "drain", "restart", "query"]
    for formula in (Exclusive("page", "ticket"), Finally(["page", "ticket"]), Exclusive("notify", "notify")):
        assert finding(workflow, formula).verdict == "violated"


def test_xstate():
    workflow = Workflow.from_dict(fixture("xstate"))
    assert finding(workflow, Before("review.passed", "publish")).counterexample == [
        "draft", "review.legal", "publish", "live",
    ]  # fmt: skip
    assert finding(workflow, Before("review.*", "live")).verdict == "holds"


def test_an_xstate_definition_loads_unless_it_has_visibly_lost_a_transition():
    definition = fixture("xstate-definition")
    with pytest.raises(InputError, match=r"machine\.config"):
        Workflow.from_dict(definition)
    definition["states"]["publish"]["on"] = {"GO": [{"target": ["#article.live"]}]}
    drawings = (Workflow.from_dict(each).to_dot().splitlines() for each in (definition, fixture("xstate")))
    assert sorted(next(drawings)) == sorted(next(drawings))


ENDLESS = []
ENDLESS.append({"loop": ENDLESS})


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (fixture("xstate-parallel"), "'parallel' states are not modelled"),
        ({"initial": "a", "states": {"a": {"type": "history"}}}, "'history' states are not modelled"),
        ({"initial": "a", "states": {"a": {"on": {"GO": "b"}}}}, "'b' is no state"),
        ({"states": {"a": {}}}, "initial"),
        ([{"type": "race"}], "'race' is not modelled"),
        ([{"type": "foreach", "opts": {"fn": "() => 3"}}], "concurrency is computed"),
        ({"step": ["a"]}, "Did you mean 'steps'"),
        ({"steps": ["a"], "edges": []}, "either"),
        ({"steps": []}, "no steps"),
        ({"steps": [{"paralel": [["a"]]}]}, "Did you mean 'parallel'"),
        ({"steps": [{"parallel": ["a", "b"]}]}, r"parallel\[1\]: Expected a list"),
        ({"steps": [{"branch": []}]}, "empty"),
        ({"steps": [7]}, "name of a step"),
        ({"steps": ENDLESS}, "too deep"),
        ({"initial": "a", "nodes": ["a"]}, "`edges` is missing"),
        ({"initial": "a", "nodes": ["a", "a"], "edges": []}, "twice"),
        ({"initial": "a", "nodes": ["a"], "edges": [["a", "b"]]}, "'b' is not in `nodes`"),
        (None, "A workflow is a mapping"),
    ],
)
def test_bad_input_is_refused_with_its_cause(data, message):
    with pytest.raises(InputError, match=message):
        Workflow.from_dict(data)


def test_a_drawing_marks_the_occurrence_that_ran_and_keeps_names_as_text():
    odd = 'x"] --> <b>\n'
    workflow = Workflow(steps=[{"branch": [["a", odd], ["b", "a"]]}])
    found = finding(workflow, Never("b"))
    mermaid, dot = workflow.to_mermaid(found), workflow.to_dot(found)
    assert all(label in text for text in (mermaid, dot) for label in ('"a"', '"b (1)"', '"a (2)"'))
    assert (mermaid.count("style n"), mermaid.count("linkStyle"), dot.count("penwidth")) == (2, 1, 1)
    assert '["x#34;#93; --#62; #60;b#62;#92;n"]' in mermaid
    assert r'"x\"] --> <b>\\n"' in dot
