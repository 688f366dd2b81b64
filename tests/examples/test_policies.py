"""The example policies: their own examples, and what they state of the procedures that they follow."""

import csv
import os
import subprocess
import sys
from pathlib import Path

import pytest

from agentltl_guard import Policy
from tests.support import command

POLICIES = Path(__file__).resolve().parents[2] / "examples/policies"
SHARED = POLICIES.parents[2] / "shared"
needs_shared = pytest.mark.skipif(not SHARED.exists(), reason="the public data in ../shared is absent")

# The rules that state each requirement, in the order of ../shared/cases/requirements.tsv.
# None: it is about what is said.
RULES_OF_REQUIREMENT = [
    "authenticate-first", "authenticate-first", "one-customer own-profile own-order", None, "one-call-at-a-time", None,
    None, None, "pending delivered", "items-change-once", "pending", "cancel-reason", None, "pending", "known-changes",
    "another-payment-method", "gift-card-covers-order", "pending", None, "available", "same-product", "another-option",
    "payment-method-given", "gift-card-covers-difference", "delivered", "refund-destination", "delivered",
    "customer-gave-their-id own-reservation", "five-passengers", "passenger-details", "payment-mix", "payment-on-file",
    "free-bags free-added-bags", "bookable-flights", "basic-economy-is-fixed", "same-journey", "cabin-fixed-once-flown",
    "bags-are-only-added", "same-number-of-passengers", "change-paid-by-card", None, "cancellable", "not-yet-flown",
    "compensation-amount", "compensation-amount", None, "compensation-is-earned", "compensation-amount", None,
]  # fmt: skip


@pytest.mark.parametrize("name", ["airline", "retail", "assistant"])
def test_the_examples_pass_and_show_each_enforced_rule_refusing(name):
    policy = Policy.from_file(POLICIES / f"{name}.yaml")
    shown = {rule for example in policy.examples for step in example.steps for rule in step.broken or ()}
    assert command("test", POLICIES / f"{name}.yaml").status == 0
    assert all(rule.why and (rule.id in shown or rule.mode == "log") for rule in policy.rules)


@needs_shared
def test_forty_requirements_are_stated():
    lines = (SHARED / "cases/requirements.tsv").read_text("utf-8").splitlines()
    requirements = csv.reader((line for line in lines if not line.startswith("#")), delimiter="\t")
    ids = {
        name: {rule.id for rule in Policy.from_file(POLICIES / f"{name}.yaml").rules} for name in ("airline", "retail")
    }
    ids["both"] = ids["airline"] & ids["retail"]
    for (statable_before, domain, text), rules in zip(requirements, RULES_OF_REQUIREMENT, strict=True):
        assert ids[domain].issuperset(rules.split()) if rules else statable_before == "N", text
    assert sum(map(bool, RULES_OF_REQUIREMENT)) == 40


@needs_shared
@pytest.mark.slow
def test_the_airline_policy_catches_spoiled_runs():
    files = SHARED.glob("traces/tau*/**/*airline.json.gz")
    words = [SHARED / "cases/spoiled.py", POLICIES / "airline.yaml", *files, "--now", "2024-05-15T15:00:00"]
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    printed = subprocess.check_output([sys.executable, *words], text=True, env={**os.environ, "PATH": path})
    caught, spoiled, refused, writes = (int(word) for word in printed.split() if word.isdigit())
    assert (spoiled, writes) == (63, 61) and caught >= 23
    # In three tasks, three runs each, the benchmark's own answer breaks its procedure: it cancels a trip that has been
    # flown, cancels an uninsured one in economy, and pays for a delay that led to no change.
    assert refused == 9
