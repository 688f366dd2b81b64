"""Truth, comparisons and arithmetic. An operand that is unknown, or of a type that does not fit, gives None."""

import operator
from collections.abc import Callable
from decimal import ROUND_FLOOR, Context, Decimal
from typing import Any

from agentltl_guard.expressions.access import CHARACTERS_PER_STEP, ValueSet, by_text, container, elements, key_of
from agentltl_guard.expressions.environment import Environment, Interval, Number, Table, Texts
from agentltl_guard.expressions.search import folded
from agentltl_guard.values.data import EXACT, MAX_DIGITS, canonical, number
from agentltl_guard.values.judges import Truth, any_of, negated, one_of

Operator = Callable[[Environment, Any, Any], Any]

_QUOTIENTS = Context(prec=60)  # a third has no end, so division alone rounds
_BOOLEANS = {"true": True, "false": False}
_MAX_BITS = 3 * MAX_DIGITS


def truth(value: Any) -> Truth:
    """Only a boolean, or its spelling, is true or false. A tool may read 1 or "no" either way."""
    if value is True or value is False:
        return value
    return _BOOLEANS.get(value) if isinstance(value, str) else None


def as_number(value: Any) -> Number | None:
    return value if type(value) is int and value.bit_length() < _MAX_BITS else number(value)


def as_interval(value: Any) -> Interval | None:
    if isinstance(value, Interval):
        return value
    exact = as_number(value)
    return None if exact is None else Interval(exact, exact)


def between(low: Number | None, high: Number | None) -> Number | Interval | None:
    if low is None or high is None:
        return None
    return low if low == high else Interval(low, high)


def equal(env: Environment, left: Any, right: Any) -> Truth:
    if left is None or right is None:
        return None
    if type(left) is type(right) and type(left) in (str, int, bool):
        return bool(left == right)
    if isinstance(left, Interval) or isinstance(right, Interval):
        at_most, at_least = less_or_equal(env, left, right), less_or_equal(env, right, left)
        return False if False in (at_most, at_least) else at_most and at_least
    if isinstance(left, list | dict) or isinstance(right, list | dict):
        return _equal_collections(env, container(env, left), container(env, right))
    if isinstance(left, str):
        left, right = right, left
    return None if canonical(left) is None else one_of([left])(right)


def _equal_collections(env: Environment, left: Any, right: Any) -> Truth:
    """A list, a set and a mapping can each be compared only with one of their own kind."""
    kinds = [[isinstance(side, kind) for kind in (list, dict, ValueSet)] for side in (left, right)]
    if kinds[0] != kinds[1]:
        return None
    one, other = key_of(env, left), key_of(env, right)
    return None if one is None or other is None else one == other


def _ordering(compare: Callable[[Any, Any], bool]) -> Operator:
    """`compare` is < or <=."""

    def ordered(env: Environment, left: Any, right: Any) -> Truth:
        one, other = as_number(left), as_number(right)
        if one is not None and other is not None:
            return compare(one, other)
        if isinstance(left, str) and isinstance(right, str) and one is None and other is None:
            return compare(left, right)
        if isinstance(left, ValueSet) and isinstance(right, ValueSet):
            env.spend(len(left))
            return compare(left.keys(), right.keys())
        lower, upper = as_interval(left), as_interval(right)
        if lower is None or upper is None:
            return None
        if compare(lower.high, upper.low):
            return True
        return None if compare(lower.low, upper.high) else False

    return ordered


less = _ordering(operator.lt)
less_or_equal = _ordering(operator.le)


