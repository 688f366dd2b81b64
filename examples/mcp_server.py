"""An MCP server that refunds only orders it has shown, and asks the user about large refunds."""

import asyncio

from mcp import Client
from mcp.server import MCPServer
from mcp.types import ElicitResult

from agentltl_guard import Before, Call, Guard, Never, Rule, Var
from agentltl_guard.adapters.mcp import guard_server

server = MCPServer("orders", log_level="ERROR")


@server.tool()
def get_order(order: str) -> str:
    return f"Order {order}: one desk, 400 dollars."


@server.tool()
def refund(order: str, amount: int) -> str:
    return f"Refunded {amount} dollars."


order = Var("order")
rules = [
    Rule("look-first", Before(Call("get_order", order=order), Call("refund", order=order))),
    Rule("large-refund", Never(Call("refund", amount={"gt": 100})), mode="ask", why="Large refunds need a person."),
]
guard_server(server, Guard(rules))


async def user(context, question):
    print(f"   The user is asked: {question.message!r}, and says yes.")
    return ElicitResult(action="accept", content={"approve": True})


async def main():
    async with Client(server, elicitation_callback=user) as client:
        for tool, arguments in [
            ("refund", {"order": "A1", "amount": 400}),
            ("get_order", {"order": "A1"}),
            ("refund", {"order": "A1", "amount": 400}),
        ]:
            print(f"-> {tool}({arguments})")
            print((await client.call_tool(tool, arguments)).content[0].text)


asyncio.run(main())  # to serve a real client instead: server.run()
