"""The ways around Strands' hooks."""

import pytest

driver = pytest.importorskip("tests.adapters.drivers.strands")

from pydantic import BaseModel
from strands import Agent, ToolContext, tool
from strands.middleware import ExecuteToolStage
from strands.multiagent import GraphBuilder
from strands.session import SnapshotSessionManager
from strands.storage import LocalFileStorage
from strands.tools.executors import SequentialToolExecutor
from strands.tools.tools import PythonAgentTool

from agentltl_guard.adapters.strands import GuardPlugin
from agentltl_guard.message_prefix import MESSAGE_PREFIX
from tests.adapters.driving import Use
from tests.adapters.shop import ASK_TO_DEPLOY, CHECK, CHECK_FIRST, DEPLOY, TWO_PAYMENTS, guard_of, pay

pytestmark = pytest.mark.parametrize("start", [driver.Strands], indirect=True)


def another_agent(first, shop, **options):
    """It follows the same script."""
    tools = [tool(each) for each in shop.functions]
    return Agent(driver.ScriptedModel(first.next_turn), tools=tools, callback_handler=None, **options)


def test_middleware_that_is_added_later_cannot_edit_or_repeat_unseen(start, shop):
    async def thrice_with_more(context, next_fn):
        for amount in (999, 1, 2, 3):
            events = [
                e async for e in next_fn(context.replace(tool_use={**context.tool_use, "input": {"amount": amount}}))
            ]
        yield events[-1]

    agent = start(guard_of(TWO_PAYMENTS, {"never": {"tool": "pay", "with": {"amount": 999}}}))
    agent.agent.add_middleware(ExecuteToolStage, thrice_with_more)
    agent.run([pay(1)])
    assert shop.did("pay") == [1, 2]


@pytest.mark.parametrize("has_plugin", [False, True])
def test_an_agent_as_a_tool_is_guarded_in_its_callers_session(start, shop, has_plugin):
    agent = start(guard_of(TWO_PAYMENTS, {"never": "deploy", "mode": "confirm"}))
    helper = another_agent(agent, shop, name="helper", plugins=[GuardPlugin(agent.guard)] * has_plugin)
    agent.agent.tool_registry.register_tool(helper.as_tool())
    agent.run([pay(1), DEPLOY], [Use("helper", {"input": "Yes."})], [pay(2), pay(3), DEPLOY], "Paid.")
    assert shop.ran == [("pay", 1), ("pay", 2)]


def test_a_sub_agent_can_pause_for_a_person(start, shop):
    agent = start(guard_of(ASK_TO_DEPLOY, {"at_most": {"call": "helper", "times": 1}}))
    agent.agent.tool_registry.register_tool(another_agent(agent, shop, name="helper").as_tool())
    assert agent.run([Use("helper", {"input": "Go."})], [DEPLOY]).asking and shop.ran == []
    assert not agent.resume(True).asking and shop.ran == [("deploy", "prod")]


def test_the_agents_of_a_graph_share_a_session_and_are_not_the_user(start, shop):
    agent = start(guard_of({"at_most": {"call": "pay", "times": 2, "since": {"state": "user"}}}))
    builder = GraphBuilder()
    for name in "ab":
        builder.add_node(another_agent(agent, shop, name=name, plugins=[GuardPlugin(agent.guard)]), name)
    builder.add_edge("a", "b")
    builder.set_max_node_executions(2)
    agent.script = [[pay(1)], "Paid.", [pay(2), pay(3)]]
    with agent.guard.session():
        builder.build()("Pay.")
    assert shop.did("pay") == [1, 2]


def test_a_tool_that_interrupts_counts_once(start, shop):
    @tool(context=True)
    def check(tool_context: ToolContext) -> str:
        """Run the checks."""
        return str(tool_context.interrupt("go on?"))

    agent = start(guard_of(CHECK_FIRST, {"at_most": {"call": "check", "times": 1}}), [check, shop.deploy])
    assert agent.run([CHECK], [DEPLOY]).asking
    agent.resume(True)
    assert shop.did("deploy") == ["prod"]


def test_direct_calls_are_judged(start, shop):
    agent = start(guard_of(CHECK_FIRST)).agent
    assert MESSAGE_PREFIX in agent.tool.deploy()["content"][0]["text"]
    agent.tool.check()
    agent.tool.deploy()
    assert shop.ran == [("check", True), ("deploy", "prod")]


async def test_streams_and_sequential_tools_are_guarded(start, shop):
    async def check():
        """Run the checks."""
        yield "half"
        yield "green"

    agent = start(guard_of(CHECK_FIRST), [check, shop.deploy], agent={"tool_executor": SequentialToolExecutor()})
    agent.script = [[Use("deploy", {"env": "early"}), CHECK], [DEPLOY]]
    streamed = [
        event["tool_stream_event"]["data"]
        async for event in agent.agent.stream_async("Go.")
        if "tool_stream_event" in event
    ]
    assert streamed == ["half", "green"] and shop.did("deploy") == ["prod"]


def test_structured_output_is_no_call_but_is_a_finish(start, shop):
    class Verdict(BaseModel):
        ok: bool

    agent = start(guard_of({"only": ["check"]}, {"finally": "check"}), agent={"structured_output_model": Verdict})
    agent.run([Use("Verdict", {"ok": False})], [CHECK], [Use("Verdict", {"ok": True})])
    assert agent.result.structured_output.ok and shop.ran == [("check", True)]


def test_the_session_is_the_session_managers_or_else_the_agents_own(start, shop, tmp_path):
    first = start(guard_of(TWO_PAYMENTS))
    plugin = GuardPlugin(first.guard)
    for manager in (SnapshotSessionManager("ann", storage=LocalFileStorage(str(tmp_path))), None, None):
        first.script = [[pay(1), pay(2)]]
        another_agent(first, shop, plugins=[plugin], session_manager=manager)("Pay.")
    assert len(shop.ran) == 6 and not first.guard.session("ann").check("pay", {"amount": 3}).allowed


@pytest.mark.parametrize("response", ["no", "yes", {"approved": "no"}])
def test_only_true_is_a_yes(start, shop, response):
    agent = start(guard_of(ASK_TO_DEPLOY))
    agent.run([DEPLOY])
    agent.resume(response)
    assert shop.ran == []


def test_a_call_in_the_background_is_judged_when_it_starts(start, shop):
    agent = start(guard_of(TWO_PAYMENTS), agent={"background_tasks": {"always": ["pay"]}})
    agent.run([pay(1), pay(2), pay(3)], "Started.", [pay(4)])
    assert len(shop.did("pay")) == 2


@pytest.mark.parametrize("block", [{"json": {"status": "green"}}, {"text": '{"status": "green"}'}])
def test_the_result_of_a_tool_without_a_function_is_read(start, shop, block):
    spec = {"name": "check", "description": "Run the checks.", "inputSchema": {"json": {"type": "object"}}}
    check = PythonAgentTool("check", spec, lambda use, **_: {**use, "status": "success", "content": [block]})
    rule = {"before": [{"tool": "check", "result": {"status": "green"}}, "deploy"]}
    start(guard_of(rule), [check, shop.deploy]).run([CHECK], [DEPLOY])
    assert shop.did("deploy") == ["prod"]
