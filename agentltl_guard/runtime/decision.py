"""The guard's answers."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from agentltl_guard.errors import GuardError
from agentltl_guard.runtime.verdict import Action, Obstacle, Subject, Verdict, Violation

if TYPE_CHECKING:
    from agentltl_guard.automata.searches.advice import Instruction

_NOTHING_BROKEN = Verdict("call", "")


class Decision:
    """What the guard decided about a call, a state or a finish. It is read-only, and true if it is allowed.

    >>> from agentltl_guard import Guard, Never, Rule
    >>> decision = Guard([Rule("keep", Never("drop"))]).session().begin("drop")
    >>> decision.allowed, decision.action, [violation.rule for violation in decision.violations]
    (False, 'block', ['keep'])
    """

    __slots__ = ("_call", "_tool", "_verdict", "_way_out", "_worded")

    def __init__(self, verdict: Verdict = _NOTHING_BROKEN) -> None:
        self._verdict = verdict
        self._tool = verdict.tool
        self._call = verdict.call

    @property
    def allowed(self) -> bool:
        """Whether it may go ahead."""
        return self._verdict.action == "allow"

    @property
    def action(self) -> Action:
        """`allow`, or the mode of the strongest rule that refused."""
        return self._verdict.action

    @property
    def would(self) -> Action:
        """The action of a guard that enforces. It differs from `action` only in shadow."""
        return self._verdict.would or self._verdict.action

    @property
    def violations(self) -> tuple[Violation, ...]:
        """The rules that it breaks. An allowed call can have some, such as those in `log` mode."""
        return self._verdict.violations

    @property
    def subject(self) -> Subject:
        """What was decided on: a `call`, an `ending`, a `state`, a `finish` or an `end_turn`."""
        return self._verdict.subject

    @property
    def tool(self) -> str:
        """The name of the tool, or of the state or outcome."""
        return self._tool

    @property
    def call(self) -> int:
        """The number of an admitted call, by which its session knows it in every process. Otherwise 0."""
        return self._call

    @property
    def arguments(self) -> Mapping[str, Any]:
        """The arguments that were judged. They are kept only if there is a violation."""
        return self._verdict.arguments

    @property
    def obstacle(self) -> Obstacle | None:
        """What stood in the way where that was not simply a rule, such as `store` or `declined`."""
        return self._verdict.obstacle

    @property
    def reason(self) -> str:
        """The obstacle, as a sentence."""
        return self._verdict.reason

    @property
    def approval(self) -> str | None:
        """With the action `ask`, the id to give to `guard.approve` or `guard.decline`."""
        return self._verdict.approval

    @property
    def edited(self) -> Mapping[str, Any] | None:
        """The arguments that a person approved in place of this call's own."""
        return self._verdict.edited

    @property
    def message(self) -> str:
        """For the model: which rule, what was found, that the tool did not run, and what to do instead."""
        verdict = self._verdict
        if verdict.message is not None:
            return verdict.message
        if verdict.allowed and not verdict.violations:
            return ""
        if not hasattr(self, "_worded"):  # finding the way out is a search, so it is done once
            from agentltl_guard.runtime.messages import message_for

            self._worded = message_for(verdict)
        return self._worded

    @property
    def prompt(self) -> str:
        """For a person who is asked: what the agent wants to do, and why that needs a look."""
        if self._verdict.prompt is not None or self.would == "allow":
            return self._verdict.prompt or ""
        from agentltl_guard.runtime.messages import prompt_for

        return prompt_for(self._verdict)

    @property
    def way_out(self) -> "list[Instruction] | None":
        """The shortest steps that make this legal. None: there are none. Empty: they could not be worked out."""
        if not hasattr(self, "_way_out"):
            evidence = self._verdict.evidence
            self._way_out: list[Instruction] | None = [] if evidence is None else evidence.steps()
        return self._way_out

    def __bool__(self) -> bool:
        return self.allowed

    def __repr__(self) -> str:
        return f"<Decision {self.action} {self.tool!r} {[violation.rule for violation in self.violations]}>"

    def __reduce__(self) -> tuple[Any, ...]:
        """The evidence holds automata, which stay in this process, so its results travel in its place."""
        worded = self._verdict._replace(message=self.message, prompt=self.prompt, evidence=None)
        portable = worded._replace(tool=self._tool, call=self._call, arguments=dict(self.arguments))
        return Decision, (portable,), (None, {"_way_out": self.way_out})


class Admitted(Decision):
    """A call that broke nothing, as nearly all do. They share one verdict, since building one is slow."""

    __slots__ = ()
    if not TYPE_CHECKING:
        __init__ = object.__init__
    _verdict = _NOTHING_BROKEN
    allowed = True


def admitted(tool: str, call: int) -> Decision:
    """The handle of a running call, for `end`, `claim`, `release` and `settle`."""
    decision = Admitted()
    decision._tool, decision._call = tool, call
    return decision


ENDED = Decision(Verdict("ending", ""))  # an ending that broke nothing


class Refused(GuardError):
    """A guarded tool was not run. `decision` says why, and so does the text, in words for the model."""

    def __init__(self, decision: Decision) -> None:
        super().__init__(decision)
        self.decision = decision

    def __str__(self) -> str:
        return self.decision.message

    def __repr__(self) -> str:
        return f"Refused({self.decision.message!r})"  # some runners show the model an error's repr
