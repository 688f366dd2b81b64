"""Check rules against every order of steps that a declared workflow permits."""

from agentltl_guard.workflows.findings import Finding, Verification
from agentltl_guard.workflows.verification import verify
from agentltl_guard.workflows.workflow import Workflow

__all__ = ["Finding", "Verification", "Workflow", "verify"]
