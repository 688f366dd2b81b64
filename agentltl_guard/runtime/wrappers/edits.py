"""A person may approve a call with other arguments than its own. Then that call is judged, and runs, instead."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from agentltl_guard.runtime.decision import Decision
from agentltl_guard.runtime.session import Session
from agentltl_guard.values import canonical

# From a tool and the arguments that it is called with, to those that it gets. Raises ValueError if it cannot run.
Bind = Callable[[str, Any], Any]


class Judged(NamedTuple):
    decision: Decision
    edited: dict[str, Any] | None = None  # what to call the tool with, in place of the original arguments


def begin_edited(session: Session, refusal: Decision, original: Mapping[str, Any], bind: Bind | None) -> Judged:
    """If the call was refused because a person edited it, begin the edited one. Without `bind` the refusal stands."""
    if refusal.edited is None or bind is None:
        return Judged(refusal)
    # An edit is kept as JSON, so what it leaves unchanged is given back its Python type.
    edited = {
        name: original[name] if name in original and canonical(original[name]) == canonical(value) else value
        for name, value in refusal.edited.items()
    }
    try:
        received = bind(refusal.tool, edited)
    except ValueError:
        return Judged(refusal)
    decision = session.begin(refusal.tool, refusal.edited, hold=True, retry=True)
    if decision.allowed:
        decision = session.claim(decision, received, inner_layer=True)
    return Judged(decision, edited)
