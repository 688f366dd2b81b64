"""A progression automaton. States are interned, and transitions are computed on first use and shared by all."""

from functools import lru_cache
from itertools import product
from threading import Lock
from typing import NamedTuple
from weakref import WeakValueDictionary

from agentltl_guard.automata.invariants import only_looks_back
from agentltl_guard.automata.progression import InnerFacts, Memory, Progression, at_start, first_memory
from agentltl_guard.automata.residual import Clauses, unmet
from agentltl_guard.logic.core import CALL, END, STATE, Node, certainly, possibly

MAX_CACHED_TRANSITIONS = 50_000
_MAX_LEVELS = 4  # with more, trying all their combinations would cost more than stepping on every event


class State:
    __slots__ = ("__weakref__", "automaton", "broken", "doomed", "memory", "next", "owed", "owing", "sees_all_events")

    def __init__(self, automaton: "Automaton", owed: Clauses, memory: Memory, broken: bool, doomed: bool) -> None:
        self.automaton = automaton
        self.owed = owed
        self.memory = memory
        self.broken = broken  # the event that led here broke the rule
        self.doomed = doomed  # it is already known that the rule cannot be satisfied from here
        self.owing = sum(1 for _ in unmet(owed))  # the number of clauses that would fail if the run ended here
        self.sees_all_events = True  # it may react to an event that matches no atom
        self.next: dict[int, State] = {}  # the transitions computed so far, by mask


class _Progressed(NamedTuple):
    owed: Clauses
    memory: Memory
    broken: bool


def _progress(root: Node, owed: Clauses, memory: Memory, mask: int, inner: InnerFacts = ()) -> _Progressed:
    progression = Progression(root, memory, mask, inner)
    ok, clauses = progression.advance(owed)
    return _Progressed(clauses, progression.remembered(), broken=not ok)


def _reacts(root: Node, owed: Clauses, memory: Memory, masks: tuple[int, ...]) -> bool:
    """Whether an event with one of these masks would change a state."""
    unchanged = _Progressed(owed, memory, broken=False)
    return any(_progress(root, owed, memory, mask) != unchanged for mask in masks)


_reacts_cached = lru_cache(maxsize=1024)(_reacts)  # rules of one form share their nodes, and so these answers


class Automaton:
    def __init__(self, name: str, root: Node, levels: list[int], always_sees_all: bool) -> None:
        """`levels` are atoms, such as `running`, that can hold at an event that does not concern the rule."""
        self.name = name
        self.root = root
        self._states: WeakValueDictionary[tuple[Clauses, Memory, bool, bool], State] = WeakValueDictionary()
        self._lock = Lock()
        self._cached_transitions = 0
        self._always_sees_all = always_sees_all or len(levels) > _MAX_LEVELS
        readings = [(0, possibly(level), certainly(level)) for level in levels[:_MAX_LEVELS]]
        self._unrelated_events = tuple(sum(bits) for bits in product((CALL, END, STATE), *readings))
        self.only_looks_back = not self._always_sees_all and only_looks_back(root, self._unrelated_events)
        self.forgiven = lru_cache(maxsize=256)(self._forgiven)
        # The states of a rule with nested quantifiers hold values, which must not outlive their session.
        self._reacts = _reacts if root.has_quantifier else _reacts_cached
        ok, owed = at_start(root)
        self.initial = self.state(owed, first_memory(root), not ok)

    def state(self, owed: Clauses, memory: Memory, broken: bool = False, doomed: bool = False) -> State:
        identity = (owed, memory, broken, doomed)
        with self._lock:
            state = self._states.get(identity)
            if state is None:
                state = State(self, owed, memory, broken, doomed)
                if not (broken or self._always_sees_all):
                    state.sees_all_events = self._reacts(self.root, owed, memory, self._unrelated_events)
                self._states[identity] = state
        return state

    def step(self, state: State, mask: int, inner: InnerFacts = ()) -> State:
        if inner:  # these name values, of which there are too many to cache
            return self.state(*_progress(self.root, state.owed, state.memory, mask, inner))
        after = state.next.get(mask)
        if after is None:
            after = self.state(*_progress(self.root, state.owed, state.memory, mask))
            self._cache(state, mask, after)
        return after

    def _cache(self, state: State, mask: int, after: State) -> None:
        self._cached_transitions += 1
        if self._cached_transitions > MAX_CACHED_TRANSITIONS:
            with self._lock:
                self._cached_transitions = 0
                for known in list(self._states.values()):
                    known.next = {}
        state.next[mask] = after

    def _forgiven(self, before: State, broken: State) -> State:
        """The state to go on from after a violation."""
        # In `G !O drop` the memory itself is what failed. If it were kept, every later event would break the rule.
        if self._kinds_that_break(broken.owed, broken.memory) > self._kinds_that_break(broken.owed, before.memory):
            return self.state(broken.owed, before.memory)
        return self.state(broken.owed, broken.memory)

    def _kinds_that_break(self, owed: Clauses, memory: Memory) -> int:
        """How many kinds of event break the rule without matching any atom."""
        return sum(_progress(self.root, owed, memory, kind).broken for kind in (CALL, END, STATE))
