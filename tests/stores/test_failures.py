"""Processes that race and die, and stores that are down, full, corrupt or too new."""

import asyncio
import os
import random
import sqlite3
import stat
import subprocess
import sys
import threading

import pytest

from agentltl_guard import Guard, StoreError
from agentltl_guard.stores.sqlite import SQLite
from benchmarks.servers import RedisServer
from tests.support import call, policy

ONCE = policy(once={"at_most": {"call": "deploy", "times": 1}})

# Workers are forked from a small process of their own, since forking pytest would copy its threads' locks.
WORKERS = """
import os, random, sys, time
from agentltl_guard import AtMost, Call, Guard, Rule, Var
from agentltl_guard.stores import sessions
guard = Guard([Rule("all", AtMost("pay", 100)), Rule("each", AtMost(Call("send", to=Var("t")), 1))], store=sys.argv[1])

def forked(work):
    if (pid := os.fork()) == 0:
        try:
            work(guard.session("shared"))
        finally:
            os._exit(0)
    return pid

def race(session):
    for _ in range(40):
        decision = session.begin("pay")
        os.write(1, f"{decision.action} {decision.reason}\\n".encode())
        if decision.allowed:
            session.end(decision)

def send_until_killed(session):
    os.write(started, b"!")
    for number in range(10**6):
        decision = session.begin("send", {"to": f"{round}-{number}"})
        os.write(1, f"{decision.action} {round}-{number}\\n".encode())
        session.end(decision)

if sys.argv[2] == "race":
    for pid in [forked(race) for _ in range(8)]:
        os.waitpid(pid, 0)
else:
    rng, (starts, started) = random.Random(1), os.pipe()
    for round in range(200):
        pid = forked(send_until_killed)
        os.read(starts, 1)
        time.sleep(rng.uniform(0, 0.03))
        os.kill(pid, 9)
        os.waitpid(pid, 0)
"""


def workers(store, job):
    done = subprocess.run([sys.executable, "-c", WORKERS, store, job], capture_output=True, text=True, check=True)
    return [line.split() for line in done.stdout.splitlines()]


def test_eight_processes_racing_a_limit_of_100_admit_exactly_100(store):
    answers = workers(store, "race")
    assert (answers.count(["allow"]), answers.count(["block"])) == (100, 220)


def test_after_200_kills_nothing_admitted_is_forgotten(store):
    answers = workers(store, "kills")
    assert answers and {action for action, _ in answers} == {"allow"}
    each = {"at_most": {"call": {"tool": "send", "with": {"to": "$t"}}, "times": 1}}
    session = Guard(policy(each=each), store=store).session("shared")
    last_of_each_round = {name.partition("-")[0]: name for _, name in answers}.values()
    for name in [*last_of_each_round, *(name for _, name in random.Random(1).sample(answers, min(300, len(answers))))]:
        assert [each.rule for each in session.check("send", {"to": name}).violations] == ["each"]
    assert session.check("send", {"to": "new"}).allowed


def refusal(store):
    decision = Guard(ONCE, store=store).session("a").begin("deploy")
    assert (decision.action, decision.violations) == ("block", ())
    return decision.message


@pytest.fixture
def spent(tmp_path):
    path = tmp_path / "guard.db"
    code = "import sys; from agentltl_guard import *; Guard([Rule('once', AtMost('deploy', 1))], store=sys.argv[1])"
    subprocess.run([sys.executable, "-c", f"{code}.session('a').begin('deploy')", f"sqlite:///{path}"], check=True)
    with sqlite3.connect(path) as connection:
        connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    connection.close()
    return path


@pytest.mark.parametrize(
    "damage, cause",
    [
        (lambda _: b"", "emptied"),
        (lambda data: data[:5000], "cannot be used|corrupt"),
        (lambda _: b"x" * 999, "not a database"),
    ],
)
def test_a_damaged_file_never_reads_as_an_empty_session(spent, damage, cause):
    spent.write_bytes(damage(spent.read_bytes()))
    assert any(each in refusal(f"sqlite:///{spent}") for each in cause.split("|"))


