"""Judge a held call again as it is about to run, if anything has changed that could matter."""

from typing import Any, NamedTuple

from agentltl_guard.errors import LimitError, SessionError
from agentltl_guard.runtime.attempts import Attempt, argument_digests, read_call
from agentltl_guard.runtime.calls import begin, pass_time, recorded_if_in_shadow, release
from agentltl_guard.runtime.decision import Decision, admitted
from agentltl_guard.runtime.history import RunningCall
from agentltl_guard.runtime.judge import judge_call
from agentltl_guard.runtime.state import CLEAR, SessionState
from agentltl_guard.runtime.trials import Terms
from agentltl_guard.runtime.verdict import Verdict
from agentltl_guard.values import as_arguments


class _News(NamedTuple):
    """The reasons to judge a held call again."""

    changed: bool  # the rules read its arguments differently
    waiver_lost: bool  # it was let through, but with other arguments
    overtaken: bool  # something has happened that was no part of its turn
    shifted: bool  # another call of its turn has been changed or released, or time has passed


def claim(state: SessionState, call: int, arguments: Any, inner_layer: bool = False) -> Decision:
    """If the call is refused now, its place is handed back.

    An `inner_layer` takes over a call that an outer one has just claimed, so only its arguments can be news.
    """
    held = state.running.get(call)
    if held is None:
        raise SessionError("That call is not reserved in this session: it was refused, released or has ended.")
    arguments = as_arguments(arguments)
    now, overdue = pass_time(state)
    if call in state.running:
        try:
            attempt = read_call(state.policy, held.tool, arguments, state.options.directory)
            news = _news(state, held, attempt, now, inner_layer)
            if not (any(news) or overdue):
                return admitted(held.tool, call)
            terms = Terms(call, held.turn, now, overdue, hold=True, again=True)
            return Decision(_judge_again(state, held, attempt, terms, news))
        except LimitError:
            release(state, call)
        finally:
            state.history.revert()
    # Its lease ran out while it waited, or it has become too large, which `begin` will say.
    return begin(state, held.tool, arguments, hold=True, new_turn=False)


def _news(state: SessionState, held: RunningCall, attempt: Attempt, now: float, inner_layer: bool) -> _News:
    changed = attempt.facts != held.facts or (attempt.commands or ()) != (held.commands or ())
    # A line that cannot be read has no facts, and nor has a harmless one. If it was like that before, it has a waiver.
    if attempt.line and (attempt.line.unreadable or attempt.line.unbounded) and held.waiver is None:
        changed = True
    waiver_lost = not _waiver_holds(held, attempt.arguments, inner_layer)
    overtaken = not inner_layer and _is_overtaken(state, held)
    shifted = not inner_layer and (held.turn == state.rewritten_turn or _has_aged(state, held, now))
    return _News(changed, waiver_lost, overtaken, shifted)


def _judge_again(state: SessionState, held: RunningCall, attempt: Attempt, terms: Terms, news: _News) -> Verdict:
    if not any(news):
        return Verdict("call", held.tool, violations=terms.overdue, call=terms.call)
    if held.waiver and not news.waiver_lost:
        terms = terms._replace(waived=held.waiver.rules)
    verdict = None if news.overtaken else _judge_in_place(state, held, attempt, terms, news.changed)
    if verdict is None:  # it is judged after all that has happened since
        release(state, terms.call)
        verdict = judge_call(state, attempt, terms)
    return recorded_if_in_shadow(state, verdict, attempt, terms)


def _waiver_holds(held: RunningCall, arguments: Any, inner_layer: bool) -> bool:
    """An inner layer adds defaults, which whoever approved the call has let stand."""
    if held.waiver is None:
        return True
    present, approved = set(argument_digests(arguments)), set(held.waiver.arguments)
    return present >= approved if inner_layer else present == approved


def _is_overtaken(state: SessionState, held: RunningCall) -> bool:
    return held.turn != state.turn or held.turn == state.interrupted_turn or state.status is not CLEAR


def _has_aged(state: SessionState, held: RunningCall, now: float) -> bool:
    """Whether the time that the call has waited could change its verdict."""
    if now <= held.began:
        return False
    every_facts = [held.facts, *(command.facts for command in held.commands or ())]
    return any(map(state.program.depends_on_time, every_facts))


def _judge_in_place(
    state: SessionState, held: RunningCall, attempt: Attempt, terms: Terms, changed: bool
) -> Verdict | None:
    """Judge a call in its place among the calls of its turn. None if it can no longer be taken out of history."""
    history, call = state.history, terms.call
    later = history.rewind(call)
    if later is None:
        return None
    terms = terms._replace(later=later)
    if changed:
        rewound = history.savepoint()
        history.record_call(call, held, hold=True)
        terms = terms._replace(broken_before=history.replay(later))
        history.revert_to(rewound)
        state.rewritten_turn = state.turn

    del state.running[call]
    try:
        verdict = judge_call(state, attempt, terms)
    finally:
        history.revert()  # unless the call was admitted, this puts the original back
        state.running.setdefault(call, held)
    if not verdict.allowed:
        release(state, call)
    return verdict
