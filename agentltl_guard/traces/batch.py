"""The work on each of many runs. What comes back is small, and can cross from a worker process."""

import os
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

from agentltl_guard.errors import InputError
from agentltl_guard.policy.rules import Policy
from agentltl_guard.traces.coverage import Coverage, Name
from agentltl_guard.traces.entries import call_text
from agentltl_guard.traces.events import BadRun, Began, Defaults, Ended, Observed, Run
from agentltl_guard.traces.evidence import RuleResult
from agentltl_guard.traces.playback import never_ran, reads_as_refused, trusting_refusals
from agentltl_guard.traces.readers.fields import UnknownFormat
from agentltl_guard.traces.readers.files import read_raw
from agentltl_guard.traces.readers.grouping import RawRun
from agentltl_guard.traces.scoring import Refusal, Report, replay_trace
from agentltl_guard.values.results import message_text

Result = TypeVar("Result")

_MAX_RESULT_SHOWN = 200


class TimelineRow(NamedTuple):
    position: int
    text: str  # the call or state
    outcome: str = ""


class Checked(NamedTuple):
    """What `check` keeps of a run."""

    source: str
    run: str
    model: str | None
    task: str | None
    folder: str
    score: float
    violated: list[str]
    rules: list[RuleResult]
    calls: int
    success: bool | None
    unreadable: list[int]  # the indexes of shell calls whose commands no rule could see
    never_ran: list[int]  # the indexes of calls that the record shows as refused by a guard
    approved: list[int]  # the indexes of calls that a person approved
    # The rest is for the summary and the page, and stays out of the JSON.
    read_as_refused: int  # how many calls count although their result says that they were refused
    names_found: set[Name]
    timeline: list[TimelineRow]

    def evidence(self) -> str:
        broken = [str(result) for result in self.rules if result.rule in self.violated]
        unread = [f"The shell line of call #{index} cannot be read, and may break a rule." for index in self.unreadable]
        return "\n".join([*broken, *unread])

    def fails(self, min_score: float | None) -> bool:
        """A run with a line that cannot be read may deserve any score."""
        if min_score is None:
            return bool(self.violated or self.unreadable)
        return (0 if self.unreadable else round(self.score, 12)) < min_score

    def to_dict(self) -> dict[str, Any]:
        line = {**self._asdict(), "rules": [result._asdict() for result in self.rules]}
        del line["read_as_refused"], line["names_found"], line["timeline"]
        return line


class Replayed(NamedTuple):
    """What `replay` keeps of a run."""

    source: str
    run: str
    calls: int
    refused: list[Refusal]
    unjudged: dict[str, str]

    def to_dict(self) -> dict[str, Any]:
        return {**self._asdict(), "refused": [refusal._asdict() for refusal in self.refused]}


def on_raw(work: Callable[[Run], Result], defaults: Defaults, raw: RawRun | BadRun) -> Result | BadRun:
    """Read a run and do the work on it. One bad run does not lose the rest."""
    run = read_raw(raw)
    if isinstance(run, BadRun):
        return run
    try:
        return work(defaults.applied_to(run))
    except InputError as error:
        return BadRun(run.source, run.name, str(error), unknown_format=isinstance(error, UnknownFormat))


def replayed(policy: Policy, run: Run, *, ask_when_unknown: bool) -> Replayed:
    replay = replay_trace(run, policy, ask_when_unknown=ask_when_unknown)
    return Replayed(run.source, run.name, replay.calls, replay.refused, replay.unjudged)


def checked(policy: Policy, coverage: Coverage, run: Run, *, with_timeline: bool, trust_refusals: bool) -> Checked:
    if trust_refusals:
        run = trusting_refusals(run)
    report = Report(run, policy)
    run = report.run
    calls = {position: event for position, event in enumerate(run.events) if isinstance(event, Began)}
    return Checked(
        source=run.source,
        run=run.name,
        model=run.model,
        task=run.task,
        folder=os.path.dirname(run.source) or ".",
        score=report.score,
        violated=report.violated,
        rules=report.rules,
        calls=len(calls),
        success=run.success,
        unreadable=[calls[position].index for position in report.unreadable if position in calls],
        never_ran=sorted(never_ran(run.events)),
        approved=[call.index for call in calls.values() if call.approved],
        read_as_refused=sum(map(reads_as_refused, run.events)),
        names_found=coverage.newly_found(run),
        timeline=_timeline(run) if with_timeline else [],
    )


def _timeline(run: Run) -> list[TimelineRow]:
    endings = {event.index: event for event in run.events if isinstance(event, Ended)}
    rows = []
    for position, event in enumerate(run.events):
        if isinstance(event, Observed):
            rows.append(TimelineRow(position, f"state {call_text(event.name, event.data)}"))
        elif isinstance(event, Began):
            text = f"#{event.index} {call_text(event.tool, event.arguments)}"
            if event.approved:
                text += " approved"
            rows.append(TimelineRow(position, text, _outcome(endings.get(event.index))[:_MAX_RESULT_SHOWN]))
    return rows


def _outcome(ending: Ended | None) -> str:
    if ending is None:
        return "unanswered"
    if ending.error is not None:
        return f"{'refused' if ending.refused else 'failed'}: {ending.error}"
    return "" if ending.result is None else str(message_text(ending.result))
