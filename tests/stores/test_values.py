"""Remembered values and context: in every store and scope, in snapshots, and through edits."""

import json
from decimal import Decimal

import pytest

from agentltl_guard import Guard, Policy, SessionError
from tests.support import Clock, broken, call

ORDER = {"from": "get_order", "key": "result.id", "forget": "change"}
REFUNDED = {"from": "refund", "key": "args.id", "sum": "args.amount"}
FITS = "order[args.id].user == context.user and refunded[args.id] + args.amount <= order[args.id].total"


def shop(scope="session", that=FITS, order=ORDER, refunded=REFUNDED):
    return Policy.from_dict(
        {
            "context": ["user"],
            "remember": {
                "order": order,
                "refunded": refunded,
                "said": {"from": {"state": "user"}, "text": "data.text"},
            },
            "rules": [
                {"id": "fits", "require": {"tool": "refund", "that": that}, "scope": scope},
                {"id": "named", "require": {"tool": "mail", "that": "args.to in said"}, "scope": scope},
            ],
        }
    )


def begin_shopping(session):
    session.observe("user", {"text": "Mail bob@x.org."})
    call(session, "get_order", {"id": 1, "user": "ann", "total": Decimal("0.3"), "card": "4111-secret"})
    assert call(session, "refund", id=1, amount=0.1).allowed


def assert_it_goes_on(session):
    assert [session.check("refund", {"id": 1, "amount": amount}).allowed for amount in (0.2, 0.21)] == [True, False]
    assert [session.check("mail", {"to": to}).allowed for to in ("bob@x.org", "eve@x.org")] == [True, False]


@pytest.fixture
def under(store):
    return lambda rules, id="a", user="ann": Guard(rules, store=store, clock=Clock()).session(
        id, context={"user": user}
    )


@pytest.mark.parametrize("scope, id", [("session", "a"), ("project", "b"), ("project", None)])
def test_another_worker_knows_what_was_remembered(under, scope, id):
    begin_shopping(under(shop(scope)))
    assert_it_goes_on(under(shop(scope), id))
    assert broken(under(shop(scope), "other", user="eve").check("refund", {"id": 1, "amount": 0.1})) == ["fits"]


def test_the_context_is_stored_with_the_session(under, store):
    begin_shopping(under(shop()))
    assert_it_goes_on(Guard(shop(), store=store).session("a"))
    with pytest.raises(SessionError, match="context"):
        under(shop(), user="eve").begin("ls")


def test_a_snapshot_holds_them_and_only_the_fields_that_rules_read(under):
    session = under(shop())
    begin_shopping(session)
    text = json.dumps(session.snapshot())
    assert "4111" not in text
    assert_it_goes_on(Guard(shop()).restore(json.loads(text)))


@pytest.mark.parametrize("scope", ["session", "project"])
def test_a_held_call_is_released_or_claimed_by_another_worker(under, scope):
    begin_shopping(under(shop(scope)))
    first, second, third = under(shop(scope)).begin_turn([("refund", {"id": 1, "amount": 0.1})] * 3)
    assert (first.allowed, second.allowed, third.allowed) == (True, True, False)
    under(shop(scope)).release(first)
    claimed = under(shop(scope)).claim(second, {"id": 1, "amount": 0.2})
    assert claimed.allowed
    under(shop(scope)).end(claimed)
    assert not under(shop(scope)).check("refund", {"id": 1, "amount": 0.01}).allowed


def test_editing_a_condition_keeps_what_was_remembered(under):
    begin_shopping(under(shop()))
    assert_it_goes_on(under(shop(that=f"args.amount > 0 and {FITS}")))


@pytest.mark.parametrize("scope", ["session", "project"])
def test_a_total_keeps_its_sum_when_a_tool_is_added(under, scope):
    begin_shopping(under(shop(scope)))
    session = under(shop(scope, refunded={**REFUNDED, "from": ["credit", "refund"]}))
    assert_it_goes_on(session)
    call(session, "credit", id=1, amount=0.2)
    assert not session.check("refund", {"id": 1, "amount": 0.01}).allowed


@pytest.mark.parametrize("edited", [shop(refunded={**REFUNDED, "sum": "abs(args.amount)"}), shop("project")])
def test_any_other_edit_of_a_total_needs_a_person(under, edited):
    begin_shopping(under(shop()))
    session = under(edited)
    call(session, "get_order", {"id": 1, "user": "ann", "total": 1})
    assert "was edited" in session.check("refund", {"id": 1, "amount": 1}).message
    session.restart_rule("fits")
    assert session.check("refund", {"id": 1, "amount": 1}).allowed


@pytest.mark.parametrize("missed, can_be_looked_up_again", [("change", True), ("refund", False)])
def test_what_a_worker_without_the_entry_did_counts_against_the_call(under, store, missed, can_be_looked_up_again):
    session = under(shop())
    begin_shopping(session)
    old = Guard([], store=store).session("a")
    call(old, "unrelated")
    assert_it_goes_on(session)
    call(old, missed, id=1, amount=0.2)
    assert not session.begin("refund", {"id": 1, "amount": 0.2}).allowed
    call(session, "get_order", {"id": 1, "user": "ann", "total": 0.3})
    assert session.begin("refund", {"id": 1, "amount": 0.2}).allowed == can_be_looked_up_again


def with_threshold(threshold, rule, is_own, remember=None):
    lets = {"let": {"threshold": threshold, "is_big": "args.n > threshold"}}
    rules = [{"id": "rule", **rule, **(lets if is_own else {})}]
    return Policy.from_dict({"rules": rules, "remember": remember or {}, **({} if is_own else lets)})


@pytest.mark.parametrize("is_own", [False, True])
def test_an_edited_let_keeps_only_the_state_that_still_means_the_same(store, is_own):
    def session(rule, id, threshold):
        return Guard(with_threshold(threshold, rule, is_own), store=store).session(id)

    big_deposit_first = {"before": {"first": {"tool": "deposit", "that": "is_big"}, "then": "borrow"}}
    call(session(big_deposit_first, "a", "10"), "deposit", n=50)
    assert broken(session(big_deposit_first, "a", "100").check("borrow")) == ["rule"]

    login_for_big_loans = {"before": {"first": "login", "then": {"tool": "borrow", "that": "is_big"}}}
    call(session(login_for_big_loans, "b", "10"), "login")
    assert session(login_for_big_loans, "b", "100").check("borrow", {"n": 500}).allowed

    two_big_loans = {"at_most": {"call": {"tool": "borrow", "that": "is_big"}, "times": 2}}
    call(session(two_big_loans, "c", "10"), "borrow", n=50)
    assert not session(two_big_loans, "c", "1").check("borrow", {"n": 5}).allowed


def test_a_total_whose_source_reads_an_edited_let_waits_for_a_person(store):
    def session(threshold):
        remember = {"loans": {"from": {"tool": "borrow", "that": "is_big"}, "count": True}}
        rule = {"require": {"tool": "borrow", "that": "loans < 2"}}
        return Guard(with_threshold(threshold, rule, False, remember), store=store).session("a")

    call(session("10"), "borrow", n=50)
    assert not session("1").check("borrow", {"n": 5}).allowed
