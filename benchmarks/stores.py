"""`begin` + `end` in a store, beside the store's own floor."""

import multiprocessing
import sqlite3
import tempfile
import time
from collections.abc import Callable, Iterator

from agentltl_guard import Guard
from benchmarks.servers import RedisServer, redis_program
from benchmarks.table import Row, best_seconds
from benchmarks.workloads import PLAIN, VALUED, ours, run

CALLS = 300


def beside_floor(name: str, url: str, bare: Callable[[], object], against: str) -> Iterator[Row]:
    for label, workload in (("10 rules", PLAIN), ("2 first-order rules", VALUED)):
        driver = ours(Guard(workload.rules, store=url), label)
        floor = lambda: [bare() for _ in range(2 * CALLS)]  # noqa: E731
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


def work(url: str, id: str, ready: "multiprocessing.synchronize.Barrier") -> None:
    driver = ours(Guard(PLAIN.rules, store=url), id)
    run(driver, PLAIN.calls(9))()
    ready.wait()
    run(driver, PLAIN.calls(CALLS))()
    ready.wait()


def calls_a_second(url: str, ids: list[str]) -> float:
    ready = multiprocessing.Barrier(len(ids) + 1, timeout=120)
    workers = [multiprocessing.Process(target=work, args=(url, id, ready)) for id in ids]
    for worker in workers:
        worker.start()
    ready.wait()
    started = time.perf_counter()
    ready.wait()
    seconds = time.perf_counter() - started
    for worker in workers:
        worker.join()
    return len(ids) * CALLS / seconds


def throughput(name: str, url: str) -> Iterator[Row]:
    for workers in (1, 2, 8):
        shared, apart = [f"shared by {workers}"] * workers, [f"{number} of {workers}" for number in range(workers)]
        rates = calls_a_second(url, shared), calls_a_second(url, apart)
        yield Row(f"{name}, {workers} worker(s) on one session", *rates, "a session each", "calls/s")


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        bare, url = sqlite3.connect(f"{folder}/bare.db", isolation_level=None), f"sqlite:///{folder}/guard.db"
        bare.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; CREATE TABLE t AS SELECT 0 AS n")
        transaction = ["BEGIN IMMEDIATE", "UPDATE t SET n = n + 1", "COMMIT"]
        yield from throughput("SQLite", url)
        yield from beside_floor("SQLite", url, lambda: list(map(bare.execute, transaction)), "2 bare transactions")
        yield from joining("SQLite", url)
    if redis_program():
        with RedisServer() as server:
            yield from throughput("Redis", server.url)
            yield from beside_floor("Redis", server.url, lambda: server.client.incr("n"), "2 bare round trips")
            yield from joining("Redis", server.url)
