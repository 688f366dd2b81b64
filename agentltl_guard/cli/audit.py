"""`audit`: what a guard's own logs say was, or would have been, refused."""

from datetime import UTC, datetime
from textwrap import indent
from typing import TYPE_CHECKING, Annotated

import typer

from agentltl_guard.cli.output import emit, say
from agentltl_guard.cli.runs import Quiet, with_progress
from agentltl_guard.errors import InputError, did_you_mean, printable
from agentltl_guard.traces.tables import aligned, counted

if TYPE_CHECKING:
    from agentltl_guard.traces.decisions import Logged


def audit(
    logs: Annotated[list[str], typer.Argument(metavar="LOG...", help="Audit logs, folders, or - for standard input.")],
    rule: Annotated[str | None, typer.Option(metavar="ID", help="Only the decisions that name this rule.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="One JSON line per decision.")] = False,
    quiet: Quiet = False,
) -> None:
    """Show by rule what audit logs say was refused or, in shadow, would have been. It needs no policy."""
    from agentltl_guard.traces.decisions import DecisionSummary, Logged, logged_in
    from agentltl_guard.traces.readers.files import Reading

    reading = Reading(logs, logged_in)
    summary = DecisionSummary()
    bad = 0
    named: set[str] = set()
    for line in with_progress(reading, reading.share_done, "line"):
        if not isinstance(line, Logged):
            bad += 1
            continue
        named.update(line.rules)
        if rule is not None and rule not in line.rules:
            line = line._replace(verdict=None)
        summary.add(line)
        if line.verdict and as_json:
            emit(line._asdict())
        elif line.verdict and not quiet:
            _print_decision(line)

    if not as_json and (named or not bad):
        if table := summary.table():
            say("\n".join(aligned(table)) + "\n")
        say(summary.totals(), "bold")
    if rule is not None and rule not in named:
        say(printable(f"No decision names the rule {rule!r}.{did_you_mean(rule, named)}"), "yellow", error=as_json)
    if bad:
        raise InputError(f"{counted(bad, 'input')} could not be read.")


def _print_decision(line: "Logged") -> None:
    from agentltl_guard.traces.entries import call_text

    when = "" if line.time is None else f"{datetime.fromtimestamp(line.time, UTC):%Y-%m-%d %H:%M:%SZ}  "
    person = f" by {line.by}" if line.by else ""
    call = call_text(line.name, line.arguments)
    say(printable(f"{when}{line.session}: {line.verdict}{person}: {call}  [{', '.join(line.rules)}]"), "bold")
    say(indent(line.message, "    ") + "\n" if line.message else "")
