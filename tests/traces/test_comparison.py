"""`check --by` and `--csv`."""

import csv
import json

READ, WRITE = ({"tool": tool, "args": {"path": "a"}} for tool in ("read", "write"))
RUNS = [
    {"model": "busy", "task": "10", "trace": [READ, WRITE], "success": True},
    {"model": "busy", "task": "9", "trace": [WRITE], "success": True},
    {"model": "idle", "task": "10", "trace": [], "success": False},
    [READ],
]


def rows_in(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file))


def test_runs_without_calls_stay_out_of_the_mean(run, tmp_path):
    printed = run("check", RUNS, "--by", "model", "--csv", "models.csv", "--quiet").out
    lines = [" ".join(line.split()) for line in printed.splitlines()]
    assert "busy 2 0 1 of 2 (50%) 0.625 2 of 2 (100%)" in lines
    assert "idle 1 1 0 of 0 - 0 of 1 (0%)" in lines
    assert "Mean score 0.750" in printed and "left out of the mean score: 1 of 4 (25%) runs" in printed
    assert rows_in(tmp_path / "models.csv") == [
        ["model", "runs", "without_calls", "broken", "mean_score", "solved", "rated", "read-first", "close-up"],
        ["(unknown)", "1", "0", "0", "1.0", "0", "0", "0", "0"],
        ["busy", "2", "0", "1", "0.625", "2", "2", "1", "0"],
        ["idle", "1", "1", "0", "", "0", "1", "0", "0"],
    ]


def test_the_json_has_the_fields_and_a_files_header_speaks_for_its_runs(run):
    document = {"model": "one", "runs": [[READ], {"model": "other", "task_id": 7, "trace": [READ]}]}
    lines = map(json.loads, run("check", [document], "--json").out.splitlines())
    assert [(line["model"], line["task"], line["folder"]) for line in lines] == [
        ("one", None, "."),
        ("other", "7", "."),
    ]


def test_cells_stay_text(run, tmp_path):
    odd = {"id": "=1+1", "model": " @SUM(A1)", "task": '\t-2,"é"\n\ud800', "trace": [WRITE]}
    run("check", [odd], "--csv", "runs.csv", policy="rules: [{id: +ban, never: write}]")
    assert rows_in(tmp_path / "runs.csv") == [
        ["source", "run", "model", "task", "folder", "calls", "success", "score", "'+ban"],
        ["runs.jsonl", "'=1+1", "' @SUM(A1)", '\\t-2,"é"\\n\\ud800', ".", "1", "", "0.0", "violated"],
    ]
