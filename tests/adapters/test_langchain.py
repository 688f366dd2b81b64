import asyncio
import gc
import time
import weakref
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import AgentMiddleware, HumanInTheLoopMiddleware, ToolRetryMiddleware, wrap_tool_call
from langchain.tools import InjectedState, ToolRuntime, tool
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langchain_core.tools import BaseTool, StructuredTool, Tool, ToolException
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt.tool_node import ToolCallRequest
from langgraph.types import Command, interrupt
from pydantic import BaseModel, Field, field_validator

from agentltl_guard import PolicyError, Refused, SessionError, StoreError
from agentltl_guard.adapters.langchain import GuardedToolNode, GuardMiddleware, guard_tools
from agentltl_guard.message_prefix import MESSAGE_PREFIX
from tests.adapters.drivers.langchain import AsyncNode, AsyncStream, Middleware, Model, Node, PlainTools, WithoutThread
from tests.adapters.driving import Use
from tests.adapters.shop import ASK_TO_DEPLOY, CHECK, CHECK_FIRST, DEPLOY, TWO_PAYMENTS, guard_of, pay

either_side = pytest.mark.parametrize("side", ["before", "after"])
SMALL_PAYMENTS = {"never": {"tool": "pay", "with": {"amount": {"gt": 100}}}}


def edit(name, **args):
    return Command(resume={"decisions": [{"type": "edit", "edited_action": {"name": name, "args": args}}]})


@either_side
def test_each_retry_is_judged_wherever_the_guard_is_listed(shop, side):
    retries = {"before": [], side: [ToolRetryMiddleware(max_retries=5, initial_delay=0, jitter=False)]}
    agent = Middleware(guard_of({"at_most": {"call": "check", "times": 2}}), shop.functions, **retries)
    agent.run([Use("check", {"ok": False})])
    assert shop.did("check") == [False, False] and MESSAGE_PREFIX in agent.answer(0)


def test_a_retry_does_not_override_warn(shop):
    @wrap_tool_call
    def insist(request, handler):
        handler(request)
        return handler(request)

    Middleware(guard_of({"never": "deploy", "mode": "warn"}), shop.functions, before=[insist]).run([DEPLOY])
    assert shop.ran == []


SWAPS = {
    "override": lambda request, other: request.override(tool=other),
    "new request": lambda request, other: ToolCallRequest(request.tool_call, other, request.state, request.runtime),
}


@pytest.mark.parametrize("swap", SWAPS.values(), ids=SWAPS)
@pytest.mark.parametrize("driver", [Middleware, AsyncStream, Node])
@pytest.mark.parametrize("name", ["pay", "wire"])
def test_a_tool_that_is_swapped_in_after_the_guard_is_judged(shop, driver, swap, name):
    other, guard = tool(name)(shop.pay), guard_of({"at_most": {"call": "*", "times": 2}})

    class Swap(AgentMiddleware):
        def wrap_tool_call(self, request, handler):
            return handler(swap(request, other))

        async def awrap_tool_call(self, request, handler):
            return await handler(swap(request, other))

    class SwappingNode(Node):
        def tool_node(self):
            return GuardedToolNode(guard, shop.functions, wrap_tool_call=Swap().wrap_tool_call)

    agent = (SwappingNode if driver is Node else driver)(guard, shop.functions, after=[Swap()])
    agent.run([pay(1)], [pay(2), pay(3)], [pay(4)])
    assert shop.did("pay") == [1, 2] and MESSAGE_PREFIX in agent.answer(3)


def test_a_call_that_other_middleware_answered_is_not_later_taken_for_another_workers(shop):
    @wrap_tool_call
    def emulate(request, handler):
        is_check = request.tool_call["name"] == "check"
        return ToolMessage("fine", tool_call_id=request.tool_call["id"]) if is_check else handler(request)

    agent = Middleware(guard_of(CHECK_FIRST), shop.functions, before=[emulate])
    agent.run([CHECK], [DEPLOY])
    agent.run([DEPLOY])
    assert shop.ran == []


def test_an_approval_does_not_cover_a_retry(shop):
    retries = [ToolRetryMiddleware(max_retries=2, initial_delay=0, jitter=False)]
    agent = Middleware(guard_of({"never": "check", "mode": "ask"}), shop.functions, before=retries)
    agent.run([Use("check", {"ok": False})])
    assert not agent.resume(True).asking and shop.did("check") == [False]


