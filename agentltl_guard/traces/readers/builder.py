"""Put calls, results and states in the order that `events` promises, and pair each result with its call."""

from collections import deque
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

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
    answered: bool = False
    dropped: bool = False


class Builder:
    def __init__(self) -> None:
        self._steps: list[list[Call] | tuple[Call, Ended | Settled] | Event] = []
        self._turns: dict[Hashable, list[Call]] = {}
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
            if not queue:
                continue
            call = queue[0]
            if call.id == id is not None or (None in (id, call.id) and tool in (None, call.tool)):
                self.end(call, result, refusal_in(result, error) or error, time)
                return
        self.stray_results += 1

    def end(self, call: Call, result: Any, error: str | None, time: float | None, refused: bool = False) -> None:
        call.answered = True
        self._steps.append((call, Ended(0, result, error, time, refused)))

    def settle(self, call: Call, time: float | None) -> None:
        self._steps.append((call, Settled(0, time)))

    def user(self, text: str, time: float | None = None) -> None:
        if not text.lstrip().startswith(MESSAGE_PREFIX):
            self.add(Observed("user", {"text": text}, time))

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
                    events.append(Began(index, call.tool, call.arguments, turn, call.time, call.id))
                turn += bool(calls)
            elif isinstance(step, Event):
                events.append(step)
            elif not step[0].dropped:
                events.append(step[1]._replace(index=indexes[step[0]]))
        return events
