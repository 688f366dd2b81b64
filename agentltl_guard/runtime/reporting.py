"""What a guard tells the outside world of its decisions: counts, telemetry and the audit log."""

import json
import os
from typing import TYPE_CHECKING, Any, get_args

from agentltl_guard.policy.rules import Policy
from agentltl_guard.runtime.context import Context
from agentltl_guard.runtime.decision import Decision
from agentltl_guard.runtime.questions import Question
from agentltl_guard.runtime.telemetry import Emitter, Telemetry, counter_of
from agentltl_guard.runtime.verdict import Action, Subject

if TYPE_CHECKING:
    from agentltl_guard.runtime.audit import AuditLog


class Request:
    """What a session was asked to decide. It is no NamedTuple, since every call builds one and those are slow."""

    __slots__ = ("call_id", "data", "name", "subject")

    def __init__(self, subject: Subject, name: str, data: Any = None, call_id: str | None = None) -> None:
        self.subject = subject
        self.name = name  # of the tool, state or outcome
        self.data = data
        self.call_id = call_id  # the framework's own id of a call


class Outputs:
    """Where the reports of one guard go."""

    def __init__(self, policy: Policy, telemetry: Telemetry, audit: "AuditLog | None", shadow: bool) -> None:
        self.policy = policy
        self.audit = audit
        self.emitter = Emitter(telemetry)
        self.wants_every_call = audit is not None or self.emitter.traces_calls
        self.counts: dict[Action, int] = dict.fromkeys(get_args(Action), 0)
        self.counter = counter_of(telemetry.meter_provider)
        self.counter.include(self, self.counts, shadow)


class Reporter:
    """Reports the events of one session. Its caller holds the session's lock, so the log has them in order."""

    __slots__ = ("_id", "_name_in_log", "_outputs")

    def __init__(self, outputs: Outputs, id: str | None) -> None:
        self._outputs = outputs
        self._id = id
        self._name_in_log = id if id is not None or outputs.audit is None else os.urandom(8).hex()

    def decided(self, request: Request, decision: Decision, turn: int) -> None:
        if decision._verdict.obstacle == "changed":  # no refusal: the call comes again with the approver's arguments
            return
        if self._outputs.wants_every_call:
            self._write_decision(request, decision, turn)
        self._count(decision, request.call_id)

    def claimed(self, held: Decision, request: Request, decision: Decision, turn: int) -> None:
        """A held call was judged again. It has been counted once, so only what is new is reported."""
        if decision.call != held.call:
            self.released(held.call)
            self.decided(request, decision, turn)
            return
        is_news = decision.violations and not _rules(decision) <= _rules(held)
        self._audit("revise", decision if is_news else None, call=held.call, args=request.data)
        if is_news:
            self._count(decision, request.call_id)

    def ended(self, call: int, result: Any, error: object, ending: Decision) -> None:
        if not (self._outputs.wants_every_call or ending.violations):
            return
        self._audit("end", ending, call=call, result=result, error=None if error is None else str(error))
        error_type = type(error).__qualname__ if isinstance(error, BaseException) else "tool_error"
        self._close_span(call, result, None if error is None else error_type, ending)

    def settled(self, call: int, ending: Decision) -> None:
        self._audit("settle", ending, call=call)
        self._close_span(call, None, "unknown_outcome", ending)

    def released(self, call: int) -> None:
        self._audit("release", call=call)
        self._outputs.emitter.call_ended(call, None, "released")

    def answered(self, question: Question) -> None:
        self._audit(
            "approve" if question.status == "approved" else "decline",
            approval=question.id,
            tool=question.tool,
            args=json.loads(question.arguments),
            edited=question.edited and json.loads(question.edited),
            by=question.by,
            note=question.note or None,
        )

    def resumed(self) -> None:
        self._audit("resume")

    def got_context(self, context: Context) -> None:
        self._audit("context", context=context)

    def _write_decision(self, request: Request, decision: Decision, turn: int) -> None:
        outcome = {"allowed": decision.allowed, "action": decision.action}
        if request.subject == "call":
            rules = [violation.rule for violation in decision.violations]
            call = {"call": decision.call, "tool": request.name, "args": request.data or {}, "turn": turn}
            self._audit("begin", decision, **call, **outcome, rules=rules)
            if decision.allowed and self._outputs.emitter.traces_calls:
                self._outputs.emitter.call_began(decision, request.data, self._id, request.call_id)
        elif request.subject == "state":
            self._audit("state", decision, name=request.name, data=request.data, **outcome)
        elif request.subject == "finish":
            self._audit("finish", decision, outcome=request.name, **outcome)
        else:
            self._audit("end_turn", decision, **outcome)

    def _count(self, decision: Decision, call_id: str | None) -> None:
        verdict = decision._verdict
        action = verdict.would or verdict.action
        self._outputs.counts[action] += 1
        if verdict.violations or action != "allow":
            self._outputs.counter.connect()
            self._outputs.emitter.violations(decision, self._id, call_id)

    def _close_span(self, call: int, result: Any, error_type: str | None, ending: Decision) -> None:
        if self._outputs.emitter.traces_calls:
            self._outputs.emitter.call_ended(call, result, error_type)
        if ending.violations:
            self._outputs.emitter.violations(ending, self._id)

    def _audit(self, event: str, decision: Decision | None = None, /, **fields: Any) -> None:
        audit = self._outputs.audit
        if audit is not None:
            if decision is not None:
                fields |= audit.grounds(decision, self._outputs.policy)
            audit.write(self._name_in_log, event, fields, self._outputs.policy)


def _rules(decision: Decision) -> set[str]:
    return {violation.rule for violation in decision.violations}
