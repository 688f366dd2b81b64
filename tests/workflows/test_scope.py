"""A rule that depends on more than the order of steps has no static verdict."""

import pytest

from agentltl_guard import Policy
from agentltl_guard.workflows import Workflow, verify

WORKFLOW = Workflow(steps=["fetch", {"branch": [["send"], []]}])


def finding(rule):
    remember = {"page": {"from": "fetch"}}
    return verify(WORKFLOW, Policy.from_dict({"remember": remember, "rules": [{"id": "r", **rule}]}))["r"]


@pytest.mark.parametrize(
    "rule, cause",
    [
        ({"require": {"tool": "send", "that": "page.safe"}}, "the condition `page.safe`"),
        ({"before": [{"tool": "fetch", "that": "result.ok"}, "send"]}, "the condition `result.ok`"),
        ({"never": {"tool": "send", "unless": {"with": {"to": "me"}}}}, "the arguments"),
        ({"at_most": {"call": "send", "identical": True, "times": 1}}, "the same arguments"),
        ({"never": {"call": "send", "after": "fetch", "within": "1h"}}, "how long"),
        ({"never": {"call": "send", "after": "fetch", "until": {"state": "user"}}}, "the state 'user'"),
        ({"ltl": "G(send -> O[10m] succeeded(fetch))"}, "how long"),
    ],
)
def test_out_of_scope(rule, cause):
    assert finding(rule).verdict == "out-of-scope" and cause in finding(rule).reason


@pytest.mark.parametrize(
    "rule, counterexample",
    [
        ({"only": ["fetch", "send"]}, None),
        ({"only": ["fetch", "send", "delete"]}, None),
        ({"only": ["fetch"]}, ["fetch", "send"]),
        ({"never": {"call": "send", "after": "fetch"}}, ["fetch", "send"]),
        ({"never": {"call": "fetch", "after": "send"}}, None),
    ],
)
def test_the_new_kinds_get_a_verdict(rule, counterexample):
    assert finding(rule).verdict == ("violated" if counterexample else "holds")
    assert finding(rule).counterexample == counterexample
