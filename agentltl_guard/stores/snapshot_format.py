"""A session's cells as JSON data, for a framework's own checkpoints."""

from collections.abc import Mapping
from typing import Any

from agentltl_guard.automata.keys import Key
from agentltl_guard.automata.machine import Machine
from agentltl_guard.errors import StoreError
from agentltl_guard.logic.core import digest
from agentltl_guard.stores.backend import FORMAT, check_format
from agentltl_guard.stores.codec import decode, encode


def snapshot_of(cells: Mapping[Key, Any]) -> dict[str, Any]:
    texts = {encode(key): encode(value) for key, value in cells.items() if value is not None}
    return {"agentltl_guard": FORMAT, "size": len(texts), "checksum": _checksum(texts), "cells": texts}


def snapshot_cells(snapshot: Mapping[str, Any], machines: Mapping[str, Machine]) -> dict[Key, Any]:
    """Raises StoreError unless the snapshot is whole. Cells in format 1 are migrated when a policy is adopted."""
    if not isinstance(snapshot, Mapping) or not isinstance(snapshot.get("cells"), Mapping):
        raise StoreError("This is not what session.snapshot() returns.")
    check_format(snapshot.get("agentltl_guard"), "The snapshot")
    texts = snapshot["cells"]
    if not texts or len(texts) != snapshot.get("size"):
        raise StoreError("The snapshot is incomplete.")
    has_checksum = str(snapshot["agentltl_guard"]) != "1"
    if has_checksum and snapshot.get("checksum") != _checksum(texts):
        raise StoreError("The snapshot is corrupt: it does not match its checksum.")
    return {decode(name, machines): decode(text, machines) for name, text in texts.items()}


def _checksum(texts: Mapping[str, str]) -> str:
    """Sorted, because a database that keeps JSON may change the order of its members."""
    return digest(sorted(texts.items()))
