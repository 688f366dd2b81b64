"""Score a recorded run as it happened, or replay it to see what a live guard would have refused."""

from collections.abc import Mapping
from datetime import datetime
from functools import cached_property
from typing import Any, NamedTuple

from agentltl_guard.runtime.verdict import Action
from agentltl_guard.traces.events import Began, Defaults, Run
from agentltl_guard.traces.evidence import RuleResult, results_of
from agentltl_guard.traces.findings import Rules, findings, judgeable
from agentltl_guard.traces.playback import play, session_for, trusting_refusals, with_rules_names
from agentltl_guard.traces.readers import read_run
from agentltl_guard.traces.readers.fields import time_of

Moment = float | str | datetime  # epoch seconds, or ISO 8601


class Report:
    """How one run did, as `verify_trace` gives it.

    `violated` has the ids of the broken rules, and `score` is 1 less their share of all weights. `approved` has those
    that were broken only with a person's approval, and `unjudged` says which rules were left out, and why.
    `unreadable` has the positions of shell lines that may hide a command from the rules.
    `report[id]` is the evidence for a rule, and `str(report)` that for all broken ones.
    """

    def __init__(self, run: Run, policy: Rules) -> None:
        self._rules = judgeable(policy, run)
        self.policy, self.judged, self.unjudged = self._rules
        self.run = with_rules_names(run, self.policy)
        self._found = findings(self.judged, self.run)
        self.faults = self._found.faults
        # A line that cannot be read hides nothing from rules that look only at its text.
        may_hide = self._found.unreadable and (self.judged.restricts_commands or self.judged.machines_in("log"))
        self.unreadable = self._found.unreadable if may_hide else []
        self.approved = [rule for rule in self._found.approved if rule not in self.faults]
        self.violated: list[str] = []
        self.score = 1.0
        if self.faults:
            broken = [rule for rule in self.judged.rules if rule.id in self.faults]
            self.violated = [rule.id for rule in broken]
            if total := sum(rule.weight for rule in self.judged.rules):
                self.score = (total - sum(rule.weight for rule in broken)) / total

    @cached_property
    def rules(self) -> list[RuleResult]:
        """A result for each rule, in the policy's order. The evidence is found only when this is first read."""
        return results_of(self.run, self._rules, self._found)

    def __getitem__(self, rule: str) -> RuleResult:
        return {result.rule: result for result in self.rules}[rule]

    def __str__(self) -> str:
        noted = (str(result) for result in self.rules if result.verdict not in ("satisfied", "untriggered"))
        return "\n".join([f"score {self.score:.3g}", *noted])

    def __repr__(self) -> str:
        return f"<Report score={self.score:.3g} violated={self.violated}>"


def verify_trace(
    trace: Any,
    policy: Rules,
    *,
    trust_refusals: bool = False,
    now: Moment | None = None,
    context: Mapping[str, Any] | None = None,
) -> Report:
    """Score one run, given as a plain trace or in any other known format.

    >>> from agentltl_guard import Before, Rule
    >>> verify_trace([{"tool": "deploy"}], [Rule("tested", Before("test", "deploy"))])
    <Report score=0 violated=['tested']>

    With `trust_refusals`, a call whose result reads as the guard's refusal never ran. Otherwise it failed.
    `now` and `context` are for a run that does not carry its own times and context.
    """
    run = _read(trace, now, context)
    return Report(trusting_refusals(run) if trust_refusals else run, policy)


class Refusal(NamedTuple):
    """A recorded call that a live guard would have refused."""

    index: int  # type: ignore[assignment]  # counts the run's calls from 0, and hides tuple.index
    tool: str
    rules: list[str]
    message: str  # what the model would have read
    action: Action


class Replay(NamedTuple):
    run: Run
    calls: int
    refused: list[Refusal]
    unjudged: dict[str, str]  # the rules that were left out, and why


def replay_trace(
    trace: Any,
    policy: Rules,
    *,
    now: Moment | None = None,
    context: Mapping[str, Any] | None = None,
    ask_when_unknown: bool = False,
) -> Replay:
    """What a live guard would have refused. Each refused call is dropped, with its result.

    >>> from agentltl_guard import Before, Rule
    >>> replay = replay_trace([{"tool": "deploy"}], [Rule("tested", Before("test", "deploy"))])
    >>> [(refusal.index, refusal.tool, refusal.rules) for refusal in replay.refused]
    [(0, 'deploy', ['tested'])]

    `now` and `context` are as for `verify_trace`, and `ask_when_unknown` as for `Guard`.
    """
    run = _read(trace, now, context)
    rules = judgeable(policy, run)
    run = with_rules_names(run, rules.policy)
    refused = []
    state = session_for(run, rules.judged, enforces=True, ask_when_unknown=ask_when_unknown)
    for position, decision in play(state, run.events):
        event = run.events[position]
        if isinstance(event, Began) and not decision.allowed:
            broken = [violation.rule for violation in decision.violations]
            refused.append(Refusal(event.index, event.tool, broken, decision.message, decision.action))
    calls = sum(isinstance(event, Began) for event in run.events)
    return Replay(run, calls, refused, rules.unjudged)


def _read(trace: Any, now: Moment | None, context: Mapping[str, Any] | None) -> Run:
    return Defaults(time_of(now), context).applied_to(read_run(trace))
