import json

import pytest

from tests.support import command

POLICY = """
rules:
  - id: read-first
    before: {first: {tool: read, with: {path: $p}}, then: {tool: write, with: {path: $p}}}
    weight: 3
  - {id: close-up, ltl: G(open -> F close)}
"""


@pytest.fixture
def run(tmp_path):
    """Run a command in a folder that holds `policy.yaml`, on these runs. Text is written as it is."""

    def run(name, runs, *options, policy=POLICY):
        (tmp_path / "policy.yaml").write_text(policy)
        (tmp_path / "runs.jsonl").write_text("\n".join(r if isinstance(r, str) else json.dumps(r) for r in runs))
        return command(name, "policy.yaml", "runs.jsonl", *options, cwd=tmp_path)

    return run
