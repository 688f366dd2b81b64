"""The audit log answers "why was this refused yesterday?"."""

import json

import pytest
from pydantic import BaseModel, Field

from agentltl_guard import Guard, Policy, replay_trace, verify_trace
from agentltl_guard.traces.readers import read_runs
from tests.support import call, policy

READ_FIRST = {"before": [{"tool": "read", "with": {"path": "$f"}}, {"tool": "write", "with": {"path": "$f"}}]}


class Log:
    def __init__(self, folder):
        self.path = folder / "audit.jsonl"

    def lines(self, event):
        return [line for line in map(json.loads, self.path.read_text().splitlines()) if line["event"] == event]


@pytest.fixture
def log(tmp_path):
    return Log(tmp_path)


def test_a_refusal_has_its_rules_values_message_and_policy(log):
    guard = Guard(policy(first=READ_FIRST), audit=log.path)
    session = guard.session("chat")
    refusal = call(session, "write", path="a.py")
    guard.reload(policy(first={**READ_FIRST, "mode": "warn"}))
    call(session, "write", path="a.py")
    before, after = log.lines("begin")
    [violation] = before["violations"]
    assert (violation["rule"], violation["mode"], violation["cause"]) == ("first", "block", "broken")
    assert violation["values"][0]["f"].endswith("a.py")
    assert before["message"] == refusal.message
    assert before["policy"] != after["policy"]


def test_a_refusal_that_no_rule_made_has_its_reason(log):
    guard = Guard(policy(cap={"at_most": {"call": "pay", "times": 1}}), audit=log.path)
    session = guard.session()
    call(session, "pay", amount=1)
    guard.reload(policy(cap={"at_most": {"call": "pay", "sum": "amount", "total": 5}}))
    call(session, "pay", amount=1)
    refused = log.lines("begin")[-1]
    assert refused["obstacle"] == "edited_rule" and "'cap' was edited" in refused["reason"]


def test_it_says_who_approved_and_who_declined(log, tmp_path):
    guard = Guard(policy(r={"never": "pay", "mode": "ask"}), audit=log.path, store=f"sqlite:///{tmp_path / 'guard.db'}")
    session = guard.session("chat")
    guard.approve(call(session, "pay", n=1).approval, by="dana", note="Checked.")
    guard.decline(call(session, "pay", n=2).approval, by="lee")
    call(session, "pay", n=1)
    call(session, "pay", n=2)
    [approve], [decline], (asked, _, ran, declined) = map(log.lines, ("approve", "decline", "begin"))
    assert (approve["approval"], approve["by"], approve["note"]) == (asked["approval"], "dana", "Checked.")
    assert (decline["session"], decline["by"], decline["args"]) == ("chat", "lee", {"n": 2})
    assert (ran["approved"], ran["by"], declined["obstacle"], declined["by"]) == (["r"], "dana", "declined", "lee")


@pytest.mark.parametrize("secret", ["4111-1111", 41111111, "4111-1111" * 100, "4111\n'1111\""])
def test_omitted_fields_appear_nowhere(log, secret):
    rules = policy(
        seen={"before": [{"tool": "check", "with": {"card": "$c"}}, {"tool": "pay", "with": {"card": "$c"}}]},
        any={"never": {"tool": "send", "where": {"*": "4*"}}, "mode": "ask"},
    )
    guard = Guard(rules, audit=log.path, audit_omit=["card"])
    session = guard.session(context={"card": secret})
    call(session, "look", json.dumps({"id": 7, "wallet": [{"card": secret}]}), who={"card": secret})
    call(session, "look", {"card": secret}, error=ValueError(f"{secret} is not valid"), card=secret)
    call(session, "pay", card=secret)
    guard.approve(call(session, "send", card=secret).approval, arguments={"card": secret, "copy": True})
    call(session, "send", card=secret)
    session.observe("user", {"card": secret})
    random_fields = dict.fromkeys(["call", "time", "session", "approval", "policy"])
    assert "4111" not in json.dumps([json.loads(line) | random_fields for line in log.path.read_text().splitlines()])
    assert json.loads(log.lines("end")[0]["result"]) == {"id": 7, "wallet": [{"card": {"$omitted": True}}]}
    assert [line["rules"] for line in log.lines("begin")] == [[], [], ["seen"], ["any"]]


def test_a_line_that_cannot_be_written_changes_no_verdict(log, caplog):
    circular = {}
    circular["self"] = circular
    assert Guard(policy(r={"never": "drop"}), audit=log.path).session().begin("ls", circular).allowed
    assert "audit line lost" in caplog.text


def test_a_remembered_field_is_omitted_under_any_name(log):
    rules = {
        "remember": {"pay": {"from": "get_employee", "value": "result.salary"}},
        "rules": [{"id": "fits", "require": {"tool": "advance", "that": "args.amount <= pay"}}],
    }
    session = Guard(Policy.from_dict(rules), audit=log.path, audit_omit=["salary"]).session("chat")
    call(session, "get_employee", {"salary": 4321.5})
    assert "4321.5" in call(session, "advance", amount=5000).message
    assert "4321.5" not in str([line | {"time": 0} for event in ("begin", "end") for line in log.lines(event)])


def test_check_reads_an_approved_or_confirmed_call_as_approved(log):
    rules = policy(asked={"never": "pay", "mode": "ask"}, confirmed={"never": "cancel", "mode": "confirm"})
    session = Guard(rules, audit=log.path).session(context={"user_id": "u1"})
    session.approve(call(session, "pay", n=1), by="dana")
    call(session, "cancel")
    session.observe("user", {"text": "Yes."})
    assert call(session, "pay", n=1) and call(session, "cancel")
    [run] = read_runs(log.path)
    assert verify_trace(run, rules).violated == []
    assert [refusal.index for refusal in replay_trace(run, rules).refused] == [0, 1]


class Outcome(BaseModel):
    state_: str = Field(alias="state")

    @property
    def ok(self):
        return self.state_ != "failed"


@pytest.mark.parametrize(
    "first, result, violated",
    [
        ("test", ValueError("no tests"), ["r"]),
        ("test", Outcome(state="failed"), ["r"]),
        ({"tool": "test", "result": {"state": "passed"}}, Outcome(state="passed"), []),
    ],
)
def test_rules_read_a_logged_result_as_they_did_the_live_one(log, first, result, violated):
    rules = policy(r={"before": [first, "push"], "mode": "log"})
    session = Guard(rules, audit=log.path).session()
    session.end(session.begin("test"), result)
    assert [violation.rule for violation in call(session, "push").violations] == violated
    [run] = read_runs(log.path)
    assert verify_trace(run, rules).violated == violated
