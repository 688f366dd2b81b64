"""What permits only for a time, and only if nothing has overlapped it: the stopwatch, windows and running calls."""

import pytest

from agentltl_guard import Guard
from tests.generators import session_with_past
from tests.support import call, policy

UNKNOWN = object()
TEST, DEPLOY, EDIT = ({"tool": tool, "with": {"app": "$app"}} for tool in ("test", "deploy", "edit"))
FRESH = pytest.mark.parametrize(
    "fresh",
    [
        {"before": {"first": TEST, "then": DEPLOY, "within": 10}},
        "G(deploy(app=$app) -> O[10s] succeeded(test(app=$app)))",
    ],
    ids=["stopwatch", "window"],
)


def deployable(session):
    return [app for app in "ab" if session.check("deploy", {"app": app}).allowed]


@FRESH
def test_a_permit_lasts_from_its_latest_success_to_the_end_of_its_time(under, clock, fresh):
    session = under(fresh=fresh)
    call(session, "test", app=["a", "b"])
    clock.now += 5
    call(session, "test", app="b")
    call(session, "test", error="red", app="a")
    permitted = []
    for wait in (5, 1, 4, 1):
        clock.now += wait
        call(session, "test", app="other")
        permitted.append(deployable(session))
    assert permitted == [["a", "b"], ["b"], ["b"], []]


@FRESH
def test_look_ahead_knows_whether_a_permit_is_still_good_when_it_cannot_be_renewed(under, clock, fresh):
    shipped = "G(release(app=$app) -> F(test(app=$app) & F deploy(app=$app)))"
    session = under(fresh=fresh, shipped=shipped, frozen="G(succeeded(freeze) -> G !succeeded(test))")
    assert session.check("release", {"app": "a"}).allowed
    call(session, "test", app="a")
    call(session, "freeze")
    assert session.check("release", {"app": "a"}).allowed
    clock.now += 11
    assert not session.check("release", {"app": "a"}).allowed


@FRESH
def test_a_past_of_unknown_age_permits_nothing_and_still_bans(fresh):
    guard = Guard(policy(fresh=fresh, calm={"never": {"call": "scale", "after": "test", "within": 10}}))
    session = session_with_past(guard, "test", app="a")
    assert deployable(session) == [] and not session.check("scale").allowed


def test_a_success_that_a_reset_overlapped_does_not_renew_a_permit(under, clock):
    session = under(fresh={"before": {"first": TEST, "then": DEPLOY, "since": EDIT, "within": 10}})
    both = session.begin("test", {"app": ["a", "b"]})
    call(session, "edit", app="a")
    session.end(both)
    assert deployable(session) == ["b"]


def test_an_overlapped_success_does_not_lend_its_time_to_an_earlier_one(under, clock):
    session = under(fresh={"before": {"first": "test", "then": "deploy", "since": "edit", "within": 10}})
    overlapped = session.begin("test")
    call(session, "edit")
    call(session, "test")
    clock.now += 8
    session.end(overlapped)
    clock.now += 3
    assert not session.check("deploy").allowed


@pytest.mark.parametrize(("running", "asked"), [("a", UNKNOWN), (UNKNOWN, "a"), ("a", "a")])
def test_a_running_call_excludes_whatever_may_have_its_value_until_it_ends(under, running, asked):
    session = under(apart={"exclusive": [TEST, DEPLOY]})
    first, second = session.begin("test", {"app": "b"}), session.begin("test", {"app": running})
    session.end(first)
    assert not session.check("deploy", {"app": asked}).allowed
    session.end(second)
    assert session.check("deploy", {"app": asked}).allowed


def test_a_window_with_a_lower_bound_holds_for_each_event_in_turn(under, clock):
    session = under(cooled="G(deploy -> O[4s, 5s] succeeded(test))")
    permitted = []
    for second in range(16):
        if second in (0, 1, 2, 5, 9):
            call(session, "test")
        permitted += [second] if session.check("deploy").allowed else []
        clock.now += 1
    assert permitted == [4, 5, 6, 7, 9, 10, 13, 14]


def test_an_event_counts_to_the_very_end_of_its_window_although_another_comes_just_then(under, clock):
    session = under(cooled="G(deploy -> O[4s, 5s] succeeded(test))")
    call(session, "test")
    clock.now += 5
    call(session, "test")
    assert session.check("deploy").allowed


def test_look_ahead_counts_on_a_running_call_for_just_the_values_that_it_has(under):
    session = under(closed="G(open(id=$id) -> F succeeded(close(id=$id)))", once="at_most(close, times=1)")
    session.begin("close", {"id": list(range(9))})
    assert session.check("open", {"id": 3}).allowed and not session.check("open", {"id": 9}).allowed


def test_a_window_that_is_asked_without_a_value_goes_through_all_that_are_recent(under, clock):
    session = under(calm="G(deploy -> !O[10s] failed(test(app=$app)))")
    call(session, "test", error="red", app="a")
    clock.now += 10
    assert not call(session, "deploy").allowed
    clock.now += 1
    assert call(session, "deploy").allowed


def test_look_ahead_knows_that_a_ban_in_time_can_be_waited_out(under):
    session = under(calm={"never": {"call": "deploy", "after": "edit", "within": 10}}, shipped="G(edit -> F deploy)")
    assert call(session, "edit").allowed and session.check("edit").allowed


def test_a_running_call_can_forbid_what_names_other_values(under):
    session = under(alone="G(running(backup(db=$d)) -> backup(db=$d) | ended(backup(db=$d)) | read(db=$d))")
    session.begin("backup", {"db": "a"})
    assert [session.check("read", {"db": db}).allowed for db in "ab"] == [True, False]
