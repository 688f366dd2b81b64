"""Approval by a code, for a host that cannot ask.

Only the user is shown the code, so nothing that the model gets into a prompt can approve.
"""

import os
import re

from agentltl_guard.integration import AgentRun
from agentltl_guard.runtime.decision import Decision
from agentltl_guard.runtime.questions import ApprovalError
from agentltl_guard.runtime.verdict import Verdict

MAX_WAITING = 32

_CODES = "codes"  # a note: by code, the ids of the approvals that it gives


def new_code(run: AgentRun, refusals: list[Decision]) -> str:
    code = os.urandom(3).hex()
    waiting = {**(run.note(_CODES) or {}), code: list({refusal.approval for refusal in refusals})}
    run.note(_CODES, dict(list(waiting.items())[-MAX_WAITING:]))
    return code


def approve_by_reply(run: AgentRun, prompt: str) -> str | None:
    """If the prompt gives a code, approve its call. Returns why not, if that fails."""
    reply = re.match(r"(?i)\s*approve ([0-9a-f]{6})\b", prompt)
    if reply is None:
        return None
    waiting = run.note(_CODES) or {}
    approvals = waiting.pop(reply[1].lower(), None)
    if approvals is None:
        return f"No call is waiting under the code {reply[1]}."
    run.note(_CODES, waiting or None)
    try:
        for approval in approvals:
            run.session.approve(approval if isinstance(approval, str) else _of_version_1(*approval), by="the user")
    except ApprovalError as error:
        return str(error)
    return None


def _of_version_1(fingerprint: str, rules: list[str]) -> Decision:
    """A stored code of that version names its call and its rules, since approvals had no ids."""
    return Decision(Verdict("call", "", "ask", fingerprint=fingerprint, approvable=tuple(rules)))
