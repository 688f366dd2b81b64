import json
import subprocess
import sys

import pytest

GRAPH = """
from langgraph.graph import START, StateGraph
print("loading")
builder = StateGraph(dict)
for name in "ab":
    builder.add_node(name, lambda state: None).add_edge(START, name)
graph = builder.compile()
"""


@pytest.fixture
def run(tmp_path):
    files = {
        "policy.yaml": "rules:\n- {id: order, before: [a, b]}\n- {id: shell, never: sh}\n- {id: can, ctl: EF b}",
        "good.yaml": "steps: [a, b]",
        "bad.yaml": "steps:\n- a\n- {lop: [b]}",
        "flow.py": GRAPH,
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    command = [sys.executable, "-m", "agentltl_guard", "verify", "policy.yaml", "--workflow"]
    return lambda *more: subprocess.run([*command, *more], cwd=tmp_path, capture_output=True, text=True)


def test_out_of_scope_is_no_failure(run):
    done = run("good.yaml")
    assert done.returncode == 0
    assert all(text in done.stdout for text in ("order: holds (sound)", "shell: out-of-scope", "self-loop"))


@pytest.mark.slow
def test_a_langgraph_as_json_with_a_drawing(run, tmp_path):
    done = run("flow:graph", "--json", "--draw", "out.dot")
    first = [json.loads(line) for line in done.stdout.splitlines()][0]  # noqa: RUF015
    assert (done.returncode, first["rule"], first["counterexample"]) == (1, "order", ["b", "a"])
    assert '"b (1)"' in (tmp_path / "out.dot").read_text()


@pytest.mark.parametrize(("source", "cause"), [("bad.yaml", "bad.yaml:3"), ("absent:graph", "No module named")])
def test_bad_input(run, source, cause):
    done = run(source)
    assert done.returncode == 2
    assert cause in done.stderr
    assert "Traceback" not in done.stderr
