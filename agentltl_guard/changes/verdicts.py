"""Which recorded calls two policies decide differently."""

from typing import NamedTuple

from agentltl_guard.policy.rules import Policy
from agentltl_guard.traces.events import Run
from agentltl_guard.traces.scoring import Refusal, replay_trace


class ChangedCall(NamedTuple):
    call: int  # counts the run's calls from 0
    tool: str
    old_action: str
    new_action: str
    rules: list[str]  # that refuse it now or, if none does, that refused it before


class ComparedRun(NamedTuple):
    source: str
    run: str
    calls: int
    changed: list[ChangedCall]
    unjudged: dict[str, str]  # the rules that the run cannot show, and why


def compare_run(old: Policy, new: Policy, run: Run) -> ComparedRun:
    """Replay a run under each policy. A refused call is dropped, so one change can bring others after it."""
    before, after = replay_trace(run, old), replay_trace(run, new)
    refused_before = {refusal.index: refusal for refusal in before.refused}
    refused_after = {refusal.index: refusal for refusal in after.refused}
    changed = []
    for call, refusal in sorted((refused_before | refused_after).items()):
        old_action, new_action = _action(refused_before.get(call)), _action(refused_after.get(call))
        if old_action != new_action:
            changed.append(ChangedCall(call, refusal.tool, old_action, new_action, refusal.rules))
    return ComparedRun(run.source, run.name, after.calls, changed, before.unjudged | after.unjudged)


def _action(refusal: Refusal | None) -> str:
    return "allow" if refusal is None else refusal.action
