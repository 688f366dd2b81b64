"""The score of a rollout as a reward for reinforcement learning."""

from collections.abc import Callable, Iterable, Sequence
from math import fsum, isfinite
from typing import Any

from agentltl_guard.errors import InputError, PolicyError
from agentltl_guard.logic.formulas import OUTCOMES
from agentltl_guard.policy.rules import as_policy
from agentltl_guard.runtime.telemetry import log
from agentltl_guard.traces.events import Began, Ended, Event, Observed, Run
from agentltl_guard.traces.readers import read_run
from agentltl_guard.traces.scoring import Report, Rules


class Reward:
    """A picklable reward function: pass it in TRL's `reward_funcs`, or use `score`, `batch` and `steps`.

    `no_calls` is what a rollout without a call earns. `parse` turns a plain-text completion into a trace.
    `timed` says that rollouts carry times, which rules with a time window need.
    """

    def __init__(
        self,
        policy: Rules,
        *,
        no_calls: float | None = None,
        parse: Callable[[str], Any] | None = None,
        timed: bool = False,
        name: str = "compliance",
    ) -> None:
        if no_calls is not None and not (isinstance(no_calls, int | float) and isfinite(no_calls)):
            raise InputError(f"`no_calls` must be a number, got {no_calls!r}.")
        self.policy, self.no_calls, self.parse, self.__name__ = as_policy(policy), no_calls, parse, name
        self.lowest = float(min(0, no_calls or 0))  # for what cannot be read, so that hiding a call never pays
        idle = Report(Run("", "", [Observed("completed", None, 0.0 if timed else None)]), self.policy)
        for rule, reason in idle.unjudged.items():
            remedy = "Leave it out" if timed else "Leave it out or, if the rollouts do carry times, pass `timed=True`"
            raise PolicyError(f"A reward cannot judge it: {reason}. {remedy}.").in_rule(rule)
        if not any(rule.weight for rule in self.policy.rules):
            raise PolicyError("No rule has any weight, so every rollout would get full marks.")
        if idle.score == 1 and no_calls is None:
            raise PolicyError(
                "A rollout with no calls would get full marks, so training would teach the model to do nothing. "
                "Add an obligation (`finally`), or say what such a rollout earns: Reward(policy, no_calls=0.0)."
            )

    def __call__(self, prompts: Sequence[Any] | None = None, completions: Any = None, **_: Any) -> list[float]:
        if completions is None:
            raise InputError("A reward is called with `prompts` and `completions`. For plain rollouts, use `batch`.")
        pairs = zip(completions, [None] * len(completions) if prompts is None else prompts, strict=True)
        return [self.score(completion, prompt) for completion, prompt in pairs]

    def batch(self, rollouts: Iterable[Any]) -> list[float]:
        if isinstance(rollouts, str | dict | Run):
            raise InputError("`batch` takes a list of rollouts. For one, use `score`.")
        return [self.score(rollout) for rollout in rollouts]

    def score(self, rollout: Any, prompt: Any = None) -> float:
        """A rollout is a trace in any known format. Its prompt is its past, and costs it nothing."""
        return self._judged(rollout, prompt)[0]

    def steps(self, rollout: Any, prompt: Any = None) -> list[float]:
        """A reward for each call and one for the end, which sum to the score. A call pays for what it first breaks."""
        score, costs = self._judged(rollout, prompt)
        return [*costs, score - fsum(costs)]

    def _judged(self, rollout: Any, prompt: Any) -> tuple[float, list[float]]:
        if isinstance(rollout, str) and self.parse is None:
            raise InputError("The completion is plain text. Pass `parse=`, a function from that text to a trace.")
        past = _past(prompt)
        try:
            trace = self.parse(rollout) if self.parse and isinstance(rollout, str) else rollout
            report = Report(Run("", "", _joined(past, read_run(trace).events)), self.policy)
        except Exception as error:  # a parser meets whatever the model wrote
            log("warning", "unreadable rollout gets the lowest reward", error=f"{type(error).__name__}: {error}"[:300])
            return self.lowest, []
        return self._split(report, len(past))

    def _split(self, report: Report, start: int) -> tuple[float, list[float]]:
        """The score, and each call's part in it, for the events from `start` on."""
        events = report.run.events
        costs = {event.index: 0.0 for event in events[start:] if isinstance(event, Began)}
        if not costs and self.no_calls is not None:
            return float(self.no_calls), []
        if costs and report.unjudged:
            raise InputError(f"The rollout has no times, which the rules {list(report.unjudged)} need.")

        def charge(position: int | None, cost: float) -> None:
            if position is not None and isinstance(event := events[position], Began | Ended) and event.index in costs:
                costs[event.index] -= cost

        total, lost = sum(rule.weight for rule in self.policy.rules), 0.0
        for rule in self.policy.rules:
            own = [at for at, _ in report.faults.get(rule.id, ()) if at is None or at >= start]
            if own or rule.id in report.unjudged:
                lost += rule.weight
                charge(own[0] if own else None, rule.weight / total)
        score = 1 - lost / total
        if hidden := [position for position in report.unreadable if position >= start]:
            charge(hidden[0], score - self.lowest)
            score = self.lowest
        return score, list(costs.values())


def _past(prompt: Any) -> list[Event]:
    return [Observed("user", {"text": prompt})] if isinstance(prompt, str) else read_run(prompt or []).events


def _joined(past: list[Event], own: list[Event]) -> list[Event]:
    """One run that has an outcome, since being cut off must dodge nothing."""
    events, earlier = [*past], sum(isinstance(event, Began) for event in past)
    for event in own:
        if isinstance(event, Ended) and event.refused:  # the attempt is what is judged
            event = event._replace(refused=False)
        if earlier:
            numbers = {key: getattr(event, key) + earlier for key in ("index", "turn") if key in event._fields}
            event = event._replace(**numbers)
        events.append(event)
    has_outcome = any(isinstance(event, Observed) and event.name in OUTCOMES for event in own)
    return events if has_outcome else [*events, Observed("completed")]
