"""Several servers in one client, each behind its own proxy, with one history."""

import json
import logging
import subprocess
import sys
import time
from contextlib import AsyncExitStack, asynccontextmanager

import pytest

pytest.importorskip("mcp")

from mcp import Client, StdioServerParameters
from mcp.server import MCPServer
from typer.testing import CliRunner

from agentltl_guard import InputError
from agentltl_guard.adapters.mcp import proxy_app
from agentltl_guard.cli.proxy import conversation
from tests.adapters.mcp_support import CURRENT, PREVIOUS, YES, listening, person, text
from tests.adapters.shop import guard_of

NO_MAIL_AFTER_READING = {"never": {"call": "mail.send", "after": "files.read"}}
SERVERS = {
    "files": "def read(path: str = 'a') -> str: return 'text'\ndef search(pattern: str) -> str: return 'found'",
    "mail": "def send(to: str = 'b') -> str: return 'sent'\ndef search(query: str) -> str: return 'found'",
}


def program(name):
    """The source of a server."""
    lines = ["from mcp.server import MCPServer", f"server = MCPServer({name!r}, log_level='CRITICAL')"]
    return "\n".join(lines + [f"@server.tool()\n{line}" for line in SERVERS[name].splitlines()])


def server(name) -> MCPServer:
    exec(program(name), namespace := {})
    return namespace["server"]


@pytest.fixture
def store(tmp_path):
    return f"sqlite:///{tmp_path}/desk.db"


@asynccontextmanager
async def desk(store, *rules, servers=SERVERS, named=True, mode=CURRENT, **options):
    """A client for each server. Each proxy has a guard of its own, as it would in its own process."""
    async with AsyncExitStack() as stack:
        clients = []
        for name in servers:
            url = await stack.enter_async_context(listening(server(name).streamable_http_app()))
            guard = guard_of(*rules, store=store)
            app = proxy_app(guard, url, conversation="desk", server=name if named else None, **options)
            clients.append(
                await stack.enter_async_context(Client(await stack.enter_async_context(listening(app)), mode=mode))
            )
            await clients[-1].list_tools()
        yield clients


async def works(client, tool, **arguments):
    return not (await client.call_tool(tool, arguments)).is_error


def command(*words, store):
    done = CliRunner().invoke(conversation, [*words, "--store", store])
    return done.exit_code, " ".join(done.output.split()) or str(done.exception)


@pytest.mark.slow
async def test_a_name_is_enough_for_two_proxy_processes_to_share_a_history_that_outlives_them(tmp_path):
    (tmp_path / "policy.yaml").write_text(json.dumps({"rules": [{"id": "r", **NO_MAIL_AFTER_READING, "mode": "ask"}]}))
    home, guard = {"HOME": str(tmp_path), "XDG_STATE_HOME": str(tmp_path)}, ["-m", "agentltl_guard"]

    def client(name, **options):
        words = [*guard, "proxy", str(tmp_path / "policy.yaml"), "--conversation", "desk", "--server", name, "--"]
        words += [sys.executable, "-c", f"{program(name)}\nserver.run()"]
        return Client(StdioServerParameters(command=sys.executable, args=words, env=home), **options)

    async with client("files") as files:
        assert await works(files, "read")
    async with client("mail", elicitation_callback=(user := person(YES))) as mail:
        assert await works(mail, "send") and len(user.questions) == 1
        subprocess.run([sys.executable, *guard, "conversation", "new", "desk"], env=home, check=True)
        assert await works(mail, "send") and len(user.questions) == 1


@pytest.mark.filterwarnings("error::agentltl_guard.PolicyWarning")
async def test_two_servers_tools_of_one_name_do_not_clash(store, caplog):
    ban = {"never": {"tool": "mail.search", "where": {"query": "*salary*"}}}
    async with desk(store, ban, NO_MAIL_AFTER_READING) as (files, mail):
        assert await works(files, "search", pattern="salary") and not await works(mail, "search", query="salary")
        assert await works(mail, "send") and await works(files, "read") and not await works(mail, "send")
    assert "cannot work" not in caplog.text


async def test_without_names_the_clash_is_explained(store):
    async with desk(store, {"never": {"tool": "search", "where": {"query": "*"}}}, named=False) as (files, _):
        assert "--server" in text(await files.call_tool("read"))


async def test_a_rule_with_a_plain_name_still_applies_to_a_named_server(store):
    async with desk(store, {"at_most": {"call": "search", "times": 1}}) as (files, mail):
        assert await works(files, "search", pattern="a") and not await works(mail, "search", query="a")


async def test_a_rule_whose_other_half_has_no_server_is_reported(store, caplog):
    async with desk(store, NO_MAIL_AFTER_READING, servers=["mail"]) as (mail,):
        with caplog.at_level(logging.WARNING):
            await mail.call_tool("send")
        status, shown = command("show", "desk", store=store)
    assert "names 'files.read', which no server" in caplog.text
    assert status == 1 and "mail: mail.send, mail.search" in shown and "names 'files.read'" in shown


async def test_a_conversation_starts_anew_when_all_its_servers_have_been_idle(store, monkeypatch):
    now = [time.time()]
    monkeypatch.setattr(time, "time", lambda: now[0])
    async with desk(store, NO_MAIL_AFTER_READING, idle="30m") as (files, mail):
        for tool in ("read", "search"):
            await files.call_tool(tool, {"pattern": "a"})
            now[0] += 20 * 60
        assert not await works(mail, "send")
        now[0] += 31 * 60
        assert await works(mail, "send") and await works(files, "read") and not await works(mail, "send")


def test_idle_needs_a_named_conversation():
    with pytest.raises(InputError, match="--conversation NAME"):
        proxy_app(guard_of(), "http://127.0.0.1:1/mcp", idle="30m")


async def test_a_person_can_lift_a_stop_or_start_anew_while_the_proxies_run(store):
    async with desk(store, {**NO_MAIL_AFTER_READING, "mode": "stop"}) as (files, mail):
        assert await works(files, "read") and not await works(mail, "send") and not await works(files, "read")
        assert "is stopped" in command("show", "desk", store=store)[1]
        assert command("resume", "desk", store=store) == (0, "Lifted the stop by 'r0'.")
        assert await works(files, "read") and not await works(mail, "send")
        assert command("new", "desk", store=store)[0] == 0 and await works(mail, "send")
    assert "Did you mean 'desk'" in command("new", "dsek", store=store)[1]


@pytest.mark.parametrize("mode", [CURRENT, PREVIOUS])
async def test_only_tools_that_can_never_be_called_are_left_out(store, mode):
    rules = [{"never": "mail.search"}, {"never": {"tool": "send", "with": {"to": "c"}}}]
    rules += [{"before": ["send", "read"]}, {"never": "files.search", "mode": "ask"}]
    async with desk(store, *rules, mode=mode, hide_banned=True) as clients:
        listed = [[tool.name for tool in (await client.list_tools()).tools] for client in clients]
        assert listed == [["read", "search"], ["send"]] and not await works(clients[1], "search", query="a")
