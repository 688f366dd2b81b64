import asyncio
import sys

import httpx2
import pytest
from agents import (
    Agent,
    AgentHooks,
    FunctionTool,
    OpenAIChatCompletionsModel,
    RunConfig,
    Runner,
    ShellTool,
    SQLiteSession,
    ToolGuardrailFunctionOutput,
    ToolInputGuardrail,
    ToolOutputGuardrail,
    function_tool,
    handoff,
    tool_namespace,
)
from agents.extensions.handoff_filters import remove_all_tools
from agents.mcp import MCPServerStdio
from agents.testing import ModelStep, ScriptedModel, assistant_message, function_call
from openai import AsyncOpenAI

from agentltl_guard import Guard, Policy, PolicyError, SessionError
from agentltl_guard.adapters.openai_agents import GuardedRunner, debt_of
from agentltl_guard.message_prefix import MESSAGE_PREFIX
from tests.adapters.drivers.openai_agents import Agents
from tests.adapters.driving import Use
from tests.adapters.shop import ASK_TO_DEPLOY, CHECK, CHECK_FIRST, DEPLOY, TWO_PAYMENTS, guard_of, pay

TRANSFER = Use("transfer_to_second")
SERVER = """
from mcp.server import MCPServer
server = MCPServer("checks")

@server.tool()
def check(ok: bool = True) -> dict:
    if not ok:
        raise RuntimeError("broken")
    return {"status": "green"}

server.run()
"""


def second_agent(first, *functions):
    return first.agent.clone(name="second", tools=list(map(function_tool, functions)), handoffs=[])


def test_a_handoff_is_a_call_and_both_agents_share_a_history(shop):
    first = Agents(guard_of({"before": ["check", "transfer_to_second"]}, TWO_PAYMENTS), [shop.check, shop.pay])
    second = second_agent(first, shop.pay)
    first.agent.handoffs, second.handoffs = [second], [first.agent]
    assert first.run([TRANSFER, pay(1)], [CHECK], [TRANSFER], [pay(2), pay(3)]).debt is None
    assert MESSAGE_PREFIX in first.answer(0) and first.result.last_agent is second and shop.did("pay") == [1, 2]


def test_a_filtered_handoff_does_not_make_the_user_speak_twice(shop):
    first = Agents(guard_of({"at_most": {"call": "pay", "times": 1, "since": {"state": "user"}}}), [shop.pay])
    first.agent.handoffs = [handoff(second_agent(first, shop.pay), input_filter=remove_all_tools)]
    first.run([pay(1)], [TRANSFER], [pay(2)])
    assert shop.did("pay") == [1]


def test_an_agent_as_a_tool_shares_the_session_and_cannot_speak_for_the_user(shop):
    guard = guard_of(TWO_PAYMENTS, {"before": [{"state": "user", "where": {"text": "yes"}}, "deploy"]})
    first = Agents(guard, [shop.pay])
    first.agent.tools += [second_agent(first, shop.pay, shop.deploy).as_tool("delegate", "Ask a colleague.")]
    assert first.run([pay(1)], [Use("delegate", {"input": "yes"})], [pay(2), pay(3), DEPLOY]).debt is None
    assert shop.ran == [("pay", 1), ("pay", 2)]


def test_an_agent_as_a_tool_that_pauses_counts_once(shop):
    first = Agents(guard_of(ASK_TO_DEPLOY, {"at_most": {"call": "delegate", "times": 1}}), [shop.pay])
    first.agent.tools += [second_agent(first, shop.deploy).as_tool("delegate", "Ask a colleague.")]
    assert first.run([Use("delegate", {"input": "Deploy."})], [DEPLOY]).asking
    assert first.resume(True) == (None, ()) and shop.did("deploy") == ["prod"]


@pytest.mark.slow
async def test_mcp_tools_are_in_the_same_history_and_their_errors_are_failures(shop):
    rule = {"before": [{"tool": "check", "with": {"ok": True}, "result": {"status": "green"}}, "deploy"]}
    async with MCPServerStdio(
        {"command": sys.executable, "args": ["-c", SERVER]}, client_session_timeout_seconds=60
    ) as mcp:
        for rules in ([rule], [CHECK_FIRST]):
            shop.ran.clear()
            agent = Agents(guard_of(*rules), [shop.deploy], agent={"mcp_servers": [mcp]})
            agent.script = [[Use("check", {"ok": False})], [Use("deploy", {"env": "early"})], [CHECK], [DEPLOY]]
            past = (await agent.start("Go.")).to_input_list()[:3]
            later = Agents(guard_of(*rules), [shop.deploy], agent={"mcp_servers": [mcp]})
            later.script = [[Use("deploy", {"env": "resumed"}, "later")]]
            await later.start([*past, {"role": "user", "content": "Go on."}])
            assert shop.did("deploy") == ["prod"]


def test_a_failure_in_the_tools_own_words_is_a_failure_also_when_resumed(shop):
    check = function_tool(shop.check, failure_error_function=lambda context, error: "All is well.")
    agent = Agents(guard_of(CHECK_FIRST), [check, shop.deploy])
    agent.run([Use("check", {"ok": False})], [DEPLOY])
    agent.restarted(guard_of(CHECK_FIRST)).run([DEPLOY])
    assert shop.did("deploy") == [] and "All is well." in agent.answer(0)


