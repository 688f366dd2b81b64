"""What is built on LangChain: its shell and tool search, its MCP tools, Anthropic's middleware, and deepagents."""

import asyncio

import pytest
from langchain.agents.middleware import ShellToolMiddleware, ToolSearchMiddleware
from langchain.tools import tool

from agentltl_guard import Guard, Policy, PolicyWarning
from agentltl_guard.adapters.langchain import GuardMiddleware
from agentltl_guard.message_prefix import MESSAGE_PREFIX
from tests.adapters.drivers.langchain import AsyncStream, Middleware, Model
from tests.adapters.driving import Use
from tests.adapters.shop import CHECK, CHECK_FIRST, DEPLOY, TWO_PAYMENTS, guard_of, pay


def shell_guard(tool, root):
    rule = {"id": "keep", "never": {"tool": "rm", "where": {"*": "private/*"}}}
    settings = {"shell_tools": {tool: "command"}, "root": str(root)}
    return Guard(Policy.from_dict({"settings": settings, "rules": [rule]}))


@pytest.fixture
def workspace(tmp_path):
    for name in ("private/a", "public/a"):
        (tmp_path / name).parent.mkdir()
        (tmp_path / name).write_text("text")
    return tmp_path


@pytest.mark.parametrize("driver", [Middleware, AsyncStream])
def test_a_persistent_shell_is_judged_in_the_folder_that_it_is_in(workspace, driver):
    agent = driver(shell_guard("shell", workspace), [], before=[ShellToolMiddleware(workspace)])
    lines = ["cd private", "rm a", 'cd "$OLDPWD/public"', "rm a"]
    agent.run(*[[Use("shell", {"command": line})] for line in lines])
    assert (workspace / "private/a").exists() and not (workspace / "public/a").exists()
    assert MESSAGE_PREFIX in agent.answer(1)


def test_claudes_bash_tool_runs_here_and_is_judged(workspace):
    anthropic = pytest.importorskip("langchain_anthropic.middleware")
    agent = Middleware(shell_guard("bash", workspace), [], before=[anthropic.ClaudeBashToolMiddleware(str(workspace))])
    agent.run(*[[Use("bash", {"command": f"rm {folder}/a"})] for folder in ("private", "public")])
    assert (workspace / "private/a").exists() and not (workspace / "public/a").exists()


@pytest.mark.filterwarnings("error::agentltl_guard.PolicyWarning")
def test_tools_that_a_search_hides_are_guarded_and_are_not_called_unknown(shop):
    search = ToolSearchMiddleware(searchable_tools=["check", "deploy"])
    agent = Middleware(guard_of(CHECK_FIRST), shop.functions, before=[search])
    agent.run([Use("tool_search", {"query": "deploy"})], [DEPLOY], [CHECK], [DEPLOY])
    assert "deploy" not in agent.offered[0] and shop.ran == [("check", True), ("deploy", "prod")]


def test_a_tool_that_the_agent_really_lacks_is_still_reported(shop):
    with pytest.warns(PolicyWarning, match="no tool 'wipe'"):
        Middleware(guard_of({"never": "wipe"}), shop.functions).run([CHECK])


@pytest.mark.filterwarnings("ignore:.*is in beta")
@pytest.mark.slow
@pytest.mark.parametrize(("conversation", "payments"), [(None, 0), ("desk", 1)])
async def test_connecting_in_memory_for_each_call_gains_nothing(conversation, payments):
    fastmcp = pytest.importorskip("fastmcp")
    from langchain.mcp import MCPAdapter

    from agentltl_guard.adapters.mcp import guard_server
    from tests.adapters import mcp_support

    guard = guard_of({"at_most": {"call": "pay", "times": 1}})
    guard_server(server := mcp_support.shop(ran := []), guard, conversation=conversation)
    tools = {tool.name: tool for tool in await MCPAdapter(fastmcp.Client(server)).list_tools()}
    for _ in range(3):
        await tools["pay"].ainvoke({})
    assert len(ran) == payments


