"""`verify`: check every order of steps that a workflow permits."""

import re
import sys
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from agentltl_guard.cli.output import emit, say
from agentltl_guard.errors import InputError

if TYPE_CHECKING:
    from agentltl_guard.workflows import Workflow

_STYLES = {"holds": "green", "violated": "red", "out-of-scope": "yellow", "undecided": "red"}
_WORKFLOW = "A YAML or JSON file (a description, Mastra or XState), or module:graph for a compiled LangGraph."
_DRAW = "Write the workflow with its first counterexample marked: DOT for .dot and .gv, otherwise Mermaid."


def verify(
    policies: Annotated[list[Path], typer.Argument(metavar="POLICY...", help="Policy files.")],
    workflow: Annotated[str, typer.Option(metavar="FILE", help=_WORKFLOW)],
    as_json: Annotated[bool, typer.Option("--json", help="One JSON line per rule.")] = False,
    draw: Annotated[Path | None, typer.Option(metavar="FILE", help=_DRAW)] = None,
    max_moves: Annotated[int | None, typer.Option(min=1, help="The bound on the search (500,000).")] = None,
) -> None:
    """Check every order of steps that a workflow permits."""
    from agentltl_guard import workflows
    from agentltl_guard.policy.rules import Policy
    from agentltl_guard.workflows.places import MAX_MOVES

    loaded, declared = [Policy.from_file(path) for path in policies], _load(workflow)
    results = [workflows.verify(declared, policy, max_moves=max_moves or MAX_MOVES) for policy in loaded]
    if draw is not None:
        violated = next((each for result in results for each in result if each.verdict == "violated"), None)
        try:
            draw.write_text(
                (declared.to_dot if draw.suffix in (".dot", ".gv") else declared.to_mermaid)(violated), "utf-8"
            )
        except OSError as error:
            raise InputError(f"{draw}: cannot be written: {error.strerror}.") from None
    for path, result in zip(policies, results, strict=True):
        if len(policies) > 1 and not as_json:
            say(str(path), "bold")
        for finding in result:
            if as_json:
                emit({**finding.to_dict(), "policy": str(path), "notes": result.notes})
            else:
                headline, _, details = str(finding).partition("\n")
                say(headline, _STYLES[finding.verdict])
                if details:
                    say(details)
    if not as_json:
        say("\n".join(["", *dict.fromkeys(note for result in results for note in result.notes)]), "dim")
    if not all(results):
        raise typer.Exit(1)


def _load(source: str) -> "Workflow":
    from contextlib import redirect_stdout
    from operator import attrgetter

    from agentltl_guard.workflows import Workflow

    module, _, attribute = source.rpartition(":")
    if not (module and re.fullmatch(r"[\w.]+", attribute)) or Path(source).exists():
        return Workflow.from_file(source)
    file = Path(module)
    sys.path.insert(0, str((file.parent if file.suffix == ".py" else Path()).resolve()))
    try:
        with redirect_stdout(sys.stderr):  # what the module prints must not mix with JSON lines
            value = attrgetter(attribute)(import_module(file.stem if file.suffix == ".py" else module))
    except (Exception, SystemExit) as error:
        raise InputError(f"Cannot load {source}: {type(error).__name__}: {error}") from None
    return value if isinstance(value, Workflow) else Workflow.from_langgraph(value)
