"""Events, and which of them a target matches.

Where a value is unknown, the answer is `doubt`: true where the rule restricts, and false where it permits.
"""

import operator
from fnmatch import fnmatchcase
from typing import NamedTuple

from agentltl_guard.logic import formulas as f
from agentltl_guard.logic.conditions import Var

UNKNOWN = object()  # an object that is not data cannot be judged
ABSENT = "absent"  # the value that a variable takes from an argument that is null or missing
SAID_IT_FAILED = "said it failed"  # the call raised nothing, but its result reports a failure
TESTS = {name: getattr(operator, name) for name in ("eq", "ne", "gt", "ge", "lt", "le")}


class Event(NamedTuple):
    kind: str  # "call", "end" or "state"
    name: str
    data: dict  # the arguments, also at an ending
    call: int = 0
    ok: bool | str | None = True  # None: the outcome was never known
    result: dict | None = None
    time: float = 0


def elements(value):
    return value if isinstance(value, list) else [value]


def values_of(event):
    """The values that a variable could take from this event."""
    given = [*event.data.values(), *(event.result or {}).values()]
    values = {each for value in given for each in elements(value) if each is not UNKNOWN}
    return {ABSENT if value is None else value for value in values}


def alternatives(target):
    return target.operands if isinstance(target, f.Or) else [target]


def passes(condition, value, binding, doubt):
    if value is UNKNOWN:
        return doubt
    if value is None:
        return all(isinstance(test.operand, Var) and binding[test.operand.name] == ABSENT for test in condition.tests)
    for test in condition.tests:
        operand = binding[test.operand.name] if isinstance(test.operand, Var) else test.operand
        if not TESTS[test.operator](value, operand):
            return False
    return True


def meets(conditions, data, binding, doubt, of_a_list=any):
    for condition in conditions:
        if condition.path not in data:
            return False
        if not of_a_list(passes(condition, value, binding, doubt) for value in elements(data[condition.path])):
            return False
    return True


def is_named(pattern, event):
    return any(fnmatchcase(event.name, name) for name in pattern.names)


def began_as(pattern, event, binding, doubt):
    return is_named(pattern, event) and meets(pattern.conditions, event.data, binding, doubt)


def has_outcome(ending, event, doubt):
    if type(ending) is f.Ended:
        return True
    if event.ok is None:
        return doubt
    if event.ok == SAID_IT_FAILED:
        return isinstance(ending, f.Failed) or doubt
    return event.ok == isinstance(ending, f.Succeeded)


def matches(target, event, binding, doubt):
    if isinstance(target, f.Or):
        return any(matches(each, event, binding, doubt) for each in target.operands)
    if isinstance(target, f.Ended):
        return (
            event.kind == "end"
            and has_outcome(target, event, doubt)
            and began_as(target.call, event, binding, doubt)
            and meets(target.conditions, event.result or {}, binding, doubt)
        )
    kind = "state" if isinstance(target, f.State) else "call"
    return event.kind == kind and began_as(target, event, binding, doubt)
