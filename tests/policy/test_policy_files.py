import pickle
import random

import pytest

from agentltl_guard import Guard, Policy, PolicyError, PolicyWarning
from tests.support import call, policy

CLEAN = """\
settings: {failed_when: "Error*"}
rules:
  - id: café
    before:
      first: {tool: read, with: {path: $f}}
      then: {tool: write, with: {path: $f}}
      within: 10m
  - id: dated
    never: {tool: book, with: {day: 2027-01-01, n: {gt: 1}}, where: {to: ["*.org"]}}
  - {id: budget, at_most: {call: pay, sum: amount, total: 5}, mode: warn}
  - {id: next, ltl: "G(edit -> X lint)"}
"""


@pytest.fixture
def load(tmp_path):
    def load(content):
        path = tmp_path / "policy.yaml"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return Policy.from_file(path)

    return load


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.replace("\n", "\r\n"),
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        f"---\n{CLEAN}...\n",
        CLEAN.rstrip(),
    ],
)
def test_a_file_as_people_save_it_gives_the_same_rules(load, saved):
    assert repr(load(saved).rules) == repr(load(CLEAN).rules)


def test_json_with_tabs_anchors_and_merges_load(load):
    as_json = load('{\n\t"rules": [\n\t\t{"id": "a", "never": "drop"}\n\t]\n}')
    merged = load("rules:\n- &base {id: a, never: drop, mode: ask}\n- {<<: *base, id: b}")
    assert [(str(rule.formula), rule.mode) for rule in (*as_json.rules, merged.rules[1])] == [
        ("never(drop)", None),
        ("never(drop)", "ask"),
    ]


@pytest.mark.parametrize(
    "rule, cause",
    [
        ("nevr: drop", "Did you mean 'never'"),
        ("never: {tool: a, whith: {x: 1}}", "Did you mean 'with'"),
        ("never: {tool: a, with: {force: yes}}", "Write true or false"),
        ("never: {tool: a, with: {n: {gt: many}}}", "needs a number"),
        ("never: {tool: a, with: {opts: {force: true}}}", "'opts.force'"),
        ("never: {with: {x: 1}}", "either `tool`"),
        ("never: drop, wipe", "is no name"),
        ("never: []", "Expected a target"),
        ("never:", "has no value"),
        ("never: {tool: a, with: {env:prod}}", "space after the colon"),
        ("never: {tool: a, with: {env:\xa0prod}}", "no-break space"),
        ("never: {tool: a, that: min(args.a, 1) > 0}", "a comma ends a value"),
        ("never: *", "Bad YAML"),
        ("id: again", "given twice"),
        ("before: [a, b, c]", "two targets"),
        ("before: {first: a}", "'then' is missing"),
        ("before: {first: a, then: b, within: soon}", "no duration"),
        ("before: [{tool: a, with: {p: $x}}, b]", "`then` does not bind"),
        ("at_most: {call: a, times: -1}", "whole number"),
        ("at_most: {call: a, sum: n}", "`sum` and `total`"),
        ("require: a", "use `finally`"),
        ("ltl: !drop", "reads this as a tag"),
        ("ltl: '!drop'", "outside any temporal operator"),
        ("ltl: F a & G !a", "No run can satisfy"),
        ("ltl: X a & X b", "No run can satisfy"),
        ("ltl: called_n(a, >= 50) & called_n(a, <= 40)", "No run can satisfy"),
        ("ltl: G(a -> )", "Unexpected ')'"),
        ("formula: {type: Called}", "'formula' is not supported"),
    ],
)
def test_an_error_gives_the_file_the_line_and_an_underline(load, rule, cause):
    with pytest.raises(PolicyError) as error:
        load(f"rules:\n  - {{id: fine, never: x}}\n  - id: bad\n    {rule}\n")
    assert "policy.yaml:4: " in str(error.value) and cause in str(error.value)
    assert str(error.value).endswith("^")


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 40))


