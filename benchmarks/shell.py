"""Split the real shell lines, against cli-to-tools. No line is run."""

import gzip
import json
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial

from cli_to_tools import Paths, TranslationError, Translator

from agentltl_guard.shell import Splitter
from benchmarks.table import SHARED, Row, best_seconds

BATCH = 100  # short batches, so that the best round of each is one that nothing disturbed


def _each(split: Callable[[str], object], lines: list[str]) -> None:
    for line in lines:
        with suppress(TranslationError):
            split(line)


def rows() -> Iterator[Row]:
    with gzip.open(SHARED / "traces/shell-commands/commands.jsonl.gz") as file:
        lines = [json.loads(row)["command"] for row in file]
    splitters = [
        partial(Splitter().split, cwd="/testbed", project="/testbed"),
        Translator().translate,
        Translator(shell_effects=True, paths=Paths("/testbed", "/testbed")).translate,
    ]
    batches = (lines[at : at + BATCH] for at in range(0, len(lines), BATCH))
    times = [best_seconds(*(partial(_each, split, batch) for split in splitters), rounds=3) for batch in batches]
    ours, plain, with_paths = (sum(column) / len(lines) * 1e6 for column in zip(*times, strict=True))
    yield Row("split a real shell line", ours, plain, "cli-to-tools", "µs", at_most=1)
    yield Row("split a real shell line", ours, with_paths, "cli-to-tools, also with paths and redirects", "µs")