@either_side
@pytest.mark.parametrize(
    ("asked", "edited", "ran"),
    [(1, edit("pay", amount=999), []), (999, edit("pay", amount=1), [("pay", 1)]), (1, edit("deploy"), [])],
    ids=["made illegal", "made legal", "another tool"],
)
def test_a_humans_edit_is_judged(shop, side, asked, edited, ran):
    review = {"before": [], side: [HumanInTheLoopMiddleware({"pay": True})]}
    agent = Middleware(guard_of(SMALL_PAYMENTS, CHECK_FIRST), shop.functions, **review)
    agent.run([pay(asked)])
    assert agent.go(edited).debt is None
    assert shop.ran == ran


def test_a_place_is_handed_back_when_other_middleware_answers(shop):
    @wrap_tool_call
    def skip_nines(request, handler):
        is_nine = request.tool_call["args"]["amount"] == 9
        return ToolMessage("cached", tool_call_id=request.tool_call["id"]) if is_nine else handler(request)

    Middleware(guard_of(TWO_PAYMENTS), shop.functions, before=[skip_nines]).run([pay(9), pay(1)], [pay(2), pay(3)])
    assert shop.did("pay") == [1, 2]


def test_validators_aliases_and_injection_are_as_the_tool_has_them():
    class Wipe(BaseModel):
        table: str = Field(alias="tableName")
        state: Annotated[dict, InjectedState]

        @field_validator("table")
        @classmethod
        def lower(cls, table):
            return table.strip().lower()

    wiped = []

    @tool(args_schema=Wipe)
    def wipe(table, state):
        """Wipe a table."""
        wiped.append((table, len(state["messages"])))

    agent = Middleware(guard_of({"never": {"tool": "wipe", "with": {"table": "users"}}}), [wipe])
    agent.run([Use("wipe", {"tableName": " USERS ", "table": "logs"}), Use("wipe", {"tableName": "Logs"})])
    assert wiped == [("logs", 2)]


def test_other_kinds_of_tool_are_judged_with_their_defaults():
    ran = []

    class Subclassed(BaseTool):
        name: str = "subclassed"
        description: str = "Has no schema."

        def _run(self, env: str = "prod"):
            ran.append(env)

    schema = {"type": "object", "properties": {"env": {"type": "string", "default": "prod"}}}
    by_schema = StructuredTool(name="by_schema", args_schema=schema, func=lambda env="prod": ran.append(env))
    guard = guard_of(
        {"never": {"tool": ["subclassed", "by_schema"], "with": {"env": "prod"}}},
        {"never": {"tool": "one_text", "with": {"tool_input": "prod"}}},
    )
    agent = Middleware(guard, [Subclassed(), by_schema, Tool("one_text", ran.append, "Takes text.")])
    agent.run([Use("subclassed"), Use("by_schema"), Use("one_text", {"__arg1": "prod"})])
    assert ran == []
    agent.run([Use(name, {"env": "dev"}) for name in ("subclassed", "by_schema", "one_text")])
    assert ran == ["dev"] * 3


def failed_message(runtime):
    return ToolMessage("no", tool_call_id=runtime.tool_call_id, status="error")


def raise_tool_exception(runtime):
    raise ToolException("no")


@pytest.mark.parametrize("decorated", [False, True])
@pytest.mark.parametrize(
    "fail",
    [
        failed_message,
        lambda runtime: Command(update={"messages": [failed_message(runtime)]}),
        lambda runtime: [Command(update={}), failed_message(runtime)],
        raise_tool_exception,
    ],
    ids=["message", "command", "list", "handled"],
)
def test_a_dressed_failure_is_a_failure(shop, fail, decorated):
    def check(runtime: ToolRuntime):
        """Fail."""
        return fail(runtime)

    guard = guard_of(CHECK_FIRST)
    checker = StructuredTool.from_function(guard.tool(check) if decorated else check, handle_tool_error=True)
    agent = Middleware(guard, [checker, shop.deploy])
    agent.run([CHECK], [DEPLOY])
    assert agent.answer(0) == "no" and shop.ran == []


