"""A rule with variables is sliced: its automaton runs once for each combination of values."""

from itertools import chain, islice

from agentltl_guard.automata.automaton import State
from agentltl_guard.automata.cells import Cells
from agentltl_guard.automata.events import Event, Facts
from agentltl_guard.automata.groups import Groups, first_root_cell, join, leave
from agentltl_guard.automata.indexes import IndexedTable
from agentltl_guard.automata.keys import Key, Shape, projected, shape_of, with_combinations
from agentltl_guard.automata.lowering import Lowered
from agentltl_guard.automata.machine import Machine
from agentltl_guard.logic.formulas import Formula

_MAX_LISTED = 64


class SlicedMachine(Machine):
    __slots__ = ("_takes_short_steps",)

    # The fast paths, which must not change a verdict.
    follows_known_transitions = True
    skips_unnamed_running_calls = True

    def __init__(self, formula: Formula, scope: str, lowered: Lowered) -> None:
        super().__init__(formula, scope, lowered)
        self._table = IndexedTable(self.name)
        self._owing_key = (f"{self.name}/owing",)
        is_simple = not (self.nested or self.may_doom)
        self._takes_short_steps = self.follows_known_transitions and is_simple
        self.atoms.in_flight.skips_unnamed_values = self.skips_unnamed_running_calls and is_simple

    def _groups(self, cells: Cells) -> Groups:
        return Groups(cells, self._table, self.root, self.initial)

    def step(self, cells: Cells, event: Event, facts: Facts) -> list[Key] | None:
        for register in self.registers:
            facts = register.update(cells, event, facts)
        root_cell = cells.data.get(self.root)
        if root_cell is None:
            if self.past:
                return self.past.step(cells, event, facts)
            root_cell = first_root_cell(self.initial)
        default, members, last_group, shapes, sees_all_events = root_cell
        if shapes or sees_all_events or not self._takes_short_steps:
            return self._step_all(cells, event, facts) if facts or sees_all_events else None
        if len(facts) > 1 and any(None in key for key in facts):
            return self._step_all(cells, event, facts)

        # The fast path: each key names one slice, which moves by itself if at all.
        remaining = {}
        for key in facts:
            mask = facts[key] & self.visible
            if not mask:
                continue
            group = cells.data.get(key)
            if type(group) is int and group in members:
                state, _ = members[group]
            elif None in key or (group is not None and self._groups(cells).group_of(key) is not None):
                remaining[key] = mask
                continue
            else:
                state, group = default, None
            after = state.next.get(mask | event.kind) or self.automaton.step(state, mask | event.kind)
            if after is state:
                continue
            if after.sees_all_events or state.doomed:
                remaining[key] = mask
                continue
            members = members.copy()
            leave(members, group)
            group = None if after is default else join(members, after, last_group + 1)
            if group is not None and group > last_group:
                last_group = group
            cells.put(key, group)
            cells.put(self.root, (default, members, last_group, shapes, sees_all_events))
            if after.owing or state.owing:
                self._list_debts(cells, {key: after})
        return self._step_all(cells, event, remaining) if remaining else None

    def _step_all(self, cells: Cells, event: Event, facts: Facts) -> list[Key]:
        groups = self._groups(cells)
        sliced = _SlicedFacts(self, facts)
        moves_all = self.root in sliced.by_key or groups.sees_all_events
        keys = self._keys_to_step(cells, groups, [key for key in sliced.by_key if key != self.root], moves_all)

        broken = []
        targets = {}
        for key in keys:
            targets[key], failed = self._moved(cells, event, sliced, key, groups.state_of(key))
            if failed:
                broken.append(key)
        for key in keys:
            groups.leave(groups.group_of(key))
        if moves_all:
            broken += self._move_the_rest(cells, event, sliced, groups, targets)

        shapes = {*groups.shapes, *(shape_of(key) for key in keys if None in key)}
        groups.shapes = tuple(sorted(shapes, key=_most_specific_first))
        # Whether a key needs a cell depends on the more general ones, so those come first.
        for key in sorted(targets, key=lambda key: key.count(None), reverse=True):
            groups.enter(key, targets[key])
        if self.may_owe:
            self._list_debts(cells, targets)
        if groups.sees_all_events != any(state.sees_all_events for state in groups.states()):
            groups.sees_all_events = not groups.sees_all_events
            self._switch_sees_all(cells)
        groups.save()
        return broken

    def _moved(self, cells: Cells, event: Event, sliced: "_SlicedFacts", key: Key, state: State) -> tuple[State, bool]:
        """The next state of one slice, and whether the event breaks the rule there."""
        facts = sliced.for_key(key)
        if self.nested:
            after = self.automaton.step(state, event.kind, self._inner_facts(facts))
        else:
            mask = event.kind
            for bits in facts.values():
                mask |= bits & self.visible
            after = self.automaton.step(state, mask)
        return self._judged(cells, event.time, key, state, after)

    def _move_the_rest(
        self, cells: Cells, event: Event, sliced: "_SlicedFacts", groups: Groups, named: dict[Key, State]
    ) -> list[Key]:
        """Step the default and whole groups. If that breaks the rule, returns one key for which it does."""
        default, default_failed = self._moved(cells, event, sliced, self.root, groups.default)
        moves = {}
        failing = set()
        for state, _ in groups.members.values():
            moves[state], failed = self._moved(cells, event, sliced, self.some_key, state)
            if failed:
                failing.add(state)
        broken = []
        if default_failed:
            broken.append(self.root)
        elif failing:
            broken.append(next(key for key in self.examples(cells, failing, len(named) + 1) if key not in named))
        groups.move_all(default, moves)
        return broken

    def _keys_to_step(self, cells: Cells, groups: Groups, named: list[Key], moves_all: bool) -> list[Key]:
        """The keys that cannot move with their group."""
        keys = dict.fromkeys(named)
        if moves_all and self.may_doom:
            # Whether a debt can still be paid may depend on the value, or on calls running for it.
            running = (key[: len(self.root)] for _, facts in self.atoms.in_flight.calls(cells) for key in facts)
            keys |= dict.fromkeys(key for key in running if key != self.root)
            if self.doom.depends_on_values or groups.shapes:
                keys |= dict.fromkeys(groups.stored_keys())
        # A key that leaves a variable open also moves its combination with every other key that it agrees with.
        stored = [other for key in keys if None in key for other in groups.stored_keys_agreeing(key)]
        return with_combinations(keys, dict.fromkeys(stored))

    def _list_debts(self, cells: Cells, moved: dict[Key, State]) -> None:
        """Keep a short list of values that owe, so that naming a debt seldom needs a scan."""
        listed = cells.data.get(self._owing_key) or ()
        unmoved = [key for key in listed if key not in moved]
        owing = (*unmoved, *(key for key, state in moved.items() if state.owing))
        if owing != listed:
            cells.put(self._owing_key, owing[-_MAX_LISTED:] or None)

    def sweep(self, cells: Cells, now: float) -> None:
        super().sweep(cells, now)
        self._groups(cells).sweep()

    def state_of(self, cells: Cells, key: Key) -> State:
        if self.past and cells.data.get(self.root) is None:
            return self.past.state_of(cells, key)
        return self._groups(cells).state_of(key)

    def states(self, cells: Cells) -> list[State]:
        return self._groups(cells).states()

    def examples(self, cells: Cells, states: set[State], most: int) -> list[Key]:
        groups = self._groups(cells)
        grouped = states - {groups.default}
        # The newest values are the likeliest to owe, and the search stops once it has found all members.
        members = sum(size for state, size in groups.members.values() if state in grouped)
        listed = cells.data.get(self._owing_key) or ()
        unlisted = (key for key in groups.stored_keys() if key not in listed)
        keys = (key for key in chain(reversed(listed), unlisted) if groups.state_of(key) in grouped)
        examples = list(islice(keys, min(most, members)))
        return [self.root, *examples] if groups.default in states else examples


class _SlicedFacts:
    """The facts of one event, by the slice that each names."""

    def __init__(self, machine: Machine, facts: Facts) -> None:
        self.by_key: dict[Key, Facts] = {}
        width = len(machine.root)
        for key, mask in facts.items():
            if mask & machine.visible or machine.may_doom:
                self.by_key.setdefault(key[:width], {})[key] = mask
        self._open_shapes = {shape_of(key) for key in self.by_key if None in key}

    def for_key(self, key: Key) -> Facts:
        """Those that name the slice, and the more general ones."""
        facts = self.by_key.get(key, {})
        for shape in self._open_shapes:
            facts = facts | self.by_key.get(projected(key, shape), {})
        return facts


def _most_specific_first(shape: Shape) -> tuple[int, Shape]:
    return -sum(shape), shape
