"""A session that starts in the middle of a conversation learns its past from the messages."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from agentltl_guard.integration.needs import modes_in
from agentltl_guard.runtime.session import Session
from agentltl_guard.runtime.wrappers.edits import Bind
from agentltl_guard.traces.events import Began, Ended, Observed
from agentltl_guard.traces.playback import catch_up
from agentltl_guard.traces.readers import read_run


def record_past(session: Session, messages: Sequence[Any], bind: Bind) -> None:
    if catch_up(session, messages, bind) and "confirm" in modes_in(session.policy):
        _await_confirmations(session, messages, bind)


def _await_confirmations(session: Session, messages: Sequence[Any], bind: Bind) -> None:
    """Refuse again the calls that were put to the user since their last message, so that a yes can still cover them."""
    calls: dict[int, Began] = {}
    answers: list[Ended] = []
    for event in read_run(messages).events:
        if isinstance(event, Began):
            calls[event.index] = event
        elif isinstance(event, Ended):
            answers.append(event)
        elif isinstance(event, Observed) and event.name == "user":
            answers.clear()
    for answer in answers:
        call = calls[answer.index]
        with suppress(ValueError):
            arguments = bind(call.tool, call.arguments)
            decision = session.check(call.tool, arguments)
            # A call that was refused for another reason has not been put to the user.
            if decision.action == "confirm" and decision.message in f"{answer.error} {answer.result}":
                session.begin(call.tool, arguments, retry=True)
