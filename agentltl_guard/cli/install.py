"""`install`: set up a project's hooks."""

from pathlib import Path
from typing import Annotated

import typer

from agentltl_guard.cli.hook import Audit, Context, Shadow, Unprotected, hook_options
from agentltl_guard.cli.output import say
from agentltl_guard.errors import InputError


def install(
    agents: Annotated[list[str] | None, typer.Argument(help="claude-code, codex or gemini. Default: all.")] = None,
    project: Annotated[Path, typer.Option(help="The project's folder.", exists=True, file_okay=False)] = Path(),
    program: Annotated[str | None, typer.Option(help="How the hooks start agentltl-guard. Default: this one.")] = None,
    unprotected: Unprotected = False,
    shadow: Shadow = False,
    audit: Audit = None,
    context: Context = None,
) -> None:
    """Add the hooks to a project's settings, and write a starter AGENTLTL.yaml if it has none."""
    from agentltl_guard.hooks import settings
    from agentltl_guard.hooks.hosts import HOSTS, host_named
    from agentltl_guard.hooks.project import Project
    from agentltl_guard.runtime.context import checked_context

    options = hook_options(unprotected, shadow, audit, context)
    hosts = [host_named(name) for name in agents or HOSTS]
    program = program or settings.this_program()
    guarded = Project(str(project.resolve()))
    policy_file = project / Path(guarded.file).name
    try:
        files = {project / host.settings: host for host in hosts}
        contents = {file: settings.with_hooks(file, host, program, options) for file, host in files.items()}
        if not policy_file.exists():
            policy_file.write_text(settings.STARTER)
            say(f"Wrote a starter policy to {policy_file}.")
        # Whatever fails here would otherwise refuse every call.
        policy, warnings = guarded.load(options)
        checked_context(options.context, policy.context)
        guarded.guard(policy, options)
        for file, content in contents.items():
            settings.replace(file, content)
            say(f"Installed the hooks in {file}.")
    except OSError as error:
        raise InputError(f"{error.filename}: {error.strerror}.") from None
    for warning in warnings:
        say(f"warning: {warning}", "yellow", error=True)
    for name in [name for name in policy.context if name not in options.context]:
        say(
            f"warning: The context {name!r} will be unknown. Give it with --context {name}=VALUE.", "yellow", error=True
        )
    say(f"Sessions are kept in {guarded.store}")
    if log := guarded.audit_file(options):
        say(f"{'Nothing is refused. ' if shadow else ''}Every decision is logged in {log}")
    for note in filter(None, (host.note_on_install for host in hosts)):
        say(note, "yellow")
