"""Deciding one event: what a session's status forbids, look-ahead, and what a refusal leaves behind."""

import pytest

from agentltl_guard import Guard
from tests.support import broken, call, policy, session_of

CLOSED = "G(open -> F close)"
SEALED = "G(seal -> G !close)"


def causes(decision):
    return {violation.rule: violation.cause for violation in decision.violations}


def test_a_refused_state_leaves_no_trace_and_an_allowed_one_is_recorded():
    session = session_of(once='at_most(state("paid"), times=1)', order='before(invoice, state("paid"))')
    assert broken(session.observe("paid")) == ["order"]
    call(session, "invoice")
    assert session.observe("paid").allowed
    assert broken(session.observe("paid")) == ["once"]
    assert broken(session.observe("paid")) == ["once"]


def test_a_state_is_refused_if_the_rules_could_no_longer_all_be_met():
    session = session_of(closed=CLOSED, sealed='G(state("sealed") -> G !close)')
    call(session, "open")
    assert causes(session.observe("sealed")) == {"closed": "conflict", "sealed": "conflict"}


def test_a_shell_line_is_refused_if_the_rules_could_no_longer_all_be_met():
    session = session_of(pushed="G(git_commit -> F git_push)", frozen="G(git_tag -> G !git_push)")
    call(session, "Bash", command="git commit -m x")
    assert set(causes(session.check("Bash", {"command": "git tag v1"})).values()) == {"conflict"}
    assert session.check("Bash", {"command": "git push && git tag v1"}).allowed


def test_a_call_that_a_person_could_allow_is_refused_firmly_if_it_leads_to_a_conflict():
    session = session_of(closed=CLOSED, sealed=SEALED, ask={"never": "seal", "mode": "ask"})
    call(session, "open")
    assert session.begin("seal").action == "block"


def test_a_rule_that_only_logs_is_no_party_to_a_conflict_although_a_firm_one_says_the_same():
    session = session_of(closed=CLOSED, sealed=SEALED, noted={"ltl": SEALED, "mode": "log"})
    call(session, "open")
    assert broken(session.begin("seal")) == ["closed", "sealed"]


def test_a_session_that_is_in_conflict_already_is_held_to_each_rule_alone():
    session = session_of(closed=CLOSED, sealed=SEALED, twice="at_most(open, times=2)")
    call(session, "open")
    [seal] = session.begin_turn([("seal", {})], happened=True)
    session.end(seal)
    assert [call(session, "open").allowed for _ in range(2)] == [True, False]
    assert causes(session.begin("close")) == {"sealed": "broken"}


def test_a_running_call_that_may_pay_a_debt_keeps_a_conflict_away():
    session = session_of(closed="G(open -> F succeeded(close))", sealed=SEALED)
    call(session, "open")
    session.begin("close")
    assert session.begin("seal").allowed


def test_a_stopped_session_takes_states_and_can_finish_but_runs_nothing():
    session = session_of(keep={"never": "drop", "mode": "stop"}, ready='before(state("ready"), go)', other="G !x")
    session.begin("drop")
    assert session.observe("ready").allowed
    refusal = session.begin("go")
    assert (refusal.action, refusal.obstacle, broken(refusal)) == ("stop", "stopped", ["keep"])
    assert session.finish().allowed


def test_an_agent_that_is_stopped_can_end_its_turn_although_it_owes_something():
    session = session_of(keep={"never": "drop", "mode": "stop"}, saved={"finally": "save"})
    assert not session.end_turn().allowed
    session.begin("drop")
    assert session.end_turn().allowed
    assert not session.finish().allowed


def test_a_finished_session_takes_no_call_and_no_state():
    session = session_of(keep={"never": "drop"})
    session.finish()
    assert session.begin("read").obstacle == session.observe("user", {"text": "Hi."}).obstacle == "finished"


def test_a_running_call_holds_up_the_end_of_a_turn_and_the_finish():
    session = session_of(keep={"never": "drop"})
    read = session.begin("read")
    assert session.end_turn().obstacle == session.finish().obstacle == "running"
    session.end(read)
    assert session.end_turn().allowed and session.finish().allowed


def with_an_edited_rule(before, after, mode="block"):
    """A session in which a rule has been changed so much that its state cannot be carried over."""
    guard = Guard(policy(first={"never": "drop"}, edited=before))
    session = guard.session()
    call(session, "git_fetch")
    guard.reload(policy(first={"never": "drop"}, edited={"ltl": after, "mode": mode}))
    return session


def test_an_edited_rule_whose_state_is_lost_refuses_only_what_it_concerns():
    after = 'G((git_fetch | state("user") | state("seen")) -> G(!git_push) & F git_log)'
    session = with_an_edited_rule("G(git_fetch -> G !git_push)", after)
    assert session.begin("git_push").obstacle == "edited_rule"
    assert session.begin("Bash", {"command": "git push"}).obstacle == "edited_rule"
    assert session.observe("seen").obstacle == "edited_rule"
    assert call(session, "read").allowed and session.observe("user", {"text": "Hi."}).allowed
    assert session.finish().obstacle == "edited_rule"


@pytest.mark.parametrize("after", ["G(git_fetch -> X git_log)", "G(git_fetch -> git_fetch U git_log)"])
def test_an_edited_rule_that_minds_each_step_concerns_every_call(after):
    session = with_an_edited_rule("G(git_fetch -> G !git_push)", after)
    assert session.begin("read").obstacle == "edited_rule"


def test_an_edited_rule_that_only_logs_refuses_nothing():
    session = with_an_edited_rule("G(git_fetch -> G !git_push)", "G(git_fetch -> X git_log)", mode="log")
    assert session.begin("git_log").allowed


@pytest.mark.parametrize(("mode", "action"), [("block", "ask"), ("log", "allow")])
def test_a_line_that_cannot_be_read_needs_a_person_if_a_rule_restricts_commands(mode, action):
    session = session_of(local={"never": "git_push", "mode": mode})
    assert session.begin("Bash", {"command": 'eval "$NEXT"'}).action == action
    assert session.begin("Bash", {"command": "ls"}).allowed


def test_a_refused_call_and_one_that_is_only_checked_get_no_number():
    session = session_of(keep={"never": "drop"})
    assert session.begin("drop").call == session.check("read").call == 0
    assert session.begin("read").call > 0


def test_a_line_that_has_run_already_is_reported_if_it_cannot_be_read():
    session = session_of(local={"never": "git_push", "mode": "log"})
    [line] = session.begin_turn([("Bash", {"command": 'eval "$NEXT"'})], happened=True)
    assert line.allowed and line.obstacle == "unreadable"
