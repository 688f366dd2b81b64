"""The pieces of a compiled expression. Each function here makes one evaluator out of those of its operands."""

from collections.abc import Callable, Iterator, Sequence
from decimal import Decimal
from typing import Any, NamedTuple

from agentltl_guard.expressions.access import READY, elements, field, key_of, read
from agentltl_guard.expressions.environment import Environment, Interval
from agentltl_guard.expressions.fields import WHOLE
from agentltl_guard.expressions.functions import as_list, as_seconds, as_text
from agentltl_guard.expressions.operators import Operator, is_in, truth
from agentltl_guard.expressions.program import Evaluator, Loop
from agentltl_guard.unknown import Unknown
from agentltl_guard.values.judges import Judge, Truth, negated
from agentltl_guard.values.paths import Paths

_NOT_YET = object()

EVENT: dict[str, Evaluator] = {
    "tool": lambda env: env.tool,
    "args": lambda env: read(env, env.args),
    "data": lambda env: read(env, env.args),
    "result": lambda env: read(env, env.result()),
    "context": lambda env: read(env, env.context),
    "now": lambda env: as_seconds(env.now),
}


def constant(value: Any) -> Evaluator:
    return lambda env: value


def variable(slot: object) -> Evaluator:
    return lambda env: env.variables[slot]


def memory(name: str) -> Evaluator:
    return lambda env: read(env, env.memory(name))


def row(table: str, key: Evaluator) -> Evaluator:
    """`table[key]`"""

    def evaluate(env: Environment) -> Any:
        text = key(env)
        if type(text) is not str:
            text = key_of(env, text)
        rows = env.memory(table)
        return None if text is None or rows is None else read(env, rows.get(text))

    return evaluate


def once(evaluate: Evaluator, steps: int) -> Evaluator:
    """A `let`, which is worked out when it is first needed and then kept for the event."""

    def cached(env: Environment) -> Any:
        value = env.variables.get(evaluate, _NOT_YET)
        if value is _NOT_YET:
            env.spend(steps)
            unreadable = env.unreadable
            value = evaluate(env)
            if env.unreadable == unreadable:  # otherwise `known` must be able to meet the unreadable value again
                env.variables[evaluate] = value
        return value

    return cached


def argument(name: str) -> Evaluator:
    """`args.name`, which can be known even where other arguments are not."""
    return lambda env: read(env, env.args.get(name) if isinstance(env.args, dict) else env.args)


def named_field(record: Evaluator, name: str) -> Evaluator:
    def evaluate(env: Environment) -> Any:
        holder = record(env)
        if type(holder) is not dict:
            return field(env, holder, name)
        value = holder.get(name)
        return value if type(value) in READY else read(env, value)

    return evaluate


def applied(function: Callable[..., Any], operands: Sequence[Evaluator]) -> Evaluator:
    if len(operands) == 1:
        [only] = operands
        return lambda env: function(env, only(env))
    if len(operands) == 2:
        left, right = operands
        return lambda env: function(env, left(env), right(env))
    return lambda env: function(env, *[operand(env) for operand in operands])


