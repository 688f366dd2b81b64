"""Scored runs as CSV: a row for each run, or for each group of a comparison."""

import csv
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TextIO

from agentltl_guard.errors import printable
from agentltl_guard.policy.rules import Policy
from agentltl_guard.traces.batch import Checked
from agentltl_guard.traces.comparison import Comparison
from agentltl_guard.traces.events import BadRun

_RUN_FIELDS = ("source", "run", "model", "task", "folder", "calls", "success", "score")
_GROUP_FIELDS = ("runs", "without_calls", "broken", "mean_score", "solved", "rated")
_FORMULA_MARKS = ("=", "+", "-", "@")


@contextmanager
def spreadsheet(
    file: TextIO, policy: Policy, comparison: Comparison | None
) -> Iterator[Callable[[Checked | BadRun], None]]:
    """Gives the function that adds a run. A comparison is read at the end."""
    writer = csv.writer(file)
    rules = [rule.id for rule in policy.rules]

    def write(cells: Iterable[object]) -> None:
        writer.writerow(map(_as_text, cells))

    def add(run: Checked | BadRun) -> None:
        if comparison is None and isinstance(run, Checked):
            write([*(getattr(run, field) for field in _RUN_FIELDS), *(result.verdict for result in run.rules)])

    write([*(_RUN_FIELDS if comparison is None else (comparison.by, *_GROUP_FIELDS)), *rules])
    yield add
    for name, tally in comparison.groups() if comparison else ():
        figures = [getattr(tally, field) for field in _GROUP_FIELDS]
        write([name, *figures, *(tally.broken_by_rule[rule] for rule in rules)])


def _as_text(cell: object) -> object:
    """A spreadsheet would run a cell that begins like a formula. An apostrophe keeps it text."""
    if not isinstance(cell, str):
        return cell
    text = printable(cell)
    return f"'{text}" if text.lstrip().startswith(_FORMULA_MARKS) else text
