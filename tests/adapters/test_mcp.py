"""What is particular to MCP, wherever the guard stands and on both revisions."""

import asyncio
import subprocess
import sys
from contextlib import asynccontextmanager
from typing import Annotated

import pytest

pytest.importorskip("mcp")

from mcp import Client, MCPError
from mcp.server import MCPServer, Server
from mcp_types import (
    CallToolRequest,
    CallToolRequestParams,
    CallToolResult,
    CreateTaskResult,
    ElicitResult,
    GetTaskPayloadRequest,
    GetTaskRequest,
    GetTaskResult,
    ListToolsResult,
    TaskMetadata,
    TextContent,
    Tool,
    ToolAnnotations,
)
from pydantic import AfterValidator, BaseModel, Field

from agentltl_guard import PolicyError
from agentltl_guard.adapters.mcp import GuardMiddleware, guard_server
from tests.adapters.mcp_support import CURRENT, PREVIOUS, YES, guarded, person, shop, text
from tests.adapters.shop import guard_of

everywhere = pytest.mark.parametrize("place", ["server", "client", "proxy"])
on_both = pytest.mark.parametrize("mode", [CURRENT, PREVIOUS])
LOGIN_FIRST = {"before": [{"tool": "login", "result": {"ok": True}}, "pay"]}
PAY_ONCE = {"at_most": {"call": "pay", "times": 1}}
ASK = {"never": "pay", "mode": "ask", "why": "Money leaves."}


@everywhere
@on_both
async def test_a_refusal_is_an_error_result_and_only_success_unlocks(place, mode):
    ran = []
    async with guarded(place, shop(ran), guard_of(LOGIN_FIRST), mode) as client:
        for attempt in [{"password": "crash"}, {"password": "wrong"}, {"password": []}]:
            await client.call_tool("login", attempt)
            refused = await client.call_tool("pay")
            assert refused.is_error and "r0" in text(refused)
        assert (await client.call_tool("nothing")).is_error
        await client.call_tool("login")
        assert text(await client.call_tool("pay")) == "paid"
    assert ran == ["login", "login", "login", "pay 500"]


@pytest.mark.parametrize("place", ["server", "client"])
@pytest.mark.parametrize("stored", [False, True])
async def test_overlapping_calls_are_judged_in_order_of_arrival(place, stored, tmp_path):
    ran, limit = [], {"at_most": {"call": {"tool": "pay", "with": {"amount": {"ge": 0}}}, "times": 2}}
    guard = guard_of(limit, store=f"sqlite:///{tmp_path}/db" if stored else None)
    async with guarded(place, shop(ran), guard) as client:
        await asyncio.gather(*(client.call_tool("pay", {"amount": n}) for n in range(8)))
    assert sorted(ran) == ["pay 0", "pay 1"]


@everywhere
@on_both
async def test_arguments_are_judged_as_the_tool_gets_them_though_nobody_listed_it(place, mode):
    ran, bans = [], [{"amount": {"gt": 100}}, {"to": 13}, {"urgent": True}]
    guard = guard_of(*({"never": {"tool": "pay", "with": ban}} for ban in bans))
    async with guarded(place, shop(ran), guard, mode) as client:
        forms = [{"amount": "500"}, {"amount": "5_00"}, {"to": "[13]"}, {"to": ["13.0"]}, {"urgent": "yes"}]
        for arguments in [{}, *({"amount": 1} | each for each in forms)]:
            assert "Refused" in text(await client.call_tool("pay", arguments)), arguments
        await client.call_tool("pay", {"amount": "5", "to": "[1]"})
    assert ran == ["pay 5"]


