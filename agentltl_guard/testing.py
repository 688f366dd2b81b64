"""Hold an agent's run to a policy in a test, or test the policy itself."""

from collections.abc import Mapping
from typing import Any

from agentltl_guard.errors import InputError, did_you_mean
from agentltl_guard.policy.rules import as_policy
from agentltl_guard.traces.findings import Rules
from agentltl_guard.traces.scoring import Moment, Refusal, Report, replay_trace, verify_trace


def assert_complies(
    trace: Any,
    policy: Rules,
    *,
    trust_refusals: bool = False,
    now: Moment | None = None,
    context: Mapping[str, Any] | None = None,
) -> Report:
    """Fail, with the evidence, unless every rule could be judged on the whole run and none is broken.

    >>> from agentltl_guard import Before, Rule
    >>> assert_complies([{"tool": "test"}, {"tool": "deploy"}], [Rule("tested", Before("test", "deploy"))])
    <Report score=1 violated=[]>
    """
    __tracebackhide__ = True
    report = verify_trace(trace, policy, trust_refusals=trust_refusals, now=now, context=context)
    if report.violated or report.unjudged or report.unreadable:
        unread = [f"Event {position + 1} is a shell line that could not be read." for position in report.unreadable]
        raise AssertionError("\n".join([f"The run does not comply: {report}", *unread]))
    return report


def assert_refused(
    trace: Any,
    policy: Rules,
    rule: str | None = None,
    *,
    now: Moment | None = None,
    context: Mapping[str, Any] | None = None,
) -> Refusal:
    """Fail unless a live guard would refuse the last call of the run, by `rule` if one is given, and none before it.

    >>> from agentltl_guard import Before, Rule
    >>> refusal = assert_refused([{"tool": "deploy"}], [Rule("tested", Before("test", "deploy"))], "tested")
    >>> refusal.action
    'block'
    """
    __tracebackhide__ = True
    policy = as_policy(policy)
    ids = [each.id for each in policy.rules]
    if rule is not None and rule not in ids:
        raise InputError(f"The policy has no rule {rule!r}.{did_you_mean(rule, ids)}")
    replay = replay_trace(trace, policy, now=now, context=context)
    if not replay.refused:
        left_out = [f"The rule {name!r} was left out, because {reason}." for name, reason in replay.unjudged.items()]
        raise AssertionError("\n".join([f"None of the run's {replay.calls} calls is refused.", *left_out]))
    refusal = replay.refused[0]
    # After an earlier refusal, the last call may be refused only for want of that call.
    if refusal.index != replay.calls - 1:
        raise AssertionError(f"Call #{refusal.index} is refused already, before the last one:\n{refusal.message}")
    if rule is not None and rule not in refusal.rules:
        raise AssertionError(f"The last call is refused, but not by the rule {rule!r}:\n{refusal.message}")
    return refusal
