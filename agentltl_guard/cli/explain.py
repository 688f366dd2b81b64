"""`explain`: a rule in plain words, with a passing and a failing run, or its automaton."""

from typing import TYPE_CHECKING, Annotated

import typer

from agentltl_guard.cli.output import emit, say
from agentltl_guard.cli.policies import PolicyFile, PredicatesModule, load_policy
from agentltl_guard.errors import InputError

if TYPE_CHECKING:
    from agentltl_guard.analysis.explain import Explanation


def explain(
    policy: PolicyFile,
    rule: Annotated[str | None, typer.Argument(help="A rule's id. By default, every rule.")] = None,
    mermaid: Annotated[bool, typer.Option("--mermaid", help="Print the automaton as Mermaid instead.")] = False,
    dot: Annotated[bool, typer.Option("--dot", help="Print the automaton as DOT instead.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="One JSON line per rule.")] = False,
    predicates: PredicatesModule = None,
) -> None:
    """Say what rules mean, with a run that passes and a run that fails."""
    from agentltl_guard.analysis import explain as analysis

    loaded = load_policy(policy, predicates)
    for id in [rule] if rule else loaded.machines:
        explanation = analysis.explain(loaded, id)
        if as_json:
            _emit(explanation)
        elif mermaid or dot:
            _draw(explanation, mermaid)
        else:
            _describe(explanation)


def _emit(explanation: "Explanation") -> None:
    fields = explanation._asdict()
    graph = fields.pop("graph")
    emit({**fields, "mermaid": graph and graph.to_mermaid(), "dot": graph and graph.to_dot()})


def _draw(explanation: "Explanation", as_mermaid: bool) -> None:
    graph = explanation.graph
    if graph is None:
        raise InputError(f"Rule {explanation.rule!r} cannot be drawn: with nested quantifiers its states hold values.")
    say(graph.to_mermaid() if as_mermaid else graph.to_dot())


def _describe(explanation: "Explanation") -> None:
    say(f"{explanation.rule}: {explanation.words}", "bold")
    say(f"  Formula: {explanation.formula}")
    say(f"  Kind:    {explanation.kind}")
    say(f"  Cost:    {explanation.cost}")
    say(f"  Passes:  {_run_text(explanation.passing)}")
    say(f"  Fails:   {_run_text(explanation.failing)}")


def _run_text(run: list[str] | None) -> str:
    return "(no short run found)" if run is None else ", then ".join(run)
