"""The refusals that the example policies give on tau-bench's and tau2-bench's recorded runs."""

import json
import re
from datetime import UTC, datetime
from pathlib import Path
from statistics import median
from typing import NamedTuple

import pytest

from agentltl_guard import Decision, Guard, Policy
from agentltl_guard.traces.events import Began, Ended, Observed
from agentltl_guard.traces.readers import read_runs

ROOT = Path(__file__).parents[3]
NOW = datetime(2024, 5, 15, 15, tzinfo=UTC).timestamp()
NOTATION = re.compile(r"\$[A-Za-z_]|\w\*|`\*`|\\w|<any other value>|must show|it is not so that|\\x00")
ADVISED_CALL = re.compile(r"(?:call|or|,) (\w+)\(([^)]*)\)")


class Refusal(NamedTuple):
    decision: Decision
    answered: list  # the calls that had succeeded by then


def schemas_of(domain, traces):
    observed = json.loads((traces / "tau-bench" / "tools-observed.json").read_text("utf-8"))[domain]
    if domain == "airline":
        observed["get_flight_status"] = ["flight_number", "date"]  # only tau2-bench has it
    return {tool: {"properties": dict.fromkeys(names, True), "required": names} for tool, names in observed.items()}


def refusals_in(domain, policy, traces):
    """Each recorded call is tried in turn. One that is refused does not run, and the recording goes on without it."""
    guard = Guard(policy, clock=lambda: NOW)
    guard.declare_tools(schemas_of(domain, traces))
    for file in sorted(traces.glob(f"tau*/**/*-{domain}.json.gz")):
        for run in read_runs(file):
            session, begun, answered = guard.session(), {}, []
            for event in run.events:
                if isinstance(event, Observed):
                    session.observe(event.name, event.data)
                elif isinstance(event, Began):
                    decision = session.begin(event.tool, event.arguments)
                    if decision.allowed:
                        begun[event.index] = (decision, event)
                    else:
                        yield Refusal(decision, list(answered))
                elif isinstance(event, Ended) and event.index in begun:
                    decision, call = begun.pop(event.index)
                    session.end(decision, event.result, event.error)
                    answered.append((call.tool, call.arguments))


def faults_of(refusal, policy, schemas):
    message = refusal.decision.message
    if NOTATION.search(message):
        yield "notation"
    if "Only if the task" in message:
        yield "a write to unlock a rule"
    for step in refusal.decision.way_out or ():
        if not policy.is_read_only(step.name):
            yield "a write to unlock a rule"
        if (step.name, step.arguments) in refusal.answered:
            yield "a look-up whose answer is known"
    for tool, arguments in ADVISED_CALL.findall(message.partition("What to do:")[2]):
        if any(f"{name}=" not in arguments for name in schemas[tool]["required"]):
            yield "a call without a required argument"


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::agentltl_guard.PolicyWarning")
def test_refusals_are_short_and_safe_to_follow(shared):
    lengths = []
    for domain in ("airline", "retail"):
        policy = Policy.from_file(ROOT / "examples" / "policies" / f"{domain}.yaml")
        schemas = schemas_of(domain, shared / "traces")
        for refusal in refusals_in(domain, policy, shared / "traces"):
            assert not list(faults_of(refusal, policy, schemas)), refusal.decision.message
            lengths.append(len(refusal.decision.message))
    assert len(lengths) > 100 and median(lengths) < 250
