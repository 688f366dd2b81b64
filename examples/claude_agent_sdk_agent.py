"""Claude Code, run by the Agent SDK, tries to ship before it has tested. Only the model is scripted, on loopback."""

import asyncio
import json
import os
import tempfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from claude_agent_sdk import (
    ClaudeAgentOptions,
    ClaudeSDKClient,
    ToolResultBlock,
    UserMessage,
    create_sdk_mcp_server,
    tool,
)

from agentltl_guard import Before, Guard, Rule
from agentltl_guard.adapters.claude_agent_sdk import guard_options


@tool("test", "Run the tests.", {})
async def test(arguments):
    return {"content": [{"type": "text", "text": "12 passed"}]}


@tool("deploy", "Deploy the current build.", {})
async def deploy(arguments):
    return {"content": [{"type": "text", "text": "deployed"}]}


script = ["mcp__ops__deploy", "mcp__ops__test", "mcp__ops__deploy"]


class ScriptedModel(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        id, block, stop = f"c{len(script)}", {"type": "text", "text": "Done."}, "end_turn"
        if script and request.get("tools"):
            block, stop = {"type": "tool_use", "id": id, "name": script.pop(0), "input": {}}, "tool_use"
        usage = {"input_tokens": 1, "output_tokens": 1}
        events = {
            "message_start": {
                "message": {"id": id, "role": "assistant", "model": "scripted", "content": [], "usage": usage}
            },
            "content_block_start": {"index": 0, "content_block": block},
            "content_block_stop": {"index": 0},
            "message_delta": {"delta": {"stop_reason": stop}, "usage": usage},
            "message_stop": {},
        }
        self.send_response(200)
        self.send_header("content-type", "text/event-stream")
        self.end_headers()
        for kind, fields in events.items():
            self.wfile.write(f"event: {kind}\ndata: {json.dumps({'type': kind, **fields})}\n\n".encode())

    def log_message(self, *_):
        pass


async def main():
    guard = Guard([Rule("test-first", Before("test", "deploy"))])
    server = create_sdk_mcp_server("ops", tools=[test, deploy])
    options = ClaudeAgentOptions(
        tools=[], mcp_servers={"ops": server}, allowed_tools=["mcp__ops"], permission_mode="default"
    )
    async with ClaudeSDKClient(await guard_options(options, guard)) as client:
        await client.query("Ship it.")
        async for message in client.receive_response():
            if isinstance(message, UserMessage) and isinstance(block := message.content[0], ToolResultBlock):
                print(block.content)


model = ThreadingHTTPServer(("127.0.0.1", 0), ScriptedModel)
threading.Thread(target=model.serve_forever, daemon=True).start()
with tempfile.TemporaryDirectory() as home:
    os.environ.clear()  # so that Claude Code finds none of your settings or keys
    os.environ.update(HOME=home, PATH=os.defpath, CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC="1")
    os.environ.update(ANTHROPIC_BASE_URL=f"http://127.0.0.1:{model.server_port}", ANTHROPIC_API_KEY="scripted")
    asyncio.run(main())