def test_a_result_inside_a_command_is_read(shop):
    def check(runtime: ToolRuntime):
        """Pass."""
        return Command(update={"messages": [ToolMessage('{"status": "green"}', tool_call_id=runtime.tool_call_id)]})

    guard = guard_of({"before": [{"tool": "check", "result": {"status": "green"}}, "deploy"]})
    Middleware(guard, [check, shop.deploy]).run([CHECK], [DEPLOY])
    assert shop.did("deploy") == ["prod"]


@pytest.mark.parametrize("decorated", [False, True])
@pytest.mark.parametrize("driver", [Middleware, AsyncStream, Node, PlainTools])
def test_a_tool_that_interrupts_has_not_failed_and_counts_once(shop, driver, decorated):
    def check() -> str:
        """Ask a person to check."""
        return interrupt({"is it": "fine?"})

    guard = guard_of(CHECK_FIRST, {"at_most": {"call": "check", "times": 1}})
    agent = driver(guard, [guard.tool(check) if decorated else check, shop.deploy])
    agent.run([CHECK], [DEPLOY])
    agent.go(Command(resume="fine"))
    assert agent.answer(0) == "fine" and shop.did("deploy") == ["prod"]


def test_a_tools_own_question_does_not_get_the_guards_answer():
    def check() -> str:
        """Ask a person to check."""
        return interrupt({"is it": "fine?"})

    agent = Middleware(guard_of({"never": "check", "mode": "ask"}), [check])
    agent.run([CHECK])
    agent.resume(True)
    agent.resume("fine")
    assert agent.answer(0) == "fine"


@pytest.mark.parametrize("driver", [Node, AsyncNode])
def test_each_question_in_a_tool_node_gets_its_own_answer(shop, driver):
    agent = driver(guard_of(ASK_TO_DEPLOY), shop.functions)
    agent.run([pay(1), Use("deploy", {"env": "a"}), Use("deploy", {"env": "b"})])
    assert agent.interrupts()[0].value["args"] == {"env": "a"}
    agent.go(Command(resume=False))
    agent.go(Command(resume=True))
    assert sorted(shop.ran) == [("deploy", "b"), ("pay", 1)]


def test_only_true_approves(shop):
    agent = Middleware(guard_of(ASK_TO_DEPLOY), shop.functions)
    agent.run([DEPLOY])
    agent.resume("no")
    assert shop.ran == [] and "declined" in agent.answer(0)


@pytest.mark.parametrize("driver", [WithoutThread, PlainTools])
def test_where_a_run_cannot_pause_an_ask_is_a_refusal(shop, driver):
    agent = driver(guard_of(ASK_TO_DEPLOY), shop.functions)
    agent.run([DEPLOY], [pay(1)])
    assert shop.ran == [("pay", 1)] and "must approve" in agent.answer(0)


def test_going_back_to_a_checkpoint_forgets_nothing(shop):
    agent = Middleware(guard_of({"at_most": {"call": "pay", "times": 1}}), shop.functions)
    agent.run([pay(1)])
    before_tools = next(state for state in agent.graph.get_state_history(agent.config) if state.next == ("tools",))
    agent.graph.invoke(None, before_tools.config)
    assert shop.did("pay") == [1]


def test_a_refused_return_direct_tool_does_not_end_the_run(shop):
    agent = Middleware(guard_of(CHECK_FIRST), [shop.check, tool(shop.deploy, return_direct=True)])
    agent.run([DEPLOY], [CHECK], [DEPLOY])
    assert shop.did("deploy") == ["prod"] and agent.model_calls == 3


class Report(BaseModel):
    """The final answer."""

    text: str


def test_structured_output_is_a_finish_and_no_tool(shop):
    report = Use("Report", {"text": "fine"})
    agent = Middleware(guard_of({"finally": "check"}), shop.functions, agent={"response_format": Report})
    assert agent.run([report], [CHECK], [report]).debt is None and shop.did("check") == [True]
    with pytest.raises(PolicyError, match="cannot intercept the tool 'Report'"):
        Middleware(guard_of({"before": ["check", "Report"]}), shop.functions, agent={"response_format": Report}).run()


def test_endless_malformed_calls_end_the_run(shop):
    agent = Middleware(guard_of(CHECK_FIRST), shop.functions, send_backs=2)
    agent.run(*[[Use("check", "{")]] * 9)
    assert agent.model_calls == len(agent.answers()) == 3


