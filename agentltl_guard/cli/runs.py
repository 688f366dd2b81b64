"""What `check` and `replay` share: their arguments, and going through the runs."""

import sys
from collections.abc import Callable, Iterator
from functools import partial
from time import monotonic
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer

from agentltl_guard.cli.output import say
from agentltl_guard.errors import printable

if TYPE_CHECKING:
    from agentltl_guard.traces.events import BadRun, Run

Result = TypeVar("Result")

Traces = Annotated[list[str], typer.Argument(metavar="TRACE...", help="Files, folders, or - for standard input.")]
AsJson = Annotated[bool, typer.Option("--json", help="One JSON line per run.")]
Quiet = Annotated[bool, typer.Option("--quiet", "-q", help="Print only the summary.")]
Jobs = Annotated[int, typer.Option("--jobs", "-j", min=1, max=256, metavar="N", help="Worker processes.")]


def each_run(work: "Callable[[Run], Result]", traces: list[str], jobs: int) -> "Iterator[Result | BadRun]":
    """Results in file order. Bad runs and progress are reported on stderr."""
    from agentltl_guard.traces.batch import on_raw
    from agentltl_guard.traces.events import BadRun
    from agentltl_guard.traces.pool import in_order
    from agentltl_guard.traces.readers import split_runs

    for result in _with_progress(in_order(partial(on_raw, work), split_runs(traces), jobs)):
        if isinstance(result, BadRun):
            say(printable(": ".join(filter(None, ["error", *result]))), "red", error=True)
        yield result


def _with_progress(results: Iterator[Result]) -> Iterator[Result]:
    """A terminal gets one line, wiped before anything else is printed. A log gets a line every ten seconds."""
    is_terminal, due, line = sys.stderr.isatty(), monotonic() + 10, ""
    for count, result in enumerate(results, 1):
        _write(line and f"\r{' ' * len(line)}\r")
        yield result
        if is_terminal:
            _write(line := f"runs so far: {count:,}")
        elif monotonic() > due:
            _write(f"runs so far: {count:,}\n")
            due = monotonic() + 10
    _write(line and f"\r{' ' * len(line)}\r")


def _write(text: str) -> None:
    print(text, end="", file=sys.stderr, flush=True)
