"""`begin` + `end` in a store, beside the store's own floor, and with several workers at once."""

import multiprocessing
import sqlite3
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from typing import NamedTuple

from agentltl_guard import AtMost, Guard, Rule
from benchmarks.servers import RedisServer, redis_program
from benchmarks.table import Row, best_seconds
from benchmarks.workloads import PLAIN, VALUED, ours, run

CALLS = 300
RACE_SECONDS = 2.0
BUDGET = [Rule("budget", AtMost("pay", sum="amount", total=10**9), scope="project")]


def beside_floor(name: str, url: str, bare: Callable[[], object], against: str) -> Iterator[Row]:
    def floor() -> None:
        for _ in range(2 * CALLS):
            bare()

    for label, workload in (("10 rules", PLAIN), ("2 first-order rules", VALUED)):
        driver = ours(Guard(workload.rules, store=url), label)
        times = best_seconds(run(driver, workload.calls(CALLS)), floor, rounds=9, clock=time.perf_counter)
        assert not driver(*workload.violation)
        yield Row(f"{name}, `begin` + `end`, {label}", *(each / CALLS * 1e6 for each in times), against, "µs", 2)


def joining(name: str, url: str) -> Iterator[Row]:
    guard = Guard(VALUED.rules, store=url)
    for values in (100_000, 100):
        past = Guard(guard.policy).session()
        for number in range(values):
            past.end(past.begin("read", {"path": str(number)}))
        guard.restore(past.snapshot(), f"of {values}")

    def join(id: str) -> Callable[[], object]:
        return lambda: [run(ours(guard, id), [("write", {"path": str(number)})])() for number in range(50)]

    times = best_seconds(join("of 100000"), join("of 100"), clock=time.perf_counter)
    work = f"{name}, joining a session of 100,000 values for a call"
    yield Row(work, *(each / 50 * 1e6 for each in times), "100 values", "µs", 1.3)


class Race(NamedTuple):
    calls_a_second: float
    longest_call: float  # in seconds


def pay_until_time_is_up(url: str, id: str, start: float) -> Race:
    driver = ours(Guard(BUDGET, store=url), id)
    driver("pay", {"amount": 1})
    time.sleep(max(0, start - time.time()))
    calls, longest = 0, 0.0
    while (began := time.time()) < start + RACE_SECONDS:
        assert driver("pay", {"amount": 1})
        calls += 1
        longest = max(longest, time.time() - began)
    return Race(calls / RACE_SECONDS, longest)


def race(url: str, ids: list[str]) -> Race:
    """One process for each id, all paying from one budget as fast as they can."""
    start = time.time() + 0.5
    with ProcessPoolExecutor(len(ids), multiprocessing.get_context("fork")) as pool:
        results = list(pool.map(pay_until_time_is_up, [url] * len(ids), ids, [start] * len(ids)))
    return Race(sum(each.calls_a_second for each in results), max(each.longest_call for each in results))


def contention(name: str, url: str) -> Iterator[Row]:
    teams = [["alone"], [f"worker {number}" for number in range(8)], ["shared"] * 8]
    rounds = [[race(url, ids) for ids in teams] for _ in range(3)]
    one, *eights = (max(races) for races in zip(*rounds, strict=True))
    for what, eight, target in zip(("one project budget", "one session"), eights, (1, None), strict=True):
        times = 1e6 / eight.calls_a_second, 1e6 / one.calls_a_second
        yield Row(f"{name}, 8 workers on {what}, time for each call", *times, "one worker", "µs", target)
    longest = max(each.longest_call for _, *races in rounds for each in races)
    yield Row(f"{name}, the longest call of those workers", longest * 1e3, RACE_SECONDS * 1e3, "the race", "ms", 0.25)


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        bare, url = sqlite3.connect(f"{folder}/bare.db", isolation_level=None), f"sqlite:///{folder}/guard.db"
        bare.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; CREATE TABLE t AS SELECT 0 AS n")
        transaction = ["BEGIN IMMEDIATE", "UPDATE t SET n = n + 1", "COMMIT"]
        yield from beside_floor("SQLite", url, lambda: list(map(bare.execute, transaction)), "2 bare transactions")
        yield from joining("SQLite", url)
        yield from contention("SQLite", url)
    if redis_program():
        with RedisServer() as server:
            yield from beside_floor("Redis", server.url, lambda: server.client.incr("n"), "2 bare round trips")
            yield from joining("Redis", server.url)
            yield from contention("Redis", server.url)
