"""All that a monitor knows is a flat map of immutable cells, so that undoing, storing and copying are generic."""

from collections.abc import Iterator
from typing import Any

# A table's name, then one entry for each variable of the rule: its text, or None for any value.
Key = tuple[Any, ...]
Facts = dict[Key, int]  # which atoms of one rule hold, for which values
EventFacts = dict[str, Facts]  # by machine name
# Kind, call number, time, facts. Only an event with a positive number is a step for rules that it does not concern.
Event = tuple[int, int, float, EventFacts]

SWEEP_AT: Key = ("sweep",)
_LEAST_SWEEP = 256


class Cells:
    """Writes are logged in `undo` until the caller keeps or reverts them."""

    __slots__ = ("data", "undo")

    def __init__(self, data: dict[Key, Any]) -> None:
        self.data = data
        self.undo: list[tuple[Key, Any]] = []

    def put(self, key: Key, value: Any) -> None:
        """None deletes the cell."""
        data = self.data
        old = data.get(key)
        self.undo.append((key, old))
        if value is not None:
            data[key] = value
        elif old is not None:
            del data[key]

    def revert(self, mark: int = 0) -> None:
        writes = self.undo[mark:]
        for key, old in reversed(writes):
            self.put(key, old)
        del self.undo[mark:]

    def scan(self, table: str) -> Iterator[tuple[Key, Any]]:
        """Newest first. It can cost as much as all cells together, so it is for rare events.
        Do not write while it runs."""
        return (cell for cell in reversed(self.data.items()) if cell[0][0] == table)

    def litter(self) -> None:
        """Some cells may be dead. They are swept once the map has doubled, which keeps the cost per call flat."""
        if self.data.get(SWEEP_AT) is None:
            self.put(SWEEP_AT, 2 * len(self.data) + _LEAST_SWEEP)


def with_fact(facts: Facts, key: Key, bits: int) -> Facts:
    return {**facts, key: facts.get(key, 0) | bits}


def relayed(mask: int, source: int, bit: int) -> int:
    """The atom `bit`, as certain as the most certain of the atoms in `source`."""
    return 3 * bit if mask & source else 2 * bit if mask & (source << 1) else 0


def covers(general: Key, special: Key) -> bool:
    return all(value is None or value == other for value, other in zip(general[1:], special[1:], strict=False))


def united(one: Key, other: Key) -> Key | None:
    """The values that both keys stand for, if there are any."""
    if any(a != b and a is not None and b is not None for a, b in zip(one, other, strict=True)):
        return None
    return tuple(b if a is None else a for a, b in zip(one, other, strict=True))


def shape_of(key: Key) -> tuple[bool, ...]:
    return tuple(value is not None for value in key)


def projected(key: Key, shape: tuple[bool, ...]) -> Key:
    return tuple(value if kept else None for value, kept in zip(key, shape, strict=False))


def mask_for(facts: Facts, key: Key) -> int:
    mask = 0
    for general, bits in facts.items():
        mask |= bits if covers(general, key) else 0
    return mask
