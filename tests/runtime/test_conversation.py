"""The events other than calls: states, the end of a turn, and the finish."""

import pytest

from agentltl_guard import Guard
from tests.generators import session_with_past
from tests.support import Clock, broken, call, policy, session_of

SAVED = {"finally": "save"}


def causes(decision):
    return [(violation.rule, violation.cause) for violation in decision.violations]


def test_only_a_message_from_the_user_lifts_a_stop():
    session = session_of(keep={"never": "drop", "mode": "stop"})
    session.begin("drop")
    session.observe("tick", {"text": "Go on."})
    assert not session.check("read").allowed
    session.observe("user", {"text": "Go on."})
    assert session.check("read").allowed


def test_a_message_from_the_user_keeps_approvals():
    session = session_of(ask={"never": "pay", "mode": "ask"})
    session.approve(session.begin("pay"))
    session.observe("user", {"text": "Well?"})
    assert session.begin("pay").allowed


@pytest.mark.parametrize("data", [{}, {"text": None}, {"text": ["yes"]}, {"text": "yes " * 51}])
def test_a_message_that_is_not_a_short_text_is_no_yes(data):
    session = session_of(confirm={"never": "pay", "mode": "confirm"})
    session.begin("pay")
    session.observe("user", data)
    assert session.begin("pay").action == "confirm"


def test_a_state_that_is_too_large_is_refused_and_leaves_no_trace():
    session = session_of(ready='before(state("ready"), go)', prod='G !state("ready", env="prod")')
    assert session.observe("ready", {"env": "x" * 16_000_001}).obstacle == "too_large"
    assert not session.check("go").allowed


def test_in_shadow_a_state_counts_once_whether_or_not_it_would_have_been_refused():
    rules = {"thrice": 'at_most(state("paid"), times=3)', "order": 'before(invoice, state("paid"))'}
    session = Guard(policy(**rules), shadow=True).session()
    assert session.observe("paid").would == "block"
    call(session, "invoice")
    assert [session.observe("paid").would for _ in range(3)] == ["allow", "allow", "block"]


def test_a_debt_that_completing_pays_does_not_hold_up_a_turn_and_ending_a_turn_is_no_completion():
    session = session_of(done='F state("completed")', open='G(state("completed") -> G !read)', saved=SAVED)
    assert causes(session.end_turn()) == [("saved", "owed")]
    call(session, "save")
    assert session.end_turn().allowed
    assert session.begin("read").allowed


def test_a_refused_finish_leaves_no_trace():
    session = session_of(once='at_most(state("completed"), times=1)', order='before(save, state("completed"))')
    assert causes(session.finish()) == [("order", "broken")]
    assert call(session, "save").allowed and session.finish().allowed


def test_a_rule_that_the_outcome_breaks_is_not_also_owed():
    session = session_of(both='F save & G !state("failed")')
    assert causes(session.finish("failed")) == [("both", "broken")]


@pytest.mark.parametrize("how", [{"outcome": "failed"}, {"force": True}])
def test_any_other_outcome_or_force_closes_the_session_and_reports_its_debts(how):
    session = session_of(saved=SAVED)
    decision = session.finish(**how)
    assert decision.allowed and causes(decision) == [("saved", "owed")]
    assert session.begin("save").obstacle == "finished"


@pytest.mark.parametrize(
    ("first", "second", "allowed"),
    [("completed", "completed", True), ("failed", "cancelled", True), ("failed", "completed", False)],
)
def test_finishing_again_is_harmless_but_cannot_turn_a_failure_into_a_completion(first, second, allowed):
    session = session_of(keep={"never": "drop"})
    session.finish(first)
    assert session.finish(second).allowed == allowed


@pytest.mark.parametrize("outcome", ["completed", "failed"])
def test_the_project_records_how_its_sessions_finish(outcome):
    guard = Guard(policy(twice={"ltl": f'G(state("{outcome}") -> G !pay)', "scope": "project"}))
    guard.session().finish(outcome)
    assert not guard.session().check("pay").allowed


def test_the_project_counts_each_completion_once():
    guard = Guard(policy(twice={"ltl": 'at_most(state("completed"), times=2)', "scope": "project"}))
    assert [guard.session().finish().allowed for _ in range(3)] == [True, True, False]


@pytest.mark.parametrize("event", ["end_turn", "finish"])
def test_a_deadline_that_was_missed_is_reported_at_the_end_and_no_longer_owed(event):
    clock = Clock()
    session = Guard(policy(soon={"finally": {"call": "close", "since": "open", "within": 5}}), clock=clock).session()
    call(session, "open")
    clock.now += 6
    decision = getattr(session, event)()
    assert decision.allowed and causes(decision) == [("soon", "overdue")]


def test_in_shadow_a_finish_that_would_be_refused_closes_the_session():
    session = Guard(policy(saved=SAVED), shadow=True).session()
    decision = session.finish()
    assert (decision.action, decision.would, broken(decision)) == ("allow", "block", ["saved"])
    assert session.begin("save").would == "block"


def test_forgetting_a_session_settles_its_calls_in_the_project():
    guard = Guard(policy(apart={"exclusive": ["backup", "deploy"], "scope": "project"}))
    lost = guard.session("lost")
    lost.begin("backup")
    guard.forget("lost")
    assert guard.session().check("deploy").allowed
    assert not lost.begin("read").allowed


def test_a_note_outlasts_refusals_and_releases_until_it_is_deleted_or_the_session_finishes():
    session = session_of(keep={"never": "drop"})
    held = session.begin("read", hold=True)
    session.note("seen", [1])
    session.begin("drop")
    session.release(held)
    assert session.note("seen") == [1]
    session.note("seen", None)
    assert session.note("seen") is None
    session.note("seen", [2])
    session.finish()
    session.note("late", 1)
    assert session.note("seen") is session.note("late") is None


def test_a_past_is_taken_in_once_and_not_by_the_project():
    guard = Guard(policy(twice="at_most(pay, times=2)", shared={"ltl": "at_most(pay, times=1)", "scope": "project"}))
    session_with_past(guard, "pay")
    session = session_with_past(guard, "pay")
    assert call(session, "pay").allowed
    assert broken(session.check("pay")) == ["shared", "twice"]


def test_what_a_past_broke_does_not_stop_the_session():
    guard = Guard(policy(clean={"ltl": "G !succeeded(drop)", "mode": "stop"}))
    assert session_with_past(guard, "drop").begin("read").allowed


def test_a_session_whose_past_could_not_be_read_runs_nothing():
    def bind(*_):
        raise KeyError("pay")

    guard = Guard(policy(once="at_most(pay, times=1)"))
    with pytest.raises(KeyError):
        session_with_past(guard, "pay", bind=bind)
    assert guard.session("chat").begin("pay").obstacle == "fault"
