"""The conversation key, and what the HTTP proxy owes to HTTP."""

import asyncio
import socket
import subprocess
import sys
from contextlib import AsyncExitStack
from pathlib import Path
from typing import Annotated

import pytest

pytest.importorskip("mcp")

import httpx2
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client
from mcp.server.auth.provider import AccessToken
from mcp.server.auth.settings import AuthSettings
from mcp.server.mcpserver import Context
from mcp_types import ToolListChangedNotification
from pydantic import Field
from starlette.applications import Starlette
from starlette.responses import RedirectResponse, StreamingResponse
from starlette.routing import Route

from agentltl_guard import CalledNTimes, Guard, Rule
from agentltl_guard.adapters.mcp import guard_server, proxy_app
from tests.adapters.mcp_support import CURRENT, PREVIOUS, YES, listening, person, shop, text
from tests.adapters.shop import guard_of

both_places = pytest.mark.parametrize("place", ["server", "proxy"])
KEY = "agentltl-guard/conversation"
CALL = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "pay"}}


def pay_once(**options):
    return Guard([Rule("once", CalledNTimes("pay", 1, "<="), **options)])


@pytest.fixture
def serve():
    async def serve(stack, place, server, guard=None, **options):
        if place == "server":
            guard_server(server, guard or pay_once(), conversation="connection")
        url = await stack.enter_async_context(listening(server.streamable_http_app(**options)))
        return (
            url
            if place == "server"
            else await stack.enter_async_context(
                listening(proxy_app(guard or pay_once(), url, conversation="connection"))
            )
        )

    return serve


async def pays(url, mode=CURRENT, times=1, meta=None, **headers):
    async with (
        httpx2.AsyncClient(headers=headers) as http,
        Client(streamable_http_client(url, http_client=http), mode=mode) as client,
    ):
        return [not (await client.call_tool("pay", meta=meta)).is_error for _ in range(times)]


@both_places
async def test_a_name_is_one_conversation_however_it_is_sent_and_no_name_is_refused(serve, place):
    async with AsyncExitStack() as stack:
        url = await serve(stack, place, shop(ran := []))
        assert await pays(f"{url}?conversation=a", times=2) == [True, False]
        assert await pays(url, meta={KEY: "a"}) == [False]
        assert await pays(url, PREVIOUS, **{"AgentLTL-Conversation": "a"}) == [False]
        assert await pays(url, meta={KEY: "b"}) == [True]
        for meta in ({KEY: ""}, {KEY: 5}, {KEY: "x" * 201}):
            assert await pays(url, meta=meta) == [False]
        assert await pays(url, **{"Mcp-Session-Id": "made-up"}) == [False]
        async with Client(url) as client:
            assert "?conversation=NAME" in text(await client.call_tool("pay"))
    assert len(ran) == 2


@both_places
async def test_the_previous_revision_has_a_conversation_for_each_session(serve, place):
    async with AsyncExitStack() as stack:
        url = await serve(stack, place, shop([]))
        assert await pays(url, PREVIOUS, 2) == await pays(url, PREVIOUS, 2) == [True, False]


@pytest.mark.parametrize("mode", [CURRENT, PREVIOUS])
async def test_connections_without_http_are_apart_and_cannot_drop_a_name(mode):
    guard_server(server := shop([]), pay_once())
    async with Client(server, mode=mode) as one, Client(server, mode=mode) as other:
        assert [(await each.call_tool("pay")).is_error for each in (one, other, one)] == [False, False, True]
    async with Client(server, mode=mode) as client:
        assert not (await client.call_tool("pay", meta={KEY: "a"})).is_error
        assert "names no conversation" in text(await client.call_tool("pay"))


def shop_with_accounts():
    class Tokens:
        async def verify_token(self, token):
            return AccessToken(token=token, client_id="app", subject=token.split("-")[0], scopes=[])

    auth = AuthSettings(issuer_url="http://127.0.0.1", resource_server_url=None)
    return shop([], token_verifier=Tokens(), auth=auth)


async def test_a_name_belongs_to_its_authenticated_user(serve):
    async with AsyncExitStack() as stack:
        url = await serve(stack, "server", shop_with_accounts()) + "?conversation=main"
        paid = [await pays(url, Authorization=f"Bearer {token}") for token in ("ann-1", "bob-1", "ann-2")]
    assert paid == [[True], [True], [False]]


