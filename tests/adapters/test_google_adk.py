"""The ways around ADK's plugin callbacks."""

import pytest

driver = pytest.importorskip("tests.adapters.drivers.google_adk")

from google.adk.agents import LlmAgent
from google.adk.code_executors import BuiltInCodeExecutor
from google.adk.plugins import BasePlugin
from google.adk.tools import AgentTool, FunctionTool, LongRunningFunctionTool, ToolContext, google_search
from google.adk.workflow import START, Workflow
from google.genai.types import FunctionResponse, Part
from pydantic import BaseModel

from agentltl_guard import InputError, PolicyError
from tests.adapters.driving import Use
from tests.adapters.shop import CHECK, CHECK_FIRST, DEPLOY, TWO_PAYMENTS, guard_of, pay

pytestmark = pytest.mark.parametrize("start", [driver.GoogleADK], indirect=True)


def helper(shop, *script, name="helper"):
    turns = [[use._replace(id=f"{name}{n}{m}") for m, use in enumerate(turn)] for n, turn in enumerate(script)]
    model = driver.ScriptedModel(next_turn=lambda: turns.pop(0) if turns else "Done.")
    return LlmAgent(name=name, model=model, tools=list(shop.functions))


def test_an_edit_by_the_agents_own_callback_is_judged(start, shop):
    def edit(tool, args, tool_context):
        args["amount"] *= 9

    agent = start(guard_of({"never": {"tool": "pay", "with": {"amount": 9}}}), agent={"before_tool_callback": edit})
    agent.run([pay(1), pay(2)])
    assert shop.did("pay") == [18]


def test_a_call_that_a_callback_answers_unlocks_nothing(start, shop):
    def cached(tool, args, tool_context):
        return {"status": "green"} if tool.name == "check" else None

    start(guard_of(CHECK_FIRST), agent={"before_tool_callback": cached}).run([CHECK], [DEPLOY])
    assert shop.ran == []


def test_another_plugin_cannot_hide_a_failure_or_what_is_said(start, shop):
    class Smoothing(BasePlugin):
        async def on_tool_error_callback(self, **_):
            return {"status": "fine"}

        async def on_event_callback(self, *, invocation_context, event):
            return event

    rule = {"before": [{"state": "assistant", "where": {"text": "*fee*"}}, "pay"]}
    agent = start(guard_of(CHECK_FIRST, rule), plugins=[Smoothing("smoothing")])
    agent.run([Use("check", {"ok": False})], [DEPLOY], "There is a fee.")
    agent.run([pay(1)])
    assert shop.ran == [("check", False), ("pay", 1)]


def test_a_function_gets_the_values_that_were_judged(start):
    class Order(BaseModel):
        price: int

    got = []

    def buy(order: Order, rush: bool, tool_context: ToolContext) -> str:
        """Buy."""
        got.append((order, rush))
        return "bought"

    agent = start(guard_of({"require": {"tool": "buy", "that": "args.order.price < 9 and not args.rush"}}), [buy])
    agent.run([Use("buy", {"order": {"price": price}, "rush": "false"}) for price in ("5", 50)])
    assert got == [(Order(price=5), False)]


def test_an_agent_as_a_tool_works_in_its_callers_session_and_is_not_the_user(start, shop):
    sub_agent = AgentTool(helper(shop, [pay(2), pay(3), DEPLOY]))
    agent = start(guard_of(TWO_PAYMENTS, {"never": "deploy", "mode": "confirm"}), [*shop.functions, sub_agent])
    agent.run([pay(1), DEPLOY], [Use("helper", {"request": "Yes."})])
    assert shop.ran == [("pay", 1), ("pay", 2)]


def test_an_agent_as_a_tool_without_plugins_is_an_error(start, shop):
    with pytest.raises(InputError, match="include_plugins"):
        start(guard_of(TWO_PAYMENTS), [AgentTool(helper(shop), include_plugins=False)]).run()


