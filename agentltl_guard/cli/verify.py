"""`verify`: check every order of steps that a workflow permits."""

import re
import sys
from contextlib import redirect_stdout
from importlib import import_module
from operator import attrgetter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from agentltl_guard.cli.output import emit, say
from agentltl_guard.cli.policies import PredicatesModule, load_policy
from agentltl_guard.errors import InputError

if TYPE_CHECKING:
    from agentltl_guard.workflows import Verification, Workflow

_STYLES = {"holds": "green", "violated": "red", "out-of-scope": "yellow", "undecided": "red"}
_WORKFLOW = "A YAML or JSON file (a description, Mastra or XState), or module:graph for a compiled LangGraph."
_DRAW = "Write the workflow with its first counterexample marked: DOT for .dot and .gv, otherwise Mermaid."


def verify(
    policies: Annotated[list[Path], typer.Argument(metavar="POLICY...", help="Policy files.")],
    workflow: Annotated[str, typer.Option(metavar="FILE", help=_WORKFLOW)],
    as_json: Annotated[bool, typer.Option("--json", help="One JSON line per rule.")] = False,
    draw: Annotated[Path | None, typer.Option(metavar="FILE", help=_DRAW)] = None,
    max_moves: Annotated[int | None, typer.Option(min=1, help="The bound on the search (500,000).")] = None,
    predicates: PredicatesModule = None,
) -> None:
    """Check every order of steps that a workflow permits."""
    from agentltl_guard import workflows
    from agentltl_guard.workflows.transitions import MAX_MOVES

    loaded = {path: load_policy(path, predicates) for path in policies}
    declared = _load_workflow(workflow)
    results = {path: workflows.verify(declared, loaded[path], max_moves=max_moves or MAX_MOVES) for path in loaded}
    if draw is not None:
        _draw(declared, results, draw)
    if as_json:
        for path, result in results.items():
            for finding in result:
                emit({**finding.to_dict(), "policy": str(path), "notes": result.notes})
    else:
        _report(results)
    if not all(results.values()):
        raise typer.Exit(1)


def _report(results: "dict[Path, Verification]") -> None:
    for path, result in results.items():
        if len(results) > 1:
            say(str(path), "bold")
        for finding in result:
            headline, _, details = str(finding).partition("\n")
            say(headline, _STYLES[finding.verdict])
            if details:
                say(details)
    notes = dict.fromkeys(note for result in results.values() for note in result.notes)
    say("\n".join(["", *notes]), "dim")


def _draw(workflow: "Workflow", results: "dict[Path, Verification]", file: Path) -> None:
    violated = (finding for result in results.values() for finding in result if finding.verdict == "violated")
    render = workflow.to_dot if file.suffix in (".dot", ".gv") else workflow.to_mermaid
    try:
        file.write_text(render(next(violated, None)), "utf-8")
    except OSError as error:
        raise InputError(f"{file}: cannot be written: {error.strerror}.") from None


def _load_workflow(source: str) -> "Workflow":
    from agentltl_guard.workflows import Workflow

    module, _, attribute = source.rpartition(":")
    names_an_object = module and re.fullmatch(r"[\w.]+", attribute) and not Path(source).exists()
    if not names_an_object:
        return Workflow.from_file(source)
    folder, name = (Path(module).parent, Path(module).stem) if module.endswith(".py") else (Path(), module)
    sys.path.insert(0, str(folder.resolve()))
    try:
        with redirect_stdout(sys.stderr):  # what the module prints must not mix with JSON lines
            value = attrgetter(attribute)(import_module(name))
    except (Exception, SystemExit) as error:  # Importing runs the user's code, which may raise anything.
        raise InputError(f"Cannot load {source}: {type(error).__name__}: {error}") from None
    return value if isinstance(value, Workflow) else Workflow.from_langgraph(value)
