"""Run the real Claude Code or Codex against a scripted model, with an empty environment and only loopback."""

import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

CODEX_CONFIG = """model = "gpt-5.5"
model_provider = "scripted"
[model_providers.scripted]
name = "scripted"
base_url = "{url}/v1"
wire_api = "responses"
[projects."{project}"]
trust_level = "trusted"
"""


def anthropic_events(turn, number):
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {"id": f"msg_{number}", "type": "message", "role": "assistant", "model": "scripted", "content": []}
    yield {"type": "message_start", "message": {**message, "usage": usage}}
    for index, (tool, arguments) in enumerate(turn or [(None, None)]):
        block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": "Done."}
        if tool:
            block = {"type": "tool_use", "id": f"toolu_{number}_{index}", "name": tool, "input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(arguments)}
        yield {"type": "content_block_start", "index": index, "content_block": block}
        yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    yield {"type": "message_delta", "delta": {"stop_reason": "tool_use" if turn else "end_turn"}, "usage": usage}
    yield {"type": "message_stop"}


def openai_events(turn, number):
    yield {"type": "response.created", "response": {"id": f"resp_{number}"}}
    for index, (tool, arguments) in enumerate(turn or [(None, None)]):
        item = {"call_id": f"call_{number}_{index}", "name": tool}
        if not tool:
            item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Done."}]}
        elif isinstance(arguments, str):
            item |= {"type": "custom_tool_call", "input": arguments}
        else:
            item |= {"type": "function_call", "arguments": json.dumps(arguments)}
        yield {"type": "response.output_item.done", "item": item}
    yield {"type": "response.completed", "response": {"id": f"resp_{number}"}}


def serve(turns, requests):
    """Each request that offers tools gets the next turn's calls, and then plain text."""

    class Model(BaseHTTPRequestHandler):
        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["content-length"])))
            is_step = request.get("tools") and "count_tokens" not in self.path
            requests.extend([request] if is_step else [])
            turn = turns.pop(0) if turns and is_step else []
            events = (openai_events if "responses" in self.path else anthropic_events)(turn, len(requests))
            self.send_response(200)
            self.send_header("content-type", "text/event-stream")
            self.end_headers()
            self.wfile.write("".join(f"event: {e['type']}\ndata: {json.dumps(e)}\n\n" for e in events).encode())

        def log_message(self, *_):
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Model)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return f"http://127.0.0.1:{server.server_port}"


def inside_the_namespace(host, program, project, home, turns):
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    requests = []
    url = serve(turns, requests)
    environment = {"HOME": home, "PATH": f"{project}/bin:/usr/bin:/bin", "SHELL": "/bin/bash"}
    if host == "codex":
        Path(home, ".codex").mkdir(exist_ok=True)
        Path(home, ".codex", "config.toml").write_text(CODEX_CONFIG.format(url=url, project=project))
        # Nobody is there to review the hooks, which are this test's own.
        options = ["exec", "--skip-git-repo-check", "--dangerously-bypass-hook-trust", "-s", "workspace-write", "Go."]
    else:
        environment |= {"ANTHROPIC_BASE_URL": url, "ANTHROPIC_API_KEY": "scripted"}
        environment |= {"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"}
        options = ["-p", "Go.", "--permission-mode", "default", "--allowedTools", "Bash,Read,Write,Edit,Grep,Agent"]
    subprocess.run(
        [program, *options], cwd=project, env=environment, stdin=subprocess.DEVNULL, stdout=sys.stderr, timeout=200
    )
    return requests


def run_agent(host, program, project, home, turns):
    """The requests that the model got."""
    job = json.dumps([host, str(program), str(project), str(home), turns])
    command = ["unshare", "--map-root-user", "--net", sys.executable, os.path.abspath(__file__)]
    return json.loads(subprocess.run(command, input=job, stdout=subprocess.PIPE, text=True, check=True).stdout)


if __name__ == "__main__":
    json.dump(inside_the_namespace(*json.load(sys.stdin)), sys.stdout)
