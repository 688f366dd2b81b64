"""CTL by labelling: each operator is one pass over the edges."""

from array import array
from collections.abc import Callable, Iterable
from functools import cache
from itertools import chain

from agentltl_guard.logic.conditions import glob_matcher
from agentltl_guard.logic.ctl import CtlFormula
from agentltl_guard.workflows.findings import Basis, Finding, shortened
from agentltl_guard.workflows.model import Kripke

States = set[int]


def _signed(formula: CtlFormula, positive: bool) -> list[tuple[CtlFormula, bool]]:
    """The operands, each with the truth value that gives the formula this one."""
    flips = formula.operator in ("!", "->")
    return [(operand, positive != (flips and index == 0)) for index, operand in enumerate(formula.operands)]


def _is_existential(formula: CtlFormula, positive: bool) -> bool:
    return formula.operator[0] == ("E" if positive else "A")


def _rests_on_a_path(formula: CtlFormula, positive: bool = True) -> bool:
    return _is_existential(formula, positive) or any(_rests_on_a_path(*each) for each in _signed(formula, positive))


def _is_timeless(formula: CtlFormula) -> bool:
    return formula.operator[0] not in "AE" and all(map(_is_timeless, formula.operands))


class Checker:
    def __init__(self, kripke: Kripke) -> None:
        self.kripke, self.successors = kripke, kripke.successors
        self.everywhere = set(range(len(self.successors)))
        # The edges into each state, as a linked list in flat arrays: a list for each state takes twice as long.
        sources = array("i", [state for state, targets in enumerate(self.successors) for _ in targets])
        latest, earlier = array("i", [-1]) * len(self.successors), array("i")
        for edge, target in enumerate(chain.from_iterable(self.successors)):
            earlier.append(latest[target])
            latest[target] = edge
        self._incoming = latest, earlier, sources
        self.states: Callable[[CtlFormula], States] = cache(self._states)

    def check(self, rule: str, formula: CtlFormula) -> Finding:
        basis: Basis = "possibilistic" if _rests_on_a_path(formula) else "sound"
        failure = self._failure(formula, True)
        if failure is None:
            return Finding(rule, "holds", basis)
        formula, wanted, path = *failure[:2], failure[2][:1]
        # Of an invariant, the counterexample stops at the state that fails, and the reason goes on from there.
        invariant = formula.operator == ("AG" if wanted else "EF")
        if invariant:
            formula = formula.operands[0]
            path = self._path(failure[2], self.everywhere, self._where(formula, not wanted))
        onward, endless = self._evidence(formula, not wanted, path[-1])
        where = "once the run ends there" if path[-1] in self.kripke.ended else "there"
        reason = f"`{formula}` {'fails' if wanted else 'holds'} {where if invariant else 'from the start'}."
        if invariant and (names := self._names(onward)):
            reason += f" The run can go on: {shortened(names)}."
        if endless:
            last = [*path, *onward][-1]
            reason += " The run ends there." if self.successors[last] == [last] else " It can then loop forever."
        path = [state for state in path + onward * (not invariant) if state not in self.kripke.ended]
        nodes = [self.kripke.nodes[state] for state in path]
        return Finding(rule, "violated", basis, self._names(path), reason, nodes)

    def _names(self, path: list[int]) -> list[str]:
        return [str(self.kripke.names[state]) for state in path if state not in self.kripke.ended]

    def _failure(self, formula: CtlFormula, wanted: bool) -> tuple[CtlFormula, bool, list[int]] | None:
        """The part that fails, and the first steps at which it does. Of several first steps, E needs only one."""
        parts, initial = _signed(formula, wanted), self.kripke.initial
        if formula.operator in ("!", "&", "|", "->"):
            failures = [self._failure(*part) for part in parts]
            if formula.operator == "!" or (formula.operator == "&") == wanted:
                return next(filter(None, failures), None)
            if None in failures:
                return None
        states = self.states(formula)
        failing = [state for state in initial if (state in states) != wanted]
        enough = _is_existential(formula, wanted) and len(failing) < len(initial)
        return (formula, wanted, failing) if failing and not enough else None

    def _where(self, formula: CtlFormula, value: bool) -> States:
        return self.states(formula) if value else self.everywhere - self.states(formula)

    def _states(self, formula: CtlFormula) -> States:
        every = self.everywhere
        operands = [self.states(operand) for operand in formula.operands] or [every]
        first, last = operands[0], operands[-1]
        match formula.operator:
            case "step":
                matches = glob_matcher(formula.name)
                names = enumerate(self.kripke.names)
                return {state for state, name in names if name and (name == formula.name or matches(name))}
            case "true":
                return every
            case "false" | "!":
                return every - first
            case "&":
                return every.intersection(*operands)
            case "|":
                return first.union(*operands)
            case "->":  # staying at the last step does not set off a trigger again
                return every - first | last | (self.kripke.ended if _is_timeless(formula.operands[0]) else set())
            case "EX":
                return {state for state in every if not first.isdisjoint(self.successors[state])}
            case "AX":
                return {state for state in every if first.issuperset(self.successors[state])}
            case "EF" | "EU":
                return self._until(first if operands[1:] else every, last, False)
            case "AF" | "AU":
                return self._until(first if operands[1:] else every, last, True)
            case _:
                return every - self._until(every, every - first, formula.operator == "EG")

    def _until(self, keep: States, goal: States, all_paths: bool) -> States:
        """Backwards from the goal. A state joins once enough of its successors have."""
        needed = [*map(len, self.successors)] if all_paths else [1] * len(self.successors)
        for state in goal if keep is self.everywhere else goal | self.everywhere - keep:
            needed[state] = 0
        found, (latest, earlier, sources) = [*goal], self._incoming
        for state in found:
            edge = latest[state]
            while edge >= 0:
                source, edge = sources[edge], earlier[edge]
                needed[source] -= 1
                if not needed[source]:
                    found.append(source)
        return set(found)

    def _evidence(self, formula: CtlFormula, value: bool, state: int) -> tuple[list[int], bool]:
        """The states after this one that show the formula to have this value, and whether they go on forever."""
        parts, kind = _signed(formula, value), formula.operator[1:]
        if formula.operator[0] not in "AE":
            shown = (self._evidence(*part, state) for part in parts if (state in self.states(part[0])) == part[1])
            return next(filter(any, shown), ([], False))
        if not _is_existential(formula, value):
            return [], False
        goal, within = self._where(*parts[-1]), self._where(formula, value)
        if kind == "X":
            path = [state, next(target for target in self.successors[state] if target in goal)]
        elif formula.operator in ("AF", "EG"):
            path = []
        else:
            path = self._path([state], within, goal - self.states(parts[0][0]) if formula.operator == "AU" else goal)
        if path:
            onward, endless = self._evidence(*parts[-1], path[-1])
            return [*(path[1:] if self.successors[state] != [state] else []), *onward], endless
        ends = {each for each in within if self.successors[each] == [each]}
        return (self._path([state], within, ends) or self._lasso(state, within))[1:], True

    def _path(self, starts: Iterable[int], within: States, goal: States) -> list[int]:
        """A shortest one, or none."""
        sources: dict[int, int | None] = dict.fromkeys(starts)
        queue = [*sources]
        for state in queue:
            if state in goal:
                path = [state]
                while (source := sources[path[-1]]) is not None:
                    path.append(source)
                return path[::-1]
            for target in self.successors[state]:
                if target not in sources and target in within:
                    sources[target] = state
                    queue.append(target)
        return []

    def _lasso(self, state: int, within: States) -> list[int]:
        """Up to the first state that comes again."""
        path: dict[int, None] = {}
        while state not in path:
            path[state] = None
            state = min((each for each in self.successors[state] if each in within), key=lambda each: each not in path)
        return [*path, state]
