"""Reading data: fields, elements and members. None is an unknown value, in and out."""

from collections.abc import Iterable
from decimal import Decimal
from typing import Any

from agentltl_guard.expressions.environment import Environment, Interval, Table, Texts
from agentltl_guard.values.data import MAX_TEXT, canonical, is_unreadable, number, opened, plain

CHARACTERS_PER_STEP = 1000  # that are searched
_CHARACTERS_PARSED_PER_STEP = 50


class ValueSet(dict[str, Any]):
    """What `set(...)` gives: each value under its canonical text."""


READY = frozenset([int, bool, float, Decimal, dict, list, type(None), Interval, ValueSet])  # `read` changes none


def read(env: Environment, value: Any) -> Any:
    """A value from outside, as an expression sees it."""
    if type(value) in READY:
        return value
    if type(value) is str and len(value) <= MAX_TEXT:
        return value
    if isinstance(value, (Table, Texts)):
        return value
    value = plain(value)
    if is_unreadable(value) or (isinstance(value, str) and len(value) > MAX_TEXT):
        env.unreadable += 1
        return None
    return value


def container(env: Environment, value: Any) -> Any:
    """The value with JSON text opened, for an operation that looks inside it."""
    if not isinstance(value, str):
        return value
    env.spend(len(value) // _CHARACTERS_PARSED_PER_STEP)
    return read(env, opened(value))


def key_of(env: Environment, value: Any) -> str | None:
    """The canonical text of a value, which is what makes two values one."""
    if type(value) is str or value is None:
        return value
    if isinstance(value, (list, dict)):
        spend_on(env, value)
    return canonical(sorted(value) if isinstance(value, ValueSet) else value)


def spend_on(env: Environment, value: Any) -> None:
    """Pay for a walk over the whole value before making it. A few lists that share their parts can be immense."""
    pending = [value]
    while pending:
        holder = pending.pop()
        steps = len(holder)
        for member in holder.values() if isinstance(holder, dict) else holder:
            if type(member) is str:
                steps += len(member) // _CHARACTERS_PARSED_PER_STEP
            elif isinstance(inner := plain(member), (list, dict)):
                pending.append(inner)
        env.spend(steps)


def field(env: Environment, record: Any, name: str) -> Any:
    record = container(env, record)
    if not isinstance(record, dict) or isinstance(record, ValueSet):
        return None
    return read(env, record.get(name))


def item(env: Environment, holder: Any, index: Any) -> Any:
    """`holder[index]`"""
    key = index if type(index) is str else key_of(env, index)
    if key is None:
        return None
    if isinstance(holder, Table):
        return read(env, holder.get(key))
    holder = container(env, holder)
    if isinstance(holder, list):
        place = number(index)
        is_inside = place is not None and place == int(place) and -len(holder) <= place < len(holder)
        return read(env, holder[int(place or 0)]) if is_inside else None
    return field(env, by_text(env, holder) if isinstance(holder, dict) and key not in holder else holder, key)


def by_text(env: Environment, mapping: dict[Any, Any]) -> dict[Any, Any]:
    """A mapping whose keys are numbers or enums, with each key as its canonical text."""
    if type(next(iter(mapping), "")) is str:
        return mapping
    env.spend(len(mapping))
    return {canonical(key): value for key, value in mapping.items()}


def elements(env: Environment, value: Any) -> list[Any] | None:
    """What a loop over the value runs through: the elements of a list or a set, or the keys of a mapping."""
    value = container(env, value)
    members: Iterable[Any]
    if isinstance(value, (list, dict)):
        members = value.values() if type(value) is ValueSet else value
    elif isinstance(value, Table):
        members = value.keys()
    else:
        return None
    found = [member if type(member) in READY else read(env, member) for member in members]
    env.spend(len(found))
    return found
