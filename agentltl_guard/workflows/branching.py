"""The verdict on a CTL rule, with a path that shows why it fails."""

from collections.abc import Iterable
from typing import NamedTuple

from agentltl_guard.logic.ctl import CtlFormula
from agentltl_guard.workflows.findings import Basis, Finding, shortened
from agentltl_guard.workflows.labelling import Labelling, States, is_temporal
from agentltl_guard.workflows.model import Kripke

_CONNECTIVES = ("!", "&", "|", "->")


class _Claim(NamedTuple):
    """That a formula has a truth value."""

    formula: CtlFormula
    value: bool

    @property
    def parts(self) -> list["_Claim"]:
        """The operands, each with the truth value that gives the formula this one."""
        flips_first = self.formula.operator in ("!", "->")
        operands = enumerate(self.formula.operands)
        return [_Claim(operand, self.value != (flips_first and index == 0)) for index, operand in operands]

    @property
    def opposite(self) -> "_Claim":
        return _Claim(self.formula, not self.value)

    @property
    def is_existential(self) -> bool:
        return self.formula.operator[0] == ("E" if self.value else "A")

    @property
    def rests_on_a_path(self) -> bool:
        return self.is_existential or any(part.rests_on_a_path for part in self.parts)

    @property
    def is_invariant(self) -> bool:
        return self.formula.operator == ("AG" if self.value else "EF")


class _Failure(NamedTuple):
    claim: _Claim
    states: list[int]  # the first steps at which it is false


class _Witness(NamedTuple):
    """What follows a state on a path that shows a claim to be true there."""

    states: list[int]
    is_endless: bool = False


class CtlChecker:
    def __init__(self, kripke: Kripke) -> None:
        self._kripke = kripke
        self._labelling = Labelling(kripke)

    def check(self, rule: str, formula: CtlFormula) -> Finding:
        claim = _Claim(formula, True)
        basis: Basis = "possibilistic" if claim.rests_on_a_path else "sound"
        failure = self._failure(claim)
        if failure is None:
            return Finding(rule, "holds", basis)
        if failure.claim.is_invariant:
            path, reason = self._against_invariant(failure)
        else:
            path, reason = self._from_the_start(failure)
        nodes = [self._kripke.nodes[state] for state in path if state not in self._kripke.ended]
        return Finding(rule, "violated", basis, self._names(path), reason, nodes)

    def _against_invariant(self, failure: _Failure) -> tuple[list[int], str]:
        """The counterexample stops at the state that fails, and the reason goes on from there."""
        [claim] = failure.claim.parts
        path = self._shortest_path(failure.states, self._labelling.everywhere, self._where(claim.opposite))
        witness = self._witness(claim.opposite, path[-1])
        where = "once the run ends there" if path[-1] in self._kripke.ended else "there"
        reason = f"`{claim.formula}` {'fails' if claim.value else 'holds'} {where}."
        if names := self._names(witness.states):
            reason += f" The run can go on: {shortened(names)}."
        return path, reason + self._how_it_goes_on(path + witness.states, witness)

    def _from_the_start(self, failure: _Failure) -> tuple[list[int], str]:
        claim = failure.claim
        witness = self._witness(claim.opposite, failure.states[0])
        path = [failure.states[0], *witness.states]
        reason = f"`{claim.formula}` {'fails' if claim.value else 'holds'} from the start."
        return path, reason + self._how_it_goes_on(path, witness)

    def _how_it_goes_on(self, path: list[int], witness: _Witness) -> str:
        if not witness.is_endless:
            return ""
        return " The run ends there." if self._is_terminal(path[-1]) else " It can then loop forever."

    def _names(self, path: list[int]) -> list[str]:
        return [str(self._kripke.names[state]) for state in path if state not in self._kripke.ended]

    def _where(self, claim: _Claim) -> States:
        return self._labelling.where(claim.formula, claim.value)

    def _is_true(self, claim: _Claim, state: int) -> bool:
        return (state in self._labelling.holding(claim.formula)) == claim.value

    def _is_terminal(self, state: int) -> bool:
        return self._kripke.successors[state] == [state]

    def _failure(self, claim: _Claim) -> _Failure | None:
        """The part of a claim that fails. Of several first steps, an existential claim needs only one."""
        operator = claim.formula.operator
        if operator in _CONNECTIVES:
            failures = [self._failure(part) for part in claim.parts]
            needs_all_parts = operator == "!" or (operator == "&") == claim.value
            if needs_all_parts:
                return next(filter(None, failures), None)
            if None in failures:
                return None
        initial = self._kripke.initial
        failing = [state for state in initial if not self._is_true(claim, state)]
        if not failing or (claim.is_existential and len(failing) < len(initial)):
            return None
        return _Failure(claim, failing)

    def _witness(self, claim: _Claim, state: int) -> _Witness:
        if not is_temporal(claim.formula):
            witnesses = (self._witness(part, state) for part in claim.parts if self._is_true(part, state))
            return next((each for each in witnesses if each.states or each.is_endless), _Witness([]))
        if not claim.is_existential:  # no single path shows what holds on all
            return _Witness([])

        within = self._where(claim)
        if path := self._path_to_operand(claim, state, within):
            onward = self._witness(claim.parts[-1], path[-1])
            steps_taken = [] if self._is_terminal(state) else path[1:]
            return _Witness(steps_taken + onward.states, onward.is_endless)
        ends = set(filter(self._is_terminal, within))
        path = self._shortest_path([state], within, ends) or self._lasso(state, within)
        return _Witness(path[1:], is_endless=True)

    def _path_to_operand(self, claim: _Claim, state: int, within: States) -> list[int]:
        """A path to a state that settles an existential claim. Nothing if only an endless path does."""
        operator = claim.formula.operator
        goal = self._where(claim.parts[-1])
        if operator in ("EX", "AX"):
            return [state, next(target for target in self._kripke.successors[state] if target in goal)]
        if operator in ("AF", "EG"):
            return []
        if operator == "AU":  # it fails for good where neither operand holds
            goal = goal - self._labelling.holding(claim.formula.operands[0])
        return self._shortest_path([state], within, goal)

    def _shortest_path(self, starts: Iterable[int], within: States, goal: States) -> list[int]:
        came_from: dict[int, int | None] = dict.fromkeys(starts)
        queue = list(came_from)
        for state in queue:  # the queue grows while it is walked
            if state in goal:
                path = [state]
                while (source := came_from[path[-1]]) is not None:
                    path.append(source)
                return path[::-1]
            for target in self._kripke.successors[state]:
                if target not in came_from and target in within:
                    came_from[target] = state
                    queue.append(target)
        return []

    def _lasso(self, state: int, within: States) -> list[int]:
        """A path up to the first state that comes again."""
        path: dict[int, None] = {}
        while state not in path:
            path[state] = None
            onward = [target for target in self._kripke.successors[state] if target in within]
            state = next((target for target in onward if target in path), onward[0])
        return [*path, state]
