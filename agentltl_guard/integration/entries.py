"""The record of a model's turn, and its JSON form. Paused runs are stored in that form, so its keys never change."""

from collections.abc import Mapping
from typing import Any, Literal

from agentltl_guard.integration.records import ApprovalRequest, ToolCall
from agentltl_guard.logic.core import digest
from agentltl_guard.runtime.attempts import argument_digests
from agentltl_guard.runtime.decision import Decision
from agentltl_guard.runtime.session import Session
from agentltl_guard.runtime.verdict import Verdict, Violation
from agentltl_guard.runtime.wrappers.calls import Outcome

# held: it has its place.  paused: its tool has paused the run.  asking: it waits for a person.  used: its tool ran.
State = Literal["held", "paused", "asking", "refused", "used"]
# Calls that share an id take their entries in this order.
_PRECEDENCE: tuple[State, ...] = ("held", "paused", "asking", "refused", "used")


class Entry:
    """One call of a turn."""

    __slots__ = ("asked", "decision", "digest", "id", "outcome", "state", "tool")

    def __init__(self, id: str | None, tool: str, decision: Decision, state: State = "held") -> None:
        self.id, self.tool = id, tool
        self.decision = decision  # the latest
        self.state = state
        self.digest: str | None = None  # of the arguments, wherever it matters that they are still the same
        self.asked: ApprovalRequest | None = None  # kept after the answer, as a resumed run may ask again
        self.outcome: Outcome | None = None  # of the last attempt, as text, if a resumed run may repeat the call

    @classmethod
    def of(cls, call: ToolCall, decision: Decision) -> "Entry":
        entry = cls(call.id, call.tool, decision)
        if not decision.allowed:
            entry.record(call, decision)
        return entry

    def record(self, call: ToolCall, decision: Decision) -> None:
        """The call has been judged."""
        self.tool, self.decision = call.tool, decision
        if decision.allowed:
            self.state = "held"
            return
        self.state, self.digest = "refused", digest_of(call)
        if decision.action == "ask":
            self.state, self.asked = "asking", ApprovalRequest.about(call, decision)

    def to_json(self) -> dict[str, Any]:
        verdict = self.decision._verdict
        refusal = {name: getattr(verdict, name) for name in _STORED_FIELDS} if not verdict.allowed else None
        data: dict[str, Any] = {
            "id": self.id,
            "tool": self.tool,
            "print": self.digest,
            "call": self.decision.call,
            "state": self.state,
            "rules": [violation.rule for violation in verdict.violations],
            "refusal": refusal and {**refusal, "message": self.decision.message},
            "question": None,
        }
        if self.asked is not None:
            data["question"] = {"rules": self.asked.rules, "message": self.asked.message, "approval": self.asked.id}
        if self.outcome is not None:
            data["outcome"] = self.outcome._asdict()
        return data

    @classmethod
    def from_json(cls, data: Mapping[str, Any], session: Session) -> "Entry":
        policy = session.policy
        rules = [rule for rule in policy.rules if rule.id in data["rules"]] if data["rules"] else []
        violations = tuple(Violation(rule.id, policy.mode_of(rule), "broken", (), rule) for rule in rules)
        verdict = Verdict("call", data["tool"], violations=violations, call=data["call"], **(data["refusal"] or {}))
        verdict = verdict._replace(approvable=tuple(verdict.approvable))
        entry = cls(data["id"], data["tool"], Decision(verdict), data["state"])
        entry.digest = data["print"]
        if question := data["question"]:
            call = ToolCall(entry.id, entry.tool, {})  # arguments are not stored: the framework shows them again
            entry.asked = ApprovalRequest(call, question["rules"], question["message"], question.get("approval"))
        if outcome := data.get("outcome"):
            entry.outcome = Outcome(**outcome)
        return entry


_STORED_FIELDS = ("action", "fingerprint", "approvable", "approval", "obstacle", "reason", "edited")


class Turn:
    """The calls that a model asked for at once."""

    __slots__ = ("entries", "has_begun", "is_inherited", "key")

    def __init__(self, key: str | None, entries: list[Entry], is_inherited: bool, has_begun: bool = True) -> None:
        self.key, self.entries = key, entries
        self.has_begun = has_begun  # if not, the first of its calls to be judged starts the session's next turn
        # The session first met the run in the middle of this turn, when some of its calls may already have run.
        self.is_inherited = is_inherited

    def find(self, call: ToolCall) -> Entry | None:
        entries = [entry for entry in self.entries if entry.id == call.id]
        if len(entries) > 1:  # some models use one id for several calls
            wanted = digest_of(call)
            return min(entries, key=lambda entry: (entry.digest != wanted, _PRECEDENCE.index(entry.state)))
        return entries[0] if entries else None

    def to_json(self) -> dict[str, Any]:
        entries = [entry.to_json() for entry in self.entries]
        return {"key": self.key, "inherited": self.is_inherited, "begun": self.has_begun, "slots": entries}

    @classmethod
    def from_json(cls, data: Mapping[str, Any], session: Session) -> "Turn":
        entries = [Entry.from_json(each, session) for each in data["slots"]]
        return cls(data["key"], entries, data["inherited"], data.get("begun", True))


def digest_of(call: ToolCall) -> str:
    return digest(call.tool, argument_digests(call.arguments))
