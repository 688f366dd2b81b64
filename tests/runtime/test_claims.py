"""A held call is judged again when it is claimed, if anything has changed that could matter."""

import pytest

from agentltl_guard import Guard, Policy, SessionError
from agentltl_guard.automata import journal
from tests.support import Clock, broken, call, policy, session_of

BUDGET = {"at_most": {"call": "pay", "sum": "amount", "total": 10}}
ONCE = {"at_most": {"call": "pay", "times": 1}}


def paying(*amounts):
    return [("pay", {"amount": amount}) for amount in amounts]


def test_a_state_that_comes_while_a_call_is_held_counts_against_it():
    session = session_of(halt='G(state("user") -> G !pay)')
    [held] = session.begin_turn([("pay", {})])
    session.observe("user", {"text": "Stop."})
    assert broken(session.claim(held, {})) == ["halt"]
    assert session.running() == []


@pytest.mark.parametrize("hold", [True, False])
def test_an_earlier_turns_ending_counts_against_a_call_that_has_yet_to_run(hold):
    session = session_of(healthy="G(failed(probe) -> G !pay)")
    probe = session.begin("probe")
    held = session.begin("pay", hold=hold)
    session.end(probe, error="down")
    assert not session.claim(held, {}).allowed


def test_a_later_turn_counts_against_a_held_call():
    session = session_of(frozen="G(freeze -> G !pay)")
    [held] = session.begin_turn([("pay", {})])
    call(session, "freeze")
    assert not session.claim(held, {}).allowed


def test_an_ending_in_its_own_turn_does_not_count_against_a_held_call():
    session = session_of(healthy="G(failed(probe) -> G !pay)")
    probe, held = session.begin_turn([("probe", {}), ("pay", {})])
    session.end(session.claim(probe, {}), error="down")
    assert session.claim(held, {}).allowed


@pytest.mark.filterwarnings("ignore::agentltl_guard.PolicyWarning")
@pytest.mark.parametrize("how", ["released", "changed", "refused"])
def test_a_call_cannot_rest_on_one_of_its_turn_that_will_not_run_as_it_was_admitted(how):
    session = session_of(announced='G(pay -> O notify(to="owner"))', staff='G !notify(to="press")')
    notice, payment = session.begin_turn([("notify", {"to": "owner"}), ("pay", {})])
    if how == "released":
        session.release(notice)
    elif how == "changed":
        assert session.claim(notice, {"to": "nobody"}).allowed
    else:
        assert not session.claim(notice, {"to": "press"}).allowed
    assert broken(session.claim(payment, {})) == ["announced"]


def test_a_changed_call_must_leave_room_for_those_admitted_after_it():
    session = session_of(budget=BUDGET)
    first, second, _ = session.begin_turn([*paying(4, 5), ("read", {})])
    assert broken(session.claim(first, {"amount": 6})) == ["budget"]
    assert session.claim(second, {"amount": 5}).allowed
    assert session.check("pay", {"amount": 5}).allowed and not session.check("pay", {"amount": 6}).allowed


def test_a_changed_call_is_counted_as_it_is_now():
    session = session_of(budget=BUDGET)
    first, _ = session.begin_turn(paying(4, 5))
    assert session.claim(first, {"amount": 1}).allowed
    assert session.check("pay", {"amount": 4}).allowed and not session.check("pay", {"amount": 5}).allowed


def test_a_changed_call_is_not_blamed_for_what_a_later_one_broke_anyway():
    session = session_of(budget={**BUDGET, "mode": "log"})
    first, second = session.begin_turn(paying(4, 9))
    assert broken(second) == ["budget"]
    assert broken(session.claim(first, {"amount": 5})) == []


def test_look_ahead_counts_on_a_changed_call_as_it_is_now():
    session = session_of(closed="G(open -> F succeeded(close(id=1)))", once="at_most(close, times=1)")
    call(session, "open")
    held = session.begin("close", {"id": 1}, hold=True)
    assert broken(session.claim(held, {"id": 2})) == ["closed", "once"]


def test_a_changed_call_keeps_its_place_before_the_later_calls_of_its_turn():
    session = session_of(budget=BUDGET, frozen="G(freeze -> G !pay)")
    payment, _ = session.begin_turn([("pay", {"amount": 1}), ("freeze", {})])
    assert session.claim(payment, {"amount": 2}).allowed


