"""Every call in the public recordings is found. The counts here use none of the readers' code."""

import gzip
import json

import pytest

from agentltl_guard.traces.events import BadRun, Began, Run
from agentltl_guard.traces.readers import read_runs
from tests.support import command


def load(path):
    text = (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8")
    with text:
        return [json.loads(line) for line in text] if ".jsonl" in path.suffixes else json.load(text)


def objects(data):
    if isinstance(data, dict):
        yield data
    for inner in data.values() if isinstance(data, dict) else data if isinstance(data, list) else ():
        yield from objects(inner)


def listed(messages):
    return [call for message in messages if message["role"] == "assistant" for call in message.get("tool_calls") or ()]


def chat(messages):
    return [call["function"]["name"] for call in listed(messages)]


def typed(data, kind):
    """The tools that the provider runs count too: `server_tool_use`, `tool_search_call`."""
    calls = (each for each in objects(data) if str(each.get("type")).endswith(kind))
    return [call.get("name", call["type"].removesuffix(kind)) for call in calls]


def spans(data):
    pairs = [(each["key"], each["value"]) for each in objects(data) if each.keys() >= {"key", "value"}]
    pairs += [pair for each in objects(data) for pair in each.items()]
    names = (
        value
        for key, value in pairs
        if key == "gen_ai.tool.name" or (key.startswith("llm.output_messages") and key.endswith("function.name"))
    )
    return [name["stringValue"] if isinstance(name, dict) else name for name in names]


# The files, how many calls they hold, and the tools called in each run of a file.
SOURCES = {
    "tau-bench/*.gz": (1122, lambda data: [chat(run["traj"]) for run in data]),
    "tau2-bench/results/*": (
        1299,
        lambda data: [[c["name"] for c in listed(s["messages"])] for s in data["simulations"]],
    ),
    "agentdojo/**/*.gz": (1454, lambda data: [[call["function"] for call in listed(data["messages"])]]),
    "mini-swe-agent/**/*.json*": (5574, lambda data: [chat(data["messages"])]),
    "claude-code/*.jsonl*": (179, lambda lines: [typed([line.get("message") for line in lines], "tool_use")]),
    "anthropic-messages/*.json*": (63, lambda data: [typed(data, "tool_use")]),
    "openai-responses/*.json*": (55, lambda data: [typed(data, "_call")]),
    "otel/*/*.json*": (17, lambda data: [spans(data)]),
}


@pytest.mark.parametrize("files", SOURCES)
def test_every_call_is_found_in_order(shared, files):
    expected_total, tools_in = SOURCES[files]
    total = 0
    for path in (shared / "traces").glob(files):
        runs = list(read_runs(path))
        assert all(isinstance(run, Run) for run in runs), runs
        found = [[event.tool for event in run.events if isinstance(event, Began)] for run in runs]
        assert found == tools_in(load(path)), path
        total += sum(map(len, found))
    assert total == expected_total


@pytest.mark.parametrize(
    ("folder", "calls", "runs_with_calls", "model"),
    [
        ("codex", 8, 1, "gpt-5.6-luna"),
        ("google-adk", 1, 1, None),
        ("inspect", 4, 1, "openai/gpt-4o-mini"),
        ("langfuse", 3, 1, "gpt-4o-mini"),
        ("llama-factory", 68, 31, None),
        ("swe-agent", 11, 1, "gpt-4o"),
    ],
)
def test_the_published_counts(shared, folder, calls, runs_with_calls, model):
    runs = list(read_runs(shared / "traces" / folder))
    counts = [sum(isinstance(event, Began) for event in run.events) for run in runs]
    assert (sum(counts), sum(map(bool, counts)), runs[0].model) == (calls, runs_with_calls, model)


@pytest.mark.parametrize(
    "file", ["tau-bench/tools-observed.json", "tau2-bench/airline-tasks.json.gz", "shell-commands"]
)
def test_other_json_is_never_a_clean_run(shared, file):
    assert {type(run) for run in read_runs(shared / "traces" / file)} == {BadRun}


@pytest.mark.slow
@pytest.mark.parametrize(("domain", "model"), [("retail", "grok-3"), ("airline", "gpt-4o")])
def test_tau_bench_verdicts(shared, domain, model):
    policy, runs = shared / f"cases/{domain}.yaml", shared / f"traces/tau-bench/{model}-{domain}.json.gz"
    expected = load(shared / f"cases/{domain}.expected.json")
    checked, replayed = command("check", policy, runs, "--json"), command("replay", policy, runs, "--json")
    assert checked.status == replayed.status == 1
    assert [sorted(json.loads(line)["violated"]) for line in checked.out.splitlines()] == list(map(sorted, expected))
    lines = [json.loads(line) for line in replayed.out.splitlines()]
    assert [bool(line["refused"]) for line in lines] == list(map(bool, expected))
    assert [line["calls"] for line in lines] == [len(chat(run["traj"])) for run in load(runs)]
