"""Record a call provisionally, to find out what it would break."""

from collections.abc import Collection, Iterable
from typing import NamedTuple

from agentltl_guard.automata.events import EventFacts
from agentltl_guard.automata.machine import Breach
from agentltl_guard.policy.rules import Policy
from agentltl_guard.runtime.attempts import Attempt
from agentltl_guard.runtime.history import LaterEvents, RunningCall, Savepoint
from agentltl_guard.runtime.lines import CommandBreach
from agentltl_guard.runtime.state import SessionState
from agentltl_guard.runtime.verdict import Violations


class Terms(NamedTuple):
    """The circumstances in which a call is judged."""

    call: int
    turn: int
    now: float = 0.0
    overdue: Violations = ()  # deadlines that passed before it
    hold: bool = False
    commit: bool = True  # if not, the session is left as it was
    advises: bool = True  # whether a refusal is to say what can be done
    asked: Collection[str] = ()  # the approvals that other calls of its turn wait for
    doubtful: Collection[str] = ()  # rules that it breaks only by an unknown value, and that a person may waive
    # The rest is for a held call that is judged again.
    again: bool = False
    waived: Collection[str] = ()  # the rules already overridden for this very call
    later: LaterEvents = ()  # what followed it, and is applied again after it
    # If its arguments have changed: what the later calls broke before, which is not its fault.
    broken_before: list[tuple[int, Breach]] | None = None


class Trial(NamedTuple):
    """What a call turned out to break."""

    breaches: list[Breach]
    in_line: list[CommandBreach]  # by the commands of its shell line
    conflict: list[Breach]  # rules that could no longer all be met


def try_call(state: SessionState, attempt: Attempt, running: RunningCall, terms: Terms) -> Trial:
    """Record the call provisionally."""
    history, line, call, now = state.history, attempt.line, terms.call, terms.now
    start = history.savepoint()
    in_line = history.try_commands(line, call, now) if line else []
    conflict: list[Breach] = []
    if line and line.commands and state.look_ahead and not is_firm(state.policy, [each.breach for each in in_line]):
        history.assume_success(line, call, now)
        conflict = new_conflict(state, now, None, start)
        history.revert_to(start)

    breaches = history.record_call(call, running, terms.hold)
    broken_later = history.replay(terms.later) if terms.later else []
    if terms.broken_before is not None:  # a changed call must leave room for the calls that were admitted after it
        newly_broken = (breach for other, breach in broken_later if (other, breach) not in terms.broken_before)
        breaches += [breach for breach in newly_broken if breach.machine.name in attempt.facts]

    if state.look_ahead and running.commands is None and not is_firm(state.policy, breaches):
        conflict = new_conflict(state, now, attempt.facts, start, [(call, attempt.facts)])
    return Trial(breaches, in_line, conflict)


def rules_in_conflict(
    state: SessionState, now: float, facts: EventFacts | None, beginning: Iterable[tuple[int, EventFacts]] = ()
) -> list[Breach]:
    """Firm rules that can no longer all be met, after an event with these facts. `beginning` counts as running."""
    if state.look_ahead is None:
        return []
    monitor = state.history.session
    running = [*((call, begun) for call, _, begun in state.running_facts()), *beginning]
    checked = [(call, monitor.checked_facts(call, begun)) for call, begun in running]
    return state.look_ahead.conflict(monitor, now, checked, facts)


def new_conflict(
    state: SessionState,
    now: float,
    facts: EventFacts | None,
    start: Savepoint,
    beginning: Iterable[tuple[int, EventFacts]] = (),
) -> list[Breach]:
    """A session that was in conflict already at `start` is held to each rule alone, or it could do nothing at all."""
    conflict = rules_in_conflict(state, now, facts, beginning)
    if not conflict:
        return []
    with state.history.as_it_was(start):
        return [] if rules_in_conflict(state, now, None) else conflict


def is_firm(policy: Policy, breaches: list[Breach]) -> bool:
    return any(machine in policy.firm for machine, _ in breaches)
