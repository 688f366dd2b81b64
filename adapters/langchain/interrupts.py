"""`ask` as one of LangGraph's interrupts. LangGraph has no public way to what its private config keys tell here."""

from typing import Any

from langgraph.config import get_config
from langgraph.types import interrupt

from agentltl_guard.integration import Answer, ApprovalRequest


def ask(request: ApprovalRequest) -> Answer | None:
    """Pause the graph. When it is resumed this runs again, and returns the answer. None without a checkpointer."""
    if not get_config()["configurable"].get("__pregel_checkpointer"):
        return None
    call = request.call
    value = {"tool": call.tool, "tool_call_id": call.id, "args": call.arguments}
    value |= {"rules": request.rules, "message": request.message, "approval": request.id}
    return _answer(interrupt(value), call.tool) or Answer(False)


def _answer(resumed_with: Any, tool: str | None = None) -> Answer | None:
    """From a boolean, an `Answer`, or one decision as `HumanInTheLoopMiddleware` takes it. Otherwise None."""
    match resumed_with:
        case bool():
            return Answer(resumed_with)
        case Answer():
            return resumed_with
        case {"decisions": [decision]}:
            return _answer(decision, tool) if isinstance(decision, dict) else None
        case {"type": "approve"}:
            return Answer(True, by=resumed_with.get("by"))
        case {"type": "reject" | "respond"}:
            return Answer(False, by=resumed_with.get("by"), note=str(resumed_with.get("message") or ""))
        case {"type": "edit", "edited_action": {"args": dict(arguments)} as action} if action.get("name", tool) == tool:
            return Answer(True, by=resumed_with.get("by"), arguments=arguments)
    return None


def unexplained_no(questions: int) -> Answer | None:
    """A no that this task was resumed with, if it has more answers than the `questions` that the guard would ask."""
    scratchpad = get_config()["configurable"]["__pregel_scratchpad"]
    given = [each for each in [*scratchpad.resume, scratchpad.get_null_resume(False)] if each is not None]
    answers = map(_answer, given) if len(given) > questions else ()
    return next((answer for answer in answers if answer is not None and not answer.approved), None)