@everywhere
@on_both
async def test_ask_is_an_elicitation_and_a_yes_holds_for_one_call(place, mode):
    noes = [ElicitResult(action="decline"), ElicitResult(action="accept", content={"approve": False})]
    ran, user = [], person(YES, *noes, ElicitResult(action="cancel"))
    async with guarded(place, shop(ran), guard_of(ASK), mode, elicitation_callback=user) as client:
        results = [await client.call_tool("pay", {"amount": 7}) for _ in range(4)]
    assert [each.is_error for each in results] == [False, True, True, True] and ran == ["pay 7"]
    assert "declined" in text(results[1])
    assert "'amount': 7" in user.questions[0] and "Money leaves." in user.questions[0]


@everywhere
@on_both
async def test_ask_refuses_when_the_client_cannot_elicit(place, mode):
    ran = []
    async with guarded(place, shop(ran), guard_of(ASK), mode) as client:
        assert "A person must approve" in text(await client.call_tool("pay"))
    assert ran == []


@everywhere
async def test_an_approval_does_not_override_a_warning(place):
    ran, guard = [], guard_of(ASK, {"never": "pay", "mode": "warn"})
    async with guarded(place, shop(ran), guard, elicitation_callback=person(YES)) as client:
        assert "repeat exactly this" in text(await client.call_tool("pay"))
    assert ran == []


async def test_the_no_of_the_guards_own_approver_is_final():
    user, guard = person(YES), guard_of(ASK, approver=lambda _: False)
    async with guarded("server", shop([]), guard, elicitation_callback=user) as client:
        assert (await client.call_tool("pay")).is_error and not user.questions


@pytest.mark.parametrize("place", ["server", "proxy"])
async def test_an_answer_counts_only_with_its_question_for_that_call_and_once(place):
    ran = []
    async with guarded(place, shop(ran), guard_of(ASK), elicitation_callback=person()) as client:

        async def pay(amount, asked=None, with_state=True):
            answers = asked and dict.fromkeys(asked.input_requests, YES)
            state = asked.request_state if asked and with_state else None
            return await client.session.call_tool(
                "pay", {"amount": amount}, input_responses=answers, request_state=state, allow_input_required=True
            )

        asked = await pay(1)
        assert (await pay(1, asked, with_state=False)).input_requests
        assert text(await pay(1, asked)) == "paid"
        assert (await pay(1, asked)).input_requests
        if place == "proxy":  # in a server, the SDK's seal rejects this first
            assert (await pay(999, await pay(1))).input_requests
    assert ran == ["pay 1"]


@everywhere
async def test_a_tool_that_asks_for_input_counts_once_and_unlocks_only_when_done(place):
    ran, user = [], person(YES, YES, YES)
    rules = [{"at_most": {"call": "ship", "times": 1}}, {"before": ["ship", "pay"]}, {"never": "ship", "mode": "ask"}]
    guard = guard_of(*rules)

    async def answer(context, params):
        assert not guard.session("test").check("pay").allowed
        return await user(context, params)

    async with guarded(place, shop(ran), guard, elicitation_callback=answer) as client:
        assert text(await client.call_tool("ship")) == "shipped"
        assert (await client.call_tool("ship")).is_error
        await client.call_tool("pay")
    assert ran == ["ship packed ['where']", "pay 500"] and len(user.questions) == 2


@everywhere
@on_both
async def test_a_cancelled_call_stays_counted_and_unlocks_nothing(place, mode):
    guard = guard_of(
        {"at_most": {"call": {"tool": "wait", "succeeded": True}, "times": 1}}, {"before": ["wait", "pay"]}
    )
    started, session = asyncio.Event(), guard.session("test")

    async def progress(*_):
        started.set()

    async with guarded(place, shop([]), guard, mode) as client, asyncio.timeout(20):
        call = asyncio.create_task(client.call_tool("wait", progress_callback=progress))
        await started.wait()
        call.cancel()
        while session.running():
            await asyncio.sleep(0.01)
    assert not session.check("wait").allowed and not session.check("pay").allowed


