"""The text between a model and its tools: whether a reply is whole, and what the answer to a call must show."""

import json
import re
from typing import Any

from agentltl_guard.runtime.wrappers.unfinished import is_unfinished
from agentltl_guard.values.results import says_failed

CUT_OFF = "The reply was cut off, so the call may be incomplete. Make it again, in a shorter reply."

# How providers say that a model has stopped by itself. A stream's chunks may each repeat the word.
_IS_WHOLE = re.compile(
    r"(finishreason\.)?(stop|tool_calls?|tool_use|function_call|end_turn|pause_turn|eos(_token)?|completed?|finished)+",
    re.IGNORECASE,
).fullmatch


def is_cut_off(stop_reason: object) -> bool:
    """After any stop but those known to be whole, a call may have lost arguments and still look complete.

    >>> [is_cut_off(reason) for reason in (None, "tool_calls", "length", "some_new_reason")]
    [False, False, True, True]
    """
    return bool(stop_reason) and not _IS_WHOLE(str(getattr(stop_reason, "name", stop_reason)))


def hides_failure(result: Any, text: Any) -> bool:
    """Whether the `text` that a model gets reads as a success, although the `result` has failed or is not done.

    Mark such an answer as an error, or a session that is rebuilt from the messages would count it as a success.

    >>> hides_failure(ValueError("no such order"), "no such order")
    True
    """
    return result is not text and (is_unfinished(result) or (says_failed(result) and not says_failed(text)))


def with_note(text: str, note: str) -> str:
    """A result's text with a note for the model. A JSON object stays one, so that rules can still read a history.

    >>> with_note('{"error": "declined"}', "Edited.")
    '{"error": "declined", "guard_note": "Edited."}'
    """
    try:
        return json.dumps({**json.loads(text), "guard_note": note}, ensure_ascii=False)
    except (ValueError, TypeError, RecursionError):
        return f"{text}\n\n{note}"