@pytest.mark.parametrize(
    "content, cause",
    [
        ("", "empty"),
        ("# nothing\nsettings: {mode: log}", "enforce nothing"),
        ("- id: a", "Expected a mapping"),
        ("rules: []\n---\nrules: []", "single document"),
        ("rules: [{id: a, never: x}, {id: a, never: y}]", "Two rules"),
        ("rules: [{id: a, never: x, finally: y}]", "two rules"),
        ("rules: [{id: a, never: x, mode: blok}]", "Did you mean 'block'"),
        ("rules: []\nsettings: {scan_output: true}", "scan_output"),
        ("use: [no-force-psh]", "Did you mean 'no-force-push'"),
        (CLEAN.encode("cp1252"), "Save it as UTF-8"),
        ("rules: &loop [*loop]", "more than"),
        (BOMB, "more than"),
        ("rules: " + "[" * 100_000, "depth"),
        ("#" * 20_000_000, "larger than"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_a_bad_file_is_refused_with_its_cause(load, content, cause):
    with pytest.raises(PolicyError, match=cause):
        load(content)


def test_a_missing_file_and_a_bad_dict_name_the_place(tmp_path):
    with pytest.raises(PolicyError, match=r"gone\.yaml: cannot be read"):
        Guard.from_file(tmp_path / "gone.yaml")
    with pytest.raises(PolicyError, match=r"rules\[0\]\.never\.tol: Unknown key"):
        policy(r={"never": {"tol": "a"}})


@pytest.mark.filterwarnings("ignore::agentltl_guard.PolicyWarning")
def test_a_mangled_file_gives_a_policy_or_a_policy_error(load):
    pieces = [*"[]{}:,-&*!|>'\"#%@\n\t\0 ", "null", "true", "1e999", "$f", "? ", "<<: ", "[]", "{}", "!!binary ", "0x"]
    loaded = 0
    for seed in range(500):
        rng = random.Random(seed)
        at = rng.randrange(len(CLEAN))
        try:
            loaded += bool(load(CLEAN[:at] + rng.choice(pieces) + CLEAN[at + rng.randint(0, 8) :]))
        except PolicyError as error:
            assert "policy.yaml" in str(error)
    assert 10 < loaded < 490


@pytest.mark.parametrize(
    "text, hint", [("G(push -> O test)", r"succeeded\(test\)"), ("G(push -> test)", r"O succeeded\(test\)")]
)
def test_a_likely_slip_gets_a_hint(text, hint):
    with pytest.warns(PolicyWarning, match=hint):
        policy(r=text)


def test_a_policy_pickles_and_describes_itself(load):
    copy = pickle.loads(pickle.dumps(load(CLEAN)))
    assert not call(Guard(copy).session(), "book", day="2027-01-01", n=2, to="a.org").allowed
    assert "- The total `amount` of `pay` may be at most 5." in copy.describe()


def test_in_a_project_any_tools_path_meets_a_glob_and_exists_finds_its_path(tmp_path):
    (tmp_path / "old").touch()
    rules = "[{id: env, never: {tool: '*', where: {'*': .env}}}, {id: old, never: {tool: Write, exists: true}}]"
    (tmp_path / "AGENTLTL.yaml").write_text(f"rules: {rules}")
    session = Guard.from_file(tmp_path / "AGENTLTL.yaml").session()
    assert [call(session, "mcp__fs__read", path=f"{tmp_path}/{name}").allowed for name in (".env", "a")] == [
        False,
        True,
    ]
    assert [call(session, "Write", file_path=name).allowed for name in ("old", "new")] == [False, True]


@pytest.mark.parametrize(
    "target, hint",
    [("git_psuh", "Did you mean 'git_push'"), ("{tool: git_push, with: {forc: true}}", "Did you mean 'force'"),
     ("edit", None),
     ("[my_script, apt-get, Bash, Read, pytest]", None), ("{tool: rm, where: {paths: a, redirect_to: b}}", None)],
)  # fmt: skip
def test_a_misspelt_command_in_a_project_file_is_reported(tmp_path, recwarn, target, hint):
    (tmp_path / "AGENTLTL.yaml").write_text(f"rules: [{{id: r, never: {target}}}]")
    Policy.from_file(tmp_path / "AGENTLTL.yaml")
    assert [hint in str(each.message) for each in recwarn] == [True] * bool(hint)
