"""The life of a call: it begins, and then it ends, is settled or is released."""

from collections.abc import Collection, Iterable
from typing import Any

from agentltl_guard.automata.cells import SWEEP_AT
from agentltl_guard.automata.events import FAILURE, RETURNED, UNKNOWN_OUTCOME
from agentltl_guard.automata.machine import Breach
from agentltl_guard.automata.monitor import Monitor
from agentltl_guard.errors import LimitError, SessionError, StoreError
from agentltl_guard.logic.core import CALL, END
from agentltl_guard.runtime.attempts import Attempt, read_call
from agentltl_guard.runtime.decision import ENDED, Admitted, Decision, admitted
from agentltl_guard.runtime.history import RunningCall
from agentltl_guard.runtime.judge import judge_call, let_through, violations_of
from agentltl_guard.runtime.modes import FIRM_MODES, is_asked_about, stop_if_required
from agentltl_guard.runtime.state import CALL_NUMBER_STEP, CLEAR, SessionState
from agentltl_guard.runtime.trials import Terms, rules_in_conflict
from agentltl_guard.runtime.verdict import Subject, Verdict, Violations, blocked
from agentltl_guard.values import as_arguments

_MAX_SETTLED = 1_000
_new_record = tuple.__new__  # a NamedTuple's own constructor would add a tenth to the cost of a call


def begin(
    state: SessionState,
    tool: str,
    arguments: Any = None,
    hold: bool = False,
    new_turn: bool = True,
    asked: Collection[str] = (),
) -> Decision:
    """Decide a call and, if it is allowed, record it. `asked` are the approvals that its turn already waits for."""
    if type(arguments) is not dict:
        arguments = as_arguments(arguments)
    state.turn += new_turn
    call = state.last_call = state.last_call + CALL_NUMBER_STEP
    plan = state.program.calls[tool]
    monitor = state.history.session
    now = state.now() if state.timed and state.fast else 0.0
    if (
        state.fast
        and plan.direct  # there is no shell line to split
        and state.status is CLEAR  # the session is neither stopped nor finished
        and not (state.questions and is_asked_about(state, tool))  # there is no approval to use up
        and tool not in state.misnamed  # no rule seems to misspell its name or an argument's
        and not (state.has_deadlines and monitor.due(now))  # there is no missed deadline to report
    ):
        # The fast path. Nearly every call breaks nothing, and then this is all that `judge_call` would do.
        try:
            facts = plan.read(arguments) if plan.reading_arguments else plan.fixed
            if plan.silent and not hold and monitor.can_skip_events():
                breaches = None  # no rule can tell this beginning from none
            else:
                breaches = monitor.record(CALL, call, now, facts, call if hold else None)
            is_harmless = not (breaches or (state.look_ahead and rules_in_conflict(state, now, facts, [(call, facts)])))
        except LimitError:
            is_harmless = False
        except BaseException:
            monitor.revert()
            raise
        if is_harmless:
            if monitor.undo:
                if monitor.data.get(SWEEP_AT) and not monitor.has_held_calls():  # its ending may be skipped
                    monitor.sweep_if_due(now)
                monitor.undo.clear()
            state.running[call] = _new_record(RunningCall, (tool, facts, state.turn, now, None, None))
            decision = Admitted()
            decision._tool = tool
            decision._call = call
            return decision
        monitor.revert()
    return Decision(_decide(state, tool, arguments, Terms(call, state.turn, hold=hold, asked=asked)))


def begin_turn(state: SessionState, calls: Iterable[tuple[str, Any]]) -> list[Decision]:
    """The calls of one model turn all begin, in this order, before any ends. Each is held."""
    readable = [(tool, as_arguments(arguments)) for tool, arguments in calls]
    state.turn += 1
    decisions, asked = [], set[str]()
    for tool, arguments in readable:
        decision = begin(state, tool, arguments, hold=True, new_turn=False, asked=asked)
        decisions.append(decision)
        if decision.approval is not None:
            asked.add(decision.approval)
    return decisions