def as_path(paths: Paths, operand: Evaluator) -> Evaluator:
    """Text in the one spelling of a path. So are the texts in a list."""

    def spelt(env: Environment, value: Any) -> Any:
        if not isinstance(value, str):
            return value
        env.spend(len(value) // 100)
        return paths.spelling(value)

    def evaluate(env: Environment) -> Any:
        value = operand(env)
        if isinstance(value, list):
            return as_list([spelt(env, element) for element in elements(env, value) or ()])
        return spelt(env, value)

    return evaluate


def listed(operands: Sequence[Evaluator]) -> Evaluator:
    return lambda env: as_list([operand(env) for operand in operands])


def mapping(keys: Sequence[Evaluator], values: Sequence[Evaluator]) -> Evaluator:
    return lambda env: as_mapping(env, [[key(env), value(env)] for key, value in zip(keys, values, strict=True)])


def as_mapping(env: Environment, pairs: list[list[Any]] | None) -> dict[str | None, Any] | None:
    entries = {key_of(env, key): Unknown() if value is None else value for key, value in pairs or ()}
    return None if pairs is None or None in entries else entries


def among(judge: Judge, literals: list[Any], operand: Evaluator) -> Evaluator:
    """`judge` is the test that `with` makes against these literals. It takes one step, however many there are."""

    def evaluate(env: Environment) -> Truth:
        value = operand(env)
        if type(value) is not str and (value is None or isinstance(value, (list, dict, Interval))):
            return is_in(env, value, literals)
        return judge(value)

    return evaluate


def text_test(judge: Judge, operand: Evaluator) -> Evaluator:
    def evaluate(env: Environment) -> Truth:
        text = as_text(env, operand(env))
        return None if text is None else judge(text)

    return evaluate


def compared(comparisons: Sequence[Operator], operands: Sequence[Evaluator]) -> Evaluator:
    """`a < b < c`"""

    first, *others = operands
    links = list(zip(comparisons, others, strict=True))

    def evaluate(env: Environment) -> Truth:
        answer: Truth = True
        left = first(env)
        for compare, operand in links:
            right = operand(env)
            verdict = compare(env, left, right)
            if verdict is False:
                return False
            answer = answer and verdict
            left = right
        return answer

    return evaluate


def connective(decisive: bool, operands: Sequence[Evaluator]) -> Evaluator:
    """`or` is decided by an operand that is true, and `and` by one that is false, whatever is unknown beside it."""
    neutral = not decisive

    def evaluate(env: Environment) -> Truth:
        answer: Truth = neutral
        for operand in operands:
            value = operand(env)
            if value is not neutral:
                verdict = truth(value)
                if verdict is decisive:
                    return decisive
                if verdict is None:
                    answer = None
        return answer

    return evaluate


def negation(operand: Evaluator) -> Evaluator:
    return lambda env: negated(truth(operand(env)))


def conditional(test: Evaluator, then: Evaluator, otherwise: Evaluator) -> Evaluator:
    def evaluate(env: Environment) -> Any:
        verdict = truth(test(env))
        if verdict is None:
            return None
        return then(env) if verdict else otherwise(env)

    return evaluate


def known(operand: Evaluator) -> Evaluator:
    def evaluate(env: Environment) -> Truth:
        unreadable = env.unreadable
        if operand(env) is not None:
            return True
        return False if env.unreadable == unreadable else None

    return evaluate


def predicate(function: Callable[..., object]) -> Callable[..., Any]:
    """It gets copies, so that it cannot change what is remembered."""

    def apply(env: Environment, *values: Any) -> Any:
        copies = [WHOLE.keep(value) for value in values]
        if any(copy is None or isinstance(copy, Unknown) for copy in copies):
            return None
        try:
            return read(env, function(*map(_with_floats, copies)))
        except Exception:
            return None

    return apply


def _with_floats(value: Any) -> Any:
    """Ordinary Python expects JSON's own types, and cannot mix a Decimal with a float."""
    if isinstance(value, list):
        return list(map(_with_floats, value))
    if isinstance(value, dict):
        return {name: _with_floats(item) for name, item in value.items()}
    return float(value) if isinstance(value, Decimal) else value


class Clause(NamedTuple):
    """`for <slots> in <source> if <condition>`"""

    slots: Sequence[object]
    unpacks: bool
    source: Evaluator
    condition: Evaluator | None


def loop(clauses: Sequence[Clause], steps: int) -> Loop:
    """`steps` is the cost of one round."""
    slots, unpacks, source, condition = clauses[0]
    inner = loop(clauses[1:], steps) if clauses[1:] else None
    all_slots = [slot for clause in clauses for slot in clause.slots]

    def rounds(env: Environment) -> Iterator[Truth]:
        members = elements(env, source(env))
        if members is None:
            env.variables.update(dict.fromkeys(all_slots))
            yield None
            return
        env.spend(steps * len(members))
        for member in members:
            if unpacks:
                parts = elements(env, member) or []
                env.variables.update(
                    zip(slots, parts if len(parts) == len(slots) else [None] * len(slots), strict=True)
                )
            else:
                env.variables[slots[0]] = member
            belongs = True if condition is None else truth(condition(env))
            if belongs is False:
                continue
            if inner is None:
                yield belongs
            else:
                yield from (belongs and certain for certain in inner(env))

    return rounds


def comprehension(rounds: Loop, element: Evaluator) -> Evaluator:
    def evaluate(env: Environment) -> list[Any] | None:
        values = []
        for certain in rounds(env):
            if not certain:
                return None
            values.append(element(env))
        return as_list(values)

    return evaluate


def quantified(decisive: bool, rounds: Loop, element: Evaluator) -> Evaluator:
    """`any(... for ...)` or `all(... for ...)`, which stops at the element that decides it."""
    neutral = not decisive

    def evaluate(env: Environment) -> Truth:
        answer: Truth = neutral
        for certain in rounds(env):
            value = element(env)
            if value is not neutral:
                verdict = truth(value)
                if verdict is decisive and certain:
                    return decisive
                if verdict is not neutral:
                    answer = None
        return answer

    return evaluate
