"""A fresh process, up to its first decision."""

import subprocess
import sys
import time
from collections.abc import Iterator

from benchmarks.table import Row, best_seconds

OURS = """
from agentltl_guard import Before, Guard, Rule
decision = Guard([Rule("r", Before("a", "b"))]).session().begin("b")
assert not decision.allowed
"""
PEER = """
from agentltl import Before, Constraint, ConstraintSeverity, Enforcer
enforcer = Enforcer([Constraint("r", Before("a", "b"))], default_severity=ConstraintSeverity.PERSISTENT_BLOCK)
assert not enforcer.check("b", {}).allowed
"""


def rows() -> Iterator[Row]:
    works = [
        lambda code=code: subprocess.run([sys.executable, "-c", code], check=True, capture_output=True)
        for code in (OURS, f"{OURS}assert decision.message", PEER)
    ]
    refused, worded, peer = (each * 1e3 for each in best_seconds(*works, rounds=15, clock=time.perf_counter))
    yield Row("a fresh process: import and a first refusal", refused, peer, "agentltl", "ms", 1)
    yield Row("the same, with its message and way out", worded, peer, "agentltl's refusal", "ms")
