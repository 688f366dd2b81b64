"""The life of a call: it begins, and then it ends, is settled or is released."""

import pytest

from agentltl_guard import Guard, SessionError
from agentltl_guard.automata.machine import Machine
from tests.support import Clock, broken, call, policy, session_of

ONCE = {"at_most": {"call": "pay", "times": 1}}
TESTED = {"before": ["test", "deploy"]}
APART = {"exclusive": ["backup", "deploy"]}
SOON = {"finally": {"call": "close", "since": "open", "within": 5}}
TOO_LARGE = "x" * 16_000_001


@pytest.fixture(params=[None, "1d"], ids=["fast path", "full path"])
def open_session(request):
    """A lease that never runs out changes nothing, but takes every call off the fast path."""
    return lambda **rules: Guard(policy(**rules), lease=request.param).session()


def timed_session(lease=None, **rules):
    clock = Clock()
    return Guard(policy(**rules), clock=clock, lease=lease).session(), clock


def test_a_call_that_no_rule_names_is_still_the_next_call(open_session):
    session = open_session(report="G(fetch -> X save)")
    call(session, "fetch")
    assert not session.begin("other").allowed


def test_a_call_that_no_rule_names_becomes_the_next_call_when_a_held_one_is_released(open_session):
    session = open_session(adjacent="G(fetch -> X !save)")
    call(session, "fetch")
    held = session.begin("wait", hold=True)
    call(session, "other")
    session.release(held)
    assert session.check("save").allowed


def test_an_ending_that_no_rule_names_is_still_the_next_ending(open_session):
    session = open_session(adjacent={"ltl": "G(succeeded(fetch) -> X succeeded(save))", "mode": "log"})
    call(session, "fetch")
    assert broken(session.end(session.begin("other"))) == ["adjacent"]


def test_a_held_prerequisite_can_be_claimed_with_other_arguments(open_session):
    session = open_session(tested='before(test(suite="all"), deploy)')
    held = session.begin("test", {"suite": "all"}, hold=True)
    session.end(session.claim(held, {"suite": "one"}))
    assert not session.check("deploy").allowed


def test_a_released_call_has_no_ending(open_session):
    session = open_session(healthy="G(failed(probe) -> G !pay)")
    session.release(session.begin("probe", hold=True))
    assert session.running() == [] and session.check("pay").allowed


def test_a_call_that_is_not_held_stays_counted_when_it_is_released(open_session):
    session = open_session(once=ONCE, apart={"exclusive": ["pay", "audit"]})
    session.release(session.begin("pay"))
    assert session.running() == [] and session.check("audit").allowed
    assert not session.check("pay").allowed


def test_a_call_that_has_ended_cannot_be_released_or_settled(open_session):
    session = open_session(once=ONCE, paid={"before": ["pay", "ship"]})
    held = session.begin("pay", hold=True)
    session.end(held)
    session.release(held)
    session.settle(held)
    assert not session.check("pay").allowed and session.check("ship").allowed
    with pytest.raises(SessionError, match="not running"):
        session.end(held)


def test_a_settled_call_unlocks_nothing_even_if_its_ending_comes_after_all(open_session):
    session = open_session(tested=TESTED)
    tests = [session.begin("test") for _ in range(3)]
    for test in tests:
        session.settle(test)
    assert all(session.end(test, "passed").allowed for test in tests)
    assert not session.check("deploy").allowed


def test_a_call_is_refused_if_the_rules_could_no_longer_all_be_met(open_session):
    session = open_session(closed="G(open -> F close)", sealed="G(seal -> G !close)")
    call(session, "open")
    assert {violation.cause for violation in session.begin("seal").violations} == {"conflict"}
    assert session.allowed_tools(["seal", "close"]) == ["close"]
    assert call(session, "close").allowed and call(session, "seal").allowed


def test_a_call_that_is_too_large_is_refused_and_leaves_no_trace(open_session):
    session = open_session(once=ONCE, prod='G !pay(env="prod")')
    assert session.begin("pay", {"env": TOO_LARGE}).obstacle == "too_large"
    assert session.begin("pay").allowed


def test_in_shadow_a_call_that_is_too_large_runs_and_can_end():
    session = Guard(policy(prod='G !pay(env="prod")'), shadow=True).session()
    decision = session.begin("pay", {"env": TOO_LARGE})
    assert (decision.action, decision.would) == ("allow", "block")
    assert session.end(decision).allowed


def fail_second_step(patch, error):
    """One rule takes the event in, and the next one fails."""
    real_step, stepped = Machine.step, []

    def step(*arguments):
        if stepped:
            raise error
        stepped.append(True)
        return real_step(*arguments)

    patch.setattr(Machine, "step", step)


def test_a_call_that_is_interrupted_while_it_is_judged_leaves_no_trace(open_session, monkeypatch):
    session = open_session(once=ONCE, twice={"at_most": {"call": "pay", "times": 1, "since": "reset"}})
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        fail_second_step(patch, KeyboardInterrupt())
        session.begin("pay")
    assert call(session, "other").allowed and session.begin("pay").allowed


@pytest.mark.parametrize("is_overtaken", [False, True])
def test_a_claim_that_is_interrupted_does_not_count_its_new_arguments(is_overtaken, monkeypatch):
    session = session_of(budget='at_most(pay, sum="amount", total=10)', once=ONCE | {"mode": "log"})
    held = session.begin("pay", {"amount": 1}, hold=True)
    if is_overtaken:
        call(session, "other")
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        fail_second_step(patch, KeyboardInterrupt())
        session.claim(held, {"amount": 5})
    call(session, "other")
    assert session.check("pay", {"amount": 9}).allowed
    assert is_overtaken or not session.check("pay", {"amount": 10}).allowed


