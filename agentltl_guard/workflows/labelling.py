"""CTL by labelling: the states at which a formula holds. Each operator is one pass over the edges."""

from array import array
from collections.abc import Callable
from functools import cache
from itertools import chain

from agentltl_guard.logic.ctl import CtlFormula
from agentltl_guard.values.patterns import glob_matcher
from agentltl_guard.workflows.model import Kripke

States = set[int]
_NO_EDGE = -1


def is_temporal(formula: CtlFormula) -> bool:
    return formula.operator[0] in "AE"


def _is_timeless(formula: CtlFormula) -> bool:
    return not is_temporal(formula) and all(map(_is_timeless, formula.operands))


class Labelling:
    def __init__(self, kripke: Kripke) -> None:
        self.kripke = kripke
        self.everywhere = set(range(len(kripke.successors)))
        self.holding: Callable[[CtlFormula], States] = cache(self._holding)

        # The edges into each state, as a linked list in flat arrays: a list for each state takes twice as long.
        self._source_of = array("i", [state for state, targets in enumerate(kripke.successors) for _ in targets])
        self._last_edge_into = last_edge_into = array("i", [_NO_EDGE]) * len(kripke.successors)
        self._edge_before = edge_before = array("i")
        for edge, target in enumerate(chain.from_iterable(kripke.successors)):
            edge_before.append(last_edge_into[target])
            last_edge_into[target] = edge

    def where(self, formula: CtlFormula, value: bool) -> States:
        return self.holding(formula) if value else self.everywhere - self.holding(formula)

    def _holding(self, formula: CtlFormula) -> States:
        every = self.everywhere
        successors = self.kripke.successors
        match formula.operator, [self.holding(operand) for operand in formula.operands]:
            case "step", _:
                return self._steps_named(formula.name)
            case "true", _:
                return every
            case "false", _:
                return set()
            case "!", [operand]:
                return every - operand
            case "&", operands:
                return every.intersection(*operands)
            case "|", [first, *others]:
                return first.union(*others)
            case "->", [trigger, demand]:
                # Staying at the last step does not set off a trigger again.
                at_rest = self.kripke.ended if _is_timeless(formula.operands[0]) else set()
                return (every - trigger) | demand | at_rest
            case "EX", [operand]:
                return {state for state in every if not operand.isdisjoint(successors[state])}
            case "AX", [operand]:
                return {state for state in every if operand.issuperset(successors[state])}
            case "EF" | "AF", [goal]:
                return self._until(every, goal, on_all_paths=formula.operator == "AF")
            case "EU" | "AU", [keep, goal]:
                return self._until(keep, goal, on_all_paths=formula.operator == "AU")
            case "EG" | "AG", [operand]:
                return every - self._until(every, every - operand, on_all_paths=formula.operator == "EG")
        raise AssertionError(formula)

    def _steps_named(self, glob: str) -> States:
        matches = glob_matcher(glob)
        return {state for state, name in enumerate(self.kripke.names) if name and (name == glob or matches(name))}

    def _until(self, keep: States, goal: States, *, on_all_paths: bool) -> States:
        """Backwards from the goal. A state joins once enough of its successors have."""
        successors = self.kripke.successors
        needed = list(map(len, successors)) if on_all_paths else [1] * len(successors)
        # From 0 a count only goes below 0, so these states never join again, or at all.
        for state in goal if keep is self.everywhere else goal | (self.everywhere - keep):
            needed[state] = 0
        source_of, last_edge_into, edge_before = self._source_of, self._last_edge_into, self._edge_before
        found = list(goal)
        for state in found:  # the list grows while it is walked
            edge = last_edge_into[state]
            while edge != _NO_EDGE:
                source = source_of[edge]
                needed[source] -= 1
                if not needed[source]:
                    found.append(source)
                edge = edge_before[edge]
        return set(found)
