"""The public face of a declared workflow."""

from os import PathLike
from typing import Any

from agentltl_guard.policy.documents import Document, read_document
from agentltl_guard.policy.rules import Rule
from agentltl_guard.workflows import drawing
from agentltl_guard.workflows.description import from_description
from agentltl_guard.workflows.enforcement import as_formula
from agentltl_guard.workflows.findings import Finding
from agentltl_guard.workflows.langgraph import from_langgraph
from agentltl_guard.workflows.mastra import from_mastra
from agentltl_guard.workflows.model import Model
from agentltl_guard.workflows.xstate import from_xstate


class Workflow:
    """A declared order of steps, to check with `verify` or to enforce with `as_rule`.

    Give it a structure (`steps`) or a graph (`initial`, `nodes`, `edges`), as in a workflow file:

    >>> Workflow(steps=["plan", {"parallel": [["lint"], ["test"]]}, "ship"]).steps
    ['plan', 'lint', 'test', 'ship']
    """

    def __init__(self, source: Any = None, /, **description: Any) -> None:
        self.model = source if isinstance(source, Model) else _read(Document(description or source))

    @classmethod
    def from_dict(cls, data: Any) -> "Workflow":
        """A description, a Mastra serialized step graph or an XState machine, told apart by their shape."""
        return cls(data)

    @classmethod
    def from_file(cls, path: str | PathLike[str]) -> "Workflow":
        """The same, as YAML or JSON."""
        return cls(_read(read_document(path)))

    @classmethod
    def from_langgraph(cls, compiled: Any) -> "Workflow":
        """The nodes of a compiled LangGraph, in every order in which it may run them."""
        return cls(from_langgraph(compiled))

    @property
    def steps(self) -> list[str]:
        """The names of the steps."""
        return list(self.model.steps)

    def to_mermaid(self, finding: Finding | None = None) -> str:
        """The diagram as Mermaid text, with the finding's counterexample marked."""
        return drawing.mermaid(self.model.diagram, finding.nodes if finding else ())

    def to_dot(self, finding: Finding | None = None) -> str:
        """The same as DOT."""
        return drawing.dot(self.model.diagram, finding.nodes if finding else ())

    def as_rule(self, id: str = "workflow", *, states: bool = False, **options: Any) -> Rule:
        """A rule that calls of the steps may only follow the edges, and must reach an end. Other tools pass.

        With `states`, the steps are reported states instead of calls. `options` are those of `Rule`.
        """
        return Rule(id, as_formula(self.model, states), **options)


def _read(document: Document) -> Model:
    keys = document.data if isinstance(document.data, dict) else {}
    if isinstance(document.data, list) or "serializedStepGraph" in keys:
        return from_mastra(document)
    return from_xstate(document) if "states" in keys else from_description(document)
