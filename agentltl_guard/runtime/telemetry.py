"""Spans, log events and a counter of decisions. Nothing here is configured globally, and nothing changes a verdict.

OpenTelemetry is used once the application has imported it: until then it cannot have been set up.
"""

import json
import sys
import weakref
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, Literal

from agentltl_guard.logs import log
from agentltl_guard.runtime.decision import Decision
from agentltl_guard.runtime.verdict import Violation

NAME = "agentltl_guard"
_MAX_VALUE = 8_192
_MAX_NAME = 200


class Telemetry:
    """What a guard reports to OpenTelemetry and to the log. By default: violations, without any values.

    >>> from agentltl_guard import Guard, Never, Rule
    >>> guard = Guard([Rule("keep", Never("drop"))], telemetry=Telemetry(spans="all"))

    `spans="all"` adds a span for each allowed call. `values=True` adds arguments, results, the values of variables
    and the message for the model. The providers default to the global ones.
    """

    def __init__(
        self,
        *,
        spans: Literal["violations", "all"] = "violations",
        values: bool = False,
        tracer_provider: Any = None,
        meter_provider: Any = None,
    ) -> None:
        if spans not in ("violations", "all"):
            raise ValueError(f"spans must be 'violations' or 'all', got {spans!r}.")
        self.spans = spans
        self.values = values
        self.tracer_provider = tracer_provider
        self.meter_provider = meter_provider


class DecisionCounter:
    """The instrument of one meter provider. Guards share it, since a provider keeps only the first of a name.

    Each guard counts in a dict of its own, which the SDK reads when it collects. That costs a call next to nothing.
    """

    def __init__(self, provider: Any) -> None:
        self._provider = provider
        self._is_connected = False
        self._live: dict[int, tuple[Mapping[Any, int], bool]] = {}  # each guard's counts, and whether it is in shadow
        self._retired = Counter[tuple[str, bool]]()

    def include(self, owner: object, counts: Mapping[Any, int], shadow: bool) -> None:
        """The counts are read for as long as their owner lives, and stay in the total after that."""
        self._live[id(counts)] = counts, shadow
        weakref.finalize(owner, self._retire, id(counts))

    def _retire(self, key: int) -> None:
        counts, shadow = self._live.pop(key)
        self._retired.update({(action, shadow): count for action, count in counts.items()})

    def connect(self) -> None:
        if self._is_connected or "opentelemetry.metrics" not in sys.modules:
            return
        self._is_connected = True
        with suppress(Exception):
            from opentelemetry.metrics import get_meter

            meter = get_meter(NAME, meter_provider=self._provider)
            description = "Decisions on calls, states and finishes."
            meter.create_observable_counter(f"{NAME}.decisions", [self._observe], "{decision}", description)

    def _observe(self, options: object) -> list[Any]:
        from opentelemetry.metrics import Observation

        totals = self._retired.copy()
        for counts, shadow in list(self._live.values()):
            totals.update({(action, shadow): count for action, count in counts.items()})
        return [
            Observation(count, {f"{NAME}.action": action, **({f"{NAME}.shadow": True} if shadow else {})})
            for (action, shadow), count in totals.items()
            if count
        ]


_counters: dict[Any, DecisionCounter] = {}


def counter_of(meter_provider: Any) -> DecisionCounter:
    return _counters.setdefault(meter_provider, DecisionCounter(meter_provider))


class Emitter:
    """Writes the spans and log events of one guard."""

    def __init__(self, settings: Telemetry) -> None:
        self.traces_calls = settings.spans == "all"
        self._values = settings.values
        self._tracer_provider = settings.tracer_provider
        self._open_spans: dict[int, Any] = {}  # by the number of the call

    def violations(self, decision: Decision, session: str | None, call_id: str | None = None) -> None:
        """One span and one log event for each violation, or for a refusal that no rule is the cause of."""
        for violation in decision.violations or [None]:
            with suppress(Exception):
                self._violation_span(decision, self._fields(decision, violation, session), call_id)
            with suppress(Exception):
                fields = self._fields(decision, violation, session)
                is_routine = violation is not None and (not decision.allowed or fields["approved"])
                log("info" if is_routine else "warning", "violation", tool=decision.tool[:_MAX_NAME], **fields)

    def _fields(self, decision: Decision, violation: Violation | None, session: str | None) -> dict[str, Any]:
        fields: dict[str, Any] = {"cause": "undecidable"}
        if violation is not None:
            fields = {"rule": violation.rule, "mode": violation.mode, "cause": violation.cause}
            fields["approved"] = violation.rule in decision._verdict.approved or None
        fields |= {
            "action": decision.action,
            "would": decision.would if decision.would != decision.action else None,
            "obstacle": decision.obstacle,
            "subject": decision.subject,
            "session": session,
        }
        if self._values:
            fields["values"] = _text(violation.values) if violation and violation.values else None
            fields["reason"] = decision.reason or None
            fields["explanation"] = _text(decision.message)  # it holds the remembered values that a condition read
        return fields

    def _violation_span(self, decision: Decision, fields: dict[str, Any], call_id: str | None) -> None:
        attributes = {f"{NAME}.{name}": value for name, value in fields.items()}
        attributes[f"{NAME}.name"] = decision.tool[:_MAX_NAME]
        attributes["gen_ai.conversation.id"] = fields["session"]
        if decision.subject in ("call", "ending"):
            attributes |= self._tool_attributes(decision.tool, decision.arguments, call_id)
        if span := self._start(f"{NAME}.violation", attributes):
            _end(span, None if decision.allowed else "Refused")

    def call_began(self, decision: Decision, arguments: Any, session: str | None, call_id: str | None) -> None:
        with suppress(Exception):
            attributes = {**self._tool_attributes(decision.tool, arguments, call_id), "gen_ai.conversation.id": session}
            self._open_spans[decision.call] = self._start(f"execute_tool {decision.tool[:_MAX_NAME]}", attributes)

    def call_ended(self, call: int, result: Any, error_type: str | None) -> None:
        with suppress(Exception):
            if span := self._open_spans.pop(call, None):
                if self._values and result is not None:
                    span.set_attribute("gen_ai.tool.call.result", _text(result))
                _end(span, error_type)

    def _tool_attributes(self, tool: str, arguments: Any, call_id: str | None) -> dict[str, Any]:
        return {
            "gen_ai.operation.name": "execute_tool",
            "gen_ai.tool.name": tool[:_MAX_NAME],
            "gen_ai.tool.call.id": call_id,
            "gen_ai.tool.call.arguments": _text(dict(arguments)) if self._values and arguments else None,
        }

    def _start(self, name: str, attributes: dict[str, Any]) -> Any:
        if "opentelemetry.trace" not in sys.modules:
            return None
        from opentelemetry.trace import get_tracer

        present = {key: value for key, value in attributes.items() if value is not None}
        return get_tracer(NAME, tracer_provider=self._tracer_provider).start_span(name, attributes=present)


def _end(span: Any, error_type: str | None) -> None:
    if error_type is not None:
        from opentelemetry.trace import StatusCode

        span.set_attribute("error.type", error_type)
        span.set_status(StatusCode.ERROR)
    span.end()


def _text(value: Any) -> str:
    return (value if isinstance(value, str) else json.dumps(value, default=repr, skipkeys=True))[:_MAX_VALUE]
