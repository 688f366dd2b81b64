"""What the model and the approver read."""

import pickle

import pytest

from agentltl_guard import Guard, Policy
from agentltl_guard.unknown import Unknown
from tests.support import Clock, call

ORDERS = {"order": {"from": "get_order", "key": "args.id"}}
READS = {"read_only": ["get_*", "find_*"]}


def guard_of(rule, *more, clock=None, **definitions):
    rules = [{"id": f"r{index or ''}", **each} for index, each in enumerate([rule, *more])]
    return Guard(Policy.from_dict({**definitions, "rules": rules}), clock=clock or Clock())


def body(decision):
    """The message without its headline."""
    return decision.message.splitlines()[1:]


def tied(tool, **more):
    return {"tool": tool, "with": {"id": "$x"}, **more}


def required(tool, that, **more):
    return {"require": {"tool": tool, "that": that}, **more}


@pytest.mark.parametrize(
    "rule, arguments, found",
    [
        ({"never": "pay"}, {}, "It is not allowed."),
        ({"never": {"tool": "p*", "with": {"n": {"gt": 5}}}}, {"n": 9}, "It is not allowed with n=9 (above 5)."),
        ({"never": {"tool": "pay", "where": {"to": "*@x.org"}}}, {"to": ["a", "b@x.org"]}, "with to='b@x.org'."),
        ({"require": {"tool": "pay", "with": {"in": {"in": ["a", "b"]}}}}, {"in": 1}, "must be 'a' or 'b', not 1."),
        ({"require": {"tool": "pay", "with": {"to": {"regex": r"^\d+$"}}}}, {"to": "x"}, "rule sets, not 'x'"),
        ({"require": {"tool": "pay", "where": {"to": "DE*"}}}, {}, "starting with 'DE', but is missing."),
        ({"only": ["get_*"]}, {}, "It is not among the tools that may be used."),
        ({"at_most": {"call": "pay", "sum": "n", "total": 9}}, {"n": "lots"}, "n='lots' is no amount"),
        ({"before": [tied("quote"), tied("pay")]}, {"id": 7}, "It first needs a successful `quote(id=7)`."),
        ({"before": [tied("quote"), tied("pay")]}, {}, "`quote(no id)`"),
        ({"ltl": "G(pay(id=$x) -> O succeeded(quote(id=$x)))"}, {"id": 7}, "Whenever `pay(id=7)` is called"),
        (required("pay", "1 <= args.n <= 5"), {"n": 9}, "`n` (9) is above 5."),
        (required("pay", "args.n > 0 and args.u in ['a', 'b']"), {"n": 1, "u": "c"}, "`u` is 'c', not 'a' or 'b'."),
        (required("pay", "all(n < 3 for n in args.ns)"), {"ns": [1, 4]}, "`n` (4) is at least 3."),
        (required("pay", "args.to.startswith('DE')"), {"to": "FR1"}, "`to` ('FR1') does not start with 'DE'."),
        (required("pay", r"matches(args.to, '^\d+$')"), {"to": "x"}, "`to` ('x') does not have the form"),
        (required("pay", "now - time(args.at) < duration('1h')"), {"at": "1970-01-12T10:46:40"}, "(3h) is at least 1h"),
        (required("pay", "args.n + args.m < 5"), {"n": 3, "m": 4}, "`n + m` (7, as `n` is 3 and `m` is 4) is at least"),
        (required("pay", "args.n + 1 < 5"), {"n": "x"}, "`n + 1` is unknown, since `n` is 'x'.\nFix it"),
        (required("pay", "args.n < 5"), {}, "`n` is unknown: it is missing or unusable."),
        ({"never": {"tool": "pay", "unless": {"that": "args.n < 5"}}}, {}, "`n` is unknown"),
        ({"ltl": 'G !(pay & that("args.n > 5"))'}, {"n": 9}, "- Rule 'r': `n` (9) is above 5."),
        (required("pay", "args.n < 5", message="{args.n} is too many."), {"n": 9}, "- Rule 'r': 9 is too many."),
    ],
)  # fmt: skip
def test_what_was_found_has_real_values_and_no_notation(rule, arguments, found):
    message = guard_of(rule).session().begin("pay", arguments).message
    assert found in message
    assert not any(mark in message for mark in ("$", "*", "\\d", "args."))