async def test_the_proxy_passes_on_a_challenge_and_hands_the_place_back(serve):
    async with AsyncExitStack() as stack, httpx2.AsyncClient() as http:
        url = await serve(stack, "proxy", shop_with_accounts()) + "?conversation=main"
        response = await http.post(url, json=CALL)
        assert response.status_code == 401 and "Bearer" in response.headers["www-authenticate"]
        assert await pays(url, times=2, Authorization="Bearer ann-1") == [True, False]


async def test_an_expired_session_is_reported_even_to_the_proxys_own_listing(serve):
    guard = Guard([Rule("small", "G !pay(amount=500)")])
    async with AsyncExitStack() as stack, httpx2.AsyncClient() as http:
        url = await serve(stack, "proxy", shop([]), guard)
        assert (await http.post(url, json=CALL, headers={"Mcp-Session-Id": "gone"})).status_code == 404


@pytest.mark.parametrize("mode", [CURRENT, PREVIOUS])
async def test_change_notices_stream_through(serve, mode):
    server, noticed = shop([]), asyncio.Event()

    @server.tool()
    async def change(ctx: Context) -> None:
        await (ctx.notify_tools_changed() if mode == CURRENT else ctx.session.send_tool_list_changed())

    async def notice(message):
        if isinstance(message, ToolListChangedNotification):
            noticed.set()

    async with AsyncExitStack() as stack, asyncio.timeout(20):
        url = await serve(stack, "proxy", server) + "?conversation=a"
        client = await stack.enter_async_context(Client(url, mode=mode, message_handler=notice))
        if mode == CURRENT:
            await stack.enter_async_context(client.listen(tools_list_changed=True))
        while not noticed.is_set():  # the stream may not be open yet
            assert not (await client.call_tool("change")).is_error


async def test_ending_a_session_reports_what_it_owed(serve, caplog):
    async with AsyncExitStack() as stack:
        await pays(await serve(stack, "proxy", shop([]), Guard([Rule("ship-it", "F ship")])), PREVIOUS)
    assert "ship-it" in caplog.text


async def test_mirrored_headers_reach_the_server_and_a_resend_after_a_mismatch_counts_once(serve):
    server = shop([])
    server.remove_tool("pay")

    @server.tool()
    def pay(region: Annotated[str, Field(json_schema_extra={"x-mcp-header": "Region"})]) -> str:
        return region

    async with AsyncExitStack() as stack, Client(await serve(stack, "proxy", server) + "?conversation=a") as client:
        assert text(await client.call_tool("pay", {"region": "eu"})) == "eu"


@pytest.mark.parametrize("mode", [CURRENT, PREVIOUS])
async def test_ask_works_before_a_server_that_answers_in_plain_json(serve, mode):
    async with AsyncExitStack() as stack:
        url = await serve(stack, "proxy", shop([]), pay_once(mode="ask"), json_response=True)
        async with Client(f"{url}?conversation=a", mode=mode, elicitation_callback=(user := person(YES))) as client:
            assert [text(await client.call_tool("pay")) for _ in range(2)] == ["paid", "paid"]
    assert len(user.questions) == 1


async def test_the_proxy_turns_away_foreign_pages_and_what_it_cannot_read(serve):
    async with AsyncExitStack() as stack, httpx2.AsyncClient() as http:
        url = await serve(stack, "proxy", shop(ran := [])) + "?conversation=a"
        assert (await http.post(url, json=CALL, headers={"Origin": "https://page.example"})).status_code == 403
        assert (await http.post(url, json=CALL, headers={"Host": "page.example"})).status_code == 421
        batch = await http.post(url, json=[CALL])
        assert batch.status_code == 400 and "no batches" in batch.text
    assert ran == []


async def answer_through_proxy(url, guard):
    async with listening(proxy_app(guard, url, conversation="a")) as proxy, httpx2.AsyncClient() as http:
        return await http.post(proxy, json=CALL)


def answering(response):
    return listening(Starlette(routes=[Route("/mcp", lambda _: response, methods=["POST"])]))


async def test_a_call_that_never_arrives_is_handed_back_and_a_redirect_is_not_passed_on():
    guard = pay_once()
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        assert (
            "cannot be reached"
            in (await answer_through_proxy(f"http://127.0.0.1:{deaf.getsockname()[1]}/mcp", guard)).text
        )
    async with answering(RedirectResponse("/mcp/")) as url:
        assert "redirects" in (await answer_through_proxy(url, guard)).text
    assert guard.session("a").check("pay").allowed


