"""Policies change while sessions live. A rule's state is filed under what it says, so unchanged rules keep theirs."""

from functools import lru_cache
from typing import Any

from agentltl_guard.automata.cells import Key
from agentltl_guard.automata.monitor import JOURNAL, Monitor
from agentltl_guard.errors import SessionError, did_you_mean
from agentltl_guard.logic.core import digest
from agentltl_guard.logic.shorthands import AllBefore, AtMost, Before, CalledNTimes, Exclusive, Never, Require
from agentltl_guard.policy.rules import Policy, Rule
from agentltl_guard.runtime.conversation import Conversation
from agentltl_guard.runtime.telemetry import log
from agentltl_guard.stores.codec import decode, encode

RULES: Key = ("rules",)
# By machine: its rules' ids, what it says apart from its limit, whether its state spoils unwatched, whether in force.
Known = dict[str, tuple[tuple[str, ...], str, bool, bool]]


@lru_cache(maxsize=64)
def rules_of(policy: Policy, prefix: str = "") -> Known:
    known = {}
    for name, rules in policy.rules_by_machine.items():
        formula = rules[0].formula
        spoils = isinstance(formula, Exclusive) or (isinstance(formula, Before) and formula.since is not None)
        known[name] = (tuple(rule.id for rule in rules), _family(rules[0], name), spoils, True)
    return {name: entry for name, entry in known.items() if name.startswith(prefix)}


def _family(rule: Rule, machine: str) -> str:
    formula = rule.formula
    if isinstance(formula, AtMost):
        return digest(rule.scope, repr(formula.operands), formula.sum, formula.distinct, formula.within)
    is_limit = type(formula) is CalledNTimes and formula.op in ("<=", "<")
    return digest(rule.scope, repr(getattr(formula, "targets", ())), "called_n") if is_limit else machine


def adopt_policy(session: Conversation) -> tuple[str, ...]:
    """Bring stored state in line with the policy. Returns the edited rules that a person must decide on."""
    unsettled = []
    for monitor in session.monitors:
        # A session knows the project's rules too, so that it notices when a rule changes its scope.
        current = rules_of(session.policy, "p" if monitor is session.project else "")
        known = monitor.data.get(RULES)
        if known is None:
            monitor.put(RULES, current)
        elif current != {name: entry for name, entry in known.items() if entry[3]}:
            unsettled += _adopt(session, monitor, known, current)
    session.keep()
    return tuple(unsettled)


def _adopt(session: Conversation, monitor: Monitor, before: Known, current: Known) -> list[str]:
    prefix = "p" if monitor is session.project else "s"
    cells = dict(monitor.data.items())
    gone = {name: (*entry[:3], False) for name, entry in before.items() if name not in current}
    adopted, unsettled, moves = {}, list[str](), []
    for name, entry in current.items():
        ids, family = entry[:2]
        relatives = [
            old for old in before if before[old][1] == family and (old in gone or set(before[old][0]) & set(ids))
        ]
        former = [old for old in before if set(before[old][0]) & set(ids) and prefix in (old[0], name[0])]
        if name not in before and relatives:
            moves.append((relatives[0], name))
        elif name not in before and not _only_stricter_afresh(session.policy, name):
            if any(old[0] != prefix or any(key[0].startswith(old) for key in cells) for old in former):
                unsettled += ids
                continue
            log("warning", "rule starts from now", rule=ids[0])
        adopted[name] = entry
    for key, value in cells.items():
        owner = key[0].partition("/")[0]
        spoilt = owner in gone and (gone[owner][2] or key[0].endswith("/running") or owner in dict(moves))
        if spoilt or (key[0] == JOURNAL[0] and before.keys() != current.keys()):
            monitor.put(key, None)
        for old, new in moves:
            if owner == old or (old in gone and key != RULES and key[0] != JOURNAL[0] and old in encode(value)):
                monitor.put(_renamed(key, old, new, session), _renamed(value, old, new, session))
    monitor.put(RULES, {name: entry for name, entry in gone.items() if name not in dict(moves)} | adopted)
    return unsettled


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
        known: Known = monitor.data.get(RULES) or {}
        former = {name for name, entry in known.items() if rule in entry[0] and name not in session.program.machines}
        for key in [key for key, _ in monitor.data.items() if key[0].partition("/")[0] in former]:
            monitor.put(key, None)
        monitor.put(RULES, {name: entry for name, entry in known.items() if name not in former} or None)
    session.hinder(unsettled=adopt_policy(session))
