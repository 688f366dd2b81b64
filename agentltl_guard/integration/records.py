"""The plain records that pass between an integration and the guard."""

from collections.abc import Callable, Mapping
from typing import Any, Literal, NamedTuple, TypedDict

from agentltl_guard.runtime.decision import Decision
from agentltl_guard.runtime.questions import Answer


class ToolCall(NamedTuple):
    """A call that the model asked for."""

    id: str | None  # the framework's own
    tool: str
    arguments: Any  # as the tool will get them: coerced, and with its defaults


class StructuredResult(NamedTuple):
    """An MCP tool's result, in the shape that rules read."""

    content: Any
    structured_content: Any


class Said(NamedTuple):
    """A message in the conversation."""

    by: Literal["user", "assistant"]
    text: str
    key: str | None = None  # knows the message again, where a framework shows it more than once


class ApprovalRequest(NamedTuple):
    """What a person is asked about a call."""

    call: ToolCall
    rules: list[str]
    message: str  # written for a person
    id: str | None  # as in `guard.pending()`

    @classmethod
    def about(cls, call: ToolCall, refusal: Decision) -> "ApprovalRequest":
        return cls(call, [violation.rule for violation in refusal.violations], refusal.prompt, refusal.approval)


class OpenCall(NamedTuple):
    """A tool use that has been let through, and whose ending has not been reported."""

    id: str
    tool: str
    agent: str
    calls: list[int]  # the numbers of the calls that it stands for; a patch, for example, is several
    details: Mapping[str, Any]  # the integration's own JSON data


class Debt(TypedDict):
    """What was still owed when the agent handed back to the user."""

    rules: list[str]
    message: str


class Finish(NamedTuple):
    """The answer to an agent that wants to hand back to the user."""

    send_back: str | None = None  # if set, give this to the model and let it go on
    debt: Debt | None = None


Ask = Callable[[ApprovalRequest], Answer | None]  # None: there is nobody to ask