@everywhere
@pytest.mark.parametrize("error", [MCPError(-32000, "down"), RuntimeError("down")], ids=["reply", "crash"])
async def test_an_error_reply_is_a_failure(place, error):
    async def call_tool(*_):
        raise error

    guard = guard_of({"at_most": {"call": {"tool": "pay", "succeeded": True}, "times": 1}})
    async with guarded(place, Server("broken", on_call_tool=call_tool), guard) as client:
        for _ in range(2):
            with pytest.raises(MCPError):
                await client.call_tool("pay")


def paged_server(ran):
    """Low-level: one tool on each page, and one more that is not listed."""
    tools = [
        Tool(name="login", input_schema={"type": "object"}),
        Tool(
            name="pay", input_schema={"type": "object", "properties": {"amount": {"type": "integer", "default": 500}}}
        ),
    ]

    async def list_tools(_, params):
        return ListToolsResult(tools=tools[1:]) if params.cursor else ListToolsResult(tools=tools[:1], next_cursor="2")

    async def call_tool(_, params):
        ran.append(params.name)
        return CallToolResult(content=[TextContent(text="done")])

    return Server("paged", on_list_tools=list_tools, on_call_tool=call_tool)


@everywhere
@on_both
@pytest.mark.filterwarnings("ignore:.*no tool 'hidden'")
async def test_later_pages_and_unlisted_tools_are_guarded_and_the_list_is_left_alone(place, mode):
    ran, guard = [], guard_of({"never": [{"tool": "pay", "with": {"amount": 500}}, "hidden"]}, {"never": "login"})
    async with guarded(place, paged_server(ran), guard, mode) as client:
        assert [tool.name for tool in (await client.list_tools()).tools] == ["login"]
        assert (await client.call_tool("pay")).is_error and (await client.call_tool("hidden")).is_error
        await client.call_tool("pay", {"amount": 1})
    assert ran == ["pay"]


async def test_ask_needs_no_seal_on_a_low_level_server():
    ran = []
    async with guarded("server", paged_server(ran), guard_of(ASK), elicitation_callback=person(YES)) as client:
        await client.call_tool("pay")
    assert ran == ["pay"]


async def test_a_misspelt_argument_fails_at_set_up_or_refuses_every_call():
    ran, typo = [], {"never": {"tool": "pay", "with": {"amont": 1}}}
    with pytest.raises(PolicyError, match="Did you mean 'amount'"):
        guard_server(shop(ran), guard_of(typo))
    async with guarded("proxy", shop(ran), guard_of(typo)) as client:
        for tool in ("pay", "login"):
            assert "Did you mean 'amount'" in text(await client.call_tool(tool))
    assert ran == []


async def test_a_server_judges_what_its_validators_make_of_the_arguments():
    class Mail(BaseModel):
        sender: Annotated[str, AfterValidator(str.lower)] = Field(alias="from")

    server = MCPServer("mail")
    guard = guard_of(
        {"never": {"tool": "send", "with": {"mail.from": "boss"}}}, {"at_most": {"call": "send", "times": 1}}
    )
    guard_server(server, guard)

    @server.tool()
    def send(mail: Mail) -> str:
        return "sent"

    async with Client(server) as client:
        assert "r0" in text(await client.call_tool("send", {"mail": {"from": "BOSS"}}))
        assert "not valid" in text(await client.call_tool("send", {"mail": 5}))
        assert text(await client.call_tool("send", {"mail": {"from": "me"}})) == "sent"


@pytest.mark.parametrize("place", ["server", "client"])
async def test_a_decorated_tool_counts_once_and_covers_direct_calls(place):
    server, guard = MCPServer("shop", log_level="CRITICAL"), guard_of({"at_most": {"call": "pay", "times": 2}})

    @server.tool()
    @guard.tool
    def pay() -> str:
        return "paid"

    async with guarded(place, server, guard) as client:
        assert [(await client.call_tool("pay")).is_error for _ in range(3)] == [False, False, True]
    with guard.session("test"), pytest.raises(Exception, match="Error executing tool pay"):
        await server.call_tool("pay", {})


