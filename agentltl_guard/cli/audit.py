"""`audit`: what a guard's own logs say was, or would have been, refused."""

from collections import Counter, defaultdict
from datetime import UTC, datetime
from textwrap import indent
from typing import Annotated

import typer

from agentltl_guard.cli.output import emit, say
from agentltl_guard.cli.runs import Quiet, each_run
from agentltl_guard.errors import InputError, printable
from agentltl_guard.traces.events import LOGGED_VERDICTS, BadRun, Began, Logged, Run
from agentltl_guard.traces.tables import aligned, counted, share

NO_RULE = "(no rule)"


def audit(
    logs: Annotated[list[str], typer.Argument(metavar="LOG...", help="Audit logs, folders, or - for standard input.")],
    rule: Annotated[str | None, typer.Option(metavar="ID", help="Only the decisions that name this rule.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="One JSON line per decision.")] = False,
    quiet: Quiet = False,
) -> None:
    """Show by rule what audit logs say was refused or, in shadow, would have been. It needs no policy."""
    by_rule: dict[str, Counter[str]] = defaultdict(Counter)
    total: Counter[str] = Counter()
    for run in each_run(_audit_log, logs, jobs=1):
        if isinstance(run, BadRun):
            total["bad"] += 1
            continue
        decisions = [decision for decision in run.decisions or () if rule is None or rule in decision.rules]
        total["sessions"] += 1
        total["calls"] += sum(isinstance(event, Began) for event in run.events)
        total["held up"] += any(decision.verdict not in ("approved", "let through") for decision in decisions)
        for name in {name for decision in decisions for name in decision.rules or [NO_RULE]}:
            by_rule[name]["sessions"] += 1
        for decision in decisions:
            for name in decision.rules or [NO_RULE]:
                by_rule[name][decision.verdict] += 1
            if as_json:
                emit({"source": run.source, "session": run.name, **decision._asdict()})
            elif not quiet:
                _print_decision(run.name, decision)

    if total["sessions"] and not as_json:
        _print_table(by_rule)
        sessions = share(total["held up"], total["sessions"])
        say(f"{counted(total['calls'], 'call')}. Held up, or would have been: {sessions} sessions.", "bold")
    if total["bad"]:
        raise InputError(f"{counted(total['bad'], 'input')} could not be read.")


def _audit_log(run: Run) -> Run:
    from agentltl_guard.traces.readers.fields import UnknownFormat

    if run.decisions is None:
        raise UnknownFormat("this is no audit log. For other recorded runs, use `check` or `replay`")
    return run


def _print_decision(session: str, decision: Logged) -> None:
    from agentltl_guard.traces.entries import call_text

    when = "" if decision.time is None else f"{datetime.fromtimestamp(decision.time, UTC):%Y-%m-%d %H:%M:%SZ}  "
    person = f" by {decision.by}" if decision.by else ""
    call = call_text(decision.name, decision.arguments)
    say(printable(f"{when}{session}: {decision.verdict}{person}: {call}  [{', '.join(decision.rules)}]"), "bold")
    say(indent(decision.message, "    ") + "\n" if decision.message else "")


def _print_table(by_rule: dict[str, Counter[str]]) -> None:
    columns = [name for name in (*LOGGED_VERDICTS, "sessions") if any(counts[name] for counts in by_rule.values())]
    busiest_first = sorted(by_rule, key=lambda rule: (-by_rule[rule].total(), rule))
    rows = [[rule, *(f"{by_rule[rule][name]:,}" for name in columns)] for rule in busiest_first]
    if rows:
        say("\n".join(aligned([["rule", *columns], *rows])) + "\n")
