"""The work on each of many runs. What comes back is small, and can cross from a worker process."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

from agentltl_guard.errors import InputError
from agentltl_guard.logic.values import message_text
from agentltl_guard.policy.rules import Policy
from agentltl_guard.traces.coverage import Coverage, Name
from agentltl_guard.traces.events import BadRun, Began, Defaults, Ended, Observed, Run
from agentltl_guard.traces.evidence import RuleResult, entry_text
from agentltl_guard.traces.playback import never_ran, reads_as_refused, trusting_refusals
from agentltl_guard.traces.readers.files import read_raw
from agentltl_guard.traces.readers.grouping import RawRun
from agentltl_guard.traces.scoring import Refusal, Report, replay_trace

Result = TypeVar("Result")

_MAX_RESULT_SHOWN = 200


class Checked(NamedTuple):
    source: str
    run: str
    score: float
    violated: list[str]
    rules: list[RuleResult]
    calls: int
    success: bool | None
    unreadable: list[int]  # the indexes of shell calls whose commands no rule could see
    never_ran: list[int]  # the indexes of calls that the record shows as refused by a guard
    read_as_refused: int  # how many calls count although their result says that they were refused
    seen: set[Name]
    timeline: list[tuple[int, str, str]]  # position, call or state, result

    def evidence(self) -> str:
        return "\n".join(str(result) for result in self.rules if result.rule in self.violated)

    def to_dict(self) -> dict[str, Any]:
        line = {**self._asdict(), "rules": [result._asdict() for result in self.rules]}
        del line["read_as_refused"], line["seen"], line["timeline"]
        return line


class Replayed(NamedTuple):
    source: str
    run: str
    calls: int
    refused: list[Refusal]
    unjudged: dict[str, str]

    def to_dict(self) -> dict[str, Any]:
        return {**self._asdict(), "refused": [refusal._asdict() for refusal in self.refused]}


def on_raw(work: Callable[[Run], Result], defaults: Defaults, raw: RawRun | BadRun) -> Result | BadRun:
    """One bad run does not lose the rest."""
    run = read_raw(raw)
    try:
        return run if isinstance(run, BadRun) else work(defaults.applied_to(run))
    except InputError as error:
        return BadRun(run.source, run.name, str(error))


def replayed(policy: Policy, run: Run) -> Replayed:
    replay = replay_trace(run, policy)
    return Replayed(run.source, run.name, replay.calls, replay.refused, replay.unjudged)


def checked(policy: Policy, coverage: Coverage, run: Run, *, with_timeline: bool, trust_refusals: bool) -> Checked:
    run = trusting_refusals(run) if trust_refusals else run
    report = Report(run, policy)
    calls = {position: event.index for position, event in enumerate(run.events) if isinstance(event, Began)}
    return Checked(
        source=run.source,
        run=run.name,
        score=report.score,
        violated=report.violated,
        rules=report.rules,
        calls=len(calls),
        success=run.success,
        unreadable=[calls[position] for position in report.unreadable if position in calls],
        never_ran=sorted(never_ran(run.events)),
        read_as_refused=sum(map(reads_as_refused, run.events)),
        seen=coverage.newly_seen(run),
        timeline=_timeline(run) if with_timeline else [],
    )


def _timeline(run: Run) -> list[tuple[int, str, str]]:
    endings = {event.index: event for event in run.events if isinstance(event, Ended)}
    rows = []
    for position, event in enumerate(run.events):
        if isinstance(event, Observed):
            rows.append((position, entry_text({"state": event.name, "data": event.data}), ""))
        elif isinstance(event, Began):
            call = entry_text({"tool": event.tool, "args": event.arguments, "index": event.index})
            rows.append((position, call, _outcome(endings.get(event.index))[:_MAX_RESULT_SHOWN]))
    return rows


def _outcome(ending: Ended | None) -> str:
    if ending is None:
        return "unanswered"
    if ending.error is not None:
        return f"{'refused' if ending.refused else 'failed'}: {ending.error}"
    return "" if ending.result is None else str(message_text(ending.result))
