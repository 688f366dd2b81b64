"""The commands, and the exit status for bad input."""

import sys
import warnings
from importlib import import_module

import typer

from agentltl_guard.cli.output import say
from agentltl_guard.errors import GuardError

app = typer.Typer(
    help="Keep tool-using AI agents to a procedure. Exit 0: all is well. 1: a rule is broken. 2: bad input.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for name in "check replay lint explain verify proxy hook install split sessions".split():
    try:
        command = getattr(import_module(f"agentltl_guard.cli.{name}"), name)
    except ModuleNotFoundError:
        continue
    app.add_typer(command, name=name) if isinstance(command, typer.Typer) else app.command()(command)


def run() -> None:
    warnings.showwarning = lambda message, *_, **__: say(f"warning: {message}", "yellow", error=True)
    try:
        app(prog_name="agentltl-guard")
    except GuardError as error:
        say(f"error: {error}", "red", error=True)
        sys.exit(2)
