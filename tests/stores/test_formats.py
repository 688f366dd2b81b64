"""What a release stored opens, whole, in every later one.

`samples.py` writes a folder of formats/. That of a released format never changes. formats/1 is older than that
script, and has a history of its own.
"""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from agentltl_guard import Guard, Session, replay_trace
from agentltl_guard.traces.readers import read_runs
from tests.stores.samples import go_on, guard_of, load
from tests.stores.support import command
from tests.support import Clock, broken, call, policy

FORMATS = Path(__file__).with_name("formats")
FIRST = FORMATS / "1"
FULL = sorted(path.parent for path in FORMATS.glob("*/verdicts.json"))


@pytest.fixture(autouse=True)
def in_the_folder_that_samples_are_written_in(monkeypatch):
    monkeypatch.chdir("/")


@pytest.fixture
def stored(store, request):
    def url_of(folder):
        load(folder, store, lambda: request.getfixturevalue("redis_server").client)
        return store

    return url_of


def read_json(path):
    return json.loads(path.read_text("utf-8"))


@pytest.mark.parametrize("folder", FULL, ids=lambda folder: folder.name)
def test_a_store_goes_on_as_under_the_release_that_wrote_it(folder, stored):
    clock = Clock()
    session = guard_of(folder, clock, store=stored(folder)).session("sample")
    assert go_on(session, clock) == read_json(folder / "verdicts.json")["store"]


@pytest.mark.parametrize("folder", FULL, ids=lambda folder: folder.name)
def test_a_snapshot_goes_on_as_under_the_release_that_wrote_it(folder):
    clock = Clock()
    session = guard_of(folder, clock).restore(read_json(folder / "snapshot.json"))
    assert go_on(session, clock) == read_json(folder / "verdicts.json")["snapshot"]


def assert_the_first_sample_goes_on(session, undo):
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


def test_the_first_store_opens(stored):
    guard = guard_of(FIRST, store=stored(FIRST))
    assert_the_first_sample_goes_on(guard.session("sample"), Session.release)
    assert broken(guard.session("another").begin("release")) == ["shared"]


def test_the_first_snapshot_and_audit_log_open():
    guard = guard_of(FIRST)
    restored = guard.restore(read_json(FIRST / "snapshot.json"))
    assert_the_first_sample_goes_on(restored, lambda session, payment: session.end(payment, error="declined"))
    [run] = read_runs(FIRST / "audit.jsonl")
    replayed = replay_trace(run, guard.policy)
    assert (replayed.calls, [each.tool for each in replayed.refused]) == (15, ["deploy", "wire"])


def test_a_rule_is_migrated_when_it_comes_back_or_has_another_limit(stored):
    store = stored(FIRST)
    call(Guard(policy(other={"never": "drop"}), store=store).session("sample"), "ls")
    rules = policy(users={"at_most": {"call": "profile", "distinct": "user", "times": 2}})
    session = Guard(rules, store=store).session("sample")
    assert [call(session, "profile", user=user).allowed for user in (8, 9, 7)] == [True, False, True]


def test_only_a_write_changes_the_format_of_a_store(stored, request):
    store = stored(FIRST)

    def format_version():
        if store.startswith("redis"):
            return int(request.getfixturevalue("redis_server").client.get("agentltl-guard:store")[:1])
        with closing(sqlite3.connect(store.removeprefix("sqlite:///"))) as database:
            return database.execute("PRAGMA user_version").fetchone()[0]

    session = guard_of(FIRST, store=store).session("sample")
    assert not session.check("deploy").allowed
    assert "'backup', 'pay'" in command("sessions", "show", store, "sample").out
    assert format_version() == 1
    call(session, "ls")
    assert format_version() == 2


@pytest.mark.parametrize("lost", ["", '["sc6de223a428f6194/0"]'])
def test_a_first_store_that_has_lost_a_row_is_refused(tmp_path, lost):
    load(FIRST, store := f"sqlite:///{tmp_path}/g.db", None)
    with closing(sqlite3.connect(tmp_path / "g.db")) as database, database:
        database.execute("DELETE FROM cells WHERE scope = 'session:sample' AND key = ?", (lost,))
    assert "corrupt" in guard_of(FIRST, store=store).session("sample").begin("deploy").message


def test_what_was_stored_under_two_spellings_of_a_path_is_put_together():
    clock, folder = Clock(), FORMATS / "1-spellings"
    session = guard_of(folder, clock).restore(read_json(folder / "snapshot.json"))

    def allowed(tool, *sizes):
        return [call(session, tool, path="x/../a", size=size).allowed for size in sizes]

    assert allowed("wipe", 0, 0) == [True, False]
    assert allowed("append", 3, 2) == allowed("upload", 3, 2) == [False, True]
    assert allowed("write", 0) == allowed("touch", 0) == [True]
    assert broken(session.end_turn()) == ["saved"]
    assert allowed("save", 0) == [True] and session.end_turn().allowed
    clock.now += 2 * 86400
    assert allowed("upload", 10, 1) == [True, False]
    assert [call(session, "touch", path=path).allowed for path in "bcd"] == [True, True, False]
    assert broken(session.finish()) == []
