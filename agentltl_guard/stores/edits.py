"""Policies change while sessions live. A rule's state is filed under what it says, so unchanged rules keep theirs."""

from functools import lru_cache
from typing import Any, NamedTuple

from agentltl_guard.automata.cells import Key
from agentltl_guard.automata.monitor import JOURNAL, Monitor
from agentltl_guard.errors import SessionError, did_you_mean
from agentltl_guard.logic.core import digest
from agentltl_guard.logic.occurrences import CalledNTimes
from agentltl_guard.logic.shorthands import AllBefore, AtMost, Before, Exclusive, Never, Require
from agentltl_guard.policy.rules import Policy, Rule
from agentltl_guard.runtime.conversation import Conversation
from agentltl_guard.runtime.telemetry import log
from agentltl_guard.stores.codec import decode, encode

RULES: Key = ("rules",)


class Entry(NamedTuple):
    """What is stored about a machine that is, or has been, in the policy."""

    ids: tuple[str, ...]  # of its rules
    family: str  # what it says apart from its limit
    spoils: bool  # whether its state goes wrong while it does not see events
    in_force: bool


Known = dict[str, Entry]  # by the machine's name, which starts with its scope: "s" or "p"


@lru_cache(maxsize=64)
def rules_of(policy: Policy, scope: str = "") -> Known:
    known = {}
    for name, rules in policy.rules_by_machine.items():
        formula = rules[0].formula
        spoils = isinstance(formula, Exclusive) or (isinstance(formula, Before) and formula.since is not None)
        known[name] = Entry(tuple(rule.id for rule in rules), _family(rules[0], name), spoils, True)
    return {name: entry for name, entry in known.items() if name.startswith(scope)}


def _family(rule: Rule, machine: str) -> str:
    formula = rule.formula
    if isinstance(formula, AtMost):
        return digest(rule.scope, repr(formula.operands), formula.sum, formula.distinct, formula.within)
    is_limit = type(formula) is CalledNTimes and formula.op in ("<=", "<")
    return digest(rule.scope, repr(getattr(formula, "targets", ())), "called_n") if is_limit else machine


def _stored(monitor: Monitor) -> Known:
    return {name: Entry(*entry) for name, entry in monitor.data.get(RULES, {}).items()}


def _owner(key: Key) -> str:
    return str(key[0]).partition("/")[0]


def adopt_policy(session: Conversation) -> tuple[str, ...]:
    """Bring stored state in line with the policy. Returns the edited rules that a person must decide on."""
    unsettled = []
    for monitor in session.monitors:
        # A session knows the project's rules too, so that it notices when a rule changes its scope.
        current, before = rules_of(session.policy, "p" if monitor is session.project else ""), _stored(monitor)
        if not before:
            monitor.put(RULES, current)
        elif current != {name: entry for name, entry in before.items() if entry.in_force}:
            unsettled += _adopt(session, monitor, before, current)
    session.keep()
    return tuple(unsettled)


def _adopt(session: Conversation, monitor: Monitor, before: Known, current: Known) -> list[str]:
    """A new machine takes over from one that differs only in its limit, or starts from now, or waits for a person."""
    scope, cells = "p" if monitor is session.project else "s", dict(monitor.data.items())
    gone = {name: entry._replace(in_force=False) for name, entry in before.items() if name not in current}
    owners, heirs, waiting = set(map(_owner, cells)), dict[str, str](), set[str]()
    for name, entry in current.items():
        if name in before:
            continue
        namesakes = [old for old in before if set(before[old].ids) & set(entry.ids)]
        relatives = [old for old in before if before[old].family == entry.family and old in (*gone, *namesakes)]
        if relatives:
            heirs[name] = relatives[0]
        elif not _only_stricter_afresh(session.policy, name):
            # What it recorded in the other scope cannot be seen from here.
            if any(old in owners if old[0] == scope else name[0] == scope for old in namesakes):
                waiting.add(name)
            else:
                log("warning", "rule starts from now", rule=entry.ids[0])
    for key, value in cells.items():
        if key[0] == JOURNAL[0] and before.keys() != current.keys():
            monitor.put(key, None)
        elif key[0] not in (RULES[0], JOURNAL[0]):
            _carry_over(session, monitor, key, value, gone, heirs)
    kept = {name: entry for name, entry in gone.items() if name not in heirs.values()}
    monitor.put(RULES, kept | {name: entry for name, entry in current.items() if name not in waiting})
    return [id for name in current if name in waiting for id in current[name].ids]


def _carry_over(
    session: Conversation, monitor: Monitor, key: Key, value: Any, gone: Known, heirs: dict[str, str]
) -> None:
    """Drop a cell that would go stale, and pass it to each heir. A running call names machines in its value."""
    owner = _owner(key)
    if owner in gone and (gone[owner].spoils or key[0].endswith("/running") or owner in heirs.values()):
        monitor.put(key, None)
    for new, old in heirs.items():
        if owner == old:
            monitor.put(_renamed(key, old, new, session), _renamed(value, old, new, session))
        elif old in gone and old in encode(value):
            monitor.put(key, value := _renamed(value, old, new, session))


def _renamed(value: Any, old: str, new: str, session: Conversation) -> Any:
    return decode(encode(value).replace(old, new), session.program.machines)


def _only_stricter_afresh(policy: Policy, machine: str) -> bool:
    """Such a rule remembers only what permits, so forgetting hands nothing back."""
    return isinstance(policy.rules_by_machine[machine][0].formula, Before | AllBefore | Never | Require | Exclusive)


def restart_rule(session: Conversation, rule: str) -> None:
    """Forget what earlier versions of a rule had recorded."""
    if rule not in session.policy.machines:
        raise SessionError(f"The policy has no rule {rule!r}.{did_you_mean(rule, list(session.policy.machines))}")
    for monitor in session.monitors:
        known = _stored(monitor)
        former = {name for name, entry in known.items() if rule in entry.ids and name not in session.program.machines}
        for key in [key for key, _ in monitor.data.items() if _owner(key) in former]:
            monitor.put(key, None)
        monitor.put(RULES, {name: entry for name, entry in known.items() if name not in former} or None)
    session.hinder(unsettled=adopt_policy(session))
