"""Records, totals and texts: their keys, their several sources, and what is forgotten or has expired."""

import pytest

from agentltl_guard.automata.remembered import texts
from agentltl_guard.unknown import Unknown
from tests.automata.test_remembered import Asking, guard_of
from tests.generators import session_with_past
from tests.properties.playing import keep_house_often
from tests.support import call

PAID = {"tool": "pay", "succeeded": True}
KINDS = pytest.mark.parametrize("kind", [{}, {"count": True}, {"text": "result"}], ids=["records", "totals", "texts"])


@pytest.fixture(autouse=True, params=[False, True], ids=["unswept", "swept"])
def housekeeping(request, monkeypatch):
    if request.param:
        keep_house_often(monkeypatch)


def verdicts(asking, name, values):
    return [asking.verdict(**{name: value}) for value in values]


@KINDS
def test_a_key_is_there_until_it_is_forgotten_or_has_expired(kind):
    asking = Asking("args.id in seen", seen={"from": "get", "key": "args.id", "forget": "drop", "within": 10, **kind})
    for id in "abc":
        call(asking.session, "get", "found", id=id)
        asking.clock.now += 2
    call(asking.session, "drop", id="b")
    asking.clock.now += 4
    assert verdicts(asking, "id", "abcd") == [True, False, True, False]
    asking.clock.now += 1
    call(asking.session, "get", "found", id="d")
    assert verdicts(asking, "id", "abcd") == [False, False, True, True]


@KINDS
def test_forgetting_all_keys_spares_what_comes_after(kind):
    asking = Asking("len(seen.keys()) == args.n", seen={"from": "get", "key": "args.id", "forget": "drop", **kind})
    for _ in range(2):
        for id in "ab":
            call(asking.session, "get", "found", id=id)
        assert asking.verdict(n=2) is True
        call(asking.session, "drop")
        assert asking.verdict(n=0) is True


@KINDS
def test_each_source_has_its_own_lifetime_and_any_of_them_can_forget_a_key(kind):
    sources = [{"from": "get", "within": 10, "forget": "drop"}, {"from": "make"}]
    asking = Asking("args.id in seen", seen=[{"key": "args.id", **source, **kind} for source in sources])
    for tool, id in [("get", "a"), ("make", "b"), ("make", "c"), ("drop", "c")]:
        call(asking.session, tool, "found", id=id)
    asking.clock.now += 11
    assert verdicts(asking, "id", "abc") == [False, True, False]


@pytest.mark.parametrize(("kind", "stays"), [({}, False), ({"count": True}, True), ({"text": "result"}, True)])
def test_a_call_that_only_may_forget_drops_records_and_nothing_that_counts(kind, stays):
    forget = {"tool": "drop", "with": {"hard": True}}
    asking = Asking("args.id in seen", seen={"from": "get", "key": "args.id", "forget": forget, **kind})
    call(asking.session, "get", "found", id="a")
    call(asking.session, "drop", id="a", hard=Unknown())
    assert asking.verdict(id="a") is stays


@pytest.mark.parametrize(("kind", "verdict"), [({}, False), ({"count": True}, None), ({"text": "result"}, None)])
def test_what_came_under_an_unknown_key_may_be_under_any_unless_it_is_a_record(kind, verdict):
    asking = Asking("args.id in seen", seen={"from": "get", "key": "args.id", **kind})
    call(asking.session, "get", "found", id=Unknown())
    assert asking.verdict(id="a") is verdict


@pytest.mark.parametrize(("kind", "stays"), [({}, False), ({"count": True}, True), ({"text": "result"}, True)])
def test_of_a_past_of_unknown_age_only_records_count_as_expired(kind, stays):
    remember = {"seen": {"from": "get", "key": "args.id", "within": 10, **kind}}
    guard = guard_of(remember, {"require": {"tool": "use", "that": "'a' in seen"}})
    assert session_with_past(guard, "get", id="a").check("use").allowed == stays


@pytest.mark.parametrize("write", [{"id": "a"}, {}], ids=["its key", "all keys"])
@pytest.mark.parametrize("write_begins_first", [False, True])
def test_a_look_up_that_overlapped_a_write_is_not_recorded_and_the_next_one_is(write, write_begins_first):
    asking = Asking("args.id in order", order={"from": "get", "key": "args.id", "forget": "modify"})
    session = asking.session
    if write_begins_first:
        writing = session.begin("modify", write)
    look_ups = [session.begin("get", {"id": id}) for id in "ab"]
    session.end(writing if write_begins_first else session.begin("modify", write))
    for look_up in look_ups:
        session.end(look_up, "found")
    assert verdicts(asking, "id", "ab") == [False, bool(write)]
    call(session, "get", "found", id="a")
    assert asking.verdict(id="a") is True


