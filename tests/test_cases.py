"""The acceptance cases that lie beside the project."""

import subprocess
import sys

import pytest


@pytest.mark.parametrize("name", ["kinds", "formulas", "edges", "lookahead", "shell"])
def test_live_decisions(shared, name):
    cases = shared / "cases"
    done = subprocess.run([sys.executable, cases / "run.py", cases / f"{name}.yaml"], capture_output=True, text=True)
    assert done.stdout.endswith(" passed, 0 failed\n"), done.stdout
