"""The guard's own log in `check`, `replay` and `audit`."""

import json

import pytest

from agentltl_guard import Guard, replay_trace, verify_trace
from agentltl_guard.traces.readers import read_runs
from tests.support import call, command, policy

RULES = {"sign": {"never": "pay", "mode": "ask"}, "keep": {"never": "drop"}, "note": {"never": "ls", "mode": "log"}}


@pytest.fixture
def log(tmp_path):
    return tmp_path / "audit.jsonl"


def approved_payment(log):
    session = Guard(policy(**RULES), audit=log).session("s")
    session.approve(call(session, "pay", amount=5), by="ann")
    assert call(session, "pay", amount=5)
    return session


def test_an_approved_call_is_no_violation(log, run):
    approved_payment(log)
    [recorded] = read_runs(log)
    report = verify_trace(recorded, policy(**RULES))
    assert (report.score, report.approved, report["sign"].verdict) == (1, ["sign"], "approved")
    assert [refusal.index for refusal in replay_trace(recorded, policy(**RULES)).refused] == [0]
    assert verify_trace(recorded, policy(sign={"never": "pay"})).violated == ["sign"]
    printed = run("check", log.read_text().splitlines(), policy="rules: [{id: sign, never: pay, mode: ask}]")
    assert printed.status == 0 and "Approved by a person: 1 call." in printed.out


def test_a_version_1_approval_covers_one_call():
    def line(event, **fields):
        return {"agentltl_guard": 1, "session": "s", "event": event, "tool": "pay", "args": {"amount": 5}, **fields}

    payment = [line("begin", call=1, allowed=True, rules=["sign"]), line("end", call=1)]
    lines = [line("begin", allowed=False, action="ask", rules=["sign"]), line("approve"), *payment]
    assert verify_trace(lines, policy(**RULES)).approved == ["sign"]
    assert verify_trace([*lines, *payment], policy(**RULES))["sign"].event["index"] == 2


def test_a_field_that_the_log_left_out_is_unknown(log):
    call(Guard(policy(**RULES), audit=log, audit_omit=["card"]).session("s"), "charge", card="4111")
    [recorded] = read_runs(log)
    assert verify_trace(recorded, policy(ban={"never": {"tool": "charge", "with": {"card": "0000"}}})).violated == [
        "ban"
    ]


def test_the_report_by_rule(log):
    session = approved_payment(log)
    assert not call(session, "drop", table="\x1b[2J") and call(session, "ls")
    shadow = Guard(policy(**RULES), audit=log, shadow=True)
    assert call(shadow.session("t"), "drop") and call(shadow.session("u"), "read")

    printed = command("audit", log)
    lines = [" ".join(line.split()) for line in printed.out.splitlines()]
    table = lines.index("rule refused asked approved would refuse let through sessions")
    assert lines[table + 1 : table + 4] == ["keep 1 0 0 1 0 2", "sign 0 1 1 0 0 1", "note 0 0 0 0 1 1"]
    assert "6 calls. Held up, or would have been: 2 of 3 (67%) sessions." in lines
    assert "s: approved by ann: pay(amount=5)" in printed.out and "\x1b" not in printed.out
    decisions = list(map(json.loads, command("audit", log, "--json", "--rule", "keep").out.splitlines()))
    assert [(each["session"], each["verdict"]) for each in decisions] == [("s", "refused"), ("t", "would refuse")]
    assert "drop" in decisions[1]["message"]


def test_the_report_says_when_no_decision_names_the_rule(log):
    call(Guard(policy(keep={"never": "drop"}), audit=log).session("s"), "drop")
    assert "No decision names the rule 'kepe'. Did you mean 'keep'?" in command("audit", log, "--rule", "kepe").out


def test_the_report_takes_only_audit_logs(log):
    log.write_text('[{"tool": "a"}]\n' * 3)
    printed = command("audit", log)
    assert printed.status == 2 and printed.err.count("no audit log") == 1


def test_a_decline_counts_once_whether_or_not_the_call_is_tried_again(log):
    session = Guard(policy(**RULES), audit=log).session("s")
    for amount in (1, 2):
        session.decline(call(session, "pay", amount=amount), note="Too much.")
    assert not call(session, "pay", amount=2)
    decisions = map(json.loads, command("audit", log, "--json").out.splitlines())
    declined = [(each["rules"], each["message"]) for each in decisions if each["verdict"] == "declined"]
    assert declined == [(["sign"], "Too much.")] * 2
