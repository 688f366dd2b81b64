"""A whole session as cells, and as JSON data for a framework's own checkpoints."""

from collections.abc import Mapping
from typing import Any

from agentltl_guard.automata.cells import Key
from agentltl_guard.errors import StoreError
from agentltl_guard.runtime.conversation import Conversation
from agentltl_guard.runtime.modes import Leniency
from agentltl_guard.stores.codec import FORMAT, check_format, decode, encode
from agentltl_guard.stores.edits import RULES, adopt_policy, rules_of

HEAD: Key = ("head",)  # changes with every call
STANDING: Key = ("standing",)  # seldom changes
_UNTOUCHED: tuple[Any, ...] = (None, (), "", (), {}, {}, {})


def head_cells(session: Conversation) -> dict[Key, Any]:
    (outcome, stopped, _, fault), leniency = session.standing, session.leniency
    memories = leniency.approved.copy(), leniency.warned.copy(), leniency.retried.copy()
    standing = (outcome, stopped, fault, session.settled, *memories)
    return {
        HEAD: (session.turn, session.number, session.rewritten, session.unsettling, session.calls.copy()),
        STANDING: None if standing == _UNTOUCHED else standing,
    }


def take_up(session: Conversation) -> None:
    """Go on from the cells that the session has been given."""
    cells = session.monitor.data
    try:
        outcome, stopped, fault, session.settled, *memories = cells.get(STANDING) or _UNTOUCHED
        session.leniency = Leniency(*map(dict, memories))
        if outcome is not None:
            session.monitors, session.plain = session.monitors[1:], False
        session.hinder(outcome=outcome, stopped=stopped, fault=fault, unsettled=adopt_policy(session))
        if (head := cells.get(HEAD)) is not None:
            session.turn, session.number, session.rewritten, session.unsettling, calls = head
            session.calls = dict(calls)
    except (TypeError, ValueError, AttributeError) as error:
        raise StoreError(f"Stored state is corrupt ({type(error).__name__}).") from None


def snapshot(session: Conversation) -> dict[str, Any]:
    cells = {RULES: rules_of(session.policy), **dict(session.monitor.data.items()), **head_cells(session)}
    texts = {encode(key): encode(value) for key, value in cells.items() if value is not None}
    return {"agentltl_guard": FORMAT, "size": len(texts), "cells": texts}


def restore(session: Conversation, data: Mapping[str, Any]) -> None:
    if not isinstance(data, Mapping) or not isinstance(data.get("cells"), Mapping):
        raise StoreError("This is not what session.snapshot() returns.")
    check_format(data.get("agentltl_guard"), "The snapshot")
    machines = session.program.machines
    cells = {decode(key, machines): decode(text, machines) for key, text in data["cells"].items()}
    if len(cells) != data.get("size") or HEAD not in cells:
        raise StoreError("The snapshot is incomplete.")
    session.monitor.data.clear()
    for key, value in cells.items():
        session.monitor.data[key] = value
    take_up(session)
