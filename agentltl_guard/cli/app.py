"""The commands, and the exit status for bad input."""

import sys
import warnings
from typing import Annotated

import typer

from agentltl_guard.cli.approvals import approvals
from agentltl_guard.cli.audit import audit
from agentltl_guard.cli.check import check
from agentltl_guard.cli.diff import diff
from agentltl_guard.cli.examples import test
from agentltl_guard.cli.explain import explain
from agentltl_guard.cli.hook import hook
from agentltl_guard.cli.install import install
from agentltl_guard.cli.lint import lint
from agentltl_guard.cli.output import say
from agentltl_guard.cli.proxy import conversation, proxy
from agentltl_guard.cli.replay import replay
from agentltl_guard.cli.sessions import sessions
from agentltl_guard.cli.split import split
from agentltl_guard.cli.suggest import suggest
from agentltl_guard.cli.verify import verify
from agentltl_guard.errors import GuardError

app = typer.Typer(
    help="Keep tool-using AI agents to a procedure. Exit 0: all is well. 1: a rule is broken. 2: bad input.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (suggest, test, check, replay, diff, audit, lint, explain, verify, proxy, hook, install, split):
    app.command()(command)
app.add_typer(sessions, name="sessions")
app.add_typer(approvals, name="approvals")
app.add_typer(conversation, name="conversation")


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        say(f"agentltl-guard {version('agentltl-guard')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """The options that come before a command."""


def run() -> None:
    warnings.showwarning = lambda message, *_, **__: say(f"warning: {message}", "yellow", error=True)
    try:
        app(prog_name="agentltl-guard")
    except GuardError as error:
        say(f"error: {error}", "red", error=True)
        sys.exit(2)
