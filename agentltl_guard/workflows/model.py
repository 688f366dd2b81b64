"""What every source of workflows is read into."""

from collections.abc import Hashable, Iterable
from functools import cached_property
from typing import NamedTuple

from agentltl_guard.workflows.transitions import Choice, Explorer, Remainder, Step

Edge = tuple[Hashable, Hashable]


class Junction(NamedTuple):
    """A node of a diagram that is no step."""

    label: str


START = Junction("start")
END = Junction("end")
PARALLEL = Junction("parallel")
JOIN = Junction("join")
CHOICE = Junction("or")


class Diagram(NamedTuple):
    """The workflow as declared."""

    labels: dict[Hashable, str | Junction]
    edges: list[Edge]


class Kripke(NamedTuple):
    """A state is a step just taken, with what may follow. States are numbered, and every one has a successor."""

    names: list[str | None]
    nodes: list[Hashable]
    successors: list[list[int]]
    initial: list[int]
    ended: set[int]  # terminal copies of steps after which a run may either end or go on


class Model:
    def __init__(self, start: Remainder, diagram: Diagram, notes: Iterable[str] = ()) -> None:
        self.start = start
        self.diagram = diagram
        self.notes = tuple(dict.fromkeys(notes))

    @cached_property
    def steps(self) -> dict[str, None]:
        return dict.fromkeys(label for label in self.diagram.labels.values() if isinstance(label, str))

    def kripke(self, bound: int) -> Kripke:
        explorer = Explorer(bound)
        ended = Choice([None])
        numbers: dict[tuple[Hashable, Remainder], int] = {}
        reached: list[tuple[Step | None, Remainder]] = []

        def state_for(step: Step | None, remainder: Remainder) -> int:
            number = numbers.setdefault((step and step.node, remainder), len(reached))
            if number == len(reached):
                reached.append((step, remainder))
            return number

        def following(last: Step | None, remainder: Remainder) -> list[int]:
            transitions, can_end = explorer.outlook(remainder)
            states = [state_for(each.step, each.after) for each in transitions]
            if can_end:
                # A step after which nothing else can happen is its own terminal state.
                states.append(state_for(last, ended if transitions or last is None else remainder))
            return list(dict.fromkeys(states))

        kripke = Kripke(names=[], nodes=[], successors=[], initial=following(None, self.start), ended=set())
        for state, (step, remainder) in enumerate(reached):  # the list grows while it is walked
            kripke.names.append(step.name if step else None)
            kripke.nodes.append(step and step.node)
            kripke.successors.append(following(step, remainder))
            if remainder is ended:
                kripke.ended.add(state)
        return kripke

    def looping(self) -> list[str]:
        """The steps in or between loops."""
        after_a_loop = _reached_from_a_cycle(self.diagram.labels, self.diagram.edges)
        backwards = [(to, source) for source, to in self.diagram.edges if {source, to} <= after_a_loop]
        looping = _reached_from_a_cycle(after_a_loop, backwards)
        labels = (label for node, label in self.diagram.labels.items() if node in looping)
        return list(dict.fromkeys(label for label in labels if isinstance(label, str)))


def _reached_from_a_cycle(nodes: Iterable[Hashable], edges: Iterable[Edge]) -> set[Hashable]:
    """What is left when nodes without a predecessor are removed, again and again."""
    predecessors = dict.fromkeys(nodes, 0)
    successors: dict[Hashable, list[Hashable]] = {node: [] for node in predecessors}
    for source, target in edges:
        successors[source].append(target)
        predecessors[target] += 1
    removed = [node for node, count in predecessors.items() if not count]
    for node in removed:  # the list grows while it is walked
        for target in successors[node]:
            predecessors[target] -= 1
            if not predecessors[target]:
                removed.append(target)
    return predecessors.keys() - removed


class GraphModel(Model):
    """One step at a time along edges. It is its own Kripke structure, so CTL needs no exploring."""

    def __init__(self, initial: str, successors: dict[str, list[str]], notes: Iterable[str] = ()) -> None:
        numbers = {name: number for number, name in enumerate(successors)}
        self._successors = [[numbers[target] for target in targets] for targets in successors.values()]
        self._initial = numbers[initial]
        self.steps = dict.fromkeys(successors)
        self.notes = tuple(notes)

    @cached_property
    def start(self) -> Remainder:  # type: ignore[override]
        steps = [Step(name, None, number) for number, name in enumerate(self.steps)]
        for step, targets in zip(steps, self._successors, strict=True):
            step.then = Choice([steps[target] for target in targets]) if targets else None
        return steps[self._initial]

    @cached_property
    def diagram(self) -> Diagram:  # type: ignore[override]
        edges: list[Edge] = [(START, self._initial)]
        edges += [(node, target) for node, targets in enumerate(self._successors) for target in targets]
        edges += [(node, END) for node, targets in enumerate(self._successors) if not targets]
        return Diagram({START: START, **dict(enumerate(self.steps)), END: END}, edges)

    def kripke(self, bound: int) -> Kripke:
        successors = [targets or [state] for state, targets in enumerate(self._successors)]
        return Kripke(list(self.steps), list(range(len(successors))), successors, [self._initial], set())
