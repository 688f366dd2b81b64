"""An MCP client that makes a script's calls, with the guard in the server, in the client or in the HTTP proxy."""

from contextlib import ExitStack

import pytest
from anyio.from_thread import start_blocking_portal
from mcp.server import MCPServer

from agentltl_guard import PolicyError
from tests.adapters.driving import Answer, Driver, Ending
from tests.adapters.mcp_support import guarded


class InServer(Driver):
    name, place = "mcp-server", "server"
    can = frozenset(["context", "edits", "tells_edits"])

    def set_up(self):
        server, self.results = MCPServer("shop", log_level="CRITICAL"), []
        for function in self.functions:
            server.add_tool(function)
        with ExitStack() as stack:
            self.portal = stack.enter_context(start_blocking_portal())
            connection = guarded(self.place, server, self.guard, conversation=self.conversation, context=self.context)
            self.client = stack.enter_context(self.portal.wrap_async_context_manager(connection))
            self.close = stack.pop_all().close

    def send(self, _):
        self.portal.call(self.client.list_tools)
        while not isinstance(turn := self.next_turn(), str):
            for use in turn:
                self.results.append(Answer(use.id, self.read(use)))
        return Ending()

    def read(self, use):
        return "\n".join(block.text for block in self.portal.call(self.client.call_tool, use.tool, use.args).content)

    def answers(self):
        return self.results


class InClient(InServer):
    name, place = "mcp-client", "client"


class InProxy(InServer):
    name, place = "mcp-proxy", "proxy"

    def set_up(self):
        if hasattr(self.functions[0], "__wrapped__"):
            pytest.skip("the tools behind a proxy belong to another process, and so to another guard")
        super().set_up()

    def send(self, message):
        ending = super().send(message)
        for answer in self.results:
            if "The policy does not fit" in answer.text:  # a proxy has no caller to raise to
                raise PolicyError(answer.text)
        return ending


DRIVERS = [InServer, InClient, InProxy]
