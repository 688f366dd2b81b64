import json
import sys
import warnings

import pytest

from agentltl_guard.cli import app
from tests.support import Printed, command

POLICY = """
rules:
  - id: read-first
    before: {first: {tool: read, with: {path: $p}}, then: {tool: write, with: {path: $p}}}
    weight: 3
  - {id: close-up, ltl: G(open -> F close)}
"""


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Run a command in a folder that holds `policy.yaml`, on these runs. Text is written as it is."""

    def run(name, runs, *options, policy=POLICY):
        (tmp_path / "policy.yaml").write_text(policy)
        (tmp_path / "runs.jsonl").write_text("\n".join(r if isinstance(r, str) else json.dumps(r) for r in runs))
        words = [name, "policy.yaml", "runs.jsonl", *options]
        if "--jobs" in options:  # Workers import the main module, which must then be the command's own.
            return command(*words, cwd=tmp_path)
        monkeypatch.chdir(tmp_path)
        monkeypatch.setattr(sys, "argv", ["agentltl-guard", *words])
        capsys.readouterr()
        with warnings.catch_warnings(), pytest.raises(SystemExit) as stopped:
            app.run()
        return Printed(stopped.value.code, *capsys.readouterr())

    return run
