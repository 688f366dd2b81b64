"""Workers that race, fork and die."""

import asyncio
import random
import subprocess
import sys
import threading
from collections import Counter

import pytest

from agentltl_guard import Guard
from agentltl_guard.stores.sqlite import SQLite
from tests.stores.support import ONCE, ONCE_EACH, long_session
from tests.support import broken, call

# Workers are forked from a small process of their own, since forking pytest would copy its threads' locks.
FORKING = """
import os, random, sys, time
from agentltl_guard import AtMost, Call, Guard, Policy, Rule, Var
store = sys.argv[1]

def say(*words):
    os.write(1, (" ".join(map(str, words)) + "\\n").encode())

def forked(work):
    if (pid := os.fork()) == 0:
        try:
            work()
        finally:
            os._exit(0)
    return pid

def race(work):
    for pid in [forked(work) for _ in range(8)]:
        os.waitpid(pid, 0)
"""


def run(script, *arguments):
    done = subprocess.run(
        [sys.executable, "-c", FORKING + script, *arguments], capture_output=True, text=True, check=True
    )
    return done.stdout.splitlines()


@pytest.mark.parametrize("scope, id", [("session", "'shared'"), ("project", "str(os.getpid())"), ("project", "None")])
def test_eight_processes_racing_a_limit_of_100_admit_exactly_100(store, scope, id):
    script = f"""
guard = Guard([Rule("all", AtMost("pay", 100), scope={scope!r})], store=store)
def work():
    session = guard.session({id})
    for _ in range(40):
        decision = session.begin("pay")
        say(decision.action, len(decision.violations))
        if decision.allowed:
            session.end(decision)
race(work)
"""
    assert Counter(run(script, store)) == {"allow 0": 100, "block 1": 220}


@pytest.mark.parametrize("scope, id", [("session", "'shared'"), ("project", "str(os.getpid())")])
def test_eight_processes_cannot_spend_the_same_remainder(store, scope, id):
    script = f"""
fits = "refunded[args.order] + args.amount <= 100"
guard = Guard(Policy.from_dict(dict(
    remember=dict(refunded={{"from": "refund", "key": "args.order", "sum": "args.amount"}}),
    rules=[dict(id="fits", scope={scope!r}, require=dict(tool="refund", that=fits))],
)), store=store)
def work():
    session = guard.session({id})
    for order in range(10):
        decision = session.begin("refund", dict(order=order, amount=40))
        say(order, decision.action)
        if decision.allowed:
            session.end(decision)
race(work)
"""
    verdicts = Counter(run(script, store))
    assert [(verdicts[f"{order} allow"], verdicts[f"{order} block"]) for order in range(10)] == [(2, 6)] * 10


@pytest.mark.slow
def test_after_200_kills_nothing_admitted_is_forgotten(store):
    script = """
guard = Guard([Rule("each", AtMost(Call("send", to=Var("t")), 1))], store=store)
guard.session().begin("ls")
def send_until_killed():
    session = guard.session("shared")
    os.write(started, b"!")
    for number in range(10**6):
        decision = session.begin("send", {"to": f"{round}-{number}"})
        say(decision.action, f"{round}-{number}")
        session.end(decision)

rng, (starts, started) = random.Random(1), os.pipe()
for round in range(200):
    pid = forked(send_until_killed)
    os.read(starts, 1)
    time.sleep(rng.uniform(0, 0.03))
    os.kill(pid, 9)
    os.waitpid(pid, 0)
"""
    actions, names = zip(*map(str.split, run(script, store)), strict=True)
    assert set(actions) == {"allow"}
    session = Guard(ONCE_EACH, store=store).session("shared")
    last_of_each_round = {name.partition("-")[0]: name for name in names}.values()
    for name in [*last_of_each_round, *random.Random(1).sample(names, min(300, len(names)))]:
        assert broken(session.check("send", {"to": name})) == ["each"]
    assert session.check("send", {"to": "new"}).allowed


def test_a_forked_worker_loses_nothing_when_its_parent_leaves(tmp_path):
    script = """
guard = Guard([Rule("once", AtMost("deploy", 1))], store=store)
session = guard.session("a")
session.begin("ls")
(is_ready, ready), (has_left, here) = os.pipe(), os.pipe()
if os.fork():
    os.read(is_ready, 1)
    guard.store.backend.close()
else:
    os.close(here), session.begin("ls"), os.write(ready, b"!"), os.read(has_left, 1)
    say(session.begin("deploy").action)
    os._exit(0)
"""
    store = f"sqlite:///{tmp_path}/g.db"
    assert run(script, store) == ["allow"]
    assert not call(Guard(ONCE, store=store).session("a"), "deploy").allowed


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


def test_a_step_moves_about_as_much_text_in_a_long_session_as_in_a_short_one(store):
    def characters_moved(values):
        long_session(store, f"of {values}", values)
        return sum(characters_moved_by_a_new_worker(f"of {values}", number) for number in range(20))

    def characters_moved_by_a_new_worker(id, number):
        # One guard for all would read a session again only if the garbage collector had happened to drop it.
        guard, texts = Guard(ONCE_EACH, store=store), []
        backend = guard.store.backend
        read, commit = backend.read, backend.commit
        backend.read = lambda wanted: texts.extend((found := read(wanted))[f"session:{id}"].values()) or found
        backend.commit = lambda changes: texts.extend(changes[0].rows.values()) or commit(changes)
        session = guard.session(id)
        assert not call(session, "send", to=f"value-{number}").allowed
        assert call(session, "send", to=f"new-{number}").allowed
        return sum(map(len, filter(None, texts)))

    assert characters_moved(4000) < 1.5 * characters_moved(250)
