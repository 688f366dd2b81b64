"""What the commands that read recorded runs share: their arguments, and going through the runs."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import typer

from agentltl_guard.cli.output import say
from agentltl_guard.errors import InputError, did_you_mean, printable
from agentltl_guard.traces.events import BadRun, Defaults, Run

if TYPE_CHECKING:
    from agentltl_guard.policy.rules import Policy

Result = TypeVar("Result")

Traces = Annotated[list[str], typer.Argument(metavar="TRACE...", help="Files, folders, or - for standard input.")]
AsJson = Annotated[bool, typer.Option("--json", help="One JSON line per run.")]
Quiet = Annotated[bool, typer.Option("--quiet", "-q", help="Print only the summary.")]
Jobs = Annotated[int, typer.Option("--jobs", "-j", min=1, max=256, metavar="N", help="Worker processes.")]
Now = Annotated[str | None, typer.Option(metavar="TIME", help="When the runs took place, for those without times.")]
Context = Annotated[
    list[str] | None,
    typer.Option(metavar="NAME=VALUE", help="A value of the policy's context, for runs that lack it. Repeatable."),
]


def run_defaults(policy: "Policy", now: str | None, context: list[str] | None) -> Defaults:
    """The options --now and --context, checked. A value is JSON if it reads as JSON, and text otherwise."""
    from agentltl_guard.traces.readers.fields import parsed, time_of

    values: dict[str, Any] = {}
    for pair in context or ():
        name, equals, text = pair.partition("=")
        if not equals:
            raise InputError(f"--context takes NAME=VALUE, not {pair!r}.")
        if name not in policy.context:
            hint = did_you_mean(name, list(policy.context))
            raise InputError(f"--context: the policy declares no {name!r} under `context`.{hint}")
        value = parsed(text)
        # Text already equals the number that it spells, and an id such as 1e5 or 1.10 must not be respelt.
        values[name] = text if type(value) in (int, float) else value
    try:
        return Defaults(time_of(now), values)
    except InputError as error:
        raise InputError(f"--now: {error}.") from None


def each_run(
    work: Callable[[Run], Result], traces: list[str], jobs: int, defaults: Defaults | None = None
) -> Iterator[Result | BadRun]:
    """The result of the work on each run, in file order."""
    from agentltl_guard.traces.batch import on_raw
    from agentltl_guard.traces.pool import in_order
    from agentltl_guard.traces.readers.files import Reading, merging_unknown_formats
    from agentltl_guard.traces.readers.grouping import Grouper

    reading = Reading(traces, Grouper().runs)
    results = in_order(partial(on_raw, work, defaults or Defaults()), reading, jobs)
    return with_progress(merging_unknown_formats(results), reading.share_done, "run")


def with_progress(results: Iterable[Result], share_done: Callable[[], float | None], noun: str) -> Iterator[Result]:
    """Pass the results on, reporting progress and whatever could not be read on stderr."""
    from agentltl_guard.cli.progress import ProgressBar

    with ProgressBar(share_done, noun) as bar:
        for result in results:
            if isinstance(result, BadRun):
                place = ": ".join(filter(None, [result.source, result.name]))
                say(printable(f"error: {place}: {result.problem}"), "red", error=True)
            yield result
            bar.advance()
