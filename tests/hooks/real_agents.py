"""Run a real coding agent against a scripted model, with an empty environment and only loopback."""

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
GEMINI_SETTINGS = {
    "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
    "privacy": {"usageStatisticsEnabled": False},
    "telemetry": {"enabled": False},
    "security": {"auth": {"selectedType": "gemini-api-key"}},
}
# How each agent is told to start a session, to go on with the one whose id is given, and to fork that.
STARTS = {
    "claude-code": {"new": [], "resume": ["--continue"], "fork": ["--continue", "--fork-session"]},
    "codex": {"new": [], "resume": ["resume", "{id}"], "fork": ["fork", "{id}"]},
    "gemini": {"new": [], "resume": ["--resume", "latest"]},
}


def anthropic_events(turn, number):
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {"id": f"msg_{number}", "type": "message", "role": "assistant", "model": "scripted", "content": []}
    yield {"type": "message_start", "message": {**message, "usage": usage}}
    for index, (tool, arguments) in enumerate(turn or [(None, None)]):
        block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": arguments or "Done."}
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
            item = {
                "type": "message",
                "role": "assistant",
                "content": [{"type": "output_text", "text": arguments or "Done."}],
            }
        elif isinstance(arguments, str):
            item |= {"type": "custom_tool_call", "input": arguments}
        else:
            item |= {"type": "function_call", "arguments": json.dumps(arguments)}
        yield {"type": "response.output_item.done", "item": item}
    yield {"type": "response.completed", "response": {"id": f"resp_{number}"}}


def gemini_events(turn, number):
    parts = [{"functionCall": {"name": tool, "args": arguments}} for tool, arguments in turn] or [{"text": "Done."}]
    usage = {"promptTokenCount": 1, "candidatesTokenCount": 1, "totalTokenCount": 2}
    yield {
        "candidates": [{"content": {"role": "model", "parts": parts}, "finishReason": "STOP"}],
        "usageMetadata": usage,
    }


def as_stream(path, turn, number):
    if "enerateContent" in path:
        return "".join(f"data: {json.dumps(event)}\n\n" for event in gemini_events(turn, number))
    events = (openai_events if "responses" in path else anthropic_events)(turn, number)
    return "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events)


def serve(turns, requests, first):
    """Each request that offers tools gets the next turn's calls, and then plain text."""

    class Model(BaseHTTPRequestHandler):
        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["content-length"])))
            is_step = request.get("tools") and "count_tokens" not in self.path
            requests.extend([request] if is_step else [])
            turn = turns.pop(0) if turns and is_step else []
            self.send_response(200)
            self.send_header("content-type", "text/event-stream")
            self.end_headers()
            self.wfile.write(as_stream(self.path, turn, first + len(requests)).encode())

        def log_message(self, *_):
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Model)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return f"http://127.0.0.1:{server.server_port}"


def prepare_claude_code(url, project, home):
    environment = {"ANTHROPIC_BASE_URL": url, "ANTHROPIC_API_KEY": "scripted"}
    environment["CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC"] = "1"
    return environment, ["--permission-mode", "default", "--allowedTools", "Bash,Read,Write,Edit,Grep,Agent"], ["-p"]


def prepare_codex(url, project, home):
    Path(home, ".codex").mkdir(exist_ok=True)
    Path(home, ".codex", "config.toml").write_text(CODEX_CONFIG.format(url=url, project=project))
    # Nobody is there to review the hooks, which are this test's own.
    return {}, ["exec", "--skip-git-repo-check", "--dangerously-bypass-hook-trust", "-s", "workspace-write"], []


def prepare_gemini(url, project, home):
    Path(home, ".gemini").mkdir(exist_ok=True)
    Path(home, ".gemini", "settings.json").write_text(json.dumps(GEMINI_SETTINGS))
    environment = {"GOOGLE_GEMINI_BASE_URL": url, "GEMINI_API_KEY": "scripted", "GEMINI_CLI_TRUST_WORKSPACE": "true"}
    return environment, ["--model", "gemini-2.5-flash", "--approval-mode", "yolo"], ["-p"]


def inside_the_namespace(host, program, project, home, turns, start, prompt, first):
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    requests = []
    prepare = {"claude-code": prepare_claude_code, "codex": prepare_codex, "gemini": prepare_gemini}[host]
    environment, options, before_prompt = prepare(serve(turns, requests, first), project, home)
    environment |= {"HOME": home, "PATH": f"{project}/bin:/usr/bin:/bin", "SHELL": "/bin/bash"}
    command = [program, *options, *start, *before_prompt, prompt]
    subprocess.run(command, cwd=project, env=environment, stdin=subprocess.DEVNULL, stdout=sys.stderr, timeout=200)
    return requests


def run_agent(host, program, project, home, turns, start="new", id="", prompt="Go.", first=0):
    """The requests that the model got. The ids of its calls are numbered from `first`."""
    words = [word.format(id=id) for word in STARTS[host][start]]
    job = json.dumps([host, str(program), str(project), str(home), turns, words, prompt, first])
    command = ["unshare", "--map-root-user", "--net", sys.executable, os.path.abspath(__file__)]
    return json.loads(subprocess.run(command, input=job, stdout=subprocess.PIPE, text=True, check=True).stdout)


if __name__ == "__main__":
    json.dump(inside_the_namespace(*json.load(sys.stdin)), sys.stdout)
