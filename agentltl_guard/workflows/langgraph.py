"""A compiled LangGraph. It runs in rounds: all triggered nodes in parallel, then the nodes that those trigger."""

import dis
import inspect
import re
from collections.abc import Hashable, Iterable, Iterator
from functools import cache, partial
from itertools import combinations, product
from types import CodeType
from typing import Any, NamedTuple

from agentltl_guard.errors import InputError, LimitError
from agentltl_guard.workflows.model import END, JOIN, START, Diagram, Model
from agentltl_guard.workflows.places import Choice, Fork, Place, Step

MAX_ROUTINGS = 20_000  # ways to go on from one round
_START, _END = "__start__", "__end__"
_NOTE = "Nodes are taken to route only where their own code or annotations say: a goto made in a helper is not seen."
_SEVERAL = re.compile(r"\b(list|List|Sequence|Iterable|tuple|Tuple|Send)\b")

Trigger = tuple[str, bool]  # a node, and whether it is reached by Send
Arrivals = frozenset[tuple[tuple[tuple[str, ...], str], str]]  # for each join, the nodes that it has seen finish


class Route(NamedTuple):
    targets: list[str]  # __end__ stands for none
    several: bool = False
    sends: bool = False

    def choices(self, repeated: bool) -> Iterator[frozenset[Trigger]]:
        """Each copy of a `repeated` node chooses for itself."""
        nodes = [target for target in self.targets if target != _END]
        least = 0 if self.several or _END in self.targets else 1
        for size in range(least, 1 + (len(nodes) if self.several or repeated else 1)):
            for chosen, sent in product(combinations(nodes, size), {False, self.sends}):
                yield frozenset((node, sent) for node in chosen)


def from_langgraph(compiled: Any) -> Model:
    if not _is_compiled(compiled):
        raise InputError(f"Expected a compiled LangGraph, got {type(compiled).__name__}. Is .compile() missing?")
    diagram, notes = Diagram({}, []), [_NOTE]
    return Model(_Rounds(compiled.builder, (), diagram, notes).start, diagram, notes)


def _is_compiled(value: Any) -> bool:
    return hasattr(getattr(value, "builder", None), "waiting_edges")


def _function(runnable: Any) -> Any:
    function = getattr(runnable, "func", None) or getattr(runnable, "afunc", None) or runnable
    while isinstance(function, partial):
        function = function.func
    return inspect.unwrap(function if inspect.isroutine(function) or not callable(function) else function.__call__)


def _goes_to_several(runnable: Any) -> bool:
    """Whether a `goto` is given a list, directly or through a variable. Without the source, any list counts."""
    try:
        source = inspect.getsource(_function(runnable))
    except (OSError, TypeError):
        return "list" in _clues(runnable)[1]
    variables = "|".join(["goto", *re.findall(r"\bgoto\s*=\s*(\w+)", source)])
    return bool(re.search(rf"\b({variables})(\s*(:[^=\n]*)?=\s*(\[|list\(|sorted\(|\([^()]*,)|\.append)", source))


def _clues(runnable: Any) -> tuple[str, set[str]]:
    """A function's return annotation, and the names that its code uses."""
    function = _function(runnable)
    words: set[str] = set()
    parts = [getattr(function, "__code__", None)]
    for part in parts:
        if isinstance(part, CodeType):
            parts += [*part.co_consts, *part.co_names, *part.co_freevars]
            words |= {"list"} if _builds_list(part) else set()
        elif isinstance(part, tuple):
            parts += part
        elif isinstance(part, str):
            words.add(part)
    return str(getattr(function, "__annotations__", {}).get("return", "")), words


def _builds_list(code: CodeType) -> bool:
    return any(instruction.opname == "BUILD_LIST" for instruction in dis.get_instructions(code))


