"""A rule that cannot work is an error at load, and a misspelt name is noticed."""

import pytest

from agentltl_guard import Policy, PolicyError
from agentltl_guard.policy.checks import unknown_arguments
from tests.support import policy


def load(tmp_path, text):
    (tmp_path / "policy.yaml").write_text(text)
    return Policy.from_file(tmp_path / "policy.yaml")


@pytest.mark.parametrize(
    "rule, cause",
    [
        ("never: args.n > 5", "under `that`"),
        ("only: [a, args.to in said]", "under `that`"),
        ("never: $t", "$t is no variable"),
        ("never: '!get_*'", "`unless` or `only`"),
        ("never: 'git_{push,pull}'", "in a list"),
        ("never: {tool: a, where: {path: 'src/${m}.py'}}", "$m is no variable"),
        ("never: {tool: a, with: {p: {regex: '^test_$m'}}}", "$m is no variable"),
        ("never: {tool: a, with: {p: $m, q: test_$m}}", "$m is no variable"),
        ("never: {tool: a, with: {p: $m, q: {in: [$m]}}}", "$m is no variable"),
        ("never: {tool: a, where: {path: '!dist'}}", '["*", "!dist"]'),
        ("never: {tool: a, where: {path: '*.{js,ts}'}}", "list of globs"),
        ("never: {tool: a, where: {path: '^src/.*'}}", "is a regex"),
        ("never: {tool: a, with: {passengers.length: {gt: 5}}}", "len(args.passengers)"),
        ("never: {tool: a, with: {'items[0].id': 1}}", "is no path"),
        ("never: {tool: a, with: {to: 1}, optional: [cc]}", "'cc'"),
        ("never: {tool: a, unless: {with: {p: $x}}}", "cannot use the variable"),
        ("never: {tool: a, unless: {}}", "is empty"),
        ("never: {call: a, until: b}", "that `after` starts"),
        ("never: {tool: a, that: data.x > 1}", "Only a state"),
        ("never: {state: user, that: args.x > 1}", "read its `data`"),
        ("never: {tool: a, that: context.user == 1}", "context: [user]"),
        ("only: [{state: user}]", "before it runs"),
        ("at_most: {call: a, identical: true, sum: n, total: 1}", "`times` alone"),
        ("""ltl: 'G(succeeded(a) -> that("args.n > 1"))'""", "another kind of event"),
        ("ltl: G(a -> F[1h] b)", "Only O, H and S"),
        ("ltl: G(a -> O[1h, 1m] b)", "the shorter first"),
        ("message: '{args.a'\n    never: a", "write it twice"),
        ("let: {x: y, y: '1'}\n    never: a", "In `let.x`: There is no name 'y'"),
        ("let: {ids: [p.id for p in args.l]}\n    never: a", "whole list or mapping in quotes"),
        ("never: {tool: a, with: {n: {gt: 100, lt: 0}}}", "give two targets"),
        ("never: {tool: a, with: {n: {gt: 1, le: 1}}}", "No number passes"),
        ("never: {tool: deploy, unless: approve}", "approve is never deploy"),
        ("""never: {tool: a, that: 'glob(args.p, "*.{js,ts}")'}""", "list of globs"),
        ("""never: {tool: a, that: 'glob(args.p, "!dist")'}""", "matches nothing"),
        ("""never: {tool: a, with: {p: $m}, that: 'args.q == "$m"'}""", "$m is no variable"),
        ("let: {args: '1'}\n    never: a", "is taken"),
    ],
)
def test_a_rule_that_would_do_nothing(tmp_path, rule, cause):
    with pytest.raises(PolicyError) as error:
        load(tmp_path, f"rules:\n  - id: r\n    {rule}\n")
    assert "policy.yaml:3: Rule 'r'" in str(error.value) and cause in str(error.value)


@pytest.mark.parametrize(
    "entry, cause",
    [
        ("{from: get, key: arg.id}", "Did you mean 'args'"),
        ("{from: {tool: get, with: {id: $x}}}", "Use `key`"),
        ("{from: get, sum: args.n, text: result}", "only one of"),
        ("{from: get, each: result.items}", "needs a `key`"),
        ("{from: {state: user}, text: result}", "no `result`"),
        ("[{from: a, key: args.id}, {from: b}]", "must agree"),
        ("{form: get}", "Did you mean 'from'"),
    ],
)
def test_a_memory_that_would_keep_nothing(tmp_path, entry, cause):
    with pytest.raises(PolicyError) as error:
        load(tmp_path, f"rules: [{{id: r, never: a}}]\nremember:\n  m: {entry}\n")
    assert "policy.yaml:3: " in str(error.value) and cause in str(error.value)


@pytest.mark.parametrize(
    "tests",
    [
        {"where": {"p": ["$HOME/*", "*$*TOKEN*", "*[$]x*"]}},
        {"with": {"p": {"regex": r"\$x|[$]y|z$"}, "box.length": 1, "dimensions.length": 1, "q": "$5 or $x"}},
    ],
)
def test_what_only_looks_like_a_mistake_loads(tests):
    assert policy(r={"never": {"tool": "a", **tests}}).rules


ORDER = {"properties": {"total": {}, "items": {"type": "array", "items": {"properties": {"price": {}}}}}}
TOOLS = {"get": {"properties": {"id": {}}, "outputSchema": ORDER}, "refund": {"properties": {"id": {}, "amount": {}}}}


def with_orders(that):
    rule = {"id": "r", "require": {"tool": "refund", "that": that}}
    return Policy.from_dict({"remember": {"order": {"from": "get", "key": "args.id"}}, "rules": [rule]})


@pytest.mark.parametrize(
    "that, meant",
    [
        ("args.amount <= sum(i.price for i in order[args.id].items)", []),
        ("args.amout > 1", ["amount"]),
        ("order[args.id].totl > 1", ["total"]),
        ("all(i.prize > 1 for i in order[args.id].items)", ["items.*.price"]),
        ("order[args.id].items.length > 1", [None]),
    ],
)
def test_an_expression_is_checked_against_schemas(that, meant):
    assert [each.near_miss for each in unknown_arguments(with_orders(that), TOOLS, complete=True)] == meant


@pytest.mark.parametrize("message, meant", [("{args.amount}", []), ("{args.amout}", ["amount"])])
def test_a_message_is_checked_against_schemas(message, meant):
    rules = policy(r={"before": ["get_order", "refund"], "message": message})
    assert [each.near_miss for each in unknown_arguments(rules, TOOLS, complete=True)] == meant


def test_an_exception_beside_several_targets_need_only_fit_one():
    assert policy(r={"never": [{"tool": "a"}, {"tool": "b"}], "unless": {"tool": "b", "with": {"n": 1}}}).rules


def test_a_total_without_a_key_cannot_be_indexed():
    rules = [{"id": "r", "never": {"tool": "pay", "that": "paid[args.to] > 1"}}]
    with pytest.raises(PolicyError, match="give it a `key`"):
        Policy.from_dict({"remember": {"paid": {"from": "pay", "count": True}}, "rules": rules})
