"""Where each value of a sliced rule stands: one automaton state for each, and a default for all that are new.

A value's cell names a group, and the rule's root cell gives each group's state. An event without the variable moves
whole groups, so it costs as much as there are states, not values. A group that is gone has merged into the default.
"""

from collections.abc import Iterator

from agentltl_guard.automata.automaton import State
from agentltl_guard.automata.cells import Cells
from agentltl_guard.automata.indexes import IndexedTable
from agentltl_guard.automata.keys import Key, Shape, covers, projected

# The cell of a value that is in the default state, although a more general key that covers it is not.
_NO_GROUP = 0

Members = dict[int, tuple[State, int]]  # by group: its state, and how many values it has
RootCell = tuple[State, Members, int, tuple[Shape, ...], bool]  # the attributes of Groups, in their order


def first_root_cell(initial: State) -> RootCell:
    return initial, {}, 0, (), initial.sees_all_events


class Groups:
    """A working copy of the root cell. The cells of values are written at once, and the root cell by `save`."""

    __slots__ = (
        "_cells",
        "_root",
        "_stored",
        "_table",
        "default",
        "last_group",
        "members",
        "sees_all_events",
        "shapes",
    )

    def __init__(self, cells: Cells, table: IndexedTable, root: Key, initial: State) -> None:
        self._cells = cells
        self._table = table
        self._root = root
        self._stored: RootCell = cells.data.get(root) or first_root_cell(initial)
        default, members, last_group, shapes, sees_all_events = self._stored
        self.default: State = default
        self.members: Members = members.copy()
        self.last_group: int = last_group
        self.shapes: tuple[Shape, ...] = shapes  # of the keys that bind only some variables, the most specific first
        self.sees_all_events: bool = sees_all_events  # whether any state does

    def save(self) -> None:
        root_cell = (self.default, self.members, self.last_group, self.shapes, self.sees_all_events)
        if root_cell != self._stored:
            self._cells.put(self._root, root_cell)

    def states(self) -> list[State]:
        return [self.default, *(state for state, _ in self.members.values())]

    def stored_keys(self) -> Iterator[Key]:
        """All that have a cell, newest first."""
        yield from (key for key, _ in self._cells.scan(self._root[0]) if key != self._root)

    def stored_keys_agreeing(self, key: Key) -> list[Key]:
        """Among others, all that have a cell, agree with this key, and bind a variable that it leaves open."""
        whole = (True,) * len(key)
        return [other for shape in (whole, *self.shapes) for other in self._table.agreeing(self._cells, key, shape)]

    def state_of(self, key: Key) -> State:
        """The state of the most specific cell that covers the key."""
        for general in (key, *(projected(key, shape) for shape in self.shapes)):
            if general != self._root and self._cells.data.get(general) is not None:
                return self.state_in(self.group_of(general))
        return self.default

    def group_of(self, key: Key) -> int | None:
        group: int | None = self._cells.data.get(key)
        while group is not None and group not in self.members:
            group = self._cells.data.get((self._merged_table, group))
        return group

    def state_in(self, group: int | None) -> State:
        if group is None:
            return self.default
        state, _ = self.members[group]
        return state

    @property
    def _merged_table(self) -> str:
        """For a group that has merged into another, the number of that one."""
        return f"{self._root[0]}/merged"

    def leave(self, group: int | None) -> None:
        leave(self.members, group)

    def enter(self, key: Key, state: State) -> None:
        """Give a state to a key that has left its group."""
        group = None
        if not self._is_implied(key, state):
            group = _NO_GROUP if state is self.default else join(self.members, state, self.last_group + 1)
            self.last_group = max(self.last_group, group)
        self._table.put(self._cells, key, group)

    def _is_implied(self, key: Key, state: State) -> bool:
        """Whether the key needs no cell, because all more general ones say the same."""
        if not self.shapes:
            return state is self.default
        if None in key and len(self.shapes) > 1:
            return False
        projections = (projected(key, shape) for shape in self.shapes)
        general = [other for other in projections if other != key and covers(other, key)]
        return all(self.state_of(other) is state for other in general or [self._root])

    def move_all(self, default: State, moves: dict[State, State]) -> None:
        """Groups that come to the same state merge, into the largest of them."""
        merged: Members = {}
        largest: dict[State, int] = {}
        for group in sorted(self.members, key=self._size, reverse=True):
            before, size = self.members[group]
            state = moves[before]
            if state is default:
                continue
            heir = largest.setdefault(state, group)
            if heir != group:
                self._cells.put((self._merged_table, group), heir)
                _, size_of_heir = merged[heir]
                size += size_of_heir
            merged[heir] = (state, size)
        if len(merged) < len(self.members):
            self._cells.schedule_sweep()
        self.default = default
        self.members = merged

    def _size(self, group: int) -> int:
        _, size = self.members[group]
        return size

    def sweep(self) -> None:
        """Let each value name its group directly, and delete those that follow the default."""
        cells = self._cells
        for key in list(self.stored_keys()):
            group = self.group_of(key)
            if group is None and not self._is_implied(key, self.default):
                group = _NO_GROUP
            if group != cells.data[key]:
                self._table.put(cells, key, group)
        cells.delete([cell for cell, _ in cells.scan(self._merged_table)])


def leave(members: Members, group: int | None) -> None:
    if group is not None:
        state, size = members[group]
        if size > 1:
            members[group] = (state, size - 1)
        else:
            del members[group]


def join(members: Members, state: State, new_group: int) -> int:
    """Add a value to the group of a state, which gets the number `new_group` if there is none yet."""
    for group, (other, size) in members.items():
        if other is state:
            members[group] = (state, size + 1)
            return group
    members[new_group] = (state, 1)
    return new_group
