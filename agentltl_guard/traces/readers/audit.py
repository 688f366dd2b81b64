"""The guard's own audit log: the lines of one session."""

from collections.abc import Sequence
from typing import Any

from agentltl_guard.errors import InputError
from agentltl_guard.traces.events import Approved, Resumed, Run
from agentltl_guard.traces.readers import fields
from agentltl_guard.traces.readers.builder import Builder, Call
from agentltl_guard.traces.readers.fields import Record, label

VERSION_KEY = "agentltl_guard"
VERSIONS = (1, 2)


def closes(line: Record) -> bool:
    return line.get("event") == "finish" and line.get("allowed") is not False


def reopens(line: Record) -> bool:
    """A finished session allows nothing, so this line comes from a new session that was given the same id."""
    return line.get("event") in ("begin", "state") and line.get("allowed") is not False


def read_audit(lines: Sequence[Any]) -> Run:
    run = Builder()
    running: dict[str | None, Call] = {}
    line: Record = {}
    for number, item in enumerate(lines, 1):
        try:
            line = fields.record(item, "a line")
            _read_line(line, run, running)
        except InputError as error:
            raise fields.placed(f"the session's line {number}", error) from None
        if closes(line):
            break
    cut_off = closes(line) and line.get("outcome") in ("cancelled", "timed_out")
    return Run("", label(line.get("session")) or "", run.events(), None, cut_off)


def _read_line(line: Record, run: Builder, running: dict[str | None, Call]) -> None:
    if line.get(VERSION_KEY) not in VERSIONS:
        version = label(line.get(VERSION_KEY))
        raise InputError(f"the audit log has version {version!r:.20}, and this agentltl-guard reads only 1 and 2")
    event, call_id, time = line.get("event"), label(line.get("call")), fields.time_of(line.get("time"))
    allowed = line.get("allowed", True)
    if not isinstance(allowed, bool):
        raise InputError(f"'allowed' must be true or false, not {fields.describe(allowed)}")
    if event == "begin":
        call = run.begin(line.get("tool"), line.get("args"), label(line.get("turn")) or object(), time, call_id)
        if allowed:
            running[call_id] = call
        else:
            run.end(call, None, f"refused by {line.get('rules') or 'the guard'}", time, refused=True)
    elif event in ("revise", "release", "end"):
        if call_id not in running:
            raise InputError(f"{event!r} names the call {call_id!r:.60}, which is not running. Is the log complete?")
        if event == "revise":
            running[call_id].arguments = fields.arguments_of(line.get("args"))
        elif event == "release":
            running.pop(call_id).dropped = True
        else:
            error = "failed" if line.get("error") == "" else fields.error_text(line.get("error"))
            run.end(running.pop(call_id), line.get("result"), error, time)
    elif event == "settle":
        if call_id in running:
            run.settle(running.pop(call_id), time)
    elif event in ("state", "finish"):
        if allowed:
            run.add(fields.state_of(line.get("name" if event == "state" else "outcome"), line.get("data"), time))
    elif event == "approve":
        run.add(Approved(fields.name_of(line.get("tool")), fields.arguments_of(line.get("args"))))
    elif event == "resume":
        run.add(Resumed())
    elif event not in ("end_turn", "context", "decline"):
        raise InputError(f"the event is unknown: {fields.describe(event)}")