async def test_a_client_inside_a_guarded_executor_counts_once():
    guard = guard_of(PAY_ONCE)
    async with Client(shop([]), middleware=[GuardMiddleware(guard)]) as client:
        with guard.session() as session:
            assert text(await guard.wrap(client.call_tool)("pay", {})) == "paid"
            assert not session.running() and (await client.call_tool("pay")).is_error


async def test_client_connections_share_history_only_inside_one_session_block():
    guard = guard_of(PAY_ONCE)
    options = {"middleware": [GuardMiddleware(guard)]}
    async with Client(shop([]), **options) as one, Client(shop([]), **options) as other:
        with guard.session():
            assert [(await each.call_tool("pay")).is_error for each in (one, other)] == [False, True]
        assert [(await each.call_tool("pay")).is_error for each in (one, other, one)] == [False, False, True]


def test_a_missing_sdk_says_what_to_install():
    code = "import sys; sys.modules['mcp_types'] = None; from agentltl_guard.adapters.mcp import guard_server"
    assert (
        'pip install ".[mcp]" "mcp>=2.4"'
        in subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr
    )


@on_both
async def test_in_memory_clients_are_apart_whatever_the_lifespan_yields(mode):
    @asynccontextmanager
    async def lifespan(server):
        yield None

    guard_server(server := shop([], lifespan=lifespan), guard_of(PAY_ONCE))
    async with Client(server, mode=mode) as one, Client(server, mode=mode) as other:
        assert [(await each.call_tool("pay")).is_error for each in (one, other, one)] == [False, False, True]


@everywhere
async def test_a_refused_call_that_asked_for_a_task_gets_one_that_has_failed(place):
    ran = []
    async with guarded(place, shop(ran), guard_of(LOGIN_FIRST), PREVIOUS) as client:
        call = CallToolRequest(params=CallToolRequestParams(name="pay", task=TaskMetadata(ttl=1000)))
        task = (await client.session.send_request(call, CreateTaskResult)).task
        about = {"params": {"taskId": task.task_id}}
        polled = await client.session.send_request(GetTaskRequest.model_validate(about), GetTaskResult)
        result = await client.session.send_request(GetTaskPayloadRequest.model_validate(about), CallToolResult)
    assert task.status == polled.status == "failed" and result.is_error and "r0" in text(result) and ran == []


@everywhere
async def test_confirm_is_an_elicitation_and_the_note_of_a_no_reaches_the_model(place):
    ran, no = [], ElicitResult(action="accept", content={"approve": False, "note": "Pay next week."})
    guard = guard_of({"never": "pay", "mode": "confirm"})
    async with guarded(place, shop(ran), guard, elicitation_callback=person(no, YES)) as client:
        assert "Pay next week." in text(await client.call_tool("pay"))
        await client.call_tool("pay")
    assert ran == ["pay 500"]


@everywhere
@pytest.mark.parametrize("is_read_only", [True, False])
async def test_advice_orders_a_step_only_if_the_server_says_that_it_is_read_only(place, is_read_only):
    server = shop([])

    @server.tool(annotations=ToolAnnotations(read_only_hint=is_read_only))
    def reconcile(account: str) -> str:
        return "done"

    async with guarded(place, server, guard_of({"before": ["reconcile", "pay"]})) as client:
        await client.list_tools()
        refusal = text(await client.call_tool("pay"))
    assert "account" in refusal and ("only if" not in refusal.lower()) == is_read_only


async def test_a_misspelt_field_of_a_result_is_an_error_where_the_tool_has_an_output_schema():
    class Order(BaseModel):
        status: str

    server = shop([])

    @server.tool()
    def get_order() -> Order:
        return Order(status="open")

    typo = {"before": [{"tool": "get_order", "that": "result.stauts == 'open'"}, "pay"]}
    async with guarded("proxy", server, guard_of(typo)) as client:
        await client.list_tools()
        assert "Did you mean 'status'" in text(await client.call_tool("get_order"))
    with pytest.raises(PolicyError, match="Did you mean 'status'"):
        guard_server(server, guard_of(typo))
