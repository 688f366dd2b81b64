"""A fastmcp server, and a client that tries to overwrite a file it has not read."""

import asyncio

from fastmcp import Client, FastMCP

from agentltl_guard import Before, Call, Guard, Rule, Var
from agentltl_guard.adapters.fastmcp import GuardMiddleware

server = FastMCP("files")


@server.tool
def read(path: str) -> str:
    """Read a file."""
    return "debug = true"


@server.tool
def write(path: str, text: str) -> str:
    """Write a file."""
    return f"wrote {path}"


f = Var("f")
guard = Guard([Rule("read-first", Before(Call("read", path=f), Call("write", path=f)))])
server.add_middleware(GuardMiddleware(guard, conversation="connection"))

edit = {"path": "app.toml", "text": "debug = false"}
script = [("write", edit), ("read", {"path": "app.toml"}), ("write", edit)]


async def main():
    async with Client(server) as client:
        for name, arguments in script:
            result = await client.call_tool(name, arguments, raise_on_error=False)
            print(f"{name}: {result.content[0].text}")


asyncio.run(main())