def test_after_an_ending_that_could_not_be_judged_nothing_runs(open_session, monkeypatch):
    session = open_session(tested=TESTED, shipped={"before": ["test", "ship"]})
    test = session.begin("test")
    with monkeypatch.context() as patch:
        fail_second_step(patch, MemoryError())
        session.end(test)
    assert session.begin("other").obstacle == "fault"
    assert session.observe("user", {"text": "Go on."}).obstacle == session.finish().obstacle == "fault"
    assert session.allowed_tools(["other"]) == []


def test_an_ending_that_breaks_a_stop_rule_stops_the_session(open_session):
    session = open_session(healthy={"ltl": "G !failed(probe)", "mode": "stop"})
    assert broken(session.end(session.begin("probe"), error="down")) == ["healthy"]
    assert session.begin("other").action == "stop"
    assert session.allowed_tools(["other"]) == []


def test_a_missed_deadline_of_a_stop_rule_stops_the_session_but_not_by_being_looked_at():
    session, clock = timed_session(soon={**SOON, "mode": "stop"})
    call(session, "open")
    clock.now += 6
    session.allowed_tools(["other"])
    assert [violation.cause for violation in session.check("other").violations] == ["overdue"]
    refusal = session.begin("other")
    assert refusal.action == "stop" and "overdue" in [violation.cause for violation in refusal.violations]


@pytest.mark.parametrize("ending", ["end", "settle"])
def test_a_missed_deadline_is_reported_once_by_whatever_event_comes_next(ending):
    session, clock = timed_session(soon=SOON)
    call(session, "open")
    slow = session.begin("slow")
    clock.now += 6
    assert broken(session.check("other")) == ["soon"]
    assert broken(getattr(session, ending)(slow)) == ["soon"]
    assert broken(session.begin("other")) == []


def test_a_call_that_is_refused_does_not_make_a_missed_deadline_come_again():
    session, clock = timed_session(soon=SOON, keep={"never": "drop"})
    call(session, "open")
    clock.now += 6
    assert broken(session.begin("drop")) == ["keep", "soon"]
    assert broken(session.begin("other")) == []


def test_a_call_is_settled_once_it_has_run_for_longer_than_the_lease():
    session, clock = timed_session(lease=60, apart=APART)
    session.begin("backup")
    clock.now += 60
    assert not session.begin("deploy").allowed
    clock.now += 1
    assert session.begin("deploy").allowed


def test_an_ending_that_comes_after_the_lease_unlocks_nothing():
    session, clock = timed_session(lease=60, tested=TESTED)
    test = session.begin("test")
    clock.now += 61
    session.end(test, "passed")
    assert not session.check("deploy").allowed


def test_what_a_lapsed_lease_breaks_is_reported_beside_a_missed_deadline():
    session, clock = timed_session(lease=60, soon=SOON, healthy={"ltl": "G !failed(probe)", "mode": "log"})
    call(session, "open")
    session.begin("probe")
    clock.now += 61
    assert broken(session.begin("other")) == ["healthy", "soon"]


def test_a_call_is_not_refused_for_what_the_lapsed_lease_of_another_breaks():
    session, clock = timed_session(lease=60, healthy="G !failed(probe)")
    session.begin("probe")
    clock.now += 61
    assert session.begin("other").allowed


def test_allowed_tools_leaves_out_only_what_is_refused_whatever_its_arguments():
    session = session_of(
        tested=TESTED,
        once=ONCE,
        ask={"never": "mail", "mode": "ask"},
        prod={"require": {"tool": "scale", "with": {"env": "test"}}},
        local={"never": "git_push"},
        lines={"at_most": {"call": "Bash", "times": 5}},
    )
    tools = ["deploy", "pay", "mail", "scale", "Bash"]
    assert session.allowed_tools(tools) == session.allowed_tools(tools) == ["pay", "mail", "scale", "Bash"]
    session.finish()
    assert session.allowed_tools(tools) == []


def test_allowed_tools_leaves_out_a_shell_tool_that_is_itself_banned():
    assert session_of(no_shell={"never": "Bash"}).allowed_tools(["Bash", "Read"]) == ["Read"]


def test_allowed_tools_keeps_a_tool_whose_arguments_could_avoid_a_conflict():
    session = session_of(
        closed="G(open -> F(close | seal(closes=true)))", sealed="G(seal -> G !close) & at_most(seal, times=1)"
    )
    call(session, "open")
    assert not session.check("seal").allowed and session.check("seal", {"closes": True}).allowed
    assert session.allowed_tools(["seal"]) == ["seal"]


def test_a_stopped_session_allows_no_tool_whatever_its_arguments():
    session = session_of(prod={"ltl": 'G !drop(env="prod")', "mode": "stop"})
    session.begin("drop", {"env": "prod"})
    assert session.allowed_tools(["drop"]) == []


def test_allowed_tools_goes_by_the_time():
    session, clock = timed_session(fresh={"before": {"first": "test", "then": "deploy", "within": 10}})
    call(session, "test")
    clock.now += 11
    assert session.allowed_tools(["deploy"]) == []
