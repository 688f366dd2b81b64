"""A progression automaton. States are interned, and transitions are computed on first use and shared by all."""

from functools import lru_cache
from itertools import product
from threading import Lock
from weakref import WeakValueDictionary

from agentltl_guard.automata.progression import InnerFacts, Memory, Step, at_start, first_memory
from agentltl_guard.automata.residual import Clauses, unmet
from agentltl_guard.logic.core import CALL, END, STATE, Node

MAX_CACHED_TRANSITIONS = 50_000
_MAX_LEVELS = 4


class State:
    __slots__ = ("__weakref__", "automaton", "broken", "doomed", "memory", "next", "owed", "owing", "restless")

    def __init__(self, automaton: "Automaton", owed: Clauses, memory: Memory, broken: bool, doomed: bool) -> None:
        self.automaton, self.owed, self.memory = automaton, owed, memory
        self.broken = broken  # the event that led here broke the rule
        self.doomed = doomed  # it is already known that the rule cannot be satisfied from here
        self.owing = sum(1 for _ in unmet(owed))  # clauses that would fail if the run ended here
        self.restless = True  # may react to an event that matches no atom
        self.next: dict[int, State] = {}


class Automaton:
    def __init__(self, name: str, root: Node, levels: list[int]) -> None:
        """`levels` are atoms, such as `running`, that can hold at an event that does not concern the rule."""
        self.name, self.root = name, root
        self._states: WeakValueDictionary[tuple[Clauses, Memory, bool, bool], State] = WeakValueDictionary()
        self._lock = Lock()
        self._cached = 0
        choices = [(CALL, END, STATE), *((0, 2 * bit, 3 * bit) for bit in levels[:_MAX_LEVELS])]
        self._idle_masks = [sum(choice) for choice in product(*choices)]
        self._many_levels = len(levels) > _MAX_LEVELS
        self.pardoned = lru_cache(maxsize=256)(self._pardoned)
        ok, owed = at_start(root)
        self.initial = self.state(owed, first_memory(root), not ok)

    def state(self, owed: Clauses, memory: Memory, broken: bool = False, doomed: bool = False) -> State:
        key = (owed, memory, broken, doomed)
        with self._lock:
            state = self._states.get(key)
            if state is None:
                state = State(self, *key)
                idle = (self._progress(owed, memory, mask) for mask in self._idle_masks)
                state.restless = broken or self._many_levels or any(after != key[:3] for after in idle)
                self._states[key] = state
        return state

    def step(self, state: State, mask: int, inner: InnerFacts = ()) -> State:
        if not inner and (known := state.next.get(mask)) is not None:
            return known
        after = self.state(*self._progress(state.owed, state.memory, mask, inner))
        if not inner:
            self._remember(state, mask, after)
        return after

    def _pardoned(self, before: State, broken: State) -> State:
        # In `G !O drop` the memory itself is what failed; kept, it would break the rule at every later event.
        spoilt = self._idle_breaks(broken.owed, broken.memory) > self._idle_breaks(broken.owed, before.memory)
        return self.state(broken.owed, before.memory if spoilt else broken.memory)

    def _progress(
        self, owed: Clauses, memory: Memory, mask: int, inner: InnerFacts = ()
    ) -> tuple[Clauses, Memory, bool]:
        step = Step(self.root, memory, mask, inner)
        ok, clauses = step.advance(owed)
        return clauses, step.remembered(), not ok

    def _idle_breaks(self, owed: Clauses, memory: Memory) -> int:
        return sum(self._progress(owed, memory, kind)[2] for kind in (CALL, END, STATE))

    def _remember(self, state: State, mask: int, after: State) -> None:
        self._cached += 1
        if self._cached > MAX_CACHED_TRANSITIONS:
            with self._lock:
                self._cached = 0
                for known in list(self._states.values()):
                    known.next = {}
        state.next[mask] = after