def test_a_limit_says_what_is_left_and_when_it_frees_but_not_what_resets_it():
    clock = Clock()
    rule = {"at_most": {"call": tied("send"), "times": 1, "within": "10m", "since": tied("reset")}}
    session = guard_of(rule, clock=clock).session()
    call(session, "send", id=1)
    clock.now += 200
    refused = session.begin("send", {"id": 1})
    assert "1 for id=1 in any 10m, and it is used up for the next 7m." in refused.message
    assert "reset" not in refused.message and refused.way_out is None


def test_a_ban_that_can_be_lifted_has_a_way_out():
    session = guard_of({"ltl": "!ship W succeeded(approve)"}).session()
    assert [step.name for step in session.begin("ship").way_out] == ["approve"]


def test_only_harmless_steps_are_ordered():
    guard = guard_of({"before": ["look", "act"]})
    assert body(guard.session().begin("act"))[-1].startswith("Only if the task itself calls for it: call look()")
    guard.declare_tools(["look", "act"], read_only=["look"])
    assert body(guard.session().begin("act"))[-1] == "What to do: call look(), then call `act` again."


def test_advice_names_real_tools_and_their_required_arguments_and_leaves_defaults_out():
    guard = guard_of({"before": [{"tool": "find_*", "with": {"fuzzy": False}}, "act"]}, settings=READS)
    fuzzy = {"fuzzy": {"default": False}}
    guard.declare_tools({
        "find_by_email": {"properties": {"email": {}, **fuzzy}, "required": ["email"]},
        "find_by_zip": {"properties": {"zip": {}, **fuzzy}, "required": ["zip"]},
        "act": {},
    })  # fmt: skip
    assert body(guard.session().begin("act")) == [
        "- Rule 'r': It first needs a successful `find_by_email` or `find_by_zip`.",
        "What to do: call find_by_email(email=…) or find_by_zip(zip=…), then call `act` again.",
    ]


def test_a_shell_command_is_to_be_run_without_its_default_flags():
    session = guard_of({"before": [{"tool": "pytest", "with": {"collect_only": False}}, "git_push"]}).session()
    message = session.begin("Bash", {"command": "git push"}).message
    assert "run `pytest`, then" in message and "collect_only" not in message


def test_advice_takes_one_alternative_and_gives_one_value_to_each_call():
    either = {"before": [[{"tool": "t", "with": {"a": 1}}, {"tool": "t", "with": {"b": 2}}], "go"]}
    [step] = guard_of(either).session().begin("go").way_out
    assert step.arguments in ({"a": 1}, {"b": 2})
    steps = guard_of({"before": [tied("get"), tied("put")]}).session().begin("put", {"id": ["a", "b"]}).way_out
    assert sorted(step.arguments["id"] for step in steps) == ["a", "b"]


def test_the_model_is_not_told_what_a_result_must_show():
    session = guard_of({"before": [{"tool": "find_user", "result": "$x"}, tied("act")]}, settings=READS).session()
    assert body(session.begin("act", {"id": "eve"})) == [
        "- Rule 'r': 'eve' has not come from `find_user`. Use only a value that has.",
        "What to do: call find_user() first.",
    ]
    call(session, "find_user", "bob")
    [line] = body(session.begin("act", {"id": "eve"}))
    assert line.endswith("`find_user` has already returned 'bob'.")


