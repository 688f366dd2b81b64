"""Variables by slicing: one automaton state for each value, and a default for all values not yet seen.

A value's cell names a group, and the rule's table gives each group's state. An event without the variable moves whole
groups, so it costs as much as there are states, not values. A group that is gone has merged into the default.
"""

from collections.abc import Iterator
from itertools import chain, islice
from typing import Any

from agentltl_guard.automata.automaton import State
from agentltl_guard.automata.cells import Cells, Event, Facts, Key, covers, projected, shape_of, united
from agentltl_guard.automata.machine import Machine
from agentltl_guard.automata.registers import Shape
from agentltl_guard.errors import LimitError
from agentltl_guard.logic.matching import MAX_BINDINGS

Groups = dict[int, tuple[State, int]]  # state and size
# Default state, groups, last group number, shapes of keys that bind only some variables, whether any state is restless.
Table = tuple[State, Groups, int, tuple[Shape, ...], bool]
_MAX_LISTED = 64


class SlicedMachine(Machine):
    def _table(self, cells: Cells) -> Table:
        table: Table = cells.data.get(self.root) or (self.initial, {}, 0, (), self.initial.restless)
        return table

    def step(self, cells: Cells, event: Event, facts: Facts) -> list[Key] | None:
        for register in self.registers:
            facts = register.update(cells, event, facts)
        data = cells.data
        table = data.get(self.root) or self._table(cells)
        default, groups, last, shapes, restless = table
        if len(facts) != 1 or restless or shapes or self.intricate:
            return self._step_all(cells, event, facts, table)
        # Most events name one value, and move it along a known transition if at all.
        (key,) = facts
        mask = facts[key] & self.visible
        if not mask:
            return None
        group = data.get(key)
        if type(group) is not int and None in key:
            return self._step_all(cells, event, facts, table)
        if group is not None and group not in groups:
            group = self._group(cells, groups, key)
        state = default if group is None else groups[group][0]
        after = state.next.get(mask | event[0])
        if after is None or after.restless or state.doomed:
            return self._step_all(cells, event, facts, table)
        if after is not state:
            groups = groups.copy()
            _leave(groups, group)
            last = _enter(cells, groups, last, key, None if after is default else after)
            cells.put(self.root, (default, groups, last, shapes, False))
            if after.owing or state.owing:
                self._list_debts(cells, {key: after})
        return None

    def _step_all(self, cells: Cells, event: Event, facts: Facts, table: Table) -> list[Key]:
        kind, _, now, _ = event
        default, groups, last, shapes, restless = table
        width = len(self.root)
        by_key: dict[Key, Facts] = {}
        for key, mask in facts.items():
            if mask & self.visible or self.may_doom:
                by_key.setdefault(key[:width], {})[key] = mask
        everywhere = by_key.pop(self.root, {})
        moves_all = bool(everywhere) or restless
        keys = self._touched(cells, list(by_key), moves_all)
        partial = {shape_of(key) for key in keys if None in key}
        shapes = tuple(sorted({*shapes, *partial}, key=lambda shape: (-sum(shape), shape)))

        def moved(key: Key, state: State, broken: list[Key]) -> State:
            own = dict(everywhere)
            for general in [key, *(projected(key, shape) for shape in partial)]:
                own |= by_key.get(general, {})
            mask = 0
            for bits in () if self.nested else own.values():
                mask |= bits & self.visible
            after = self.automaton.step(state, mask | kind, self._inner(own) if self.nested else ())
            return self._judged(cells, now, key, state, after, broken)

        broken: list[Key] = []
        targets = {key: moved(key, self._state(cells, table, key), broken) for key in keys}
        groups = groups.copy()
        for key in keys:
            _leave(groups, self._group(cells, table[1], key))
        if moves_all:
            default = moved(self.root, default, broken)
            hit: dict[State, list[Key]] = {state: [] for state, _ in groups.values()}
            after = {state: moved(self.some_key, state, failures) for state, failures in hit.items()}
            if self.root not in broken and any(hit.values()):
                examples = self.examples(cells, {state for state, failed in hit.items() if failed}, len(targets) + 1)
                broken.append(next(key for key in examples if key not in targets))
            groups = self._merged(cells, groups, after, default)
        for key in sorted(targets, key=lambda key: -key.count(None)):
            settled = self._is_implied(cells, (default, groups, last, shapes, False), key, targets[key])
            last = _enter(cells, groups, last, key, None if targets[key] is default or settled else targets[key])
            if targets[key] is default and not settled:
                cells.put(key, 0)  # in no group, so it follows the default and not a more general key
        if self.may_owe:
            self._list_debts(cells, targets)
        stirs = default.restless or any(state.restless for state, _ in groups.values())
        if (default, groups, last, shapes, stirs) != table:
            cells.put(self.root, (default, groups, last, shapes, stirs))
        if stirs != restless:
            self._stir(cells)
        return broken

    def _list_debts(self, cells: Cells, moved: dict[Key, State]) -> None:
        """A short list of values that owe, so that naming a debt seldom needs a scan."""
        listed = cells.data.get((self.name + "/owing",)) or ()
        changed = (*(key for key in listed if key not in moved), *(key for key in moved if moved[key].owing))
        if changed != listed:
            cells.put((self.name + "/owing",), changed[-_MAX_LISTED:] or None)

    def _touched(self, cells: Cells, named: list[Key], moves_all: bool) -> list[Key]:
        """The keys that must be stepped one by one."""
        keys = dict.fromkeys(named)
        if moves_all and self.may_doom:
            # Whether a debt can still be paid may depend on the value, or on calls running for it.
            running = (key[: len(self.root)] for _, facts in self.atoms.in_flight.calls(cells) for key in facts)
            keys |= dict.fromkeys(key for key in running if key != self.root)
            if self.doom.depends_on_values or self._table(cells)[3]:
                keys |= dict.fromkeys(self._keys(cells))
        partial = [key for key in keys if None in key]
        known = [*keys, *self._keys(cells)] if partial else []
        for key in partial:
            joined = [both for other in known if (both := united(key, other)) is not None and both not in keys]
            keys |= dict.fromkeys(joined)
            known += joined
            if len(known) > 100 * MAX_BINDINGS:
                raise LimitError(f"a rule would have to track more than {100 * MAX_BINDINGS:,} combinations of values")
        return list(keys)

    def _keys(self, cells: Cells) -> Iterator[Key]:
        yield from (key for key, _ in cells.scan(self.name) if key != self.root)

    def _merged(self, cells: Cells, groups: Groups, after: dict[State, State], default: State) -> Groups:
        merged: Groups = {}
        owners: dict[State, int] = {}
        for group, (state, size) in sorted(groups.items(), key=lambda item: -item[1][1]):
            state = after[state]
            if state is not default:
                owner = owners.setdefault(state, group)
                merged[owner] = (state, size + merged.get(owner, (state, 0))[1])
                if owner != group:
                    cells.put((self.name + "/merged", group), owner)
        if len(merged) < len(groups):
            cells.litter()
        return merged

    def _group(self, cells: Cells, groups: Groups, key: Key) -> int | None:
        group: int | None = cells.data.get(key)
        while group is not None and group not in groups:
            group = cells.data.get((self.name + "/merged", group))
        return group

    def _state(self, cells: Cells, table: Table, key: Key) -> State:
        """The state of the most specific entry that covers the key."""
        default, groups, _, shapes, _ = table
        for general in (key, *(projected(key, shape) for shape in shapes)):
            if general != self.root and cells.data.get(general) is not None:
                group = self._group(cells, groups, general)
                return default if group is None else groups[group][0]
        return default

    def _is_implied(self, cells: Cells, table: Table, key: Key, state: State) -> bool:
        """Whether the key needs no entry, because all more general ones say the same."""
        shapes = table[3]
        if None in key and len(shapes) > 1:
            return False
        general = [other for shape in shapes if (other := projected(key, shape)) != key and covers(other, key)]
        return all(self._state(cells, table, other) is state for other in general or [self.root])

    def state_of(self, cells: Cells, key: Key) -> State:
        return self._state(cells, self._table(cells), key)

    def states(self, cells: Cells) -> list[State]:
        default, groups, *_ = self._table(cells)
        return [default, *(state for state, _ in groups.values())]

    def examples(self, cells: Cells, states: set[State], most: int) -> list[Key]:
        table = self._table(cells)
        grouped = states - {table[0]}
        # The newest values are the likeliest to owe, and the search stops once it has found all members.
        members = sum(size for state, size in table[1].values() if state in grouped)
        listed = cells.data.get((self.name + "/owing",)) or ()
        candidates = chain(reversed(listed), (key for key in self._keys(cells) if key not in listed))
        keys = (key for key in candidates if self._state(cells, table, key) in grouped)
        return [*([self.root] if table[0] in states else []), *islice(keys, min(most, members))]

    def sweep(self, cells: Cells, now: float) -> None:
        super().sweep(cells, now)
        table = self._table(cells)
        for key in list(self._keys(cells)):
            group: Any = self._group(cells, table[1], key)
            if group is None and not self._is_implied(cells, table, key, table[0]):
                group = 0
            if group != cells.data[key]:
                cells.put(key, group)
        for key in [key for key, _ in cells.scan(self.name + "/merged")]:
            cells.put(key, None)


def _leave(groups: Groups, group: int | None) -> None:
    if group is not None:
        state, size = groups[group]
        if size > 1:
            groups[group] = (state, size - 1)
        else:
            del groups[group]


def _enter(cells: Cells, groups: Groups, last: int, key: Key, state: State | None) -> int:
    """Put a key into the group of a state, or into none. Returns the last group number used."""
    if state is None:
        cells.put(key, None)
        return last
    for group, (other, size) in groups.items():
        if other is state:
            groups[group] = (state, size + 1)
            cells.put(key, group)
            return last
    groups[last + 1] = (state, 1)
    cells.put(key, last + 1)
    return last + 1
