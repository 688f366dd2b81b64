"""Limits that are more than a count: sums, distinct values, time windows, resets and refunds."""

import pytest

from tests.support import call

UNKNOWN = object()
PAID = {"tool": "pay", "succeeded": True}


def limit(call="pay", **parts):
    return {"at_most": {"call": call, **parts}}


def room(session, **arguments):
    """The largest whole amount that could be paid now."""
    return max((n for n in range(12) if session.check("pay", {"amount": n, **arguments}).allowed), default=None)


@pytest.mark.parametrize("amount", [-1, "lots", None, UNKNOWN])
def test_an_amount_that_cannot_be_judged_is_refused(under, amount):
    assert not under(budget=limit(sum="amount", total=10)).check("pay", {"amount": amount}).allowed


def test_a_sum_is_exact_for_decimals_also_when_parts_leave_it(under, clock):
    session = under(budget=limit(sum="amount", total=0.3, within=10))
    call(session, "pay", amount=0.1)
    clock.now += 5
    assert call(session, "pay", amount=0.2).allowed and call(session, "pay", amount=0).allowed
    clock.now += 6
    assert not session.check("pay", {"amount": 0.11}).allowed and session.check("pay", {"amount": 0.1}).allowed


def test_parts_leave_a_window_one_by_one_once_they_are_older_than_it(under, clock):
    session = under(budget=limit(sum="amount", total=10, within=10))
    for amount in (1, 2, 4):
        call(session, "pay", amount=amount)
        clock.now += 4
    rooms = []
    for wait in (2, 1, 4):
        clock.now += wait
        rooms.append(room(session))
        call(session, "other")
    assert rooms == [4, 6, 10]


def test_a_call_that_fails_is_refunded_once_although_its_entry_leaves_the_window_later(under, clock):
    session = under(budget=limit(PAID, sum="amount", total=10, within=10))
    call(session, "pay", error="declined", amount=4)
    clock.now += 5
    call(session, "pay", amount=3)
    assert room(session) == 7
    clock.now += 6
    assert room(session) == 7


def test_a_call_that_fails_after_it_has_left_the_window_is_not_refunded(under, clock):
    session = under(budget=limit(PAID, sum="amount", total=10, within=10))
    slow = session.begin("pay", {"amount": 4})
    clock.now += 11
    call(session, "pay", amount=5)
    session.end(slow, error="declined")
    assert room(session) == 5


@pytest.mark.parametrize("pays_between", [False, True])
def test_a_call_that_fails_after_a_reset_is_not_refunded(under, pays_between):
    session = under(budget=limit(PAID, sum="amount", total=10, since="reset"))
    slow = session.begin("pay", {"amount": 4})
    call(session, "reset")
    if pays_between:
        call(session, "pay", amount=5)
    session.end(slow, error="declined")
    assert room(session) == (5 if pays_between else 10)


def test_of_one_calls_charges_each_is_refunded_that_still_counts(under):
    each = {"tool": "pay", "with": {"to": "$to"}, "succeeded": True}
    session = under(once=limit(each, times=1, since={"tool": "reset", "with": {"to": "$to"}}))
    both = session.begin("pay", {"to": ["ann", "bob", "eve"]})
    call(session, "reset", to="bob")
    session.end(both, error="declined")
    assert session.check("pay", {"to": ["ann", "bob", "eve"]}).allowed


def test_a_value_stays_among_the_distinct_ones_until_its_last_use_has_gone(under, clock):
    session = under(one=limit(PAID, distinct="to", times=1, within=10))
    call(session, "pay", to="ann")
    clock.now += 5
    call(session, "pay", to="ann")
    call(session, "pay", error="declined", to="ann")
    clock.now += 6
    assert not call(session, "pay", to="bob").allowed
    clock.now += 5
    assert call(session, "pay", to="bob").allowed and not call(session, "pay", to="ann").allowed


def test_each_unknown_value_may_be_another_distinct_one(under):
    session = under(two=limit(distinct="to", times=2))
    assert [call(session, "pay", to=UNKNOWN).allowed for _ in range(3)] == [True, True, False]


def test_a_value_that_is_in_use_passes_although_the_limit_has_been_overrun(under):
    session = under(one=limit(distinct="to", times=1))
    session.begin_turn([("pay", {"to": "ann"}), ("pay", {"to": "bob"})], happened=True)
    assert session.check("pay", {"to": "ann"}).allowed and not session.check("pay", {"to": "eve"}).allowed