@pytest.mark.parametrize("test", [{"result": {"failed": 0}}, {"that": "result.failed == 0"}])
def test_a_bad_answer_is_stated_and_a_stale_good_one_is_asked_for_again(test):
    session = guard_of({"before": {"first": {"tool": "test", **test}, "then": "push", "since": "edit"}}).session()
    call(session, "test", {"failed": 2})
    assert "already returned failed=2" in session.begin("push").message and session.begin("push").way_out is None
    call(session, "test", {"failed": 0})
    call(session, "edit")
    assert [step.name for step in session.begin("push").way_out] == ["test"]


def test_an_obligation_states_its_known_answer_too():
    session = guard_of({"finally": {"tool": "check", "result": {"state": "green"}}}).session()
    call(session, "check", {"state": "red"})
    assert session.finish().message.endswith("`check` has already returned state='red'.")


def test_a_missing_record_is_said_once_and_accuses_nobody():
    pending = required("cancel", "order[args.id].open", message="It has shipped.", why="Too late.")
    session = guard_of(pending, required("cancel", "order[args.id].mine"), remember=ORDERS, settings=READS).session()
    refused = session.begin("cancel", {"id": "A"})
    assert body(refused) == [
        "- Rule 'r' and 1 more: `order` for 'A' is unknown so far.",
        "What to do: call get_order(id='A') first.",
    ]
    assert refused.violations[0].unknown == ("order[args.id]",)


def test_a_total_shows_its_parts_and_is_never_a_missing_record():
    remember = {"spent": {"from": ["pay", "fee"], "sum": "args.n"}}
    session = guard_of(required("pay", "spent + args.n <= 10"), remember=remember).session()
    session.begin("pay", {"n": 6})
    assert "`spent + n <= 10`" in (message := session.begin("pay", {"n": 6}).message)
    assert "`spent` is between 0 and 6 and `n` is 6" in message
    call(session, "fee", n="lots")
    refused = session.begin("pay", {"n": 1})
    assert "`spent` is unknown" in refused.message and refused.way_out is None


def test_a_look_up_comes_after_what_it_needs_itself():
    remember = ORDERS | {"user": {"from": "find_user"}}
    rules = (
        required("cancel", "order[args.id].open"),
        required("get_order", "user.active"),
        {"before": ["hi", "find_user"]},
    )
    session = guard_of(*rules, remember=remember).session()
    assert [step.name for step in session.begin("cancel", {"id": "A"}).way_out] == ["hi", "find_user", "get_order"]
    call(session, "hi")
    call(session, "find_user", {"active": False})
    assert session.begin("cancel", {"id": "A"}).way_out is None


@pytest.mark.parametrize(
    "that",
    [
        "order[args.id].owner == context.user",
        "order[context.user].open",
        "args.id + context.user == 'x'",
        "args.id in [context.user]",
    ],
)
def test_no_value_of_the_context_is_given_away(that):
    session = guard_of(required("cancel", that), remember=ORDERS, context=["user"]).session(context={"user": "s3cret"})
    for _ in range(2):
        refused = session.begin("cancel", {"id": "A"})
        assert not refused.allowed and "s3cret" not in f"{refused.message}{refused.prompt}{refused.way_out}"
        call(session, "get_order", {"owner": "bob"}, id="A")


def test_no_value_of_another_session_is_given_away():
    owed = {"finally": {"call": tied("close"), "since": tied("open")}, "scope": "project"}
    looked_up = {"before": [{"tool": "find", "result": "$x"}, tied("use")], "scope": "project"}
    owned = required("cancel", "order[args.id].owner == 'me'", scope="project")
    guard = guard_of(owed, looked_up, owned, remember=ORDERS)
    other, session = guard.session("other"), guard.session("own")
    call(other, "open", id="s3cret")
    call(other, "find", "s3cret")
    call(other, "get_order", {"owner": "s3cret"}, id="A")
    for refused in (session.end_turn(), session.begin("use", {"id": 1}), session.begin("cancel", {"id": "A"})):
        assert not refused.allowed and "s3cret" not in refused.message


