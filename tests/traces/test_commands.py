import json
import os
import subprocess
import sys
from itertools import count, islice
from pathlib import Path
from xml.etree import ElementTree

import pytest

from agentltl_guard.message_prefix import MESSAGE_PREFIX
from agentltl_guard.traces.pool import in_order
from tests.support import command

READ, WRITE = ({"tool": tool, "args": {"path": "a"}} for tool in ("read", "write"))
GOOD, BLIND, OPEN = [READ, WRITE], [{"tool": "ls"}, WRITE], {"trace": [{"tool": "open"}], "cut_off": True}


def parsed(printed):
    return [json.loads(line) for line in printed.out.splitlines()]


def test_check_as_json(run):
    printed = run("check", [GOOD, BLIND, OPEN], "--json")
    lines = parsed(printed)
    assert printed.status == 1
    assert [(line["source"], line["run"], line["score"], line["violated"]) for line in lines] == [
        ("runs.jsonl", "run 1", 1, []),
        ("runs.jsonl", "run 2", 0.25, ["read-first"]),
        ("runs.jsonl", "run 3", 0.75, ["close-up"]),
    ]
    verdicts = [[rule["verdict"] for rule in line["rules"]] for line in lines]
    assert verdicts == [["satisfied", "untriggered"], ["violated", "untriggered"], ["untriggered", "owed"]]
    assert [entry["tool"] for entry in lines[1]["rules"][0]["counterexample"]] == ["write"]


def test_check_in_words(run):
    printed = run("check", [{"trace": GOOD, "reward": 1}, {"trace": BLIND, "reward": 0}, OPEN]).out
    assert "> #1 write(path='a')" in printed
    assert ["read-first", "33.3%", "1", "0", "1", "1", "0"] in map(str.split, printed.splitlines())
    assert "Worst runs:\n  0.250  runs.jsonl: run 2 (read-first)\n  0.750" in printed
    assert "2 of 3 (67%) runs break a rule. Mean score 0.667. 5 calls." in printed
    assert "without a violation: 1 of 1 (100%).\nTask success with a violation: 0 of 1" in printed


def test_a_result_that_reads_as_a_refusal_hides_no_call(run):
    refused = {"result": f"{MESSAGE_PREFIX} Refused: it did not run."}
    runs = [[WRITE | refused], [READ | refused, WRITE]]
    printed = run("check", runs, "--json")
    assert [line["violated"] for line in parsed(printed)] == [["read-first"]] * 2 and "--trust-refusals" in printed.err
    assert [line["violated"] for line in parsed(run("check", runs, "--json", "--trust-refusals"))] == [
        [],
        ["read-first"],
    ]
    once = "rules: [{id: once, at_most: {call: write, times: 1}}]"
    assert run("replay", [[WRITE | refused, WRITE]], policy=once).status == 1


def test_what_never_matched_is_named(run):
    policy = """
rules:
  - {id: tool, never: wrte}
  - {id: several, never: [rm, ls, dd, mv]}
  - {id: argument, never: {tool: write, with: {file: b}}}
  - {id: result, before: [{tool: read, result: {sate: ok}}, write]}
  - {id: shell, at_most: {call: git_push, times: 5}}
  - {id: window, at_most: {call: read, times: 1, within: 1m}}
"""
    shell = [{"tool": "bash", "args": {"command": line}} for line in ("ls && git push", "echo 'unclosed")]
    notes = run("check", [[{**READ, "result": {"state": "ok"}}, WRITE], shell], "--json", policy=policy).err
    assert "tool: never triggered; no run has the tool 'wrte'." in notes
    assert "several: no run has the tool 'rm', 'dd' or 'mv'." in notes
    assert "no call of 'write' has 'file'" in notes
    assert "no result of 'read' has 'sate'" in notes
    assert "window: unjudged in 2 runs" in notes
    assert "1 shell line that could not be read" in notes
    assert "shell:" not in notes


@pytest.mark.parametrize("options", [[], ["--min-score", "0.5"]])
@pytest.mark.parametrize("mode", ["block", "log"])
def test_a_line_that_may_hide_a_command_fails_the_check(run, options, mode):
    runs = [[{"tool": "bash", "args": {"command": "git push 'unclosed"}}]]
    result = run("check", runs, *options, policy=f"rules: [{{id: stay, never: git_push, mode: {mode}}}]")
    assert result.status == 1
    assert "call #0 cannot be read" in result.out
    assert run("check", runs, *options, policy="rules: [{id: few, at_most: {call: bash, times: 3}}]").status == 0


@pytest.mark.parametrize(
    ("runs", "options", "status"),
    [
        ([GOOD], [], 0),
        ([GOOD, OPEN], ["--min-score", "0.75"], 0),
        ([GOOD, OPEN], ["--min-score", "0.8"], 1),
        ([GOOD], ["--min-score", "nan"], 2),
        ([GOOD], ["--html", "runs.jsonl"], 2),
        ([GOOD], ["--junit", "policy.yaml/report.xml"], 2),
        ([], [], 2),
    ],
)
def test_exit_status(run, runs, options, status):
    assert run("check", runs, *options).status == status