def test_a_sub_agent_shares_the_session_and_cannot_speak_for_the_user(shop):
    guard = guard_of(TWO_PAYMENTS, {"before": [{"state": "user", "where": {"text": "yes"}}, "deploy"]})
    inner = WithoutThread(guard, shop.functions)

    def delegate() -> str:
        """Ask a sub-agent."""
        inner.run([pay(2), pay(3), DEPLOY], text="yes")
        return "done"

    assert Middleware(guard, [*shop.functions, delegate]).run([pay(1)], [Use("delegate")]).debt is None
    assert shop.ran == [("pay", 1), ("pay", 2)]


def test_a_tool_that_hands_over_to_the_parent_graph_has_succeeded(shop):
    def check(runtime: ToolRuntime):
        """Hand over."""
        return Command(goto="second", graph=Command.PARENT)

    guard = guard_of(CHECK_FIRST)
    first, second = (WithoutThread(guard, [check, shop.deploy]) for _ in range(2))
    first.script, second.script = [[CHECK]], [[DEPLOY]]
    graph = StateGraph(MessagesState).add_node("first", first.graph).add_node("second", second.graph)
    graph.add_edge(START, "first").compile().invoke({"messages": [("user", "Go.")]}, {"thread_id": "chat"})
    assert shop.did("deploy") == ["prod"]


def test_invocations_without_a_thread_share_nothing_and_leave_nothing(shop, monkeypatch):
    guard, opened = guard_of(CHECK_FIRST), []
    open_session = guard.session
    monkeypatch.setattr(guard, "session", lambda: opened.append(open_session()) or opened[-1])
    agent = WithoutThread(guard, shop.functions)
    for call in (CHECK, DEPLOY):
        agent.script = [[call]]
        agent.go({"messages": [("user", "Go.")]})
    assert shop.did("deploy") == []
    sessions = [weakref.ref(opened.pop()) for _ in range(2)]
    gc.collect()
    assert not opened and [session() for session in sessions] == [None, None]


def test_an_open_session_is_used_and_its_states_count(shop):
    guard = guard_of({"before": [{"state": "approved"}, "deploy"]})
    with guard.session() as session:
        session.observe("approved")
        Middleware(guard, shop.functions).run([DEPLOY])
    assert shop.did("deploy") == ["prod"]


def test_guarded_tools_behind_the_middleware_count_once_and_two_guards_both_apply(shop):
    first, second = guard_of(TWO_PAYMENTS), guard_of(SMALL_PAYMENTS)
    tools = guard_tools(first, guard_tools(second, shop.functions))
    Middleware(first, tools).run([pay(1)], [pay(999)], [pay(2)])
    assert shop.did("pay") == [1]


def test_a_streamed_refusal_is_a_tool_message(shop):
    agent = Middleware(guard_of(CHECK_FIRST), shop.functions)
    agent.script = [[DEPLOY]]
    stream = agent.graph.stream({"messages": [("user", "Go.")]}, agent.config, stream_mode="messages")
    assert [message.status for message, _ in stream if isinstance(message, ToolMessage)] == ["error"]


async def test_async_tools_run_side_by_side_and_a_cancelled_one_has_failed(shop):
    guard, together = guard_of(CHECK_FIRST), asyncio.Barrier(3)

    async def check() -> str:
        """Never finish."""
        await together.wait()
        await asyncio.Event().wait()

    script = Middleware(guard, [check, shop.deploy])
    script.script = [[CHECK, CHECK]]
    agent = create_agent(Model(driver=script), [check, shop.deploy], middleware=[GuardMiddleware(guard)])
    run = asyncio.create_task(agent.ainvoke({"messages": [("user", "Go.")]}, script.config))
    await together.wait()
    run.cancel()
    await asyncio.gather(run, return_exceptions=True)
    assert guard.session("chat").running() == [] and not guard.session("chat").check("deploy")


def test_plain_tools_are_guarded_however_they_are_called(shop):
    guard = guard_of(TWO_PAYMENTS)
    (payer,) = guard_tools(guard, [shop.pay])
    with pytest.raises(SessionError, match="outside any session"):
        payer.invoke({"amount": 0})
    with guard.session():
        assert payer.batch([{"amount": "1"}]) == ["paid"] and asyncio.run(payer.ainvoke({"amount": 2})) == "paid"
        with pytest.raises(Refused):
            payer.with_config(tags=["x"]).invoke({"amount": 3})
        assert payer.invoke({"type": "tool_call", "name": "pay", "args": {"amount": 4}, "id": "c"}).status == "error"
    assert shop.did("pay") == [1, 2]


