"""Hold an agent's run to a policy in a test."""

from typing import Any

from agentltl_guard.traces.scoring import Report, Rules, verify_trace


def assert_complies(trace: Any, policy: Rules, *, trust_refusals: bool = False) -> Report:
    """Fail, with the evidence, unless every rule could be judged on the whole run and none is broken."""
    __tracebackhide__ = True
    report = verify_trace(trace, policy, trust_refusals=trust_refusals)
    if report.violated or report.unjudged or report.unreadable:
        unread = [f"Event {position + 1} is a shell line that could not be read." for position in report.unreadable]
        raise AssertionError("\n".join([f"The run does not comply: {report}", *unread]))
    return report
