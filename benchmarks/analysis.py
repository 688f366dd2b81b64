"""Lint and look-ahead on rules that interact."""

import time
from collections.abc import Iterator

from agentltl_guard import AtMost, Before, Finally, Guard, Policy, Rule, lint
from benchmarks.table import Row, best_seconds
from benchmarks.workloads import ours, run


def tangled() -> list[Rule]:
    """A pipeline whose stages need the one before, share a gate, are limited, and owe a report."""
    formulas = [Before(f"stage{n}", f"stage{n + 1}") for n in range(20)]
    formulas += [Before(f"stage{n}", "release", since="edit") for n in range(10)]
    formulas += [AtMost(f"stage{n}", 3) for n in range(10)]
    formulas += [Finally(f"report{n % 5}", since=f"stage{n}") for n in range(9)]
    return [Rule(f"r{index}", formula) for index, formula in enumerate([*formulas, Before("stage20", "stage15")])]


def rows() -> Iterator[Row]:
    started = time.process_time()
    findings = lint(Policy(tangled()))
    seconds = time.process_time() - started
    assert "circular" in {finding.code for finding in findings}
    yield Row("lint 50 interacting rules", seconds, 1, "budget", "s", 1.2)

    formulas = [Finally("test", since="edit"), AtMost("test", 10**9), Before("test", "push", since="edit")]
    calls = [(tool, {}) for tool in ("edit", "test", "push")] * 500
    guards = (Guard(Policy([Rule(str(x), x) for x in formulas], mode=mode)) for mode in ("block", "ask"))
    drivers = list(map(ours, guards))
    times = best_seconds(*(run(driver, calls) for driver in drivers))
    assert all(driver("edit", {}) and not driver("push", {}) for driver in drivers)
    yield Row("a call under look-ahead, 3 rules", *(each / len(calls) * 1e6 for each in times), "without it", "µs")