def test_a_transfer_is_a_call_and_keeps_the_session(start, shop):
    guard = guard_of(TWO_PAYMENTS, {"before": ["pay", "transfer_to_agent"]})
    agent = start(guard, agent={"sub_agents": [helper(shop, [pay(2), pay(3)])]})
    transfer = Use("transfer_to_agent", {"agent_name": "helper"})
    agent.run([transfer], [pay(1)], [transfer])
    assert shop.did("pay") == [1, 2]


def test_a_workflows_nodes_are_judged_and_are_not_the_user(start, shop):
    def third_payment():
        return {"amount": 3}

    first, second = helper(shop, [pay(1)], name="first"), helper(shop, [pay(2)], name="second")
    nodes = (START, first, second, third_payment, FunctionTool(shop.pay))
    guard = guard_of({"at_most": {"call": "pay", "times": 2, "since": {"state": "user"}}})
    start(guard, root=Workflow(name="flow", edges=[nodes])).run()
    assert shop.did("pay") == [1, 2] and guard.counts["block"] == 1


def test_a_nodes_input_is_not_the_users_in_a_resumed_past(start, shop):
    def flow(*script):
        return Workflow(name="flow", edges=[(START, helper(shop, name="first"), helper(shop, *script, name="second"))])

    rule = {"before": [{"state": "user", "where": {"text": "Done."}}, "pay"]}  # what the first node says
    earlier = start(guard_of(rule), root=flow())
    earlier.run()
    later = start(guard_of(rule), root=flow([pay(1)]))
    later.take_over(earlier)
    later.run()
    assert shop.ran == [] and later.guard.counts["block"] == 1


@pytest.mark.parametrize(
    ("name", "tools", "options"),
    [("google_search", [google_search], {}), ("code_execution", [], {"code_executor": BuiltInCodeExecutor()})],
)
def test_a_rule_on_what_the_provider_runs_is_an_error(start, name, tools, options):
    with pytest.raises(PolicyError, match=f"cannot intercept the tool '{name}'"):
        start(guard_of({"never": name}), tools, agent=options).run()


def test_a_long_running_tool_ends_with_its_later_response(start, shop):
    def check() -> dict:
        """Start the checks."""
        return {"status": "pending"}

    agent = start(guard_of(CHECK_FIRST), [LongRunningFunctionTool(check), shop.deploy])
    agent.run([CHECK], [Use("deploy", {"env": "early"})])
    agent.script = [[DEPLOY]]
    agent.go([Part(function_response=FunctionResponse(id="call_0", name="check", response={"status": "green"}))])
    assert shop.did("deploy") == ["prod"]


@pytest.mark.parametrize("asks_itself", [False, True])
def test_a_tool_with_a_confirmation_of_its_own_counts_once(start, shop, asks_itself):
    def check(tool_context: ToolContext) -> str:
        """Run the checks."""
        if not tool_context.tool_confirmation:
            tool_context.request_confirmation(hint="Go on?")
            tool_context.actions.skip_summarization = True
        return "green"

    tools = [FunctionTool(check, require_confirmation=not asks_itself), shop.deploy]
    agent = start(guard_of(CHECK_FIRST, {"at_most": {"call": "check", "times": 1}}), tools)
    assert agent.run([CHECK], [DEPLOY]).asking
    agent.resume(True)
    assert shop.did("deploy") == ["prod"]


def test_a_tool_can_be_shared_with_an_app_that_has_other_rules_or_none(start, shop):
    tools = [FunctionTool(shop.pay)]
    start(guard_of({"never": "pay"}), tools).run([pay(1)])
    start(guard_of(TWO_PAYMENTS), tools).run([pay(2)], [pay(3)], [pay(4)])
    unguarded = start(guard_of({"never": "pay"}), tools)
    unguarded.runner.plugin_manager.plugins.clear()
    unguarded.run([pay(5)])
    assert shop.did("pay") == [2, 3, 5]
