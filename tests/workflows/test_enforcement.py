import random
from itertools import count

import pytest

from agentltl_guard import Guard, InputError
from agentltl_guard.workflows import Workflow, verify
from tests.workflows.runs import random_steps, runs_of


@pytest.mark.parametrize("states", [False, True])
@pytest.mark.parametrize("seed", range(40))
def test_a_guard_admits_exactly_the_workflows_runs(seed, states):
    rng, numbers = random.Random(seed), count()
    steps = [
        "first",
        *random_steps(rng, lambda: f"s{next(numbers)}", 1),
        *random_steps(rng, lambda: f"s{next(numbers)}", 1),
    ]
    workflow = Workflow(steps=steps)
    runs = {tuple(name for _, name, _ in run) for run in runs_of(steps, 11, False)}
    guard = Guard([workflow.as_rule(states=states)])
    for _ in range(4):
        session, done = guard.session(), ()
        while len(done) < 5:
            assert session.end_turn().allowed == (done in runs)
            onward = {run[len(done)] for run in runs if run[: len(done)] == done != run}
            for name in [*sorted(set(workflow.steps) - onward), "unrelated", *rng.sample(sorted(onward), bool(onward))]:
                decision = session.observe(name) if states else session.begin(name)
                assert decision.allowed == (name in onward or name == "unrelated"), (done, name)
                if decision.allowed and not states:
                    session.end(decision)
            if not onward:
                break
            done += (name,)


def test_arms_overlap_a_join_waits_and_a_failed_step_is_tried_again():
    workflow = Workflow(steps=["a", {"parallel": [["b"], ["c", "d[0]"]]}, "e"])
    session = Guard([workflow.as_rule()]).session()
    session.end(session.begin("a"), error=OSError())
    assert not session.check("b").allowed
    session.end(session.begin("a"))
    running = session.begin("b")
    for name in ("c", "d[0]"):
        session.end(session.begin(name))
    assert not session.check("e").allowed
    session.end(running)
    assert not session.finish().allowed
    session.end(session.begin("e"))
    assert session.finish().allowed
    assert verify(workflow, [workflow.as_rule()])["workflow"].verdict == "holds"


@pytest.mark.parametrize(
    "steps", [["a", "b", "a", "c"], [{"loop": [{"parallel": [["a"], ["b"]]}]}], [{"parallel": [["a"], ["a"]]}]]
)
def test_a_workflow_that_no_rule_matches_exactly_is_refused(steps):
    with pytest.raises(InputError, match="cannot be a rule"):
        Workflow(steps=steps).as_rule()


def test_a_step_from_which_no_end_can_be_reached_is_refused():
    workflow = Workflow(initial="a", nodes=["a", "b", "spin"], edges=[["a", "b"], ["a", "spin"], ["spin", "spin"]])
    session = Guard([workflow.as_rule()]).session()
    session.end(session.begin("a"))
    assert session.allowed_tools(workflow.steps) == ["b"]