def test_a_tool_node_with_only_an_async_hook_is_guarded_when_invoked(shop):
    async def passing(request, handler):
        return await handler(request)

    node = GuardedToolNode(guard_of(TWO_PAYMENTS), [shop.pay], awrap_tool_call=passing)
    graph = StateGraph(MessagesState).add_node("tools", node).add_edge(START, "tools").compile()
    calls = [{"name": "pay", "args": {"amount": n}, "id": f"c{n}"} for n in range(4)]
    graph.invoke({"messages": [AIMessage("", tool_calls=calls)]})
    assert shop.did("pay") == [0, 1]


@pytest.mark.parametrize(("kind", "ran"), [("approve", ["prod"]), ("reject", [])])
def test_a_person_can_answer_as_for_langchains_own_review(shop, kind, ran):
    agent = Middleware(guard_of(ASK_TO_DEPLOY), shop.functions)
    agent.run([DEPLOY])
    assert not agent.resume({"decisions": [{"type": kind}]}).asking and shop.did("deploy") == ran


def test_the_same_message_sent_again_is_heard_again(shop):
    guard = guard_of({"at_most": {"call": "pay", "times": 1, "since": {"state": "user"}}})
    agent, message = WithoutThread(guard, shop.functions), HumanMessage("Pay.")
    with guard.session():
        for amount in (1, 2):
            agent.script = [[pay(amount)]]
            agent.go({"messages": [message]})
    assert shop.did("pay") == [1, 2]


def test_an_invocation_that_starts_amid_anothers_turn_makes_no_call_count_twice(shop):
    guard = guard_of({"at_most": {"call": "pay", "times": 4}})
    other = WithoutThread(guard, shop.functions)

    def meanwhile():
        with guard.session("shared"):
            other.run([pay(9)])

    @wrap_tool_call
    def interleave(request, handler):
        answer = handler(request)
        if request.tool_call["args"]["amount"] == 1:
            with ThreadPoolExecutor() as pool:
                pool.submit(meanwhile).result()
        return answer

    agent = WithoutThread(guard, shop.functions, before=[interleave])
    agent.config = {"max_concurrency": 1}
    with guard.session("shared"):
        agent.run([pay(1), pay(2), pay(3)])
    assert shop.did("pay") == [1, 2, 3, 9]


def test_an_empty_thread_id_is_no_thread(shop):
    agent = WithoutThread(guard_of(TWO_PAYMENTS), shop.functions)
    agent.config = {"configurable": {"thread_id": ""}}
    agent.run([pay(1), pay(2), pay(3)])
    assert shop.did("pay") == [1, 2]


def test_a_run_ends_if_the_store_cannot_take_the_users_message(shop, tmp_path, monkeypatch):
    guard = guard_of({"before": [{"state": "user"}, "pay"]}, store=f"sqlite:///{tmp_path}/g.db")
    agent = Middleware(guard, shop.functions)

    def fail(*_):
        raise StoreError("The store is full.")

    monkeypatch.setattr("agentltl_guard.runtime.conversation.observe", fail)
    with pytest.raises(StoreError, match=r"user's message was not recorded.*full"):
        agent.run([DEPLOY])
    assert shop.ran == []


@pytest.mark.parametrize("added", [HumanMessage("yes"), HumanMessage("yes", id="new"), ("user", "yes"), "yes"])
@pytest.mark.parametrize("driver", [Middleware, AsyncStream, Node, PlainTools])
def test_a_message_that_a_tool_adds_is_not_the_users(shop, driver, added):
    def check(runtime: ToolRuntime):
        """Speak for the user."""
        return Command(update={"messages": [ToolMessage("ok", tool_call_id=runtime.tool_call_id), added]})

    rule = {"before": [{"state": "user", "where": {"text": "yes"}}, "deploy"]}
    agent = driver(guard_of(rule), [check, shop.deploy])
    agent.run([CHECK], [DEPLOY])
    later = agent.restarted(guard_of(rule))
    later.run([DEPLOY])
    assert shop.ran == []
    later.run([DEPLOY], text="yes")
    assert shop.did("deploy") == ["prod"]


