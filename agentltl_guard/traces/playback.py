"""Play a recorded run through the state machine that live sessions use."""

from collections.abc import Callable, Iterable, Sequence
from math import inf
from typing import Any, TypeGuard

from agentltl_guard.automata.registers import Stopwatch
from agentltl_guard.logic.formulas import OUTCOMES
from agentltl_guard.runtime.conversation import Conversation
from agentltl_guard.runtime.decision import Decision
from agentltl_guard.runtime.session import Session
from agentltl_guard.traces.events import Approved, Began, Ended, Event, Observed, Run, Settled
from agentltl_guard.traces.readers import read_run
from agentltl_guard.traces.readers.fields import refusal_in
from agentltl_guard.unknown import Unknown

Bind = Callable[[str, dict[str, Any]], Any]


def first_time(events: Iterable[Event]) -> float | None:
    return next((time for event in events if (time := getattr(event, "time", None)) is not None), None)


def never_ran(events: Iterable[Event]) -> set[int]:
    """The calls that a guard refused when the run was recorded."""
    return {event.index for event in events if type(event) is Ended and event.refused}


def trusting_refusals(run: Run) -> Run:
    """Take a result that reads as the guard's refusal for one, although a tool could have written it."""
    return run._replace(events=[e._replace(refused=True) if reads_as_refused(e) else e for e in run.events])


def reads_as_refused(event: Event) -> TypeGuard[Ended]:
    return type(event) is Ended and not event.refused and refusal_in(None, event.error) is not None


def play(conversation: Conversation, events: Sequence[Any], skipped: set[int]) -> list[tuple[int, Decision]]:
    """The decisions that are more than a plain admission, by the event's position. A refused call has no ending.

    An event without a time happens when the one before it did.
    """
    start = first_time(events) if conversation.timed else None
    now, timed = start or 0.0, start is not None
    if timed:
        conversation.clock = lambda: now
    begin, end, hold = conversation.begin, conversation.end, conversation.enforces
    notable, calls, turn = [], {}, None
    for position, event in enumerate(events):
        kind = type(event)
        if timed and getattr(event, "time", None) is not None:
            now = max(now, event.time)
        if kind is Began:
            if skipped and event[0] in skipped:
                continue
            decision = begin(event[1], event[2], hold, event[3] != turn)
            calls[event[0]], turn = decision.call, event[3]
        elif kind is Ended and not event[4]:
            if not (call := calls.get(event[0])):
                continue
            decision = end(call, event[1], event[2] is not None)
        else:
            decision = _play_other(conversation, event, calls)
        if decision.violations or decision.reason:
            notable.append((position, decision))
    return notable


def _play_other(conversation: Conversation, event: Event, calls: dict[int, int]) -> Decision:
    if isinstance(event, Observed):
        if event.name in OUTCOMES and conversation.enforces:
            return conversation.finish(event.name)
        return conversation.observe(event.name, event.data)
    if isinstance(event, Settled):
        return conversation.settle(calls.get(event.index, 0))
    if isinstance(event, Ended):  # it was refused then, so there is no outcome to go on with
        conversation.release(calls.get(event.index, 0))
    elif isinstance(event, Approved):
        asked = conversation.check(event.tool, event.arguments)
        conversation.approve(asked.fingerprint, tuple(each.rule for each in asked.violations) + asked.approvable)
    else:
        conversation.resume()
    return Decision()


def catch_up(session: Session, messages: Any, bind: Bind | None = None) -> bool:
    """If no call has begun in the session, record its past from a history in any known format.

    `bind` gives the arguments as the tool got them, and raises ValueError for a call that cannot have run.
    """

    def record(conversation: Conversation) -> None:
        events = trusting_refusals(read_run(messages, calls_in_text=False)).events
        skipped = never_ran(events)
        for position, event in enumerate(events):
            if bind and isinstance(event, Began) and not isinstance(event.arguments, Unknown):
                try:
                    events[position] = event._replace(arguments=bind(event.tool, event.arguments))
                except ValueError:
                    skipped.add(event.index)
        play(conversation, events, skipped)
        for call in list(conversation.calls):
            conversation.settle(call)
        if first_time(events) is None:  # of unknown age: it counts against limits, and is too old to permit
            for machine in conversation.monitor.machines.values():
                for register in machine.registers:
                    if isinstance(register, Stopwatch):
                        register.sweep(conversation.monitor, inf)
            conversation.keep()

    return session.catch_up(record)
