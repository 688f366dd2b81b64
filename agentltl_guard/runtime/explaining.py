"""Add to a refusal the evidence for its message, while the session still stands as it did before the event.

This is imported at the first refusal: the searches behind it take time to load, and a hook is a process for each call.
"""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from agentltl_guard.automata.events import EventFacts
from agentltl_guard.automata.machine import Breach
from agentltl_guard.logic.core import CALL, STATE
from agentltl_guard.runtime.attempts import Attempt, read_call
from agentltl_guard.runtime.messages import Evidence, RefusedEvent, gather_evidence
from agentltl_guard.runtime.state import SessionState
from agentltl_guard.runtime.trials import Terms, Trial
from agentltl_guard.runtime.verdict import Verdict, Violation


class ExplainedCall(NamedTuple):
    verdict: Verdict
    doubtful: list[str]  # the rules that it breaks only because some of its own arguments are unknown


def refused_call(state: SessionState, verdict: Verdict, trial: Trial, attempt: Attempt, terms: Terms) -> ExplainedCall:
    """For a shell line, the message is about the first command that breaks a rule."""

    @cache
    def evidence_on(command: int | None) -> Evidence:
        """None stands for the call as a whole."""
        own = [each.breach for each in trial.in_line if each.command == command]
        breaches = [*trial.breaches, *own, *trial.conflict]
        if command is None or attempt.line is None:
            return _gather(
                state, terms.now, breaches, RefusedEvent(CALL, attempt.tool, attempt.arguments, attempt.facts)
            )
        inner = attempt.line.commands[command]
        return _gather(
            state,
            terms.now,
            breaches,
            RefusedEvent(CALL, inner.tool, attempt.line.arguments[command], inner.facts),
        )

    def culprits(violation: Violation) -> Iterator[int | None]:
        machine = state.policy.machines[violation.rule]
        if any(breach.machine is machine for breach in trial.breaches):
            yield None
        yield from (each.command for each in trial.in_line if each.breach.machine is machine)

    def with_unknown(violation: Violation) -> Violation:
        """It rests only on unknown values if that is so for every command that breaks the rule."""
        names: list[str] = []
        for command in culprits(violation):
            unknown = evidence_on(command).unknown_values(violation.rule)
            if not unknown:
                return violation
            names += unknown
        return violation._replace(unknown=tuple(dict.fromkeys(names)))

    def is_doubtful(violation: Violation) -> bool:
        """A missing record or context is no reason to ask a person: the model or the application must supply it."""
        evidence = (evidence_on(command).by_rule[violation.rule] for command in culprits(violation))
        return bool(violation.unknown) and all(each.unknown_arguments for each in evidence)

    explained = verdict._replace(
        violations=tuple(map(with_unknown, verdict.violations)),
        evidence=evidence_on(trial.in_line[0].command if trial.in_line else None),
        rewritten=_line_with_pipefail(state, attempt, terms) if trial.in_line else None,
    )
    refusing = (each for each in explained.violations if each.mode in ("stop", "block", "retry"))
    return ExplainedCall(explained, [each.rule for each in refusing if is_doubtful(each)])


def refused_state(
    state: SessionState, verdict: Verdict, now: float, breaches: list[Breach], facts: EventFacts
) -> Verdict:
    evidence = _gather(state, now, breaches, RefusedEvent(STATE, verdict.tool, verdict.arguments, facts))
    violations = (each._replace(unknown=evidence.unknown_values(each.rule)) for each in verdict.violations)
    return verdict._replace(violations=tuple(violations), evidence=evidence)


def refused_finish(state: SessionState, verdict: Verdict, now: float, breaches: list[Breach]) -> Verdict:
    return verdict._replace(evidence=_gather(state, now, breaches, None))


def _gather(state: SessionState, now: float, breaches: list[Breach], event: RefusedEvent | None) -> Evidence:
    monitors, running = state.history.monitors, state.running_facts()
    return gather_evidence(state.policy, monitors, now, running, breaches, event, state.options.tools)


def _line_with_pipefail(state: SessionState, attempt: Attempt, terms: Terms) -> str | None:
    """The line with `pipefail`, if that alone would let it through."""
    text = attempt.line.with_pipefail if attempt.line else None
    if not text:
        return None
    arguments = {state.policy.shell_tools[attempt.tool]: text}
    line = read_call(state.policy, attempt.tool, arguments, state.options.directory).line
    return text if line and not state.history.try_commands(line, terms.call, terms.now) else None
