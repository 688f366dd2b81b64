"""A step of a run as an entry of a plain trace, and as a line of text."""

from collections.abc import Sequence
from typing import Any

from agentltl_guard.runtime.messages.quoting import cut, shown, unquoted
from agentltl_guard.traces.events import Began, Ended, Event, Observed
from agentltl_guard.traces.steps import RunStep
from agentltl_guard.values import as_arguments

Entry = dict[str, Any]

_MAX_ARGUMENTS = 300
_SHORT_RESULT = 200


def entry_for(events: Sequence[Event], step: RunStep, with_result: bool) -> Entry:
    event, ending = events[step.start], events[step.end]
    assert isinstance(event, Began | Observed)
    place: Entry = {"position": step.start}
    if event.time is not None:
        place["time"] = event.time
    if isinstance(event, Observed):
        return {"state": event.name, "data": event.data, **place}
    entry = {"tool": event.tool, "args": event.arguments, "index": event.index, "turn": event.turn, **place}
    if not isinstance(ending, Ended):
        entry["unanswered"] = True
    elif ending.error is not None:
        entry["error"] = ending.error
    # A short result is kept even where no rule reads it, since it may be the one that reports a failure.
    elif with_result or (ending.result is not None and len(str(ending.result)) < _SHORT_RESULT):
        entry["result"] = ending.result
    return entry


def entry_text(entry: Entry) -> str:
    if "state" in entry:
        return f"state {call_text(entry['state'], entry['data'])}"
    text = f"#{entry['index']} {call_text(entry['tool'], entry['args'])}"
    if "error" in entry:
        return f"{text} failed"
    return f"{text} unanswered" if entry.get("unanswered") else text


def call_text(name: str, arguments: Any) -> str:
    """One short line that is safe to print, whatever the model wrote."""
    pairs = (f"{unquoted(key)}={shown(value)}" for key, value in as_arguments(arguments).items())
    return f"{unquoted(name)}({cut(', '.join(pairs), _MAX_ARGUMENTS)})"
