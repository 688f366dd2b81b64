from contextlib import ExitStack

from anyio.from_thread import start_blocking_portal
from fastmcp import Client, FastMCP

from agentltl_guard import PolicyError
from agentltl_guard.adapters.fastmcp import GuardMiddleware
from tests.adapters.driving import Answer, Driver, Ending


class InFastMCP(Driver):
    name = "fastmcp"
    can = frozenset(["context", "edits", "tells_edits"])

    def set_up(self):
        middleware = GuardMiddleware(self.guard, conversation=self.conversation, context=lambda _: self.context)
        server, self.results = FastMCP("shop", tools=self.functions, middleware=[middleware]), []
        with ExitStack() as stack:
            self.portal = stack.enter_context(start_blocking_portal())
            self.client = stack.enter_context(self.portal.wrap_async_context_manager(Client(server)))
            self.close = stack.pop_all().close

    def send(self, _):
        while not isinstance(turn := self.next_turn(), str):
            for use in turn:
                result = self.portal.call(self.client.call_tool_mcp, use.tool, use.args)
                text = "\n".join(block.text for block in result.content)
                if "The policy does not fit" in text:  # a server has no caller to raise to
                    raise PolicyError(text)
                self.results.append(Answer(use.id, text))
        return Ending()

    def answers(self):
        return self.results


DRIVERS = [InFastMCP]
