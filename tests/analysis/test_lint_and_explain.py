import json

import pytest

from agentltl_guard import Policy, explain, lint
from agentltl_guard.analysis.schemas import tool_schemas
from tests.support import command, policy

pytestmark = pytest.mark.filterwarnings("ignore::agentltl_guard.PolicyWarning")


def per_file(first, then):
    return {"before": [{"tool": first, "with": {"p": "$x"}}, {"tool": then, "with": {"p": "$x"}}]}


def faults(tools=None, **rules):
    found = lint(policy(**rules), tools and tool_schemas(tools))
    return [(finding.code, sorted(finding.rules)) for finding in found if finding.level != "info"]


@pytest.mark.parametrize(
    "rules, expected",
    [
        ({"a": "G(x | !x)"}, [("never-fails", ["a"])]),
        ({"a": {"finally": "x"}, "b": {"never": "x"}, "c": {"never": "y"}}, [("conflict", ["a", "b"])]),
        ({"a": {"before": ["x", "y"]}, "b": {"before": ["y", "x"]}}, [("circular", ["a", "b"])]),
        ({"a": per_file("x", "y"), "b": per_file("y", "x")}, [("circular", ["a", "b"])]),
        ({"a": {"before": ["x", "x"]}}, [("circular", ["a"])]),
        ({"a": {"before": ["x", "y"]}, "b": {"never": "x"}}, [("uncallable", ["a"])]),
        ({"a": "G(open -> F close)", "b": {"never": "close"}}, [("uncallable", ["a"])]),
        ({"a": {"never": "x"}, "b": "G !x(n > 1)"}, [("implied", ["a", "b"])]),
        ({"a": {"before": ["x", "z"]}, "b": {"before": [["x", "y"], "z"]}}, [("implied", ["a", "b"])]),
        ({"a": "at_most(x, times=2)", "b": "at_most(x, times=50)"}, [("implied", ["a", "b"])]),
        ({"a": {"never": "x"}, "b": {"never": "x"}}, [("implied", ["a", "b"])]),
        ({"a": "G(push -> test)"}, [("uncallable", ["a"]), ("slip", ["a"])]),
        ({"a": {"before": [["x", "z"], "y"]}, "b": {"before": ["y", "x"]}}, []),
        ({"a": {"before": ["x", "y"], "mode": "ask"}, "b": {"before": ["y", "x"]}}, []),
        ({"a": {"never": "x", "mode": "log"}, "b": "G !x(n > 1)"}, []),
        ({"a": 'at_most(x, sum="n", total=5)', "b": "at_most(x, times=1000000)", "c": "F y", "d": "called(z)"}, []),
    ],
)
def test_lint_finds_exactly(rules, expected):
    assert faults(**rules) == expected


def test_fifty_interacting_rules():
    chain = {f"r{n}": {"before": [f"t{n}", f"t{n + 1}"]} for n in range(49)}
    assert faults(**chain, end={"finally": "t49"}) == []
    assert faults(**chain, back={"before": ["t49", "t0"]}) == [("circular", sorted([*chain, "back"]))]


SCHEMA = {"properties": {"amount": {"type": "number"}, "env": {"enum": ["prod", "dev"]}, "force": {"type": "boolean"}}}


@pytest.mark.parametrize(
    "tools",
    [
        [{"type": "function", "function": {"name": "pay", "parameters": SCHEMA}}],
        {"tools": [{"name": "pay", "inputSchema": SCHEMA}]},
    ],
)
@pytest.mark.parametrize(
    "atom, code",
    [
        ("pya", "unknown-tool"), ("pay(amont=1)", "unknown-argument"), ('pay(env="production")', "wrong-type"),
        ('pay(amount="lots")', "wrong-type"), ("pay(force > 1)", "wrong-type"),
        ('pay(amount > 1, force=true, env="dev")', None),
    ],
)  # fmt: skip
def test_names_and_types_against_schemas(tools, atom, code):
    assert faults(tools, r=f"G !{atom}") == [(code, ["r"])] * bool(code)


@pytest.mark.parametrize(
    "rule, kind, passing, failing",
    [
        (per_file("read", "write"), "safety", ["read(p=$x)", "write(p=$x)"], ["write(p=$x)"]),
        ("at_most(a, times=50)", "safety", ["a"], ["a (51 times)"]),
        ({"exclusive": ["a", "b"]}, "safety", ["a"], ["a (still running)", "b"]),
        ("G(open -> F close)", "obligation", ["open", "close"], ["open"]),
        ("G(edit -> X lint)", "both", ["edit", "lint"], ["edit"]),
        ("G !pay(n > 100)", "safety", ["another_tool"], ["pay(n=101)"]),
    ],
)
def test_explain_gives_a_passing_and_a_failing_run(rule, kind, passing, failing):
    explanation = explain(policy(r=rule), "r")
    assert (explanation.kind, explanation.passing, explanation.failing) == (kind, passing, failing)


