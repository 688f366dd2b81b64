"""The audit log: a line of JSON for each event and decision, for people to search and for `check` to read."""

import json
import os
import weakref
from collections.abc import Callable, Collection
from functools import lru_cache
from typing import Any

from agentltl_guard.errors import StoreError
from agentltl_guard.logs import log
from agentltl_guard.policy.checks import paths_read
from agentltl_guard.policy.rules import Policy
from agentltl_guard.runtime.decision import Decision
from agentltl_guard.runtime.encoding import to_json
from agentltl_guard.runtime.modes import UNREADABLE
from agentltl_guard.runtime.omissions import Omissions
from agentltl_guard.values.results import FAILURE_FIELDS, as_recorded

VERSION = 2


class AuditLog:
    def __init__(self, path: str | os.PathLike[str], clock: Callable[[], float], omit: Collection[str] = ()) -> None:
        """Fields whose names are in `omit` are left out, at whatever depth."""
        try:
            self._file = os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
        except OSError as error:
            raise StoreError(f"The audit log {os.fspath(path)!r} cannot be opened: {error.strerror}.") from None
        weakref.finalize(self, os.close, self._file)
        self._clock = clock
        self._omissions = Omissions(omit) if omit else None

    def write(self, session: str | None, event: str, fields: dict[str, Any], policy: Policy) -> None:
        """One append for each line, so that the lines of several processes do not mix."""
        line = {"agentltl_guard": VERSION, "session": session, "time": self._clock(), "event": event}
        line |= {name: value for name, value in fields.items() if value is not None}
        try:
            if "result" in line:
                line["result"] = as_recorded(line["result"])
            text = to_json(line, _names_read(policy))
            if self._omissions is not None:
                text = json.dumps(self._omissions.apply(json.loads(text)))
            os.write(self._file, f"{text}\n".encode())
        except (OSError, ValueError, RecursionError) as error:
            log("error", "audit line lost", error=str(error), session=session, lost=event)

    def grounds(self, decision: Decision, policy: Policy) -> dict[str, Any]:
        """The fields that say why it was decided so. There are none for an event that broke nothing."""
        verdict = decision._verdict
        if not (verdict.violations or verdict.obstacle):
            return {}
        violations = [
            {"rule": each.rule, "mode": each.mode, "cause": each.cause, "values": each.values}
            for each in verdict.violations
        ]
        # The model reads only refusals. In shadow, what matters is the one that it would have read.
        refusal = Decision(verdict._replace(action=verdict.would)) if verdict.would else decision
        message = "" if refusal.allowed else refusal.message
        if self._omissions and self._omissions.concern(policy, [each.definition for each in verdict.violations]):
            message, violations = "", [each | {"values": ()} for each in violations]
        return {
            "would": verdict.would,
            "policy": policy.digest,
            "violations": violations or None,
            "obstacle": verdict.obstacle,
            "reason": verdict.reason or None,
            "message": message or None,
            "approval": verdict.approval,
            "approved": [rule for rule in verdict.approved if rule != UNREADABLE] or None,
            "by": verdict.answered_by,
        }


@lru_cache(maxsize=8)
def _names_read(policy: Policy) -> tuple[str, ...]:
    return tuple(dict.fromkeys([*FAILURE_FIELDS, *(name for path in paths_read(policy) for name in path.steps)]))
