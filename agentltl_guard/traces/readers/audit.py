"""The guard's own audit log: the lines of one session."""

from collections.abc import Sequence
from typing import Any

from agentltl_guard.errors import InputError
from agentltl_guard.traces.events import Resumed, Run
from agentltl_guard.traces.readers import fields
from agentltl_guard.traces.readers.builder import Builder, Call
from agentltl_guard.traces.readers.fields import Record, label, records
from agentltl_guard.unknown import Unknown

VERSION_KEY = "agentltl_guard"
VERSIONS = (1, 2)
_OMITTED = {"$omitted": True}


def closes(line: Record) -> bool:
    return line.get("event") == "finish" and line.get("allowed") is not False


def reopens(line: Record) -> bool:
    """A finished session allows nothing, so this line comes from a new session that was given the same id."""
    return line.get("event") in ("context", "begin", "state") and line.get("allowed") is not False


def has_beginning(lines: Sequence[Record]) -> bool:
    """Whether the lines start with their session's first turn."""
    return next((line.get("turn") for line in lines if line.get("event") == "begin"), None) in (None, 0, 1)


def check_line(line: Record) -> None:
    if line.get(VERSION_KEY) not in VERSIONS:
        version = label(line.get(VERSION_KEY))
        raise InputError(f"the audit log has version {version!r:.20}, and this agentltl-guard reads only 1 and 2")
    if not isinstance(line.get("allowed", True), bool):
        raise InputError(f"'allowed' must be true or false, not {fields.describe(line['allowed'])}")


def read_audit(lines: Sequence[Any]) -> Run:
    session = _Session()
    line: Record = {}
    for number, item in enumerate(lines, 1):
        try:
            line = fields.record(item, "a line")
            session.read(line)
        except InputError as error:
            raise fields.placed(f"the session's line {number}", error) from None
        if closes(line):
            break
    return Run(
        source="",
        name=label(line.get("session")) or "",
        events=session.run.events(),
        cut_off=closes(line) and line.get("outcome") in ("cancelled", "timed_out"),
        context=session.context,
    )


class _Session:
    def __init__(self) -> None:
        self.run = Builder()
        self.context: Record | None = None
        self._running: dict[str | None, Call] = {}
        self._approvals: list[Record] = []  # the lines of those that no call has used yet

    def read(self, line: Record) -> None:
        check_line(line)
        event = line.get("event")
        allowed = line.get("allowed", True)
        time = fields.time_of(line.get("time"))
        approved = self._approved_rules(line) if allowed else ()
        if event == "begin":
            self._begin(line, approved, time)
        elif event in ("revise", "release", "end", "settle"):
            self._go_on(line, time)
        elif event in ("state", "finish"):
            if allowed:
                name = line.get("name" if event == "state" else "outcome")
                self.run.add(fields.state_of(name, with_unknowns(line.get("data")), time)._replace(approved=approved))
        elif event == "approve":
            self._approvals.append(line)
        elif event == "resume":
            self.run.add(Resumed(time))
        elif event == "context":
            self.context = fields.record(with_unknowns(line.get("context")), "'context'")
        elif event not in ("end_turn", "decline"):
            raise InputError(f"the event is unknown: {fields.describe(event)}")

    def _approved_rules(self, line: Record) -> tuple[str, ...]:
        """The rules that a person let this event break. Version 1 logged only the approval, on an earlier line."""
        if "violations" in line or line.get("event") != "begin":
            return _names(line.get("approved"))
        for approval in self._approvals:
            if approval.get("tool") == line.get("tool") and approval.get("args") == line.get("args"):
                self._approvals.remove(approval)
                return _names(line.get("rules"))
        return ()

    def _begin(self, line: Record, approved: tuple[str, ...], time: float | None) -> None:
        call_id = label(line.get("call"))
        turn = label(line.get("turn")) or object()
        call = self.run.begin(line.get("tool"), with_unknowns(line.get("args")), turn, time, call_id)
        call.approved = approved
        if line.get("allowed", True):
            self._running[call_id] = call
        else:
            self.run.end(call, None, f"refused by {', '.join(broken_rules(line)) or 'the guard'}", time, refused=True)

    def _go_on(self, line: Record, time: float | None) -> None:
        """A line about a call that has begun."""
        event, call_id = line["event"], label(line.get("call"))
        call = self._running.get(call_id)
        if call is None:
            if event == "settle":  # Another worker may have settled it first.
                return
            raise InputError(f"{event!r} names the call {call_id!r:.60}, which is not running. Is the log complete?")
        if event == "revise":
            call.arguments = fields.arguments_of(with_unknowns(line.get("args")))
            return
        del self._running[call_id]
        if event == "release":
            call.dropped = True
        elif event == "settle":
            self.run.settle(call, time)
        else:
            error = "failed" if line.get("error") == "" else fields.error_text(line.get("error"))
            self.run.end(call, with_unknowns(line.get("result")), error, time)


def broken_rules(line: Record) -> tuple[str, ...]:
    violations = records(line.get("violations"), "'violations'")
    return _names([violation.get("rule") for violation in violations] or line.get("rules"))


def _names(rules: Any) -> tuple[str, ...]:
    return tuple(map(str, fields.sequence(rules or (), "a list of rules")))


def with_unknowns(value: Any) -> Any:
    """Data in which each field that the log left out is an unknown value."""
    if isinstance(value, list):
        return list(map(with_unknowns, value))
    if not isinstance(value, dict):
        return value
    if value == _OMITTED:
        return Unknown("left out of the log")
    return {key: with_unknowns(inner) for key, inner in value.items()}
