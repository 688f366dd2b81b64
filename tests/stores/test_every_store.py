"""One suite for memory, SQLite and Redis. With a store, each `rejoin()` is a new guard, as in a new process."""

import json
import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from agentltl_guard import Guard, SessionError, StoreError
from tests.generators import policy_of, random_kind, random_rule, random_run
from tests.support import Clock, broken, call, policy


@pytest.fixture(params=["memory", "sqlite", "redis"])
def guards(request, tmp_path):
    url = {"memory": None, "sqlite": f"sqlite:///{tmp_path / 'guard.db'}"}.get(request.param, "redis")
    url = request.getfixturevalue("redis_server").emptied() if url == "redis" else url

    def guards_for(rules, **options):
        first = Guard(rules, store=url, **options)
        return lambda: first if url is None else Guard(rules, store=url, **options)

    return guards_for


TWICE = {"at_most": {"call": "deploy", "times": 2}}


def test_rejoining_never_resets_a_limit(guards):
    rejoin = guards(policy(twice=TWICE))
    assert [call(rejoin().session("a"), "deploy").allowed for _ in range(3)] == [True, True, False]
    assert call(rejoin().session("b"), "deploy").allowed


def test_a_limit_holds_under_parallel_calls(guards):
    rejoin = guards(policy(twice=TWICE))
    sessions = [rejoin().session("a") for _ in range(8)] * 8
    with ThreadPoolExecutor(64) as pool:
        assert sum(pool.map(lambda session: call(session, "deploy").allowed, sessions)) == 2


def test_a_call_can_end_where_it_did_not_begin(guards):
    rejoin = guards(policy(order={"before": ["fetch", "process"]}))
    other = rejoin().session("a")
    assert not other.begin("process").allowed
    decision = rejoin().session("a").begin("fetch")
    other.end(decision)
    assert rejoin().session("a").check("process").allowed
    with pytest.raises(SessionError, match="already ended"):
        rejoin().session("a").end(decision)


def test_a_finished_session_stays_finished_until_it_is_forgotten(guards):
    rejoin = guards(policy(twice=TWICE))
    assert rejoin().session("a").finish().allowed
    assert "finished" in rejoin().session("a").begin("deploy").message
    rejoin().forget("a")
    assert rejoin().session("a").begin("deploy").allowed


def test_stops_warnings_approvals_and_notes_are_kept(guards):
    modes = {mode: {"never": mode, "mode": mode} for mode in ("stop", "warn", "ask")}
    rejoin = guards(policy(**modes))

    def session():
        return rejoin().session("a")

    assert [call(session(), "warn").action for _ in range(3)] == ["warn", "allow", "warn"]
    session().approve(session().begin("ask"))
    assert [call(session(), "ask").action for _ in range(2)] == ["allow", "ask"]
    assert [call(session(), tool).action for tool in ("stop", "ls")] == ["stop", "stop"]
    session().note("sent", [1, {"a": None}])
    session().resume()
    assert call(session(), "ls").allowed
    assert session().note("sent") == [1, {"a": None}]


def test_an_abandoned_call_stays_counted_and_is_settled_by_hand_or_by_lease(guards):
    rules = policy(once={"at_most": {"call": "backup", "times": 1}}, apart={"exclusive": ["backup", "migrate"]},
                   order={"before": ["backup", "drop"]})  # fmt: skip
    clock = Clock()
    rejoin = guards(rules, clock=clock, lease="10m")
    for id in "ab":
        rejoin().session(id).begin("backup")
        assert broken(rejoin().session(id).begin("migrate")) == ["apart"]
    by_hand = rejoin().session("a")
    by_hand.settle(*by_hand.running())
    for id in "ab":
        session = rejoin().session(id)
        assert [broken(call(session, tool)) for tool in ("migrate", "backup", "drop")] == [[], ["once"], ["order"]]
        assert session.finish().allowed
        clock.now += 601


def test_a_project_rule_reads_all_its_sessions_and_a_call_is_all_or_nothing(guards):
    budget = {"at_most": {"call": "pay", "sum": "amount", "total": 10}, "scope": "project"}
    rejoin = guards(policy(budget=budget, once={"at_most": {"call": "pay", "times": 1}}))

    def pay(id, amount, project="acme"):
        return broken(call(rejoin().session(id, project=project), "pay", amount=amount))

    assert pay("a", 6) == []
    assert pay("a", 4) == ["once"]
    assert pay("b", 5) == ["budget"]
    assert pay("b", 4) == []
    assert pay(None, 1) == ["budget"]
    assert pay("c", 10, "other") == []
    with pytest.raises(SessionError, match="belongs to the project 'acme'"):
        pay("a", 1, "other")
    rejoin().forget("a")
    assert pay("a", 1) == ["budget"]


