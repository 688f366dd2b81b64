"""Which rules a recorded run can be judged by, and where it breaks them."""

from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from agentltl_guard.errors import InputError
from agentltl_guard.policy.rules import Policy, Rule, as_policy
from agentltl_guard.runtime import conversation
from agentltl_guard.runtime.modes import FIRM_MODES
from agentltl_guard.runtime.verdict import Violation
from agentltl_guard.traces.events import Began, Event, Observed, Run, first_time
from agentltl_guard.traces.playback import never_ran, play, session_for

Rules = Policy | Iterable[Rule]


class Judgeable(NamedTuple):
    policy: Policy
    judged: Policy  # the part of it that the run can be judged by
    unjudged: dict[str, str]  # for each of the other rules, why not


def judgeable(rules: Rules, run: Run) -> Judgeable:
    # A list of rules is compiled only once, however many runs it is given with.
    key = tuple(rules) if isinstance(rules, list | tuple) else as_policy(rules)
    timeless = _judgeable(key, has_times=False, has_now=run.now is not None)
    if timeless.unjudged and first_time(run.events) is not None:
        return _judgeable(timeless.policy, has_times=True, has_now=True)
    return timeless


@lru_cache(maxsize=64)
def _judgeable(rules: Policy | tuple[Rule, ...], has_times: bool, has_now: bool) -> Judgeable:
    policy = as_policy(rules)
    unjudged = {}
    for rule in policy.rules:
        machine = policy.machines.get(rule.id)
        if machine is None:
            unjudged[rule.id] = "CTL speaks of a workflow, not of one run; use `verify`"
        elif machine.has_window and not has_times:
            unjudged[rule.id] = "it has a time window, and the run has no times"
        elif machine.reads_now and not has_now:
            unjudged[rule.id] = "it reads `now`, and the run has no times; give one with --now or `now=`"
        elif machine.reads_files:
            unjudged[rule.id] = "it asks whether a file exists, and the run does not say"
    return Judgeable(policy, policy.only(rule for rule in policy.rules if rule.id not in unjudged), unjudged)


class Fault(NamedTuple):
    position: int | None  # of the event that broke the rule, or None if it was still owed at the end
    violation: Violation


class Findings(NamedTuple):
    faults: dict[str, list[Fault]]  # by rule
    approved: dict[str, list[Fault]]  # likewise, those that a person let through
    unreadable: list[int]  # the positions of shell lines whose commands no rule could see


def findings(policy: Policy, run: Run) -> Findings:
    """Play the run as it happened, refusing nothing."""
    state = session_for(run, policy, enforces=False)
    found = Findings({}, {}, [])

    def add(position: int | None, violation: Violation, event: Event | None) -> None:
        is_waived = isinstance(event, Began | Observed) and violation.rule in event.approved
        faults = found.approved if is_waived and violation.mode not in FIRM_MODES else found.faults
        faults.setdefault(violation.rule, []).append(Fault(position, violation))

    for position, decision in play(state, run.events, never_ran(run.events)):
        if not decision.allowed:
            raise InputError(f"Event {position + 1} of the run cannot be scored. {decision.reason}")
        if decision.obstacle == "unreadable":
            found.unreadable.append(position)
        for violation in decision.violations:
            add(position, violation, run.events[position])
    if state.status.fault:
        raise InputError(state.status.fault)
    for violation in conversation.owed(state):
        # A person may have approved the finish, which is then the last event.
        last = run.events[-1] if run.events and isinstance(run.events[-1], Observed) else None
        add(None, violation, last)
    return found
