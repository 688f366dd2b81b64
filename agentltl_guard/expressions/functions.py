"""The functions and methods that an expression can call. Each takes the environment first, to count its steps."""

from collections.abc import Callable
from decimal import Decimal
from functools import lru_cache, partial
from typing import Any, NamedTuple

from agentltl_guard.expressions.access import CHARACTERS_PER_STEP, ValueSet, container, elements, item, key_of
from agentltl_guard.expressions.environment import Environment, Number, Table
from agentltl_guard.expressions.operators import add, as_interval, as_number, between, truth
from agentltl_guard.unknown import Unknown
from agentltl_guard.values.data import EXACT
from agentltl_guard.values.judges import Truth, all_of, any_of
from agentltl_guard.values.times import duration_seconds, timestamp


class Function(NamedTuple):
    apply: Callable[..., Any]
    usage: str
    least: int = 1  # arguments
    most: int = 1


def as_list(values: list[Any]) -> list[Any]:
    """In a list None would be null, which equals another null. A value that is unknown equals nothing."""
    return [Unknown() if value is None else value for value in values]


def _len(env: Environment, value: Any) -> Any:
    if isinstance(value, Table):
        value = elements(env, value)
    elif isinstance(value, str) and value.startswith("[") and isinstance(listed := container(env, value), list):
        return between(len(listed), len(value))  # the tool may take JSON text as a list, or as text
    return len(value) if isinstance(value, str | list | dict) else None


def _sum(env: Environment, values: Any) -> Any:
    terms = elements(env, values)
    if terms is None:
        return None
    total: Any = 0
    for term in terms:
        total = add(env, total, int(term) if isinstance(term, bool) else term)
    return total


def _extreme(pick: Callable[[list[Any]], Any], env: Environment, *given: Any) -> Any:
    values = elements(env, given[0]) if len(given) == 1 else list(given)
    if not values:
        return None
    if all(type(value) is int for value in values):
        return as_number(pick(values))
    intervals = [interval for interval in map(as_interval, values) if interval is not None]
    if len(intervals) == len(values):
        return between(pick([each.low for each in intervals]), pick([each.high for each in intervals]))
    return pick(values) if not intervals and all(isinstance(value, str) for value in values) else None


def _abs(env: Environment, value: Any) -> Any:
    span = as_interval(value)
    if span is None:
        return None
    ends = [EXACT.abs(span.low), EXACT.abs(span.high)]
    return between(0 if span.low < 0 < span.high else min(ends), max(ends))


def _round(env: Environment, value: Any, digits: Any = 0) -> Any:
    span, places = as_interval(value), as_number(digits)
    if span is None or places is None or places != int(places) or not -100 <= places <= 100:
        return None
    unit = Decimal(f"1e{-int(places)}")
    return between(EXACT.quantize(span.low, unit), EXACT.quantize(span.high, unit))


def _over_truths(combine: Callable[[Any], Truth], env: Environment, values: Any) -> Truth:
    members = elements(env, values)
    return None if members is None else combine(map(truth, members))


def _zip(env: Environment, *lists: Any) -> list[Any] | None:
    columns = [column for each in lists if (column := elements(env, each)) is not None]
    if len(columns) < len(lists):
        return None
    return [as_list(list(row)) for row in zip(*columns, strict=False)]


def as_set(env: Environment, values: Any) -> ValueSet | None:
    members = elements(env, values)
    if members is None:
        return None
    found = ValueSet()
    for member in members:
        key = key_of(env, member)
        if key is None:
            return None
        found[key] = member
    return found


def as_seconds(seconds: float | None) -> Number | None:
    """Whole seconds are an int, with which arithmetic is quickest."""
    return as_number(int(seconds) if seconds is not None and seconds == int(seconds) else seconds)


def _time(env: Environment, text: Any) -> Number | None:
    return _seconds_of(text) if isinstance(text, str) and len(text) < 100 else None


@lru_cache(maxsize=1024)
def _seconds_of(time: str) -> Number | None:
    return as_seconds(timestamp(time))


def _duration(env: Environment, text: Any) -> Number | None:
    return None if isinstance(text, str) and len(text) > 100 else as_seconds(duration_seconds(text))


def as_text(env: Environment, value: Any) -> str | None:
    """A number or a boolean counts as its spelling. A list or a mapping is no text."""
    text = value if isinstance(value, str) else None
    if text is None and not isinstance(value, list | dict):
        text = key_of(env, value)
    if text is not None and len(text) > CHARACTERS_PER_STEP:
        env.spend(len(text) // 100)
    return text


def _has_affix(test: Callable[[str, str], bool], env: Environment, value: Any, affixes: Any) -> Truth:
    text = value if type(value) is str else as_text(env, value)
    if text is None:
        return None
    if type(affixes) is str:
        return test(text, affixes)
    choices = elements(env, affixes) if type(affixes) is list else [affixes]
    texts = (as_text(env, choice) for choice in choices or ())
    return any_of(None if affix is None else test(text, affix) for affix in texts)


def _lower(env: Environment, value: Any) -> str | None:
    text = as_text(env, value)
    return None if text is None else text.lower()


def _keys(env: Environment, mapping: Any) -> list[Any] | None:
    mapping = container(env, mapping)
    return elements(env, mapping) if isinstance(mapping, dict | Table) else None


def _values(env: Environment, mapping: Any) -> list[Any] | None:
    mapping = container(env, mapping)
    if isinstance(mapping, dict):
        env.spend(len(mapping))
        return list(mapping.values())
    keys = _keys(env, mapping)
    return None if keys is None else [item(env, mapping, key) for key in keys]


def _items(env: Environment, mapping: Any) -> list[Any] | None:
    return _zip(env, _keys(env, mapping), _values(env, mapping))


FUNCTIONS = {
    "len": Function(_len, "len(args.items)"),
    "sum": Function(_sum, "sum(p.amount for p in args.payments)"),
    "min": Function(partial(_extreme, min), "min(a, b) or min(values)", most=100),
    "max": Function(partial(_extreme, max), "max(a, b) or max(values)", most=100),
    "abs": Function(_abs, "abs(args.amount)"),
    "round": Function(_round, "round(args.amount, 2)", most=2),
    "any": Function(partial(_over_truths, any_of), "any(x > 1 for x in values)"),
    "all": Function(partial(_over_truths, all_of), "all(x > 1 for x in values)"),
    "zip": Function(_zip, "zip(args.old, args.new)", most=100),
    "set": Function(as_set, "set(args.items)"),
    "time": Function(_time, 'time("2024-05-15T15:00:00")'),
    "duration": Function(_duration, 'duration("24h")'),
}
# The first argument of a method is the value before the dot.
METHODS = {
    "startswith": Function(partial(_has_affix, str.startswith), 'text.startswith("card")', 2, 2),
    "endswith": Function(partial(_has_affix, str.endswith), 'text.endswith(".org")', 2, 2),
    "lower": Function(_lower, "text.lower()"),
    "keys": Function(_keys, "mapping.keys()"),
    "values": Function(_values, "mapping.values()"),
    "items": Function(_items, "mapping.items()"),
}
