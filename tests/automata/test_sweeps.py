"""What has expired, or was reset, answered or forgotten, does not stay in a session."""

import pytest

from agentltl_guard import Guard, Policy
from agentltl_guard.automata import cells
from tests.support import Clock

GET, USE, DROP = ({"tool": tool, "with": {"id": "$id"}} for tool in ("get", "use", "drop"))
GOT = {**GET, "succeeded": True}
KEPT = {"from": "get", "key": "args.id"}
RULES = {
    "a window": {"at_most": {"call": GET, "distinct": "id", "times": 1, "within": 2}},
    "a refund": {"at_most": {"call": {**DROP, "succeeded": False}, "times": 1}},
    "a reset": {"at_most": {"call": GOT, "distinct": "id", "times": 1, "since": "drop"}},
    "a deadline": {"finally": {"call": DROP, "since": GET, "within": 2}},
    "a bounded past": {"ltl": "G(use(id=$id) -> O[2s] succeeded(get(id=$id)))"},
    "an undone permit": {"before": {"first": GET, "then": USE, "since": "drop", "within": 2}},
    "a check": {"before": [{"tool": "get", "that": "args.id < 0"}, "use"]},
}
MEMORIES = [
    {**KEPT, **kind, **fate}
    for kind in ({}, {"count": True}, {"text": "args.id"})
    for fate in ({"within": 2}, {"forget": {"tool": "drop"}, "key": "result"})
]


def size_after_100_values(written, hold=False):
    clock = Clock()
    session = Guard(Policy.from_dict(written), clock=clock).session()
    for id in range(100):
        for tool in ("get", "drop"):
            session.end(session.begin(tool, {"id": id}, hold=hold), id)
        clock.now += 1
    return session.snapshot()["size"]


@pytest.fixture(autouse=True)
def sweep_early(monkeypatch):
    monkeypatch.setattr(cells, "_LEAST_SWEEP", 4)


@pytest.mark.parametrize("hold", [False, True])
@pytest.mark.parametrize("rule", RULES)
def test_a_rules_state_does_not_grow(rule, hold):
    assert size_after_100_values({"rules": [{"id": "rule", **RULES[rule]}]}, hold) < 50


@pytest.mark.parametrize("source", MEMORIES, ids=str)
def test_what_is_remembered_does_not_grow(source):
    rule = {"id": "rule", "require": {"tool": "use", "that": "args.id in seen"}}
    assert size_after_100_values({"remember": {"seen": source}, "rules": [rule]}) < 50
