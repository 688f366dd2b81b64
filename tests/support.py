"""Short ways to build a guard and make calls."""

import subprocess
import sys
from typing import NamedTuple

from agentltl_guard import Guard, Policy


def policy(settings=None, states=None, **rules):
    """Each rule is formula text, or its entry in a policy file."""
    entries = [{"id": id, **({"ltl": rule} if isinstance(rule, str) else rule)} for id, rule in rules.items()]
    return Policy.from_dict({"settings": settings, "states": states, "rules": entries})


def session_of(**rules):
    return Guard(policy(**rules)).session()


def call(session, tool, result=None, error=None, **arguments):
    """Begin a call and, if it is allowed, end it."""
    decision = session.begin(tool, arguments)
    if decision.allowed:
        session.end(decision, result, error)
    return decision


def broken(decision):
    return sorted(violation.rule for violation in decision.violations)


class Clock:
    now = 1_000_000.0

    def __call__(self):
        return self.now


class Printed(NamedTuple):
    status: int
    out: str
    err: str


def command(*words, **options):
    done = subprocess.run(
        [sys.executable, "-m", "agentltl_guard", *map(str, words)], capture_output=True, text=True, **options
    )
    assert "Traceback" not in done.stderr, done.stderr
    return Printed(done.returncode, done.stdout, done.stderr)