def check(state: SessionState, tool: str, arguments: Any = None) -> Decision:
    """Decide a call, and change nothing."""
    return Decision(_decide(state, tool, as_arguments(arguments), _next_call(state)))


def _next_call(state: SessionState) -> Terms:
    return Terms(state.last_call + CALL_NUMBER_STEP, state.turn + 1, commit=False)


def _decide(state: SessionState, tool: str, arguments: Any, terms: Terms) -> Verdict:
    overdue: Violations = ()
    try:
        now, overdue = pass_time(state, terms.commit)
        if now or overdue:
            terms = terms._replace(now=now, overdue=overdue)
        attempt = read_call(state.policy, tool, arguments, state.options.directory)
        return recorded_if_in_shadow(state, judge_call(state, attempt, terms), attempt, terms)
    except LimitError as error:
        return too_large(state, "call", tool, overdue, error)
    finally:
        state.history.revert()


def recorded_if_in_shadow(state: SessionState, verdict: Verdict, attempt: Attempt, terms: Terms) -> Verdict:
    """In shadow a refused call runs all the same, so it is recorded."""
    if verdict.allowed or not state.options.shadow:
        return verdict
    with state.unenforced():
        recorded = judge_call(state, attempt, terms)
    return let_through(verdict, recorded.call)


def too_large(state: SessionState, subject: Subject, name: str, overdue: Violations, error: LimitError) -> Verdict:
    refusal = blocked(subject, name, "too_large", f"It is too large to judge: {error}.", overdue)
    return let_through(refusal) if state.options.shadow else refusal


def allowed_tools(state: SessionState, names: Iterable[str]) -> list[str]:
    """Those that are not certain to be refused now."""
    if state.status.outcome or state.status.stopped or state.status.fault:
        return []
    return [name for name in names if not _surely_refused(state, name)]


def _surely_refused(state: SessionState, tool: str) -> bool:
    """Whether a firm rule that does not read the arguments refuses it."""
    is_shell = tool in state.policy.shell_tools
    plan = (state.program.lines if is_shell else state.program.calls)[tool]
    try:
        now, _ = pass_time(state, commit=False)
        verdict = judge_call(state, Attempt(tool, {}, plan.fixed), _next_call(state)._replace(now=now, advises=False))
    finally:
        state.history.revert()
    firm = [violation for violation in verdict.violations if violation.mode in FIRM_MODES]
    if firm and firm[0].cause == "conflict":
        return not (plan.reading_arguments or is_shell)
    machines = {state.policy.machines[violation.rule].name for violation in firm}
    return bool(machines & plan.fixed.keys() if is_shell else machines - plan.reading_arguments)


def pass_time(state: SessionState, commit: bool = True) -> tuple[float, Violations]:
    """Returns the time, and the deadlines that were missed. Calls past their lease are settled."""
    now = state.now(commit)
    if (state.fast and not state.has_deadlines) or state.status.outcome is not None:
        return now, ()
    overdue = violations_of(state.policy, state.history.missed_deadlines(now), "overdue")
    if not commit:
        return now, overdue
    stop_if_required(state, overdue)
    if state.options.lease is not None:
        began_before = now - state.options.lease
        for call in [call for call, running in state.running.items() if running.began < began_before]:
            # What such an ending breaks is no fault of the event that happens to come next.
            overdue += tuple(violation._replace(cause="overdue") for violation in _settle(state, call, now))
        state.history.settle_project_calls(lambda call, running: running.began < began_before, now)
    state.history.keep()
    return now, overdue


