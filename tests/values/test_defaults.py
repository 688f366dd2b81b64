"""Absent arguments, results that say they failed, spellings of a path, and data in other shapes."""

import dataclasses
import json
import os
import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest
from pydantic import AliasChoices, BaseModel, Field, computed_field

from agentltl_guard import Guard, Policy
from tests.support import call, policy, session_of


def tied(argument, **then):
    return {"before": [{"tool": "read", "with": {argument: "$v"}}, {"tool": "write", "with": {argument: "$v"}, **then}]}


def test_an_absent_argument_equals_only_itself():
    session = session_of(r=tied("v"))
    call(session, "read", v="null")
    assert not call(session, "write").allowed and not call(session, "write", v=None).allowed
    assert call(session, "write", v=[]).allowed
    call(session, "read")
    assert call(session, "write", v=None).allowed and not call(session, "write", v="").allowed


def test_a_result_without_the_field_is_no_login_for_a_call_without_the_argument():
    login = {"tool": "login", "result": {"user": "$u"}}
    session = session_of(r={"before": [login, {"tool": "list_orders", "with": {"user": "$u"}}]})
    call(session, "login", {"user": None})
    assert not call(session, "list_orders").allowed


def test_a_variable_that_only_the_trigger_has_does_not_excuse_an_absent_argument():
    session = session_of(r=tied("v", **{"with": {"v": "$v", "note": "$n"}}))
    assert not call(session, "write", v=1).allowed


def test_an_optional_argument_is_tested_only_when_given():
    session = session_of(r={"require": {"tool": "send", "where": {"cc": "*@a.org"}, "optional": ["cc"]}})
    assert [call(session, "send", cc=cc).allowed for cc in (None, "x@a.org", "x@b.org")] == [True, True, False]


class Outcome(BaseModel):
    code: int

    @property
    def ok(self):
        return self.code == 0


@pytest.mark.parametrize(
    "result, unlocks",
    [
        ({"error": {"code": 1}}, False), ({"error": ""}, True), ({"error": []}, True), ({"error": False}, True),
        ({"success": "false"}, False), ({"is_error": True}, False), ({"data": {"error": "x"}}, True),
        (' {\n "ok": false}', False), (b'{"error": "x"}', False), ('{"note": "error"}', True), ("error", True),
        (Outcome(code=1), False), (Outcome(code=0), True), (ValueError("no"), False), ({"exit_code": 2}, False),
        (subprocess.CompletedProcess([], 1), False), (subprocess.CompletedProcess([], 0), True),
        (str({"error": "no"}), False), (str({"error": None}), True), (str({"ok": False}), False), ("{'ok': ", True),
    ],
    ids=repr,
)  # fmt: skip
def test_a_result_that_says_it_failed_unlocks_nothing(result, unlocks):
    session = session_of(r={"before": ["test", "push"]})
    call(session, "test", result)
    assert call(session, "push").allowed == unlocks


@pytest.mark.parametrize("result", [{"status": "denied"}, '{"status": "denied"}', [{"status": Path("denied")}]])
def test_failed_when_reads_data_as_its_json(result):
    session = Guard(policy({"failed_when": '*"status": "denied"*'}, r={"before": ["login", "pay"]})).session()
    call(session, "login", result)
    assert not call(session, "pay").allowed


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    return tmp_path


SPELLINGS = ["café/a", "./café//a", "x/../café/a/", "cafe\u0301/a", "~/work/café/a", "$HOME/work/café/a",
             "{}/work/café/a", "/{}/work/café/a", "../work/café/a", "file://{}/work/café/a"]  # fmt: skip


@pytest.mark.parametrize("settings", [{}, {"root": "."}], ids=["cwd", "root"])
@pytest.mark.parametrize("glob", ["café/*", "./café/*", "~/work/café/*", "{}/work/café/*", "*/café/*", "*/work/café/*"])
def test_a_glob_meets_every_spelling(home, glob, settings):
    target = {"tool": "write", "where": {"path": glob.format(home)}}
    banned, required = (Guard(policy(settings, r={kind: target})).session() for kind in ("never", "require"))
    for path in (spelling.format(home) for spelling in SPELLINGS):
        assert not call(banned, "write", path=path).allowed, path
        assert call(required, "write", path=path).allowed, path
    assert call(banned, "write", path="other/a").allowed
    assert not call(required, "write", path="café/../a").allowed


@pytest.mark.parametrize("settings", [{}, {"root": "."}], ids=["cwd", "root"])
@pytest.mark.parametrize("argument", ["path", "filePath", "file_name", "output_dir", "target"])
def test_a_variable_and_a_literal_meet_every_spelling(home, argument, settings):
    settings = {"paths": ["target"], **settings}
    session = Guard(
        policy(settings, r=tied(argument), ban={"never": {"tool": "erase", "with": {argument: "café/a"}}})
    ).session()
    call(session, "read", **{argument: Path("café/a")})
    for path in (spelling.format(home) for spelling in SPELLINGS):
        assert call(session, "write", **{argument: path}).allowed, path
        assert not call(session, "erase", **{argument: path}).allowed, path
    assert not call(session, "write", **{argument: "/café/a"}).allowed