def test_a_lease_settles_the_project_call_of_a_session_that_is_gone(guards):
    clock = Clock()
    rejoin = guards(policy(apart={"exclusive": ["backup", "migrate"], "scope": "project"}), clock=clock, lease=60)
    rejoin().session("gone").begin("backup")
    assert not rejoin().session("b").begin("migrate").allowed
    clock.now += 61
    assert rejoin().session("b").begin("migrate").allowed


def test_a_lease_spares_the_fresh_call_of_a_worker_without_one(store):
    rules = policy(apart={"exclusive": ["backup", "migrate"]})
    Guard(rules, store=store).session("a").begin("backup")
    assert not Guard(rules, store=store, lease="1h").session("a").begin("migrate").allowed


def test_a_held_call_is_handed_back(guards):
    rejoin = guards(policy(twice=TWICE))
    first, second, third = rejoin().session("a").begin_turn([("deploy", {})] * 3)
    assert (first.allowed, second.allowed, third.allowed) == (True, True, False)
    rejoin().session("a").release(first)
    assert rejoin().session("a").claim(second, {}).allowed
    assert [rejoin().session("a").begin("deploy").allowed for _ in range(2)] == [True, False]


def test_a_snapshot_is_json_and_never_rolls_a_live_session_back(guards):
    rejoin = guards(policy(twice=TWICE))
    call(rejoin().session("a"), "deploy")
    saved = json.loads(json.dumps(rejoin().session("a").snapshot()))
    assert [call(rejoin().restore(saved, "b"), "deploy").allowed for _ in range(2)] == [True, False]
    for change, cause in [
        ({"agentltl_guard": 3}, "Upgrade"),
        ({"cells": {}}, "incomplete"),
        ({"cells": 1}, "not what"),
    ]:
        with pytest.raises(StoreError, match=cause):
            rejoin().restore(saved | change)


def test_odd_ids_and_values_stay_apart(guards):
    rejoin = guards(policy(each={"at_most": {"call": {"tool": "t", "with": {"v": "$v"}}, "times": 1}}))
    odd = ["", "a", "A", "a\0", "\ud800", "é", '"', "\\", "*", "a/b", "x" * 5000]
    for expected in (True, False):
        assert {call(rejoin().session("one"), "t", v=value).allowed for value in odd} == {expected}
        assert {call(rejoin().session(f"id{value}"), "t").allowed for value in odd} == {expected}


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:Look-ahead")
@pytest.mark.parametrize("cells_per_page", [1, 16])
def test_a_stored_session_decides_as_one_in_memory(store, cells_per_page, monkeypatch):
    monkeypatch.setattr("agentltl_guard.stores.pages.CELLS_PER_PAGE", cells_per_page)
    monkeypatch.setattr("agentltl_guard.automata.cells._LEAST_SWEEP", -1000)
    refusals = 0
    for seed in range(60):
        rng, clock = random.Random(seed), Clock()
        rules = policy_of(random_kind(rng), random_rule(rng, ("x",), quantifies=True, compares=seed % 4 == 0))
        if rules is None:
            continue
        memory, begun = Guard(rules, clock=clock).session(), {}
        workers = [Guard(rules, store=store, clock=clock).session(f"s{seed}") for _ in range(2)]
        for event in random_run(rng, 20):
            clock.now, pair, hold = event.time, (memory, rng.choice(workers)), rng.random() < 0.3
            if event.kind == "call":
                decisions = begun[event.call] = [each.begin(event.name, event.data, hold=hold) for each in pair]
            elif event.kind == "state":
                decisions = [each.observe(event.name, event.data) for each in pair]
            elif begun[event.call][0].allowed:
                endings = zip(pair, begun[event.call], strict=True)
                decisions = [each.end(decision, event.result, not event.ok) for each, decision in endings]
            assert len({(each.action, *broken(each)) for each in decisions}) == 1, (seed, event)
            refusals += not decisions[0].allowed
        assert broken(memory.finish("failed")) == broken(workers[0].finish("failed")), seed
    assert refusals > 50