def end(state: SessionState, call: int, result: Any = None, failed: bool = False) -> Decision:
    """An ending cannot be refused. The decision reports what it broke."""
    running = state.running.get(call)
    if running is None:
        if call in state.settled:
            return ENDED
        raise SessionError("That call is not running in this session: it was refused, or has already ended.")
    monitor = state.history.session
    is_routine = state.fast and running.commands is None and running.turn == state.turn
    now = state.now() if state.timed and is_routine else 0.0
    if state.has_deadlines and is_routine:
        is_routine = not monitor.due(now)
    if is_routine and (monitor.can_skip_events() or _can_skip_once_confirmed(monitor, call, now)):
        # The fast path: only rules that name this ending can tell it from none, and most endings have no such rule.
        del state.running[call]
        plan = state.program.calls[running.tool]
        if not plan.has_endings:
            return ENDED
        try:
            facts = plan.read_ending(running.facts, FAILURE if failed else RETURNED, result)
            breaches = facts and monitor.record(END, call, now, facts)
            monitor.undo.clear()
        except Exception as error:
            _give_up(state, running.tool, error)
            return ENDED
        return _ending(running.tool, _broken_by_ending(state, breaches)) if breaches else ENDED
    now, violations = pass_time(state)
    if call in state.running:  # unless its lease has just run out
        violations += _end(state, call, now, FAILURE if failed else RETURNED, result)
    return _ending(running.tool, violations)


def _can_skip_once_confirmed(monitor: Monitor, call: int, now: float) -> bool:
    """A call that ends can no longer be taken back. If it was the only held one, no journal is left to keep."""
    monitor.confirm(call)
    if not monitor.has_held_calls():  # its beginning could not sweep, and its ending may be skipped
        monitor.sweep_if_due(now)
    monitor.keep()
    return monitor.can_skip_events()


def _ending(tool: str, violations: Violations) -> Decision:
    return Decision(Verdict("ending", tool, violations=violations)) if violations else ENDED


def _end(state: SessionState, call: int, now: float, outcome: int, result: Any = None) -> Violations:
    running = state.running.pop(call)
    if running.turn != state.turn:
        state.interrupted_turn = state.turn
    try:
        breaches = state.history.record_ending(call, running, now, outcome, result)
        state.history.keep()
    except Exception as error:
        _give_up(state, running.tool, error)
        return ()
    return _broken_by_ending(state, breaches) if breaches else ()


def _broken_by_ending(state: SessionState, breaches: list[Breach]) -> Violations:
    violations = violations_of(state.policy, breaches)
    stop_if_required(state, violations)
    return violations


def _give_up(state: SessionState, tool: str, error: Exception) -> None:
    """An ending cannot be refused, and without it no later verdict is sure."""
    if isinstance(error, StoreError):
        raise error
    state.history.revert()
    state.set_status(fault=f"The ending of {tool!r} could not be judged: {error}.")


def settle(state: SessionState, call: int) -> Decision:
    """End a call whose outcome will never be known. It stays counted and unlocks nothing."""
    running = state.running.get(call)
    if running is None:
        return ENDED
    now, overdue = pass_time(state)
    return _ending(running.tool, overdue + _settle(state, call, now))


def _settle(state: SessionState, call: int, now: float) -> Violations:
    excuse_ending(state, call)
    return _end(state, call, now, UNKNOWN_OUTCOME) if call in state.running else ()


def excuse_ending(state: SessionState, call: int) -> None:
    """The call has been ended on its caller's behalf, so an ending from the caller is no longer an error."""
    state.settled = (*state.settled[-_MAX_SETTLED:], call)


def running_now(state: SessionState) -> list[Decision]:
    return [admitted(running.tool, call) for call, running in state.running.items()]


def release(state: SessionState, call: int) -> bool:
    """The call never ran, so its place is handed back. Returns whether it was still running."""
    if call not in state.running:
        return False
    try:
        later = state.history.rewind(call)
        if later is None:  # it is not held, so it can only be settled
            _end(state, call, state.now(), UNKNOWN_OUTCOME)
        else:
            state.history.replay(later)
            del state.running[call]
            state.rewritten_turn = state.turn
        state.history.keep()
    finally:
        state.history.revert()
    return True
