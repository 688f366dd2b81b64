"""Score a recorded run as it happened, or replay it to see what a live guard would have refused."""

from collections.abc import Iterable, Sequence
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple

from agentltl_guard.errors import InputError
from agentltl_guard.logic.formulas import Formula
from agentltl_guard.policy.rules import Policy, Rule, as_policy
from agentltl_guard.runtime.conversation import Conversation
from agentltl_guard.runtime.decision import Action, Violation
from agentltl_guard.traces.events import Began, Event, Run
from agentltl_guard.traces.playback import first_time, never_ran, play, trusting_refusals
from agentltl_guard.traces.readers import read_run

if TYPE_CHECKING:
    from agentltl_guard.traces.evidence import RuleResult

Rules = Policy | Iterable[Rule]


class Fault(NamedTuple):
    position: int | None  # of the event that broke the rule; None if it was still owed at the end
    violation: Violation


class Findings(NamedTuple):
    faults: dict[str, list[Fault]]  # by rule
    unreadable: list[int]  # the positions of shell lines whose commands no rule could see


def findings(policy: Policy, events: Sequence[Event]) -> Findings:
    conversation, found = Conversation(policy, float, enforces=False), Findings({}, [])
    for position, decision in play(conversation, events, never_ran(events)):
        if not decision.allowed:
            raise InputError(f"Event {position + 1} of the run cannot be scored. {decision.reason}")
        found.unreadable.extend([position] if decision.reason else [])
        for violation in decision.violations:
            found.faults.setdefault(violation.rule, []).append(Fault(position, violation))
    if conversation.standing.fault:
        raise InputError(conversation.standing.fault)
    for violation in conversation.violations(debts, "owed") if (debts := conversation.debts()) else ():
        found.faults.setdefault(violation.rule, []).append(Fault(None, violation))
    return found


@lru_cache(maxsize=64)
def _judgeable(rules: Policy | tuple[Rule, ...], has_times: bool) -> tuple[Policy, Policy, dict[str, str]]:
    """The policy, the part of it that a recorded run can be judged by, and why not the other rules."""
    policy, unjudged = as_policy(rules), {}
    for rule in policy.rules:
        if not isinstance(rule.formula, Formula):
            unjudged[rule.id] = "CTL speaks of a workflow, not of one run; use `verify`"
        elif policy.machines[rule.id].timed and not has_times:
            unjudged[rule.id] = "it has a time window, and the run has no times"
        elif policy.machines[rule.id].reads_files:
            unjudged[rule.id] = "it asks whether a file exists, and the run does not say"
    return policy, policy.only(rule for rule in policy.rules if rule.id not in unjudged), unjudged


def _prepared(policy: Rules, run: Run) -> tuple[Policy, Policy, dict[str, str]]:
    rules = policy if isinstance(policy, Policy) else tuple(policy) if isinstance(policy, list | tuple) else None
    rules = as_policy(policy) if rules is None else rules
    timeless = _judgeable(rules, False)
    return _judgeable(timeless[0], True) if timeless[2] and first_time(run.events) is not None else timeless


class Report:
    """`score` is 1 less the `violated` rules' share of the weights. Evidence is found when it is first read."""

    def __init__(self, run: Run, policy: Rules) -> None:
        self.run = run
        self.policy, self.judged, self.unjudged = _prepared(policy, run)
        self.faults, self.unreadable = findings(self.judged, run.events)
        broken = [rule for rule in self.judged.rules if rule.id in self.faults] if self.faults else []
        self.violated = [rule.id for rule in broken]
        total = sum(rule.weight for rule in self.judged.rules) if broken else 0
        self.score = (total - sum(rule.weight for rule in broken)) / total if total else 1.0

    @cached_property
    def rules(self) -> "list[RuleResult]":
        """A result for each rule, in the policy's order."""
        from agentltl_guard.traces.evidence import results_of

        return results_of(self)

    def __getitem__(self, rule: str) -> "RuleResult":
        return {result.rule: result for result in self.rules}[rule]

    def __str__(self) -> str:
        noted = (str(result) for result in self.rules if result.rule in self.faults or result.rule in self.unjudged)
        return "\n".join([f"score {self.score:.3g}", *noted])

    def __repr__(self) -> str:
        return f"<Report score={self.score:.3g} violated={self.violated}>"


def verify_trace(trace: Any, policy: Rules, *, trust_refusals: bool = False) -> Report:
    """Score one run, given as a plain trace or in any other known format.

    With `trust_refusals`, a call whose result reads as the guard's refusal never ran. Otherwise it failed.
    """
    run = read_run(trace)
    return Report(trusting_refusals(run) if trust_refusals else run, policy)


class Refusal(NamedTuple):
    index: int  # type: ignore[assignment]  # counts the run's calls from 0; hides tuple.index
    tool: str
    rules: list[str]
    message: str
    action: Action


class Replay(NamedTuple):
    run: Run
    calls: int
    refused: list[Refusal]
    unjudged: dict[str, str]


def replay_trace(trace: Any, policy: Rules) -> Replay:
    """What a live guard would have refused. Each refused call is dropped, with its result."""
    run = read_run(trace)
    _, judged, unjudged = _prepared(policy, run)
    refused = [
        Refusal(event.index, event.tool, [each.rule for each in decision.violations], decision.message, decision.action)
        for position, decision in play(Conversation(judged, lambda: run.now or 0.0), run.events, set())
        if isinstance(event := run.events[position], Began) and not decision.allowed
    ]
    return Replay(run, sum(isinstance(event, Began) for event in run.events), refused, unjudged)
