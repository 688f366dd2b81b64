"""Ordinary rules whose cost could grow with the values that a session has met, each beside its easy twin."""

import warnings
from collections.abc import Callable, Iterator
from typing import Any

from agentltl_guard import Guard, Policy, PolicyWarning
from benchmarks.table import Row, best_seconds
from benchmarks.workloads import ToolCall, ours, run

Work = Callable[[int], float]  # from a size to the seconds that one call, or one value of a list, takes


def guard_of(*rules: dict[str, Any], **policy: Any) -> Guard:
    entries = [{"id": f"r{number}", **rule} for number, rule in enumerate(rules)]
    return Guard(Policy.from_dict({"rules": entries, **policy}))


def tied(tool: str, *names: str) -> dict[str, Any]:
    return {"tool": tool, "with": {name: f"${name}" for name in names}}


def seconds_a_call(guard: Guard, past: list[ToolCall], calls: list[ToolCall], result: Any = None) -> float:
    session = guard.session()

    def play(calls: list[ToolCall]) -> None:
        for tool, arguments in calls:
            decision = session.begin(tool, arguments)
            assert decision.allowed, decision.message
            session.end(decision, result)

    play(past)
    [seconds] = best_seconds(lambda: play(calls), rounds=3)
    return seconds / len(calls)


def bound_apart(values: int) -> float:
    rule = {"first": tied("login", "u"), "then": tied("get", "u", "d"), "since": tied("revoke", "d")}
    tools = ("login", "get", "revoke")
    calls = [(tool, {"u": number % values, "d": number % values}) for number in range(300) for tool in tools]
    return seconds_a_call(guard_of({"before": rule}), [], calls)


def since_binds_one(rule: dict[str, Any]) -> Work:
    """Of `mark` and `use`, both variables; of `clear`, only the first."""

    def work(values: int) -> float:
        past = [("mark", {"u": number, "d": number}) for number in range(values)]
        calls = [(tool, {"u": number, "d": number}) for number in range(200) for tool in ("mark", "use", "clear")]
        return seconds_a_call(guard_of(rule), [*past, ("clear", {"u": 0})], calls)

    return work


def wide_turn(size: int) -> float:
    owed = {"finally": {"call": tied("close", "id"), "since": tied("open", "id")}}
    guard = guard_of(owed, {"at_most": {"call": "other", "times": 9, "within": "1h"}})
    calls = [("open", {"id": number}) for number in range(size)]

    def turn() -> None:
        session = guard.session()
        for decision, (_, arguments) in zip(session.begin_turn(calls), calls, strict=True):
            session.end(session.claim(decision, arguments))

    [seconds] = best_seconds(turn)
    return seconds / size


def long_result(size: int) -> float:
    first = {"tool": "search", "result": {"rows.id": "$id"}}
    session = guard_of({"before": {"first": first, "then": tied("buy", "id"), "since": tied("edit", "id")}}).session()
    session.begin("search")
    result = {"rows": [{"id": number} for number in range(size)]}
    [seconds] = best_seconds(lambda: session.end(session.begin("search"), result))
    assert session.begin("buy", {"id": size - 1}).allowed
    return seconds / size


def long_list(size: int) -> float:
    rule = {"ltl": "G(job(id=$j) -> F(ended(job(id=$j)) | cancelled | timed_out))"}
    return seconds_a_call(guard_of(rule), [], [("job", {"id": list(range(size))})]) / size


def remembered_records(size: int) -> float:
    remember = {
        "order": {"from": "get", "key": "args.id"},
        "refunded": {"from": "refund", "key": "args.id", "sum": "args.amount"},
    }
    rule = {"require": {"tool": "refund", "that": "refunded[args.id] + args.amount <= order[args.id].total"}}
    past = [("get", {"id": number}) for number in range(size)]
    calls = [(tool, {"id": number, "amount": 1}) for number in range(100) for tool in ("get", "refund")]
    return seconds_a_call(guard_of(rule, remember=remember), past, calls, {"total": 100})


def remembered_texts(size: int) -> float:
    rule = {"never": {"tool": "send", "that": "args.to in noted"}}
    guard = guard_of(rule, remember={"noted": {"from": "note", "text": "args.text"}})
    past = [("note", {"text": f"Please write to user{number}@example.com about it."}) for number in range(size)]
    return seconds_a_call(guard, past, [past[0], ("send", {"to": "user@example.com"})] * 100)


def independent_halves() -> Row:
    user, file = "(!logout(u=$u) S login(u=$u))", "(!close(f=$f) S open(f=$f))"
    whole = guard_of({"ltl": f"G(access(u=$u, f=$f) -> {user} & {file})"})
    halves = guard_of({"ltl": f"G(access(u=$u) -> {user})"}, {"ltl": f"G(access(f=$f) -> {file})"})
    calls = [(tool, {"u": number, "f": number}) for number in range(300) for tool in ("login", "open", "access")]
    times = best_seconds(lambda: run(ours(whole), calls)(), lambda: run(ours(halves), calls)())
    return Row("a rule with two independent halves", *(t / len(calls) * 1e6 for t in times), "two rules", "µs", 2)


MARK, USE, CLEAR = tied("mark", "u", "d"), tied("use", "u", "d"), tied("clear", "u")
SIZES: list[tuple[str, Work, int, int]] = [
    ("`first` by user and `since` by document, {} values", bound_apart, 300, 10),
    (
        "`before` whose `since` binds one of two variables, {} values",
        since_binds_one({"before": {"first": MARK, "then": USE, "since": CLEAR}}),
        50_000,
        1_000,
    ),
    (
        "the same for `at_most`, {} values",
        since_binds_one({"at_most": {"call": MARK, "times": 9, "since": CLEAR}}),
        50_000,
        1_000,
    ),
    (
        "the same for the `call` of `finally`, {} values",
        since_binds_one({"finally": {"call": CLEAR, "since": MARK}}),
        50_000,
        1_000,
    ),
    ("a call in a turn of {}, beside an unrelated time window", wide_turn, 100, 10),
    ("an id in a result of {}, while another call runs", long_result, 2_000, 100),
    ("an id in a list of {}, each of which is owed an ending", long_list, 1_000, 100),
    ("a refund or a look-up, with {} records remembered", remembered_records, 50_000, 100),
    ("a search or a new text, with {} texts remembered", remembered_texts, 20_000, 100),
]


def rows() -> Iterator[Row]:
    warnings.simplefilter("ignore", PolicyWarning)
    yield independent_halves()
    for label, work, large, small in SIZES:
        yield Row(label.format(f"{large:,}"), work(large) * 1e6, work(small) * 1e6, f"{small:,}", "µs", 2)
