"""What the guard adds to an MCP call: on either side, over middleware that does nothing, and as a stdio proxy."""

import asyncio
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import AsyncExitStack, ExitStack
from pathlib import Path
from statistics import median
from typing import Any

from mcp import Client, StdioServerParameters
from mcp.server import MCPServer

from agentltl_guard import Guard, Policy
from agentltl_guard.adapters.mcp import GuardMiddleware, guard_server
from benchmarks.table import Row

CALLS = 1_000
READ, WRITE = ({"tool": tool, "with": {"path": "$p"}} for tool in ("read", "write"))
POLICY = {
    "rules": [
        {"id": "read-first", "before": [READ, WRITE]},
        {"id": "few-writes", "at_most": {"call": "write", "times": 100_000}},
        {"id": "no-secrets", "never": {"tool": "read", "where": {"path": "*.env"}}},
    ]
}
VIOLATION = {"name": "write", "arguments": {"path": "unread.txt"}}
SERVE = [sys.executable, "-m", "benchmarks.mcp_overhead"]
ROOT = Path(__file__).parents[1]


async def idle(message: Any, call_next: Any) -> Any:
    return await call_next(message)


def files(guarded: bool) -> MCPServer:
    def touch(path: str) -> str:
        return "ok"

    server = MCPServer("files", log_level="ERROR")
    for name in ("read", "write"):
        server.add_tool(touch, name=name)
    if guarded:
        guard_server(server, Guard(Policy.from_dict(POLICY)), conversation="connection")
    else:
        server.middleware.append(idle)
    return server


def call(number: int) -> tuple[str, dict[str, str]]:
    return ("read", "write")[number % 2], {"path": f"{number // 2 % 50}.txt"}


async def middleware_rows(transport: str) -> list[Row]:
    def server(kind: str) -> MCPServer | StdioServerParameters:
        over_stdio = StdioServerParameters(command=SERVE[0], args=[*SERVE[1:], kind], cwd=ROOT)
        return over_stdio if transport == "stdio" else files(kind == "guarded")

    places = [("bare", idle), ("guarded", idle), ("bare", GuardMiddleware(Guard(Policy.from_dict(POLICY))))]
    clients = [Client(server(kind), middleware=[middleware]) for kind, middleware in places]
    times: list[list[float]] = [[] for _ in clients]
    async with AsyncExitStack() as stack:
        for client in clients:
            await stack.enter_async_context(client)
        for number in range(CALLS):
            for client, taken in zip(clients, times, strict=True):  # interleaved, so that noise hits all of them
                started = time.perf_counter()
                assert not (await client.call_tool(*call(number))).is_error
                taken.append(time.perf_counter() - started)
        assert [(await client.call_tool(**VIOLATION)).is_error for client in clients] == [False, True, True]
    bare, *guarded = (median(taken) * 1e6 for taken in times)
    sides = zip(("server", "client"), guarded, strict=True)
    return [
        Row(f"what the guard adds to an MCP call, in the {side}, {transport}", ours - bare, bare, "idle", "µs")
        for side, ours in sides
    ]


def proxy_row() -> Row:
    meta = {"io.modelcontextprotocol/protocolVersion": "2026-07-28", "io.modelcontextprotocol/clientCapabilities": {}}
    times: list[list[float]] = [[], []]
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        (policy := Path(folder, "policy.yaml")).write_text(json.dumps(POLICY))
        prefixes = [
            [],
            [sys.executable, "-m", "agentltl_guard", "proxy", str(policy), "--conversation", "connection", "--"],
        ]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 1, "text": True, "cwd": ROOT}
        servers = [stack.enter_context(subprocess.Popen([*prefix, *SERVE, "bare"], **pipes)) for prefix in prefixes]
        for number in range(CALLS):
            params = dict(zip(("name", "arguments"), call(number), strict=True), _meta=meta)
            line = json.dumps({"jsonrpc": "2.0", "id": number, "method": "tools/call", "params": params})
            for server, taken in zip(servers, times, strict=True):
                started = time.perf_counter()
                server.stdin.write(f"{line}\n")
                reply = server.stdout.readline()
                taken.append(time.perf_counter() - started)
                assert not json.loads(reply)["result"]["isError"]
        servers[1].stdin.write(json.dumps(json.loads(line) | {"params": {**VIOLATION, "_meta": meta}}) + "\n")
        assert json.loads(servers[1].stdout.readline())["result"]["isError"]
    direct, proxied = (median(taken) * 1e6 for taken in times)
    return Row("MCP stdio proxy, time added to a call", proxied - direct, 300, "budget", "µs", 1)


def rows() -> Iterator[Row]:
    for transport in ("stdio", "in memory"):
        yield from asyncio.run(middleware_rows(transport))
    yield proxy_row()


if __name__ == "__main__":  # as the server under test
    files(sys.argv[1] == "guarded").run()
