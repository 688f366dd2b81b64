"""What violations lead to, and what the modes remember from one event to the next."""

import pytest

from agentltl_guard import Guard
from tests.support import Clock, call, policy, session_of


def banning(tool, mode, **more):
    return {"never": tool, "mode": mode, **more}


def actions(session, *tools):
    return [call(session, tool).action for tool in tools]


def test_a_warning_is_overridden_only_by_the_same_call_in_the_very_next_turn_and_only_once():
    session = session_of(careful=banning(["drop", "wipe"], "warn"))
    assert actions(session, "drop", "drop", "drop") == ["warn", "allow", "warn"]
    assert actions(session, "wipe", "drop", "read", "drop") == ["warn", "warn", "allow", "warn"]


def test_each_warned_call_of_a_turn_can_be_insisted_on_once():
    session = session_of(careful=banning(["drop", "wipe"], "warn"))
    session.begin_turn([("drop", {}), ("wipe", {})])
    again = session.begin_turn([("drop", {}), ("drop", {}), ("wipe", {})])
    assert [decision.action for decision in again] == ["allow", "warn", "allow"]


def test_check_foresees_that_a_call_insists_and_is_itself_no_warning():
    session = session_of(careful=banning("drop", "warn"))
    assert session.check("drop").action == session.begin("drop").action == "warn"
    assert session.check("drop").allowed


def test_a_warned_state_passes_when_it_is_reported_again_and_is_then_warned_anew():
    session = session_of(careful={"ltl": 'G !state("late")', "mode": "warn"})
    assert [session.observe("late").action for _ in range(3)] == ["warn", "allow", "warn"]


def test_a_warned_end_of_turn_passes_when_it_is_tried_again_and_is_then_warned_anew():
    session = session_of(saved={"finally": "save", "mode": "warn"})
    assert [session.end_turn().action for _ in range(3)] == ["warn", "allow", "warn"]


def test_insisting_overrides_no_mode_but_warn():
    session = session_of(careful=banning("drop", "warn"), ask=banning("drop*", "ask"))
    assert actions(session, "drop", "drop") == ["ask", "ask"]


def test_each_rule_has_its_own_retries_and_then_asks():
    session = session_of(
        settings={"retries": 2}, own=banning("drop", "retry", retries=1), usual=banning("wipe", "retry")
    )
    assert actions(session, "drop", "wipe", "drop", "wipe", "wipe") == ["retry", "retry", "ask", "retry", "ask"]


def test_a_refusal_by_a_stronger_rule_uses_up_no_retry():
    session = session_of(again=banning("drop", "retry", retries=1), order={"before": ["save", "drop"]})
    assert actions(session, "drop", "save", "drop") == ["block", "allow", "retry"]


def test_a_state_that_breaks_a_stop_rule_stops_the_session():
    session = session_of(calm={"ltl": 'G !state("alarm")', "mode": "stop"})
    assert session.observe("alarm").action == session.begin("read").action == "stop"


def test_a_finish_that_a_stop_rule_refuses_leaves_the_agent_free_to_pay():
    session = session_of(saved={"finally": "save", "mode": "stop"})
    assert not session.finish().allowed
    assert call(session, "save").allowed and session.finish().allowed


def test_a_stop_is_not_set_off_by_a_check_or_by_what_has_happened_already():
    session = session_of(keep=banning("drop", "stop"), healthy={"ltl": "G !failed(probe)", "mode": "log"})
    assert session.check("drop").action == "stop"
    assert session.begin_turn([("drop", {})], happened=True)[0].allowed
    session.end(session.begin("probe"), error="down")
    assert session.begin("read").allowed


@pytest.mark.parametrize("mode", ["warn", "retry", "stop"])
def test_in_shadow_a_refusal_that_the_model_never_saw_is_not_remembered(mode):
    session = Guard(policy({"retries": 1}, keep=banning("drop", mode)), shadow=True).session()
    assert [call(session, tool).would for tool in ("drop", "drop", "read")] == [mode, mode, "allow"]


