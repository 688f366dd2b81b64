"""A run in a few words, to compare what readers make of it."""

from agentltl_guard.traces.events import Began, Ended, Observed
from agentltl_guard.traces.readers import read_run

PATH, TEXT = {"path": "a"}, '{"path": "a"}'


def story(trace, states=("user", "ok", "completed")):
    """Calls, then `+` or `-` with the index as each ends, and these states in brackets."""
    words = []
    for event in read_run(trace).events:
        if isinstance(event, Began):
            words.append(event.tool)
        elif isinstance(event, Ended):
            words.append(f"{'+' if event.error is None else '-'}{event.index}")
        elif isinstance(event, Observed) and event.name in states:
            words.append(f"[{event.name}]")
    return " ".join(words)


def calls_in(trace):
    return [event for event in read_run(trace).events if isinstance(event, Began)]
