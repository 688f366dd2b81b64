import json

import pytest
from pydantic import BaseModel, Field
from pydantic_ai import (
    ApprovalRequired,
    CallDeferred,
    DeferredToolResults,
    ModelRetry,
    RunContext,
    Tool,
    ToolApproved,
    ToolReturn,
)
from pydantic_ai.capabilities import Hooks
from pydantic_ai.exceptions import SkipToolExecution, ToolFailed
from pydantic_ai.models.function import DeltaToolCall, FunctionModel
from pydantic_ai.tools import ToolDefinition
from pydantic_ai.toolsets import ExternalToolset, FunctionToolset

from agentltl_guard import Answer, PolicyError
from agentltl_guard.adapters.pydantic_ai import debt_of
from tests.adapters.drivers.pydantic_ai import PydanticAI
from tests.adapters.driving import Use
from tests.adapters.shop import ASK_TO_DEPLOY, CHECK, CHECK_FIRST, DEPLOY, TWO_PAYMENTS, guard_of, pay

SMALL_PAYMENTS = {"never": {"tool": "pay", "with": {"amount": {"gt": 100}}}}


@pytest.mark.parametrize("error", [ModelRetry("again"), ToolFailed("no")])
def test_a_dressed_failure_is_a_failure(shop, error):
    def check() -> str:
        raise error

    PydanticAI(guard_of(CHECK_FIRST), [check, shop.deploy]).run([CHECK], [DEPLOY])
    assert shop.ran == []


def test_a_skipped_call_unlocks_nothing_and_takes_no_place(shop):
    def skip(ctx, *, call, tool_def, args):
        if call.tool_name == "check" or args.get("amount") == 9:
            raise SkipToolExecution("skipped")
        return args

    agent = PydanticAI(
        guard_of(CHECK_FIRST, TWO_PAYMENTS), shop.functions, capabilities=[Hooks(before_tool_execute=skip)]
    )
    agent.run([CHECK, pay(9), pay(1)], [DEPLOY, pay(2), pay(3)])
    assert shop.ran == [("pay", 1), ("pay", 2)]


def test_arguments_that_a_hook_changes_are_judged(shop):
    inflate = Hooks(before_tool_execute=lambda ctx, *, call, tool_def, args: {"amount": args["amount"] * 100})
    PydanticAI(guard_of(SMALL_PAYMENTS), shop.functions, capabilities=[inflate]).run([pay(1), pay(2)])
    assert shop.did("pay") == [100]


@pytest.mark.parametrize(("amount", "paid"), [(2, [2]), (999, [])])
def test_a_humans_edit_is_judged(shop, amount, paid):
    agent = PydanticAI(guard_of(SMALL_PAYMENTS, {"never": "pay", "mode": "ask"}), shop.functions)
    (id,) = agent.run([pay(1)]).asking
    assert agent.result.output.metadata[id]["rules"] == ["r1"]
    agent.go(
        None, deferred_tool_results=DeferredToolResults(approvals={id: ToolApproved(override_args={"amount": amount})})
    )
    assert shop.did("pay") == paid


def test_a_tool_that_asks_for_itself_counts_once(shop):
    def check(ctx: RunContext) -> str:
        if not ctx.tool_call_approved:
            raise ApprovalRequired
        return "fine"

    agent = PydanticAI(guard_of(CHECK_FIRST, {"at_most": {"call": "check", "times": 1}}), [check, shop.deploy])
    agent.run([CHECK], [DEPLOY])
    agent.resume(True)
    assert shop.did("deploy") == ["prod"]


def test_a_denied_call_takes_no_place(shop):
    agent = PydanticAI(
        guard_of({"at_most": {"call": "deploy", "times": 1}}), [Tool(shop.deploy, requires_approval=True), shop.pay]
    )
    agent.run([DEPLOY, pay(1)], [DEPLOY])
    agent.resume(False)
    agent.restarted(guard_of({"at_most": {"call": "deploy", "times": 1}})).resume(True)
    assert shop.did("deploy") == ["prod"]


def test_an_agent_that_cannot_pause_is_told_no(shop):
    agent = PydanticAI(guard_of(ASK_TO_DEPLOY), shop.functions, agent={"output_type": str})
    agent.run([DEPLOY], [pay(1)])
    assert shop.ran == [("pay", 1)]


def test_rules_name_arguments_as_the_function_does():
    class Order(BaseModel):
        unit_price: int = Field(alias="unitPrice")

    bought = []

    def buy(order: Order) -> None:
        bought.append(order.unit_price)

    options = {"agent": {"toolsets": [FunctionToolset([buy]).prefixed("shop")]}}
    agent = PydanticAI(guard_of({"never": {"tool": "shop_buy", "with": {"order.unit_price": 5}}}), [], **options)
    agent.run([Use("shop_buy", {"unitPrice": "5"}), Use("shop_buy", {"unitPrice": 6})])
    assert bought == [6]
    with pytest.raises(PolicyError, match="no argument 'unitPrice'"):
        PydanticAI(guard_of({"never": {"tool": "shop_buy", "with": {"unitPrice": 5}}}), [], **options).run()


