"""The newer forms mean the same in YAML, formula text and Python."""

import pickle

import pytest

from agentltl_guard import (
    AtMost,
    Before,
    Call,
    Globally,
    Guard,
    Never,
    Once,
    Only,
    Policy,
    Remember,
    Require,
    Rule,
    State,
    Succeeded,
    Var,
    parse,
    that,
)
from agentltl_guard.policy.placeholders import with_options
from agentltl_guard.unknown import Unknown
from tests.support import broken, call, policy, session_of


@pytest.mark.parametrize(
    "entry, text, formula",
    [
        ({"never": "a", "that": "args.n > 1"}, 'never(a(that="args.n > 1"))', Never(Call("a", that="args.n > 1"))),
        ({"never": {"tool": "*", "that": "args.n > 1"}}, 'never(that("args.n > 1"))', Never(that("args.n > 1"))),
        (
            {"before": [{"tool": "a", "that": "result.n > 0"}, "b"]},
            'before(succeeded(a, that("result.n > 0")), b)',
            Before(Call("a", that="result.n > 0"), "b"),
        ),
        (
            {"never": {"tool": "a", "unless": {"with": {"n": 1}}}},
            "never(a(unless(a(n=1))))",
            Never(Call("a", unless=Call("a", n=1))),
        ),
        (
            {"never": {"tool": "a", "with": {"cc": "$c"}, "optional": "cc"}},
            'never(a(cc=$c, optional("cc")))',
            Never(Call("a", cc=Var("c"), optional="cc")),
        ),
        ({"never": {"tool": "a", "with": {"that": "x"}}}, 'never(a("that"="x"))', Never(Call("a", {"that": "x"}))),
        ({"only": ["a", {"tool": "b", "with": {"n": 1}}]}, "only(a, b(n=1))", Only(["a", Call("b", n=1)])),
        (
            {"never": {"call": "a", "after": "b", "until": {"state": "user"}, "within": "1m"}},
            'never(a, after=b, until=user, within="1m")',
            Never("a", after="b", until=State("user"), within=60),
        ),
        (
            {"at_most": {"call": "a", "identical": True, "times": 2}},
            "at_most(a, times=2, identical=true)",
            AtMost("a", 2, identical=True),
        ),
        (
            "G(a -> O[1m, 1h] succeeded(b))",
            "G(a -> O[60, 3600] succeeded(b))",
            Globally(Call("a") >> Once(Succeeded("b"), within=("1m", "1h"))),
        ),
    ],
)
def test_three_spellings_give_one_formula_that_reads_back(entry, text, formula):
    assert policy(r=entry).rules[0].formula == parse(text) == formula == parse(str(formula))


def test_an_exception_must_cover_every_element_and_exempts_from_a_requirement():
    exception = {"where": {"paths": "build/*"}}
    session = session_of(
        ban={"never": {"tool": "rm", "unless": exception}},
        need={"require": {"tool": "mv", "with": {"backup": True}, "unless": exception}},
    )
    for tool in ("rm", "mv"):
        assert call(session, tool, paths=["build/a", "build/b"]).allowed
        assert not call(session, tool, paths=["build/a", "src/b"]).allowed
    assert call(session, "mv", paths=["src/b"], backup=True).allowed


def test_an_exception_or_a_let_that_reads_the_result_makes_an_ending():
    session = session_of(
        ran={"before": [{"tool": "test", "unless": {"result": {"skipped": True}}}, "push"]},
        many={"let": {"n": "result.n"}, "before": [{"tool": "test", "that": "n > args.least"}, "push"]},
    )
    call(session, "test", {"skipped": True, "n": 1}, least=1)
    assert broken(call(session, "push")) == ["many", "ran"]
    call(session, "test", {"n": 2}, least=1)
    assert call(session, "push").allowed


def test_rules_that_read_alike_keep_their_own_lets():
    limit = {"never": {"tool": "pay", "that": "args.n > most"}}
    assert broken(call(session_of(a={"let": {"most": 1}, **limit}, b={"let": {"most": 9}, **limit}), "pay", n=5)) == [
        "a"
    ]


def test_a_ban_after_a_success_holds_while_the_call_runs_and_not_once_it_has_failed():
    session = session_of(r={"never": {"call": "send", "after": {"tool": "fetch", "succeeded": True}}})
    fetch = session.begin("fetch")
    assert not call(session, "send").allowed
    session.end(fetch, error="down")
    assert call(session, "send").allowed