@pytest.mark.parametrize("news", ["arguments", "turn", "lease"])
def test_a_call_that_was_judged_again_can_still_be_handed_back(news):
    clock = Clock()
    session = Guard(policy(budget=BUDGET), clock=clock, lease=60).session()
    [held] = session.begin_turn(paying(1))
    if news == "turn":
        call(session, "other")
    clock.now += 61 if news == "lease" else 0
    session.release(session.claim(held, {"amount": 5}))
    assert session.check("pay", {"amount": 9}).allowed


def test_a_call_that_waited_past_its_lease_stays_counted_and_begins_anew():
    clock = Clock()
    session = Guard(policy(once=ONCE), clock=clock, lease=60).session()
    [held] = session.begin_turn([("pay", {})])
    clock.now += 61
    assert broken(session.claim(held, {})) == ["once"]


def test_a_call_that_begins_anew_after_its_lease_does_not_insist_on_a_warning():
    clock = Clock()
    session = Guard(policy(once={**ONCE, "mode": "warn"}), clock=clock, lease=60).session()
    held, twin = session.begin_turn([("pay", {}), ("pay", {})])
    clock.now += 61
    assert twin.action == session.claim(held, {}).action == "warn"


@pytest.mark.parametrize(("tool", "arguments"), [("pay", {}), ("Bash", {"command": "git push"})])
@pytest.mark.parametrize(("wait", "allowed"), [(10, True), (11, False)])
def test_a_permit_can_expire_while_a_call_is_held(tool, arguments, wait, allowed):
    clock = Clock()
    fresh = {"before": {"first": "login", "then": ["pay", "git_push"], "within": 10}}
    session = Guard(policy(fresh=fresh), clock=clock).session()
    call(session, "login")
    [held] = session.begin_turn([(tool, arguments)])
    clock.now += wait
    assert session.claim(held, arguments).allowed == allowed


def test_a_shell_line_is_judged_by_the_commands_that_it_has_when_it_is_claimed():
    session = session_of(local={"never": "git_push"})
    [held] = session.begin_turn([("Bash", {"command": "git status"})])
    assert not session.claim(held, {"command": "git push"}).allowed


def test_a_shell_line_that_loses_a_command_no_longer_counts_it():
    session = session_of(once={"at_most": {"call": "git_push", "times": 1}})
    [held] = session.begin_turn([("Bash", {"command": "git push"})])
    session.end(session.claim(held, {"command": "git status"}))
    assert session.check("Bash", {"command": "git push"}).allowed


def test_a_shell_line_that_becomes_unreadable_needs_a_person():
    session = session_of(local={"never": "git_push"})
    [held] = session.begin_turn([("Bash", {"command": "git status"})])
    assert session.claim(held, {"command": 'eval "$NEXT"'}).action == "ask"


def test_a_call_that_feeds_a_total_counts_from_when_it_is_claimed():
    clock = Clock()
    remember = {"paid": {"from": "pay", "count": True, "within": 10}}
    rules = [{"id": "calm", "never": {"tool": "close", "that": "paid > 0"}}]
    session = Guard(Policy.from_dict({"remember": remember, "rules": rules}), clock=clock).session()
    held = session.begin("pay", hold=True)
    clock.now += 8
    session.end(session.claim(held, {}))
    clock.now += 8
    assert not session.check("close").allowed


def test_a_session_that_was_stopped_runs_none_of_its_held_calls():
    session = session_of(keep={"never": "drop", "mode": "stop"})
    held, _ = session.begin_turn([("pay", {}), ("drop", {})])
    assert session.claim(held, {}).action == "stop"
    assert session.running() == []


def test_a_missed_deadline_is_reported_by_a_claim_that_it_does_not_refuse():
    clock = Clock()
    session = Guard(policy(soon={"finally": {"call": "close", "since": "open", "within": 5}}), clock=clock).session()
    call(session, "open")
    [held] = session.begin_turn([("pay", {})])
    clock.now += 6
    claimed = session.claim(held, {})
    assert claimed.allowed and broken(claimed) == ["soon"]
    assert session.end(claimed).allowed


def test_only_a_running_call_can_be_claimed():
    session = session_of(once=ONCE)
    [held] = session.begin_turn([("pay", {})])
    session.release(held)
    with pytest.raises(SessionError, match="not reserved"):
        session.claim(held, {})


