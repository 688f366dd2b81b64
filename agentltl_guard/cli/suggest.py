"""`suggest`: a first policy from recorded runs."""

import sys
from typing import TYPE_CHECKING, Annotated

import typer

from agentltl_guard.cli.runs import Traces, each_run

if TYPE_CHECKING:
    from agentltl_guard.traces.events import Run


def suggest(
    traces: Traces,
    successful: Annotated[
        bool, typer.Option("--successful", help="Learn only from the runs that solved their task.")
    ] = False,
) -> None:
    """Print a policy that the recorded runs support, with the evidence for each rule."""
    from agentltl_guard import suggestions
    from agentltl_guard.traces.events import Run

    read = list(each_run(_unchanged, traces, 1))
    runs = [run for run in read if isinstance(run, Run)]
    sys.stdout.write(suggestions.suggest(runs, successful=successful))
    if len(runs) < len(read):
        raise typer.Exit(2)


def _unchanged(run: "Run") -> "Run":
    return run
