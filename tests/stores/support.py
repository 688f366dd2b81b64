"""Rules and short cuts that the tests of stores share."""

import time

from agentltl_guard import Guard
from tests.support import call, policy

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


def wait_until(condition):
    deadline = time.monotonic() + 10
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)
