"""Refusals that only an integration can word: of a call that could not be judged, and of a call that is repeated."""

from agentltl_guard.message_prefix import MESSAGE_PREFIX
from agentltl_guard.runtime.decision import Decision, Refused
from agentltl_guard.runtime.verdict import blocked
from agentltl_guard.runtime.wrappers.calls import Outcome
from agentltl_guard.values.results import message_text

NEVER_RAN = f"{MESSAGE_PREFIX} Refused: it did not run."  # in a past given to `catch_up`, the answer to such a call
_MAX_TEXT = 2000


def cannot_run(tool: str, reason: str | ValueError) -> Refused:
    """The refusal of a call that is malformed, invalid or unknown. Such a call leaves no trace in the session."""
    if hasattr(reason, "errors"):  # pydantic's own text has links and repeats the input
        problems = (f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in reason.errors())
        reason = f"Its arguments are invalid. {'; '.join(problems)}."
    return Refused(Decision(blocked("call", tool, "invalid", str(reason)[:_MAX_TEXT])))


def refusal_text(refused: Refused, tool: str) -> str:
    """What the model reads when calling `tool` raised `refused`."""
    if refused.decision.tool == tool:
        return str(refused)
    # Another tool was refused inside this one. So this one did run, and a history must show it as a failure.
    return f"Error: {str(refused).removeprefix(MESSAGE_PREFIX).strip()}"


def as_text(outcome: Outcome) -> Outcome:
    """The outcome as a model can read it and a store can hold it. `error` is then True or None."""
    result, error = outcome
    if isinstance(error, BaseException):
        return Outcome(f"{type(error).__name__}: {error}"[:_MAX_TEXT], True)
    has_failed = error is not None and error is not False
    text = error if isinstance(error, str) else str(message_text(result))
    return Outcome(text[:_MAX_TEXT], has_failed or None)


def refused_repeat(refusal: Decision, earlier: Outcome | None) -> Decision:
    """A framework may run a call again. If that is refused, the model must still learn how the first attempt ended."""
    from agentltl_guard.runtime.messages import repeat_refused  # only a refusal needs the wording

    text, error = earlier or Outcome("its result is no longer known")
    verdict = refusal._verdict
    return Decision(verdict._replace(message=repeat_refused(verdict, text, failed=bool(error))))
