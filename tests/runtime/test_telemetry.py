"""With the real OpenTelemetry SDK and structlog."""

import gc
import subprocess
import sys

import pytest
import structlog
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import InMemoryMetricReader
from opentelemetry.sdk.trace import SpanProcessor, TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from structlog.testing import LogCapture

from agentltl_guard import Guard, Policy, Telemetry
from tests.support import call, policy

RULES = policy(
    first={"before": [{"tool": "read", "with": {"path": "$f"}}, {"tool": "write", "with": {"path": "$f"}}]},
    noted={"never": "rm", "mode": "log"},
)


@pytest.fixture
def traced():
    provider, exporter = TracerProvider(), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    return provider, exporter


def test_a_violation_is_a_span_under_the_callers_span_without_values(traced):
    provider, exporter = traced
    session = Guard(RULES, telemetry=Telemetry(tracer_provider=provider)).session("run-1")
    with provider.get_tracer("app").start_as_current_span("agent") as parent:
        call(session, "read", "secret", path="other")
        session.check("write", {"path": "secret"})
        session.begin("write", {"path": "secret"}, call_id="call-7")
    span, _ = exporter.get_finished_spans()
    assert span.parent.span_id == parent.get_span_context().span_id
    assert dict(span.attributes).items() >= {
        "agentltl_guard.rule": "first", "agentltl_guard.mode": "block", "agentltl_guard.action": "block",
        "agentltl_guard.session": "run-1", "gen_ai.conversation.id": "run-1", "gen_ai.tool.name": "write",
        "gen_ai.operation.name": "execute_tool", "gen_ai.tool.call.id": "call-7", "error.type": "Refused",
    }.items()  # fmt: skip
    assert "secret" not in span.to_json()


def test_allowed_calls_and_values_are_opt_in_and_no_conversation_id_is_invented(traced):
    provider, exporter = traced
    session = Guard(RULES, telemetry=Telemetry(spans="all", values=True, tracer_provider=provider)).session()
    call(session, "read", "text", path="a")
    call(session, "read", error=KeyError(), path="b")
    call(session, "write", path="b")
    well, badly, violation = exporter.get_finished_spans()
    assert (well.name, well.attributes["gen_ai.tool.call.result"]) == ("execute_tool read", "text")
    assert badly.attributes["error.type"] == "KeyError"
    assert violation.attributes["gen_ai.tool.call.arguments"] == '{"path": "b"}'
    assert "gen_ai.conversation.id" not in violation.attributes


def test_decisions_are_counted():
    reader = InMemoryMetricReader()
    session = Guard(RULES, telemetry=Telemetry(meter_provider=MeterProvider([reader]))).session()
    for tool in ("ls", "rm", "write"):
        call(session, tool, path="a")
    [metric] = reader.get_metrics_data().resource_metrics[0].scope_metrics[0].metrics
    counts = {point.attributes["agentltl_guard.action"]: point.value for point in metric.data.data_points}
    assert (metric.name, counts) == ("agentltl_guard.decisions", {"allow": 2, "block": 1})


def test_a_violation_is_a_structlog_event():
    structlog.configure(processors=[logs := LogCapture()])
    try:
        call(Guard(RULES).session("run-1"), "rm", path="secret")
    finally:
        structlog.reset_defaults()
    [entry] = logs.entries
    assert entry.items() >= {"event": "violation", "rule": "noted", "action": "allow", "session": "run-1"}.items()
    assert "secret" not in str(entry)


def test_a_failing_exporter_changes_no_verdict():
    class Failing(SpanProcessor):
        def on_end(self, span):
            raise ConnectionError

    provider = TracerProvider()
    provider.add_span_processor(Failing())
    session = Guard(RULES, telemetry=Telemetry(spans="all", tracer_provider=provider)).session()
    assert [call(session, tool, path="a").allowed for tool in ("write", "read", "write")] == [False, True, True]


def test_nothing_is_configured_or_written_to_stdout():
    code = """
import logging, structlog
from opentelemetry import trace
from agentltl_guard import Guard, Never, Rule
Guard([Rule("r", Never("rm"), mode="log")]).session().begin("rm")
assert not structlog.is_configured() and not logging.getLogger().handlers
assert isinstance(trace.get_tracer_provider(), trace.ProxyTracerProvider)
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert done.stdout == "" and "violation" in done.stderr


def test_each_guard_has_its_own_counts_and_the_metric_has_their_sum():
    reader = InMemoryMetricReader()
    telemetry = Telemetry(meter_provider=MeterProvider([reader]))
    first, second = Guard(RULES, telemetry=telemetry), Guard(RULES, telemetry=telemetry)
    for guard in (first, second, second):
        call(guard.session(), "ls")
    assert (first.counts["allow"], second.counts["allow"]) == (1, 2)
    del guard, second
    gc.collect()
    [metric] = reader.get_metrics_data().resource_metrics[0].scope_metrics[0].metrics
    assert [point.value for point in metric.data.data_points] == [3]


@pytest.mark.parametrize("values", [False, True])
def test_an_event_survives_being_handed_to_logging(caplog, values):
    structlog.configure([structlog.stdlib.render_to_log_kwargs], logger_factory=structlog.stdlib.LoggerFactory())
    try:
        call(Guard(RULES, telemetry=Telemetry(values=values)).session(), "rm")
    finally:
        structlog.reset_defaults()
    [record] = caplog.records
    assert (record.msg, record.rule, record.tool) == ("violation", "noted", "rm")


@pytest.mark.parametrize("values", [False, True])
def test_remembered_values_are_reported_only_on_request(traced, caplog, values):
    provider, exporter = traced
    fits = {"id": "fits", "require": {"tool": "refund", "that": "args.amount <= order[args.id].total"}}
    rules = Policy.from_dict({"remember": {"order": {"from": "get_order", "key": "args.id"}}, "rules": [fits]})
    session = Guard(rules, telemetry=Telemetry(spans="all", values=values, tracer_provider=provider)).session()
    caplog.set_level("INFO")
    call(session, "get_order", {"total": 4321.5}, id="A")
    call(session, "refund", id="A", amount=5000)
    assert ("4321.5" in exporter.get_finished_spans()[-1].to_json(), "4321.5" in caplog.text) == (values, values)


def test_a_released_call_is_not_taken_for_one_that_failed(traced):
    provider, exporter = traced
    session = Guard(RULES, telemetry=Telemetry(spans="all", tracer_provider=provider)).session()
    session.release(session.begin("read", hold=True))
    assert [span.attributes["error.type"] for span in exporter.get_finished_spans()] == ["released"]
