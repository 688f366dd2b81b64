"""Cells as JSON text. An automaton's state is written as the formulas it still owes, never as an id from a cache.

A tuple is an array, and comes back as a plain tuple. Any other value that JSON lacks is an object with one member,
whose name says what it is: `{"decimal": "0.1"}`.
"""

import json
from collections.abc import Mapping
from decimal import Decimal
from functools import lru_cache
from typing import Any

from agentltl_guard.automata.automaton import State
from agentltl_guard.automata.events import Inputs
from agentltl_guard.automata.machine import Machine
from agentltl_guard.logic.core import Node
from agentltl_guard.stores.backend import Corrupt
from agentltl_guard.unknown import Unknown

_SCALARS = frozenset([str, int, float, bool, type(None)])
_dumps = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode


class _ForeignState:
    """The state of a rule that this policy does not have. It is written back as it was read."""

    def __init__(self, content: Any) -> None:
        self.content = content


def encode(value: Any) -> str:
    return _dumps(_as_json(value))


def decode(text: str, machines: Mapping[str, Machine]) -> Any:
    """The `machines` are those that states may belong to, by name."""
    return _Decoder(machines).decode(text)


def moved_to(value: Any, machine: Machine, old_name: str, nodes: Mapping[str, Node]) -> Any:
    """A value whose states now belong to `machine`. `nodes` gives its node for each one's name in the old machine."""
    return _Decoder({old_name: machine}, nodes).decode(encode(value))


def _as_json(value: Any) -> Any:
    if type(value) in _SCALARS:
        return value
    if isinstance(value, tuple) and type(value) is not Inputs:
        return [item if type(item) in _SCALARS else _as_json(item) for item in value]
    match value:
        case dict():
            return {"map": [_as_json(pair) for pair in value.items()]}
        case Inputs():
            return {"inputs": _as_json(tuple(value))}
        case State():
            return _state_as_json(value)
        case Decimal():
            return {"decimal": str(value)}
        case frozenset():
            return {"set": sorted(map(_as_json, value), key=repr)}
        case list():
            return {"list": _as_json(tuple(value))}
        case Node():
            return {"node": value.name}
        case Unknown():
            return {"unknown": value.text}
        case _ForeignState():
            return {"state": value.content}
        case str() | int() | float():
            return value
    raise TypeError(f"A cell cannot hold {type(value).__name__}.")


@lru_cache(maxsize=4096)
def _state_as_json(state: State) -> Any:
    return {"state": [state.automaton.name, _as_json(state.owed), _as_json(state.memory), state.doomed]}


class _Decoder:
    def __init__(self, machines: Mapping[str, Machine], nodes: Mapping[str, Node] | None = None) -> None:
        self._machines, self._nodes = machines, nodes or {}

    def decode(self, text: str) -> Any:
        try:
            return self._value(json.loads(text))
        except (ValueError, TypeError, LookupError, ArithmeticError, AttributeError, RecursionError):
            raise Corrupt("a cell cannot be read") from None

    def _value(self, data: Any) -> Any:
        if type(data) is list:
            return tuple([item if type(item) in _SCALARS else self._value(item) for item in data])
        if type(data) is not dict:
            return data
        [(tag, content)] = data.items()
        if tag == "state":
            return self._state(content)
        if tag == "node":
            return self._nodes[content]
        return _BUILDERS[tag](self._value(content))

    def _state(self, content: list[Any]) -> State | _ForeignState:
        name, *parts = content
        machine = self._machines.get(name)
        if machine is None:
            return _ForeignState(content)
        owed, memory, doomed = _Decoder({}, self._nodes or _nodes_by_name(machine))._value(parts)
        return machine.automaton.state(owed, memory, doomed=doomed)


_BUILDERS: dict[str, Any] = {
    "map": dict,
    "set": frozenset,
    "list": list,
    "decimal": Decimal,
    "unknown": Unknown,
    "inputs": Inputs._make,
}


@lru_cache(maxsize=4096)
def _nodes_by_name(machine: Machine) -> dict[str, Node]:
    return {node.name: node for node in machine.nodes}
