"""A key names a cell, or says for which values an atom holds.

Its first entry is the name of a machine or of a table. One entry follows for each variable of the rule: the value's
canonical text, or None for any value.
"""

from collections.abc import Iterable, Mapping
from itertools import repeat
from operator import is_not
from typing import Any

from agentltl_guard.errors import LimitError

INPUTS = "inputs"  # the name under which an event's facts hold what expressions read of it
_NONES = repeat(None)
MAX_COMBINATIONS = 10_000_000

Key = tuple[Any, ...]
Shape = tuple[bool, ...]  # which entries of a key are not None


def shape_of(key: Key) -> Shape:
    return tuple(map(is_not, key, _NONES))


def projected(key: Key, shape: Shape) -> Key:
    """The key with any value in the places that the shape leaves open."""
    return tuple([value if kept else None for value, kept in zip(key, shape, strict=False)])


def covers(general: Key, special: Key) -> bool:
    """Whether `general` stands for all the values that `special` does."""
    pairs = zip(general[1:], special[1:], strict=False)
    return all(value is None or value == other for value, other in pairs)


def united(one: Key, other: Key) -> Key | None:
    """The values that both keys stand for, if there are any."""
    both = []
    for value, other_value in zip(one, other, strict=True):
        if value is None:
            both.append(other_value)
        elif other_value is None or other_value == value:
            both.append(value)
        else:
            return None
    return tuple(both)


def with_combinations(keys: Iterable[Key], others: Iterable[Key] = ()) -> list[Key]:
    """The keys, and what each has in common with the rest and with the `others`, where it leaves a variable open."""
    found = dict.fromkeys(keys)
    partial = [key for key in found if None in key]
    if not partial:
        return list(found)
    known = _KeysByValues([*found, *others])
    for key in partial:
        for other in known.agreeing(key):
            both = united(key, other)
            if both is not None and both not in found:
                found[both] = None
                known.add(both)
        if len(found) > MAX_COMBINATIONS:
            raise LimitError(f"a rule would have to track more than {MAX_COMBINATIONS:,} combinations of values")
    return list(found)


class _KeysByValues:
    """Finds the keys that agree with a given one, so that two long lists are not compared pair by pair."""

    def __init__(self, keys: list[Key]) -> None:
        self._keys = keys
        self._shapes = dict.fromkeys(map(shape_of, keys))
        self._by_projection: dict[Shape, dict[Key, list[Key]]] = {}

    def add(self, key: Key) -> None:
        self._keys.append(key)
        self._shapes[shape_of(key)] = None
        for shape, table in self._by_projection.items():
            table.setdefault(projected(key, shape), []).append(key)

    def agreeing(self, key: Key) -> list[Key]:
        own = shape_of(key)
        if own not in self._by_projection:
            self._by_projection[own] = {}
            for other in self._keys:
                self._by_projection[own].setdefault(projected(other, own), []).append(other)
        # In the slots that the key binds, another agrees if it has the same value or none.
        projections = dict.fromkeys(projected(key, shape) for shape in self._shapes)
        return [other for projection in projections for other in self._by_projection[own].get(projection, ())]


class KeySet:
    """Keys of one machine, asked by look-up, so that an event with a long list does not compare all pairs."""

    def __init__(self, keys: Iterable[Key]) -> None:
        self._keys = set(keys)
        self._open_shapes = {shape_of(key) for key in self._keys if None in key}

    def covers(self, key: Key) -> bool:
        return key in self._keys or any(projected(key, shape) in self._keys for shape in self._open_shapes)


def owner_of(key: Key) -> str:
    """The name of the machine that a cell belongs to. Its tables are named "<machine>/…"."""
    return str(key[0]).partition("/")[0]


def renamed(content: Any, names: Mapping[str, str]) -> Any:
    """A cell's key or value, with each machine's name in it replaced by its entry in `names`."""
    if isinstance(content, frozenset):
        return frozenset(names.get(name, name) for name in content)
    if isinstance(content, dict):
        return {names.get(key) or renamed(key, names): renamed(value, names) for key, value in content.items()}
    if not isinstance(content, tuple) or not content or content[0] == INPUTS:
        return content
    table, *values = content
    if isinstance(table, str) and (owner := owner_of(content)) in names:
        return (names[owner] + table.removeprefix(owner), *values)
    return tuple(renamed(item, names) for item in content)