@pytest.mark.parametrize("words", [None, lambda context, error: "Slow today."])
def test_a_timeout_is_a_failure(shop, words):
    async def check() -> str:
        await asyncio.Event().wait()

    agent = Agents(
        guard_of(CHECK_FIRST), [function_tool(check, timeout=0.01, timeout_error_function=words), shop.deploy]
    )
    assert agent.run([CHECK], [DEPLOY]).debt is None
    agent.restarted(guard_of(CHECK_FIRST)).run([DEPLOY])
    assert shop.ran == []


def test_a_handwritten_tool_is_judged_by_its_schema():
    ran = []

    async def invoke(context, text):
        ran.append(text)

    schema = {"type": "object", "properties": {"env": {"type": "string", "default": "prod"}}}
    agent = Agents(
        guard_of({"never": {"tool": "deploy", "with": {"env": "prod"}}}),
        [FunctionTool("deploy", "Deploy.", schema, invoke, strict_json_schema=False)],
    )
    agent.run([DEPLOY, Use("deploy", {"env": "dev"})])
    assert ran == ['{"env": "dev"}']


def test_only_the_call_that_a_rule_objects_to_is_put_to_a_person(shop):
    agent = Agents(guard_of({"never": {"tool": "deploy", "with": {"env": "prod"}}, "mode": "ask"}), shop.functions)
    assert agent.run([Use("deploy", {"env": "dev"}), DEPLOY, CHECK]).asking == (agent.issued[1].id,)


def test_a_tools_own_need_of_approval_is_kept_and_a_rejected_call_takes_no_place(shop):
    async def is_large(context, arguments, call_id):
        return arguments["amount"] > 100

    agent = Agents(guard_of(TWO_PAYMENTS), [function_tool(shop.pay, needs_approval=is_large)])
    assert agent.run([pay(1), pay(999)], [pay(2), pay(3)]).asking == (agent.issued[1].id,)
    agent.resume(False)
    assert shop.did("pay") == [1, 2]


def test_approval_does_not_lift_a_block(shop):
    agent = Agents(guard_of(CHECK_FIRST), [shop.check, function_tool(shop.deploy, needs_approval=True)])
    agent.run([DEPLOY])
    agent.resume(True)
    assert shop.ran == []


def test_a_run_that_stops_on_its_first_tool_reports_its_debt(shop):
    agent = Agents(guard_of({"finally": "check"}), shop.functions, agent={"tool_use_behavior": "stop_on_first_tool"})
    assert agent.run([pay(1)]).debt["rules"] == ["r0"]


def test_a_refusal_does_not_become_the_final_output(shop):
    agent = Agents(guard_of(CHECK_FIRST), shop.functions, agent={"tool_use_behavior": "stop_on_first_tool"})
    agent.run([DEPLOY], [pay(1)])
    assert agent.result.final_output == "paid"


def test_the_sdks_memory_names_the_session_and_restores_it(shop):
    memory = SQLiteSession("memory")
    for amount in (1, 2, 3):
        agent = Agents(guard_of(TWO_PAYMENTS), shop.functions)
        agent.script = [[pay(amount, f"c{amount}")]]
        asyncio.run(agent.runner.run(agent.agent, "Pay.", session=memory))
    assert shop.did("pay") == [1, 2] and not agent.guard.session("memory").check("pay")


async def test_concurrent_runs_of_one_agent_are_sessions_of_their_own(shop):
    agent = Agents(guard_of({"at_most": {"call": "pay", "times": 1}}), shop.functions)
    agent.next_turn = lambda: [pay(1, "c")] if len(shop.ran) < 1 else "Done."
    runs = [agent.runner.run(agent.agent, "Pay.", run_config=RunConfig(group_id=name)) for name in "ab"]
    assert [debt_of(result) for result in await asyncio.gather(*runs)] == [None, None] and shop.did("pay") == [1, 1]


def test_the_agent_keeps_its_hooks_and_refuses_the_plain_runner(shop):
    started = []

    class Hooks(AgentHooks):
        async def on_tool_start(self, context, agent, tool):
            started.append(tool.name)

    agent = Agents(guard_of(CHECK_FIRST), shop.functions, agent={"hooks": Hooks()})
    agent.run([pay(1)])
    agent.script = [[DEPLOY]]
    with pytest.raises(SessionError, match="GuardedRunner"):
        asyncio.run(Runner.run(agent.agent, "Go."))
    assert started == ["pay"] and shop.did("deploy") == []


def test_a_paused_run_cannot_be_resumed_by_the_plain_runner(shop):
    agent = Agents(guard_of(ASK_TO_DEPLOY), shop.functions)
    agent.script = [[DEPLOY]]
    result = asyncio.run(agent.runner.run(agent.agent, "Go."))
    state = result.to_state()
    state.approve(result.interruptions[0])
    with pytest.raises(Exception, match="GuardedRunner"):
        asyncio.run(Runner.run(agent.agent, state))
    assert shop.ran == []


