"""Seeded random rules and runs."""

import json
import os
import warnings

from agentltl_guard import (
    And,
    AtMost,
    Before,
    Call,
    Eventually,
    Exclusive,
    Exists,
    Failed,
    Finally,
    First,
    ForAll,
    Globally,
    Historically,
    Implies,
    Never,
    Next,
    Not,
    Once,
    Or,
    Policy,
    PolicyError,
    Previous,
    Release,
    Require,
    Rule,
    Running,
    Since,
    State,
    Succeeded,
    Until,
    Var,
    WeakUntil,
)
from agentltl_guard.integration import Integration
from tests.specification import UNKNOWN, Event
from tests.specification.events import SAID_IT_FAILED

SEEDS = int(os.environ.get("SEEDS", "40"))  # .ci/run asks for more
TOOLS = "abc"
UNARY = [Not, Globally, Eventually, Next, Previous, Once, Historically, First]
BINARY = [And, Or, Implies, Until, WeakUntil, Release, Since]


def random_call(rng, variables=(), compares=False):
    conditions = {}
    for path in "pq":
        if variables and rng.random() < 0.6:
            test = rng.choice(["eq", "eq", "ne", "gt", "le"]) if compares else "eq"
            conditions[path] = {test: Var(rng.choice(variables))}
        elif rng.random() < 0.12:
            conditions[path] = {rng.choice(["eq", "gt", "ne"]): rng.randint(1, 2)}
    return Call(rng.choice(TOOLS), conditions)


def random_atom(rng, variables, compares):
    call, kind = random_call(rng, variables, compares), rng.random()
    if kind < 0.6:
        return call
    if kind < 0.8:
        result = {"r": Var(rng.choice(variables)) if variables else 1} if rng.random() < 0.3 else {}
        return Succeeded(call, result)
    return rng.choice([Failed(call), Running(call), State("s", call.conditions)])


def random_formula(rng, depth, variables=(), *, quantifies=False, compares=False, atom=random_atom):
    if depth == 0 or rng.random() < 0.1:
        return atom(rng, variables, compares)
    options = {"quantifies": quantifies, "compares": compares, "atom": atom}
    if quantifies and len(variables) < 2 and rng.random() < 0.35:
        name = "xyz"[len(variables)]
        return rng.choice([ForAll, Exists])(name, random_formula(rng, depth, (*variables, name), **options))
    operator = rng.choice([*UNARY, *BINARY, *BINARY])
    operands = (random_formula(rng, depth - 1, variables, **options) for _ in range(1 + (operator in BINARY)))
    return operator(*operands)


def random_rule(rng, variables=(), **options):
    """Mostly of the shape `G(trigger -> consequence)`, since a formula picked blindly is seldom interesting."""
    body = random_formula(rng, rng.randint(1, 3), variables, **options)
    if rng.random() < 0.6:
        return Globally(random_formula(rng, 0, variables, **options) >> body)
    return rng.choice([Globally, Eventually, Not, First, lambda formula: formula])(body)


def random_kind(rng, most_variables=2, owes=True):
    variables = ("x", "y")[: rng.randint(0, most_variables)]

    def target(names=variables, ending=0.2):
        tools = rng.sample(TOOLS, rng.choice([1, 1, 2]))
        call = Call(tools, {path: Var(name) for path, name in zip("pq", names, strict=False)})
        return Succeeded(call) if rng.random() < ending else call

    def fewer():
        names = variables[: rng.randint(0, len(variables))]
        return (
            State("s", {p: Var(n) for p, n in zip("pq", names, strict=False)}) if rng.random() < 0.2 else target(names)
        )

    since, within = rng.choice([None, fewer(), fewer()]), rng.choice([None, None, 3])
    measure = rng.choice([{"times": rng.randint(0, 3)}, {"sum": "q", "total": 4}, {"distinct": "q", "times": 1}])
    kinds = [
        lambda: Before(fewer(), target(ending=0), since=since, within=within),
        lambda: Before(fewer(), target(ending=0), since=since),
        lambda: AtMost(target(ending=0.4), since=since, within=within, **measure),
        lambda: AtMost(target(ending=0), rng.randint(1, 2)),
        lambda: Exclusive(target(ending=0), target(variables[:1], ending=0)),
        lambda: rng.choice([Never(target()), Require(Call(rng.choice(TOOLS), p={"le": 2}))]),
    ]
    if owes:
        kinds.append(lambda: Finally(fewer(), since=target(), within=within))
    return rng.choice(kinds)()


def plain_data(rng):
    return {"p": rng.randint(1, 3), "q": rng.randint(1, 2)}


def data_with_unknowns(rng):
    return {path: UNKNOWN if rng.random() < 0.2 else value for path, value in plain_data(rng).items()}


def data_with_absences(rng):
    return {path: None if rng.random() < 0.3 else value for path, value in plain_data(rng).items()}


def data_with_lists(rng):
    return {"p": rng.sample([1, 2, 3], rng.randint(1, 2)), "q": rng.randint(1, 2)}


def random_run(rng, length, data=plain_data, overlap=0.4):
    events, running, time = [], [], 0
    while len(events) < length:
        time += rng.choice([0, 0, 1, 2])
        if running and rng.random() > overlap:
            begun = running.pop(rng.randrange(len(running)))
            ok = rng.choices([True, False, None, SAID_IT_FAILED], weights=[14, 3, 1, 1])[0]
            result = None if ok is None else {"r": data(rng)["p"] or 1}
            if ok == SAID_IT_FAILED:
                result["error"] = 1
            events.append(begun._replace(kind="end", ok=ok, result=result, time=time))
        elif rng.random() < 0.12:
            events.append(Event("state", "s", data(rng), time=time))
        else:
            running.append(Event("call", rng.choice(TOOLS + "z"), data(rng), len(events) + 1, time=time))
            events.append(running[-1])
    return events


def session_with_past(guard, tool, *, bind=None, **arguments):
    """One that has taken in a conversation without times, in which one call has succeeded."""
    request = {"id": "1", "type": "function", "function": {"name": tool, "arguments": json.dumps(arguments)}}
    past = [{"role": "assistant", "tool_calls": [request]}, {"role": "tool", "tool_call_id": "1", "content": "done"}]
    Integration(guard).run("chat").catch_up(lambda: past, bind)
    return guard.session("chat")


def policy_of(*formulas, mode="block", **options):
    """None if a formula is a slip that does not load."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            return Policy([Rule(f"r{index}", formula, mode=mode) for index, formula in enumerate(formulas)], **options)
        except PolicyError:
            return None
