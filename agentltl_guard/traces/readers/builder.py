"""Put calls, results and states in the order that `events` promises, and pair each result with its call."""

from collections import deque
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, NamedTuple

from agentltl_guard.message_prefix import MESSAGE_PREFIX
from agentltl_guard.traces.events import Began, Ended, Event, Observed, Settled
from agentltl_guard.traces.readers.fields import Record, arguments_of, label, name_of, refusal_in
from agentltl_guard.unknown import Unknown


@dataclass(slots=True, eq=False)
class Call:
    tool: str
    arguments: Record | Unknown
    turn: Hashable
    time: float | None
    id: str | None
    approved: tuple[str, ...] = ()
    namespace: str | None = None
    answered: bool = False
    dropped: bool = False

    def as_event(self, index: int, turn: int) -> Began:
        return Began(index, self.tool, self.arguments, turn, self.time, self.id, self.approved, self.namespace)


class _Ending(NamedTuple):
    """An ending whose call has no index yet. Calls are numbered last, since a late one may join an earlier turn."""

    call: Call
    event: Ended | Settled


class Builder:
    """What every reader reports to, in the order of its record."""

    def __init__(self) -> None:
        self._steps: list[list[Call] | _Ending | Event] = []
        self._turns: dict[Hashable, list[Call]] = {}
        # The calls that wait for a result, by id and tool. None in a key stands for any.
        self._waiting: dict[tuple[str | None, str | None], deque[Call]] = {}
        self.stray_results = 0

    def begin(self, tool: Any, arguments: Any, turn: Hashable, time: float | None = None, id: Any = None) -> Call:
        """Add a call next to the others of its turn, even if results were recorded in between."""
        call = Call(name_of(tool), arguments_of(arguments), turn, time, label(id))
        if turn not in self._turns:
            self._turns[turn] = []
            self._steps.append(self._turns[turn])
        self._turns[turn].append(call)
        for key in {(call.id, call.tool), (call.id, None), (None, call.tool), (None, None)}:
            queue = self._waiting.get(key)
            # Ids get reused, so a result belongs to the latest turn that has such a call.
            if queue and queue[-1].turn == turn:
                queue.append(call)
            else:
                self._waiting[key] = deque([call])
        return call

    def answer(self, id: Any, tool: Any, result: Any, error: str | None, time: float | None = None) -> None:
        """End the call with this id or, where either side has no id, the first waiting call of this tool."""
        id, tool = label(id), label(tool)
        for key in ((id, tool), (id, None), (None, tool), (None, None)):
            queue = self._waiting.get(key)
            while queue and queue[0].answered:
                queue.popleft()
            if queue and _is_answered_by(queue[0], id, tool):
                self.end(queue[0], result, error, time)
                return
        self.stray_results += 1

    def end(self, call: Call, result: Any, error: str | None, time: float | None, refused: bool = False) -> None:
        call.answered = True
        error = refusal_in(result, error) or error
        self._steps.append(_Ending(call, Ended(0, result, error, time, refused)))

    def settle(self, call: Call, time: float | None) -> None:
        self._steps.append(_Ending(call, Settled(0, time)))

    def user(self, text: str, time: float | None = None) -> None:
        if not text.lstrip().startswith(MESSAGE_PREFIX):
            self.add(Observed("user", {"text": text}, time))

    def assistant(self, text: str, time: float | None = None) -> None:
        if text.strip():
            self.add(Observed("assistant", {"text": text}, time))

    def add(self, event: Event) -> None:
        self._steps.append(event)

    @property
    def has_calls(self) -> bool:
        return bool(self._turns)

    def events(self) -> list[Event]:
        events: list[Event] = []
        indexes: dict[Call, int] = {}
        turn = 0
        for step in self._steps:
            if isinstance(step, list):
                calls = [call for call in step if not call.dropped]
                for call in calls:
                    index = indexes[call] = len(indexes)
                    events.append(call.as_event(index, turn))
                if calls:
                    turn += 1
            elif not isinstance(step, _Ending):
                events.append(step)
            elif not step.call.dropped:
                events.append(step.event._replace(index=indexes[step.call]))
        return events


def _is_answered_by(call: Call, id: str | None, tool: str | None) -> bool:
    if id is not None and call.id is not None:
        return id == call.id
    return tool is None or tool == call.tool