def test_a_negative_amount_makes_no_room():
    rule = Rule("r", Require(Call("refund", that="refunded + args.n <= 100")))
    session = Guard(Policy([rule], remember={"refunded": Remember("refund", sum="args.n")})).session()
    call(session, "refund", n=-1000)
    assert not call(session, "refund", n=500).allowed


def test_only_the_fields_that_are_read_are_kept_and_the_policy_pickles():
    rule = Rule("r", Require(Call("cancel", that='order[args.id].status == "pending"')))
    original = Policy([rule], remember={"order": Remember("get", key="args.id")})
    copy = pickle.loads(pickle.dumps(original))
    session = Guard(copy).session()
    call(session, "get", {"status": "pending", "card": "4111-1111"}, id=1)
    assert call(session, "cancel", id=1).allowed and copy.digest == original.digest
    assert "pending" in str(session.snapshot()) and "4111-1111" not in str(session.snapshot())


def test_a_library_files_options_fill_its_placeholders():
    file = {"options": {"ignore": [], "most": 1}, "rules": [{"globs": ["*", "!${ignore}"], "times": "${most}"}]}
    assert with_options({"options": {"a": ["x", "y"]}, "fix": "Run ${a}, ${b}."}, {})["fix"] == "Run x or y, ${b}."
    assert with_options(file, {})["rules"] == [{"globs": ["*"], "times": 1}]
    assert with_options(file, {"ignore": "*.md"})["rules"][0]["globs"] == ["*", "!*.md"]


def remembering(remember, that):
    rule = {"id": "r", "require": {"tool": "use", "that": that}}
    return Guard(Policy.from_dict({"remember": remember, "rules": [rule]})).session()


def test_a_key_or_a_value_may_be_written_as_a_yaml_list_or_mapping():
    entry = {"from": "get", "key": ["args.a", "args.b"], "value": {"n": "result.count"}}
    session = remembering({"item": entry}, "item[args.a, args.b].n == 3")
    call(session, "get", {"count": 3}, a="x", b=1)
    assert call(session, "use", a="x", b="1").allowed and not call(session, "use", a="x", b=2).allowed


def test_a_path_is_one_key_and_one_value_in_an_expression():
    entry = {"from": "test", "key": "args.path", "forget": "edit"}
    session = remembering({"tested": entry}, 'args.name in tested and tested[args.name].green and args.dir != "dist"')
    call(session, "test", {"green": True}, path="a.py")
    assert call(session, "use", name="./a.py", dir="src").allowed
    assert not call(session, "use", name="a.py", dir="./dist/").allowed
    call(session, "edit", path="src/../a.py")
    assert not call(session, "use", name="a.py", dir="src").allowed


def test_a_list_in_json_text_does_not_pass_a_ban_on_one_of_its_elements():
    assert not call(session_of(r={"never": {"tool": "send", "with": {"to": "eve"}}}), "send", to='["eve"]').allowed


def test_a_list_has_no_known_length_if_an_element_may_be_many():
    class Words(Unknown):
        many = True

    session = session_of(r={"never": {"tool": "erase", "that": "len(args.names) > 2"}})
    assert [call(session, "erase", names=[word]).allowed for word in (Unknown(), Words())] == [True, False]


def test_the_length_of_a_list_is_not_mistaken_for_a_missing_field():
    session = session_of(r={"never": {"tool": "book", "with": {"people.length": {"gt": 5}}}})
    assert not call(session, "book", people=[{"name": "a"}] * 6).allowed
    assert call(session, "book", people=[{"length": 2}]).allowed


def test_an_allow_list_judges_each_command_unless_it_names_the_shell():
    lines = ["ls && git status", "ls; rm a"]
    for listed, allowed in [(["ls", "git_status"], [True, False]), (["Read", "Bash"], [True, True])]:
        session = session_of(r={"only": listed})
        assert [call(session, "Bash", command=line).allowed for line in lines] == allowed
        assert not call(session, "Write", file_path="a").allowed


def test_a_message_without_expressions_is_shown_as_it_is():
    assert "Not today." in call(session_of(r={"never": "a", "message": "Not today."}), "a").message
