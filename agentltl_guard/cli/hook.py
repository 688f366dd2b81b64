"""`hook`: guard a coding agent. `__main__` runs it without this command line, which is here for --help."""

from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from agentltl_guard.hooks.options import HookOptions

Unprotected = Annotated[
    bool, typer.Option("--unprotected", help="Let the agent edit the policy, the hook settings and the store.")
]
Shadow = Annotated[bool, typer.Option("--shadow", help="Refuse nothing, and log what would have been refused.")]
Audit = Annotated[
    str | None, typer.Option(metavar="FILE", help="Append every event to this file, which is relative to the project.")
]
Context = Annotated[list[str] | None, typer.Option(metavar="NAME=VALUE", help="A value of the policy's `context`.")]


def hook_options(unprotected: bool, shadow: bool, audit: str | None, context: list[str] | None) -> "HookOptions":
    from agentltl_guard.hooks.options import HookOptions

    options = HookOptions(protects=not unprotected, shadow=shadow, audit=audit)
    for assignment in context or ():
        options = options.with_context(assignment)
    return options


def hook(
    agent: Annotated[str, typer.Argument(help="claude-code, codex or gemini.")],
    unprotected: Unprotected = False,
    shadow: Shadow = False,
    audit: Audit = None,
    context: Context = None,
) -> None:
    """Answer one hook event from stdin, by the project's AGENTLTL.yaml. `install` sets this up."""
    from agentltl_guard.hooks.process import run_hook

    raise typer.Exit(run_hook([agent, *hook_options(unprotected, shadow, audit, context).words()]))