def test_a_variable_is_a_path_in_all_its_places_and_other_text_stays_text(home):
    listed = {"before": [{"tool": "ls", "result": {"names": "$f"}}, {"tool": "rm", "with": {"path": "$f"}}]}
    session = session_of(listed=listed, text=tied("profile"))
    call(session, "ls", {"names": ["a"]})
    call(session, "read", profile="a")
    assert call(session, "rm", path="./a").allowed and not call(session, "write", profile="./a").allowed


def test_a_relative_path_follows_the_working_directory(home):
    session = session_of(r=tied("path"))
    call(session, "read", path="a")
    os.chdir(home)
    assert not call(session, "write", path="a").allowed and call(session, "write", path="work/a").allowed


def test_the_name_of_the_working_directory_sets_no_glob_off(home):
    session = session_of(r={"never": {"tool": "write", "where": {"path": "*work*"}}})
    assert call(session, "write", path="src/a").allowed and not call(session, "write", path="src/work").allowed


def test_a_glob_with_an_exception_is_judged_for_each_element():
    session = session_of(r={"never": {"tool": "read", "where": {"paths": [".env*", "!.env.example"]}}})
    assert call(session, "read", paths=["./.env.example", "a"]).allowed
    assert not call(session, "read", paths=[".env.example", ".env.prod"]).allowed


class Aliased(BaseModel):
    value: int = Field(alias="amount")


class Chosen(BaseModel):
    value: int = Field(validation_alias=AliasChoices("sum", "amount"))


class Computed(BaseModel):
    n: int

    @computed_field(alias="amount")
    def total(self) -> int:
        return self.n


@dataclasses.dataclass
class WithProperty:
    n: int

    @property
    def amount(self):
        return 1000 * self.n // self.n + self.n - 1000


def series(amount):
    import pandas

    return pandas.Series({"id": "a", "amount": amount})


SHAPES = {
    "alias": lambda n: Aliased(amount=n),
    "alias choices": lambda n: Chosen(sum=n),
    "computed field": lambda n: Computed(n=n),
    "property": WithProperty,
    "JSON text": lambda n: f'{{"amount": {n}}}',
    "series": series,
    "frame": lambda n: series(n).to_frame().T,
}
BANS = {
    "with": {"with": {"order.amount": {"gt": 1000}}},
    "that": {"that": "known(args.order.amount) and args.order.amount > 1000 or known(args.order[0].amount)"
             " and args.order[0].amount > 1000"},
}  # fmt: skip


@pytest.mark.parametrize("ban", BANS)
@pytest.mark.parametrize("shape", SHAPES)
def test_a_ban_reads_a_field_in_any_shape(shape, ban):
    session = session_of(r={"never": {"tool": "pay", **BANS[ban]}})
    assert [call(session, "pay", order=SHAPES[shape](n)).allowed for n in (5, 5000)] == [True, False]


@pytest.mark.parametrize("ban", BANS)
@pytest.mark.parametrize("order", [WithProperty(0), "{'amount': 5000}", '{"amount": 50', object()], ids=range(4))
def test_what_cannot_be_read_is_unknown_and_not_missing(order, ban):
    session = session_of(r={"never": {"tool": "pay", **BANS[ban]}})
    assert not call(session, "pay", order=order).allowed
    assert call(session, "pay", order={}).allowed


def test_a_list_in_json_text_does_not_pass_a_ban():
    session = session_of(r={"never": {"tool": "send", "where": {"to": "*@evil.org"}}})
    assert not call(session, "send", to='["a@evil.org"]').allowed and call(session, "send", to='["a@b.org"]').allowed


@pytest.mark.parametrize("result", [{"success": "False"}, {"isError": "TRUE"}, SimpleNamespace(error="timed out")])
def test_other_spellings_of_a_failure(result):
    session = session_of(r={"before": ["test", "push"]})
    session.end(session.begin("test"), result)
    assert not session.check("push").allowed


@pytest.mark.parametrize("glob", ["*refusé*", '*"status": "refus*'])
@pytest.mark.parametrize("result", [{"status": "refusé"}, '{"status":"refus\\u00e9"}'])
def test_failed_when_does_not_depend_on_who_wrote_the_json(glob, result):
    rules = Policy.from_dict({"settings": {"failed_when": glob}, "rules": [{"id": "r", "before": ["login", "pay"]}]})
    session = Guard(rules).session()
    session.end(session.begin("login"), result)
    assert not session.check("pay").allowed


