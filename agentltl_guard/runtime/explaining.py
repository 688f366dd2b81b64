"""Add to a refusal the evidence for its message, which must show the session as it stood before the event."""

from collections.abc import Iterator, Sequence
from copy import copy
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple

from agentltl_guard.automata.events import EventFacts
from agentltl_guard.automata.keys import INPUTS
from agentltl_guard.automata.machine import Breach
from agentltl_guard.automata.monitor import Monitor
from agentltl_guard.logic.core import CALL, STATE, is_certain
from agentltl_guard.policy.rules import Policy
from agentltl_guard.runtime.attempts import Attempt, read_call
from agentltl_guard.runtime.state import SessionState
from agentltl_guard.runtime.tools import KnownTools
from agentltl_guard.runtime.trials import Terms, Trial
from agentltl_guard.runtime.verdict import Verdict, Violation

if TYPE_CHECKING:
    from agentltl_guard.runtime.messages import Evidence

_MAX_COPIED_CELLS = 256  # each such refusal keeps its copy, and a replay keeps every refusal


class _Scene(NamedTuple):
    """The session at the moment of a refusal."""

    policy: Policy
    tools: KnownTools | None
    monitors: Sequence[Monitor]
    running: list[tuple[int, str, EventFacts]]
    now: float

    @classmethod
    def of(cls, state: SessionState, now: float) -> "_Scene":
        return cls(state.policy, state.options.tools, state.history.monitors, list(state.running_facts()), now)

    def copied(self) -> "_Scene":
        return self._replace(monitors=[monitor.copy() for monitor in self.monitors])

    def evidence(self, breaches: list[Breach], refused: Attempt | None = None, kind: int = CALL) -> "Evidence":
        """Without a `refused` event, it is the finish that was refused."""
        from agentltl_guard.runtime import messages  # the searches behind it take time to load

        event = refused and messages.RefusedEvent(kind, refused.tool, refused.arguments, refused.facts)
        return messages.gather_evidence(self.policy, self.monitors, self.now, self.running, breaches, event, self.tools)


class _DeferredEvidence:
    """Stands in for `Evidence`, which it gathers if anybody reads it. Replays and `check` seldom do."""

    def __init__(self, scene: _Scene, breaches: list[Breach], attempt: Attempt) -> None:
        scene = scene.copied()
        attempt = attempt._replace(arguments=copy(attempt.arguments))
        # Gathering tries events on the cells, so two threads that read at once each need their own.
        self._gathered = cache(lambda: scene.copied().evidence(breaches, attempt))

    def __getattr__(self, name: str) -> Any:
        return getattr(self._gathered(), name)


class ExplainedCall(NamedTuple):
    verdict: Verdict
    doubtful: list[str]  # the rules that it breaks only because some of its own arguments are unknown


def refused_call(state: SessionState, verdict: Verdict, trial: Trial, attempt: Attempt, terms: Terms) -> ExplainedCall:
    """For a shell line, the message is about the first command that breaks a rule."""
    scene = _Scene.of(state, terms.now)
    of_whole_call = [*trial.breaches, *trial.conflict]
    if state.options.fast_paths and _can_defer(scene, of_whole_call, attempt):
        return ExplainedCall(verdict._replace(evidence=_DeferredEvidence(scene, of_whole_call, attempt)), [])

    @cache
    def evidence_on(command: int | None) -> "Evidence":
        """None stands for the call as a whole."""
        own = [each.breach for each in trial.in_line if each.command == command]
        breaches = [*trial.breaches, *own, *trial.conflict]
        if command is None or attempt.line is None:
            return scene.evidence(breaches, attempt)
        inner = attempt.line.commands[command]
        return scene.evidence(breaches, Attempt(inner.tool, attempt.line.arguments[command], inner.facts))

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


def _can_defer(scene: _Scene, breaches: list[Breach], attempt: Attempt) -> bool:
    """The verdict itself needs the evidence if the refusal may rest on an unknown value. A store cannot be copied."""
    if attempt.line is not None or INPUTS in attempt.facts:
        return False
    if any(breach.machine.formula.measured_path for breach in breaches):
        return False
    if not all(is_certain(mask) for facts in attempt.facts.values() for mask in facts.values()):
        return False
    return all(type(monitor.data) is dict and len(monitor.data) <= _MAX_COPIED_CELLS for monitor in scene.monitors)


def refused_state(
    state: SessionState, verdict: Verdict, now: float, breaches: list[Breach], facts: EventFacts
) -> Verdict:
    evidence = _Scene.of(state, now).evidence(breaches, Attempt(verdict.tool, verdict.arguments, facts), STATE)
    violations = (each._replace(unknown=evidence.unknown_values(each.rule)) for each in verdict.violations)
    return verdict._replace(violations=tuple(violations), evidence=evidence)


def refused_finish(state: SessionState, verdict: Verdict, now: float, breaches: list[Breach]) -> Verdict:
    return verdict._replace(evidence=_Scene.of(state, now).evidence(breaches))


def _line_with_pipefail(state: SessionState, attempt: Attempt, terms: Terms) -> str | None:
    """The line with `pipefail`, if that alone would let it through."""
    text = attempt.line.with_pipefail if attempt.line else None
    if not text:
        return None
    arguments = {state.policy.shell_tools[attempt.tool]: text}
    line = read_call(state.policy, attempt.tool, arguments, state.options.directory).line
    return text if line and not state.history.try_commands(line, terms.call, terms.now) else None
