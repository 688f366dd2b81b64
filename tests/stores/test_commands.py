"""The `sessions` commands, and looking after sessions from Python."""

import json
import sqlite3
import time
from contextlib import closing

import pytest

from agentltl_guard import Guard
from tests.stores.support import ONCE, command
from tests.support import call, policy

APART = policy(apart={"exclusive": ["backup", "migrate"], "scope": "project"})


def sessions(*words):
    return command("sessions", *words)


def test_list_show_settle_restart_and_delete(store, tmp_path):
    file = tmp_path / "policy.yaml"
    file.write_text("rules: [{id: once, at_most: {call: 'dep*', times: 1}}]")
    Guard(ONCE, store=store).session("a").begin("deploy")
    [listed] = map(json.loads, sessions("list", store, "--json").out.splitlines())
    assert (listed["id"], listed["status"], listed["running"], listed["rules"]) == ("a", "open", ["deploy"], ["once"])
    assert "Settled 1" in sessions("settle", store, "a", "--policy", file).out
    assert "running: []" in sessions("show", store, "a").out
    assert sessions("restart-rule", store, "a", "once", "--policy", file).status == 0
    session = Guard.from_file(file, store=store).session("a")
    assert [call(session, "deploy").allowed for _ in range(2)] == [True, False]
    assert sessions("delete", store, "a").status == 0
    missing = sessions("show", store, "a")
    assert (missing.status, "no session 'a'" in missing.err) == (2, True)


@pytest.mark.parametrize(
    "id, words",
    [
        ("dead", ["delete", "dead"]),
        ("dead", ["prune", "--older-than", "1ms"]),
        (None, ["settle", "default", "--project"]),
    ],
)
def test_the_call_of_a_dead_worker_can_be_cleared_from_its_project(store, id, words):
    Guard(APART, store=store).session(id).begin("migrate")
    live = Guard(APART, store=store).session()
    assert not live.begin("backup").allowed
    assert sessions(words[0], store, *words[1:]).status == 0
    assert live.begin("backup").allowed


def test_a_session_without_an_id_leaves_no_rows(store):
    guard = Guard(APART, store=store)
    session = guard.session()
    session.begin("migrate")
    assert not session.begin("backup").allowed
    assert list(guard.store.backend.versions()) == ["project:default"]


def test_idle_sessions_expire_and_their_project_remembers(store):
    rules = policy(
        once={"at_most": {"call": "a", "times": 1}}, all={"at_most": {"call": "b", "times": 1}, "scope": "project"}
    )
    guard = Guard(rules, store=store)
    idle, busy = guard.session("idle"), guard.session("busy")
    call(idle, "a"), call(idle, "b"), call(busy, "a")
    time.sleep(0.5)
    call(busy, "ls")
    assert (guard.expire("1h"), guard.expire(0.45)) == (0, 1)
    assert [call(*each).allowed for each in ((idle, "a"), (idle, "b"), (busy, "a"))] == [True, False, False]


def test_a_corrupt_session_is_listed_and_can_be_deleted(tmp_path):
    store = f"sqlite:///{tmp_path}/g.db"
    for id in "ab":
        call(Guard(ONCE, store=store).session(id), "deploy")
    with closing(sqlite3.connect(tmp_path / "g.db")) as database, database:
        database.execute("UPDATE cells SET value = 'junk' WHERE scope = 'session:a' AND key = 'main'")
    assert [line.split()[2] for line in sessions("list", store).out.splitlines()] == ["corrupt", "open"]
    assert sessions("delete", store, "a").status == 0
    assert call(Guard(ONCE, store=store).session("a"), "deploy").allowed


def test_a_mistyped_store_is_not_created(tmp_path):
    assert "does not exist" in sessions("list", f"sqlite:///{tmp_path}/typo.db").err
    assert not list(tmp_path.iterdir())
