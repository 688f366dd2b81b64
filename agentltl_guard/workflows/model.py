"""What every source of workflows is read into."""

from collections.abc import Hashable, Iterable
from functools import cached_property
from typing import NamedTuple

from agentltl_guard.workflows.places import Choice, Explorer, Place, Step


class Diagram(NamedTuple):
    """The workflow as declared. A node that is no step has one of the labels below."""

    labels: dict[Hashable, "str | Junction"]
    edges: list[tuple[Hashable, Hashable]]


class Junction(NamedTuple):
    label: str


START, END, PARALLEL, JOIN, CHOICE = map(Junction, ["start", "end", "parallel", "join", "or"])


class Kripke(NamedTuple):
    """A state is a step just taken, with what may follow. Every state has a successor."""

    names: list[str | None]
    nodes: list[Hashable]
    successors: list[list[int]]
    initial: list[int]
    ended: set[int]  # terminal copies of steps after which a run may either end or go on


class Model:
    def __init__(self, start: Place, diagram: Diagram, notes: Iterable[str] = ()) -> None:
        self.start, self.diagram, self.notes = start, diagram, tuple(dict.fromkeys(notes))

    @cached_property
    def steps(self) -> dict[str, None]:
        return dict.fromkeys(label for label in self.diagram.labels.values() if isinstance(label, str))

    def kripke(self, bound: int) -> Kripke:
        explorer, kripke = Explorer(bound), Kripke([], [], [], [], set())
        numbers: dict[tuple[Hashable, Place], int] = {}
        reached: list[tuple[Step | None, Place]] = []

        def number(step: Step | None, place: Place) -> int:
            found = numbers.setdefault((step and step.node, place), len(reached))
            if found == len(reached):
                reached.append((step, place))
            return found

        def following(last: Step | None, place: Place) -> list[int]:
            moves, ends = explorer.moves(place)
            states = [number(step, after) for _, step, _, after in moves]
            if ends:
                states.append(number(last, ended if moves or last is None else place))
            return list(dict.fromkeys(states))

        ended = Choice([None])
        kripke.initial.extend(following(None, self.start))
        for state, (step, place) in enumerate(reached):
            kripke.names.append(step.name if step else None)
            kripke.nodes.append(step and step.node)
            kripke.successors.append(following(step, place))
            if place is ended:
                kripke.ended.add(state)
        return kripke

    def looping(self) -> list[str]:
        """The steps in or between loops: what is left after peeling the diagram from both ends."""
        nodes, edges = set(self.diagram.labels), self.diagram.edges
        for _ in range(2):
            waits = dict.fromkeys(nodes, 0)
            onward: dict[Hashable, list[Hashable]] = {node: [] for node in nodes}
            for source, target in edges:
                onward[source].append(target)
                waits[target] += 1
            peeled = [node for node in nodes if not waits[node]]
            for node in peeled:
                for target in onward[node]:
                    waits[target] -= 1
                    if not waits[target]:
                        peeled.append(target)
            nodes.difference_update(peeled)
            edges = [(target, source) for source, target in edges if source in nodes and target in nodes]
        labels = (label for node, label in self.diagram.labels.items() if node in nodes)
        return list(dict.fromkeys(label for label in labels if isinstance(label, str)))


class Graph(Model):
    """One step at a time along edges. It is its own Kripke structure, so CTL needs no exploring."""

    def __init__(self, initial: str, successors: dict[str, list[str]], notes: Iterable[str] = ()) -> None:
        numbers = {name: number for number, name in enumerate(successors)}
        self._onward = [[numbers[target] for target in targets] for targets in successors.values()]
        self._initial, self.steps, self.notes = numbers[initial], dict.fromkeys(successors), tuple(notes)

    @cached_property
    def start(self) -> Place:  # type: ignore[override]
        steps = [Step(name, None, number) for number, name in enumerate(self.steps)]
        for step, targets in zip(steps, self._onward, strict=True):
            step.then = Choice([steps[target] for target in targets]) if targets else None
        return steps[self._initial]

    @cached_property
    def diagram(self) -> Diagram:  # type: ignore[override]
        edges: list[tuple[Hashable, Hashable]] = [(START, self._initial)]
        edges += [(node, target) for node, targets in enumerate(self._onward) for target in targets]
        edges += [(node, END) for node, targets in enumerate(self._onward) if not targets]
        return Diagram({START: START, **dict(enumerate(self.steps)), END: END}, edges)

    def kripke(self, bound: int) -> Kripke:
        successors = [targets or [state] for state, targets in enumerate(self._onward)]
        return Kripke([*self.steps], [*range(len(successors))], successors, [self._initial], set())