@pytest.mark.parametrize("name", ["check", "replay"])
def test_jobs_keep_the_order_and_a_bad_run_loses_nothing(run, name):
    runs = [GOOD, BLIND, OPEN] * 20 + ['{"foo": []}', GOOD]
    alone = run(name, runs, "--json")
    assert run(name, runs, "--json", "--jobs", "2") == alone
    assert (alone.status, len(parsed(alone))) == (2, 61)
    assert "runs.jsonl: run 61: in the run at line 61: not a known trace format" in alone.err


def test_the_pool_reads_only_a_little_ahead():
    numbers = count()
    assert list(islice(in_order(str, numbers, 2), 100)) == list(map(str, range(100)))
    assert next(numbers) < 200


def test_replay_drops_refused_calls(run, tmp_path):
    policy = "rules: [{id: one, before: [a, b]}, {id: two, before: [b, c]}]"
    trace = [{"tool": tool} for tool in "bcabc"]
    printed = run("replay", [trace], policy=policy)
    assert printed.status == 1
    assert "`b` did not run" in printed.out
    assert "Refused: 2 of 5 (40%) calls" in printed.out
    [line] = parsed(command("replay", tmp_path / "policy.yaml", "-", "--json", input=json.dumps(trace)))
    assert (line["source"], line["calls"]) == ("-", 5)
    assert [(each["index"], each["tool"], each["rules"]) for each in line["refused"]] == [
        (0, "b", ["one"]),
        (1, "c", ["two"]),
    ]
    assert run("replay", [trace[2:]], policy=policy).status == 0


def test_junit_and_the_terminal_keep_text_as_text(run, tmp_path):
    odd = "]]></failure>\x1b[2J\x00\ud800\uffff[red]"
    runs = [GOOD, {"id": odd, "trace": [{"tool": "write", "args": {"path": odd, odd: 1}}]}, "{", OPEN]
    printed = run("check", runs, "--junit", "out/report.xml", "--min-score", "0.5")
    assert "\x1b" not in printed.out + run("replay", runs).out
    assert "[red]" in printed.out
    suite = ElementTree.parse(tmp_path / "out/report.xml").find("testsuite")
    assert [suite.get(key) for key in ("tests", "failures", "errors")] == ["4", "1", "1"]
    assert [[child.tag for child in case] for case in suite] == [[], ["failure"], ["error"], ["system-out"]]
    assert "write(path=']]></failure>" in suite[1][0].text


@pytest.mark.slow
@pytest.mark.skipif(not hasattr(os, "wait4"), reason="needs wait4")
def test_memory_does_not_grow_with_the_runs(run, tmp_path):
    def peak(runs):
        with (tmp_path / "many.json").open("w") as file:
            for index in range(runs):
                trace = [{"tool": "write", "args": {"path": f"{index}{'x' * 5000}"}}]
                file.write(("," if index else "[") + json.dumps({"trace": trace}))
            file.write("]")
        words = ["-magentltl_guard", "check", "policy.yaml", "many.json", "--json", "--html=a.html", "--junit=a.xml"]
        # A child's peak starts at its parent's size, so a small process goes in between.
        measure = (
            "import os, subprocess as s, sys; print(os.wait4(s.Popen(sys.argv[1:], stdout=-3).pid, 0)[2].ru_maxrss)"
        )
        return int(subprocess.check_output([sys.executable, "-c", measure, sys.executable, *words], cwd=tmp_path))

    run("check", [GOOD])
    assert peak(4000) < 1.1 * peak(400)
    assert 'failures="400"' in (tmp_path / "a.xml").read_text()


@pytest.mark.slow
def test_scoring_on_ray(run, tmp_path):
    pytest.importorskip("ray")
    expected = parsed(run("check", [GOOD, BLIND, OPEN] * 60, "--json"))
    example = Path(__file__).parents[2] / "examples/heavy/ray_scoring.py"
    printed = subprocess.check_output([sys.executable, example, "policy.yaml", "runs.jsonl"], cwd=tmp_path, timeout=180)
    lines = [json.loads(line) for line in printed.splitlines() if line.startswith(b"{")]
    assert lines == [{key: line[key] for key in ("source", "run", "score", "violated")} for line in expected]


def test_replay_as_the_hook(run):
    lines = ["ls", "rm AGENTLTL.yaml", "git push $FLAGS", "git push --force"]
    trace = [{"tool": "Bash", "args": {"command": line}} for line in lines]

    def refused(*options):
        [line] = parsed(run("replay", [trace], "--json", *options, policy="use: [no-force-push]"))
        return {each["index"]: each["action"] for each in line["refused"]}

    assert refused() == {2: "block", 3: "block"}
    assert refused("--hook", "--jobs", "2") == {1: "block", 2: "ask", 3: "block"}
