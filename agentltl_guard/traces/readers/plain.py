"""The plain trace, and AgentLTL's list of tool calls: one call after another."""

from collections.abc import Sequence
from typing import Any

from agentltl_guard.errors import InputError
from agentltl_guard.message_prefix import MESSAGE_PREFIX
from agentltl_guard.traces.events import Began, Ended, Event
from agentltl_guard.traces.readers import fields
from agentltl_guard.traces.readers.fields import Record, first

CALL_KEYS = frozenset(("tool", "args", "result", "error", "time"))
# Other keys are the user's own, but ignoring one of these would change a verdict.
_MEANT = {
    **{key: key for key in (*CALL_KEYS, "state", "data")},
    **dict.fromkeys(("arguments", "arg", "kwargs", "params", "parameters", "input"), "args"),
    **dict.fromkeys(("output", "results", "response"), "result"),
    **dict.fromkeys(("is_error", "errors", "exception"), "error"),
}
_new = tuple.__new__  # A NamedTuple's own constructor would double the cost of reading a call.


def is_entry(item: Record) -> bool:
    return "tool" in item or "tool_name" in item or isinstance(item.get("state"), str)


def read_plain(entries: Sequence[Any]) -> list[Event]:
    events: list[Event] = []
    index = 0
    try:
        for entry in entries:
            if _is_usual_call(entry):
                tool, arguments, result = entry["tool"], entry.get("args") or {}, entry.get("result")
                time = fields.time_of(entry["time"]) if "time" in entry else None
                events.append(_new(Began, (index, tool, arguments, index, time, None, (), None)))
                events.append(_new(Ended, (index, result, None, time, False)))
                index += 1
                continue
            read = _read_entry(fields.record(entry, "an entry"), index)
            events += read
            index += isinstance(read[0], Began)
    except InputError as error:
        entries_read = sum(type(event) is not Ended for event in events)
        raise fields.placed(f"entry {entries_read + 1}", error) from None
    return events


def _is_usual_call(entry: Any) -> bool:
    """Whether it is a call that went well and needs no conversion, as nearly all in a training loop are."""
    if type(entry) is not dict or not CALL_KEYS.issuperset(entry):
        return False
    tool, arguments, result = entry.get("tool"), entry.get("args"), entry.get("result")
    return (
        type(tool) is str
        and tool != ""
        and entry.get("error") is None
        and (type(arguments) is dict or arguments is None)
        and (type(result) is not str or MESSAGE_PREFIX not in result)
    )


def _read_entry(entry: Record, index: int) -> list[Event]:
    for key, value in entry.items():
        meant = _MEANT.get(str(key).strip().lower())
        if meant and meant not in entry and value is not None and "tool_name" not in entry:
            raise InputError(f"the key {key!r} would be ignored. Did you mean {meant!r}?")
    time = fields.time_of(entry.get("time"))
    tool = first(entry, "tool", "tool_name")
    if entry.get("state") is not None:
        if tool is not None:
            raise InputError("an entry has either 'tool' or 'state', not both")
        return [fields.state_of(entry["state"], entry.get("data"), time)]
    if not is_entry(entry):
        raise InputError(f"expected 'tool' or 'state', found {fields.describe(entry)}")
    arguments = first(entry, "args", "tool_args", "arguments")
    if not isinstance(arguments, str | None):
        arguments = fields.record(arguments, "'args'")
    result = first(entry, "result", "tool_result")
    error = first(entry, "error", "is_error")
    # As in `session.end`, an empty error is still one: it is what str() makes of many exceptions.
    error = None if error is None or error is False else fields.error_text(error or True, result)
    call_id = fields.label(entry.get("id"))
    call = Began(index, fields.name_of(tool), fields.arguments_of(arguments), turn=index, time=time, id=call_id)
    if entry.get("unanswered") is True:
        return [call]
    return [call, Ended(index, result, fields.refusal_in(result, error) or error, time)]
