"""What `remember` keeps, and the checks that read it, in the corners that random runs seldom reach."""

import json

import pytest

from agentltl_guard import Guard, Policy
from agentltl_guard.automata import cells
from agentltl_guard.automata.remembered import texts
from agentltl_guard.unknown import Unknown
from tests.support import Clock, call


def guard_of(remember, *rules, clock=None, **policy):
    entries = [{"id": f"r{number}", **rule} for number, rule in enumerate(rules)]
    return Guard(Policy.from_dict({"remember": remember, "rules": entries, **policy}), clock=clock or Clock())


class Asking:
    """A session in which the tools `yes` and `no` demand a condition and its opposite."""

    def __init__(self, condition, **remember):
        self.clock = Clock()
        rules = {"require": {"tool": "yes", "that": condition}}, {"never": {"tool": "no", "that": condition}}
        self.session = guard_of(remember, *rules, clock=self.clock).session()

    def verdict(self, **arguments):
        allowed = [self.session.check(tool, arguments).allowed for tool in ("yes", "no")]
        return {(True, False): True, (False, True): False, (False, False): None}[tuple(allowed)]


@pytest.fixture(autouse=True)
def sweep_often(monkeypatch):
    monkeypatch.setattr(cells, "_LEAST_SWEEP", -100_000)


def test_only_the_fields_that_rules_read_are_kept_also_while_a_call_is_held():
    asking = Asking("order[args.id].total > 5", order={"from": "get", "key": "args.id"})
    asking.session.begin("other", hold=True)
    call(asking.session, "get", json.dumps({"total": 9, "card": "4111"}), id=1, token="hunter2")
    assert asking.verdict(id=1) is True
    assert not any(secret in str(asking.session.snapshot()) for secret in ("4111", "hunter2"))


def test_a_result_that_is_changed_afterwards_changes_no_record():
    asking = Asking("len(order.items) == 1", order={"from": "get"})
    call(asking.session, "get", result := {"items": ["a"]})
    result["items"].append("b")
    assert asking.verdict() is True


def test_a_record_whose_key_cannot_be_read_may_replace_any_and_one_without_a_key_replaces_none():
    asking = Asking("order[args.id].ok", order={"from": "get", "key": "result.id"})
    call(asking.session, "get", {"id": 1, "ok": True})
    call(asking.session, "get", "no such order")
    assert asking.verdict(id=1) is True
    call(asking.session, "get", {"id": Unknown(), "ok": True})
    assert asking.verdict(id=1) is None


def test_forgetting_without_a_key_drops_all_records():
    asking = Asking("args.id in order", order={"from": "get", "key": "result.id", "forget": "modify"})
    for id in (1, 2):
        call(asking.session, "get", {"id": id})
    call(asking.session, "modify", id=1)
    call(asking.session, "get", {"id": 2})
    assert [asking.verdict(id=id) for id in (1, 2)] == [False, True]


def test_an_entry_reads_another_as_it_stood_before_the_event():
    remember = {"latest": {"from": "get"}, "previous": {"from": "get", "value": "latest"}}
    asking = Asking("previous.n == args.n", **remember)
    for n in (1, 2, 3):
        call(asking.session, "get", {"n": n})
    assert asking.verdict(n=2) is True


def test_the_parts_of_a_total_expire_one_by_one():
    source = {"from": {"tool": "pay", "succeeded": True}, "sum": "args.amount", "within": 10}
    asking = Asking("paid == args.total", paid=source)
    for amount, error in [(0.1, None), (5, "declined"), (0.2, None)]:
        call(asking.session, "pay", error=error, amount=amount)
        asking.clock.now += 4
    assert asking.verdict(total=0.2) is True
    asking.clock.now += 7
    call(asking.session, "pay", amount=1)
    assert asking.verdict(total=1) is True


def test_an_amount_for_an_unknown_key_may_be_in_any_total():
    asking = Asking("paid[args.to] <= args.most", paid={"from": "pay", "key": "args.to", "sum": "args.amount"})
    call(asking.session, "pay", to="a", amount=1)
    call(asking.session, "pay", to=Unknown(), amount=10)
    assert [asking.verdict(to="a", most=most) for most in (0, 5, 11)] == [False, None, True]


def test_an_unknown_amount_leaves_a_total_unknown_until_its_call_fails():
    asking = Asking("paid < 100", paid={"from": {"tool": "pay", "succeeded": True}, "sum": "args.amount"})
    running = asking.session.begin("pay", {"amount": "lots"})
    assert asking.verdict() is None
    asking.session.end(running, error="not a number")
    assert asking.verdict() is True


def test_a_total_over_results_survives_a_reported_failure_but_not_an_unknown_outcome():
    asking = Asking("paid == 3", paid={"from": "pay", "sum": "result.amount"})
    call(asking.session, "pay", {"amount": 3})
    call(asking.session, "pay", {"error": "declined"})
    assert asking.verdict() is True
    asking.session.settle(asking.session.begin("pay"))
    assert asking.verdict() is None


