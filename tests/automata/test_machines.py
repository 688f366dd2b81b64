"""From a rule to its verdicts, in the corners that random rules do not reach."""

import pytest

from agentltl_guard import Guard, Never, PolicyError, Predicate, Rule
from agentltl_guard.automata import compiler, journal, keys
from agentltl_guard.unknown import Unknown
from tests.support import Clock, broken, call, policy, session_of

pytestmark = pytest.mark.filterwarnings("ignore::agentltl_guard.PolicyWarning")


def allowed(session, *calls):
    """Each call is a tool, or a tool and its arguments."""
    pairs = ((each, {}) if isinstance(each, str) else each for each in calls)
    return [call(session, tool, **arguments).allowed for tool, arguments in pairs]


@pytest.mark.parametrize(
    ("rule", "problem"),
    [
        ("F a & G !a", "No run can satisfy"),
        ("false", "No run can satisfy"),
        ("!drop", "outside any temporal operator"),
        ("forall $x. G !drop", "never uses"),
        ("before(a(p=$x), b)", "every possible value"),
        ("G(a(p=$x) -> at_most(b(p > $x), times=1))", "cannot compare"),
    ],
)
def test_a_rule_that_cannot_mean_what_it_says_does_not_load(rule, problem):
    with pytest.raises(PolicyError, match=problem):
        policy(slip=rule)


def test_a_formula_with_too_many_parts_does_not_load(monkeypatch):
    monkeypatch.setattr(compiler, "MAX_FORMULA_SIZE", 5)
    with pytest.raises(PolicyError, match="more than 5 parts"):
        policy(large="G(a | b | c | d)")


def test_under_exists_a_prerequisite_may_bind_what_its_call_does_not():
    session = session_of(order="exists $u. before(login(user=$u), pay)")
    assert allowed(session, "pay", ("login", {"user": "ann"}), "pay") == [False, True, True]


def test_a_declared_state_holds_by_its_name_and_by_a_true_flag_on_any_state():
    for name, data, permits in [
        ("ready", {}, True),
        ("tick", {"ready": True}, True),
        ("tick", {"ready": False}, False),
    ]:
        session = session_of(states=["ready"], order={"before": ["ready", "go"]})
        session.observe(name, data)
        assert session.check("go").allowed == permits


def test_calls_without_a_value_share_an_allowance_only_if_their_tool_is_named():
    each = {"tool": ["pay", "send_*"], "with": {"to": "$to"}}
    session = session_of(once={"at_most": {"call": each, "times": 1}})
    assert allowed(session, "send_mail", "send_mail", "pay", "pay") == [True, True, True, False]


def test_a_limit_counts_all_its_targets_and_refunds_only_those_that_ask_for_success():
    session = session_of(twice={"at_most": {"call": ["send", {"tool": "pay", "succeeded": True}], "times": 2}})
    for tool in ("send", "pay", "pay"):
        assert call(session, tool, error="down").allowed
    assert allowed(session, "pay", "send") == [True, False]


def test_a_limit_for_each_value_of_a_result_counts_when_the_call_ends():
    made = {"tool": "make", "result": {"owner": "$o"}}
    session = session_of(once={"at_most": {"call": made, "times": 1}})
    endings = [session.end(session.begin("make"), {"owner": owner}) for owner in ("ann", "bob", "ann")]
    assert [broken(ending) for ending in endings] == [[], [], ["once"]]


def test_a_check_is_made_for_every_atom_of_an_event_that_has_one():
    large = {"tool": "pay", "with": {"to": "$to"}, "that": "args.n > 5"}
    session = session_of(once={"at_most": {"call": [large, {"tool": "pay", "that": "args.n < 0"}], "times": 1}})
    assert allowed(session, *[("pay", {"to": "ann", "n": n}) for n in (1, 1, 9, 1, 9)]) == [True] * 4 + [False]


def test_a_call_that_its_check_ruled_out_is_no_reset_when_it_ends():
    since = {"tool": "edit", "that": "args.lines > 0"}
    session = session_of(tested={"before": {"first": "test", "then": "push", "since": since}})
    edit = session.begin("edit", {"lines": 0})
    call(session, "test")
    assert session.check("push").allowed
    session.end(edit)
    assert session.check("push").allowed


