"""Obligations that must be met within a time."""

import pytest

from tests.support import call

UNKNOWN = object()
OPEN, CLOSE = ({"tool": tool, "with": {"id": "$id"}} for tool in ("open", "close"))
SOON = {"finally": {"call": CLOSE, "since": OPEN, "within": 10}}


def overdue(session):
    """The values whose deadlines the next event reports."""
    violations = call(session, "other").violations
    assert all(violation.cause == "overdue" for violation in violations)
    return sorted(values["id"] for violation in violations for values in violation.values)


def test_each_deadline_is_reported_once_when_it_has_passed(under, clock):
    session = under(soon=SOON)
    for id in "abc":
        call(session, "open", id=id)
        clock.now += 2
    call(session, "close", id="b")
    reports = []
    for wait in (4, 1, 2, 2, 9):
        clock.now += wait
        reports.append(overdue(session))
    assert reports == [[], ["a"], [], ["c"], []]
    assert session.finish().allowed


def test_a_missed_deadline_does_not_cancel_a_later_debt_for_the_same_value(under, clock):
    session = under(soon=SOON)
    call(session, "open", id="a")
    clock.now += 6
    call(session, "open", id="a")
    clock.now += 6
    assert overdue(session) == ["a"] and not session.end_turn().allowed
    clock.now += 6
    assert overdue(session) == ["a"] and session.end_turn().allowed


def test_an_answer_meets_only_the_deadlines_that_were_set_before_it_began(under, clock):
    session = under(soon=SOON)
    call(session, "open", id="a")
    closing = session.begin("close", {"id": ["a", "b"]})
    call(session, "open", id="b")
    session.end(closing)
    clock.now += 11
    assert overdue(session) == ["b"]


def test_an_answer_that_began_early_and_ends_late_takes_nothing_from_a_later_one(under, clock):
    session = under(soon=SOON)
    early = session.begin("close", {"id": "a"})
    call(session, "open", id="b")
    call(session, "open", id="a")
    call(session, "close", id="a")
    session.end(early)
    clock.now += 11
    assert overdue(session) == ["b"]


@pytest.mark.parametrize("answer", [{"error": "refused", "id": "a"}, {"id": UNKNOWN}])
def test_an_answer_that_is_not_sure_to_have_succeeded_meets_no_deadline(under, clock, answer):
    session = under(soon=SOON)
    call(session, "open", id="a")
    call(session, "close", **answer)
    clock.now += 11
    assert overdue(session) == ["a"]


def test_an_answer_without_the_variable_meets_the_deadlines_of_all_values(under, clock):
    session = under(soon={"finally": {"call": [CLOSE, "close_all"], "since": OPEN, "within": 10}})
    call(session, "open", id=["a", "b"])
    call(session, "close_all")
    call(session, "open", id="c")
    clock.now += 11
    assert overdue(session) == ["c"]


def test_a_call_that_is_its_own_answer_sets_no_deadline(under, clock):
    session = under(soon={"finally": {"call": "save", "since": ["edit", "save"], "within": 10}})
    call(session, "save")
    clock.now += 11
    assert call(session, "other").violations == ()


@pytest.mark.parametrize("saves", [False, True])
def test_without_a_trigger_the_time_runs_once_from_the_first_event(under, clock, saves):
    session = under(soon={"finally": {"call": "save", "within": 10}})
    call(session, "other")
    clock.now += 10
    assert call(session, "save" if saves else "other").violations == ()
    reports = []
    for _ in range(3):
        clock.now += 11
        reports.append(len(call(session, "other").violations))
    assert reports == [0 if saves else 1, 0, 0]


def test_a_rule_that_has_set_no_deadline_yet_is_not_disturbed_by_the_cells_of_others(under, clock):
    session = under(soon=SOON, slow={"at_most": {"call": "pay", "times": 1, "within": 10}})
    for _ in range(2):
        assert call(session, "pay").allowed
        clock.now += 11
