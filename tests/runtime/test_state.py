"""All that a session knows is there for the next worker, and in a snapshot."""

import pytest

from agentltl_guard import Guard, Policy, SessionError
from tests.support import Clock, call, policy


@pytest.fixture(params=["store", "snapshot"])
def restarting(request, tmp_path):
    """Gives a session, and a function that gives the same session as another process would find it."""

    def open_session(**rules):
        store = f"sqlite:///{tmp_path / 'guard.db'}" if request.param == "store" else None

        def restart(session):
            guard = Guard(policy(**rules), store=store)
            return guard.session("chat") if store else guard.restore(session.snapshot(), "chat")

        return Guard(policy(**rules), store=store).session("chat"), restart

    return open_session


@pytest.mark.parametrize(("mode", "next_action"), [("warn", "allow"), ("retry", "ask")])
def test_a_refusal_is_remembered(restarting, mode, next_action):
    session, restart = restarting(keep={"never": "drop", "mode": mode, "retries": 1})
    assert session.begin("drop").action == mode
    assert restart(session).begin("drop").action == next_action


def test_a_stop_is_remembered(restarting):
    session, restart = restarting(keep={"never": "drop", "mode": "stop"})
    session.begin("drop")
    assert restart(session).begin("read").action == "stop"


def test_an_approval_and_a_yes_are_remembered(restarting):
    session, restart = restarting(ask={"never": "pay", "mode": "ask"}, confirm={"never": "drop", "mode": "confirm"})
    session.approve(session.begin("pay"))
    session.begin("drop")
    session = restart(session)
    session.observe("user", {"text": "Yes."})
    session = restart(session)
    assert session.begin("pay").allowed and session.begin("drop").allowed


def test_a_held_call_keeps_its_approval_and_learns_what_came_while_it_waited(restarting):
    session, restart = restarting(ask={"never": "pay", "mode": "ask"}, halt='G(state("user") -> G !ship)')
    session.approve(session.begin("pay"))
    pay, ship = session.begin_turn([("pay", {}), ("ship", {})])
    session.observe("user", {"text": "Stop."})
    session = restart(session)
    assert not session.claim(ship, {}).allowed and session.claim(pay, {}).allowed


def test_a_running_shell_line_and_a_settled_call_can_end(restarting):
    session, restart = restarting(tested={"before": ["pytest", "git_push"]})
    lost, line = session.begin("read"), session.begin("Bash", {"command": "pytest"})
    session.settle(lost)
    session = restart(session)
    session.end(lost)
    session.end(line, "ok")
    assert session.check("git_push").allowed


def test_a_worker_with_a_lease_does_not_take_the_call_of_one_without_for_ancient(tmp_path):
    rules, clock = policy(apart={"exclusive": ["backup", "deploy"]}), Clock()
    options = {"store": f"sqlite:///{tmp_path / 'guard.db'}", "clock": clock}
    Guard(rules, **options).session("chat").begin("backup")
    leasing = Guard(rules, lease=60, **options).session("chat")
    assert not leasing.begin("deploy").allowed
    clock.now += 61
    assert leasing.begin("deploy").allowed


def test_restoring_into_a_session_that_has_begun_or_finished_changes_nothing():
    guard = Guard(policy(tested={"before": ["test", "deploy"]}))
    tested = guard.session()
    call(tested, "test")
    call(guard.session("begun"), "read")
    guard.session("finished").finish()
    for id in ("begun", "finished"):
        assert not guard.restore(tested.snapshot(), id).check("deploy").allowed


def test_a_time_that_was_only_checked_at_is_not_one_that_the_session_has_seen():
    clock = Clock()
    session = Guard(policy(slow={"at_most": {"call": "pay", "times": 1, "within": 10}}), clock=clock).session()
    call(session, "pay")
    clock.now += 11
    assert session.check("pay").allowed and session.allowed_tools(["pay"]) == ["pay"]
    clock.now -= 11
    assert not session.begin("pay").allowed


def test_a_context_cannot_be_changed_even_before_the_first_call():
    own = {"id": "own", "require": {"tool": "read", "that": "args.user == context.user"}}
    guard = Guard(Policy.from_dict({"context": ["user"], "rules": [own]}))
    session = guard.session("chat", context={"user": "ann"})
    with pytest.raises(SessionError, match="another context"):
        guard.session("chat", context={"user": "eve"})
    assert session.check("read", {"user": "ann"}).allowed


def test_a_context_that_no_rule_reads_still_keeps_another_user_out():
    guard = Guard(policy(keep={"never": "drop"}))
    guard.session("chat", context={"user": "ann"})
    with pytest.raises(SessionError, match="another context"):
        guard.session("chat", context={"user": "eve"})
