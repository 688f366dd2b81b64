"""`hook`: guard a coding agent. `__main__` runs it without this command line, which is here for --help."""

from typing import Annotated

import typer

Unprotected = Annotated[
    bool, typer.Option("--unprotected", help="Let the agent edit the policy, the hook settings and the store.")
]


def hook(agent: Annotated[str, typer.Argument(help="claude-code or codex.")], unprotected: Unprotected = False) -> None:
    """Answer one hook event from stdin, by the project's AGENTLTL.yaml. `install` sets this up."""
    from agentltl_guard.hooks import UNPROTECTED, run_hook

    raise typer.Exit(run_hook([agent, *[UNPROTECTED] * unprotected]))
