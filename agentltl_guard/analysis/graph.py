"""A rule's automaton, unfolded over its sample events. With variables, it is the automaton of one value."""

from collections.abc import Iterator
from functools import reduce
from itertools import combinations
from operator import or_

from agentltl_guard.analysis.escapes import dot_text, mermaid_text
from agentltl_guard.analysis.samples import Sample, sample_text
from agentltl_guard.automata.automaton import State
from agentltl_guard.automata.cells import EventFacts
from agentltl_guard.automata.machine import Machine
from agentltl_guard.automata.program import Program
from agentltl_guard.automata.sensors import FAILURE, SUCCESS
from agentltl_guard.errors import printable
from agentltl_guard.logic.core import CALL, END, STATE, TICK

MAX_STATES = 60
_MAX_GAUGES = 4


class Graph:
    """Events that change nothing have no edge. A target of None is a broken rule."""

    def __init__(self, machine: Machine, samples: list[Sample]) -> None:
        self.machine, self.states = machine, [machine.initial]
        self.edges: dict[tuple[State, State | None], list[str]] = {}
        letters = dict(reversed([*self._letters(Program([machine]), samples), (TICK, "time passes")]))
        for state in self.states:
            for mask, label in reversed(letters.items()):
                outcomes = self._outcomes(state, mask)
                for after, condition in outcomes.items():
                    condition = condition or " [otherwise]" * (len(outcomes) > 1)
                    if after is not None and after not in self.states and len(self.states) < MAX_STATES:
                        self.states.append(after)
                    if (after is not state or condition) and (after is None or after in self.states):
                        self.edges.setdefault((state, after), []).append(label + condition)

    def _letters(self, program: Program, samples: list[Sample]) -> Iterator[tuple[int, str]]:
        def mask(seen: EventFacts) -> int:
            return reduce(or_, seen.get(self.machine.name, {}).values(), 0) & self.machine.visible

        for sample in samples[-1:] + samples[:-1]:  # the tool that no atom names also stands for those that match none
            plan, text = (program.states if sample.is_state else program.calls)[sample.name], sample_text(sample)
            seen = plan.read(sample.data)
            yield mask(seen) | (STATE if sample.is_state else CALL), text
            returning = "" if sample.result is None else f" with {sample.result}"
            for outcome, verb in () if sample.is_state else ((SUCCESS, f"succeeds{returning}"), (FAILURE, "fails")):
                yield mask(plan.read_ending(seen, outcome, sample.result)) | END, f"{text} {verb}"

    def _outcomes(self, state: State, mask: int) -> dict[State | None, str]:
        """Each with the fewest register readings that lead to it."""
        gauges = [gauge for gauge in self.machine.atoms.readings.items() if 3 * gauge[0] & self.machine.visible]
        outcomes: dict[State | None, str] = {}
        for chosen in (each for size in range(3) for each in combinations(gauges[:_MAX_GAUGES], size)):
            after = self.machine.automaton.step(state, mask | sum(3 * bit for bit, _ in chosen))
            condition = " and ".join(reading for _, reading in chosen)
            outcomes.setdefault(None if after.broken else after, condition and f" [{condition}]")
        return outcomes

    @property
    def can_break(self) -> bool:
        return any(target is None for _, target in self.edges)

    def _parts(self) -> tuple[list[tuple[str, str]], list[tuple[str, str, str]]]:
        names: dict[State | None, str] = {None: "broken"} if self.can_break else {}
        names |= {state: f"s{number}" for number, state in enumerate(self.states)}
        nodes = [
            (name, "broken" if state is None else "start, " * (name == "s0") + ("owing" if state.owing else "fine"))
            for state, name in names.items()
        ]
        return nodes, [(names[a], names[b], printable(" / ".join(labels))) for (a, b), labels in self.edges.items()]

    def to_mermaid(self) -> str:
        nodes, edges = self._parts()
        lines = [f"{name}([{mermaid_text(label)}])" for name, label in nodes]
        lines += [f"{source} -->|{mermaid_text(label)}| {target}" for source, target, label in edges]
        return "\n  ".join(["flowchart LR", *lines])

    def to_dot(self) -> str:
        nodes, edges = self._parts()
        lines = [f"{name} [label={dot_text(label)}];" for name, label in nodes]
        lines += [f"{source} -> {target} [label={dot_text(label)}];" for source, target, label in edges]
        return "\n  ".join(["digraph rule {", "rankdir=LR;", *lines]) + "\n}"