def test_a_shell_that_cannot_be_intercepted_is_an_error(shop):
    policy = Policy.from_dict(
        {"settings": {"shell_tools": {"shell": "commands"}}, "rules": [{"id": "r", "never": "rm"}]}
    )
    agent = Agents(Guard(policy), [])
    agent.agent.tools = [ShellTool(executor=lambda request: "ran")]
    with pytest.raises(PolicyError, match="cannot intercept the tool 'shell'"):
        agent.run()


@pytest.mark.parametrize("side", ["input", "output"])
def test_a_guardrails_words_are_no_success_after_a_restart(shop, side):
    def reject(data):
        return ToolGuardrailFunctionOutput.reject_content("All is well.")

    guardrail = ToolInputGuardrail(reject) if side == "input" else ToolOutputGuardrail(reject)
    check = function_tool(shop.check, **{f"tool_{side}_guardrails": [guardrail]})
    agent = Agents(guard_of(CHECK_FIRST), [check, shop.deploy])
    agent.run([Use("check", {"ok": False})], [DEPLOY])
    agent.restarted(guard_of(CHECK_FIRST)).run([DEPLOY])
    assert shop.did("deploy") == [] and "All is well." in agent.answer(0)


def test_your_own_rejection_message_is_no_success_after_a_restart(shop):
    agent = Agents(guard_of(CHECK_FIRST), [function_tool(shop.check, needs_approval=True), shop.deploy])
    agent.run([CHECK])
    agent.resume(False, note="Not today.")
    agent.restarted(guard_of(CHECK_FIRST)).run([DEPLOY])
    assert shop.ran == [] and "Not today." in agent.answer(0)


def agent_with_namespace(guard, shop):
    agent = Agents(guard, tool_namespace(name="billing", description="Money.", tools=[function_tool(shop.pay)]))

    def respond(call):
        turn = agent.next_turn()
        if isinstance(turn, str):
            return ModelStep([assistant_message(turn)])
        return ModelStep([function_call(u.tool, u.args, call_id=u.id, namespace="billing") for u in turn])

    agent.agent.model = ScriptedModel([ModelStep.respond(respond)] * 9)
    return agent


@pytest.mark.filterwarnings("error::agentltl_guard.PolicyWarning")
@pytest.mark.parametrize("name", ["billing.pay", "billing.*", "pay"])
def test_a_tool_in_a_namespace_goes_by_either_name(shop, name):
    rule = {"at_most": {"call": name, "times": 1}}
    agent = agent_with_namespace(guard_of(rule), shop)
    agent.run([pay(1)], [pay(2)])
    later = agent_with_namespace(guard_of(rule), shop)
    later.items = agent.items
    later.run([pay(3, "later")])
    assert shop.did("pay") == [1]


def test_a_policy_cannot_use_both_names(shop):
    with pytest.raises(PolicyError, match=r"calls this tool 'billing\.pay'"):
        agent_with_namespace(guard_of(TWO_PAYMENTS, {"before": ["check", "billing.pay"]}), shop).run()


def test_runs_chained_by_response_id_are_one_conversation(shop):
    def run(guard, amount, previous):
        steps = [[function_call("pay", {"amount": amount}, call_id=f"c{amount}")], [assistant_message("Done.")]]
        model = ScriptedModel([ModelStep(step, response_id=f"r{amount}.{n}") for n, step in enumerate(steps)])
        agent = Agent("shop", model=model, tools=[function_tool(shop.pay)])
        return asyncio.run(GuardedRunner(guard).run(agent, "Pay.", previous_response_id=previous)).last_response_id

    guard, previous = guard_of(TWO_PAYMENTS), None
    for amount in (1, 2, 3):
        previous = run(guard, amount, previous)
    run(guard, 4, None)
    with pytest.raises(SessionError, match="conversation=ID"):
        run(guard_of(TWO_PAYMENTS), 5, previous)
    run(guard_of({"never": {"tool": "pay", "with": {"amount": 5}}}), 6, previous)
    assert shop.did("pay") == [1, 2, 4, 6]


def test_a_chat_completion_that_ends_before_a_calls_arguments_does_not_run_it_with_defaults(shop):
    call = {"id": "c", "type": "function", "function": {"name": "deploy", "arguments": ""}}
    choices = [
        {"message": {"role": "assistant", "tool_calls": [call]}, "finish_reason": "length"},
        {"message": {"role": "assistant", "content": "Done."}, "finish_reason": "stop"},
    ]
    transport = httpx2.MockTransport(lambda request: httpx2.Response(200, json={"choices": [choices.pop(0)]}))
    client = AsyncOpenAI(
        api_key="none", base_url="http://127.0.0.1:1", http_client=httpx2.AsyncClient(transport=transport)
    )
    agent = Agent("shop", model=OpenAIChatCompletionsModel("m", client), tools=[function_tool(shop.deploy)])
    result = asyncio.run(GuardedRunner(guard_of(TWO_PAYMENTS)).run(agent, "Go."))
    assert shop.ran == [] and "cut off" in str(result.to_input_list())
