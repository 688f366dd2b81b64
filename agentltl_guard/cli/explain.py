"""`explain`: a rule in plain words, with a passing and a failing run, or its automaton."""

from pathlib import Path
from typing import Annotated

import typer

from agentltl_guard.cli.output import emit, say
from agentltl_guard.errors import InputError


def explain(
    policy: Annotated[Path, typer.Argument(help="The policy file.")],
    rule: Annotated[str | None, typer.Argument(help="A rule's id. By default, every rule.")] = None,
    mermaid: Annotated[bool, typer.Option("--mermaid", help="Print the automaton as Mermaid instead.")] = False,
    dot: Annotated[bool, typer.Option("--dot", help="Print the automaton as DOT instead.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="One JSON line per rule.")] = False,
) -> None:
    """Say what rules mean, with a run that passes and a run that fails."""
    from agentltl_guard.analysis import explain as analysis
    from agentltl_guard.policy.rules import Policy

    loaded = Policy.from_file(policy)
    for each in (analysis.explain(loaded, id) for id in ([rule] if rule else loaded.machines)):
        graph = each.graph
        if as_json:
            fields = {name: value for name, value in each._asdict().items() if name != "graph"}
            emit({**fields, "mermaid": graph and graph.to_mermaid(), "dot": graph and graph.to_dot()})
        elif not (mermaid or dot):
            say(f"{each.rule}: {each.words}", "bold")
            say(f"  Formula: {each.formula}\n  Kind:    {each.kind}\n  Cost:    {each.cost}")
            for label, run in (("Passes: ", each.passing), ("Fails:  ", each.failing)):
                say(f"  {label} {'(no short run found)' if run is None else ', then '.join(run)}")
        elif graph is None:
            raise InputError(f"Rule {each.rule!r} cannot be drawn: with nested quantifiers its states hold values.")
        else:
            say(graph.to_mermaid() if mermaid else graph.to_dot())
