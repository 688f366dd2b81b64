"""What the model, and a person who is asked, are told of a refusal.

`evidence` is gathered at the moment of the refusal. All the wording is done from it later, if anybody reads it.
"""

from agentltl_guard.runtime.messages.evidence import Evidence, gather_evidence
from agentltl_guard.runtime.messages.quoting import shown
from agentltl_guard.runtime.messages.refusals import finding_for, message_for, prompt_for, repeat_refused
from agentltl_guard.runtime.messages.trials import RefusedEvent

__all__ = [
    "Evidence",
    "RefusedEvent",
    "finding_for",
    "gather_evidence",
    "message_for",
    "prompt_for",
    "repeat_refused",
    "shown",
]
