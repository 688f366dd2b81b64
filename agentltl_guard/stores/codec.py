"""Cells as JSON text. An automaton's state is written as the formulas it still owes, never as an id from a cache."""

import json
from collections.abc import Mapping
from decimal import Decimal
from functools import lru_cache
from typing import Any, NamedTuple

from agentltl_guard.automata.automaton import State
from agentltl_guard.automata.machine import Machine
from agentltl_guard.errors import StoreError
from agentltl_guard.logic.core import Node

FORMAT = 1
_SCALARS = frozenset([str, int, float, bool, type(None)])
_dumps = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode


class _Retired(NamedTuple):
    """The state of a rule that this policy does not have. It is written back as it was read."""

    data: Any


def check_format(found: object, what: str) -> None:
    if str(found) != str(FORMAT):
        newer = str(found).isdigit() and int(str(found)[:9]) > FORMAT
        advice = "Upgrade agentltl-guard." if newer else "It was not written by agentltl-guard, or is corrupt."
        raise StoreError(f"{what} has format version {str(found)[:20]!r}, and this release reads {FORMAT}. {advice}")


def encode(value: Any) -> str:
    return _dumps(_as_json(value))


def _as_json(value: Any) -> Any:
    kind = type(value)
    if kind in _SCALARS:
        return value
    if kind is _Retired:
        return {"state": value.data}
    if isinstance(value, tuple):
        return [item if type(item) in _SCALARS else _as_json(item) for item in value]
    if kind is dict:
        return {"map": [_as_json(pair) for pair in value.items()]}
    if kind is frozenset:
        return {"set": sorted(map(_as_json, value), key=repr)}
    if kind is State:
        return _state_as_json(value)
    if kind is Node:
        return {"node": value.name}
    if kind is Decimal:
        return {"decimal": str(value)}
    raise TypeError(f"A cell cannot hold {kind.__name__}.")


@lru_cache(maxsize=4096)
def _state_as_json(state: State) -> Any:
    return {"state": [state.automaton.name, _as_json(state.owed), _as_json(state.memory), state.doomed]}


def decode(text: str, machines: Mapping[str, Machine]) -> Any:
    try:
        return _from_json(json.loads(text), machines, {})
    except (ValueError, TypeError, LookupError, ArithmeticError, AttributeError, RecursionError) as error:
        raise StoreError(f"Stored state is corrupt ({type(error).__name__}).") from None


def _from_json(data: Any, machines: Mapping[str, Machine], nodes: Mapping[str, Node]) -> Any:
    if type(data) is list:
        return tuple([item if type(item) in _SCALARS else _from_json(item, machines, nodes) for item in data])
    if type(data) is not dict:
        return data
    [(tag, content)] = data.items()
    if tag == "state":
        machine = machines.get(content[0])
        if machine is None:
            return _Retired(content)
        owed, memory, doomed = _from_json(content[1:], machines, _nodes(machine))
        return machine.automaton.state(owed, memory, doomed=doomed)
    build: Any = {"map": dict, "set": frozenset, "decimal": Decimal, "node": nodes.__getitem__}[tag]
    return build(_from_json(content, machines, nodes))


@lru_cache(maxsize=4096)
def _nodes(machine: Machine) -> dict[str, Node]:
    return {node.name: node for node in machine.nodes}
