"""Answers to calls that the guard never got to judge, and the text that a model reads in place of a result."""

from agentltl_guard.message_prefix import MESSAGE_PREFIX
from agentltl_guard.runtime.decision import Decision, Refused
from agentltl_guard.runtime.verdict import blocked

NEVER_RAN = f"{MESSAGE_PREFIX} Refused: it did not run."  # in a past given to `catch_up`, the answer to such a call
_MAX_REASON = 2000


def cannot_run(tool: str, reason: str | ValueError) -> Refused:
    """The refusal of a call that is malformed, invalid or unknown. Such a call leaves no trace in the session."""
    if hasattr(reason, "errors"):  # pydantic's own text has links and repeats the input
        problems = (f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in reason.errors())
        reason = f"Its arguments are invalid. {'; '.join(problems)}."
    return Refused(Decision(blocked("call", tool, "invalid", str(reason)[:_MAX_REASON])))


def refusal_text(refused: Refused, tool: str) -> str:
    """What the model reads when calling `tool` raised `refused`."""
    if refused.decision.tool == tool:
        return str(refused)
    # Another tool was refused inside this one. So this one did run, and a history must show it as a failure.
    return f"Error: {str(refused).removeprefix(MESSAGE_PREFIX).strip()}"