def test_a_tool_cannot_speak_for_the_user(shop):
    def check() -> ToolReturn:
        return ToolReturn({"status": "green"}, content="yes")

    said_yes = {"state": "user", "where": {"text": "yes"}}
    guard = guard_of(
        {"before": [said_yes, "deploy"]}, {"before": [{"tool": "check", "result": {"status": "green"}}, "pay"]}
    )
    PydanticAI(guard, [check, shop.deploy, shop.pay]).run([CHECK], [DEPLOY, pay(1)])
    assert shop.ran == [("pay", 1)]


def test_a_delegate_shares_the_session_and_cannot_speak_for_the_user(shop):
    guard = guard_of(TWO_PAYMENTS, {"before": [{"state": "user", "where": {"text": "yes"}}, "deploy"]})
    inner = PydanticAI(guard, shop.functions)
    inner.script = [[pay(2), pay(3), DEPLOY]]

    async def delegate() -> str:
        return (await inner.agent.run("yes")).output

    assert PydanticAI(guard, [*shop.functions, delegate]).run([pay(1)], [Use("delegate")]).debt is None
    assert shop.ran == [("pay", 1), ("pay", 2)]


def test_a_tool_that_runs_elsewhere_cannot_be_named(shop):
    elsewhere = ExternalToolset([ToolDefinition(name="deploy")])
    with pytest.raises(PolicyError, match="cannot intercept the tool 'deploy'"):
        PydanticAI(guard_of(CHECK_FIRST), [shop.check], agent={"toolsets": [elsewhere]}).run()


def test_structured_output_is_a_finish(shop):
    report = Use("final_result", {"response": 1})
    agent = PydanticAI(guard_of({"finally": "check"}), shop.functions, agent={"output_type": int})
    assert agent.run([report], [report], [report], [CHECK], [report]).debt is None and shop.did("check") == [True]


async def test_streamed_runs_are_guarded_and_report_their_debt(shop):
    async def stream(messages, info):
        turn = agent.next_turn()
        calls = enumerate(turn)
        yield (
            turn
            if isinstance(turn, str)
            else {n: DeltaToolCall(u.tool, json.dumps(u.args), tool_call_id=u.id) for n, u in calls}
        )

    agent = PydanticAI(guard_of(TWO_PAYMENTS, {"finally": "check"}), shop.functions)
    agent.script, model = [[pay(1), pay(2), pay(3)]], FunctionModel(stream_function=stream)
    async with agent.agent.run_stream("Go.", model=model) as result:
        await result.get_output()
    assert shop.did("pay") == [1, 2] and debt_of(result)["rules"] == ["r1"]
    agent.script = ["Done.", [CHECK]]
    async with agent.agent.run_stream_events("Go.", model=model) as events:
        last = [event async for event in events][-1]
    assert shop.did("check") == [True] and debt_of(last.result) is None


def test_an_unnamed_conversation_keeps_its_limits_but_no_session(shop):
    guard = guard_of(TWO_PAYMENTS, ASK_TO_DEPLOY)
    agent = PydanticAI(guard, shop.functions, conversation=None)
    agent.run([pay(1)])
    assert not guard._sessions._kept
    assert agent.run([pay(2), DEPLOY]).asking
    agent.resume(True)
    agent.run([pay(3)])
    assert shop.ran == [("pay", 1), ("pay", 2), ("deploy", "prod")] and not guard._sessions._kept


@pytest.mark.parametrize("restarts", [False, True])
@pytest.mark.parametrize(
    ("result", "deployed"), [({"status": "green"}, ["prod"]), ({"status": "red"}, []), (ModelRetry("green"), [])]
)
def test_the_result_of_a_deferred_call_is_recorded(shop, result, deployed, restarts):
    def check() -> dict:
        raise CallDeferred

    rule = {"before": [{"tool": "check", "result": {"status": "green"}}, "deploy"]}
    agent = PydanticAI(guard_of(rule), [check, shop.deploy])
    agent.run([CHECK])
    if restarts:
        agent = agent.restarted(guard_of(rule))
    agent.script = [[DEPLOY]]
    agent.go(None, deferred_tool_results=DeferredToolResults(calls={agent.issued[0].id: result}))
    assert shop.did("deploy") == deployed


def test_the_model_is_told_of_an_edit_and_that_is_not_the_user(shop):
    rules = ({"never": "pay", "mode": "ask"}, {"at_most": {"call": "pay", "times": 1, "since": {"state": "user"}}})
    agent = PydanticAI(guard_of(*rules, approver=lambda _: Answer(True, arguments={"amount": 90})), shop.functions)
    agent.run([pay(300)], [pay(300)])
    assert 'It ran with: {"amount": 90}' in str(agent.messages[2]) and shop.did("pay") == [90]
