"""The ways around fastmcp's middleware."""

from typing import Annotated

import pytest
from fastmcp import Client, Context, FastMCP, FastMCPApp
from fastmcp.server.middleware.error_handling import RetryMiddleware
from fastmcp.server.providers.addressing import hashed_backend_name
from fastmcp.server.transforms.search import RegexSearchTransform
from pydantic import AfterValidator, Field

from agentltl_guard import InputError
from agentltl_guard.adapters.fastmcp import GuardMiddleware
from agentltl_guard.adapters.mcp import guard_server
from tests.adapters.shop import ASK_TO_DEPLOY, CHECK_FIRST, TWO_PAYMENTS, guard_of

NOT_PROD = {"never": {"tool": "*deploy", "with": {"env": "prod"}}}


def guarded(functions, *rules, **options):
    return FastMCP("shop", tools=functions, middleware=[GuardMiddleware(guard_of(*rules), **options)])


async def call(client, tool, **arguments):
    return (await client.call_tool_mcp(tool, arguments)).content[0].text


def test_guard_server_says_what_to_use():
    with pytest.raises(InputError, match=r"adapters\.fastmcp"):
        guard_server(FastMCP("shop"), guard_of(CHECK_FIRST))


async def test_a_tools_own_validators_and_defaults_are_judged():
    ran = []

    def deploy(ctx: Context, env: Annotated[str, AfterValidator(str.lower)] = Field("prod")) -> str:
        ran.append(env)
        return "deployed"

    async with Client(guarded([deploy], NOT_PROD)) as client:
        for arguments in ({}, {"env": "PROD"}, {"env": "DEV"}):
            await call(client, "deploy", **arguments)
    assert ran == ["dev"]


async def test_each_version_of_a_tool_has_its_own_defaults(shop):
    server = guarded([], NOT_PROD)
    server.tool(shop.deploy, version="1")
    server.tool(lambda env="dev": shop.deploy(env), name="deploy", version="2")
    async with Client(server) as client:
        await client.call_tool("deploy", version="1", raise_on_error=False)
        await client.call_tool("deploy")
    assert shop.did("deploy") == ["dev"]


@pytest.mark.parametrize("place", ["parent", "child"])
async def test_a_mounted_server_is_guarded(shop, place):
    parent, child = FastMCP("parent"), FastMCP("child", tools=shop.functions)
    parent.mount(child, namespace="shop")
    (parent if place == "parent" else child).add_middleware(GuardMiddleware(guard_of(NOT_PROD)))
    async with Client(parent) as client:
        await call(client, "shop_deploy")
        await call(client, "shop_deploy", env="dev")
    assert shop.did("deploy") == ["dev"]


async def test_a_call_through_the_search_proxy_is_judged(shop):
    server = guarded(shop.functions, TWO_PAYMENTS, conversation="connection")
    server.add_transform(RegexSearchTransform())
    async with Client(server) as client:
        await call(client, "pay", amount=1)
        for amount in (2, 3):
            await call(client, "call_tool", name="pay", arguments={"amount": amount})
    assert shop.did("pay") == [1, 2]


async def test_a_direct_call_is_judged_in_the_enclosing_session(shop):
    guard = guard_of(TWO_PAYMENTS)
    server = FastMCP("shop", tools=shop.functions, middleware=[GuardMiddleware(guard)])
    assert (await server.call_tool("pay", {"amount": 0})).is_error
    with guard.session():
        for amount in (1, 2, 3):
            await server.call_tool("pay", {"amount": amount})
    assert shop.did("pay") == [1, 2]


async def test_middleware_after_the_guard_is_an_error(shop):
    server = guarded(shop.functions, TWO_PAYMENTS)
    server.add_middleware(RetryMiddleware())
    async with Client(server) as client:
        assert "Add GuardMiddleware last" in await call(client, "pay", amount=1)
    assert shop.ran == []


async def test_a_limit_needs_to_be_told_what_a_conversation_is(shop):
    async with Client(guarded(shop.functions, TWO_PAYMENTS)) as client:
        assert 'conversation="connection"' in await call(client, "pay", amount=1)
    assert shop.ran == []


async def test_clients_name_their_conversations(shop):
    async with Client(guarded(shop.functions, CHECK_FIRST)) as client:
        for name, tool in [("ann", "check"), ("bob", "deploy"), ("ann", "deploy")]:
            await client.call_tool(tool, meta={"agentltl-guard/conversation": name}, raise_on_error=False)
    assert shop.ran == [("check", True), ("deploy", "prod")]


async def test_options_get_fastmcps_context(shop):
    guard = guard_of(CHECK_FIRST)
    middleware = GuardMiddleware(guard, conversation=lambda ctx: ctx.fastmcp.name)
    await FastMCP("shop", tools=shop.functions, middleware=[middleware]).call_tool("check")
    assert guard.session("shop").check("deploy", {}).allowed


@pytest.mark.parametrize("mode", ["auto", "legacy"])
@pytest.mark.parametrize("approved", [True, False])
async def test_ask_is_an_elicitation(shop, mode, approved):
    asked = []

    async def answer(message, *_):
        asked.append(message)
        return {"approve": approved}

    async with Client(guarded(shop.functions, ASK_TO_DEPLOY), elicitation_handler=answer, mode=mode) as client:
        await client.call_tool("deploy", raise_on_error=False)
    assert len(asked) == 1 and shop.did("deploy") == ["prod"] * approved


async def test_an_apps_tool_is_judged_under_its_own_name_when_it_is_called_by_its_hash(shop):
    app, server = FastMCPApp("till"), guarded([], {"never": {"tool": "pay", "with": {"amount": 1}}})
    app.tool()(shop.pay)
    server.add_provider(app)
    async with Client(server) as client:
        for amount in (1, 2):
            await call(client, hashed_backend_name("till", "pay"), amount=amount)
    assert shop.did("pay") == [2]
