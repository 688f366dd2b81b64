"""`agentltl-guard test`, and the examples of the policies that we ship."""

from pathlib import Path

import pytest

from agentltl_guard import Policy
from agentltl_guard.policy_examples import run_examples
from tests.support import command

ROOT = Path(__file__).resolve().parents[1]
SHIPPED = [*ROOT.glob("examples/policies/*.yaml"), *ROOT.glob("agentltl_guard/policy/library/*.yaml")]
RULES = [
    {"id": "tested", "before": {"first": "test", "then": "push", "within": "1m"}},
    {"id": "signed", "never": "pay", "mode": "ask"},
    {"id": "closed", "finally": {"call": "close", "since": "open"}},
    {"id": "gentle", "never": {"tool": "git_push", "with": {"force": True}}},
]


def results(*steps):
    return run_examples(Policy.from_dict({"rules": RULES, "examples": [{"name": "it", "steps": list(steps)}]}))


def test_every_kind_of_step():
    failures, untested = results(
        {"begin": "test", "as": "slow"},
        {"call": "push", "expect": "block", "broken": ["tested"], "says": "test"},
        {"end": "slow"},
        "push",
        {"wait": 61},
        {"call": "push", "expect": "block"},
        {"call": "pay", "expect": "ask"},
        {"approve": True},
        "pay",
        {"sh": "git push --force", "expect": "block"},
        {"observe": "user", "data": {"text": "Go on."}},
        "open",
        {"finish": "completed", "expect": "block"},
    )
    assert (failures, untested) == ([], [])


@pytest.mark.parametrize(
    ("step", "problem"),
    [
        ("push", "Expected 'allow' for 'push', and got 'block'."),
        ({"call": "test", "expect": "block"}, "Expected 'block' for 'test', and got 'allow'."),
        ({"call": "push", "expect": "block", "broken": ["signed"]}, "to break ['signed'], and it broke ['tested']"),
        ({"call": "push", "expect": "block", "says": "lint"}, "does not say 'lint'"),
        ({"call": "push", "expect": "block", "not_says": "tested"}, "says 'tested'"),
        ({"approve": True}, "'allow'"),
    ],
)
def test_a_step_that_goes_otherwise_fails_and_proves_no_rule(step, problem):
    [failure], untested = results("ls", step)
    assert failure.step == 2
    assert problem in failure.problem
    assert len(untested) == len(RULES)


def test_a_failed_prerequisite_permits_nothing():
    assert results({"call": "test", "error": "3 failed"}, {"call": "push", "expect": "block"}).failures == []


def test_the_command_gives_the_place_of_a_failure_and_the_untested_rules(tmp_path):
    file = tmp_path / "policy.yaml"
    rules = "rules:\n  - {id: safe, never: drop}\n  - {id: once, at_most: {call: pay, times: 1}}\n"
    file.write_text(rules)
    assert command("test", file).status == 1

    file.write_text(rules + "examples:\n  - name: no drop\n    steps:\n      - {call: drop, expect: block}\n")
    assert command("test", file) == (0, "No example makes these rules refuse: once.\n1 passed, 0 failed\n", "")
    assert command("test", file, "--strict").status == 1

    file.write_text(file.read_text() + "      - {call: pay, expect: block}\n")
    printed = command("test", file)
    assert printed.status == 1
    assert "policy.yaml:8: example 'no drop', step 2:" in printed.out


@pytest.mark.parametrize("file", sorted(SHIPPED), ids=lambda file: file.name)
def test_every_rule_that_we_ship_has_examples_that_pass(file):
    assert run_examples(Policy.from_file(file)) == ([], [])
