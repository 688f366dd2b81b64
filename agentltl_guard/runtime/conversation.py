"""The events of a session other than calls: states, the end of a turn, and the finish."""

import json
from collections.abc import Callable
from typing import Any

from agentltl_guard.automata.events import Event
from agentltl_guard.automata.keys import Key
from agentltl_guard.automata.machine import Breach
from agentltl_guard.errors import LimitError, StoreError
from agentltl_guard.runtime import calls
from agentltl_guard.runtime.confirmations import HEARD_USER, Confirmations, is_yes
from agentltl_guard.runtime.decision import Decision
from agentltl_guard.runtime.judge import judge_finish, judge_state, let_through, violations_of
from agentltl_guard.runtime.state import SessionState
from agentltl_guard.runtime.verdict import Verdict, Violations, blocked
from agentltl_guard.values import as_arguments

_NOTE = "note"


def observe(state: SessionState, name: str, data: Any = None, agrees: bool | None = None) -> Decision:
    """Decide a state and, if it is allowed, record it. `agrees` replaces the usual test of a user's yes."""
    data = as_arguments(data)
    overdue: Violations = ()
    try:
        now, overdue = calls.pass_time(state)
        state.interrupted_turn = state.turn
        if name == "user":
            _hear_user(state, data.get("text"), agrees)
        verdict = judge_state(state, name, data, now, overdue)
        if state.options.shadow and not verdict.allowed:
            with state.unenforced():
                judge_state(state, name, data, now, overdue)
            verdict = let_through(verdict)
    except LimitError as error:
        verdict = calls.too_large(state, "state", name, overdue, error)
    finally:
        state.history.revert()
    return Decision(verdict)


def _hear_user(state: SessionState, text: object, agrees: bool | None) -> None:
    """A message lifts a stop, answers what was put to the user, and lets the agent ask again what was declined."""
    resume(state)
    if state.questions:
        state.questions = tuple(question for question in state.questions if question.status != "declined")
    if state.confirmations.proposed and agrees is None:
        agrees = isinstance(text, str) and is_yes(text)
    if state.confirmations != HEARD_USER:  # which it is after nearly every message
        state.confirmations = state.confirmations.after_message(bool(agrees))


def resume(state: SessionState) -> None:
    if state.status.stopped:
        state.set_status(stopped=())


def owed(state: SessionState) -> Violations:
    """The rules that would be broken if the run ended here."""
    return violations_of(state.policy, state.history.debts(), "owed")


def end_turn(state: SessionState) -> Decision:
    """May the agent hand back to the user?"""
    history = state.history
    try:
        now, overdue = calls.pass_time(state)
        debts = history.debts()
        if debts:  # a debt that only completing itself would pay is no reason to stay
            _record_outcome(state, "completed", now)
            remaining = {machine for machine, _ in history.debts()}
            debts = [debt for debt in debts if debt.machine in remaining]
            history.revert()
        verdict = judge_finish(state, "end_turn", now, overdue + violations_of(state.policy, debts, "owed"), debts)
    finally:
        history.revert()
    return _unless_in_shadow(state, verdict)


def finish(state: SessionState, outcome: str = "completed", force: bool = False) -> Decision:
    """Close the session. Only "completed" can be refused, and not with `force`."""
    earlier = state.status.outcome
    if earlier is not None:
        if outcome != "completed" or earlier == "completed":
            return Decision(Verdict("finish", outcome))
        refusal = blocked("finish", outcome, "finished", f"The session has already finished as {earlier!r}.")
        return _unless_in_shadow(state, refusal)
    history = state.history
    try:
        now, overdue = calls.pass_time(state)
        broken = _record_outcome(state, outcome, now)
        broken_machines = {machine for machine, _ in broken}
        debts = [debt for debt in history.debts() if debt.machine not in broken_machines]
        violations = overdue + violations_of(state.policy, broken) + violations_of(state.policy, debts, "owed")
        verdict = Verdict("finish", outcome, violations=violations)
        if outcome == "completed" and not force:
            history.revert()  # advice starts from where the session stood before the outcome
            verdict = judge_finish(state, "finish", now, violations, broken + debts)
            _record_outcome(state, outcome, now)
        decision = _unless_in_shadow(state, verdict)
        if decision.allowed:
            history.keep()
            close(state, outcome)
        return decision
    finally:
        history.revert()


def _unless_in_shadow(state: SessionState, verdict: Verdict) -> Decision:
    return Decision(let_through(verdict) if state.options.shadow and not verdict.allowed else verdict)


def _record_outcome(state: SessionState, outcome: str, now: float) -> list[Breach]:
    return state.history.apply(Event.of_state(now, state.program.states[outcome].read({})))


def close(state: SessionState, outcome: str) -> None:
    """Free all that the session knew. Calls that still run can end later, which then matters only to the project."""
    state.history.session.data.clear()
    state.warned, state.retried, state.questions, state.confirmations = {}, {}, (), Confirmations()
    state.set_status(outcome=outcome)


def discard(state: SessionState) -> None:
    """Close the session whatever it is doing."""
    for call in list(state.running):
        calls.settle(state, call)
    close(state, state.status.outcome or "cancelled")


def read_note(state: SessionState, name: str) -> Any:
    return json.loads(state.history.session.data.get((_NOTE, name)) or "null")


def write_note(state: SessionState, name: str, value: Any) -> None:
    """None deletes the note. It is no event, so rewinding history leaves it alone."""
    if state.status.outcome is None:
        key: Key = (_NOTE, name)
        state.history.session.put(key, None if value is None else json.dumps(value))
        state.history.keep()


def catch_up(state: SessionState, play: Callable[[SessionState], object]) -> bool:
    """If no call has begun yet, let `play` record a past that was not enforced here."""
    if state.turn or state.status.outcome is not None:
        return False
    try:
        # The project has already seen whatever this session did.
        with state.unenforced(), state.history.without_project():
            play(state)
    except StoreError:
        raise
    except BaseException:
        state.set_status(fault="The session's past could not be read.")
        raise
    return True
