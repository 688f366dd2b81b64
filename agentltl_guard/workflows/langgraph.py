"""A compiled LangGraph. It runs in rounds: all triggered nodes in parallel, then the nodes that those trigger."""

from collections.abc import Hashable, Iterator
from functools import cache, partial
from typing import Any, NamedTuple

from agentltl_guard.errors import InputError, LimitError
from agentltl_guard.workflows import model
from agentltl_guard.workflows.model import Diagram, Model
from agentltl_guard.workflows.routing import END, START, Trigger, routes_of
from agentltl_guard.workflows.transitions import Choice, Fork, Remainder, Step

MAX_ROUTINGS = 20_000  # ways to go on from one round
_NOTE = (
    "Nodes are taken to route only where their code or annotations say: a goto made in a tool or method is not seen."
)


def from_langgraph(compiled: Any) -> Model:
    if not _is_compiled(compiled):
        raise InputError(f"Expected a compiled LangGraph, got {type(compiled).__name__}. Is .compile() missing?")
    diagram = Diagram({}, [])
    notes = [_NOTE]
    return Model(_Graph(compiled.builder, (), diagram, notes).start, diagram, notes)


def _is_compiled(value: Any) -> bool:
    return hasattr(getattr(value, "builder", None), "waiting_edges")


class _Join(NamedTuple):
    sources: tuple[str, ...]
    target: str


class _Arrival(NamedTuple):
    """A join has seen one of its sources finish."""

    join: _Join
    source: str


class _Round(NamedTuple):
    """A round that has run, and all else that decides the next one."""

    ran: frozenset[Trigger]
    arrivals: frozenset[_Arrival] = frozenset()
    deferred: frozenset[str] = frozenset()  # the nodes that wait until nothing else is left


class _Graph:
    def __init__(self, builder: Any, path: tuple[str, ...], diagram: Diagram, notes: list[str]) -> None:
        """`path` names the nodes that this graph is a subgraph of. It adds itself to the diagram and the notes."""
        self._nodes = builder.nodes
        self._path = path
        self._joins = sorted(_Join(sources, target) for sources, target in builder.waiting_edges if target != END)
        self._routes = routes_of(builder, notes)
        self._subgraphs: dict[str, _Graph] = {}
        diagram.labels[path, START] = model.START
        for name, node in self._nodes.items():
            if node.error_handler_node:
                raise InputError(f"The node {name!r} has an error_handler, which is not modelled.")
            if node.retry_policy:
                notes.append(f"{name!r} has a retry policy. Steps are taken to succeed, so retries are not counted.")
            if _is_compiled(node.runnable):
                self._subgraphs[name] = _Graph(node.runnable.builder, (*path, name), diagram, notes)
            else:
                diagram.labels[path, name] = name
        self._draw_edges(diagram)
        diagram.labels[path, END] = model.END

        # Remainders are told apart by identity, so each is made only once.
        self._arms = cache(self._new_arms)
        self._after = cache(lambda last: Choice(partial(self._next_rounds, last)))
        self.start = self._after(_Round(frozenset([Trigger(START)])))

    def _draw_edges(self, diagram: Diagram) -> None:
        def box(name: str, side: str) -> Hashable:
            """A subgraph is entered at its start and left at its end."""
            return ((*self._path, name), side) if name in self._subgraphs else (self._path, name)

        edges = [(source, to) for source, routes in self._routes.items() for route in routes for to in route.targets]
        leads_on = {source for source, _ in edges}.union(*(join.sources for join in self._joins))
        edges += [(name, END) for name in self._nodes if name not in leads_on]
        diagram.edges.extend((box(source, END), box(target, START)) for source, target in dict.fromkeys(edges))
        for join in self._joins:
            junction = (self._path, join)
            diagram.labels[junction] = model.JOIN
            diagram.edges.extend((box(source, END), junction) for source in join.sources)
            diagram.edges.append((junction, box(join.target, START)))

    def _next_rounds(self, last: _Round) -> Iterator[Remainder]:
        finished = {trigger.node for trigger in last.ran}
        arrivals = last.arrivals | {
            _Arrival(join, source) for join in self._joins for source in join.sources if source in finished
        }
        full = [join for join in self._joins if all(_Arrival(join, source) in arrivals for source in join.sources)]
        for routing in self._routings(last.ran, frozenset(Trigger(join.target) for join in full)):
            now, deferred = self._without_deferred(routing, last.deferred)
            # A full join starts afresh, unless its target is still held back.
            kept = frozenset(each for each in arrivals if each.join not in full or each.join.target in deferred)
            arms = tuple(arm for trigger in sorted(now) for arm in self._arms(trigger))
            yield Fork(arms, self._after(_Round(now, kept, deferred))) if now else None

    def _routings(self, ran: frozenset[Trigger], joined: frozenset[Trigger]) -> list[frozenset[Trigger]]:
        """Each set of nodes that the routes out of a round can trigger."""
        routings = [joined]
        for trigger in sorted(ran):
            for route in self._routes[trigger.node]:
                extended: dict[frozenset[Trigger], None] = {}
                for tried, chosen in enumerate(route.choices(is_repeated=trigger.is_sent)):
                    extended |= dict.fromkeys(routing | chosen for routing in routings)
                    if max(tried, len(extended)) > MAX_ROUTINGS:
                        raise LimitError(f"a round of the graph can go on in more than {MAX_ROUTINGS:,} ways")
                routings = list(extended)
        return routings

    def _without_deferred(
        self, routing: frozenset[Trigger], deferred: frozenset[str]
    ) -> tuple[frozenset[Trigger], frozenset[str]]:
        """What runs now, and what is deferred. Deferred nodes wait for edges, but not for a Send."""
        deferred |= {each.node for each in routing if self._nodes[each.node].defer and not each.is_sent}
        now = frozenset(each for each in routing if each.is_sent or each.node not in deferred)
        if all(each.is_sent for each in now):
            return now.union(map(Trigger, deferred)), frozenset()
        return now, deferred

    def _new_arms(self, trigger: Trigger) -> tuple[Remainder, ...]:
        if not trigger.is_sent:
            return (self._run_once(trigger.node, None),)
        any_more = Choice([])
        any_more.options = [None, self._run_once(trigger.node, any_more)]
        return self._run_once(trigger.node, any_more), any_more

    def _run_once(self, name: str, then: Remainder) -> Remainder:
        subgraph = self._subgraphs.get(name)
        run = Fork((subgraph.start,), Choice([then])) if subgraph else Step(name, then, (self._path, name))
        return Choice([run, then]) if self._nodes[name].cache_policy else run
