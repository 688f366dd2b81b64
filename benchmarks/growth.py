"""Time and memory as a session grows."""

import gc
import tracemalloc
from collections.abc import Callable, Iterator

from agentltl_guard import Before, Call, Finally, Guard, Rule, Var
from benchmarks.table import Row, best_seconds
from benchmarks.workloads import PLAIN, VALUED, Driver, ToolCall, ours, run, valued_calls


def with_refusals(driver: Driver, calls: list[ToolCall], violation: ToolCall) -> Callable[[], None]:
    def work() -> None:
        for _ in range(10):
            run(driver, calls)()
            assert not driver(*violation)

    return work


def long_sessions() -> Iterator[Row]:
    path = Var("f")
    owing = [*VALUED.rules, Rule("closed", Finally(Call("close", path=path), since=Call("open", path=path)))]
    for label, rules, workload, calls in (
        ("10 rules", PLAIN.rules, PLAIN, PLAIN.calls),
        ("250,000 live values and an old debt", owing, VALUED, lambda count: valued_calls(count, count)),
    ):
        old, young = ours(Guard(rules)), ours(Guard(rules))
        for driver, count in ((old, 1_000_000 // (1 + (rules is owing))), (young, 1_000)):
            run(driver, [("open", {"path": "log"}), *calls(count)])()
            run(driver, calls(count) if rules is owing else [])()
        times = best_seconds(*(with_refusals(d, calls(100), workload.violation) for d in (old, young)), rounds=25)
        work = f"call 1,000,000, 1% refused, {label}"
        yield Row(work, *(each / 1_010 * 1e6 for each in times), "call 1,000", "µs", 1.3)


def resets() -> Iterator[Row]:
    path = Var("f")
    guard = Guard([Rule("fresh", Before(Call("read", path=path), Call("write", path=path), since="checkout"))])
    sessions = [[ours(guard) for _ in range(15)] for _ in range(2)]
    for pair in zip(*sessions, strict=True):  # side by side, so that neither size is fresher in the processor's caches
        for driver, values in zip(pair, (100_000, 100), strict=True):
            run(driver, [("read", {"path": str(number)}) for number in range(values)])()
    times = best_seconds(*(lambda fresh=fresh: next(fresh)("checkout", {}) for fresh in map(iter, sessions)), rounds=15)
    assert not any(drivers[0]("write", {"path": "1"}) for drivers in sessions)
    yield Row("a `since` reset over 100,000 live values", *(each * 1e6 for each in times), "100 values", "µs", 1.3)


def bytes_kept(work: Callable[[], object]) -> int:
    gc.collect()
    tracemalloc.start()
    kept = work()
    gc.collect()
    size = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    del kept
    return size


def memory() -> Iterator[Row]:
    guard, calls = Guard([*PLAIN.rules, *VALUED.rules]), [*PLAIN.calls(600), *valued_calls(400)]
    run(ours(guard), calls)()

    def after(repeats: int) -> Driver:
        driver = ours(guard)
        for _ in range(repeats):
            run(driver, calls)()
        return driver

    def with_values() -> Driver:
        driver = ours(guard)
        for number in range(100_000):
            driver("read", {"path": f"src/package/module_{number}.py"})
        return driver

    sizes = bytes_kept(lambda: after(1_000)), bytes_kept(lambda: after(1))
    yield Row("memory after 1,000,000 calls without new values", *sizes, "after 1,000", "B", 1.1)
    yield Row("memory for a live value, its text included", bytes_kept(with_values) / 100_000, 300, "budget", "B", 1)
    idle = bytes_kept(lambda: [guard.session() for _ in range(1_000)]) / 1_000
    yield Row("memory for an idle session", idle, 2_000, "budget", "B", 1)


def rows() -> Iterator[Row]:
    yield from long_sessions()
    yield from resets()
    yield from memory()