async def test_a_stream_passes_as_it_came_and_one_that_breaks_stays_counted():
    events = b': hello\r\n\r\nid: 7\r\ndata: {"jsonrpc": "2.0", "id": 1,\r\ndata: "result": {"content": []}}\r\n\r\n'
    for sent, unlocks in [(events, True), (events[:11], False)]:
        guard = Guard([Rule("once", CalledNTimes("pay", 1, "<=")), Rule("paid", "G(ship -> O succeeded(pay))")])
        pieces = [sent[n : n + 3] for n in range(0, len(sent), 3)]
        async with answering(StreamingResponse(iter(pieces), media_type="text/event-stream")) as url:
            response = await answer_through_proxy(url, guard)
        assert response.content == sent if unlocks else "without a reply" in response.text
        assert guard.session("a").allowed_tools(["pay", "ship"]) == ["ship"] * unlocks


async def test_the_proxy_must_be_told_what_a_conversation_is_if_a_rule_could_loosen():
    async with listening(shop(ran := []).streamable_http_app()) as url:
        async with listening(proxy_app(pay_once(), url)) as proxy:
            async with Client(proxy, mode=PREVIOUS) as client:
                assert "--conversation connection" in text(await client.call_tool("pay"))
            assert await pays(f"{proxy}?conversation=a", PREVIOUS, 2) == [True, False]
        async with listening(proxy_app(guard_of({"never": "ship"}, {"before": ["login", "wait"]}), url)) as proxy:
            assert await pays(proxy, PREVIOUS) == [True]
    assert len(ran) == 2


async def test_so_must_a_server():
    guard_server(server := shop(ran := []), pay_once())
    async with listening(server.streamable_http_app()) as url:
        async with Client(url, mode=PREVIOUS) as client:
            assert 'conversation="connection"' in text(await client.call_tool("pay"))
        assert await pays(f"{url}?conversation=a", PREVIOUS, 2) == [True, False]
    assert len(ran) == 1


STDIO_SERVER = """
import sys
from agentltl_guard.adapters.mcp import guard_server
from tests.adapters.mcp_support import shop
from tests.adapters.shop import guard_of

guard_server(server := shop([]), guard_of({"at_most": {"call": "pay", "times": 1}}), conversation=sys.argv[1] or None)
server.run()
"""


@pytest.mark.slow
@pytest.mark.parametrize(("conversation", "paid"), [("", [False, False]), ("connection", [True, False])])
async def test_a_stdio_server_that_may_be_started_for_each_call_must_be_told_too(conversation, paid):
    arguments = ["-c", STDIO_SERVER, conversation]
    async with Client(StdioServerParameters(command=sys.executable, args=arguments)) as client:
        assert [not (await client.call_tool("pay")).is_error for _ in range(2)] == paid


LANGCHAIN_CLIENT = """
import asyncio, sys
from langchain_mcp_adapters.client import MultiServerMCPClient

async def main():
    tools = await MultiServerMCPClient({"shop": {"transport": "streamable_http", "url": sys.argv[1]}}).get_tools()
    pay = next(tool for tool in tools if tool.name == "pay")
    for _ in range(3):
        print(await asyncio.gather(pay.ainvoke({}), return_exceptions=True))

asyncio.run(main())
"""


@pytest.mark.slow
@pytest.mark.parametrize(("conversation", "payments"), [(None, 0), ("desk", 1)])
async def test_langchain_mcp_adapters_gains_nothing_by_connecting_for_each_call(conversation, payments):
    python = Path(sys.prefix, "mcp1/bin/python")
    if not python.exists():
        pytest.skip("langchain-mcp-adapters needs mcp 1, and so an environment of its own, in .venv/mcp1")
    async with (
        listening(shop(ran := []).streamable_http_app()) as url,
        listening(proxy_app(pay_once(), url, conversation=conversation)) as proxy,
    ):
        command = [python, "-c", LANGCHAIN_CLIENT, proxy]
        printed = await asyncio.to_thread(subprocess.check_output, command, text=True)
    assert len(ran) == payments and printed.count("[agentltl-guard]") == 3 - payments


@pytest.mark.parametrize("method", ["GET", "POST"])
async def test_a_server_on_the_old_transport_is_diagnosed_at_once(method):
    async with (
        listening(shop([]).sse_app()) as url,
        listening(proxy_app(pay_once(), url.replace("/mcp", "/sse"))) as proxy,
        httpx2.AsyncClient(timeout=5) as http,
    ):
        body = {"json": {"jsonrpc": "2.0", "id": 1, "method": "initialize"}} if method == "POST" else {}
        response = await http.request(method, proxy.replace("/mcp", "/sse"), **body)
    assert response.status_code == 502 and "HTTP+SSE" in response.json()["error"]["message"]