@pytest.mark.parametrize("kind", [{"sum": "result"}, {"text": "result"}])
def test_an_amount_or_a_text_that_comes_after_a_forgetting_is_kept_whatever_overlapped(kind):
    asking = Asking("args.id in seen", seen={"from": "get", "key": "args.id", "forget": "drop", **kind})
    look_up = asking.session.begin("get", {"id": "a"})
    call(asking.session, "drop", id="a")
    assert asking.verdict(id="a") is False
    asking.session.end(look_up, 7)
    assert asking.verdict(id="a") is True


def test_a_state_that_forgets_is_over_at_once():
    asking = Asking("known(order.id)", order={"from": "get", "forget": {"state": "user"}})
    call(asking.session, "get", {"id": 1})
    asking.session.observe("user", {"text": "I have changed it."})
    assert asking.verdict() is False
    call(asking.session, "get", {"id": 1})
    assert asking.verdict() is True


def test_a_call_that_only_may_have_been_a_look_up_leaves_no_record():
    asking = Asking("known(order.id)", order={"from": {"tool": "get", "with": {"fresh": True}}})
    call(asking.session, "get", {"id": 1}, fresh=Unknown())
    assert asking.verdict() is False


@pytest.mark.parametrize("kind", [{"value": "data.n"}, {"sum": "data.n"}])
def test_a_state_is_remembered_as_it_comes(kind):
    asking = Asking("said == 3", said={"from": {"state": "told"}, **kind})
    asking.session.observe("told", {"n": 3})
    assert asking.verdict() is True


@pytest.mark.parametrize(("source", "after_failure"), [("pay", None), (PAID, False)])
def test_a_running_call_makes_a_total_a_range_which_only_a_sure_ending_closes(source, after_failure):
    asking = Asking("args.to in paid and paid[args.to] >= 3", paid={"from": source, "key": "args.to", "sum": "args.n"})
    good, bad, lost = (asking.session.begin("pay", {"to": to, "n": 3}) for to in "abc")
    assert verdicts(asking, "to", "abcd") == [None, None, None, False]
    asking.session.end(good)
    asking.session.end(bad, error="declined")
    asking.session.settle(lost)
    assert verdicts(asking, "to", "abcd") == [True, after_failure, None, False]


def test_a_source_that_takes_away_widens_a_total_downwards_while_it_runs():
    asking = Asking("left >= args.n", left=[{"from": "earn", "sum": "args.n"}, {"from": "pay", "sum": "-args.n"}])
    call(asking.session, "earn", n=5)
    asking.session.begin("pay", {"n": 2})
    assert verdicts(asking, "n", [3, 5, 6]) == [True, None, False]


def test_each_element_of_a_call_is_reserved_and_settled():
    source = {"from": PAID, "each": "args.parts", "key": "item.to", "sum": "item.n"}
    asking = Asking("paid['a'] + paid['b'] == args.n", paid=source)
    parts = [{"to": "a", "n": 1}, {"to": "b", "n": 2}]
    call(asking.session, "pay", parts=parts)
    call(asking.session, "pay", error="declined", parts=parts)
    assert asking.verdict(n=3) is True


@pytest.mark.parametrize("error", [None, "declined"])
@pytest.mark.parametrize("gone", ["expired", "forgotten", "all forgotten"])
@pytest.mark.parametrize("since", [0, 1])
def test_a_call_whose_part_has_gone_changes_no_total_when_it_ends(gone, error, since):
    source = {"from": PAID, "key": "args.to", "sum": "args.n", "forget": "reset", "within": 10}
    asking = Asking("paid['a'] == args.n", paid=source)
    slow = asking.session.begin("pay", {"to": "a", "n": 5})
    if gone == "expired":
        asking.clock.now += 11
    else:
        call(asking.session, "reset", **({"to": "a"} if gone == "forgotten" else {}))
    if since:
        call(asking.session, "pay", to="a", n=since)
    asking.session.end(slow, error=error)
    assert asking.verdict(n=since) is True


