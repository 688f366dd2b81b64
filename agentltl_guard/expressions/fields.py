"""Which parts of a value are read, so that no more than those has to be kept."""

from collections.abc import Iterable, Iterator, Mapping
from decimal import Decimal
from functools import reduce
from operator import or_
from typing import Any

from agentltl_guard.errors import LimitError
from agentltl_guard.unknown import Unknown
from agentltl_guard.values.data import (
    MAX_DIGITS,
    MAX_NESTING,
    MAX_VALUES,
    canonical,
    has_unknown_length,
    is_unreadable,
    opened,
    plain,
)

MAX_KEPT_TEXT = 1_000_000  # characters in one text of a kept value

_TOO_LARGE = 10**MAX_DIGITS
_KEPT_AS_IT_IS = frozenset([bool, Decimal, type(None)])


class Fields:
    """The parts of a value that are read. `Fields()` reads only whether the value is there, and is falsy."""

    __slots__ = ("_under_any", "each", "named", "whole")

    def __init__(
        self, *, whole: bool = False, named: Mapping[str, "Fields"] | None = None, each: "Fields | None" = None
    ) -> None:
        """`each` is what is read of every element of a list, or every value of a mapping."""
        self.whole = whole
        self.named = named or {}
        self.each = each
        self._under_any: Fields | None = None

    @staticmethod
    def union(several: Iterable["Fields"]) -> "Fields":
        return reduce(or_, several, PRESENCE)

    def __bool__(self) -> bool:
        return self.whole or bool(self.named) or self.each is not None

    def __or__(self, other: "Fields") -> "Fields":
        if not self or not other or self is other:
            return self or other
        named = {**self.named}
        for name, fields in other.named.items():
            named[name] = named[name] | fields if name in named else fields
        each = self.each if other.each is None else other.each | (self.each or PRESENCE)
        return Fields(whole=self.whole or other.whole, named=named, each=each)

    def under(self, name: str) -> "Fields":
        """What is read of the field with this name."""
        return self.named.get(name, PRESENCE) | (self.each or PRESENCE) | (WHOLE if self.whole else PRESENCE)

    def under_any(self) -> "Fields":
        """What is read of any field or element."""
        if self._under_any is None:
            self._under_any = Fields.union([self.under(""), *self.named.values()])
        return self._under_any

    def paths(self) -> Iterator[tuple[str, ...]]:
        """The longest paths that are read, with "*" for any element."""
        children = [*self.named.items(), *([] if self.each is None else [("*", self.each)])]
        for name, child in children:
            yield from ((name, *rest) for rest in list(child.paths()) or [()])

    def keep(self, value: Any) -> Any:
        """A copy of just these parts, in types that a store can hold. A value past a limit is kept as Unknown."""
        if self.whole and type(value) is str and len(value) <= MAX_KEPT_TEXT:
            return value
        try:
            return _Copier().copy(self, value, 0)
        except LimitError:
            return Unknown("a value that is too large")


PRESENCE = Fields()
WHOLE = Fields(whole=True)

Reads = dict[str, Fields]  # by the name of the event's part or of the memory


def merged(several: Iterable[Reads]) -> Reads:
    union: Reads = {}
    for reads in several:
        for name, fields in reads.items():
            union[name] = union.get(name, PRESENCE) | fields
    return union


class _Copier:
    __slots__ = ("values_left",)

    def __init__(self) -> None:
        self.values_left = MAX_VALUES

    def copy(self, fields: Fields, value: Any, depth: int) -> Any:
        kind = type(value)
        if fields.whole and (kind in _KEPT_AS_IT_IS or (kind is str and len(value) <= MAX_KEPT_TEXT)):
            return value
        if fields.whole and kind is int:
            return _scalar(value)
        if kind is not dict and kind is not list:
            only_named = fields.named and fields.each is None and not fields.whole
            value = opened(value) if only_named else plain(value)
            if is_unreadable(value) and not (only_named and isinstance(value, dict)):
                return Unknown()
            if not isinstance(value, dict | list):
                return _scalar(value) if fields or value is None else True
        self.values_left -= len(value)
        if self.values_left < 0 or depth > MAX_NESTING:
            raise LimitError("a value is too large to keep")
        if isinstance(value, list):
            return self._list(fields, value, depth + 1) if fields else []
        return self._mapping(fields, value, depth + 1)

    def _list(self, fields: Fields, items: list[Any], depth: int) -> list[Any] | Unknown:
        inner = fields.under_any()
        kept = [self.copy(inner, item, depth) for item in items]
        return Unknown() if Unknown in map(type, kept) and has_unknown_length(items) else kept

    def _mapping(self, fields: Fields, mapping: dict[Any, Any], depth: int) -> dict[str, Any]:
        kept = {}
        keeps_all = fields.whole or fields.each is not None
        if keeps_all:
            for key, value in mapping.items():
                name = str(canonical(key))
                kept[name] = self.copy(fields.under(name), value, depth)
        # A property or an alias is not among a record's keys, so each name is also asked for.
        for name, inner in fields.named.items():
            value = mapping.get(name)
            if inner.whole and type(value) is str and len(value) <= MAX_KEPT_TEXT:
                kept[name] = value
            elif value is not None and name not in kept:
                kept[name] = self.copy(fields.under(name) if keeps_all else inner, value, depth)
        return kept


def _scalar(value: Any) -> Any:
    if isinstance(value, str):
        return str.__str__(value) if len(value) <= MAX_KEPT_TEXT else Unknown("a text that is too long")
    if type(value) in _KEPT_AS_IT_IS:
        return value
    if type(value) is int:
        return value if -_TOO_LARGE < value < _TOO_LARGE else Unknown("a number that is too long")
    text = canonical(value)
    return Unknown() if text is None else Decimal(text)
