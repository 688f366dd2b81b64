"""What every trace format is read into. A `time` is epoch seconds, or None where the record has none."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple, TypeAlias

from agentltl_guard.unknown import Unknown


class Began(NamedTuple):
    """A call began. Calls of one model turn share `turn`, are adjacent, and precede all their endings."""

    index: int  # type: ignore[assignment]  # counts the run's calls from 0; hides tuple.index
    tool: str
    arguments: dict[str, Any] | Unknown
    turn: int
    time: float | None = None
    id: str | None = None  # as recorded, so it may repeat
    approved: tuple[str, ...] = ()  # the rules that a person let it break
    namespace: str | None = None  # the group of tools that the provider lists it under


class Ended(NamedTuple):
    """A call ended: well if `error` is None. A `refused` call is known to have been stopped by a guard."""

    index: int  # type: ignore[assignment]
    result: Any = None
    error: str | None = None
    time: float | None = None
    refused: bool = False


class Settled(NamedTuple):
    """A call was given up on: it has ended, and nobody knows how."""

    index: int  # type: ignore[assignment]
    time: float | None = None


class Observed(NamedTuple):
    """A state. A message from the user is the state `user`, and one from the model `assistant`, with `text`."""

    name: str
    data: Any = None
    time: float | None = None
    approved: tuple[str, ...] = ()  # the rules that a person let it break


class Resumed(NamedTuple):
    """A person lifted a stop."""

    time: float | None = None


Event: TypeAlias = Began | Ended | Settled | Observed | Resumed


class Run(NamedTuple):
    source: str
    name: str
    events: list[Event]
    success: bool | None = None  # the data set's own verdict on the task
    cut_off: bool = False  # the record says that the run was stopped early
    model: str | None = None
    task: str | None = None
    context: dict[str, Any] | None = None  # what the application gave the session
    now: float | None = None  # the time to assume, where no event has one
    simulated: bool = False  # its times are those of the simulator, and not of the world that it plays
    directory: str | None = None  # where its shell lines started


class Defaults(NamedTuple):
    """What the user says of all runs, for those that do not say it themselves."""

    now: float | None = None
    context: Mapping[str, Any] | None = None

    def applied_to(self, run: Run) -> Run:
        if self.context:
            run = run._replace(context={**self.context, **(run.context or {})})
        if self.now is None:
            return run
        start = first_time(run.events)
        if start is None:
            return run._replace(now=self.now)
        if run.simulated:
            return run._replace(events=[_later(event, self.now - start) for event in run.events])
        return run


def first_time(events: Iterable[Event]) -> float | None:
    return next((event.time for event in events if event.time is not None), None)


def _later(event: Event, seconds: float) -> Event:
    return event if event.time is None else event._replace(time=event.time + seconds)


class BadRun(NamedTuple):
    """Stands for a run or a file that was not understood."""

    source: str
    name: str
    problem: str
    unknown_format: bool = False
