"""`diff`, and the command that it points to."""

import json

import pytest

from agentltl_guard import Guard, Policy
from agentltl_guard.changes.policies import changed_rules, changed_settings
from tests.stores.support import command
from tests.support import broken, call, policy

OLD = """
rules:
  - {id: auth, before: [login, view]}
  - {id: cap, at_most: {call: deploy, times: 2}}
  - {id: no-drop, never: drop}
  - {id: shared, at_most: {call: pay, times: 1}, scope: project}
"""
NEW = """
rules:
  - {id: auth, before: {first: login, then: [view, cancel]}}
  - {id: cap, at_most: {call: "dep*", times: 2}}
  - {id: shared, at_most: {call: "pay*", times: 1}, scope: project}
"""


@pytest.fixture
def files(tmp_path):
    (tmp_path / "old.yaml").write_text(OLD)
    (tmp_path / "new.yaml").write_text(NEW)
    return tmp_path / "old.yaml", tmp_path / "new.yaml"


def test_it_says_what_changed_and_what_becomes_of_each_rules_state(files):
    printed = command("diff", *files)
    auth, cap, _, removed = printed.out.replace("\nremoved", "\nchanged").split("\nchanged ")
    assert printed.status == 0
    assert "Now:" in auth and "cancel" in auth and "goes on from what it has recorded" in auth
    assert "until a person restarts it" in cap
    assert removed.startswith("no-drop")
    assert command("diff", files[0], files[0]).out == "The policies say the same.\n"


def test_renaming_and_changing_a_mode_keep_the_state():
    old = policy(cap={"at_most": {"call": "deploy", "times": 1}}, ban={"never": "drop", "why": "Data."})
    new = policy(
        {"mode": "ask"}, ban={"never": "drop", "mode": "block"}, few={"at_most": {"call": "deploy", "times": 1}}
    )
    assert changed_settings(old, new) == ["`mode` was 'block', and is now 'ask'."]
    assert changed_rules(old, new) == [
        ("ban", "changed", ["`why` was 'Data.', and is now not set."], "kept"),
        ("few", "changed", ["Renamed from 'cap'.", "`mode` was 'block', and is now 'ask'."], "kept"),
    ]


def test_an_edited_entry_is_named_with_the_rules_that_read_it():
    def refunds(key, limit):
        rule = {"id": "fits", "require": {"tool": "refund", "that": "paid[args.id] + args.n <= limit"}}
        remember = {"paid": {"from": "refund", "key": key, "sum": "args.n"}}
        return Policy.from_dict({"let": {"limit": limit}, "remember": remember, "rules": [rule]})

    old, new = refunds("args.id", "10"), refunds("args.order", "20")
    assert changed_settings(old, new) == [
        "`let.limit` was '10', and is now '20'.",
        "`remember.paid.key` was 'args.id', and is now 'args.order'.",
    ]
    details = ["It reads `let.limit`, which was edited.", "It reads `paid`, which is new or edited."]
    assert changed_rules(old, new) == [("fits", "changed", details, "unsettled")]
    assert changed_rules(old, refunds("args.id", "20")) == [("fits", "changed", details[:1], "kept")]


def test_it_names_the_recorded_calls_that_change_verdict(files, tmp_path):
    runs = [["cancel", "login", "cancel", "drop"], ["login", "view"]]
    for number, tools in enumerate(runs):
        (tmp_path / f"{number}.json").write_text(json.dumps([{"tool": tool, "result": "ok"} for tool in tools]))
    printed = command("diff", *files, tmp_path / "0.json", tmp_path / "1.json", "--json")
    calls = [line for line in map(json.loads, printed.out.splitlines()) if line["type"] == "call"]
    found = [(each["call"], each["old_action"], each["new_action"], each["rules"]) for each in calls]
    assert (printed.status, found) == (1, [(0, "allow", "block", ["auth"]), (3, "block", "allow", ["no-drop"])])
    assert "#0 cancel: allow -> block (auth)" in command("diff", *files, tmp_path / "0.json").out
    assert command("diff", *files, tmp_path / "1.json").status == 0


def test_it_foresees_which_sessions_need_a_person_and_one_command_restarts_them(files, store):
    old, new = (Guard.from_file(file, store=store) for file in files)
    for id, tool in [("spent", "deploy"), ("fine", "login"), ("done", "deploy"), (None, "pay")]:
        call(old.session(id), tool)
    old.session("done").finish()
    before = old.store.backend.versions()

    printed = command("diff", *files, "--store", store)
    assert (printed.status, old.store.backend.versions()) == (1, before)
    assert "2 open sessions" in printed.out
    assert "In 2 sessions ('fine', 'spent'), auth goes on" in printed.out
    assert "In 1 session ('spent'), cap refuses" in printed.out
    assert "In 1 project ('default'), shared refuses" in printed.out
    assert "('fine'), shared" not in printed.out and "'spent'), shared" not in printed.out

    assert "in 2 " in command("sessions", "restart-rule", store, "--all", "--policy", files[1]).out
    assert [broken(call(new.session("spent"), "deploy")) for _ in range(3)] == [[], [], ["cap"]]
    assert all(call(new.session("fine"), tool).allowed for tool in ("cancel", "pay"))
    assert "None needs a person" in command("diff", *files, "--store", store).out
