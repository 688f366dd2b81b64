"""The cost of one allowed call, beside the peers and through each interface."""

import asyncio
import warnings
from collections.abc import Callable, Iterator
from typing import Any

from agentltl_guard import Guard, Policy, PolicyWarning, Refused, verify_trace
from agentltl_guard.traces.events import Began, Ended, Observed
from agentltl_guard.traces.readers import read_runs
from benchmarks import workloads
from benchmarks.table import SHARED, Row, best_seconds
from benchmarks.workloads import PLAIN, VALUED, Driver, ToolCall, Workload, ours, plain_rules, run, valued_calls

CALLS = 9_000


def micros(calls: list[ToolCall], violation: ToolCall, *drivers: Callable[[], Driver], rounds: int = 15) -> list[float]:
    """Each round gets fresh sessions. Each driver must then refuse the violating call."""
    made = [[driver() for _ in range(rounds)] for driver in drivers]
    works = [lambda fresh=fresh: run(next(fresh), calls)() for fresh in map(iter, made)]
    seconds = best_seconds(*works, rounds=rounds)
    assert not any(each[0](*violation) for each in made)
    return [each / len(calls) * 1e6 for each in seconds]


def against_peers() -> Iterator[Row]:
    plain, valued = Guard(PLAIN.rules), Guard(VALUED.rules)
    times = micros(PLAIN.calls(CALLS), PLAIN.violation, lambda: ours(plain), workloads.acel_core)
    yield Row("`begin` + `end`, 10 rules without variables", *times, "acel-core", "µs", 0.5)
    for values, label in ((CALLS, "new values throughout"), (100, "100 values in rotation")):
        times = micros(valued_calls(CALLS, values), VALUED.violation, lambda: ours(valued), workloads.reelay)
        yield Row(f"`begin` + `end`, 2 first-order rules, {label}", *times, "reelay", "µs", 0.5)
    calls = valued_calls(1_040, 1_000)
    drivers = ours(valued), workloads.agentltl(calls[:1_000])
    run(drivers[0], calls[:1_000])()
    times = best_seconds(*(run(driver, calls[1_000:]) for driver in drivers), rounds=2)
    assert not any(driver(*VALUED.violation) for driver in drivers)
    yield Row("the same, after 1,000 calls", *(each / 40 * 1e6 for each in times), "agentltl", "µs", 0.01)


def through_interfaces(workload: Workload, label: str) -> Iterator[Row]:
    guard, calls = Guard(workload.rules), workload.calls(CALLS)

    def tool(id: int = 0, path: str = "", chart: str = "", version: str = "", env: str = "") -> str:
        return "ok"

    async def async_tool(id: int = 0, path: str = "", chart: str = "", version: str = "", env: str = "") -> str:
        return "ok"

    async def async_execute(name: str, arguments: dict[str, Any]) -> str:
        return "ok"

    def decorated(function: Any) -> Callable[..., Any]:
        tools = {name: own.tool(function, name=name) for name, _ in [*calls[:20], workload.violation]}
        return lambda name, arguments: tools[name](**arguments)

    def in_session(guard: Guard, execute: Any, is_async: bool, calls: list[ToolCall]) -> None:
        async def awaited() -> None:
            for name, arguments in calls:
                await execute(name, arguments)

        with guard.session():
            if is_async:
                asyncio.run(awaited())
            for name, arguments in () if is_async else calls:
                execute(name, arguments)

    own = Guard(workload.rules)
    interfaces = {
        "`@guard.tool`": (own, decorated(tool), False),
        "`@guard.tool`, async": (own, decorated(async_tool), True),
        "`guard.wrap`": (guard, guard.wrap(lambda name, arguments: "ok"), False),
        "`guard.wrap`, async": (guard, guard.wrap(async_execute), True),
    }
    works = [lambda each=each: in_session(*each, calls) for each in interfaces.values()]
    bare, *times = best_seconds(lambda: run(ours(guard), calls)(), *works, rounds=15)
    for (name, interface), seconds in zip(interfaces.items(), times, strict=True):
        try:
            in_session(*interface, [workload.violation])
        except Refused:
            yield Row(f"{name}, {label}", seconds / CALLS * 1e6, bare / CALLS * 1e6, "`begin` + `end`", "µs", 2)
        else:
            raise AssertionError(f"{name} let a violation through")


def by_number_of_rules() -> Iterator[Row]:
    others = [rule for copy in range(99) for rule in plain_rules(f"_{copy}")]
    ten, calls = Guard(PLAIN.rules), PLAIN.calls(CALLS)
    for rules, target in ((PLAIN.rules[4:5], None), (PLAIN.rules + others[:90], 1.5), (PLAIN.rules + others, 1.5)):
        guard = Guard(rules)
        times = micros(calls, PLAIN.violation, lambda guard=guard: ours(guard), lambda: ours(ten))
        work = f"{len(rules):,} rules of which 10 concern the calls" if target else "1 rule"
        yield Row(work, *times, "10 rules", "µs", target)


def other_shapes() -> Iterator[Row]:
    guard, short = Guard(PLAIN.rules), PLAIN.calls(5)

    def sessions(driver: Callable[[], Driver]) -> Callable[[], object]:
        return lambda: [run(driver(), short)() for _ in range(1_000)]

    times = best_seconds(sessions(lambda: ours(guard)), sessions(workloads.acel_core))
    yield Row("a new session and 5 calls", *(each * 1e3 for each in times), "acel-core", "µs", 0.5)

    session, large = Guard(VALUED.rules).session(), {str(number): "x" * 1_000 for number in range(1_000)}

    def reads(arguments: dict[str, Any], result: str) -> Callable[[], object]:
        return lambda: [session.end(session.begin("read", arguments), result) for _ in range(2_000)]

    times = best_seconds(reads({"path": "a", **large}, str(large)), reads({"path": "a"}, "ok"))
    assert not session.begin(*VALUED.violation).allowed
    yield Row("1 MB of arguments and 1 MB of result", *(each / 2e-3 for each in times), "a few bytes", "µs", 1.3)


def on_real_runs(domain: str) -> Iterator[Row]:
    policy = Policy.from_file(SHARED / f"cases/{domain}.yaml")
    runs: list[Any] = list(read_runs((SHARED / "traces/tau-bench").glob(f"*{domain}.json*")))
    guard, count = Guard(policy), sum(isinstance(event, Began) for each in runs for event in each.events)
    refusals = []

    def live() -> None:
        for each in runs:
            session, decisions = guard.session(), {}
            for event in each.events:
                if isinstance(event, Began):
                    decision = decisions[event.index] = session.begin(event.tool, event.arguments)
                    refusals.extend([] if decision.allowed else [decision.message])
                elif isinstance(event, Observed):
                    session.observe(event.name, event.data)
                elif isinstance(event, Ended) and decisions[event.index].allowed:
                    session.end(decisions[event.index], event.result, event.error)

    times = best_seconds(live, lambda: [verify_trace(each, policy) for each in runs])
    assert refusals
    yield Row(f"tau-bench {domain} live, a call with its result", *(t / count * 1e6 for t in times), "scoring it", "µs")


def rows() -> Iterator[Row]:
    warnings.simplefilter("ignore", PolicyWarning)
    yield from against_peers()
    yield from through_interfaces(PLAIN, "10 rules")
    yield from through_interfaces(VALUED, "2 first-order rules")
    yield from by_number_of_rules()
    yield from other_shapes()
    for domain in ("retail", "airline") if SHARED.is_dir() else ():
        yield from on_real_runs(domain)
