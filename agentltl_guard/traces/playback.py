"""Play a recorded run through the functions that decide the events of live sessions."""

from collections.abc import Collection, Iterable, Sequence
from typing import Any, NamedTuple, TypeGuard

from agentltl_guard.logic.formulas import OUTCOMES
from agentltl_guard.policy.namespaces import name_for_rules
from agentltl_guard.policy.rules import Policy
from agentltl_guard.runtime import approvals, calls, conversation
from agentltl_guard.runtime.decision import ENDED, Admitted, Decision
from agentltl_guard.runtime.state import Options, SessionState
from agentltl_guard.traces.events import Began, Ended, Event, Observed, Resumed, Run, Settled, first_time
from agentltl_guard.traces.readers.fields import refusal_in


class Noted(NamedTuple):
    """A decision that is more than a plain admission."""

    position: int  # of its event in the run
    decision: Decision


def never_ran(events: Iterable[Event]) -> set[int]:
    """The indexes of the calls that a guard refused when the run was recorded."""
    return {event.index for event in events if type(event) is Ended and event.refused}


def trusting_refusals(run: Run) -> Run:
    """Take a result that reads as the guard's refusal for one, although a tool could have written it."""
    events = [event._replace(refused=True) if reads_as_refused(event) else event for event in run.events]
    return run._replace(events=events)


def reads_as_refused(event: Event) -> TypeGuard[Ended]:
    return type(event) is Ended and not event.refused and refusal_in(None, event.error) is not None


def with_rules_names(run: Run, policy: Policy) -> Run:
    """A tool in a namespace goes by the name that the policy uses for it, as it does live."""
    in_namespaces = [place for place, event in enumerate(run.events) if type(event) is Began and event.namespace]
    if not in_namespaces:
        return run
    events: list[Any] = list(run.events)
    for position in in_namespaces:
        call = events[position]
        name = name_for_rules(policy, call.tool, f"{call.namespace}.{call.tool}")
        events[position] = call._replace(tool=name, namespace=None)
    return run._replace(events=events)


def session_for(run: Run, policy: Policy, *, enforces: bool, ask_when_unknown: bool = False) -> SessionState:
    """A new session with the run's context, whose clock stands still until an event moves it."""
    now = run.now or 0.0
    context = {name: run.context.get(name) for name in policy.context} if run.context else None
    options = Options(lambda: now, enforces, directory=run.directory, ask_when_unknown=ask_when_unknown)
    return SessionState(policy, options, context=context)


def play(state: SessionState, events: Sequence[Event], skipped: Collection[int] = ()) -> list[Noted]:
    """Report the events to the session, leaving out the `skipped` calls. A call that it refuses has no ending."""
    start = first_time(events) if state.timed else None
    now = start or 0.0
    if start is not None:
        state.options = state.options._replace(clock=lambda: now)
    enforces = state.options.enforces
    noted = []
    numbers: dict[int, int] = {}  # the session's number for each admitted call, by its index
    turn = None
    for position, event in enumerate(events):
        # An event without a time happens when the one before it did.
        if start is not None and event.time is not None:
            now = max(now, event.time)
        if type(event) is Began:
            if event.index in skipped:
                continue
            if event.approved and enforces:
                approvals.grant(state, event.tool, event.arguments)
            # The call is held, since the record may show later that it never ran.
            decision = calls.begin(state, event.tool, event.arguments, enforces, event.turn != turn)
            numbers[event.index] = decision._call
            turn = event.turn
        elif type(event) is Ended and not event.refused:
            number = numbers.get(event.index)
            decision = calls.end(state, number, event.result, event.error is not None) if number else ENDED
        else:
            decision = _play_other(state, event, numbers)
        if type(decision) is not Admitted and decision is not ENDED and (decision.violations or decision.obstacle):
            noted.append(Noted(position, decision))
    return noted


def _play_other(state: SessionState, event: Event, numbers: dict[int, int]) -> Decision:
    if isinstance(event, Observed):
        return _play_state(state, event)
    if isinstance(event, Settled):
        return calls.settle(state, numbers.get(event.index, 0))
    if isinstance(event, Ended):  # It was refused at the time, so there is no outcome to go on with.
        calls.release(state, numbers.get(event.index, 0))
    elif isinstance(event, Resumed):
        conversation.resume(state)
    return ENDED


def _play_state(state: SessionState, event: Observed) -> Decision:
    if event.name == "assistant" and not state.policy.names_state("assistant"):
        return ENDED
    if event.name in OUTCOMES and state.options.enforces:
        return conversation.finish(state, event.name, force=bool(event.approved))
    if event.approved:
        with state.unenforced():
            return conversation.observe(state, event.name, event.data)
    return conversation.observe(state, event.name, event.data)


def refusal_of_last(policy: Policy, run: Run) -> Decision | None:
    """Record all but the last event, and then enforce the policy on that one. None if it cannot be refused."""
    *earlier, last = run.events
    if not isinstance(last, Began | Observed):
        return None
    state = session_for(run, policy, enforces=False)
    play(state, earlier)
    state.options = state.options._replace(enforces=True)
    return next((noted.decision for noted in play(state, [last]) if not noted.decision.allowed), None)