def test_what_a_rule_remembered_is_forgiven_only_if_it_would_break_every_later_event():
    session = session_of(keep={"ltl": "G !O drop", "mode": "log"}, order={"ltl": "G(drop -> !Y O drop)", "mode": "log"})
    assert [broken(call(session, tool)) for tool in ("drop", "read", "drop", "drop")] == [
        ["keep"],
        [],
        ["keep", "order"],
        ["keep", "order"],
    ]


def test_a_rule_that_minds_running_calls_sees_the_events_that_come_meanwhile():
    session = session_of(alone="G(running(backup) -> (backup | ended(backup) | running(wait)))")
    session.begin("backup")
    assert not session.check("other").allowed


def test_a_window_that_any_call_opens_sees_the_calls_that_no_rule_names():
    clock = Clock()
    session = Guard(policy(quiet="G(backup -> !O[10s] (!backup))"), clock=clock).session()
    other = session.begin("other")
    assert not session.check("backup").allowed
    clock.now += 11
    session.end(other)
    assert session.check("backup").allowed


def test_only_the_calls_that_were_held_for_too_long_can_no_longer_be_handed_back(monkeypatch):
    monkeypatch.setattr(journal, "MAX_JOURNAL", 2)
    session = session_of(once="at_most(pay(to=$to), times=1)")
    for held in reversed(session.begin_turn([("pay", {"to": to}) for to in "abc"])):
        session.release(held)
    assert allowed(session, *[("pay", {"to": to}) for to in "abc"]) == [False, True, True]


def test_a_result_that_is_too_large_to_read_may_be_anything():
    session = session_of(permit='before(succeeded(scan, ok="yes"), go)', ban='G(succeeded(scan, bad="yes") -> G !run)')
    call(session, "scan", dict.fromkeys(["ok", "bad"], "x" * 16_000_001))
    assert allowed(session, "go", "run") == [False, False]


@pytest.mark.parametrize("value", ["prod", '["prod"]', ["prod"], Unknown(), "x" * 16_000_001], ids=type)
@pytest.mark.parametrize("test", ["prod", {"in": ["prod"]}])
def test_a_ban_on_a_value_holds_however_the_value_comes(test, value):
    session = session_of(keep={"never": {"tool": "drop", "with": {"env": test}}})
    assert allowed(session, ("drop", {"env": value}), ("drop", {"env": "test"})) == [False, True]


@pytest.mark.parametrize(
    ("predicate", "banned"), [(lambda *_: True, True), (lambda *_: False, False), (lambda *_: 1 / 0, True)]
)
def test_a_predicate_that_fails_counts_against_the_call(predicate, banned):
    assert Guard([Rule("odd", Never(Predicate(predicate)))]).session().check("any").allowed != banned


def test_rules_with_the_same_text_and_other_predicates_are_other_rules():
    rules = [Rule(tool, Never(Predicate(lambda name, _, tool=tool: name == tool))) for tool in ("drop", "wipe")]
    session = Guard(rules).session()
    assert [broken(session.check(tool)) for tool in ("drop", "wipe")] == [["drop"], ["wipe"]]


def test_a_predicate_is_given_the_arguments():
    session = Guard([Rule("large", Never(Predicate(lambda _, arguments: arguments.get("n", 0) > 5)))]).session()
    assert allowed(session, ("pay", {"n": 1}), ("pay", {"n": 9})) == [True, False]


def test_a_shell_command_with_a_dash_is_known_beside_a_glob():
    session = session_of(keep={"never": {"tool": ["apt-get", "git_*"]}})
    assert allowed(session, ("Bash", {"command": "apt-get moo"}), ("Bash", {"command": "ls"})) == [False, True]


def test_an_event_that_combines_too_many_values_is_refused(monkeypatch):
    monkeypatch.setattr(keys, "MAX_COMBINATIONS", 8)
    session = session_of(pairs="G(grant(user=$u) & grant(file=$f) -> G !take(user=$u, file=$f))")
    assert session.begin("grant", {"user": [1, 2, 3], "file": [1, 2, 3]}).obstacle == "too_large"


def test_an_ending_with_a_tested_result_holds_for_each_value_that_its_call_named():
    bans = (f"G(succeeded(send({name}=$x), ok=true) -> G !{name}_again(p=$x))" for name in ("to", "cc"))
    session = session_of(once=" & ".join(bans))
    call(session, "send", {"ok": True}, to=1, cc=2)
    assert allowed(session, ("to_again", {"p": 1}), ("cc_again", {"p": 2}), ("cc_again", {"p": 1})) == [
        False,
        False,
        True,
    ]
