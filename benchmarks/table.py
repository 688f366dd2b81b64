"""What every benchmark shares: a row of the table, and a fair way to time two things."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

SHARED = Path(__file__).resolve().parents[2] / "shared"


class Row(NamedTuple):
    work: str
    ours: float
    baseline: float
    against: str
    unit: str
    at_most: float | None = None  # the target for ours / baseline

    def __str__(self) -> str:
        ratio = self.ours / self.baseline
        target = "" if self.at_most is None else f"≤ {self.at_most:.3g}"
        verdict = "" if self.at_most is None else "met" if ratio <= self.at_most else "MISSED"
        ours, baseline = (f"{value:,.{0 if value >= 100 else 2}f} {self.unit}" for value in (self.ours, self.baseline))
        return f"| {self.work} | {ours} | {baseline} ({self.against}) | {ratio:.3g} | {target} | {verdict} |"


def best_seconds(
    *works: Callable[[], object], rounds: int = 5, clock: Callable[[], float] = time.process_time
) -> list[float]:
    """The best time of each work. Rounds interleave, so that a noisy moment hits all of them."""
    best = [float("inf")] * len(works)
    for _ in range(rounds):
        for index, work in enumerate(works):
            started = clock()
            work()
            best[index] = min(best[index], clock() - started)
    return best
