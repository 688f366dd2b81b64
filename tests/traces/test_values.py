"""Rules about values, on recorded runs: `now`, the context, what is remembered, and what the model said."""

import json

import pytest

from agentltl_guard import Guard, InputError, Policy, PolicyError, Reward, replay_trace, verify_trace
from agentltl_guard.traces.readers import read_runs
from tests.support import call, policy

REFUNDS = {
    "context": ["user_id"],
    "remember": {
        "order": {"from": "get_order", "key": "result.id"},
        "refunded": {"from": "refund", "key": "args.id", "sum": "args.amount"},
    },
    "rules": [
        {"id": "own", "require": {"tool": "refund", "that": "order[args.id].user == context.user_id"}},
        {
            "id": "fits",
            "require": {"tool": "refund", "that": "refunded[args.id] + args.amount <= order[args.id].total"},
            "message": "{order[args.id].total - refunded[args.id]} is left.",
        },
    ],
}
FRESH = {"require": {"tool": "cancel", "that": 'now - time(args.booked) < duration("24h")'}}
CANCEL = {"tool": "cancel", "args": {"booked": "2024-05-15T00:00:00"}}


def look_up(id):
    return {"tool": "get_order", "result": {"id": id, "user": "7", "total": 100}}


def refund(amount):
    return {"tool": "refund", "args": {"id": "A", "amount": amount}}


def violated(printed):
    return [json.loads(line)["violated"] for line in printed.out.splitlines()]


def test_the_evidence_has_the_values_and_the_look_up_that_they_came_from():
    trace = [look_up("B"), look_up("A"), {"tool": "ls"}, refund(60), refund(60)]
    report = verify_trace(trace, Policy.from_dict(REFUNDS), context={"user_id": "7"})
    assert (report.violated, report["fits"].reason) == (["fits"], "40 is left.")
    assert [entry["index"] for entry in report["fits"].counterexample] == [1, 3, 4]
    assert verify_trace(report["fits"].counterexample, Policy.from_dict(REFUNDS))["fits"].reason == "40 is left."


def test_a_runs_own_context_comes_before_the_option(run):
    trace = [look_up("A"), refund(1)]
    runs, text = [trace, {"context": {"user_id": "8"}, "trace": trace}], json.dumps(REFUNDS)
    assert violated(run("check", runs, "--json", "--context", "user_id=7", policy=text)) == [[], ["own"]]
    assert "Did you mean 'user_id'" in run("replay", runs, "--context", "userid=7", policy=text).err


def test_the_audit_log_keeps_the_context(tmp_path):
    rules = Policy.from_dict(REFUNDS)
    session = Guard(rules, audit=tmp_path / "log.jsonl").session("s", context={"user_id": "7"})
    assert call(session, "get_order", look_up("A")["result"]) and call(session, "refund", id="A", amount=1)
    [recorded] = read_runs(tmp_path)
    assert verify_trace(recorded, rules).violated == replay_trace(recorded, rules).refused == []


def test_fields_that_no_run_had_are_named(run):
    misspelt = json.dumps(REFUNDS).replace("].total", "].totl")
    notes = run("check", [[look_up("A"), refund(1)]], "--json", policy=misspelt).err
    assert "no result of 'get_order' has 'totl'" in notes and "no run has 'user_id' in its context" in notes
    assert "'user'" not in notes and "'amount'" not in notes


def test_now_is_for_runs_without_times_and_opens_no_window():
    rules = policy(fresh=FRESH, rate={"at_most": {"call": "cancel", "times": 1, "within": "1m"}})
    assert list(verify_trace([CANCEL], rules).unjudged) == ["fresh", "rate"]
    early, late = (verify_trace([CANCEL] * 2, rules, now=f"2024-05-{day}T15:00:00") for day in (15, 16))
    assert (early.violated, late.violated, list(late.unjudged)) == ([], ["fresh"], ["rate"])
    assert verify_trace([CANCEL | {"time": "2024-06-01"}], rules, now="2024-05-15").violated == ["fresh"]


def test_now_moves_the_times_of_a_simulation():
    asked = {"role": "assistant", "timestamp": "2025-08-01", "tool_calls": [{"name": "cancel", "args": CANCEL["args"]}]}
    simulation = {"termination_reason": "user_stop", "reward_info": None, "messages": [asked]}
    assert replay_trace(simulation, policy(fresh=FRESH)).refused
    assert not replay_trace(simulation, policy(fresh=FRESH), now="2024-05-15T15:00:00").refused


def test_what_the_model_said_reaches_only_a_policy_that_names_it():
    def history(text):
        return [{"role": "assistant", "content": text, "tool_calls": [{"name": "pay"}]}]

    told = policy(told={"before": [{"state": "assistant", "that": '"total" in data.text'}, "pay"]})
    assert [verify_trace(history(text), told).violated for text in ("The total is 5.", "Paying.")] == [[], ["told"]]
    assert verify_trace(history("Hello."), policy(silent='G !state("*")')).violated == []


def test_relative_paths_start_where_the_agent_worked():
    def line(tool, **arguments):
        block = {"type": "tool_use", "name": tool, "input": arguments}
        return {"type": "assistant", "cwd": "/elsewhere/repo", "message": {"content": [block]}}

    rules = policy(keep={"never": {"tool": "rm", "where": {"paths": "/elsewhere/repo/data/*"}}})
    assert verify_trace([line("Bash", command="rm data/a")], rules).violated == ["keep"]


def test_the_reward_takes_the_context_from_a_column_and_now_from_an_option():
    reward, trace = Reward(Policy.from_dict(REFUNDS), no_calls=0), [look_up("A"), refund(1)]
    assert reward(completions=[trace] * 3, context=[{"user_id": "7"}, {"user_id": "8"}, None]) == [1, -0.5, -0.5]
    with pytest.raises(InputError, match="mapping"):
        reward(completions=[trace], context=["some text"])
    with pytest.raises(PolicyError, match="now="):
        Reward(policy(fresh=FRESH), no_calls=0)
    assert Reward(policy(fresh=FRESH), no_calls=0, now="2024-05-15T15:00:00").score([CANCEL]) == 1
