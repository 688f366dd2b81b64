"""A recorder senses the events of one entry under `remember`, and keeps what they give on a shelf."""

from math import inf
from typing import Any, NamedTuple

from agentltl_guard.automata.atoms import Atoms, Variables
from agentltl_guard.automata.cells import Cells
from agentltl_guard.automata.checks import Checks
from agentltl_guard.automata.events import REPORTED_FAILURE, Event, outcome_in
from agentltl_guard.automata.machine import recorder_name
from agentltl_guard.automata.remembered.records import Records
from agentltl_guard.automata.remembered.shelf import Shelf, ShelfTable
from agentltl_guard.automata.remembered.texts import TextShelf
from agentltl_guard.automata.remembered.totals import Totals
from agentltl_guard.automata.sensors import EndingSensor, Sensor, bits_of
from agentltl_guard.expressions import Environment
from agentltl_guard.logic.core import CALL, END, possibly
from agentltl_guard.logic.formulas import Formula
from agentltl_guard.logic.memory import Entry, Memory, Source
from agentltl_guard.logic.targets import ending, permitting, restricting


class _SourceAtoms(NamedTuple):
    """The atoms by which a recorder knows the events of one source."""

    source: Source
    number: int
    begins: int  # a call begins that may give something
    gives: int  # it has ended so that it does, or a state has come
    stays: int  # it has ended so that what it reserved still counts
    forgets: int
    reserves: bool  # its amount is known when it begins, and may count from then on
    possible: int  # the mask that any of its events has some of


class Changes:
    """What one event does to an entry. All of an event's changes are worked out before any is made."""

    __slots__ = ("additions", "forgotten", "mask")

    def __init__(self, mask: int) -> None:
        self.mask = mask
        self.forgotten: list[str | None] = []  # None stands for all keys
        self.additions: list[tuple[_SourceAtoms, Entry]] = []


class _Running(NamedTuple):
    """A running call that looks a record up, or makes one out of date, or both."""

    forgets: tuple[str | None, ...]
    outdated: frozenset[str | None]  # the keys that other calls have forgotten while it ran


