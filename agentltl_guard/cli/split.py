"""`split`: show a shell line as the calls that rules see."""

import json
import os
from pathlib import Path
from typing import Annotated, Any

import typer

from agentltl_guard.cli.output import emit, say
from agentltl_guard.cli.policies import PredicatesModule, load_policy
from agentltl_guard.unknown import Unknown


def split(
    line: Annotated[str, typer.Argument(help="A shell line, in quotes. It is not run.")],
    policy: Annotated[Path | None, typer.Option(help="A policy whose `tools` add commands.")] = None,
    predicates: PredicatesModule = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON Lines, with every argument.")] = False,
) -> None:
    """Show a shell line as the calls that a hook in this folder would see. Exit 2 if it cannot be read."""
    from agentltl_guard.shell import Splitter

    loaded = None if policy is None else load_policy(policy, predicates)
    splitter = Splitter(loaded.tools if loaded else None, looks_at_disk=True)
    result = splitter.split(line, os.getcwd(), loaded.root if loaded else None)
    for command in result.commands:
        arguments = {name: _as_json(value) for name, value in command.args.items()}
        if as_json:
            emit({"tool": command.tool, "args": arguments})
        else:
            given = {name: value for name, value in arguments.items() if value not in (False, [])}
            say(f"{command.tool} {json.dumps(given, ensure_ascii=False)}")
    if result.unreadable:
        say(f"The line cannot be read: {result.unreadable}.", "red", error=True)
        raise typer.Exit(2)


def _as_json(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_as_json, value))
    return {"unknown": value.text} if isinstance(value, Unknown) else value
