"""A session learns from a conversation's messages what happened before it started, or in another worker."""

from collections.abc import Hashable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from agentltl_guard.errors import InputError
from agentltl_guard.integration.needs import modes_in
from agentltl_guard.integration.seen import Seen, UserMessage
from agentltl_guard.logs import log
from agentltl_guard.runtime import calls
from agentltl_guard.runtime.session import Session
from agentltl_guard.runtime.state import SessionState
from agentltl_guard.runtime.wrappers.edits import Bind
from agentltl_guard.traces.events import Began, Ended, Event, Observed, first_time
from agentltl_guard.traces.playback import never_ran, play, trusting_refusals
from agentltl_guard.traces.readers import read_run
from agentltl_guard.unknown import Unknown


def record_past(session: Session, messages: Sequence[Any], bind: Bind, seen: Seen) -> None:
    """All of it, unless a call has already begun in the session."""
    events: list[Event] = []

    def record(state: SessionState) -> None:
        events[:] = _events_in(messages)
        _play(events, bind, state)

    if session._catch_up(record):
        _await_confirmations(session, events, bind)
    if session._shared.store is None:
        unread = seen.take_unread(messages)
        seen.take_missed(_marks(events or _events_if_readable(session, unread)))


def record_missed(session: Session, messages: Sequence[Any], bind: Bind, seen: Seen) -> None:
    """What other workers have done since this session was last at work."""
    events = _events_if_readable(session, seen.take_unread(messages))
    marks = _marks(events)
    missed = seen.take_missed(marks)
    if not missed:
        return
    known = marks.keys() - missed
    # `play` skips the ending of a call that it has not begun.
    events = [event for position, event in enumerate(events) if position >= missed[0] and position not in known]
    session._runner.transact(partial(_play_unenforced, events, bind))
    _await_confirmations(session, events, bind)


def _events_in(messages: Sequence[Any]) -> list[Event]:
    """The user and the model wrote the text, so nothing in it may pass for a call or a result."""
    return trusting_refusals(read_run(messages, calls_in_text=False)).events


def _events_if_readable(session: Session, messages: Sequence[Any]) -> list[Event]:
    """A session that has a record of its own can go on with a history that is, say, trimmed in the middle of a turn."""
    try:
        return _events_in(messages) if messages else []
    except InputError as error:
        log("warning", "history not read for other workers' calls", error=str(error), session=session.id)
        return []


def _marks(events: Sequence[Event]) -> dict[int, Hashable]:
    """By position: the ids of the calls that were not refused, and the user's messages."""
    marks: dict[int, Hashable] = {}
    refused = never_ran(events)
    for position, event in enumerate(events):
        if isinstance(event, Began) and event.index not in refused:
            marks[position] = event.id or ""
        elif isinstance(event, Observed) and event.name == "user":
            marks[position] = UserMessage.of(event.data["text"])
    return marks


def _play_unenforced(events: list[Event], bind: Bind, state: SessionState) -> None:
    with state.unenforced(), state.history.without_project():
        _play(events, bind, state)


def _play(events: Sequence[Event], bind: Bind, state: SessionState) -> None:
    """With the arguments that the tools got. A call whose arguments do not fit its tool cannot have run."""
    bound, skipped = list(events), never_ran(events)
    for position, event in enumerate(events):
        if isinstance(event, Began) and not isinstance(event.arguments, Unknown):
            try:
                bound[position] = event._replace(arguments=bind(event.tool, event.arguments))
            except ValueError:
                skipped.add(event.index)
    running_here = set(state.running)
    play(state, bound, skipped)
    for unanswered in sorted(state.running.keys() - running_here):
        calls.settle(state, unanswered)
    if first_time(events) is None:
        # A past of unknown age counts against limits, and is too old to permit anything.
        state.history.session.expire_permits()
        state.history.keep()


def _await_confirmations(session: Session, events: Sequence[Event], bind: Bind) -> None:
    """Refuse again the calls that were put to the user since their last message, so that a yes can still cover them."""
    if "confirm" not in modes_in(session.policy):
        return
    begun = {event.index: event for event in events if isinstance(event, Began)}
    answers: list[Ended] = []
    for event in events:
        if isinstance(event, Ended) and event.index in begun:
            answers.append(event)
        elif isinstance(event, Observed) and event.name == "user":
            answers.clear()
    for answer in answers:
        call = begun[answer.index]
        with suppress(ValueError):
            arguments = bind(call.tool, call.arguments)
            decision = session.check(call.tool, arguments)
            # A call that was refused for another reason has not been put to the user.
            if decision.action == "confirm" and decision.message in f"{answer.error} {answer.result}":
                session.begin(call.tool, arguments, retry=True)
