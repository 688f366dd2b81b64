"""`check`: score recorded runs."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from enum import StrEnum
from functools import partial
from pathlib import Path
from textwrap import indent
from typing import TYPE_CHECKING, Annotated, TextIO

import typer

from agentltl_guard.cli.output import emit, say
from agentltl_guard.cli.policies import PolicyFile, PredicatesModule, load_policy
from agentltl_guard.cli.runs import AsJson, Context, Jobs, Now, Quiet, Traces, each_run, run_defaults
from agentltl_guard.errors import InputError, printable
from agentltl_guard.traces.tables import aligned, counted

if TYPE_CHECKING:
    from agentltl_guard.traces.comparison import Comparison
    from agentltl_guard.traces.summary import Summary


class Grouping(StrEnum):
    model = "model"
    task = "task"
    folder = "folder"
    file = "file"


_MIN_SCORE = "Fail only if a run scores below this. Without it, any broken rule fails."
_TRUST = "Leave out calls whose result reads as the guard's refusal. A tool could imitate one."
_CSV = "Write a row for each run or, with --by, for each group."


def check(
    policy_file: PolicyFile,
    traces: Traces,
    as_json: AsJson = False,
    quiet: Quiet = False,
    by: Annotated[Grouping | None, typer.Option(help="Compare groups of runs.")] = None,
    min_score: Annotated[float | None, typer.Option(metavar="0..1", help=_MIN_SCORE)] = None,
    csv_file: Annotated[Path | None, typer.Option("--csv", metavar="FILE", help=_CSV)] = None,
    junit_file: Annotated[Path | None, typer.Option("--junit", metavar="FILE", help="Write JUnit XML.")] = None,
    html_file: Annotated[Path | None, typer.Option("--html", metavar="FILE", help="Write one HTML page.")] = None,
    trust_refusals: Annotated[bool, typer.Option("--trust-refusals", help=_TRUST)] = False,
    now: Now = None,
    context: Context = None,
    jobs: Jobs = 1,
    predicates: PredicatesModule = None,
) -> None:
    """Score recorded runs, and show the evidence for each broken rule."""
    from agentltl_guard.traces.batch import Checked, checked
    from agentltl_guard.traces.comparison import Comparison
    from agentltl_guard.traces.coverage import Coverage
    from agentltl_guard.traces.junit import junit
    from agentltl_guard.traces.page import page
    from agentltl_guard.traces.spreadsheet import spreadsheet
    from agentltl_guard.traces.summary import Summary

    if min_score is not None and not 0 <= min_score <= 1:
        raise InputError(f"--min-score must be from 0 to 1, not {min_score}.")
    _check_outputs([path for path in (csv_file, junit_file, html_file) if path], [str(policy_file), *traces])
    policy = load_policy(policy_file, predicates)
    defaults = run_defaults(policy, now, context)
    work = partial(checked, policy, Coverage(policy), with_timeline=bool(html_file), trust_refusals=trust_refusals)
    summary = Summary(policy)
    comparison = Comparison(by) if by else None
    bad = failed = 0
    with ExitStack() as stack:
        enter = stack.enter_context
        writers = []
        if csv_file:
            # Without the byte order mark, Excel reads UTF-8 as another encoding.
            writers.append(enter(spreadsheet(enter(_created(csv_file, "utf-8-sig")), policy, comparison)))
        if junit_file:
            writers.append(enter(junit(enter(_created(junit_file)), min_score)))
        if html_file:
            writers.append(enter(page(enter(_created(html_file)), summary, by)))
        for run in each_run(work, traces, jobs, defaults):
            for write in writers:
                write(run)
            if not isinstance(run, Checked):
                bad += 1
                continue
            summary.add(run)
            if comparison:
                comparison.add(run)
            failed += run.fails(min_score)
            if as_json:
                emit(run.to_dict())
            elif (run.violated or run.unreadable) and not quiet:
                say(printable(f"{run.source}: {run.run}: score {run.score:.3f}"), "bold red")
                say(indent(run.evidence(), "  ") + "\n")

    if summary.total.runs and not as_json:
        _print_summary(summary, comparison)
        if min_score is not None:
            say(f"Below the score of {min_score:g}: {counted(failed, 'run')}.")
    if blind_spots := list(summary.blind_spots()):
        say("\n  ".join(["Not matched or not judged:", *map(printable, blind_spots)]), "yellow", error=as_json)
    if bad:
        raise InputError(f"{counted(bad, 'input')} could not be scored.")
    if failed:
        raise typer.Exit(1)


def _print_summary(summary: "Summary", comparison: "Comparison | None") -> None:
    say("\n".join(aligned(summary.table())) + "\n")
    if comparison:
        say("\n".join(aligned(comparison.table())) + "\n")
    if summary.total.runs > 1 and summary.worst():
        say("\n  ".join(["Worst runs:", *summary.worst()]) + "\n")
    say("\n".join(summary.totals()), "bold")


def _check_outputs(outputs: list[Path], inputs: list[str]) -> None:
    """`--html logs/*.json`, with the page's name forgotten, must not wipe a log."""
    from agentltl_guard.traces.readers.files import is_trace_name

    taken = set(map(os.path.realpath, inputs))
    for path in outputs:
        if os.path.realpath(path) in taken or is_trace_name(path.name) or path.name.startswith("-"):
            raise InputError(f"{path}: a report needs a file of its own, with a name unlike a trace's or an option's.")
        taken.add(os.path.realpath(path))


@contextmanager
def _created(path: Path, encoding: str = "utf-8") -> Iterator[TextIO]:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("w", encoding=encoding, newline="") as file:
            yield file
    except BrokenPipeError:  # That is about stdout, and not about this file.
        raise
    except OSError as error:
        raise InputError(f"{path}: cannot be written: {error.strerror}.") from None
