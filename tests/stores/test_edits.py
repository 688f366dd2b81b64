"""What a stored session sees when its policy changes."""

import json

import pytest

from agentltl_guard import Guard
from tests.support import broken, call, command, policy


@pytest.fixture
def under(store):
    return lambda **rules: Guard(policy(**rules), store=store).session("a")


def limit(times, tool="deploy", **more):
    return {"at_most": {"call": tool, "times": times}, **more}


def deploys(session, count):
    return [call(session, "deploy").allowed for _ in range(count)]


def test_unchanged_rules_keep_their_state_whatever_their_order_id_why_or_mode(under):
    order = {"before": ["fetch", "process"]}
    session = under(once=limit(1), order=order)
    call(session, "deploy"), call(session, "fetch")
    session = under(new={"never": "drop"}, order=order, renamed=limit(1, why="Careful.", mode="warn"))
    assert [call(session, tool).action for tool in ("process", "deploy", "drop")] == ["allow", "warn", "block"]


def test_a_new_rule_starts_from_now(under):
    call(under(other={"never": "drop"}), "fetch")
    session = under(order={"before": ["fetch", "process"]})
    assert [call(session, tool).allowed for tool in ("process", "fetch", "process")] == [False, True, True]


@pytest.mark.parametrize("scope", ["session", "project"])
def test_a_changed_limit_keeps_its_count_also_while_old_and_new_workers_alternate(under, scope):
    old, new = under(cap=limit(2, scope=scope)), under(renamed=limit(4, scope=scope))
    assert deploys(old, 1) + deploys(new, 2) + deploys(old, 1) + deploys(new, 2) == [True] * 3 + [False, True, False]


def test_a_changed_budget_keeps_its_sums_and_can_still_refund_a_running_call(under):
    def budget(total):
        return {
            "at_most": {"call": {"tool": "pay", "with": {"to": "$t"}, "succeeded": True}, "sum": "n", "total": total}
        }

    call(under(budget=budget(10)), "pay", to="a", n=4)
    running = under(budget=budget(10)).begin("pay", {"to": "a", "n": 5})
    session = under(budget=budget(12))
    assert not session.check("pay", {"to": "a", "n": 4}).allowed
    session.end(running, error="declined")
    assert [session.check("pay", {"to": "a", "n": n}).allowed for n in (8, 9)] == [True, False]


@pytest.mark.parametrize(
    "edit", [limit(1, ["deploy", "release"]), limit(1, scope="project"), "G(succeeded(deploy) -> G !deploy)"]
)
def test_any_other_edit_of_a_spent_limit_needs_a_person(under, edit):
    call(under(cap=limit(1)), "deploy")
    assert "was edited" in under(cap=edit).begin("deploy").message
    assert call(under(cap=edit), "ls").allowed
    assert broken(under(cap=limit(1)).begin("deploy")) == ["cap"]
    under(cap=edit).restart_rule("cap")
    assert deploys(under(cap=edit), 2) == [True, False]


def test_a_rule_that_was_away_keeps_its_limit_but_not_a_permission_that_may_have_lapsed(under):
    rules = {"cap": limit(1), "tested": {"before": {"first": "test", "then": "push", "since": "edit"}}}
    call(under(**rules), "deploy"), call(under(**rules), "test")
    call(under(other={"never": "drop"}), "edit")
    assert [broken(call(under(**rules), tool)) for tool in ("deploy", "push")] == [["cap"], ["tested"]]


def test_a_snapshot_follows_the_same_edits():
    session = Guard(policy(cap=limit(2))).session()
    deploys(session, 2)
    assert deploys(Guard(policy(cap=limit(3))).restore(session.snapshot()), 2) == [True, False]
    edited = Guard(policy(cap=limit(2, "dep*"))).restore(session.snapshot())
    assert deploys(edited, 1) == [False]
    edited.restart_rule("cap")
    assert deploys(edited, 1) == [True]


def test_commands_list_show_settle_restart_prune_and_delete(store, under, tmp_path):
    file = tmp_path / "policy.yaml"
    file.write_text("rules: [{id: cap, at_most: {call: 'dep*', times: 1}}]")
    under(cap=limit(1)).begin("deploy")
    [listed] = map(json.loads, command("sessions", "list", store, "--json").out.splitlines())
    assert (listed["id"], listed["status"], listed["running"], listed["rules"]) == ("a", "open", ["deploy"], ["cap"])
    assert "Settled 1" in command("sessions", "settle", store, "a", "--policy", file).out
    assert "running: []" in command("sessions", "show", store, "a").out
    assert command("sessions", "restart-rule", store, "a", "cap", "--policy", file).status == 0
    assert deploys(under(cap=limit(1, "dep*")), 2) == [True, False]
    assert "Deleted 0" in command("sessions", "prune", store, "--older-than", "1d").out
    assert command("sessions", "delete", store, "a").status == 0
    missing = command("sessions", "show", store, "a")
    assert (missing.status, "no session 'a'" in missing.err) == (2, True)
