"""A workflow described as a graph (`initial`, `nodes`, `edges`) or as a structure (`steps`)."""

from collections.abc import Hashable, Iterable, Mapping
from typing import Any, NamedTuple

from agentltl_guard.errors import did_you_mean
from agentltl_guard.policy.documents import MAX_NESTING, MAX_VALUES, Document, Location
from agentltl_guard.workflows.model import CHOICE, END, JOIN, PARALLEL, START, Diagram, GraphModel, Junction, Model
from agentltl_guard.workflows.transitions import Choice, Fork, Remainder, Step

MAX_SUGGESTED = 5_000  # names among which a misspelt one is looked for
_GRAPH_KEYS = ["initial", "nodes", "edges"]
_BLOCKS = ["parallel", "branch", "loop"]


def from_description(document: Document, notes: Iterable[str] = ()) -> Model:
    data = document.data
    if not isinstance(data, Mapping) or not data:
        raise document.error((), "A workflow is a mapping with `steps`, or with `initial`, `nodes` and `edges`.")
    known = ["steps"] if "steps" in data else _GRAPH_KEYS
    for key in data:
        if key not in (*known, "name", "description"):
            hint = did_you_mean(str(key), [each for each in ("steps", *_GRAPH_KEYS) if each != key])
            message = f"Unexpected key {key!r}: give either `steps`, or `initial`, `nodes` and `edges`.{hint}"
            raise document.error((key,), message, at_key=True)
    return _StructureReader(document).model(notes) if "steps" in data else _read_graph(document)


def _list_of(what: str, document: Document, value: Any, at: Location) -> list[Any]:
    if not isinstance(value, list | tuple):
        raise document.error(at, f"Expected a list of {what}.")
    return list(value)


def _step_name(document: Document, value: Any, at: Location) -> str:
    if not isinstance(value, str) or not value:
        raise document.error(at, f"Expected the name of a step as text, got {value!r:.60}.")
    return value


def _read_graph(document: Document) -> GraphModel:
    data = document.data
    for key in _GRAPH_KEYS:
        if key not in data:
            raise document.error((), f"A graph needs `initial`, `nodes` and `edges`, and `{key}` is missing.")
    successors: dict[str, list[str]] = {}
    for index, name in enumerate(_list_of("names", document, data["nodes"], ("nodes",))):
        if _step_name(document, name, ("nodes", index)) in successors:
            raise document.error(("nodes", index), f"The node {name!r} is listed twice.")
        successors[name] = []

    def listed_node(value: Any, *at: str | int) -> str:
        name = _step_name(document, value, at)
        if name not in successors:
            hint = did_you_mean(name, list(successors)[:MAX_SUGGESTED])
            raise document.error(at, f"{name!r} is not in `nodes`.{hint}")
        return name

    for index, edge in enumerate(_list_of("[from, to] pairs", document, data["edges"], ("edges",))):
        if not isinstance(edge, list | tuple) or len(edge) != 2:
            raise document.error(("edges", index), "An edge is a pair: [from, to].")
        source = listed_node(edge[0], "edges", index, 0)
        successors[source].append(listed_node(edge[1], "edges", index, 1))
    return GraphModel(listed_node(data["initial"], "initial"), successors)


class _Entry(NamedTuple):
    """Where a part of a structure begins, in the transition system and in the diagram."""

    remainder: Remainder
    node: Hashable


class _StructureReader:
    """It builds from the end backwards: each part is given the entry of what follows it."""

    def __init__(self, document: Document) -> None:
        self._document = document
        self._diagram = Diagram({END: END}, [])

    def model(self, notes: Iterable[str]) -> Model:
        start = self._sequence(self._document.data["steps"], ("steps",), _Entry(None, END))
        labels, edges = self._diagram
        if not any(isinstance(label, str) for label in labels.values()):
            raise self._document.error(("steps",), "The workflow has no steps.")
        forwards = Diagram({START: START, **dict(reversed(labels.items()))}, [(START, start.node), *reversed(edges)])
        return Model(start.remainder, forwards, notes)

    def _sequence(self, items: Any, at: Location, then: _Entry) -> _Entry:
        if len(at) > MAX_NESTING or len(self._diagram.labels) > MAX_VALUES:
            problem = f"The workflow has more than {MAX_VALUES:,} parts or is nested too deep."
            raise self._document.error(at[:2], problem)
        for index, item in reversed(list(enumerate(_list_of("steps", self._document, items, at)))):
            if isinstance(item, Mapping):
                then = self._block(item, (*at, index), then)
            else:
                name = _step_name(self._document, item, (*at, index))
                node = self._draw(name, then.node)
                then = _Entry(Step(name, then.remainder, node), node)
        return then

    def _block(self, item: Mapping[str, Any], at: Location, then: _Entry) -> _Entry:
        kind = next(iter(item), "")
        if len(item) != 1 or kind not in _BLOCKS:
            keys = ", ".join(map(repr, item)) or "none"
            hint = did_you_mean(str(kind), _BLOCKS) if len(item) == 1 else ""
            raise self._document.error(at, f"A block has one key, `parallel`, `branch` or `loop`; got {keys}.{hint}")
        at = (*at, kind)
        parts = _list_of("steps" if kind == "loop" else "lists of steps", self._document, item[kind], at)
        if not parts:
            raise self._document.error(at, f"This `{kind}` is empty.")
        build = {"loop": self._loop, "branch": self._branch, "parallel": self._parallel}[kind]
        return build(parts, at, then)

    def _loop(self, steps: list[Any], at: Location, then: _Entry) -> _Entry:
        again = Choice([])
        test = self._draw(CHOICE, then.node)
        body = self._sequence(steps, at, _Entry(again, test))
        again.options = [then.remainder, body.remainder]
        self._diagram.edges.append((test, body.node))
        return body

    def _branch(self, parts: list[Any], at: Location, then: _Entry) -> _Entry:
        arms = self._arms(parts, at, then)
        return _Entry(Choice([arm.remainder for arm in arms]), self._draw(CHOICE, *(arm.node for arm in arms)))

    def _parallel(self, parts: list[Any], at: Location, then: _Entry) -> _Entry:
        arms = self._arms(parts, at, _Entry(None, self._draw(JOIN, then.node)))
        fork = Fork(tuple(arm.remainder for arm in arms), join=Choice([then.remainder]))
        return _Entry(fork, self._draw(PARALLEL, *(arm.node for arm in arms)))

    def _arms(self, parts: list[Any], at: Location, then: _Entry) -> list[_Entry]:
        backwards = [self._sequence(parts[index], (*at, index), then) for index in reversed(range(len(parts)))]
        return backwards[::-1]

    def _draw(self, label: str | Junction, *targets: Hashable) -> Hashable:
        node = len(self._diagram.labels)
        self._diagram.labels[node] = label
        self._diagram.edges.extend((node, target) for target in reversed(targets))
        return node
