"""What real instrumentation records. Only the model is scripted.

The fixtures were written by Vercel's `ai` 6.0 and by Inspect. Of Inspect's log, only the fields that are read are kept.
"""

import json
from pathlib import Path

import pytest
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from agentltl_guard import Guard, Telemetry, verify_trace
from agentltl_guard.traces.readers import read_run, read_runs
from agentltl_guard.unknown import Unknown
from tests.support import call, policy
from tests.traces.stories import PATH, calls_in, story

FIXTURES = Path(__file__).with_name("fixtures")
EVERYONE = ("user", "assistant")


class Recorder:
    def __init__(self):
        self.provider, self._exporter = TracerProvider(), InMemorySpanExporter()
        self.provider.add_span_processor(SimpleSpanProcessor(self._exporter))

    def spans(self):
        return [json.loads(span.to_json()) for span in self._exporter.get_finished_spans()]


def test_a_langchain_run_reads_the_same_from_its_spans_as_from_its_messages():
    instrumentation = pytest.importorskip("openinference.instrumentation.langchain")
    from langchain.agents import create_agent
    from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
    from langchain_core.messages import AIMessage
    from langchain_core.tools import StructuredTool, ToolException

    class Model(GenericFakeChatModel):
        def bind_tools(self, *_, **__):
            return self

    def test(suite: str):
        raise ToolException("2 failed")

    def deploy(env: str):
        return "ok"

    tools = [StructuredTool.from_function(tool, description="x", handle_tool_error=True) for tool in (test, deploy)]
    asked = [
        {"name": "test", "args": {"suite": "unit"}, "id": "1"},
        {"name": "deploy", "args": {"env": "prod"}, "id": "2"},
    ]
    model = Model(messages=iter([*(AIMessage("", tool_calls=[each]) for each in asked), AIMessage("Done.")]))
    recorder, instrumentor = Recorder(), instrumentation.LangChainInstrumentor()
    instrumentor.instrument(tracer_provider=recorder.provider)
    try:
        messages = create_agent(model, tools).invoke({"messages": [("user", "Ship it.")]})
    finally:
        instrumentor.uninstrument()

    rules = policy(
        tested={"before": ["test", "deploy"]}, staging={"never": {"tool": "deploy", "with": {"env": "prod"}}}
    )
    for trace in (messages, recorder.spans()):
        assert story(trace, EVERYONE) == "[user] test -0 deploy +1 [assistant]"
        assert [each.arguments for each in calls_in(trace)] == [each["args"] for each in asked]
        assert verify_trace(trace, rules).score == 0
    tools_only = [span for span in recorder.spans() if span["attributes"]["openinference.span.kind"] == "TOOL"]
    assert verify_trace(tools_only, rules).score == 0


@pytest.mark.parametrize("include_content", [True, False])
def test_pydantic_ai(include_content):
    pydantic_ai = pytest.importorskip("pydantic_ai")
    from pydantic_ai.capabilities import Instrumentation
    from pydantic_ai.messages import ModelResponse, ToolCallPart
    from pydantic_ai.models.function import FunctionModel

    def read(path: str):
        return "ok"

    def write(path: str):
        raise pydantic_ai.ModelRetry("no")

    recorder = Recorder()
    parts = iter(
        [ToolCallPart("read", PATH), ToolCallPart("write", PATH), ToolCallPart("final_result", {"response": 1})]
    )
    settings = pydantic_ai.InstrumentationSettings(tracer_provider=recorder.provider, include_content=include_content)
    model = FunctionModel(lambda *_: ModelResponse([next(parts)]))
    agent = pydantic_ai.Agent(model, tools=[read, write], output_type=int, capabilities=[Instrumentation(settings)])
    agent.run_sync("Go.")

    assert story(recorder.spans()) == "[user] read +0 write -1"
    arguments = calls_in(recorder.spans())[1].arguments
    assert arguments == PATH if include_content else isinstance(arguments, Unknown)


def test_the_guards_own_spans_show_only_the_calls_that_ran():
    recorder = Recorder()
    telemetry = Telemetry(tracer_provider=recorder.provider, spans="all")
    session = Guard(policy(ban={"never": "rm"}, noted={"never": "ls", "mode": "log"}), telemetry=telemetry).session("s")
    assert call(session, "ls") and not call(session, "rm")
    session.release(session.begin("cat", hold=True))
    assert story(recorder.spans()) == "ls +0"


def test_vercel():
    run = read_run(json.loads((FIXTURES / "vercel-ai-6.json").read_text()))
    assert story(run) == "[user] read +0 write -1"
    assert (calls_in(run)[0].arguments, run.events[2].result, run.model) == (PATH, "ok", "mock-model-id")


def test_inspect_with_a_sub_agent():
    [run] = read_runs(FIXTURES / "inspect.json")
    assert story(run) == "[user] helper write -1 submit +2 +0 write -3"
    assert calls_in(run)[1].arguments == {"path": "a" * 150}
    assert (run.name, run.model, run.task, run.success) == ("sample 1 epoch 1", "mockllm/model", "task/1", True)