class _Rounds:
    def __init__(self, builder: Any, path: tuple[str, ...], diagram: Diagram, notes: list[str]) -> None:
        self.nodes, self.path, self.notes = builder.nodes, path, notes
        self.joins = sorted(join for join in builder.waiting_edges if join[1] != _END)
        self.routes: dict[str, list[Route]] = {name: [] for name in (_START, *self.nodes)}
        for source, target in sorted(builder.edges):
            self.routes[source].append(Route([target]))
        for source, branches in builder.branches.items():
            self.routes[source] += [self._router(source, branch) for branch in branches.values()]
        diagram.labels[path, _START] = START
        self.inner: dict[str, _Rounds] = {}
        for name, node in self.nodes.items():
            if node.error_handler_node:
                raise InputError(f"The node {name!r} has an error_handler, which is not modelled.")
            if node.retry_policy:
                notes.append(f"{name!r} has a retry policy. Steps are taken to succeed, so retries are not counted.")
            if _is_compiled(node.runnable):
                self.inner[name] = _Rounds(node.runnable.builder, (*path, name), diagram, notes)
            else:
                diagram.labels[path, name] = name
            self.routes[name] += self._goto(name, node)
        self._draw(diagram)
        self._arms = cache(self._new_arms)  # cached, since places are told apart by identity
        self._after = cache(lambda *state: Choice(partial(self._next_rounds, *state)))
        self.start = self._after(frozenset([(_START, False)]), frozenset(), frozenset())

    def _router(self, source: str, branch: Any) -> Route:
        returns, words = _clues(branch.path)
        single = not _SEVERAL.search(returns) and re.search(r"\b(Literal|str|bool|int)\b", returns)
        several = not single and bool(_SEVERAL.search(returns) or words & {"list", "sorted", "Send"})
        if not (single or several):
            self.notes.append(f"The router after {source!r} has no return type, and is taken to pick one target.")
        targets = branch.ends and branch.ends.values()
        return self._route(source, targets, several, "Send" in words or "Send" in returns)

    def _goto(self, name: str, node: Any) -> list[Route]:
        returns, words = _clues(node.runnable)
        if "PARENT" in words or "__parent__" in words:
            raise InputError(f"The node {name!r} uses Command.PARENT, which is not modelled.")
        if not (node.ends or words & {"goto", "Send"} or "Command" in returns):
            return []
        always = node.ends and re.fullmatch(r"[\w.]*Command\[.*\]", returns) and not self.routes[name]
        targets = node.ends and [*node.ends, *([] if always else [_END])]
        return [self._route(name, targets, "Send" in words or _goes_to_several(node.runnable), "Send" in words)]

    def _route(self, source: str, targets: Iterable[str] | None, several: bool, sends: bool) -> Route:
        if not targets:
            self.notes.append(f"Routing after {source!r} is undeclared, so any node is assumed to be its target.")
        if sends:
            self.notes.append(f"Send after {source!r} is taken to run its targets any number of times, two at once.")
        route = Route(list(dict.fromkeys(targets or [*self.nodes, _END])), several, sends)
        if unknown := set(route.targets) - {*self.nodes, _END}:
            raise InputError(
                f"The node {source!r} routes to {min(unknown)!r}, outside its graph: that is not modelled."
            )
        return route

    def _draw(self, diagram: Diagram) -> None:
        def node(name: str, side: str) -> Hashable:
            return ((*self.path, name), side) if name in self.inner else (self.path, name)

        edges = [(source, each) for source, routes in self.routes.items() for route in routes for each in route.targets]
        leading = {source for source, _ in edges}.union(*(sources for sources, _ in self.joins))
        edges += [(name, _END) for name in self.nodes if name not in leading]
        diagram.edges.extend((node(source, _END), node(target, _START)) for source, target in dict.fromkeys(edges))
        for sources, target in self.joins:
            join = (self.path, sources, target)
            diagram.labels[join] = JOIN
            diagram.edges.extend([*((node(source, _END), join) for source in sources), (join, node(target, _START))])
        diagram.labels[self.path, _END] = END

    def _next_rounds(self, ran: frozenset[Trigger], arrived: Arrivals, deferred: frozenset[str]) -> Iterator[Place]:
        names = {name for name, _ in ran}
        arrived |= {(join, source) for join in self.joins for source in join[0] if source in names}
        full = [join for join in self.joins if all((join, source) in arrived for source in join[0])]
        routings = {frozenset((target, False) for _, target in full): None}
        for route, repeated in ((route, sent) for name, sent in sorted(ran) for route in self.routes[name]):
            before, routings = routings, {}
            for tried, chosen in enumerate(route.choices(repeated)):
                routings |= dict.fromkeys(routing | chosen for routing in before)
                if max(tried, len(routings)) > MAX_ROUTINGS:
                    raise LimitError(f"a round of the graph can go on in more than {MAX_ROUTINGS:,} ways")
        for routing in routings:
            waiting = deferred | {name for name, sent in routing if self.nodes[name].defer and not sent}
            now = frozenset((name, sent) for name, sent in routing if sent or name not in waiting)
            if all(sent for _, sent in now):  # deferred nodes wait for edges, but not for a Send
                now, waiting = now | {(name, False) for name in waiting}, frozenset()
            kept = frozenset(pair for pair in arrived if pair[0] not in full or pair[0][1] in waiting)
            arms = tuple(arm for trigger in sorted(now) for arm in self._arms(*trigger))
            yield Fork(arms, self._after(now, kept, waiting)) if now else None

    def _new_arms(self, name: str, sent: bool) -> tuple[Place, ...]:
        def once(then: Place) -> Place:
            inner = self.inner.get(name)
            run = Fork((inner.start,), Choice([then])) if inner else Step(name, then, (self.path, name))
            return Choice([run, then]) if self.nodes[name].cache_policy else run

        if not sent:
            return (once(None),)
        again = Choice([])
        again.options = [None, once(again)]
        return once(again), again
