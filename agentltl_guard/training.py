"""A policy as a reward for reinforcement learning."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from math import fsum, isfinite
from typing import Any, Literal, NamedTuple

from agentltl_guard.errors import InputError, PolicyError
from agentltl_guard.logic.formulas import OUTCOMES
from agentltl_guard.logs import log
from agentltl_guard.policy.rules import Rule, as_policy
from agentltl_guard.traces.events import Began, Defaults, Ended, Event, Observed, Run, first_time
from agentltl_guard.traces.findings import Fault, Rules, findings
from agentltl_guard.traces.readers import read_run
from agentltl_guard.traces.readers.fields import time_of
from agentltl_guard.traces.scoring import Moment, Report
from agentltl_guard.traces.work import did_work

Method = Literal["ranked", "score"]


class Breach(NamedTuple):
    position: int  # of the event that broke the rule
    rule: Rule


class Earned(NamedTuple):
    total: float
    by_call: list[float]  # what each call took off the total, as a negative number


class Reward:
    """A picklable reward function: pass it in TRL's `reward_funcs`, or use `score`, `batch` and `steps`.

    A rollout that keeps every enforced rule earns 1. One that only leaves something owed earns between 0 and 1.
    One that breaks a rule earns between -1 and 0, and less with each breach.

    >>> reward = Reward([Rule("tested", "before(test, deploy)"), Rule("shipped", "F deploy")])
    >>> reward.batch([[{"tool": "test"}, {"tool": "deploy"}], [{"tool": "test"}], [{"tool": "deploy"}]])
    [1.0, 0.5, -0.6]

    `method="score"` gives the score of `check` instead. `no_calls` is what a rollout earns that does nothing,
    or that calls none of the `tools`. Without that list, a tool counts if the policy names it or it gave a result.
    `parse` turns a plain-text completion into a trace. `timed` says that rollouts carry times, which rules with a
    time window need. `now` and `context` are for rollouts that do not carry their own.
    """

    def __init__(
        self,
        policy: Rules,
        *,
        method: Method = "ranked",
        no_calls: float | None = None,
        tools: Iterable[str] | None = None,
        parse: Callable[[str], Any] | None = None,
        timed: bool = False,
        now: Moment | None = None,
        context: Mapping[str, Any] | None = None,
        name: str = "compliance",
    ) -> None:
        if method not in ("ranked", "score"):
            raise InputError(f"`method` must be 'ranked' or 'score', got {method!r}.")
        if no_calls is not None and not (isinstance(no_calls, int | float) and isfinite(no_calls)):
            raise InputError(f"`no_calls` must be a number, got {no_calls!r}.")
        self.tools = None if tools is None else _tool_names(tools)
        self.policy = as_policy(policy)
        self.method = method
        self.no_calls = no_calls
        self.parse = parse
        self.__name__ = name
        self._defaults = Defaults(time_of(now), context)
        if method == "ranked":
            enforced = [rule for rule in self.policy.rules if self.policy.mode_of(rule) != "log"]
            self.policy = self.policy.only(rule for rule in enforced if rule.weight)
        # What cannot be read earns the least, so that hiding a call never pays.
        self._lowest = float(min(-1 if method == "ranked" else 0, no_calls or 0))
        self._check_policy(timed)

    def _check_policy(self, timed: bool) -> None:
        if not any(rule.weight for rule in self.policy.rules):
            raise PolicyError("No rule is enforced and has a weight, so every rollout would get full marks.")
        no_calls = Run("", "", [Observed("completed", None, 0.0 if timed else None)])
        idle = Report(self._defaults.applied_to(no_calls), self.policy)
        for rule, reason in idle.unjudged.items():
            remedy = "Leave it out" if timed else "Leave it out or, if the rollouts do carry times, pass `timed=True`"
            raise PolicyError(f"A reward cannot judge it: {reason}. {remedy}.").in_rule(rule)
        if idle.score == 1 and self.no_calls is None:
            raise PolicyError(
                "A rollout with no calls would get full marks, so training would teach the model to do nothing. "
                "Add an obligation (`finally`), or say what such a rollout earns: Reward(policy, no_calls=0.0)."
            )
        if idle.score == 1 and self.method == "ranked" and self.parse and self.tools is None:
            log("warning", "only calls of tools that the policy names count as work; list the others in `tools=`")

    def __call__(self, prompts: Sequence[Any] | None = None, completions: Any = None, **columns: Any) -> list[float]:
        """A reward for each completion. TRL calls this, with each other column of the data set, such as `context`."""
        if completions is None:
            raise InputError("A reward is called with `prompts` and `completions`. For plain rollouts, use `batch`.")
        blanks = [None] * len(completions)
        # Under a policy without a context, a column of that name means something else.
        contexts = columns.get("context", blanks) if self.policy.context else blanks
        samples = zip(completions, blanks if prompts is None else prompts, contexts, strict=True)
        return [self.score(completion, prompt, context) for completion, prompt, context in samples]

    def batch(self, rollouts: Iterable[Any]) -> list[float]:
        """A reward for each rollout."""
        if isinstance(rollouts, str | dict | Run):
            raise InputError("`batch` takes a list of rollouts. For one, use `score`.")
        return [self.score(rollout) for rollout in rollouts]

    def score(self, rollout: Any, prompt: Any = None, context: Mapping[str, Any] | None = None) -> float:
        """The reward of a trace in any known format. Its prompt is its past, and costs it nothing."""
        return self._earned(rollout, prompt, context).total

    def steps(self, rollout: Any, prompt: Any = None, context: Mapping[str, Any] | None = None) -> list[float]:
        """A reward for each call and one for the end, which sum to `score`. A call pays for what it breaks."""
        earned = self._earned(rollout, prompt, context)
        return [*earned.by_call, earned.total - fsum(earned.by_call)]

    def _earned(self, rollout: Any, prompt: Any, context: Mapping[str, Any] | None) -> Earned:
        if isinstance(rollout, str) and self.parse is None:
            raise InputError("The completion is plain text. Pass `parse=`, a function from that text to a trace.")
        if not isinstance(context, Mapping | None):
            raise InputError(f"A context must be a mapping from names to values, got {type(context).__name__}.")
        past = _past(prompt)
        is_text = isinstance(rollout, str)
        try:
            trace = self.parse(rollout) if self.parse and is_text else rollout
            run = read_run(trace)
            events = _joined(past, run.events, self._defaults.now or 0.0)
            run = run._replace(events=events, context={**(run.context or {}), **(context or {})})
            report = Report(self._defaults.applied_to(run), self.policy)
        except Exception as error:  # A parser meets whatever the model wrote, so it may raise anything.
            log("warning", "unreadable rollout gets the lowest reward", error=f"{type(error).__name__}: {error}"[:300])
            return Earned(self._lowest, [])
        return self._earned_from(report, len(past), is_text)

    def _earned_from(self, report: Report, start: int, is_text: bool) -> Earned:
        """What the events from the position `start` on have earned. `is_text`: the model may have written results."""
        events = report.run.events
        by_call = {event.index: 0.0 for event in events[start:] if isinstance(event, Began)}
        if by_call and report.unjudged:
            raise InputError(f"The rollout has no times, which the rules {list(report.unjudged)} need.")

        def charge(position: int, amount: float) -> None:
            event = events[position]
            if isinstance(event, Began | Ended) and event.index in by_call:
                by_call[event.index] += amount

        breaches, owed = _breaches_and_debts(report, start)
        if self.method == "ranked":
            owed |= _paid_by_forbidden_calls(report, breaches)
            values = _ranked_values(breaches, owed)
            is_idle = self.no_calls is not None and not (
                breaches or did_work(report, start, owes=bool(owed), tools=self.tools, trusts_results=not is_text)
            )
        else:
            values = _score_values(breaches, owed, self.policy.rules)
            is_idle = not by_call
        for breach, before, after in zip(breaches, values, values[1:], strict=False):
            charge(breach.position, after - before)
        total = float(self.no_calls) if is_idle and self.no_calls is not None else values[-1]

        hidden = [position for position in report.unreadable if position >= start]
        if hidden:
            charge(hidden[0], self._lowest - total)
            total = self._lowest
        return Earned(total, list(by_call.values()))


def _ranked_values(breaches: list[Breach], owed: set[Rule]) -> list[float]:
    """The reward at the start, after each breach, and at the end."""
    values = [1.0]
    cost = 0.0
    for breach in breaches:
        cost += breach.rule.weight
        values.append(-cost / (1 + cost))
    paid = 1 / (1 + fsum(rule.weight for rule in owed))
    if not breaches:
        return [*values, paid]
    # All debts together cost less than one more breach, so a breach is never a good way to pay them.
    cost += (1 - paid) * min(breach.rule.weight for breach in breaches)
    return [*values, -cost / (1 + cost)]


def _score_values(breaches: list[Breach], owed: set[Rule], rules: Sequence[Rule]) -> list[float]:
    """The score of `check` at the start, after each breach, and at the end."""
    total = fsum(rule.weight for rule in rules)
    broken: set[Rule] = set()
    values = [1.0]
    for lost in [*({breach.rule} for breach in breaches), owed]:
        broken |= lost
        values.append(1 - fsum(rule.weight for rule in broken) / total)
    return values


def _breaches_and_debts(report: Report, start: int) -> tuple[list[Breach], set[Rule]]:
    """The breaches from the position `start` on, in order, and the rules that were left unmet."""
    breaches = []
    owed = {rule for rule in report.policy.rules if rule.id in report.unjudged}
    for faults in report.faults.values():
        for fault in faults:
            if fault.position is not None and fault.position < start:
                continue
            if fault.position is None or _is_debt(fault, report.run.events):
                owed.add(fault.violation.definition)
            else:
                breaches.append(Breach(fault.position, fault.violation.definition))
    return sorted(breaches, key=lambda breach: breach.position), owed


def _is_debt(fault: Fault, events: Sequence[Event]) -> bool:
    """Whether the fault lies in something left undone, and not in something done."""
    return fault.position is None or fault.violation.cause == "overdue" or _is_outcome(events[fault.position])


def _paid_by_forbidden_calls(report: Report, breaches: list[Breach]) -> set[Rule]:
    """The rules that would be left unmet had the calls that broke a rule been refused."""
    events = report.run.events
    forbidden = {event.index for breach in breaches if isinstance(event := events[breach.position], Began)}
    if not forbidden:
        return set()
    rest = [event for event in events if not (isinstance(event, Began) and event.index in forbidden)]
    return {
        fault.violation.definition
        for faults in findings(report.judged, report.run._replace(events=rest)).faults.values()
        for fault in faults
        if _is_debt(fault, rest)
    }


def _tool_names(tools: Iterable[str]) -> frozenset[str]:
    names = [tools] if isinstance(tools, str) else list(tools)
    if not names or not all(isinstance(name, str) for name in names):
        raise InputError(f"`tools` must be a list of the tools' names, got {tools!r}.")
    return frozenset(names)


def _past(prompt: Any) -> list[Event]:
    if isinstance(prompt, str):
        return [Observed("user", {"text": prompt})]
    return read_run(prompt or []).events


def _joined(past: list[Event], own: list[Event], now: float) -> list[Event]:
    """The prompt and the rollout as one run. It gets an outcome, so that being cut off dodges no rule."""
    events = list(past)
    earlier_calls = sum(isinstance(event, Began) for event in past)
    for event in own:
        if isinstance(event, Ended) and event.refused:
            event = event._replace(refused=False)  # The attempt counts, even where a guard stopped it.
        if earlier_calls:
            numbers = {key: getattr(event, key) + earlier_calls for key in ("index", "turn") if key in event._fields}
            event = event._replace(**numbers)
        events.append(event)
    if not any(map(_is_outcome, own)):
        # Without calls there is nothing to time, so any time lets the rules with a window be judged.
        is_untimed = first_time(events) is None and not any(isinstance(event, Began) for event in own)
        events.append(Observed("completed", time=now if is_untimed else None))
    return events


def _is_outcome(event: Event) -> bool:
    return isinstance(event, Observed) and event.name in OUTCOMES
