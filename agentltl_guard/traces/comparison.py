"""Scored runs added up, in all or by model, task, folder or file."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

from agentltl_guard.traces.batch import Checked
from agentltl_guard.traces.tables import share

GROUPINGS = ("model", "task", "folder", "file")
UNNAMED = "(unknown)"


@dataclass
class Tally:
    """A run without calls breaks next to nothing, so it stays out of the figures that would reward that."""

    runs: int = 0
    without_calls: int = 0
    broken: int = 0  # of the runs with calls, and likewise the next two
    broken_by_rule: Counter[str] = field(default_factory=Counter)
    score_sum: float = 0
    solved: int = 0
    rated: int = 0  # the runs whose record says whether they solved their task

    def add(self, run: Checked) -> None:
        self.runs += 1
        self.solved += run.success is True
        self.rated += run.success is not None
        if not run.calls:
            self.without_calls += 1
            return
        self.broken += bool(run.violated)
        self.broken_by_rule.update(run.violated)
        self.score_sum += run.score

    @property
    def with_calls(self) -> int:
        return self.runs - self.without_calls

    @property
    def mean_score(self) -> float | None:
        return self.score_sum / self.with_calls if self.with_calls else None


def group_of(run: Checked, by: str) -> str:
    name: str | None = run.source if by == "file" else getattr(run, by)
    return name or UNNAMED


class Comparison:
    def __init__(self, by: str) -> None:
        self.by = by
        self._tallies: dict[str, Tally] = defaultdict(Tally)

    def add(self, run: Checked) -> None:
        self._tallies[group_of(run, self.by)].add(run)

    def groups(self) -> list[tuple[str, Tally]]:
        """By name, since no one figure says which group did best. Names that are numbers keep their order."""
        return sorted(self._tallies.items(), key=lambda group: group[0].zfill(20) if group[0].isdigit() else group[0])

    def table(self) -> list[list[str]]:
        """The headings, then a row for each group."""
        rows = [[self.by, "runs", "without calls", "others that break a rule", "their mean score", "task success"]]
        for name, tally in self.groups():
            rows.append(
                [
                    name,
                    f"{tally.runs:,}",
                    f"{tally.without_calls:,}",
                    share(tally.broken, tally.with_calls),
                    "-" if tally.mean_score is None else f"{tally.mean_score:.3f}",
                    share(tally.solved, tally.rated) if tally.rated else "-",
                ]
            )
        return rows
