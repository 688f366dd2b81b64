"""What a release stored opens, whole, in every later one.

A new format gets a new folder, written by `python -m tests.stores.test_formats FOLDER`. Old samples never change.
"""

import json
import sqlite3
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import pytest

from agentltl_guard import Guard, Session, replay_trace
from agentltl_guard.traces.readers import read_runs
from benchmarks.servers import RedisServer
from tests.support import Clock, broken, call

VERSIONS = sorted(Path(__file__).with_name("formats").iterdir())


def make_history(session):
    for tool, arguments in [
        *[("deploy", {})] * 3, ("read", {"path": "old"}), ("checkout", {}), ("read", {"path": "é"}), ("test", {}),
        ("pay", {"to": "a", "amount": 0.1}), ("profile", {"user": 7}), ("open", {"id": 1}), ("review", {"by": "x"}),
        ("release", {}),
    ]:  # fmt: skip
        call(session, tool, **arguments)
    session.begin_turn([("backup", {}), ("pay", {"to": "a", "amount": 0.1})])
    session.approve(session.begin("wire", {"amount": 5}))
    session.note("kept", [1])


def assert_it_goes_on(session, undo):
    expected = [
        ("deploy", {}, ["twice"]), ("write", {"path": "old"}, ["read-first"]), ("write", {"path": "é"}, []),
        ("push", {}, []), ("pay", {"to": "a", "amount": 0.11}, ["budget"]), ("profile", {"user": 8}, ["one-user"]),
        ("profile", {"user": 7}, []), ("migrate", {}, ["apart"]), ("merge", {}, ["reviewed"]),
        ("approve", {"by": "x"}, []), ("merge", {}, []),
    ]  # fmt: skip
    assert [broken(call(session, tool, **arguments)) for tool, arguments, _ in expected] == [x for *_, x in expected]
    assert [call(session, "wire", amount=5).action for _ in range(2)] == ["allow", "ask"]
    backup, payment = session.running()
    session.end(backup)
    undo(session, payment)
    assert call(session, "pay", to="a", amount=0.2).allowed and session.note("kept") == [1]
    assert broken(session.finish()) == ["closed"]


def guard_of(folder, **options):
    return Guard.from_file(folder / "policy.yaml", clock=Clock(), **options)


@pytest.mark.parametrize("folder", VERSIONS, ids=lambda folder: folder.name)
def test_a_store_opens(folder, store, request):
    if store.startswith("sqlite"):
        with closing(sqlite3.connect(store.removeprefix("sqlite:///"))) as database:
            database.executescript((folder / "sqlite.sql").read_text())
    else:
        client = request.getfixturevalue("redis_server").client
        for key, value in json.loads((folder / "redis.json").read_text()).items():
            client.set(key, value) if isinstance(value, str) else client.hset(key, mapping=value)
    guard = guard_of(folder, store=store)
    assert_it_goes_on(guard.session("sample"), Session.release)
    assert broken(guard.session("another").begin("release")) == ["shared"]


@pytest.mark.parametrize("folder", VERSIONS, ids=lambda folder: folder.name)
def test_a_snapshot_and_an_audit_log_open(folder):
    guard = guard_of(folder)
    restored = guard.restore(json.loads((folder / "snapshot.json").read_text()))
    assert_it_goes_on(restored, lambda session, payment: session.end(payment, error="declined"))
    [run] = read_runs(folder / "audit.jsonl")
    replayed = replay_trace(run, guard.policy)
    assert (replayed.calls, [each.tool for each in replayed.refused]) == (15, ["deploy", "wire"])


def write_samples(folder):
    with tempfile.TemporaryDirectory() as scratch, RedisServer() as server:
        session = guard_of(folder, audit=folder / "audit.jsonl").session("sample")
        stored = [guard_of(folder, store=url).session("sample") for url in (f"sqlite:///{scratch}/db", server.url)]
        for each in (session, *stored):
            make_history(each)
        (folder / "snapshot.json").write_text(json.dumps(session.snapshot(), indent=0) + "\n")
        database, client = sqlite3.connect(f"{scratch}/db"), server.client
        names = ("application_id", "user_version")
        pragmas = [f"PRAGMA {name} = {database.execute(f'PRAGMA {name}').fetchone()[0]};" for name in names]
        (folder / "sqlite.sql").write_text("\n".join([*pragmas, *database.iterdump(), ""]))
        keys = {
            key.decode(): client.get(key).decode()
            if client.type(key) == b"string"
            else {name.decode(): text.decode() for name, text in client.hgetall(key).items()}
            for key in client.keys()  # noqa: SIM118
        }
        (folder / "redis.json").write_text(json.dumps(keys, indent=0) + "\n")


if __name__ == "__main__":
    write_samples(Path(sys.argv[1]))
