"""The guard's answers."""

from collections.abc import Mapping
from functools import cached_property
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from agentltl_guard.errors import GuardError
from agentltl_guard.policy.rules import Mode, Rule

if TYPE_CHECKING:
    from agentltl_guard.automata.searches.advice import Step, WayOut

Action = Literal["allow", "stop", "block", "ask", "retry", "warn"]
Cause = Literal["broken", "owed", "conflict", "overdue"]
Subject = Literal["call", "ending", "state", "finish", "end_turn"]


class Violation(NamedTuple):
    rule: str  # its id
    mode: Mode
    cause: Cause  # "conflict": the rule could still be met, but not together with the others named
    values: tuple[dict[str, str], ...]  # of its variables, in their canonical spelling
    definition: Rule
    part: str = ""  # of a shell line


class Decision:
    allowed = True
    action: Action = "allow"
    violations: tuple[Violation, ...] = ()
    subject: Subject = "call"
    tool = ""  # or the name of the state or outcome
    call = 0  # the number of an admitted call
    arguments: Mapping[str, Any] = MappingProxyType({})  # kept only with a violation, for whoever must approve
    reason = ""  # why, where no rule is the cause
    rewritten: str | None = None  # a shell line that says the same without hiding an exit status
    fingerprint = ""
    approvable: tuple[str, ...] = ()
    search: "WayOut | None" = None

    @cached_property
    def way_out(self) -> "list[Step] | None":
        """The shortest steps that make this legal. None: there are none. Empty: they could not be worked out."""
        return [] if self.search is None else self.search.steps()

    @cached_property
    def message(self) -> str:
        """For the model: which rule, why, which values, that the tool did not run, and what to do instead."""
        from agentltl_guard.runtime.messages import message_for

        return message_for(self)

    def __bool__(self) -> bool:
        return self.allowed

    def __repr__(self) -> str:
        return f"<Decision {self.action} {self.tool!r} {[violation.rule for violation in self.violations]}>"

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "way_out": self.way_out, "search": None}


class Admitted(Decision):
    """A call that broke nothing, as nearly all do. It sets `tool` and `call`, and takes the rest from the class."""


def decided(subject: Subject, tool: str, action: Action = "allow", **details: Any) -> Decision:
    decision = Decision()
    vars(decision).update(details, subject=subject, tool=tool, action=action, allowed=action == "allow")
    return decision


class Refused(GuardError):
    """A guarded tool was not run. `decision` says why, and so does the text, in words for the model."""

    def __init__(self, decision: Decision) -> None:
        super().__init__(decision)
        self.decision = decision

    def __str__(self) -> str:
        return self.decision.message

    def __repr__(self) -> str:
        return f"Refused({self.decision.message!r})"  # some runners show the model an error's repr
