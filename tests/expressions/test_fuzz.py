"""Random expressions on random data. SEEDS=50000 makes the runs longer."""

import os
import random
from decimal import Decimal

from agentltl_guard import PolicyError
from agentltl_guard.expressions import Fields, Interval, explain
from agentltl_guard.expressions.reads import fields_read
from agentltl_guard.expressions.templates import shown
from agentltl_guard.unknown import Unknown
from tests.expressions.evaluating import environment, program_of

SEEDS = range(max(1000, int(os.environ.get("SEEDS", "0"))))

# N is a number, B a boolean, and X anything.
TYPED = {
    "N": ["(N + N)", "(N - N)", "(N * N)", "(N // 3)", "(N % 4)", "-N", "abs(N)", "min(N, N)", "max(N, N)",
          "(N if B else N)", "sum(v * N for v in args['l'] if v > N)"],
    "B": ["(N < N)", "(N <= N < N)", "(N == N)", "(N != N)", "(N >= N)", "(B and B)", "(B or B)", "(not B)",
          "(N in args['l'])", "(N not in [1, 2])", "any(v > N for v in args['l'])", "all(v != N for v in args['l'])"],
}  # fmt: skip
TYPED_LEAVES = {"N": ["args['a']", "args['b']", "spent", "2", "len(args['l'])"], "B": ["args['f']", "True"]}
UNTYPED = {
    "X": ["X.a", "X.b", "X[X]", "X[0]", "order[X]", "[X, X]", "{X}", "{X: X}", "(X + X)", "(X - X)", "(X / X)",
          "(X ** X)", "(X % X)", "(X == X)", "(X < X)", "(X in X)", "(X in order)", "(X == 'a')", "(X in [1, 'a'])",
          "(X and X)", "(not X)", "(X if X else X)", "len(X)", "sum(X)", "min(X)", "abs(X)", "round(X, X)", "set(X)",
          "any(X)", "known(X)", "time(X)", "duration(X)", "zip(X, X)", "X.keys()", "X.values()", "X.items()",
          "X.lower()", "X.startswith(X)", "glob(X, 'a*')", "[v.a for v in X]", "[v for v in X if v.b]",
          "all(v.a == X for v in X)", "[w.a for v, w in X.items()]", "[v.b for v, w in zip(X, X)]",
          "[w for v, w in X]", "{v: X for v in X}", "[w for v in X for w in v]"],
}  # fmt: skip
UNTYPED_LEAVES = {"X": ["args.a", "args.b", "args.a", "args", "order.values()", "spent", "1", "'a'"]}
SCALARS = [
    0,
    1,
    -2.5,
    Decimal("1e399"),
    10**500,
    float("inf"),
    True,
    None,
    "a",
    "1",
    "",
    '{"a": 1}',
    "[1]",
    "{",
    "2024-01-01",
]


def generated(rng, kind, forms, leaves, depth):
    form = rng.choice(forms[kind] if depth and rng.random() < 0.85 else leaves[kind])
    return "".join(generated(rng, part, forms, leaves, depth - 1) if part in forms else part for part in form)


def data(rng, depth=3):
    shape = rng.random() if depth else 1
    if shape < 0.45:
        return {name: data(rng, depth - 1) for name in rng.sample(["a", "b", "1"], rng.randint(1, 3))}
    if shape < 0.7:
        return [data(rng, depth - 1) for _ in range(rng.randint(0, 2))]
    return rng.choice([*SCALARS, Unknown()])


def typed_case(seed):
    rng = random.Random(seed)
    args = {"a": rng.randint(-5, 5), "b": rng.randint(0, 3), "f": rng.random() < 0.5, "l": rng.sample(range(6), 3)}
    return generated(rng, "B", TYPED, TYPED_LEAVES, 4), args


def test_on_known_values_an_expression_means_what_python_does():
    for seed in SEEDS:
        text, args = typed_case(seed)
        assert program_of(text).holds(environment(args, spent=2)) is eval(text, {"args": args, "spent": 2}), text


def test_a_verdict_on_partly_unknown_values_holds_for_all_that_they_could_be():
    decided = 0
    for seed in SEEDS:
        text, args = typed_case(seed)
        verdict = program_of(text).holds(environment({**args, "b": None}, spent=Interval(1, 3)))
        if verdict is not None:
            decided += 1
            worlds = [{"args": {**args, "b": b}, "spent": spent} for b in (-9, 0, 2) for spent in (1, 2, 3)]
            assert all(eval(text, world) is verdict for world in worlds), text
    assert decided > len(SEEDS) / 4


def test_nothing_raises_and_the_kept_fields_give_no_other_value():
    compiled = known = 0
    for seed in SEEDS:
        rng = random.Random(seed)
        text = generated(rng, "X", UNTYPED, UNTYPED_LEAVES, rng.randint(1, 3))
        try:
            program = program_of(text)
        except PolicyError:
            continue
        compiled += 1
        reads = fields_read(program)
        for _ in range(4):
            args, orders = {"a": data(rng), "b": data(rng)}, {"a": data(rng), "1": data(rng)}
            env = environment(args, orders, Interval(0, 2))
            value = program.evaluate(env)
            explain(program, env)
            of_record = reads.get("order", Fields()).under_any()
            kept_orders = {key: of_record.keep(record) for key, record in orders.items()}
            from_kept = program.evaluate(
                environment(reads.get("args", Fields()).keep(args), kept_orders, Interval(0, 2))
            )
            # A number that cannot be stored, such as infinity, is kept as unknown.
            is_storable = not any(mark in repr((args, orders)) for mark in ("inf", "0" * 400))
            assert shown(from_kept) == shown(value) or not is_storable, (seed, text, args, orders)
            known += value is not None
    assert compiled > len(SEEDS) / 2 and known > len(SEEDS) / 2


def test_mangled_text_gives_a_program_or_a_policy_error():
    pieces = [
        *"()[]{}.,:*@'\"\\\n\0é ",
        "lambda ",
        "await ",
        "yield ",
        " for ",
        " async for v in ",
        "**",
        "...",
        "1j",
        "b''",
    ]
    for seed in SEEDS:
        rng = random.Random(seed)
        text = generated(rng, "X", UNTYPED, UNTYPED_LEAVES, 2)
        at = rng.randrange(len(text))
        try:
            program = program_of(text[:at] + rng.choice(pieces) + text[at + rng.randint(0, 3) :])
        except PolicyError as error:
            assert str(error)
        else:
            program.evaluate(environment({"a": data(rng)}))
            fields_read(program)
