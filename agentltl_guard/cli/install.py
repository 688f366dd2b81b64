"""`install`: set up a project's hooks."""

from pathlib import Path
from typing import Annotated

import typer

from agentltl_guard.cli.hook import Unprotected
from agentltl_guard.cli.output import say
from agentltl_guard.errors import InputError


def install(
    agents: Annotated[list[str] | None, typer.Argument(help="claude-code, codex, or by default both.")] = None,
    project: Annotated[Path, typer.Option(help="The project's folder.", exists=True, file_okay=False)] = Path(),
    program: Annotated[str | None, typer.Option(help="How the hooks start agentltl-guard. Default: this one.")] = None,
    unprotected: Unprotected = False,
) -> None:
    """Add the hooks to a project's settings, and write a starter AGENTLTL.yaml if it has none."""
    from agentltl_guard.hooks import HOSTS, host_named, settings
    from agentltl_guard.hooks.project import Project

    place, names = Project(str(project.resolve())), agents or HOSTS
    files = {project / host_named(name).settings: name for name in names}
    program, policy = program or settings.this_program(), Path(place.file)
    try:
        texts = {
            file: settings.with_hooks(file, name, program, protects=not unprotected) for file, name in files.items()
        }
        if not policy.exists():
            policy.write_text(settings.STARTER)
            say(f"Wrote a starter policy to {project / policy.name}.")
        _, warnings = place.load(not unprotected)  # a policy that does not load would refuse every call
        for file, content in texts.items():
            settings.replace(file, content)
            say(f"Installed the hooks in {file}.")
    except OSError as error:
        raise InputError(f"{error.filename}: {error.strerror}.") from None
    for warning in warnings:
        say(f"warning: {warning}", "yellow", error=True)
    say(f"Sessions are kept in {place.store}")
    if "codex" in names:
        say("Codex skips hooks until you trust them: start it in this project and use /hooks.", "yellow")