def test_an_unknown_value_is_named_as_the_cause_and_no_message_accuses():
    rule = {"never": [{"tool": "push", "with": {"force": True}}, {"tool": "push", "with": {"to": "main"}}]}
    session = guard_of(rule | {"message": "That would destroy work."}).session()
    unsure = session.begin("push", {"force": False, "to": Unknown("$BRANCH")})
    assert unsure.violations[0].unknown == ("$BRANCH",)
    assert "`$BRANCH` is unknown" in unsure.message and "destroy" not in unsure.message
    sure = session.begin("push", {"force": True, "to": Unknown("$BRANCH")})
    assert sure.violations[0].unknown == () and "destroy" in sure.message
    assert session.begin("push", {"force": "maybe"}).violations[0].unknown == ("force",)


@pytest.mark.parametrize(
    "rule", [required("push", "args.to != 'main'"), {"at_most": {"call": "push", "sum": "to", "total": 1}}]
)
def test_an_unknown_value_in_a_condition_or_a_sum_is_named_too(rule):
    refused = guard_of(rule).session().begin("push", {"to": Unknown("$BRANCH")})
    assert refused.violations[0].unknown == ("$BRANCH",) and "`$BRANCH` is unknown" in refused.message


def test_an_approver_reads_what_and_why_in_two_lines():
    rule = {"never": {"tool": "pay", "with": {"amount": {"gt": 100}}}, "mode": "ask", "why": "It is a lot."}
    guard = guard_of(rule)
    asked = guard.session().begin("pay", {"amount": 300, "to": "x\n\x1b[2Jy"})
    assert asked.prompt.splitlines() == [
        r"The agent wants to call pay(amount=300, to='x\n\x1b[2Jy').",
        "It has amount=300 (above 100). It is a lot. (rule 'r')",
    ]
    assert pickle.loads(pickle.dumps(asked)).prompt == asked.prompt
    assert "Each use of `pay(amount > 100)` needs a person's approval." in guard.policy.describe()


def test_confirm_tells_the_model_to_put_the_call_to_the_user():
    guard = guard_of({"never": "cancel", "mode": "confirm"})
    session = guard.session()
    session.observe("user", {"text": "Cancel it."})
    message = session.begin("cancel").message
    assert "ask for a yes" in message and "not allowed" not in message
    assert "Never" not in guard.policy.describe()


def test_a_message_is_about_the_moment_of_the_refusal():
    session = guard_of(required("refund", "args.n <= order[args.id].total"), remember=ORDERS).session()
    call(session, "get_order", {"total": 5}, id="A")
    refused = session.begin("refund", {"id": "A", "n": 9})
    call(session, "get_order", {"total": 7}, id="A")
    assert "`n` (9) is above `order.total` (5)." in refused.message


def test_a_huge_argument_gives_a_short_message():
    session = guard_of(required("put", "len(args.rows) < 3 or args.rows == []")).session()
    refused = session.begin("put", {"rows": [{"text": "x" * 1000}] * 2_000})
    assert len(refused.message) < 400 and len(refused.prompt) < 600


@pytest.mark.parametrize(
    "rule, arguments, text",
    [
        ({"never": {"tool": "pay", "with": {"n": {"gt": 100}}}}, {"n": 150}, "n=150 (above 100)"),
        ({"never": "pay", "message": "No {tool} of {args.n}."}, {}, "No pay of (unknown)."),
        ({"require": {"tool": "pay", "that": "args.id in order"}}, {"id": "A"}, "which comes from `get_order`"),
        (
            {"require": {"tool": "pay", "that": "all(order[id].is_open for id in args.ids)"}},
            {"ids": ["A", "B"]},
            "call get_order(id='A'), then call get_order(id='B') first",
        ),
    ],
)
def test_a_refusal_leaves_out_no_bound_source_or_message(rule, arguments, text):
    rules = {"remember": {"order": {"from": "get_order", "key": "args.id"}}, "rules": [{"id": "r", **rule}]}
    assert text in Guard(Policy.from_dict(rules)).session().check("pay", arguments).message
