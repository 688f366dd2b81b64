"""What a violation leads to: the six modes, with the approvals, warnings and retries that they remember."""

import os
from collections.abc import Collection, Iterable, Mapping
from typing import Any

from agentltl_guard.logic.core import digest
from agentltl_guard.logic.values import canonical
from agentltl_guard.policy.rules import MODES, Policy
from agentltl_guard.runtime.decision import Action, Violation

UNREADABLE = "\0unreadable"  # stands where a rule id would, for a shell line that needs a person because it is unread
ANY_TURN = -1
_MAX_REMEMBERED = 256


def argument_prints(arguments: Any) -> tuple[str, ...]:
    """A digest of each argument, so that no value has to be kept in order to know a call again."""
    items = arguments.items() if isinstance(arguments, Mapping) else [("", arguments)]
    return tuple(sorted(digest(name, canonical(value) or _unjudged(value)) for name, value in items))


def _unjudged(value: Any) -> str:
    try:
        return repr(value)
    except Exception:  # so that no approval ever fits it
        return os.urandom(8).hex()


class Leniency:
    __slots__ = ("approved", "retried", "warned")

    def __init__(self, *stored: dict[str, Any]) -> None:
        """The rules approved for a call, the turn in which a call was warned, and the refusals of each rule."""
        self.approved, self.warned, self.retried = stored or ({}, {}, {})

    def weigh(
        self, policy: Policy, violations: Iterable[Violation], fingerprint: str, turn: int, waived: Collection[str]
    ) -> dict[str, Action]:
        """The action of each rule that still refuses."""
        passes = {*waived, *self.approved.get(fingerprint, ())}
        insists = self.warned.get(fingerprint) == (ANY_TURN if turn == ANY_TURN else turn - 1)
        actions: dict[str, Action] = {}
        for violation in violations:
            mode, rule = violation.mode, violation.definition
            overridden = mode not in ("stop", "block") and (rule.id in passes or (mode == "warn" and insists))
            if mode != "log" and violation.cause != "overdue" and not overridden:
                retries = policy.retries if rule.retries is None else rule.retries
                actions[rule.id] = "ask" if mode == "retry" and self.retried.get(rule.id, 0) >= retries else mode
        return actions

    def note_refusal(self, actions: Mapping[str, Action], fingerprint: str, turn: int) -> None:
        if "warn" in actions.values():
            _remember(self.warned, fingerprint, turn)
        if strongest(actions) == "retry":
            self.retried |= {rule: self.retried.get(rule, 0) + 1 for rule in actions if actions[rule] == "retry"}

    def note_admission(self, fingerprint: str) -> None:
        self.approved.pop(fingerprint, None)
        self.warned.pop(fingerprint, None)

    def approve(self, fingerprint: str, rules: tuple[str, ...]) -> None:
        _remember(self.approved, fingerprint, tuple({*self.approved.get(fingerprint, ()), *rules}))


def strongest(actions: Mapping[str, Action]) -> Action:
    return min(actions.values(), key=MODES.index, default="allow")


def _remember(table: dict[str, Any], key: str, value: Any) -> None:
    """Forgetting the oldest only means that a call is refused once more."""
    table.pop(key, None)
    table[key] = value
    if len(table) > _MAX_REMEMBERED:
        del table[next(iter(table))]
