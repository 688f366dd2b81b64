"""Corners of the rule language, each as a short run. `tool!` fails, and `@name` is a state."""

import pytest

from agentltl_guard import Guard, Never, Predicate, Rule, verify_trace
from agentltl_guard.automata.program import Program
from tests.support import broken, call, policy, session_of

SEALED = "G(open -> F close) & G(seal -> G !close)"


def named_by(session, run):
    def step(word):
        if word[0] == "@":
            return session.observe(word[1:])
        return call(session, word.rstrip("!"), error="failed" if word[-1] == "!" else None)

    return [word for word in run.split() if broken(step(word))]


@pytest.mark.parametrize(
    "rule, run, named, completes",
    [
        ({"ltl": SEALED, "mode": "log"}, "open seal ls close ls", ["seal", "close"], True),
        ({"ltl": "G(failed(test) -> G !push) & F push"}, "test! ls push", ["push"], False),
        ({"ltl": "G !O drop", "mode": "log"}, "drop ls drop", ["drop", "drop"], True),
        ({"before": ["approved", "pay"]}, "approved pay @approved pay", ["pay"], True),
        ({"finally": {"call": "pay", "since": "approved"}}, "pay @approved", [], False),
        ({"never": "user"}, "user @user", ["user", "@user"], True),
        ({"ltl": "within_steps(a, b, 2)"}, "a b!", [], False),
        ({"ltl": "in_order([a, b])"}, "b a! a b", [], True),
    ],
)
def test_runs(rule, run, named, completes):
    session = Guard(policy(states=["approved"], r=rule)).session()
    assert (named_by(session, run), session.finish().allowed) == (named, completes)


def test_in_order_means_that_a_step_begins_after_the_one_before():
    session = session_of(r="in_order([a, b])")
    early = session.begin("b")
    call(session, "a")
    session.end(early)
    assert not session.finish().allowed


@pytest.mark.parametrize(
    "conditions, arguments, matches",
    [
        ({"x.y": 1}, {"x.y": 1}, True),
        ({"x.y": 1}, {"x": [{"y": 1}]}, True),
        ({"argv.1": "b"}, {"argv": ["a", "b"]}, True),
        ({"argv.0": "b"}, {"argv": ["a", "b"]}, False),
        ({"x": "$v", "y": "$v"}, {"x": 1, "y": 1.0}, True),
        ({"x": "$v", "y": "$v"}, {"x": 1, "y": 2}, False),
    ],
)
def test_paths_and_variables_in_a_ban_and_in_a_demand(conditions, arguments, matches):
    target = {"tool": "a", "with": conditions}
    assert session_of(r={"never": target}).begin("a", arguments).allowed != matches
    assert session_of(r={"require": target}).begin("a", arguments).allowed == matches


def test_an_absent_argument_sets_a_ban_off_and_meets_no_demand():
    target = {"tool": "a", "with": {"x": "$v"}}
    assert not session_of(r={"never": target}).begin("a").allowed
    assert not session_of(r={"require": target}).begin("a").allowed


def test_variables_that_are_bound_apart_are_not_kept_in_pairs():
    session = session_of(r="G(read(u=$u, d=$d) -> O succeeded(login(u=$u)) & O succeeded(share(d=$d)))")
    for number in range(200):
        call(session, "login", u=f"u{number}"), call(session, "share", d=f"d{number}")
    assert [call(session, "read", u="u3", d=name).allowed for name in ("d9", "other")] == [True, False]
    assert session.snapshot()["size"] < 500


def test_a_budget_is_kept_for_what_is_still_owed():
    owed = {f"r{number}": {"finally": f"t{number}"} for number in range(6)}
    session = session_of(budget={"at_most": {"call": "*", "times": 12}}, **owed)
    assert [call(session, tool).allowed for tool in ["x"] * 7 + ["t0"]] == [True] * 6 + [False, True]


def test_a_policy_that_only_logs_refuses_no_unreadable_line():
    modes = [session_of(r={"never": "rm", "mode": mode}) for mode in ("log", "warn")]
    assert [session.begin("Bash", {"command": "eval $X"}).action for session in modes] == ["allow", "ask"]


def test_a_predicate_cannot_change_the_arguments():
    arguments = {"n": 5}
    session = Guard([Rule("r", Never(Predicate(lambda tool, given: given.clear())))]).session()
    assert not session.begin("a", arguments).allowed and arguments == {"n": 5}