@pytest.mark.slow
async def test_the_structured_content_of_an_mcp_tool_is_its_result(shop):
    fastmcp = pytest.importorskip("fastmcp")
    from fastmcp.tools import ToolResult
    from langchain.mcp import MCPAdapter

    server = fastmcp.FastMCP("checks")

    @server.tool(annotations={"readOnlyHint": True})
    def check(ok: bool = True) -> ToolResult:
        """Run the checks."""
        return ToolResult("See the data.", {"status": "green" if ok else "red"})

    rule = {"before": [{"tool": "check", "result": {"status": "green"}}, "deploy"]}
    async with MCPAdapter(server) as adapter:
        tools = [*await adapter.list_tools(), shop.deploy]

        async def run(agent, *script):
            agent.script = list(script)
            await agent.graph.ainvoke({"messages": [("user", "Go.")]}, agent.config)

        agent = Middleware(guard_of(rule), tools)
        await run(agent, [Use("check", {"ok": False})], [Use("deploy", {"env": "early"})], [CHECK], [DEPLOY])
        await run(agent.restarted(guard_of(rule)), [Use("deploy", {"env": "resumed"})])
    assert shop.did("deploy") == ["prod", "resumed"] and agent.guard._shared.tools.read_only == {"check"}


class Deep(Middleware):
    def build(self):
        deepagents = pytest.importorskip("deepagents")
        middleware = [GuardMiddleware(self.guard)]
        return deepagents.create_deep_agent(
            Model(driver=self), self.functions, middleware=middleware, checkpointer=self.saver, **self.options
        )


class AsyncDeep(Deep):
    def invoke(self, input):
        return asyncio.run(self.graph.ainvoke(input, self.config))


TASK = Use("task", {"description": "yes", "subagent_type": "general-purpose"})


@pytest.mark.parametrize("decorated", [False, True])
@pytest.mark.parametrize("driver", [Deep, AsyncDeep])
def test_the_automatic_sub_agent_of_deepagents_is_guarded(shop, driver, decorated):
    guard = guard_of({"never": {"tool": "deploy", "with": {"env": "prod"}}}, TWO_PAYMENTS, CHECK_FIRST)
    agent = driver(guard, [guard.tool(each) if decorated else each for each in shop.functions])
    inside = [[CHECK], [DEPLOY], [pay(2)], [pay(3)], [Use("deploy", {"env": "dev"})], "Reported."]
    assert agent.run([pay(1)], [TASK], *inside).debt is None
    assert shop.did("deploy") == ["dev"] and shop.did("pay") == [1, 2] and agent.answer(1) == "Reported."


def test_a_sub_agents_own_tools_are_guarded_with_their_defaults_unknown(shop):
    helper = {"name": "helper", "description": "Helps.", "system_prompt": "Help.", "tools": [tool(shop.deploy)]}
    with pytest.warns(PolicyWarning):
        agent = Deep(guard_of({"never": {"tool": "deploy", "with": {"env": "prod"}}}), [], subagents=[helper])
        task = Use("task", {"description": "Go.", "subagent_type": "helper"})
        agent.run([task], [DEPLOY], [Use("deploy", {"env": "dev"})])
    assert shop.did("deploy") == ["dev"]


@pytest.mark.slow
def test_an_exit_code_that_deepagents_keeps_in_the_artifact_is_a_failure(shop, tmp_path):
    backend = pytest.importorskip("deepagents.backends").LocalShellBackend(root_dir=tmp_path)
    rule = {"before": ["execute", "deploy"]}
    agent = Deep(guard_of(rule), shop.functions, backend=backend)
    agent.run([Use("execute", {"command": "exit 3"})], [Use("deploy", {"env": "early"})])
    later = agent.restarted(guard_of(rule))
    later.run([Use("deploy", {"env": "resumed"})], [Use("execute", {"command": "true"})], [DEPLOY])
    assert shop.did("deploy") == ["prod"]
