"""The real SDK and its Claude Code, with an empty environment and a scripted model on loopback."""

import inspect
import json
import os
import tempfile
import threading
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from unittest import mock

import pytest
from anyio.from_thread import start_blocking_portal
from claude_agent_sdk import ClaudeAgentOptions, ClaudeSDKClient, create_sdk_mcp_server, tool

from agentltl_guard.adapters.claude_agent_sdk import guard_options
from agentltl_guard.adapters.functions import Function
from tests.adapters.driving import Answer, Driver, Ending
from tests.hooks.real_agents import anthropic_events


def as_tool(function):
    described = Function(function.__name__, function)

    async def handler(arguments):
        result = function(**arguments)
        return {"content": [{"type": "text", "text": result if isinstance(result, str) else json.dumps(result)}]}

    return tool(described.name, described.description, described.schema)(handler)


def serve(respond):
    """`respond` gets each request that offers tools, and returns the events of the reply."""

    class Model(BaseHTTPRequestHandler):
        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["content-length"])))
            is_step = request.get("tools") and "count_tokens" not in self.path
            events = respond(request) if is_step else anthropic_events([], 0)
            self.send_response(200)
            self.send_header("content-type", "text/event-stream")
            self.end_headers()
            self.wfile.write("".join(f"event: {e['type']}\ndata: {json.dumps(e)}\n\n" for e in events).encode())

        def log_message(self, *_):
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Model)
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    return server


class ClaudeAgent(Driver):
    name = "claude-agent-sdk"
    can = frozenset(["finish", "users", "assistant", "context"])

    def set_up(self):
        if inspect.unwrap(self.functions[0]) is not self.functions[0]:
            pytest.skip("the SDK runs a tool in a task of its own, where `@guard.tool` finds no session")
        self.results, self.messages, options = {}, [], dict(self.options)
        with ExitStack() as stack:
            home = options.pop("home", None) or stack.enter_context(
                tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
            )
            model = stack.enter_context(serve(self.respond))
            stack.callback(model.shutdown)
            environment = {
                "ANTHROPIC_BASE_URL": f"http://127.0.0.1:{model.server_port}",
                "ANTHROPIC_API_KEY": "scripted",
            }
            environment |= {"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1", "HOME": str(home), "PATH": "/usr/bin:/bin"}
            shop = create_sdk_mcp_server("shop", tools=[as_tool(each) for each in self.functions])
            given = {
                "tools": [],
                "allowed_tools": ["mcp__shop"],
                "permission_mode": "default",
                **options.pop("agent", {}),
            }
            agent = ClaudeAgentOptions(mcp_servers={"shop": shop}, cwd=home, **given)
            self.portal = stack.enter_context(start_blocking_portal())
            options |= {"conversation": self.conversation, "context": self.context}
            client = ClaudeSDKClient(self.portal.call(lambda: guard_options(agent, self.guard, **options)))
            with mock.patch.dict(os.environ, environment, clear=True):
                self.client = stack.enter_context(self.portal.wrap_async_context_manager(client))
            self.close = stack.pop_all().close

    def respond(self, request):
        blocks = [block for message in request["messages"] for block in message["content"] if isinstance(block, dict)]
        self.results |= {block["tool_use_id"]: block["content"] for block in blocks if block["type"] == "tool_result"}
        turn = self.next_turn()
        if isinstance(turn, str):
            *events, ending, stop = anthropic_events([(None, turn)], self.model_calls)
            return [*events, {**ending, "delta": {"stop_reason": "end_turn"}}, stop]
        names = [use.tool if use.tool[0].isupper() else f"mcp__shop__{use.tool}" for use in turn]
        events = list(
            anthropic_events([(name, use.args) for name, use in zip(names, turn, strict=True)], self.model_calls)
        )
        for event in events:
            if "content_block" in event:
                event["content_block"]["id"] = turn[event["index"]].id
        return events

    def send(self, text):
        async def converse():
            await self.client.query(text)
            return [message async for message in self.client.receive_response()]

        self.messages = self.portal.call(converse)
        owed = self.guard.session(self.conversation or self.messages[-1].session_id).end_turn()
        return Ending(None if owed.allowed else {"rules": [v.rule for v in owed.violations], "message": owed.message})

    def answers(self):
        return [Answer(id, json.dumps(content)) for id, content in self.results.items()]


DRIVERS = [ClaudeAgent]
