"""Rules and short cuts that the tests of stores share."""

import io
import time
import warnings
from contextlib import redirect_stderr, redirect_stdout
from unittest.mock import patch

import pytest

from agentltl_guard import Guard
from agentltl_guard.cli.app import run
from tests.support import Printed, call, policy

ONCE = policy(once={"at_most": {"call": "deploy", "times": 1}})
ONCE_EACH = policy(each={"at_most": {"call": {"tool": "send", "with": {"to": "$t"}}, "times": 1}})


def refusal(store):
    """The message of a call that a new worker refuses because of the store."""
    decision = Guard(ONCE, store=store).session("a").begin("deploy")
    assert (decision.action, decision.violations) == ("block", ())
    return decision.message


def long_session(store, id, values):
    """A guard whose session has sent to `values` addresses under ONCE_EACH."""
    past = Guard(ONCE_EACH).session()
    for number in range(values):
        call(past, "send", to=f"value-{number}")
    guard = Guard(ONCE_EACH, store=store)
    guard.restore(past.snapshot(), id)
    return guard


def command(*words):
    """Run the command line in this process, which is much quicker than starting another."""
    out, err, arguments = io.StringIO(), io.StringIO(), patch("sys.argv", ["agentltl-guard", *map(str, words)])
    with arguments, redirect_stdout(out), redirect_stderr(err), warnings.catch_warnings():  # noqa: SIM117
        with pytest.raises(SystemExit) as exited:
            run()
    return Printed(exited.value.code or 0, out.getvalue(), err.getvalue())


def wait_until(condition):
    deadline = time.monotonic() + 10
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)
