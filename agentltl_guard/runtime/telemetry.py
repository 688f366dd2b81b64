"""Spans, log events and a counter of decisions. Nothing here is configured globally, and nothing changes a verdict.

OpenTelemetry and structlog are used once the application has imported them: until then they cannot be set up.
"""

import sys
from contextlib import suppress
from typing import Any, Literal, get_args

from agentltl_guard.runtime.decision import Action, Decision, Violation

NAME = "agentltl_guard"
_MAX_VALUE = 8_192


# Decisions by action, for each meter provider, since a provider keeps only the first instrument of a name.
# The SDK reads them when it collects, which costs a call next to nothing.
_COUNTS: dict[Any, dict[str, int]] = {}
_WATCHED: set[Any] = set()


class Telemetry:
    def __init__(
        self,
        *,
        spans: Literal["violations", "all"] = "violations",
        values: bool = False,
        tracer_provider: Any = None,
        meter_provider: Any = None,
    ) -> None:
        """`spans="all"` adds a span for each allowed call. `values` adds arguments, results and variables' values."""
        if spans not in ("violations", "all"):
            raise ValueError(f"spans must be 'violations' or 'all', got {spans!r}.")
        self.traces_calls, self.values = spans == "all", values
        self._tracer_provider, self._meter_provider = tracer_provider, meter_provider
        self.counts = _COUNTS.setdefault(meter_provider, dict.fromkeys(get_args(Action), 0))
        self._open_spans: dict[int | None, Any] = {}

    def connect(self) -> None:
        if self._meter_provider not in _WATCHED and "opentelemetry.metrics" in sys.modules:
            _WATCHED.add(self._meter_provider)
            with suppress(Exception):
                from opentelemetry.metrics import Observation, get_meter

                get_meter(NAME, meter_provider=self._meter_provider).create_observable_counter(
                    f"{NAME}.decisions",
                    [lambda _: [Observation(n, {f"{NAME}.action": action}) for action, n in self.counts.items() if n]],
                    unit="{decision}",
                    description="Decisions on calls, states and finishes.",
                )

    def report(self, decision: Decision, session: str | None, call_id: str | None = None) -> None:
        self.connect()
        for violation in decision.violations or [None]:
            fields = self._fields(decision, violation, session)
            with suppress(Exception):
                self._violation_span(decision, fields, call_id)
            with suppress(Exception):
                log("warning" if decision.allowed or violation is None else "info", "violation", **fields)

    def _fields(self, decision: Decision, violation: Violation | None, session: str | None) -> dict[str, Any]:
        fields = {
            "action": decision.action,
            "subject": decision.subject,
            "name": decision.tool[:200],
            "session": session,
        }
        if violation is None:
            return {**fields, "cause": "undecidable", "reason": decision.reason if self.values else None}
        values = _json(violation.values) if self.values and violation.values else None
        return {"rule": violation.rule, "mode": violation.mode, "cause": violation.cause, **fields, "values": values}

    def _violation_span(self, decision: Decision, fields: dict[str, Any], call_id: str | None) -> None:
        attributes = {f"{NAME}.{name}": value for name, value in fields.items()}
        attributes["gen_ai.conversation.id"] = fields["session"]
        if decision.subject in ("call", "ending"):
            attributes |= self._tool_attributes(decision.tool, decision.arguments, call_id)
        if span := self._start(f"{NAME}.violation", attributes):
            _end(span, None if decision.allowed else "Refused")

    def call_began(self, decision: Decision, arguments: Any, session: str | None, call_id: str | None) -> None:
        with suppress(Exception):
            attributes = {**self._tool_attributes(decision.tool, arguments, call_id), "gen_ai.conversation.id": session}
            self._open_spans[decision.call] = self._start(f"execute_tool {decision.tool[:200]}", attributes)

    def call_ended(self, decision: Decision, result: Any, error: object) -> None:
        with suppress(Exception):
            if span := self._open_spans.pop(decision.call, None):
                if self.values and result is not None:
                    span.set_attribute("gen_ai.tool.call.result", _json(result))
                kind = type(error).__qualname__ if isinstance(error, BaseException) else "tool_error"
                _end(span, None if error is None else kind)

    def _tool_attributes(self, tool: str, arguments: Any, call_id: str | None) -> dict[str, Any]:
        return {
            "gen_ai.operation.name": "execute_tool",
            "gen_ai.tool.name": tool[:200],
            "gen_ai.tool.call.id": call_id,
            "gen_ai.tool.call.arguments": _json(dict(arguments)) if self.values and arguments else None,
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


def _json(value: Any) -> str:
    import json

    return (value if isinstance(value, str) else json.dumps(value, default=repr, skipkeys=True))[:_MAX_VALUE]


def log(level: Literal["info", "warning", "error"], event: str, **fields: Any) -> None:
    """Through structlog if the application has set it up. Its default would print to stdout, so else to `logging`."""
    fields = {name: value for name, value in fields.items() if value is not None}
    structlog = sys.modules.get("structlog")
    if structlog is not None and structlog.is_configured():
        getattr(structlog.get_logger(NAME), level)(event, **fields)
    else:
        import logging

        getattr(logging.getLogger(NAME), level)("%s %r", event, fields)