def test_a_reset_holds_for_the_values_that_it_names_and_only_once(under):
    resets = [{"tool": "new_user", "with": {"user": "$u"}}, {"tool": "new_card", "with": {"card": "$c"}}, "new_day"]
    session = under(once=limit({"tool": "pay", "with": {"user": "$u", "card": "$c"}}, times=1, since=resets))

    def pays():
        return [call(session, "pay", user=user, card=card).allowed for user in "ab" for card in "xy"]

    assert pays() == [True, True, True, True]
    call(session, "new_user", user="a")
    assert pays() == [True, True, False, False]
    call(session, "new_card", card="x")
    assert pays() == [True, False, True, False]
    call(session, "new_day")
    assert pays() == [True, True, True, True]
    assert pays() == [False, False, False, False]


def test_a_reset_for_one_value_leaves_what_an_unknown_value_has_spent(under):
    each, reset = ({"tool": tool, "with": {"to": "$to"}} for tool in ("pay", "reset"))
    session = under(budget=limit(each, sum="amount", total=10, since=reset))
    call(session, "pay", to=UNKNOWN, amount=3)
    call(session, "pay", to="ann", amount=4)
    assert room(session, to="ann") == room(session, to=UNKNOWN) == 3
    call(session, "reset", to="ann")
    assert room(session, to="ann") == 7


@pytest.mark.parametrize(
    ("more", "can_close"),
    [
        ({"times": 1, "since": "reset"}, True),
        ({"times": 1, "within": 10}, True),
        ({"times": 1, "distinct": "id"}, True),
        ({"total": 1, "sum": "id"}, True),
        ({"times": 1, "since": "never_allowed"}, False),
    ],
)
def test_look_ahead_knows_what_could_make_room_under_a_limit(under, more, can_close):
    session = under(few=limit("close", **more), closed="G(open -> F close)", banned={"never": "never_allowed"})
    call(session, "close", id=1)
    assert session.check("open").allowed == can_close


@pytest.mark.parametrize("more", [{"since": "reset"}, {"within": 10}, {"distinct": "id"}])
def test_look_ahead_knows_that_nothing_makes_room_under_a_limit_of_none(under, more):
    session = under(none=limit("close", times=0, **more), closed="G(open -> F close)")
    assert not session.check("open").allowed


@pytest.mark.parametrize(("remote", "allowed"), [("origin", True), ('"$NEXT"', False)])
def test_in_a_loop_only_a_known_value_stays_one_distinct_value(under, remote, allowed):
    session = under(few=limit("git_push", distinct="remote", times=3))
    assert session.check("Bash", {"command": f"while true; do git push {remote}; done"}).allowed == allowed


def test_a_sum_is_exact_for_numbers_with_many_digits(under, clock):
    session = under(budget=limit(sum="amount", total=10**30 + 2, within=10))
    call(session, "pay", amount=1)
    clock.now += 5
    call(session, "pay", amount=10**30)
    call(session, "pay", amount=0.1)
    assert room(session) == 0
    clock.now += 6
    assert room(session) == 1


def test_even_an_amount_of_nothing_breaks_a_budget_that_has_been_overrun(under):
    session = under(budget=limit(sum="amount", total=10))
    session.begin_turn([("pay", {"amount": 11})], happened=True)
    assert room(session) is None


def test_a_failure_refunds_only_the_values_whose_target_asks_for_success(under):
    tried, copied = {"tool": "send", "with": {"to": "$x"}}, {"tool": "send", "with": {"cc": "$x"}, "succeeded": True}
    session = under(once=limit([tried, copied], times=1))
    call(session, "send", error="down", to="ann", cc="bob")
    assert [session.check("send", {"to": to, "cc": "eve"}).allowed for to in ("ann", "bob")] == [False, True]


@pytest.mark.parametrize(
    ("times", "owed", "is_possible"),
    [
        (1, "pay & X F pay", True),
        (1, "succeeded(pay) & X F succeeded(pay)", False),
        (1, "failed(pay) & X F(succeeded(pay) & X F succeeded(pay))", False),
        (10**6, "failed(pay)", True),
    ],
)
def test_look_ahead_knows_that_only_a_failure_is_refunded(under, times, owed, is_possible):
    session = under(rule=f"at_most(succeeded(pay), times={times}) & G(order -> F({owed}))")
    assert session.check("order").allowed == is_possible