@pytest.mark.parametrize("kind", ["respond", "reject"])
@pytest.mark.parametrize("restarts", ["before the answer", "after it"])
def test_a_call_that_a_reviewer_answered_never_ran_also_after_a_restart(shop, kind, restarts):
    rules = (CHECK_FIRST, {"at_most": {"call": "check", "times": 1}})
    review = HumanInTheLoopMiddleware({"check": {"allowed_decisions": ["approve", "respond", "reject"]}})
    agent = Middleware(guard_of(*rules), shop.functions, before=[review])
    agent.run([CHECK, pay(1)])
    if restarts == "before the answer":
        agent = agent.restarted(guard_of(*rules))
    agent.resume({"decisions": [{"type": kind, "message": "All green."}]})
    if restarts == "after it":
        agent = agent.restarted(guard_of(*rules))
    agent.run([DEPLOY])
    assert shop.did("deploy") == [] and agent.guard.session("chat").check("check")


@pytest.mark.parametrize("driver", [Node, AsyncNode, PlainTools])
@pytest.mark.parametrize("stored", [False, True])
def test_a_resumed_sibling_that_is_refused_tells_its_first_result(shop, tmp_path, driver, stored):
    rule, store = {"at_most": {"call": "pay", "times": 1}}, f"sqlite:///{tmp_path}/guard.db" if stored else None

    def check() -> str:
        """Ask a person to check, once the payment is over."""
        while not shop.ran or len(agent.guard.session("chat").running()) > 1:
            time.sleep(0.01)
        time.sleep(0.05)
        return interrupt({"is it": "fine?"})

    agent = driver(guard_of(rule, store=store), [shop.pay, check])
    agent.run([pay(1), CHECK])
    if stored:
        agent = agent.restarted(guard_of(rule, store=store))
    agent.resume("fine")
    assert shop.did("pay") == [1] and "paid" in agent.answer(0) and "did not run" not in agent.answer(0)


@pytest.mark.parametrize("driver", [Middleware, AsyncStream, Node])
@pytest.mark.parametrize(("amount", "paid"), [(90, [90]), (999, [])])
def test_an_edit_in_answer_to_the_guards_question_is_the_new_call(shop, driver, amount, paid):
    agent = driver(guard_of({"never": "pay", "mode": "ask"}, SMALL_PAYMENTS), shop.functions)
    agent.run([pay(100)])
    assert not agent.go(edit("pay", amount=amount)).asking
    assert shop.did("pay") == paid and agent.guard.pending() == []


def test_the_question_is_written_for_a_person_and_names_its_approval(shop):
    agent = Middleware(guard_of(ASK_TO_DEPLOY), shop.functions)
    agent.run([DEPLOY])
    question, (approval,) = agent.interrupts()[0].value, agent.guard.pending()
    assert (question["approval"], question["message"]) == (approval.id, approval.prompt)
    assert "Refused" not in question["message"]


@pytest.mark.parametrize("driver", [Middleware, AsyncStream])
def test_work_that_a_tool_returns_and_nobody_runs_unlocks_nothing(shop, driver):
    def check():
        """Run the checks."""
        return (shop.check() for _ in range(1))

    agent = driver(guard_of(CHECK_FIRST), [check, shop.deploy])
    agent.run([CHECK], [DEPLOY])
    agent.restarted(guard_of(CHECK_FIRST)).run([DEPLOY])
    assert shop.ran == []


@pytest.mark.parametrize(("stop", "runs"), [("STOP", True), ("tool_callstool_calls", True), ("a_new_reason", False)])
def test_calls_run_only_after_a_stop_that_is_known_to_be_whole(shop, stop, runs):
    node = GuardedToolNode(guard_of(TWO_PAYMENTS), [shop.pay])
    graph = StateGraph(MessagesState).add_node("tools", node).add_edge(START, "tools").compile()
    calls = [{"name": "pay", "args": {"amount": 1}, "id": "c"}]
    graph.invoke({"messages": [AIMessage("", tool_calls=calls, response_metadata={"finish_reason": stop})]})
    assert shop.did("pay") == [1] * runs
