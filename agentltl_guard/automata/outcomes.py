"""Whether a call that raised nothing has succeeded."""

from typing import Any

from agentltl_guard.automata.events import FAILURE, REPORTED_FAILURE, SUCCESS
from agentltl_guard.values.results import failure_matcher, is_error_message, result_data, says_failed


class ParsedResult:
    """A result that is parsed when a rule first reads it, and only once."""

    __slots__ = ("_is_parsed", "_result")

    def __init__(self, result: Any) -> None:
        self._result = result
        self._is_parsed = False

    def __call__(self) -> Any:
        if not self._is_parsed:
            self._result = result_data(self._result)
            self._is_parsed = True
        return self._result


class Outcomes:
    def __init__(self, failed_when: tuple[str, ...]) -> None:
        self._is_failure = failure_matcher(failed_when) if failed_when else None

    def of(self, result: Any, parsed: ParsedResult | None = None) -> int:
        """`parsed` is given if a rule will read the result anyway."""
        if result is None:
            return SUCCESS
        if self._is_failure and self._is_failure(result):
            return FAILURE
        if type(result) is not str:
            if is_error_message(result):
                return FAILURE
        elif "{" not in result and "returncode=" not in result:  # then `says_failed` has nothing to find
            return SUCCESS
        elif parsed and isinstance(data := parsed(), dict):
            result = data
        return REPORTED_FAILURE if says_failed(result) else SUCCESS