@pytest.mark.parametrize(
    "test, path, is_banned",
    [
        ({"where": {"path": "/srv/private/*"}}, "/srv/private/../public/a", False),
        ({"with": {"path": {"regex": "^/etc/"}}}, "//etc/passwd", True),
        ({"with": {"path": {"regex": "^secrets/"}}}, "./secrets/key", True),
        ({"with": {"path": {"regex": "^/"}}}, "relative", False),
        ({"that": 'not matches(args.path, "^docs/")'}, "docs/../key", True),
        ({"where": {"path": "*..*"}}, "a/../b", True),
        ({"that": 'args.path.startswith("/etc/")'}, "//etc/passwd", True),
        ({"that": 'args.path.startswith(("a/", "secrets/"))'}, "./secrets/key", True),
        ({"that": 'not args.path.startswith("/srv/")'}, "/srv/../etc/passwd", True),
        ({"that": 'args.path.startswith("/")'}, "relative", False),
    ],
)
def test_a_path_is_where_it_leads(test, path, is_banned):
    assert session_of(r={"never": {"tool": "write", **test}}).check("write", {"path": path}).allowed != is_banned


def test_dots_in_text_that_is_no_path_do_not_lift_a_ban():
    session = session_of(r={"never": {"tool": "run", "where": {"script": "rm *"}}})
    assert not session.check("run", {"script": "rm a/../b"}).allowed


@pytest.mark.parametrize("roles, allowed", [('["admin"]', True), ('["not-admin"]', False)])
def test_a_member_of_a_list_in_json_text_is_a_whole_element(roles, allowed):
    session = session_of(r={"require": {"tool": "grant", "that": '"admin" in args.roles'}})
    assert session.check("grant", {"roles": roles}).allowed == allowed


@pytest.mark.parametrize("arguments, allowed", [({}, True), ({"unit": "kg"}, True), ({"unit": "lb"}, False)])
def test_null_can_be_one_of_the_choices(arguments, allowed):
    session = session_of(r={"require": {"tool": "weigh", "that": 'args.unit in ["kg", null]'}})
    assert session.check("weigh", arguments).allowed == allowed


def remembering(entry, that, **declarations):
    rules = [{"id": "r", "require": {"tool": "act", "that": that}}]
    return Guard(Policy.from_dict({"remember": {"kept": entry}, "rules": rules, **declarations})).session()


def test_a_write_to_a_list_of_keys_makes_their_records_stale():
    session = remembering({"from": "get", "key": "args.id", "forget": "modify"}, "kept[args.id].open")
    session.end(session.begin("get", {"id": 1}), {"open": True})
    assert session.check("act", {"id": 1}).allowed
    session.begin("modify", {"id": [1, 2]})
    assert not session.check("act", {"id": 1}).allowed


def test_a_declared_state_is_remembered_by_its_data():
    session = remembering({"from": "verified"}, "kept.level > 1", states=["verified"])
    session.observe("verified", {"level": 2})
    assert session.check("act").allowed


@pytest.mark.parametrize("getter", [dict.get, dict.__getitem__])
@pytest.mark.parametrize("ok", [True, False])
def test_a_dict_with_keys_as_attributes_is_a_dict(getter, ok):
    session = session_of(r={"before": ["test", "push"]})
    session.end(session.begin("test"), type("Attributes", (dict,), {"__getattr__": getter})(ok=ok))
    assert session.check("push").allowed == ok


def test_a_table_of_literals_may_have_numbers_as_keys():
    session = session_of(r={"let": {"most": {1: 5}}, "require": {"tool": "pay", "that": "args.n <= most[args.tier]"}})
    assert [session.check("pay", {"tier": 1, "n": n}).allowed for n in (5, 6)] == [True, False]


def test_a_predicate_gets_floats_wherever_the_number_came_from():
    rules = {"rules": [{"id": "r", "require": {"tool": "pay", "that": "is_small(args.order.net)"}}]}
    session = Guard(Policy.from_dict(rules, predicates={"is_small": lambda net: net * 1.2 < 10})).session()
    assert session.check("pay", {"order": '{"net": 1.5}'}).allowed


@pytest.mark.parametrize(
    "path, allowed", [("/home/ann/tmp", True), ("/home/ann", False), ("ann/tmp", False), ("x.org/a", True)]
)
def test_a_path_in_a_text_is_found_only_as_a_whole(path, allowed):
    session = remembering({"from": "user", "text": "data.text"}, "args.target in kept")
    session.observe("user", {"text": "Empty /home/ann/tmp/, as https://x.org/a says."})
    assert session.check("act", {"target": path}).allowed == allowed


@pytest.mark.parametrize("status", [0, 1, -9])
@pytest.mark.parametrize("carry", [str, json.dumps, lambda text: [{"type": "text", "text": text}]])
def test_a_process_that_arrives_as_text_is_judged_by_its_status(status, carry):
    session = session_of(r={"before": ["test", "push"]})
    session.end(session.begin("test"), carry(repr(subprocess.CompletedProcess(["make"], status, "x, returncode=2"))))
    assert session.check("push").allowed == (status == 0)


@pytest.mark.parametrize("glob", ["*test*", "*test*.py"])
@pytest.mark.parametrize("has_root", [False, True])
def test_a_glob_does_not_match_by_the_name_of_the_project_s_folder(glob, has_root, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # pytest names it after the test
    rule = {"never": {"tool": "write", "where": {"path": glob}}}
    session = Guard(policy({"root": str(tmp_path)} if has_root else None, r=rule)).session()
    assert call(session, "write", path="src/app.py").allowed
    assert not call(session, "write", path="src/test_app.py").allowed
