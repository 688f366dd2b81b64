"""Whether one rule, for one value, can still be satisfied. Only proven doom counts."""

from functools import lru_cache

from agentltl_guard.automata.automaton import State
from agentltl_guard.automata.cells import Cells
from agentltl_guard.automata.events import UNKNOWN_OUTCOME
from agentltl_guard.automata.keys import Key
from agentltl_guard.automata.machine import Machine
from agentltl_guard.automata.residual import unmet
from agentltl_guard.automata.searches.product import Assumptions, ProductState, RunningCall, product_of
from agentltl_guard.automata.searches.rule_slices import (
    HORIZON,
    Aliases,
    RuleSlice,
    SliceState,
    followed_atoms,
    summaries_of,
    tells_values_apart,
)
from agentltl_guard.automata.searches.search import MAX_JOINT_STEPS, MAX_STEPS, Budget, any_run
from agentltl_guard.errors import LimitError

_LOAD_HORIZON = 2_000  # at load there is time to follow larger limits to their end


class Doom:
    def __init__(self, machine: Machine) -> None:
        self._machine = machine
        self._tells_values_apart = tells_values_apart((machine,))
        self.depends_on_values = self._tells_values_apart or bool(machine.atoms.registers)
        self._followed = followed_atoms(machine)
        self._is_payable = lru_cache(maxsize=16_384)(self._search)

    def satisfiable(self) -> bool:
        return self.escapable(Cells({}), 0, self._machine.root, self._machine.initial, _LOAD_HORIZON)

    def escapable(self, cells: Cells, now: float, key: Key, state: State, horizon: int = HORIZON) -> bool:
        """Whether the slice may yet pay what it owes in this state."""
        rule_slice = RuleSlice(self._machine, key)
        running: dict[int, RunningCall] = {}
        for call, facts in self._machine.atoms.in_flight.calls(cells):
            if mask := self._machine.mask_for(facts, key) & self._followed:
                running[call] = RunningCall(mask, UNKNOWN_OUTCOME, -1 - len(running))
        tokens = {number: call.token for number, call in running.items()}
        current = SliceState(state, summaries_of(rule_slice, cells, now, tokens, horizon))
        if len(key) > 1 and not self._tells_values_apart:
            [rule_slice] = Aliases().hide([rule_slice])
        return self._is_payable(rule_slice, current, frozenset(running.values()))

    def _search(self, rule_slice: RuleSlice, current: SliceState, running: frozenset[RunningCall]) -> bool:
        def is_payable(state: State, budget: Budget) -> bool | None:
            """None if the search cannot tell."""
            start = ProductState((current._replace(state=state),), running)
            try:
                product = product_of((rule_slice,), Assumptions())
                return any_run(product, start, lambda reached: reached.is_paid, budget) is not None
            except LimitError:
                return None

        verdict = is_payable(current.state, Budget(MAX_JOINT_STEPS))
        if verdict is not None:
            return verdict
        # Each debt alone is a small search, where all together might pass the bound.
        budget = Budget(MAX_STEPS)
        states = [*_with_one_debt(current.state), current.state]
        return all(is_payable(state, budget) is not False for state in states)


def _with_one_debt(state: State) -> list[State]:
    debts = frozenset(unmet(state.owed))
    if len(debts) == 1:
        return []
    return [state.automaton.state(state.owed - debts | {debt}, state.memory) for debt in debts]
