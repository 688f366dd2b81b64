"""LangChain makes text of what a tool's function returns. Rules read the thing itself, as under `@guard.tool`."""

from contextlib import suppress
from contextvars import ContextVar
from functools import update_wrapper
from inspect import signature
from typing import Any, get_type_hints

from langchain_core.messages import ToolMessage
from langchain_core.tools import BaseTool

from agentltl_guard.integration import Execution, Outcome, hides_failure, with_note
from agentltl_guard.runtime.wrappers.unfinished import is_unfinished

from .messages import outcome_in


class Attempt:
    """One run of a tool that `noting_results` has copied. Enter it around that run."""

    returned: Any = None  # by the function, unless that is text, or LangChain passes it on as it is

    def __init__(self, id: str | None) -> None:
        self._id = id

    def __enter__(self) -> None:
        self._token = _attempt.set(self)

    def __exit__(self, *error: object) -> None:
        _attempt.reset(self._token)

    def outcome(self, answer: Any) -> Outcome:
        outcome = outcome_in(self._id, answer)
        if self.returned is None or not isinstance(answer, ToolMessage) or outcome.result is not answer.content:
            return outcome
        if is_unfinished(self.returned):
            return Outcome(None, "The tool returned work that nobody has run.")
        return Outcome(self.returned, outcome.error)

    def for_model(self, answer: Any, execution: Execution) -> Any:
        if not isinstance(answer, ToolMessage):
            return answer
        if self.returned is not None and hides_failure(self.returned, answer.content):
            answer.status = "error"
        if execution.edited is not None and isinstance(answer.content, str):
            answer.content = with_note(answer.content, execution.edit_note)
        elif execution.edited is not None:
            answer.content = [*answer.content, {"type": "text", "text": execution.edit_note}]
        return answer


_attempt: ContextVar[Attempt] = ContextVar("agentltl_guard_attempt")


def noting_results(tool: BaseTool) -> BaseTool:
    """A copy that runs the tool's own code on the tool itself, and tells the present `Attempt` what came back."""
    if type(tool).run is not BaseTool.run or type(tool).arun is not BaseTool.arun:
        return tool  # its own way to run may change it, and must not change a copy

    def noted(response: Any) -> Any:
        has_artifact = tool.response_format == "content_and_artifact" and isinstance(response, tuple) and response
        content = response[0] if has_artifact else response
        if not isinstance(content, str | ToolMessage) and (attempt := _attempt.get(None)):
            attempt.returned = content
        return response

    def run(*args: Any, **kwargs: Any) -> Any:
        return noted(tool._run(*args, **kwargs))

    async def arun(*args: Any, **kwargs: Any) -> Any:
        return noted(await tool._arun(*args, **kwargs))

    return tool.model_copy(update={"_run": _declared_as(tool._run, run), "_arun": _declared_as(tool._arun, arun)})


def _declared_as(method: Any, function: Any) -> Any:
    """LangChain reads the signature and the type hints at every call, which is quick if they are worked out already."""
    update_wrapper(function, method)
    with suppress(NameError):  # a hint names something that is imported only for type checkers
        function.__signature__, function.__annotations__ = signature(method), get_type_hints(method)
    return function
