"""The audit log: a line of JSON for each event and decision, for people to search and for `check` to read."""

import json
import os
import re
import weakref
from collections.abc import Callable, Collection
from contextlib import suppress
from typing import Any

from agentltl_guard.errors import StoreError
from agentltl_guard.logic.values import message_text, result_data
from agentltl_guard.logs import log
from agentltl_guard.policy.rules import Policy
from agentltl_guard.runtime.decision import Decision
from agentltl_guard.runtime.encoding import to_json
from agentltl_guard.runtime.modes import UNREADABLE

VERSION = 1
OMITTED = {"$omitted": True}
_DATA_FIELDS = ("args", "edited", "data", "result", "context")  # where users' and tools' own fields are
_TELLING_LENGTH = 8  # a message that cuts a value short is known by this much of its beginning


class AuditLog:
    def __init__(self, path: str | os.PathLike[str], clock: Callable[[], float], omit: Collection[str] = ()) -> None:
        """Fields whose names are in `omit` are left out, at whatever depth."""
        try:
            self._file = os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
        except OSError as error:
            raise StoreError(f"The audit log {os.fspath(path)!r} cannot be opened: {error.strerror}.") from None
        weakref.finalize(self, os.close, self._file)
        self._clock = clock
        self._omit = frozenset([omit] if isinstance(omit, str) else omit)

    def write(self, session: str | None, event: str, **fields: Any) -> None:
        """One append for each line, so that the lines of several processes do not mix."""
        line = {"agentltl_guard": VERSION, "session": session, "time": self._clock(), "event": event}
        line |= {name: value for name, value in fields.items() if value is not None}
        try:
            if "result" in line:
                line["result"] = _as_rules_read_it(line["result"])
            text = to_json(line)
            if self._omit:
                text = json.dumps(self._with_omissions(json.loads(text)))
            os.write(self._file, f"{text}\n".encode())
        except (OSError, ValueError, RecursionError) as error:
            log("error", "audit line lost", error=str(error), session=session, lost=event)

    def grounds(self, decision: Decision, policy: Policy) -> dict[str, Any]:
        """The fields that say why it was decided so. There are none for an event that broke nothing."""
        if not (decision.violations or decision.obstacle):
            return {}
        verdict = decision._verdict
        violations = [
            {"rule": each.rule, "mode": each.mode, "cause": each.cause, "values": each.values}
            for each in verdict.violations
        ]
        # In shadow, what matters is what the model would have read.
        message = Decision(verdict._replace(action=verdict.would)).message if verdict.would else decision.message
        if any(
            self._reads_omitted(str(each.definition.formula), each.definition.message) for each in verdict.violations
        ):
            message, violations = "", [each | {"values": ()} for each in violations]
        return {
            "would": verdict.would,
            "policy": policy_digest(policy),
            "violations": violations or None,
            "obstacle": verdict.obstacle,
            "reason": verdict.reason or None,
            "message": message or None,
            "approval": verdict.approval,
            "approved": [rule for rule in verdict.approved if rule != UNREADABLE] or None,
            "by": verdict.answered_by,
        }

    def _reads_omitted(self, *rule_texts: str) -> bool:
        """Such a rule's message may quote the field from an earlier event, where it cannot be recognised."""
        return bool(self._omit) and not self._omit.isdisjoint(re.findall(r"[\w-]+", " ".join(rule_texts)))

    def _with_omissions(self, line: dict[str, Any]) -> dict[str, Any]:
        hidden: list[str] = []
        for name in _DATA_FIELDS:
            if name in line:
                line |= self._omitting({name: line[name]}, hidden)
        for name in ("message", "reason", "violations"):
            if name in line:
                line[name] = (
                    _without_texts(line[name], hidden)
                    if name != "violations"
                    else [each | {"values": _without_texts(each["values"], hidden)} for each in line[name]]
                )
        return line

    def _omitting(self, data: Any, hidden: list[str]) -> Any:
        """The data without the omitted fields, whose values are added to `hidden`. JSON text is searched too."""
        if isinstance(data, dict):
            for name in self._omit.intersection(data):
                hidden += _texts_in(data[name])
            return {name: OMITTED if name in self._omit else self._omitting(data[name], hidden) for name in data}
        if isinstance(data, list):
            return [self._omitting(item, hidden) for item in data]
        if isinstance(data, str) and data.lstrip().startswith(("{", "[")):
            with suppress(ValueError):
                parsed = json.loads(data)
                kept = self._omitting(parsed, hidden)
                return data if kept == parsed else json.dumps(kept)
        return data


def _texts_in(data: Any) -> list[str]:
    if isinstance(data, dict | list):
        return [text for item in (data.values() if isinstance(data, dict) else data) for text in _texts_in(item)]
    return [] if data in (None, "") else [str(data)]


def _without_texts(data: Any, hidden: list[str]) -> Any:
    """Blank out hidden values where a message quotes them. One that is cut short or escaped costs the whole text."""
    if isinstance(data, dict):
        return {name: _without_texts(value, hidden) for name, value in data.items()}
    if isinstance(data, list):
        return [_without_texts(item, hidden) for item in data]
    text = str(data)
    for value in hidden:
        text = text.replace(value, "[omitted]")
        if any(spelling[:_TELLING_LENGTH] in text for spelling in (value, repr(value)[1:-1], json.dumps(value)[1:-1])):
            return "[omitted]"
    return text


def _as_rules_read_it(result: Any) -> Any:
    """Text stays text, since `failed_when` reads that."""
    return message_text(result) if getattr(result, "structured_content", None) is None else result_data(result)


def policy_digest(policy: Policy) -> str:
    from agentltl_guard.logic.core import digest

    return digest(*((rule.id, policy.mode_of(rule), policy.machines[rule.id].name) for rule in policy.rules))