@pytest.mark.parametrize("error, failed", [("", True), (TimeoutError(), True), (None, False), (False, False)])
def test_an_error_means_the_same_live_and_afterwards(error, failed):
    rules = policy(r={"before": ["a", "b"]})
    call(session := Guard(rules).session(), "a", error=error)
    recorded = verify_trace([{"tool": "a", "error": error}, {"tool": "b"}], rules)
    assert (session.begin("b").allowed, recorded.score) == (not failed, 1 - failed)


def test_any_order_of_layers_counts_once_and_sees_the_defaults():
    guard = Guard(policy(once="at_most(a, times=1)", dry={"require": {"tool": "a", "with": {"dry": True}}}))
    innermost = guard.wrap(lambda name, arguments: "ran")
    tool = guard.tool(guard.tool(lambda dry=True: innermost("a", {"dry": dry}), name="a"), name="a")
    session = guard.session()
    assert session.wrap(guard.wrap(lambda name, arguments: tool(**arguments)))("a", {}) == "ran"
    assert broken(session.check("a", {"dry": True})) == ["once"]


def test_a_reset_that_names_one_of_two_variables_hands_back_only_its_own():
    session = session_of(r="at_most(get(u=$u, d=$d), times=1, since=pay(u=$u))")
    pairs = [{"u": u, "d": d} for u in "ab" for d in "xy"]
    assert all(call(session, "get", **pair).allowed for pair in pairs)
    call(session, "pay", u="a")
    assert [call(session, "get", **pair).allowed for pair in pairs * 2] == [True, True] + [False] * 6


def test_a_call_that_names_one_of_two_variables_pays_all_their_debts():
    session = session_of(r="finally(save(u=$u), since=edit(u=$u, d=$d))")
    for _ in range(2):
        for u, d in ("ax", "ay", "bx"):
            call(session, "edit", u=u, d=d)
        call(session, "save", u="a")
        assert [dict(values) for values in session.end_turn().violations[0].values] == [{"u": "b", "d": "x"}]
        call(session, "save", u="b")
        assert session.end_turn().allowed


def test_only_with_a_shell_tool_is_put_to_the_line_and_not_to_its_commands():
    machines = policy(r={"only": ["Read", "Bash"]}).machines.values()
    program = Program(machines, shell_tools=["Bash"])
    assert program.lines["Bash"].read({}) == program.calls["Bash"].read({})
    assert program.commands["git_status"].read({}) == {}


def session_under(rule, **options):
    return Guard(policy(r=rule), **options).session()


def test_a_message_that_is_read_late_shows_the_session_as_it_was():
    rule = {"before": [{"tool": "read", "with": {"id": "$i"}}, {"tool": "write", "with": {"id": "$i"}}]}
    at_once = session_under(rule).begin("write", {"id": "a"}).message
    session, arguments = session_under(rule), {"id": "a"}
    refused = session.begin("write", arguments)
    session.end(session.begin("read", arguments))
    arguments["id"] = "b"
    session.finish()
    assert refused.message == at_once
    assert [(step.name, step.arguments) for step in refused.way_out] == [("read", {"id": "a"})]


@pytest.mark.parametrize(
    ("tests", "result", "permits"),
    [
        ({"result": {"ok": True}}, {"ok": True, "error": "x"}, False),
        ({"result": {"ok": False}}, {"ok": False}, True),
        ({"that": "result.exit_code == 1"}, '{"exit_code": 1}', True),
        ({"that": "not known(result.error)"}, {"ok": False}, False),
    ],
)
def test_a_failure_permits_only_what_tests_the_field_that_shows_it(tests, result, permits):
    session = session_under({"before": [{"tool": "test", **tests}, "push"]})
    session.end(session.begin("test"), result)
    assert session.begin("push").allowed == permits


@pytest.mark.parametrize("url", ["file://localhost/srv/private/a", "file:///srv/%70rivate/a", "FILE:///srv/private/a"])
def test_a_file_url_is_its_path(url):
    session = session_under({"never": {"tool": "read", "where": {"path": "/srv/private/*"}}})
    assert not session.begin("read", {"path": url}).allowed


def test_a_call_that_no_rule_names_reports_a_missed_deadline_once():
    now = 0
    session = session_under({"finally": {"call": "close", "since": "open", "within": 60}}, clock=lambda: now)
    session.end(session.begin("open"))
    now = 60
    other = session.begin("other")
    assert other.violations == ()
    now = 61
    assert [violation.cause for violation in session.end(other).violations] == ["overdue"]
    assert session.begin("other").violations == ()
