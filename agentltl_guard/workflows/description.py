"""A workflow described as a graph (`initial`, `nodes`, `edges`) or as a structure (`steps`)."""

from collections.abc import Hashable, Iterable, Mapping
from typing import Any

from agentltl_guard.errors import did_you_mean
from agentltl_guard.policy.documents import MAX_NESTING, MAX_VALUES, Document, Location
from agentltl_guard.workflows.model import CHOICE, END, JOIN, PARALLEL, START, Diagram, Graph, Junction, Model
from agentltl_guard.workflows.places import Choice, Fork, Place, Step

_GRAPH, _BLOCKS = ["initial", "nodes", "edges"], ["parallel", "branch", "loop"]


def from_description(document: Document, notes: Iterable[str] = ()) -> Model:
    data = document.data
    if not isinstance(data, Mapping) or not data:
        raise document.error((), "A workflow is a mapping with `steps`, or with `initial`, `nodes` and `edges`.")
    known = ["steps"] if "steps" in data else _GRAPH
    for key in data:
        if key not in (*known, "name", "description"):
            hint = did_you_mean(str(key), [each for each in ("steps", *_GRAPH) if each != key])
            message = f"Unexpected key {key!r}: give either `steps`, or `initial`, `nodes` and `edges`.{hint}"
            raise document.error((key,), message, at_key=True)
    if "steps" not in data:
        return _graph(document)
    structure = _Structure(document)
    start, node = structure.sequence(data["steps"], ("steps",), None, END)
    structure.diagram.edges.append((START, node))
    labels, edges = structure.diagram
    if not any(isinstance(label, str) for label in labels.values()):
        raise document.error(("steps",), "The workflow has no steps.")
    return Model(start, Diagram({START: START, **dict(reversed(labels.items()))}, edges[::-1]), notes)


def _listed(document: Document, value: Any, at: Location, what: str) -> list[Any]:
    if not isinstance(value, list | tuple):
        raise document.error(at, f"Expected a list of {what}.")
    return list(value)


def _name(document: Document, value: Any, at: Location) -> str:
    if not isinstance(value, str) or not value:
        raise document.error(at, f"Expected the name of a step as text, got {value!r:.60}.")
    return value


def _graph(document: Document) -> Graph:
    data = document.data
    for key in _GRAPH:
        if key not in data:
            raise document.error((), f"A graph needs `initial`, `nodes` and `edges`, and `{key}` is missing.")
    successors: dict[str, list[str]] = {}
    for index, name in enumerate(_listed(document, data["nodes"], ("nodes",), "names")):
        if _name(document, name, ("nodes", index)) in successors:
            raise document.error(("nodes", index), f"The node {name!r} is listed twice.")
        successors[name] = []

    def node(name: Any, *at: str | int) -> str:
        if _name(document, name, at) not in successors:
            raise document.error(at, f"{name!r} is not in `nodes`.{did_you_mean(name, list(successors)[:5_000])}")
        return str(name)

    for index, edge in enumerate(_listed(document, data["edges"], ("edges",), "[from, to] pairs")):
        if not isinstance(edge, list | tuple) or len(edge) != 2:
            raise document.error(("edges", index), "An edge is a pair: [from, to].")
        successors[node(edge[0], "edges", index, 0)].append(node(edge[1], "edges", index, 1))
    return Graph(node(data["initial"], "initial"), successors)


class _Structure:
    """Builds from the end backwards: each part is given the place, and the diagram's node, that follow it."""

    def __init__(self, document: Document) -> None:
        self.document, self.diagram = document, Diagram({END: END}, [])

    def sequence(self, items: Any, at: Location, then: Place, node: Hashable) -> tuple[Place, Hashable]:
        if len(at) > MAX_NESTING or len(self.diagram.labels) > MAX_VALUES:
            raise self.document.error(at[:2], f"The workflow has more than {MAX_VALUES:,} parts or is nested too deep.")
        for index, item in reversed(list(enumerate(_listed(self.document, items, at, "steps")))):
            if isinstance(item, Mapping):
                then, node = self._block(item, (*at, index), then, node)
            else:
                name = _name(self.document, item, (*at, index))
                node = self._draw(name, node)
                then = Step(name, then, node)
        return then, node

    def _block(self, item: Mapping[str, Any], at: Location, then: Place, node: Hashable) -> tuple[Place, Hashable]:
        kind = next(iter(item), "")
        if len(item) != 1 or kind not in _BLOCKS:
            keys, hint = ", ".join(map(repr, item)) or "none", did_you_mean(str(kind), _BLOCKS) * (len(item) == 1)
            raise self.document.error(at, f"A block has one key, `parallel`, `branch` or `loop`; got {keys}.{hint}")
        at = (*at, kind)
        parts = _listed(self.document, item[kind], at, "steps" if kind == "loop" else "lists of steps")
        if not parts:
            raise self.document.error(at, f"This `{kind}` is empty.")
        if kind == "loop":
            again, test = Choice([]), self._draw(CHOICE, node)
            body, first = self.sequence(parts, at, again, test)
            again.options = [then, body]
            self.diagram.edges.append((test, first))
            return body, first
        after = (then, node) if kind == "branch" else (None, self._draw(JOIN, node))
        arms = [self.sequence(arm, (*at, index), *after) for index, arm in reversed(list(enumerate(parts)))]
        places, firsts = zip(*arms[::-1], strict=True)
        if kind == "branch":
            return Choice([*places]), self._draw(CHOICE, *firsts)
        return Fork(places, Choice([then])), self._draw(PARALLEL, *firsts)

    def _draw(self, label: str | Junction, *targets: Hashable) -> Hashable:
        node = len(self.diagram.labels)
        self.diagram.labels[node] = label
        self.diagram.edges.extend((node, target) for target in reversed(targets))
        return node
