"""A framework may run a call again: as a retry, or when it resumes a turn. If that is refused, the call still ran."""

from agentltl_guard.runtime.decision import Decision
from agentltl_guard.runtime.wrappers.calls import Outcome
from agentltl_guard.values.results import message_text

_MAX_TEXT = 2000


def as_text(outcome: Outcome) -> Outcome:
    """The outcome as a model can read it and a store can hold it. `error` is then True or None."""
    result, error = outcome
    if isinstance(error, BaseException):
        return Outcome(f"{type(error).__name__}: {error}"[:_MAX_TEXT], True)
    has_failed = error is not None and error is not False
    text = error if isinstance(error, str) else str(message_text(result))
    return Outcome(text[:_MAX_TEXT], has_failed or None)


def refused_repeat(refusal: Decision, earlier: Outcome | None) -> Decision:
    """The same refusal, with a message that tells how the earlier attempt ended."""
    from agentltl_guard.runtime.messages import repeat_refused  # only a refusal needs the wording

    text, error = earlier or Outcome("its result is no longer known")
    verdict = refusal._verdict
    return Decision(verdict._replace(message=repeat_refused(verdict, text, failed=bool(error))))