def test_forgetting_a_total_starts_it_again_for_that_key():
    asking = Asking(
        "tries[args.user] == 0", tries={"from": "try", "key": "args.user", "count": True, "forget": "reset"}
    )
    for user in "ab":
        call(asking.session, "try", user=user)
    call(asking.session, "reset", user="a")
    assert [asking.verdict(user=user) for user in "ab"] == [True, False]


@pytest.mark.parametrize("count", [3, 200])
def test_texts_are_found_before_and_after_they_are_indexed(count):
    asking = Asking("args.x in pages", pages={"from": "fetch", "text": "result"})
    for number in range(count):
        call(
            asking.session,
            "fetch",
            {"title": "Our address", "body": f"Mail User{number}@x.com at {number} High Street!"},
        )
    found = ["user0@x.com", f"USER{count - 1}@x.com", "1 high street", "our address"]
    missing = ["ser0@x.com", "user0@x.co", "1 street", "address mail", "?"]
    assert [asking.verdict(x=needle) for needle in found + missing] == [True] * len(found) + [False] * len(missing)


def test_texts_expire_and_their_cells_go():
    asking = Asking("args.x in pages", pages={"from": "fetch", "text": "result", "within": 50})
    for number in range(400):
        asking.clock.now += 1
        call(asking.session, "fetch", f"page word{number}")
    assert [asking.verdict(x=f"word{number}") for number in (348, 349, 399)] == [False, True, True]
    assert asking.session.snapshot()["size"] < 200


def test_past_the_limit_on_text_only_what_is_found_is_known(monkeypatch):
    monkeypatch.setattr(texts, "MAX_REMEMBERED_TEXT", 20)
    asking = Asking("args.x in pages", pages={"from": "fetch", "text": "result"})
    call(asking.session, "fetch", "short")
    call(asking.session, "fetch", "far too long to be kept")
    assert [asking.verdict(x=needle) for needle in ("short", "kept", "other")] == [True, None, None]


def test_the_text_of_a_result_that_reports_a_failure_restricts_and_does_not_permit():
    asking = Asking("args.x in pages", pages={"from": "fetch", "text": "result"})
    call(asking.session, "fetch", {"error": "write to eve@x.com"})
    assert [asking.verdict(x=needle) for needle in ("eve@x.com", "ann@x.com")] == [None, False]


def test_an_ending_goes_by_the_check_that_was_made_when_its_call_began():
    rule = {"before": [{"tool": "review", "that": "args.by in staff"}, "merge"]}
    session = guard_of({"staff": {"from": "hire", "key": "args.name"}}, rule).session()
    review = session.begin("review", {"by": "ann"})
    call(session, "hire", name="ann")
    session.end(review)
    assert not session.check("merge").allowed
    call(session, "review", by="ann")
    assert session.check("merge").allowed


def test_another_session_replays_an_event_in_the_context_where_it_happened():
    remember = {"done": {"from": "work", "key": "context.user"}}
    rule = {"require": {"tool": "rest", "that": "context.user in done"}, "scope": "project"}
    guard = guard_of(remember, rule, context=["user"])
    ann, bob = (guard.session(name, context={"user": name}) for name in ("ann", "bob"))
    held = bob.begin("other", hold=True)
    call(ann, "work")
    bob.release(held)
    assert [session.check("rest").allowed for session in (ann, bob)] == [True, False]


def test_a_loop_in_a_shell_line_can_take_a_total_anywhere():
    rule = {"require": {"tool": "git_push", "that": "pushes < 5"}}
    session = guard_of({"pushes": {"from": "git_push", "count": True}}, rule).session()
    assert session.check("Bash", {"command": "git push; git push"}).allowed
    assert not session.check("Bash", {"command": "while true; do git push; done"}).allowed


def test_identical_calls_are_counted_until_a_reset_and_within_a_window():
    clock = Clock()
    limit = {"call": {"tool": "*", "succeeded": True}, "identical": True, "times": 1, "since": "edit", "within": 10}
    session = guard_of({}, {"at_most": limit}, clock=clock).session()
    call(session, "test", error="flaky", name="a")
    assert [call(session, "test", name=name).allowed for name in "aba"] == [True, True, False]
    call(session, "edit")
    assert [call(session, "test", name="a").allowed for _ in range(2)] == [True, False]
    clock.now += 11
    assert call(session, "test", name="a").allowed


def test_a_number_too_long_to_store_is_remembered_as_unknown(tmp_path):
    rules = [{"id": "r", "require": {"tool": "pay", "that": "order.total > 0"}}]
    remembering = Policy.from_dict({"remember": {"order": {"from": "get"}}, "rules": rules})
    session = Guard(remembering, store=f"sqlite:///{tmp_path}/guard.db").session("s")
    for total, is_known in ((5, True), (10**5000, False)):
        session.end(session.begin("get"), {"total": total})
        assert session.check("pay").allowed == is_known
