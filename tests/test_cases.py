"""The acceptance cases that lie beside the project."""

import subprocess
import sys

import pytest


@pytest.mark.parametrize("name", ["kinds", "formulas", "edges", "lookahead", "shell", "defaults", "values", "refusals"])
def test_live_decisions(shared, name):
    cases = shared / "cases"
    done = subprocess.run([sys.executable, cases / "run.py", cases / f"{name}.yaml"], capture_output=True, text=True)
    assert done.stdout.endswith(" passed, 0 failed\n"), done.stdout


@pytest.mark.slow
@pytest.mark.parametrize("name", ["calls_in_text_pass_silently", "retry_says_did_not_run"])
def test_a_known_fault_is_gone(shared, name):
    done = subprocess.run([sys.executable, shared / "faults" / f"{name}.py"], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
