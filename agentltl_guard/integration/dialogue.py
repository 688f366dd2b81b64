"""What surrounds the turns: the past that a run is resumed from, what is said, and the agent's attempts to finish."""

from collections.abc import Callable, Sequence
from typing import Any

from agentltl_guard.errors import StoreError
from agentltl_guard.integration.notes import Notes
from agentltl_guard.integration.records import Debt, Finish, Said
from agentltl_guard.integration.seen import UserMessage
from agentltl_guard.runtime.decision import Decision
from agentltl_guard.runtime.session import Session
from agentltl_guard.runtime.wrappers.edits import Bind

# The names of the notes. They are stored, so they never change.
_HAS_JOINED, _LAST_REPORTED, _SEND_BACKS_USED = "joined", "heard", "sent_back"


def catch_up(session: Session, notes: Notes, read: Callable[[], Sequence[Any]], bind: Bind) -> bool:
    """The first time that an integration meets a session, record the past. Later, record only what it has missed."""
    is_first = not notes.values.get(_HAS_JOINED)
    if (is_first or not notes.is_stored) and (messages := read()):
        from agentltl_guard.integration import past  # the readers are slow to import

        record = past.record_past if is_first else past.record_missed
        record(session, messages, bind, notes.seen)
    notes.seen.has_finished = False
    if is_first:
        notes.values[_HAS_JOINED] = True
    return is_first


def not_yet_reported(notes: Notes, latest: Sequence[Said]) -> Sequence[Said]:
    """Those after the last one reported. All of them, if that is not among them."""
    keys = [said.key for said in latest]
    last = notes.values.get(_LAST_REPORTED) if any(keys) else None
    return latest[keys.index(last) + 1 :] if last and last in keys else latest


def report(session: Session, notes: Notes, said: Said) -> Decision | None:
    """None for a model's message without text, which only marks the place."""
    decision = None
    if said.text or said.by == "user":
        decision = session.observe(said.by, {"text": said.text})
        if decision.obstacle == "store" and not decision.allowed:
            # Going on without it could keep alive what the message revokes.
            raise StoreError(f"The {said.by}'s message was not recorded. {decision.reason}")
    if said.by == "user":
        notes.seen.add(UserMessage.of(said.text))
        _reset_send_backs(notes)
    if said.key is not None:
        notes.values[_LAST_REPORTED] = said.key
    return decision


def finish(session: Session, notes: Notes, objection: Decision | None, send_backs: int) -> Finish:
    """`objection` is the refusal of the model's last words, if a rule refused them."""
    decision = objection if objection is not None else session.end_turn()
    rules = [violation.rule for violation in decision.violations]
    debt = Debt(rules=rules, message=decision.message) if rules or not decision.allowed else None
    if not decision.allowed and use_send_back(notes, send_backs):
        return Finish(decision.message, debt)
    _reset_send_backs(notes)
    notes.seen.has_finished = True
    return Finish(None, debt)


def _reset_send_backs(notes: Notes) -> None:
    if notes.values.get(_SEND_BACKS_USED):  # a store reads much faster than it writes
        notes.values[_SEND_BACKS_USED] = None


def use_send_back(notes: Notes, send_backs: int) -> bool:
    """False if all have been used since the user last spoke."""
    used: int = notes.values.get(_SEND_BACKS_USED) or 0
    notes.values[_SEND_BACKS_USED] = used + 1
    return used < send_backs
