"""A guard in shadow refuses nothing, and says what it would have done."""

import json

import pytest

from agentltl_guard import Guard
from tests.support import broken, call, policy

ONCE = {"at_most": {"call": "deploy", "times": 1}}


@pytest.mark.parametrize("mode", ["stop", "block", "ask", "confirm", "retry", "warn"])
def test_every_mode_lets_the_call_through_and_asks_nobody(mode):
    guard = Guard(policy(r={"never": "drop", "mode": mode}), shadow=True, approver=lambda _: pytest.fail("asked"))
    session = guard.session()
    decisions = [call(session, tool) for tool in ("drop", "ls", "drop")]
    assert [(each.action, each.would) for each in decisions] == [("allow", mode), ("allow", "allow"), ("allow", mode)]
    assert (guard.counts[mode], guard.pending(), session.allowed_tools(["drop"])) == (2, [], ["drop"])


def test_a_call_that_would_have_been_refused_is_recorded_since_it_ran():
    session = Guard(policy(a={"before": ["login", "test"]}, b={"before": ["test", "deploy"]}), shadow=True).session()
    assert [call(session, tool).would for tool in ("test", "deploy")] == ["block", "allow"]


def test_held_calls_states_and_finishes_go_through_too():
    rules = policy(
        states=["alarm"], once=ONCE, prod='G !deploy(env="prod")', quiet="G !alarm", done={"finally": "close"}
    )
    session = Guard(rules, shadow=True).session()
    first, second = session.begin_turn([("deploy", {}), ("deploy", {})])
    claimed = session.claim(first, {"env": "prod"})
    assert [(each.allowed, each.would) for each in (claimed, second)] == [(True, "block")] * 2
    session.end(claimed)
    session.release(second)
    decisions = [session.observe("alarm"), session.end_turn(), session.finish()]
    assert [(each.allowed, each.would, broken(each)) for each in decisions] == [
        (True, "block", ["quiet"]),
        (True, "block", ["done"]),
        (True, "block", ["done"]),
    ]
    late = call(session, "ls")
    assert (late.allowed, late.obstacle) == (True, "finished")


def test_a_failing_store_disturbs_nothing(tmp_path):
    (tmp_path / "guard.db").write_text("not a database" * 100)
    guard = Guard(policy(once=ONCE), store=f"sqlite:///{tmp_path / 'guard.db'}", shadow=True)
    deploy = guard.tool(lambda: "deployed", name="deploy")
    with guard.session("chat", context={"user_id": "u1"}) as session:
        assert deploy() == "deployed"
        [held] = session.begin_turn([("deploy", {})])
        assert (held.allowed, held.would, held.obstacle) == (True, "block", "store")
        session.release(session.claim(held, {}))
        session.note("kept", 1)
        assert (session.note("kept"), session.running()) == (None, [])
        assert session.observe("user", {"text": "Hi"}) and session.end_turn() and session.finish()


def test_the_audit_log_has_what_the_model_would_have_read(tmp_path):
    rules = policy(r={"never": "drop"})
    call(Guard(rules, shadow=True, audit=tmp_path / "audit.jsonl").session(), "drop")
    begin, end = map(json.loads, (tmp_path / "audit.jsonl").read_text().splitlines())
    assert (begin["allowed"], begin["would"], end["call"]) == (True, "block", begin["call"])
    assert begin["message"] == call(Guard(rules).session(), "drop").message
