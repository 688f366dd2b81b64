"""Judge rules together: would an event leave no way to satisfy them all?"""

import warnings
from collections.abc import Iterable
from contextlib import suppress
from itertools import islice, product
from typing import NamedTuple

from agentltl_guard.automata.automaton import State
from agentltl_guard.automata.events import EventFacts
from agentltl_guard.automata.keys import Key
from agentltl_guard.automata.machine import Breach, Machine
from agentltl_guard.automata.monitor import Monitor
from agentltl_guard.automata.searches.conflicts import find_conflict, rules_of, settled
from agentltl_guard.automata.searches.neighbours import Neighbours
from agentltl_guard.automata.searches.rule_slices import RuleSlice, lasting_harm
from agentltl_guard.automata.searches.situation import Situation
from agentltl_guard.errors import LimitError, PolicyWarning

_MAX_VALUES = 64  # owed values that one event has checked one by one


class Cluster(NamedTuple):
    """Rules that interact. Those of another cluster can neither help nor obstruct them."""

    names: set[str]  # of their machines
    debtors: list[Machine]


class _Debts(NamedTuple):
    """What is owed for some values is searched together with what is owed for none in particular."""

    plain: list[RuleSlice]
    by_values: dict[frozenset[str], list[RuleSlice]]


class LookAhead:
    def __init__(self, machines: Iterable[Machine]) -> None:
        self._neighbours = Neighbours(machines)
        self.clusters = [cluster for cluster in _clusters(self._neighbours) if len(cluster.names) > 1]
        self._harm = {name: lasting_harm(machine) for name, machine in self._neighbours.machines.items()}
        self._has_warned = False

    def conflict(
        self, monitor: Monitor, now: float, calls: Iterable[tuple[int, EventFacts]], facts: EventFacts | None
    ) -> list[Breach]:
        """Rules that cannot all be satisfied, of which none can be left out. `calls` are the running ones.

        With the `facts` of the latest event, it looks only where that event can have done harm.
        """
        harmed = None if facts is None or monitor.sees_all_events() else self._harmed_by(facts)
        situation = None
        for cluster in self.clusters:
            if harmed is not None and cluster.names.isdisjoint(harmed):
                continue
            debts = _debts(monitor, cluster.debtors, harmed)
            if not (debts.plain or debts.by_values):
                continue
            if situation is None:
                running = [(number, "", monitor.checked_facts(number, begun)) for number, begun in calls]
                situation = Situation.of_session(self._neighbours, lambda _: monitor, now, running)
            if conflict := self._first_conflict(situation, debts):
                keys = dict(reversed(conflict))  # the first of each rule
                return [Breach(machine, [keys[machine]]) for machine in rules_of(conflict)]
        return []

    def _harmed_by(self, facts: EventFacts) -> EventFacts:
        """The facts of the rules that the event can make harder to satisfy."""
        return {
            name: own
            for name, own in facts.items()
            if (harm := self._harm.get(name)) and any(mask & harm for mask in own.values())
        }

    def _first_conflict(self, situation: Situation, debts: _Debts) -> list[RuleSlice]:
        after_plain = settled(situation, debts.plain)
        if after_plain is None and debts.plain and (conflict := self._conflict_of_rules(situation, debts.plain)):
            return conflict
        for owed in debts.by_values.values():
            is_payable = after_plain is not None and settled(after_plain, owed) is not None
            if not is_payable and (conflict := self._conflict_of_rules(situation, owed + debts.plain)):
                return conflict
        return []

    def _conflict_of_rules(self, situation: Situation, debts: list[RuleSlice]) -> list[RuleSlice]:
        """A rule that fails all by itself is in conflict with no other, so its debts are set aside."""
        try:
            while debts and (conflict := find_conflict(situation, debts)):
                if len(rules_of(conflict)) > 1:
                    return conflict
                others = [debt for debt in debts if debt not in conflict]
                debts = others if others != debts else []
        except LimitError:
            self._warn_of_bound()
        return []

    def _warn_of_bound(self) -> None:
        if self._has_warned:
            return
        self._has_warned = True
        message = "Look-ahead passed its bound on a search. Where it does, each rule is judged alone."
        with suppress(PolicyWarning):  # a filter that turns warnings into errors must not change a verdict
            warnings.warn(message, PolicyWarning, stacklevel=1)


def _clusters(neighbours: Neighbours) -> list[Cluster]:
    clusters: list[Cluster] = []
    for debtor in neighbours.machines.values():
        if not debtor.may_owe:
            continue
        around = neighbours.around([RuleSlice(debtor, debtor.some_key)])
        merged = Cluster({each.machine.name for each in around}, [debtor])
        for other in [cluster for cluster in clusters if cluster.names & merged.names]:
            clusters.remove(other)
            merged = Cluster(other.names | merged.names, other.debtors + merged.debtors)
        clusters.append(merged)
    return clusters


def _debts(monitor: Monitor, debtors: list[Machine], harmed: EventFacts | None) -> _Debts:
    debts = _Debts([], {})
    for machine in debtors:
        owing = {state for state in machine.states(monitor) if state.owing}
        if not owing:
            continue
        if not machine.variables:
            debts.plain.append(RuleSlice(machine, machine.root))
            continue
        for key in _owed_keys(monitor, machine, owing, harmed):
            debts.by_values.setdefault(frozenset(key[1:]), []).append(RuleSlice(machine, key))
    return debts


def _owed_keys(monitor: Monitor, machine: Machine, owing: set[State], harmed: EventFacts | None) -> list[Key]:
    """The values for which a rule owes something, as far as the event can have made that harder to pay."""
    if harmed is None:
        return machine.examples(monitor, owing, _MAX_VALUES)
    event_keys = [key for own in harmed.values() for key in own]
    values = dict.fromkeys(value for key in event_keys for value in key[1:] if isinstance(value, str))
    named = islice(product([machine.name], *[values] * len(machine.variables)), _MAX_VALUES**2)
    keys = list(islice((key for key in named if machine.state_of(monitor, key).owing), _MAX_VALUES))
    if any(not any(key[1:]) for key in event_keys):  # it harms a rule whatever the values are
        keys += machine.examples(monitor, owing, _MAX_VALUES)
    elif len(machine.variables) > 1:  # it may name only some of them
        keys += [key for key in machine.examples(monitor, owing, _MAX_VALUES) if values.keys() & key[1:]]
    return list(dict.fromkeys(keys))