@pytest.mark.parametrize(
    "statement, cause",
    [
        ("PRAGMA user_version = 2", "Upgrade agentltl-guard"),
        ("PRAGMA application_id = 7", "not written by agentltl-guard"),
        ("UPDATE cells SET value = '{' WHERE key != ''", "corrupt"),
        ("DELETE FROM cells WHERE key LIKE '%/0%'", "cells are missing"),
        ("DELETE FROM cells WHERE key = ''", "cells are missing"),
    ],
)
def test_a_changed_database_is_refused_with_its_cause(spent, statement, cause):
    with sqlite3.connect(spent) as connection:
        connection.execute(statement)
    assert cause in refusal(f"sqlite:///{spent}")


def test_a_full_database_refuses_and_loses_nothing(tmp_path):
    guard = Guard(
        policy(each={"at_most": {"call": {"tool": "t", "with": {"v": "$v"}}, "times": 1}}),
        store=f"sqlite:///{tmp_path}/g.db",
    )
    session = guard.session("a")
    call(session, "t", v="first")
    connection = guard.store._connection
    connection.execute("PRAGMA max_page_count = 3")
    assert "full" in session.begin("t", {"v": "x" * 100_000}).message
    connection.execute("PRAGMA max_page_count = 10000")
    assert [call(session, "t", v=value).allowed for value in ("first", "x" * 100_000)] == [False, True]


def test_files_are_private_and_must_not_vanish_while_open(tmp_path):
    session = Guard(ONCE, store=f"sqlite:///{tmp_path}/new/g.db", audit=tmp_path / "audit.jsonl").session("a")
    call(session, "ls")
    assert {stat.S_IMODE(path.stat().st_mode) & 0o077 for path in tmp_path.rglob("*")} == {0}
    os.remove(tmp_path / "new/g.db")
    assert "cannot be used" in session.begin("deploy").message


@pytest.mark.parametrize("url", ["guard.db", "sqlite://", "sqlite:///:memory:", "postgres://x"])
def test_a_bad_url_is_an_error_at_once(url):
    with pytest.raises(StoreError, match="sqlite:///"):
        Guard(ONCE, store=url)


def test_redis_down_restarted_and_emptied(redis_server):
    server = RedisServer("--appendonly", "yes", "--appendfsync", "always")
    with server:
        session = Guard(ONCE, store=server.url.replace("//", "//default:@")).session("a")
        running = session.begin("deploy")
    assert "cannot be used" in session.begin("ls").message and "default:" not in session.begin("ls").message
    with pytest.raises(StoreError):
        session.end(running)
    with server:
        session.end(running)
        assert [each.rule for each in session.begin("deploy").violations] == ["once"]
        server.emptied()
        assert "lost its data" in session.begin("deploy").message


def test_redis_full_evicting_or_too_new(redis_server):
    with RedisServer("--maxmemory", "1") as server:
        assert "maxmemory" in refusal(server.url)
        server.client.config_set("maxmemory-policy", "allkeys-lru")
        assert "may evict" in refusal(server.url)
    url = redis_server.emptied()
    redis_server.client.set("agentltl-guard:store", "2:abc")
    assert "Upgrade" in refusal(url)


def test_a_step_touches_no_more_of_a_long_session_than_of_a_short_one(store, monkeypatch):
    rules = policy(read={"before": {"first": {"tool": "read", "with": {"path": "$f"}}, "since": "checkout",
                                    "then": {"tool": "write", "with": {"path": "$f"}}}})  # fmt: skip
    traffic = []
    for values in (100, 3000):
        past = Guard(rules).session()
        for number in range(values):
            call(past, "read", path=str(number))
        Guard(rules, store=store).restore(past.snapshot(), f"s{values}")
        guard, cells = Guard(rules, store=store), []
        read, commit = guard.store.read, guard.store.commit
        monkeypatch.setattr(
            guard.store, "read", lambda *a, read=read, cells=cells: cells.extend(found := read(*a)) or found
        )
        monkeypatch.setattr(
            guard.store, "commit", lambda c, commit=commit, cells=cells: cells.extend(c[0].cells) or commit(c)
        )
        steps = [("write", "7"), ("write", "new"), ("read", "new"), ("checkout", ""), ("write", "7")]
        allowed = [call(guard.session(f"s{values}"), tool, path=path).allowed for tool, path in steps]
        assert allowed == [True, False, True, True, False]
        traffic.append(len(cells))
    assert traffic[0] == traffic[1]