def test_arguments_that_have_become_too_large_are_refused_and_the_place_is_handed_back():
    session = session_of(once=ONCE, prod='G !pay(env="prod")')
    [held] = session.begin_turn([("pay", {})])
    assert session.claim(held, {"env": "x" * 16_000_001}).obstacle == "too_large"
    assert session.running() == [] and session.check("pay").allowed


def test_a_call_that_was_held_too_long_to_be_taken_out_stays_counted_when_it_changes(monkeypatch):
    monkeypatch.setattr(journal, "MAX_JOURNAL", 2)
    session = session_of(budget=BUDGET)
    first, *_ = session.begin_turn(paying(3, 1, 1))
    assert session.claim(first, {"amount": 4}).allowed
    assert session.check("pay", {"amount": 1}).allowed and not session.check("pay", {"amount": 2}).allowed


def approved_and_held(session, tool, arguments):
    session.approve(session.begin(tool, arguments))
    held = session.begin(tool, arguments, hold=True)
    assert held.allowed
    return held


@pytest.mark.parametrize(
    ("arguments", "inner_layer", "action"),
    [
        ({"to": "ann"}, False, "allow"),
        ({"to": "ann"}, True, "allow"),
        ({"to": "eve"}, False, "ask"),
        ({"to": "eve"}, True, "ask"),
        ({"to": "ann", "fee": 0}, False, "ask"),
        ({"to": "ann", "fee": 0}, True, "allow"),
        ({}, True, "ask"),
    ],
)
def test_an_approval_holds_only_for_its_arguments_and_the_defaults_of_an_inner_layer(arguments, inner_layer, action):
    session = session_of(ask={"never": "pay", "mode": "ask"})
    held = approved_and_held(session, "pay", {"to": "ann"})
    assert session.claim(held, arguments, inner_layer=inner_layer).action == action


@pytest.mark.parametrize(("tool", "arguments"), [("pay", {}), ("Bash", {"command": 'eval "$NEXT"'})])
def test_an_approval_outlasts_what_happens_while_its_call_is_held(tool, arguments):
    session = session_of(ask={"never": ["pay", "git_push"], "mode": "ask"})
    held = approved_and_held(session, tool, arguments)
    session.observe("user", {"text": "Well?"})
    assert session.claim(held, arguments).allowed


def test_an_approval_does_not_cover_a_rule_that_the_call_has_come_to_break():
    session = session_of(ask={"never": "pay", "mode": "ask"}, frozen={"ltl": "G(freeze -> G !pay)", "mode": "ask"})
    held = approved_and_held(session, "pay", {})
    call(session, "freeze")
    assert session.claim(held, {}).action == "ask"


def test_judging_a_call_again_does_not_use_up_the_approval_of_its_twin():
    session = session_of(once={**ONCE, "mode": "ask"})
    held, twin = session.begin_turn([("pay", {}), ("pay", {})])
    session.approve(twin)
    session.observe("user", {"text": "Well?"})
    assert session.claim(held, {}).allowed
    assert session.begin("pay").allowed


def test_a_claim_that_needs_an_approval_uses_it_up():
    session = session_of(large={"ltl": "G !pay(amount > 5)", "mode": "ask"})
    session.approve(session.begin("pay", {"amount": 9}))
    [held] = session.begin_turn(paying(1))
    assert session.claim(held, {"amount": 9}).allowed
    assert session.begin("pay", {"amount": 9}).action == "ask"


@pytest.mark.filterwarnings("ignore::agentltl_guard.PolicyWarning")
def test_to_an_inner_layer_only_the_arguments_are_news():
    session = session_of(announced="G(pay -> O notify)", frozen="G(freeze -> G !pay)", budget=BUDGET)
    notice, payment = session.begin_turn([("notify", {}), ("pay", {"amount": 1})])
    claimed = session.claim(payment, {"amount": 1})
    session.release(notice)
    call(session, "freeze")
    assert session.claim(claimed, {"amount": 1}, inner_layer=True).allowed
    assert "budget" in broken(session.claim(claimed, {"amount": 11}, inner_layer=True))


def test_in_shadow_a_claim_that_would_be_refused_counts_with_its_new_arguments():
    session = Guard(policy(budget=BUDGET), shadow=True).session()
    [held] = session.begin_turn(paying(1))
    claimed = session.claim(held, {"amount": 11})
    assert (claimed.action, claimed.would) == ("allow", "block")
    session.end(claimed)
    assert session.check("pay", {"amount": 1}).would == "block"
