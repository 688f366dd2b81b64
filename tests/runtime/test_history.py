"""What is recorded of shell lines, and of the calls that the sessions of a project share."""

import pytest

from agentltl_guard import Guard
from tests.support import Clock, broken, call, policy, session_of

TESTED = {"before": {"first": "pytest", "then": "git_push", "since": "rm"}}
APART = {"exclusive": ["backup", "deploy"], "scope": "project"}
BUDGET = {"at_most": {"call": "pay", "sum": "amount", "total": 10}, "scope": "project"}


def two_sessions(clock=None, lease=None, **rules):
    guard = Guard(policy(**rules), clock=clock or Clock(), lease=lease)
    return guard.session("one"), guard.session("other")


def test_a_call_that_one_session_releases_is_free_for_another_and_later_calls_stay():
    one, other = two_sessions(budget=BUDGET)
    held = one.begin("pay", {"amount": 6}, hold=True)
    call(other, "pay", amount=3)
    assert not other.check("pay", {"amount": 2}).allowed
    one.release(held)
    assert other.check("pay", {"amount": 7}).allowed and not other.check("pay", {"amount": 8}).allowed


def test_a_changed_call_must_leave_room_for_what_another_session_has_spent_since():
    one, other = two_sessions(budget=BUDGET)
    held = one.begin("pay", {"amount": 1}, hold=True)
    call(other, "pay", amount=8)
    assert not one.claim(held, {"amount": 3}).allowed


def test_a_call_that_its_sessions_rule_refuses_does_not_count_in_the_project():
    one, other = two_sessions(budget=BUDGET, login={"before": ["login", "pay"]})
    assert broken(one.begin("pay", {"amount": 10})) == ["login"]
    call(other, "login")
    assert other.begin("pay", {"amount": 10}).allowed


def test_an_ending_is_recorded_and_reported_for_both_scopes():
    healthy = {"ltl": "G !failed(backup)", "mode": "log"}
    one, other = two_sessions(apart=APART, own=healthy, shared={**healthy, "scope": "project"})
    backup = one.begin("backup")
    assert not other.check("deploy").allowed
    assert broken(one.end(backup, error="full")) == ["own", "shared"]
    assert other.check("deploy").allowed


def test_any_session_settles_a_project_call_that_is_past_its_lease_and_its_late_ending_unlocks_nothing():
    clock = Clock()
    one, other = two_sessions(clock, 60, apart=APART, safe={"before": ["backup", "wipe"], "scope": "project"})
    backup = one.begin("backup")
    clock.now += 30
    call(other, "read")
    clock.now += 30
    assert not other.begin("deploy").allowed
    clock.now += 1
    assert other.begin("deploy").allowed
    one.end(backup, "done")
    assert not other.check("wipe").allowed


@pytest.mark.parametrize("fate", ["end", "release", "lease"])
def test_a_project_call_ends_only_once(fate):
    clock = Clock()
    one, other = two_sessions(clock, 60, healthy={"ltl": "G(failed(probe) -> G !pay | F reset)", "scope": "project"})
    probe = one.begin("probe", hold=True)
    if fate == "lease":
        clock.now += 61
    else:
        getattr(one, fate)(probe)
    call(other, "reset")
    clock.now += 61
    call(one, "read")
    assert call(other, "pay").allowed and other.finish().allowed


def test_a_call_that_outlives_its_session_still_ends_in_the_project():
    one, other = two_sessions(apart=APART, healthy={"ltl": "G !failed(backup)", "mode": "log"})
    backup = one.begin("backup")
    one.finish("cancelled")
    assert not other.check("deploy").allowed
    assert broken(one.end(backup, error="full")) == []
    assert other.check("deploy").allowed


@pytest.mark.parametrize(
    ("line", "allowed"),
    [("pytest && git push", True), ("pytest; git push", False), ("git push && pytest", False), ("pytest", True)],
)
def test_a_command_is_judged_by_what_must_have_succeeded_before_it_in_its_line(line, allowed):
    assert session_of(tested=TESTED).begin("Bash", {"command": line}).allowed == allowed


@pytest.mark.parametrize(
    ("line", "result", "unlocks"),
    [
        ("rm a && pytest", "ok", True),
        ("pytest && rm a", "ok", False),
        ("pytest", {"exit_code": 1}, False),
        ("pytest; true", "ok", False),
    ],
)
def test_a_lines_ending_records_its_commands_in_their_order(line, result, unlocks):
    session = session_of(tested=TESTED)
    call(session, "Bash", result, command=line)
    assert session.check("Bash", {"command": "git push"}).allowed == unlocks


@pytest.mark.parametrize("overlapped", [False, True])
def test_each_command_of_a_line_counts_once_from_when_the_line_begins(overlapped):
    session = session_of(twice={"at_most": {"call": "git_push", "times": 2}}, lines="at_most(Bash, times=2)")
    line = session.begin("Bash", {"command": "git push"})
    assert not session.check("Bash", {"command": "git push; git push"}).allowed
    if overlapped:
        call(session, "read")
    session.end(line)
    assert call(session, "Bash", command="git push").allowed
    assert broken(session.begin("Bash", {"command": "git push"})) == ["lines", "twice"]


def test_what_happens_while_a_line_runs_is_kept_and_may_have_come_after_any_of_its_commands():
    session = session_of(tested=TESTED, once="at_most(rm, times=1)")
    line = session.begin("Bash", {"command": "pytest"})
    call(session, "rm")
    session.end(line, "ok")
    assert not session.check("git_push").allowed and not session.check("rm").allowed


def test_the_ending_of_a_line_is_one_of_the_shell_tool_too():
    session = session_of(ran={"before": ["Bash", "report"]}, local={"never": "git_push"})
    call(session, "Bash", command="git status")
    assert session.check("report").allowed


def test_a_lines_ending_reports_only_what_endings_break():
    session = session_of(local={"never": "git_push", "mode": "log"}, ok={"ltl": "G !failed(git_push)", "mode": "log"})
    line = session.begin("Bash", {"command": "git push"})
    assert broken(line) == ["local"]
    assert broken(session.end(line, error="rejected")) == ["ok"]


def test_the_commands_of_a_line_are_steps_and_the_line_is_none():
    session = session_of(merged="G(git_fetch -> X git_merge)")
    call(session, "Bash", command="git fetch")
    assert not session.check("Bash", {"command": "git log"}).allowed
    assert session.check("Bash", {"command": "git merge"}).allowed


def test_the_success_that_look_ahead_assumes_of_a_line_is_not_recorded():
    session = session_of(tested=TESTED, pushed="G(git_commit -> F git_push)", frozen="G(git_tag -> G !git_push)")
    session.begin("Bash", {"command": "pytest"})
    assert not session.check("git_push").allowed


@pytest.mark.filterwarnings("ignore::agentltl_guard.PolicyWarning")
@pytest.mark.parametrize("rule", ["G(git_push -> Y Y git_fetch)", "G(succeeded(git_push) -> Y Y succeeded(git_fetch))"])
def test_a_line_that_has_ended_is_still_no_step(rule):
    session = session_of(merged=rule, lines="at_most(Bash, times=9)")
    for line in ("git fetch", "git merge"):
        call(session, "Bash", command=line)
    push = session.begin("git_push")
    assert push.allowed and broken(session.end(push)) == []
