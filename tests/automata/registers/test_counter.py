"""Plain counts: one account for each value, and a shared one for values that are unknown."""

import pytest

from tests.support import call

UNKNOWN = object()
PAY_EACH = {"tool": "pay", "with": {"to": "$to"}}
# A limit that can be reset is kept by a ledger, which must treat unknown values as a plain count does.
LIMITS = pytest.mark.parametrize("more", [{}, {"since": "reset"}], ids=["counter", "ledger"])


def payments(session, *payees):
    return [call(session, "pay", to=payee).allowed for payee in payees]


@LIMITS
def test_a_call_with_an_unknown_value_counts_against_every_value(under, more):
    session = under(twice={"at_most": {"call": PAY_EACH, "times": 2, **more}})
    assert payments(session, UNKNOWN, "ann", "ann", "bob", "bob") == [True, True, False, True, False]


@LIMITS
def test_a_call_with_an_unknown_value_needs_room_under_the_value_that_has_least(under, more):
    session = under(thrice={"at_most": {"call": PAY_EACH, "times": 3, **more}})
    assert payments(session, "ann", "ann", "bob", UNKNOWN, UNKNOWN, "bob") == [True, True, True, True, False, True]


@LIMITS
def test_calls_with_unknown_values_count_against_each_other_once(under, more):
    session = under(twice={"at_most": {"call": PAY_EACH, "times": 2, **more}})
    assert payments(session, UNKNOWN, UNKNOWN, UNKNOWN) == [True, True, False]


def test_a_call_of_which_one_of_two_values_is_unknown_counts_against_both_known(under):
    session = under(once="at_most(pay(to=$to, card=$card), times=1)")
    call(session, "pay", to="ann", card=UNKNOWN)
    assert not session.check("pay", {"to": "ann", "card": 1}).allowed


def test_a_count_that_must_be_reached_takes_only_what_has_surely_succeeded(under):
    session = under(twice="called_n(review(ok=true), >= 2)")
    call(session, "review", ok=True)
    call(session, "review", ok=UNKNOWN)
    call(session, "review", error="lost", ok=True)
    assert not session.end_turn().allowed
    call(session, "review", ok=True)
    assert session.end_turn().allowed


def test_the_last_place_under_a_limit_is_kept_for_what_is_owed(under):
    session = under(few='at_most(now("*"), times=3)', saved={"finally": "save"})
    assert [call(session, tool).allowed for tool in ("read", "read", "read", "save")] == [True, True, False, True]


def test_look_ahead_counts_a_call_with_an_unknown_value_against_every_value(under):
    session = under(once="at_most(close(id=$id), times=1)", closed="G(open(id=$id) -> F close(id=$id))")
    call(session, "close", id=UNKNOWN)
    assert not session.check("open", {"id": 1}).allowed


@pytest.mark.parametrize("more", [{}, {"since": "banned"}], ids=["counter", "ledger"])
@pytest.mark.parametrize("times", [0, 1])
def test_look_ahead_does_not_use_up_a_limit_on_identical_calls_unless_it_is_none(under, times, more):
    loop = {"at_most": {"call": "close", "identical": True, "times": times, **more}}
    session = under(loop=loop, closed="G(open -> F(close & X F close))", banned="G !banned")
    assert session.check("open").allowed == bool(times)


@LIMITS
def test_a_command_in_a_loop_could_pass_any_limit(under, more):
    session = under(few={"at_most": {"call": "git_push", "times": 9, **more}})
    assert not session.check("Bash", {"command": "while true; do git push; done"}).allowed


def test_a_command_in_a_loop_is_free_to_reach_a_count(under):
    session = under(twice="called_n(git_push, >= 2)")
    assert session.check("Bash", {"command": "while true; do git push; done"}).allowed


def test_a_limit_keeps_its_values_apart_beside_a_variable_that_it_does_not_bind(under):
    session = under(either="at_most(pay(to=$to), times=1) | G !ship(item=$item)")
    call(session, "ship", item=1)
    assert payments(session, "ann", "bob", "ann") == [True, True, False]