async def test_async_callers_do_not_wait_for_the_store_on_the_event_loop(tmp_path, monkeypatch):
    guard, threads, commit = Guard(ONCE, store=f"sqlite:///{tmp_path}/g.db"), set(), SQLite.commit
    monkeypatch.setattr(SQLite, "commit", lambda *a: threads.add(threading.get_ident()) or commit(*a))

    @guard.tool
    async def deploy():
        return "done"

    async with guard.session("a"):
        results = await asyncio.gather(*(deploy() for _ in range(8)), return_exceptions=True)
    assert results.count("done") == 1
    assert threads and threading.get_ident() not in threads


def test_overwritten_rows_of_a_long_session_do_not_read_as_unseen_values(tmp_path):
    rules = policy(each={"at_most": {"call": {"tool": "t", "with": {"v": "$v"}}, "times": 1}})
    past, path = Guard(rules).session(), tmp_path / "g.db"
    for number in range(200):
        call(past, "t", v=f"value-{number}")
    guard = Guard(rules, store=f"sqlite:///{path}")
    guard.restore(past.snapshot(), "a")
    guard.store._connection.close()
    data = path.read_bytes()
    for junk in (bytes(9), b"\xff" * 9):
        path.write_bytes(data.replace(b"value-150", junk))
        decision = Guard(rules, store=f"sqlite:///{path}").session("a").check("t", {"v": "value-150"})
        assert decision.reason.startswith("The guard cannot decide.")


def test_a_database_that_is_upgraded_while_open_is_refused(spent):
    session = Guard(ONCE, store=f"sqlite:///{spent}").session("a")
    assert call(session, "ls").allowed
    with sqlite3.connect(spent) as connection:
        connection.execute("PRAGMA user_version = 2")
    assert "Upgrade" in session.begin("ls").message


def test_a_forked_worker_loses_nothing_when_its_parent_leaves(tmp_path):
    code = """
import os, sys
from agentltl_guard import AtMost, Guard, Rule
session = Guard([Rule("once", AtMost("deploy", 1))], store=sys.argv[1]).session("a")
session.begin("ls")
(is_ready, ready), (has_left, here) = os.pipe(), os.pipe()
if os.fork():
    os.read(is_ready, 1)
    session.guard.store._connection and session.guard.store._connection.close()
else:
    os.close(here), session.begin("ls"), os.write(ready, b"!"), os.read(has_left, 1)
    print(session.begin("deploy").action, flush=True)
    os._exit(0)
"""
    store = f"sqlite:///{tmp_path}/g.db"
    assert subprocess.check_output([sys.executable, "-c", code, store]) == b"allow\n"
    assert not call(Guard(ONCE, store=store).session("a"), "deploy").allowed


def test_three_slashes_start_an_absolute_path_unless_its_folder_is_here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "usr").mkdir()
    paths = {str(tmp_path / "g.db")[1:]: "g.db", "g.db": "g.db", "usr/g.db": "usr/g.db", "./bin/g.db": "bin/g.db"}
    assert [SQLite(given).path for given in paths] == [str(tmp_path / meant) for meant in paths.values()]


def test_a_lease_spares_the_fresh_call_of_a_worker_without_one(store):
    rules = policy(apart={"exclusive": ["backup", "migrate"]})
    Guard(rules, store=store).session("a").begin("backup")
    assert not Guard(rules, store=store, lease="1h").session("a").begin("migrate").allowed


def test_redis_takes_the_applications_url_and_any_number_of_threads(redis_server):
    url = redis_server.emptied()
    guard = Guard(ONCE, store=f"{url}?decode_responses=True")
    for _ in range(150):
        assert call(guard.session("a"), "ls").allowed
        guard.store._idle.clear()  # as if other threads were using them
    with pytest.raises(StoreError, match="no Redis URL"):
        Guard(ONCE, store=f"{url}?nonsense=1")