def is_in(env: Environment, member: Any, holder: Any) -> Truth:
    if member is None:
        return None
    if isinstance(holder, list):
        return any_of(equal(env, member, each) for each in elements(env, holder) or ())
    key = key_of(env, member)
    if key is None:
        return None
    if isinstance(holder, Table):
        return holder.has(key)
    if isinstance(holder, dict):
        return key in by_text(env, holder)
    if isinstance(member, list | dict):
        return None
    if isinstance(holder, Texts):
        env.spend(len(key) // 10)
        return holder.contains(folded(key))
    if isinstance(holder, str):
        env.spend(len(holder) // CHARACTERS_PER_STEP)
        listed = container(env, holder) if holder.startswith("[") else None
        if isinstance(listed, list) and is_in(env, member, listed) != (key in holder):
            return None  # the tool may take JSON text as a list, or as text
        return key in holder
    return None


def _floor_divide(left: Number, right: Number) -> Decimal:
    return EXACT.divide(left, right).to_integral_value(ROUND_FLOOR)


def _remainder(left: Number, right: Number) -> Decimal:
    return EXACT.subtract(left, EXACT.multiply(_floor_divide(left, right), right))


def _arithmetic(
    on_numbers: Callable[[Number, Number], Decimal],
    *,
    on_integers: Callable[[int, int], int] | None = None,
    on_others: Operator | None = None,
    divides: bool = False,
    is_monotonic: bool = True,
) -> Operator:
    """An operation that `is_monotonic` in each operand takes its extremes at the ends of two intervals."""

    def exactly(left: Number, right: Number) -> Number | None:
        try:
            return number(on_numbers(left, right))
        except ArithmeticError:
            return None

    def apply(env: Environment, left: Any, right: Any) -> Any:
        if on_integers and type(left) is int and type(right) is int:
            return as_number(on_integers(left, right))
        one, other = as_number(left), as_number(right)
        if one is not None and other is not None:
            return exactly(one, other)
        first, second = as_interval(left), as_interval(right)
        if first is None or second is None:
            return on_others(env, left, right) if on_others else None
        if not is_monotonic or (divides and second.low <= 0 <= second.high):
            return None
        ends = [exactly(one, other) for one in (first.low, first.high) for other in (second.low, second.high)]
        known = [end for end in ends if end is not None]
        return between(min(known), max(known)) if known == ends else None

    return apply


def _joined(env: Environment, left: Any, right: Any) -> Any:
    if not any(isinstance(left, kind) and isinstance(right, kind) for kind in (str, list)):
        return None
    env.spend((len(left) + len(right)) // (10 if isinstance(left, str) else 1))
    return left + right


def _on_sets(combine: Callable[[Any, Any], set[str]]) -> Operator:
    def apply(env: Environment, left: Any, right: Any) -> ValueSet | None:
        if not (isinstance(left, ValueSet) and isinstance(right, ValueSet)):
            return None
        env.spend(len(left) + len(right))
        kept = combine(left.keys(), right.keys())
        return ValueSet({key: value for key, value in {**left, **right}.items() if key in kept})

    return apply


add = _arithmetic(EXACT.add, on_integers=operator.add, on_others=_joined)
subtract = _arithmetic(EXACT.subtract, on_integers=operator.sub, on_others=_on_sets(operator.sub))

# By the name of the operator's class in `ast`.
ARITHMETIC: dict[str, Operator] = {
    "Add": add,
    "Sub": subtract,
    "Mult": _arithmetic(EXACT.multiply, on_integers=operator.mul),
    "Div": _arithmetic(_QUOTIENTS.divide, divides=True),
    "FloorDiv": _arithmetic(_floor_divide, divides=True),
    "Mod": _arithmetic(_remainder, is_monotonic=False),
    "Pow": _arithmetic(_QUOTIENTS.power, is_monotonic=False),
    "BitAnd": _on_sets(operator.and_),
    "BitOr": _on_sets(operator.or_),
}
COMPARISONS: dict[str, Operator] = {
    "Eq": equal,
    "NotEq": lambda env, left, right: negated(equal(env, left, right)),
    "Lt": less,
    "LtE": less_or_equal,
    "Gt": lambda env, left, right: less(env, right, left),
    "GtE": lambda env, left, right: less_or_equal(env, right, left),
    "In": is_in,
    "NotIn": lambda env, member, holder: negated(is_in(env, member, holder)),
}
