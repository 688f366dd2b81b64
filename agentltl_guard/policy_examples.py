"""Run the examples that are written beside a policy's rules."""

from dataclasses import dataclass
from typing import NamedTuple

from agentltl_guard.errors import GuardError
from agentltl_guard.policy.examples import Example, ExampleStep
from agentltl_guard.policy.rules import Policy
from agentltl_guard.runtime.decision import Decision
from agentltl_guard.runtime.guard import Guard

_DEFAULT_START = 1_700_000_000.0  # any fixed time, so that an example gives the same verdicts on every day


class Failure(NamedTuple):
    example: str
    step: int  # counts from 1
    place: str
    problem: str


class Results(NamedTuple):
    failures: list[Failure]  # the first of each example that has one
    untested: list[str]  # the rules that no example makes refuse


def run_examples(policy: Policy) -> Results:
    """Each example runs in a session of its own, in memory."""
    failures = []
    refusing: set[str] = set()
    for example in policy.examples:
        trial = _Trial(policy, example)
        if failure := trial.first_failure():
            failures.append(failure)
        refusing |= trial.refusing
    return Results(failures, [rule.id for rule in policy.rules if rule.id not in refusing])


@dataclass
class _Clock:
    now: float

    def __call__(self) -> float:
        return self.now


class _Trial:
    def __init__(self, policy: Policy, example: Example) -> None:
        self.example = example
        self.clock = _Clock(_DEFAULT_START if example.now is None else example.now)
        self.session = Guard(policy, clock=self.clock).session(context=example.context or None)
        self.running: dict[str, Decision] = {}
        self.latest: Decision | None = None
        self.refusing: set[str] = set()

    def first_failure(self) -> Failure | None:
        for number, step in enumerate(self.example.steps, 1):
            try:
                problem = self._take(step)
            except GuardError as error:
                problem = str(error)
            if problem:
                return Failure(self.example.name, number, step.place, problem)
        return None

    def _take(self, step: ExampleStep) -> str | None:
        """Returns what went otherwise than the step expects."""
        if step.kind == "wait":
            self.clock.now += step.seconds
            return None
        if step.kind == "approve":
            if self.latest is None:
                return "There is nothing to approve yet."
            self.session.approve(self.latest)
            return None
        if step.kind == "end" and step.label not in self.running:
            return f"No call that began as {step.label!r} is running."
        decision = self._decide(step)
        if problem := _mismatch(step, decision):
            return problem
        self.refusing.update(violation.rule for violation in decision.violations)
        if decision.allowed and step.kind == "begin":
            self.running[step.label] = decision
        elif decision.allowed and step.kind in ("call", "sh"):
            ending = self.session.end(decision, step.result, step.error)
            self.refusing.update(violation.rule for violation in ending.violations)
        return None

    def _decide(self, step: ExampleStep) -> Decision:
        if step.kind == "end":
            return self.session.end(self.running.pop(step.label), step.result, step.error)
        if step.kind == "observe":
            self.latest = self.session.observe(step.name, step.data)
        elif step.kind == "finish":
            self.latest = self.session.finish(step.name)  # type: ignore[arg-type]  # `finish` checks the name
        elif step.kind == "sh":
            self.latest = self.session.begin("Bash", {"command": step.name})
        else:
            self.latest = self.session.begin(step.name, step.data)
        return self.latest


def _mismatch(step: ExampleStep, decision: Decision) -> str | None:
    broken = sorted({violation.rule for violation in decision.violations})
    missing = [text for text in step.says if text not in decision.message]
    unwanted = [text for text in step.not_says if text in decision.message]
    if decision.action != step.expect:
        problem = f"Expected {step.expect!r} for {step.name or step.label!r}, and got {decision.action!r}."
    elif step.broken is not None and broken != sorted(step.broken):
        problem = f"Expected it to break {sorted(step.broken)}, and it broke {broken}."
    elif missing:
        problem = f"The message does not say {missing[0]!r}."
    elif unwanted:
        problem = f"The message says {unwanted[0]!r}."
    else:
        return None
    return f"{problem}\n{decision.message}".rstrip()
