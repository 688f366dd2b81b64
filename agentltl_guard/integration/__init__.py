"""The protocol that every adapter and hook is built on. docs/integration.md shows how to use it."""

from agentltl_guard.integration.callbacks import OpenCalls
from agentltl_guard.integration.executions import Execution
from agentltl_guard.integration.integrations import SEND_BACKS, Integration
from agentltl_guard.integration.records import ApprovalRequest, Debt, Finish, OpenCall, Said, StructuredResult, ToolCall
from agentltl_guard.integration.refusals import NEVER_RAN, cannot_run, refusal_text
from agentltl_guard.integration.replies import CUT_OFF, hides_failure, is_cut_off, with_note
from agentltl_guard.integration.runs import AgentRun
from agentltl_guard.integration.schemas import as_received, json_object
from agentltl_guard.integration.tools import hosted_names
from agentltl_guard.runtime.questions import Answer
from agentltl_guard.runtime.wrappers.calls import Outcome

__all__ = [
    "CUT_OFF",
    "NEVER_RAN",
    "SEND_BACKS",
    "AgentRun",
    "Answer",
    "ApprovalRequest",
    "Debt",
    "Execution",
    "Finish",
    "Integration",
    "OpenCall",
    "OpenCalls",
    "Outcome",
    "Said",
    "StructuredResult",
    "ToolCall",
    "as_received",
    "cannot_run",
    "hides_failure",
    "hosted_names",
    "is_cut_off",
    "json_object",
    "refusal_text",
    "with_note",
]