class Recorder:
    def __init__(self, memory: Memory, scope: str, states: frozenset[str]) -> None:
        self.name = recorder_name(memory, scope)
        self.label = memory.name
        self.is_total = memory.kind == "total"
        self._keyed = memory.keyed
        self._keeps_records = memory.kind == "record"
        self._shelf = _new_shelf(self.name, memory)
        self._running = (f"{self.name}/running",)
        self._tracks_overlap = self._keeps_records and any(source.forget is not None for source in memory.sources)
        self.atoms = Atoms(self.name, states, 1, 0, memory.definitions)
        self._sources = [self._sense(source, number) for number, source in enumerate(memory.sources)]
        self.checks = Checks(self.atoms)
        self.sources = sorted({name for sensor in self.atoms.sensors for name in sensor.call.names})

    def _sensors(self, target: Formula) -> list[Sensor]:
        return self.atoms.sensors_for(target, Variables(), helps=False)

    def _sense(self, source: Source, number: int) -> _SourceAtoms:
        reserves = self.is_total and not source.reads_result
        gives = self._sensors(permitting(source.target))
        begins = [sensor.call for sensor in gives if isinstance(sensor, EndingSensor)]
        stays = self._sensors(ending(source.target)) if reserves else []
        forgets = [] if source.forget is None else self._sensors(restricting(source.forget))
        for sensor in [*gives, *forgets]:
            sensor.readers.append(source)
        for sensor in forgets:
            sensor.call.minds_beginning = True
            sensor.call.minds_ending |= self._tracks_overlap
        if reserves or self._tracks_overlap:
            for sensor in begins:
                sensor.minds_beginning = sensor.minds_ending = True
                sensor.readers.append(source)
        atoms = (bits_of(begins), bits_of(gives), bits_of(stays), bits_of(forgets))
        return _SourceAtoms(source, number, *atoms, reserves, possibly(bits_of([*begins, *gives, *forgets])))

    def read(self, cells: Cells, now: float) -> Any:
        """What the entry's name stands for in an expression."""
        return ShelfTable(self._shelf, cells, now) if self._keyed else self._shelf.value(cells, None, now)

    def changes(self, event: Event, mask: int, env: Environment) -> Changes:
        changes = Changes(mask)
        for atoms in self._sources:
            if not mask & atoms.possible:
                continue
            # A record that may be out of date is dropped. A total or a text that may still count is not.
            if mask & (possibly(atoms.forgets) if self._keeps_records else atoms.forgets):
                changes.forgotten.append(atoms.source.forgotten_key(env))
            if atoms.reserves and event.kind in (CALL, END):
                adds = mask & possibly(atoms.begins)
            else:
                adds = mask & (atoms.gives if self._keeps_records else possibly(atoms.gives))
            if adds:
                self._add_entries(changes, atoms, event, env)
        return changes

    def _add_entries(self, changes: Changes, atoms: _SourceAtoms, event: Event, env: Environment) -> None:
        # A result that reports a failure may count with what it does give, but lacks the rest for a good reason.
        has_failed = not changes.mask & atoms.gives and outcome_in(event.facts) == REPORTED_FAILURE
        unreadable = env.unreadable
        for entry in atoms.source.entries(env):
            if self._keeps_records and self._keyed and entry.key is None:
                if env.unreadable > unreadable:  # it may be a newer record for any key
                    changes.forgotten.append(None)
            elif entry.value is not None or not has_failed:
                changes.additions.append((atoms, entry))

    def make(self, cells: Cells, event: Event, changes: Changes) -> None:
        shelf, mask = self._shelf, changes.mask
        outdated = self._note_overlap(cells, event, changes) if self._tracks_overlap else ()
        if event.kind == END and isinstance(shelf, Totals):
            shelf.settle(cells, event.call, [_counts(atoms, mask) for atoms in self._sources])
        for key in changes.forgotten:
            shelf.forget(cells, key)
        for atoms, entry in changes.additions:
            if event.kind == CALL and isinstance(shelf, Totals):
                shelf.reserve(cells, event.call, atoms.number, entry, event.time)
            elif entry.key not in outdated and None not in outdated:
                shelf.add(cells, atoms.number, entry, event.time, certain=bool(mask & atoms.gives))

    def _note_overlap(self, cells: Cells, event: Event, changes: Changes) -> frozenset[str | None]:
        """Returns the keys for which the result of the call that ends may be out of date."""
        running = {call: _Running(*stored) for call, stored in cells.data.get(self._running, {}).items()}
        ended = running.pop(event.call, None) if event.kind == END else None
        if changes.forgotten:
            for call, other in running.items():
                running[call] = other._replace(outdated=other.outdated.union(changes.forgotten))
        looks_up = any(changes.mask & possibly(atoms.begins) for atoms in self._sources)
        if event.kind == CALL and (looks_up or changes.forgotten):
            being_forgotten = frozenset(key for other in running.values() for key in other.forgets)
            running[event.call] = _Running(tuple(changes.forgotten), being_forgotten)
        cells.put(self._running, running or None)
        return frozenset() if ended is None else ended.outdated

    def sweep(self, cells: Cells, now: float) -> None:
        self._shelf.sweep(cells, now)

    def expire_permits(self, cells: Cells) -> None:
        if self._keeps_records:
            self._shelf.sweep(cells, inf)


def _new_shelf(name: str, memory: Memory) -> Shelf:
    lifetimes = [source.within for source in memory.sources]
    if memory.kind == "record":
        return Records(name, lifetimes)
    return (Totals if memory.kind == "total" else TextShelf)(name, lifetimes, memory.keyed)


def _counts(atoms: _SourceAtoms, mask: int) -> bool | None:
    """Whether what a call has reserved counts, now that it has ended. None if it still may."""
    if mask & atoms.gives:
        return True
    return None if mask & possibly(atoms.stays) else False
