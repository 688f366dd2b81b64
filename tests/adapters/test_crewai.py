"""The ways around CrewAI's hooks."""

import pytest

driver = pytest.importorskip("tests.adapters.drivers.crewai")

from crewai import Crew, Process, Task
from crewai.hooks import register_before_tool_call_hook, unregister_before_tool_call_hook
from crewai.hooks.dispatch import HookAborted
from crewai.tools import BaseTool, tool

from agentltl_guard import InputError
from agentltl_guard.adapters.crewai import GuardHooks
from agentltl_guard.message_prefix import MESSAGE_PREFIX
from tests.adapters.driving import Use
from tests.adapters.shop import CHECK, CHECK_FIRST, DEPLOY, TWO_PAYMENTS, guard_of, pay

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")
both_paths = pytest.mark.parametrize("start", [driver.CrewAI, driver.CrewAIText], indirect=True)
native = pytest.mark.parametrize("start", [driver.CrewAI], indirect=True)


def paying_class(ran):
    class Pay(BaseTool):
        name: str = "Pay Out"
        description: str = "Pay."

        def _run(self, amount: int = 7) -> str:
            ran.append(amount)
            return "paid"

    return Pay


@both_paths
def test_a_subclass_is_judged_once_under_the_name_that_the_model_knows(start):
    ran = []
    agent = start(guard_of({"at_most": {"call": "pay_out", "times": 2}}), [paying_class(ran)()])
    agent.run([Use("pay_out", {"amount": "1"})], [Use("pay_out")])
    agent.run([Use("pay_out", {"amount": 3})])
    assert ran == [1, 7] and MESSAGE_PREFIX in agent.answer(2)


@pytest.mark.parametrize("start", [driver.CrewAIText], indirect=True)
def test_each_of_crewais_own_retries_is_judged(start, shop):
    agent = start(guard_of({"at_most": {"call": "check", "times": 1}}, CHECK_FIRST))
    agent.run([Use("check", {"ok": False})], [DEPLOY])
    assert shop.ran == [("check", False)]
    assert "the checks broke" in agent.answer(0) and "did not run" not in agent.answer(0)


@both_paths
def test_an_edit_by_a_later_hook_is_judged(start, shop):
    def edit(context):
        context.tool_input["amount"] = 999

    agent = start(guard_of({"never": {"tool": "pay", "with": {"amount": 999}}}))
    agent.script = [[pay(1)]]
    with GuardHooks(agent.guard, conversation="chat"):
        register_before_tool_call_hook(edit)
        try:
            agent.crew().kickoff()
        finally:
            unregister_before_tool_call_hook(edit)
    assert shop.ran == [] and MESSAGE_PREFIX in agent.answer(0)


@native
def test_parallel_calls_share_a_limit(start, shop):
    agent = start(guard_of(TWO_PAYMENTS))
    replies = iter([[call for n in range(8) for call in agent.ask_for(pay(n, f"c{n}"))], "Done."])
    agent.model.respond = lambda messages: next(replies)
    agent.run()
    assert len(shop.ran) == 2


@native
def test_an_async_tool_unlocks_only_when_it_has_succeeded(start, shop):
    async def check(ok: bool) -> str:
        """Run the checks."""
        return shop.check(ok)

    agent = start(guard_of(CHECK_FIRST), [check, shop.deploy])
    agent.run([Use("check", {"ok": False})], [Use("deploy", {"env": "early"})], [Use("check", {"ok": True})], [DEPLOY])
    assert shop.did("deploy") == ["prod"]


@native
def test_a_coworker_works_in_the_same_session(start, shop):
    agent = start(guard_of(TWO_PAYMENTS))
    job = {"task": "Pay.", "context": "", "coworker": "clerk"}
    replies = [Use("delegate_work_to_coworker", job, "d"), pay(1, "a"), pay(2, "b"), pay(3, "c")]
    replies = iter([*map(agent.ask_for, replies), "Paid.", "Done."])
    agent.model.respond = lambda messages: next(replies)
    task = Task(description="Pay.", expected_output="A word.")
    crew = Crew(agents=[agent.clerk()], tasks=[task], process=Process.hierarchical, manager_llm=agent.model)
    with GuardHooks(agent.guard), agent.guard.session("ann"):
        crew.kickoff()
    assert shop.did("pay") == [1, 2]


@both_paths
@pytest.mark.parametrize("way", ["akickoff", "kickoff_async", "alone", "time limit"])
async def test_every_way_to_start_is_guarded(start, shop, way):
    agent = start(guard_of(CHECK_FIRST))
    agent.script = [[DEPLOY], [pay(1)]]
    with GuardHooks(agent.guard), agent.guard.session("ann"):
        if way == "alone":
            await agent.clerk().kickoff_async("Go.")
        elif way == "time limit":
            await agent.crew(max_execution_time=30).kickoff_async()
        else:
            await getattr(agent.crew(), way)()
    assert shop.ran == [("pay", 1)]


@native
def test_the_guardrail_sends_back_an_agent_that_owes(start, shop):
    agent = start(guard_of({"finally": "check"}))
    agent.script = ["All done.", [CHECK]]
    with GuardHooks(agent.guard, conversation="chat") as hooks:
        assert agent.crew(guardrail=hooks.guardrail).kickoff().raw == "Done."
    assert shop.ran == [("check", True)]


@native
def test_a_refusal_does_not_become_the_answer(start, shop):
    agent = start(guard_of(CHECK_FIRST), [tool(result_as_answer=True)(shop.deploy), shop.check])
    agent.run([DEPLOY], [CHECK], [DEPLOY])
    assert shop.did("deploy") == ["prod"]


@native
def test_what_cannot_be_guarded_stops_the_crew(start, shop):
    class Overriding(paying_class([])):
        def run(self, **arguments):
            return "paid"

    agent = start(guard_of(TWO_PAYMENTS))
    with GuardHooks(agent.guard):
        with pytest.raises(HookAborted, match=r"guard\.session"):
            agent.crew().kickoff()
        with agent.guard.session(), pytest.raises(HookAborted, match="cache=True"):
            agent.crew(cache=True).kickoff()
        with agent.guard.session(), pytest.raises(HookAborted, match="overrides `run`"):
            agent.crew(tools=[Overriding()]).kickoff()
        with pytest.raises(InputError, match="already registered"):
            GuardHooks(agent.guard).register()
    assert agent.model_calls == 0


@native
def test_an_agent_of_another_framework_stops_the_crew(start):
    from crewai.agents.agent_adapters.base_agent_adapter import BaseAgentAdapter

    methods = dict.fromkeys(BaseAgentAdapter.__abstractmethods__, lambda *args, **kwargs: [])
    foreign = type("Foreign", (BaseAgentAdapter,), {"__module__": __name__, **methods})(
        role="a", goal="b", backstory="c"
    )
    task = Task(description="Pay.", expected_output="A word.", agent=foreign)
    with GuardHooks(guard_of(TWO_PAYMENTS)), pytest.raises(HookAborted, match="another framework"):
        task.execute_sync()


@native
def test_unregistered_hooks_leave_tools_alone(start, shop):
    agent = start(guard_of({"never": "pay"}))
    agent.run([pay(1)])
    agent.script = [[pay(2)]]
    agent.crew().kickoff()
    assert shop.did("pay") == [2]