def test_in_shadow_an_ending_stops_nothing():
    session = Guard(policy(healthy={"ltl": "G !failed(probe)", "mode": "stop"}), shadow=True).session()
    session.end(session.begin("probe"), error="down")
    assert session.begin("read").would == "allow"


def test_an_approval_covers_only_the_rules_that_were_put_to_the_person():
    session = session_of(ask=banning("pay", "ask"), frozen={"ltl": "G(freeze -> G !pay)", "mode": "ask"})
    session.approve(session.begin("pay"))
    assert actions(session, "freeze", "pay") == ["allow", "ask"]


def test_an_approval_does_not_cover_a_warning_that_the_person_was_not_asked_about():
    session = session_of(ask=banning("pay", "ask"), careful=banning("pay*", "warn"))
    session.approve(session.begin("pay"))
    assert actions(session, "read", "pay", "pay") == ["allow", "warn", "allow"]


def test_an_approval_does_not_outlast_its_rule_becoming_firm():
    guard = Guard(policy(pay=banning("pay", "ask")))
    session = guard.session()
    held, waiting = session.begin_turn([("pay", {}), ("pay", {})])
    session.approve(held)
    session.approve(waiting)
    held = session.begin("pay", hold=True)
    guard.reload(policy(pay=banning("pay", "block")))
    assert session.begin("pay").action == session.claim(held, {}).action == "block"


def test_two_approvals_of_one_call_let_it_run_twice():
    session = session_of(ask=banning("pay", "ask"))
    for asked in session.begin_turn([("pay", {}), ("pay", {})]):
        session.approve(asked)
    assert actions(session, "pay", "pay", "pay") == ["allow", "allow", "ask"]


def test_a_call_leaves_the_approvals_and_questions_of_other_calls_alone():
    session = session_of(large={"ltl": "G !pay(amount > 5)", "mode": "ask"})
    six, seven, eight = (session.begin("pay", {"amount": amount}) for amount in (6, 7, 8))
    session.approve(six)
    session.decline(eight)
    assert call(session, "pay", amount=1).allowed and call(session, "pay", amount=6).allowed
    assert session.begin("pay", {"amount": 7}).approval == seven.approval
    session.approve(seven)
    assert call(session, "pay", amount=7).allowed


def test_an_approval_that_was_not_needed_after_all_is_used_up_all_the_same():
    session = session_of(once={"at_most": {"call": "pay", "times": 1, "since": "reset"}, "mode": "ask"})
    call(session, "pay")
    session.approve(session.begin("pay"))
    assert actions(session, "reset", "pay", "pay") == ["allow", "allow", "ask"]


def test_a_call_that_breaks_further_rules_raises_a_new_question():
    session = session_of(ask=banning("pay", "ask"), frozen={"ltl": "G(freeze -> G !pay)", "mode": "ask"})
    first = session.begin("pay")
    call(session, "freeze")
    second = session.begin("pay")
    assert second.approval != first.approval
    session.approve(second)
    assert session.begin("pay").allowed


def test_a_question_that_has_lapsed_is_asked_anew():
    clock = Clock()
    session = Guard(policy(ask=banning("pay", "ask")), clock=clock, approval_ttl=60).session()
    first = session.begin("pay")
    clock.now += 61
    assert session.begin("pay").approval != first.approval


def test_a_yes_from_the_user_is_no_approval_for_a_rule_that_asks():
    session = session_of(confirm=banning("pay", "confirm"), frozen={"ltl": "G(freeze -> G !pay)", "mode": "ask"})
    assert session.begin("pay").action == "confirm"
    session.observe("user", {"text": "Yes."})
    assert actions(session, "freeze", "pay") == ["allow", "ask"]


def test_a_call_that_was_declined_runs_once_it_needs_no_person():
    session = session_of(tested={"before": ["test", "deploy"], "mode": "ask"}, careful=banning("deploy", "warn"))
    session.decline(session.begin("deploy"))
    assert actions(session, "deploy", "test", "deploy", "deploy") == ["block", "allow", "warn", "allow"]
