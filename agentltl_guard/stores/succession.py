"""Which state each rule of an edited policy goes on from. This only decides, and `edits` does it."""

from collections.abc import Callable, Mapping
from enum import StrEnum
from fnmatch import fnmatchcase
from math import inf
from typing import NamedTuple

from agentltl_guard.automata.machine import Machine
from agentltl_guard.stores.records import Records, RuleRecord, state_behind


class Fate(StrEnum):
    """From the mildest to the gravest."""

    KEPT = "kept"  # it has been here before, and goes on from its own state
    CARRIED = "carried"  # it goes on from the state of an earlier version
    NEW = "new"  # it starts from now, since nothing was recorded for it
    AFRESH = "afresh"  # it starts from now, which only means that prerequisites are needed again
    UNSETTLED = "unsettled"  # starting from now would hand something back, so a person must decide

    @property
    def needs_a_person(self) -> bool:
        return self is Fate.UNSETTLED


class Succession(NamedTuple):
    fate: Fate
    earlier: tuple[str, ...] = ()  # the machine whose state it takes, or those whose state it cannot take


def successions(stored: Records, current: Records, has_recorded: Callable[[str, str], bool]) -> dict[str, Succession]:
    """For each current machine. `has_recorded(old, new)` says whether the old one has state that the new one lacks."""
    with_state = {name: record for name, record in stored.items() if record.has_state}
    found = {name: Succession(Fate.KEPT) for name in current if name in with_state}
    newcomers = {name: record for name, record in current.items() if name not in found}
    for name, record in newcomers.items():
        candidates = [old for old in with_state if old not in current or _share_an_id(stored[old], record)]
        candidates.sort(key=lambda old: (not _share_an_id(stored[old], record), not stored[old].in_force))
        if relatives := [old for old in candidates if _can_go_on_from(stored[old], record)]:
            found[name] = Succession(Fate.CARRIED, (relatives[0],))

    carried = {old for succession in found.values() for old in succession.earlier}
    removed = with_state.keys() - current.keys() - carried
    for name, record in newcomers.items():
        if name in found:
            [source] = found[name].earlier
            merged = [old for old in sorted(removed) if _was_merged(stored[old], stored[source], record)]
            # It can go on from one rule only, and the state of the others would be lost.
            if any(has_recorded(old, name) for old in merged):
                found[name] = Succession(Fate.UNSETTLED, (source, *merged))
        else:
            earlier = tuple(
                old
                for old, old_record in with_state.items()
                if _share_an_id(old_record, record) or (old in removed and _seems_renamed(old_record, record))
            )
            found[name] = Succession(_fate_without_state(record, earlier, name, has_recorded), earlier)
    return found


def fate_of_rule(machine: Machine, current: Records, found: Mapping[str, Succession]) -> Fate:
    """The gravest among its machine and the entries that it reads. A rule without state has nothing to lose."""
    fates = [found[name].fate for name in state_behind(machine) if not current[name].is_stateless]
    return max(fates, key=list(Fate).index, default=Fate.KEPT)


def _fate_without_state(
    record: RuleRecord, earlier: tuple[str, ...], name: str, has_recorded: Callable[[str, str], bool]
) -> Fate:
    if record.safe_to_forget:
        return Fate.AFRESH if earlier else Fate.NEW
    return Fate.UNSETTLED if any(has_recorded(old, name) for old in earlier) else Fate.NEW


def _share_an_id(one: RuleRecord, other: RuleRecord) -> bool:
    return not set(one.ids).isdisjoint(other.ids)


def _can_go_on_from(old: RuleRecord, new: RuleRecord) -> bool:
    """Whether what the old machine recorded is still what the new one needs."""
    if old.kind != new.kind or not set(old.permits) <= set(new.permits):
        return False
    if (new.window or inf) > (old.window or inf):
        return False
    if new.safe_to_forget:
        # It did not see the events of an added `since`, and starting afresh costs little.
        return bool(old.permits) and new.restricts.keys() <= old.restricts.keys()
    # What it has counted still counts, and an added tool counts from now.
    return bool(old.restricts.keys() & new.restricts.keys()) or not (old.restricts or new.restricts)


def _was_merged(old: RuleRecord, source: RuleRecord, new: RuleRecord) -> bool:
    """Whether the new rule, which would go on from `source`, took over targets from a rule that is gone."""
    added = new.restricts.keys() - source.restricts.keys()
    return not new.safe_to_forget and old.kind == new.kind and not added.isdisjoint(old.restricts)


def _seems_renamed(old: RuleRecord, new: RuleRecord) -> bool:
    """Whether a limit was given another id in the same edit that changed its meaning."""
    if not old.is_limit or new.safe_to_forget:
        return False
    pairs = ((one, other) for one in old.watched_names for other in new.watched_names)
    return any(fnmatchcase(one, other) or fnmatchcase(other, one) for one, other in pairs)
