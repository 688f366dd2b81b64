"""A database that is damaged, full, lost or too new, and which file a URL names."""

import os
import shutil
import sqlite3
import stat
import subprocess
import sys
from contextlib import closing

import pytest

from agentltl_guard import Guard, StoreError
from agentltl_guard.stores.sqlite import file_of
from tests.stores.support import ONCE, ONCE_EACH, long_session, refusal
from tests.support import broken, call


def execute(path, *statement):
    with closing(sqlite3.connect(path)) as connection, connection:
        return connection.execute(*statement).fetchall()


def work_and_leave(path, tool):
    guard = Guard(ONCE, store=f"sqlite:///{path}")
    call(guard.session("a"), tool)
    guard.store.backend.close()


@pytest.fixture
def spent(tmp_path):
    work_and_leave(tmp_path / "guard.db", "deploy")
    return tmp_path / "guard.db"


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
        ("PRAGMA user_version = 3", "Upgrade agentltl-guard"),
        ("PRAGMA application_id = 7", "not written by agentltl-guard"),
        ("UPDATE cells SET value = '{' WHERE key != ''", "corrupt"),
        ("UPDATE cells SET value = replace(value, ']\t1', ']\t0')", "checksum"),
        ("UPDATE cells SET value = CAST(value AS BLOB) WHERE scope != 'store'", "corrupt"),
        ("UPDATE cells SET scope = 'session:b' WHERE key = 'main'", "a row is missing"),
        ("DELETE FROM cells WHERE key = 'main'", "a row is missing"),
        ("DELETE FROM cells WHERE key = ''", "corrupt"),
        ("DELETE FROM cells", "lost its latest writes"),
    ],
)
def test_a_changed_database_is_refused_with_its_cause(spent, statement, cause):
    execute(spent, statement)
    assert cause in refusal(f"sqlite:///{spent}")


@pytest.mark.parametrize(
    "statement",
    [
        "DELETE FROM cells WHERE value LIKE '%value-150%'",
        "UPDATE cells SET key = key || '0000' WHERE value LIKE '%value-150%'",
        "UPDATE cells SET value = replace(value, 'value-150', 'value-15o')",
        "UPDATE cells SET value = (SELECT value FROM cells WHERE key = '1') WHERE value LIKE '%value-150%'",
    ],
)
def test_a_damaged_row_of_a_long_session_does_not_read_as_an_unseen_value(tmp_path, statement):
    store = f"sqlite:///{tmp_path}/g.db"
    long_session(store, "a", 200)
    execute(tmp_path / "g.db", statement)
    assert "corrupt" in Guard(ONCE_EACH, store=store).session("a").check("send", {"to": "value-150"}).reason


def test_an_old_copy_of_a_row_is_noticed(tmp_path):
    path = tmp_path / "g.db"
    guard = long_session(f"sqlite:///{path}", "a", 1)
    [old] = execute(path, "SELECT value FROM cells WHERE key = '0'")
    call(guard.session("a"), "send", to="bob")
    execute(path, "UPDATE cells SET value = ? WHERE key = '0'", old)
    assert "corrupt" in Guard(ONCE_EACH, store=f"sqlite:///{path}").session("a").begin("send", {"to": "bob"}).reason


def test_a_deleted_database_is_refused_until_somebody_accepts_that(spent):
    spent.unlink()
    assert "has been deleted" in refusal(f"sqlite:///{spent}")
    assert f"deleting '{spent}-used'" in refusal(f"sqlite:///{spent}")
    os.remove(f"{spent}-used")
    assert Guard(ONCE, store=f"sqlite:///{spent}").session("a").begin("deploy").allowed


def test_a_lost_wal_file_is_noticed(tmp_path):
    path = tmp_path / "guard.db"
    work_and_leave(path, "ls")
    code = """
import os, sys
from agentltl_guard import AtMost, Guard, Rule
guard = Guard([Rule("once", AtMost("deploy", 1))], store=sys.argv[1])
guard.session("a").begin("deploy")
os._exit(0)
"""
    subprocess.run([sys.executable, "-c", code, f"sqlite:///{path}"], check=True)
    os.remove(f"{path}-wal")
    assert "lost its latest writes" in refusal(f"sqlite:///{path}")


def test_an_old_copy_of_the_database_is_noticed(tmp_path):
    path = tmp_path / "guard.db"
    work_and_leave(path, "ls")
    shutil.copy(path, tmp_path / "backup")
    work_and_leave(path, "deploy")
    shutil.copy(tmp_path / "backup", path)
    assert "lost its latest writes" in refusal(f"sqlite:///{path}")


def test_a_database_that_is_moved_on_its_own_still_works(spent, tmp_path):
    shutil.copy(spent, tmp_path / "moved.db")
    assert broken(Guard(ONCE, store=f"sqlite:///{tmp_path}/moved.db").session("a").begin("deploy")) == ["once"]


def test_a_full_database_refuses_and_loses_nothing(tmp_path):
    guard = Guard(ONCE_EACH, store=f"sqlite:///{tmp_path}/g.db")
    session = guard.session("a")
    call(session, "send", to="first")
    connection = guard.store.backend._connection
    connection.execute("PRAGMA max_page_count = 3")
    assert "full" in session.begin("send", {"to": "x" * 100_000}).message
    connection.execute("PRAGMA max_page_count = 10000")
    assert [call(session, "send", to=value).allowed for value in ("first", "x" * 100_000)] == [False, True]


def test_files_are_private_and_must_not_vanish_while_open(tmp_path):
    session = Guard(ONCE, store=f"sqlite:///{tmp_path}/new/g.db", audit=tmp_path / "audit.jsonl").session("a")
    call(session, "ls")
    assert {stat.S_IMODE(path.stat().st_mode) & 0o077 for path in tmp_path.rglob("*")} == {0}
    os.remove(tmp_path / "new/g.db")
    assert "cannot be used" in session.begin("deploy").message


def test_a_database_that_is_upgraded_while_open_is_refused(spent):
    session = Guard(ONCE, store=f"sqlite:///{spent}").session("a")
    assert call(session, "ls").allowed
    execute(spent, "PRAGMA user_version = 3")
    assert "Upgrade" in session.begin("ls").message


@pytest.mark.parametrize("url", ["guard.db", "sqlite://", "sqlite://g.db", "sqlite:///:memory:", "postgres://x"])
def test_a_bad_url_is_an_error_at_once(url):
    with pytest.raises(StoreError, match="sqlite:///"):
        Guard(ONCE, store=url)


def test_three_slashes_are_relative_and_four_are_absolute(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "usr").mkdir()
    for path in ("g.db", "usr/g.db", "new/g.db", "./bin/g.db", str(tmp_path / "g.db")):
        assert file_of(path) == str(tmp_path / path)


def test_a_forgotten_fourth_slash_is_an_error(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    url = f"sqlite://{tmp_path}/g.db"
    with pytest.raises(StoreError, match=f"Write sqlite:///{tmp_path}/g.db"):
        Guard(ONCE, store=url)
    (tmp_path / str(tmp_path)[1:]).mkdir(parents=True)
    Guard(ONCE, store=url)
    (tmp_path / "g.db").touch()
    with pytest.raises(StoreError, match="seems to be meant"):
        Guard(ONCE, store=url)
