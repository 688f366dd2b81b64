"""The facts of one decision. `Decision` is the view of them that users get."""

from collections.abc import Iterable, Mapping
from types import MappingProxyType
from typing import Any, Literal, NamedTuple

from agentltl_guard.policy.rules import Mode, Rule

Action = Literal["allow", "stop", "block", "ask", "confirm", "retry", "warn"]
Cause = Literal["broken", "owed", "conflict", "overdue"]
Subject = Literal["call", "ending", "state", "finish", "end_turn"]
# What stood in the way, where that was not simply a broken rule.
Obstacle = Literal[
    "store",  # the store failed
    "too_large",  # the event is past a stated limit
    "finished",  # the session has finished
    "stopped",  # a rule has stopped the session
    "edited_rule",  # a rule was edited, and its state cannot be carried over
    "fault",  # something earlier could not be judged, so no later verdict is sure
    "running",  # the agent wants to finish while calls still run
    "unreadable",  # a shell line cannot be read
    "declined",  # a person said no
    "changed",  # a person approved other arguments instead
    "misnamed",  # a rule that was meant for the call misspells its tool or argument
    "invalid",  # the call cannot run as it is written
]

NO_ARGUMENTS: Mapping[str, Any] = MappingProxyType({})


class Violation(NamedTuple):
    """One rule that an event broke, or that is still owed."""

    rule: str  # its id
    mode: Mode
    cause: Cause  # "conflict": the rule could still be met, but not together with the others named
    values: tuple[dict[str, str], ...]  # of its variables, in their canonical spelling
    definition: Rule
    part: str = ""  # of a shell line
    unknown: tuple[str, ...] = ()  # if the violation rests only on values that are not known, their names


Violations = tuple[Violation, ...]


class Verdict(NamedTuple):
    subject: Subject
    tool: str  # or the name of the state or outcome
    action: Action = "allow"
    violations: Violations = ()
    call: int = 0  # the number of an admitted call
    arguments: Mapping[str, Any] = NO_ARGUMENTS  # kept only with a violation
    obstacle: Obstacle | None = None
    reason: str = ""  # the obstacle, as a sentence
    would: Action | None = None  # in shadow, the refusal that was not made
    fingerprint: str = ""  # knows the same event again
    approvable: tuple[str, ...] = ()  # the rules that a person is asked to waive
    approved: tuple[str, ...] = ()  # the rules that a person has waived
    answered_by: str | None = None  # the person who approved or declined it, if they gave a name
    approval: str | None = None  # the id of the request to a person
    edited: Mapping[str, Any] | None = None  # the arguments that a person approved instead
    rewritten: str | None = None  # a shell line that says the same without hiding an exit status
    evidence: Any = None  # from which the message and the way out are worked out
    message: str | None = None  # if it was worded earlier, as in a stored decision
    prompt: str | None = None  # likewise

    @property
    def allowed(self) -> bool:
        return self.action == "allow"


def one_per_rule(violations: Iterable[Violation]) -> Violations:
    first: dict[str, Violation] = {}
    for violation in violations:
        first.setdefault(violation.rule, violation)
    return tuple(first.values())


def blocked(subject: Subject, tool: str, obstacle: Obstacle, reason: str, violations: Violations = ()) -> Verdict:
    """A refusal that no rule is the cause of."""
    return Verdict(subject, tool, "block", violations, obstacle=obstacle, reason=reason)
