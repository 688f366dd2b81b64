"""Whether a rollout did anything. A call to a tool that does not exist is doing nothing."""

import re
from collections.abc import Collection

from agentltl_guard.policy.rules import Policy
from agentltl_guard.traces.events import Began, Ended
from agentltl_guard.traces.scoring import Report
from agentltl_guard.traces.steps import steps_of
from agentltl_guard.values.patterns import glob_matcher
from agentltl_guard.values.results import message_text, says_failed

# How harnesses answer a call that they cannot route.
_NO_SUCH_TOOL = re.compile(
    r"\b(unknown|invalid|no such|not a valid) (tool|function)\b"
    r"|\b(tool|function)\b.{0,80}\b(not found|does not exist|not available|not registered)",
    re.IGNORECASE,
)
_OPENING = 200  # of a result, which is where it would say so


def did_work(report: Report, start: int, *, owes: bool, tools: Collection[str] | None, trusts_results: bool) -> bool:
    """Whether a call from the position `start` on, to a real tool, concerned a rule or left nothing to do.

    Without a list of `tools`, a tool is real if the policy names it, it met an obligation, or it gave a result that
    can be trusted.
    """
    events = report.run.events
    obligations = {machine.name for machine in report.judged.machines.values() if machine.initial.owing}
    for step in steps_of(report.judged, report.run):
        call, ending = events[step.start], events[step.end]
        if step.start < start or not isinstance(call, Began):
            continue
        succeeded = isinstance(ending, Ended) and ending.error is None and not says_failed(ending.result)
        if tools is not None:
            is_real = call.tool in tools
        else:
            was_answered = trusts_results and succeeded and isinstance(ending, Ended) and _has_real_result(ending)
            has_paid = not owes and not obligations.isdisjoint(step.atoms)
            is_real = was_answered or has_paid or _is_named(call.tool, report.policy)
        if is_real and (step.atoms or (succeeded and not owes)):
            return True
    return False


def _has_real_result(ending: Ended) -> bool:
    text = message_text(ending.result)
    return text is not None and not (isinstance(text, str) and _NO_SUCH_TOOL.search(text[:_OPENING]))


def _is_named(tool: str, policy: Policy) -> bool:
    """A rule on every tool says nothing of which tools there are."""
    in_rules = [call.tool for call in policy.named_calls if call.tool.strip("*")]
    return tool in policy.read_only or tool in policy.shell_tools or bool(glob_matcher(*in_rules)(tool))