def test_a_call_settles_the_parts_that_remain_when_another_was_forgotten():
    sources = [{"from": PAID, "key": f"args.{name}", "count": True, "forget": "reset"} for name in ("to", "cc")]
    asking = Asking("paid['b'] == 1", paid=sources)
    both = asking.session.begin("pay", {"to": "a", "cc": "b"})
    call(asking.session, "reset", to="a", cc="a")
    asking.session.end(both)
    assert asking.verdict() is True


def test_a_part_stays_expired_after_an_allowed_call_has_read_the_total():
    asking = Asking("paid == 0", paid={"from": "pay", "count": True, "within": 10})
    call(asking.session, "pay")
    asking.clock.now += 11
    assert [call(asking.session, "yes").allowed for _ in range(2)] == [True, True]


def test_an_amount_from_a_result_without_a_known_key_may_be_in_any_total():
    asking = Asking("paid['a'] >= 3", paid={"from": "pay", "key": "result.to", "sum": "result.amount"})
    call(asking.session, "pay", {"to": Unknown(), "amount": 3})
    assert asking.verdict() is None


def test_an_amount_from_a_result_that_reports_a_failure_may_count():
    asking = Asking("paid >= args.n", paid={"from": "pay", "sum": "result.amount"})
    call(asking.session, "pay", {"error": "timeout", "amount": 3})
    assert verdicts(asking, "n", [0, 3, 4]) == [True, None, False]


def test_a_text_under_an_unknown_key_may_be_under_any_key_that_has_texts():
    asking = Asking("args.x in pages['a']", pages={"from": "fetch", "key": "args.site", "text": "result"})
    assert asking.verdict(x="own") is None
    for site, text in [("a", "own"), ("b", "other"), (Unknown(), "stray")]:
        call(asking.session, "fetch", text, site=site)
    assert verdicts(asking, "x", ["own", "other", "stray"]) == [True, False, None]


def test_a_sure_text_is_found_behind_one_that_only_may_count():
    asking = Asking("args.x in pages", pages={"from": "fetch", "text": "result"})
    call(asking.session, "fetch", "word")
    call(asking.session, "fetch", {"error": "word"})
    assert asking.verdict(x="word") is True


def test_a_text_is_found_behind_many_with_the_same_words_and_if_it_has_no_word():
    asking = Asking("args.x in pages", pages={"from": "fetch", "text": "result"})
    for text in ["red fox ?!", *["fox red"] * 70]:
        call(asking.session, "fetch", text)
    assert verdicts(asking, "x", ["red fox", "?!", "!?"]) == [True, True, False]


def test_the_room_for_texts_comes_back_as_they_expire_and_so_does_certainty(monkeypatch):
    monkeypatch.setattr(texts, "MAX_REMEMBERED_TEXT", 8)
    asking = Asking("args.x in pages", pages={"from": "fetch", "text": "result", "within": 10})
    for text in ("abcd", "efgh", "x"):
        call(asking.session, "fetch", text)
        asking.clock.now += 1
    assert verdicts(asking, "x", ["abcd", "efgh", "x"]) == [True, True, None]
    asking.clock.now += 9
    call(asking.session, "other")
    assert asking.verdict(x="x") is None
    asking.clock.now += 1
    call(asking.session, "fetch", "ijklmnop")
    assert verdicts(asking, "x", ["ijklmnop", "x"]) == [True, False]


def test_a_text_that_cannot_be_read_may_be_anything_and_an_empty_result_is_nothing():
    asking = Asking("args.id in pages", pages={"from": "fetch", "key": "args.id", "text": "result"})
    call(asking.session, "fetch", [], id="a")
    assert asking.verdict(id="a") is False
    asking = Asking("args.x in pages", pages={"from": "fetch", "text": "result"})
    call(asking.session, "fetch", Unknown())
    assert asking.verdict(x="word") is None and asking.session.check("other").allowed


def test_a_command_in_a_loop_may_read_a_total_that_it_does_not_feed():
    guard = guard_of(
        {"tags": {"from": "git_tag", "count": True}}, {"require": {"tool": "git_push", "that": "tags < 5"}}
    )
    assert guard.session().check("Bash", {"command": "while true; do git push; done"}).allowed


@pytest.mark.parametrize("amounts", [(1, 10**30, 0.1), (0.1, 10**30, 1)])
def test_a_total_is_exact_for_numbers_with_many_digits(amounts):
    asking = Asking(f"paid - {10**30} == args.n", paid={"from": "pay", "sum": "args.n", "within": 10})
    for amount in amounts:
        call(asking.session, "pay", n=amount)
        asking.clock.now += 4
    assert asking.verdict(n=amounts[-1]) is True