@pytest.mark.parametrize(
    "rule, words",
    [
        ({"require": {"tool": "pay", "that": "args.n < 5"}}, "Use `pay` only when `args.n < 5`."),
        ({"require": {"tool": "pay", "with": {"to": "me"}}}, 'Use `pay` only with to="me".'),
        ({"only": ["a", "b", "c"]}, "Use only `a`, `b` or `c`."),
        ({"never": {"call": "a", "after": "b", "within": "1h"}}, "Never use `a` for 1h after `b`."),
        ({"never": "a", "mode": "ask"}, "Each use of `a` needs a person's approval."),
        ({"before": ["a", "b"], "mode": "confirm"}, "successful `a`. An exception needs a yes from the user."),
        ({"ltl": 'G(a -> that("args.n > 1"))'}, "Whenever `a` is called, `args.n > 1` holds."),
    ],
)
def test_a_rule_in_words(rule, words):
    assert explain(policy(r=rule), "r").words.endswith(words)


def test_an_automaton_is_drawn_and_names_stay_text():
    graph = explain(policy(r={"before": ['a"]-->x', "b"]}), "r").graph
    assert 's0 -> broken [label="b"];' in graph.to_dot() and r'[label="a\"]-->x succeeds"]' in graph.to_dot()
    assert graph.to_mermaid().count("-->") == 2


@pytest.mark.slow
def test_the_commands(tmp_path):
    file = tmp_path / "policy.yaml"
    file.write_text("rules:\n- {id: dead, ltl: F a & G !a}\n- {id: fine, before: [a, b]}")
    linted = command("lint", file, "--json")
    assert (linted.status, [json.loads(line)["code"] for line in linted.out.splitlines()]) == (
        1,
        ["unsatisfiable", "safety"],
    )
    assert command("explain", file).status == 2
    file.write_text("rules: [{id: fine, before: [a, b]}]")
    assert command("lint", file).status == 0
    assert "Passes:  a, then b" in command("explain", file, "fine").out
    assert command("explain", file, "--mermaid").out.startswith("flowchart")
    assert "Did you mean 'fine'" in command("explain", file, "fnie").err
    assert command("lint", file, "--tools", file).status == 2


def with_orders(**rule):
    return Policy.from_dict({"remember": {"order": {"from": "get", "key": "args.id"}}, "rules": [{"id": "r", **rule}]})


def test_a_rule_whose_cost_grows_is_told_how_to_be_rewritten():
    walks = with_orders(require={"tool": "refund", "that": "any(o.total > args.amount for o in order.values())"})
    [warning] = [finding for finding in lint(walks) if finding.level == "warning"]
    assert warning.code == "cost-grows" and "`order`" in warning.message and "key" in warning.message
    assert faults(r="G(pay(n=$n) -> exists $m. O succeeded(quote(n=$m)) & pay(n <= $m))") == [("cost-grows", ["r"])]
    looks_up = with_orders(require={"tool": "refund", "that": "order[args.id].total > args.amount"})
    assert [finding.level for finding in lint(looks_up)] == ["info"]


@pytest.mark.parametrize("that, hint", [("args.amont < 5", "amount"), ("order[args.id].totl > 5", "total")])
def test_a_misspelt_field_in_a_condition(that, hint):
    tools = [
        {"name": "get", "inputSchema": {"properties": {"id": {}}}, "outputSchema": {"properties": {"total": {}}}},
        {"name": "refund", "inputSchema": {"properties": {"id": {}, "amount": {}}}},
    ]
    error = lint(with_orders(require={"tool": "refund", "that": that}), tool_schemas(tools))[0]
    assert error.level == "error" and f"Did you mean '{hint}'" in error.message


def test_the_new_kinds_are_linted():
    assert faults(a={"only": ["x", "z"]}, b={"before": ["y", "x"]}, c={"finally": "x"})[0] == (
        "conflict",
        ["a", "b", "c"],
    )
    assert faults(a={"never": {"call": "x", "after": "y"}}, b={"before": ["y", "x"]}) == [("uncallable", ["a", "b"])]
    assert faults(a={"never": {"tool": "x", "that": "args.n > 1"}}, b={"finally": "x"}) == []


@pytest.mark.parametrize(
    "rule, passing, failing",
    [
        ({"require": {"tool": "pay", "that": "args.n <= 100"}}, ["pay(n=100)"], ["pay(n=101)"]),
        (
            {"require": {"tool": "cancel", "that": 'order[args.id].status == "pending"'}},
            ["get(id=1) returns {'status': 'pending'}", "cancel(id=1)"],
            ["cancel(id=1)"],
        ),
        ({"only": ["get"]}, ["get"], ["another_tool"]),
        ({"never": {"call": "send", "after": "fetch"}}, ["send"], ["fetch", "send"]),
        ({"at_most": {"call": "get", "identical": True, "times": 2}}, ["get"], ["get (3 times)"]),
        ({"ltl": "G(pay -> O[1h] succeeded(login))"}, ["login", "pay"], ["pay"]),
    ],
)
def test_explain_handles_conditions_and_the_new_kinds(rule, passing, failing):
    explanation = explain(with_orders(**rule), "r")
    assert (explanation.passing, explanation.failing) == (passing, failing)
    assert "broken" in explanation.graph.to_mermaid()


@pytest.mark.slow
def test_the_commands_take_predicates(tmp_path):
    (tmp_path / "checks.py").write_text("def frozen(tool, arguments): return tool == 'deploy'")
    (tmp_path / "policy.yaml").write_text("""rules: [{id: r, ltl: 'G !predicate("frozen")'}]""")
    (tmp_path / "flow.yaml").write_text("steps: [deploy]")
    for words in (["lint"], ["explain"], ["verify", "--workflow", "flow.yaml"]):
        assert command(*words, "policy.yaml", "--predicates", "checks.py", cwd=tmp_path).status == 0
