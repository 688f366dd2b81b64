"""`agentltl-guard proxy` as a process: before the reference servers, and on the bare wire."""

import json
import os
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

pytest.importorskip("mcp")

from mcp import Client, StdioServerParameters

from tests.adapters.mcp_support import CURRENT, PREVIOUS, YES, listening, person, shop, text

pytestmark = pytest.mark.slow  # each test starts two processes or more

HERE = Path(__file__).parent
ECHO = [sys.executable, str(HERE / "mcp_echo.py")]
BUILD_FIRST = {"before": ["build", "deploy"]}
DONE = {"result": {"content": []}}


@pytest.fixture
def proxy(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))

    def command(rules, server, *options):
        (tmp_path / "policy.yaml").write_text(
            json.dumps({"rules": [{"id": f"r{n}", **r} for n, r in enumerate(rules)]})
        )
        return [
            sys.executable,
            "-m",
            "agentltl_guard",
            "proxy",
            *map(str, [tmp_path / "policy.yaml", *options, "--", *server]),
        ]

    return command


def client_of(command, **options):
    return Client(StdioServerParameters(command=command[0], args=command[1:]), **options)


def installed(program, how):
    folders = [Path(sys.prefix, "bin"), Path(sys.prefix, "node/node_modules/.bin"), os.environ["PATH"]]
    return shutil.which(program, path=os.pathsep.join(map(str, folders))) or pytest.skip(f"{program} is absent: {how}")


async def test_the_filesystem_server(proxy, tmp_path):
    server = installed("mcp-server-filesystem", "npm install -g @modelcontextprotocol/server-filesystem")
    read, write = ({"tool": tool, "with": {"path": "$p"}} for tool in ("read_text_file", "write_file"))
    rules, user = [{"before": [read, write]}, {"never": "move_file", "mode": "ask"}], person(YES)
    (note := tmp_path / "note.txt").write_text("old")
    async with client_of([server, str(tmp_path)]) as direct:
        tools = await direct.list_tools()
    async with client_of(proxy(rules, [server, tmp_path]), elicitation_callback=user) as client:
        assert client.protocol_version == "2025-11-25"
        for path in (note, tmp_path / "absent.txt"):
            assert "r0" in text(await client.call_tool("write_file", {"path": str(path), "content": "early"}))
            await client.call_tool("read_text_file", {"path": str(path)})
            await client.call_tool("write_file", {"path": str(path), "content": "new"})
        await client.call_tool("move_file", {"source": str(note), "destination": str(tmp_path / "moved.txt")})
        assert await client.list_tools() == tools
    assert (tmp_path / "moved.txt").read_text() == "new" and len(user.questions) == 1
    assert not (tmp_path / "absent.txt").exists()


@pytest.mark.parametrize("mode", [CURRENT, PREVIOUS])
async def test_the_git_server(proxy, tmp_path, mode):
    server = installed("mcp-server-git", "pip install mcp-server-git")

    def git(*arguments):
        return subprocess.check_output(["git", "-C", tmp_path, *arguments], text=True)

    git("init", "-q")
    git("-c", "user.name=a", "-c", "user.email=a@example.com", "commit", "--allow-empty", "-m", "start")
    review = {"before": {"first": "git_diff_staged", "then": "git_commit", "since": "git_add"}}
    command, user = proxy([review, {"never": "git_commit", "mode": "ask"}], [server]), person(YES)
    async with client_of(command, mode=mode, elicitation_callback=user) as client:

        async def call(tool, **arguments):
            return await client.call_tool(tool, {"repo_path": str(tmp_path), **arguments})

        await call("git_diff_staged")
        await call("git_add", files=["policy.yaml"])
        assert "git_diff_staged" in text(await call("git_commit", message="unseen"))
        await call("git_diff_staged")
        await call("git_commit", message="seen")
    assert git("log", "--format=%s").split() == ["seen", "start"] and len(user.questions) == 1


async def test_a_url_is_served_on_loopback(proxy):
    async with listening(shop(ran := []).streamable_http_app()) as url:
        command = proxy([{"before": ["login", "pay"]}], [url], "--port", 0, "--conversation", "one")
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
            try:
                address = process.stderr.readline().split()[-1]
                async with Client(address) as client:
                    for tool in ("pay", "login", "pay"):
                        await client.call_tool(tool)
            finally:
                process.terminate()
    assert address.startswith("http://127.0.0.1:") and ran == ["login", "pay 500"]


class Wire:
    def __init__(self, process):
        self.process = process

    def send(self, message):
        self.process.stdin.write(message if isinstance(message, bytes) else json.dumps(message).encode() + b"\n")
        self.process.stdin.flush()
        return self.next()

    def next(self):
        self.line = self.process.stdout.readline()
        return json.loads(self.line)

    def reaches_server(self, method, params, reply=DONE, id=1):
        first = self.send({"id": id, "method": method, "params": params, **({"reply": reply} if reply else {})})
        if reply and "method" in first:
            self.next()
        return "method" in first

    def runs(self, tool, reply=DONE, id=1):
        return self.reaches_server("tools/call", {"name": tool}, reply, id)


@contextmanager
def wire_to(command):
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        yield Wire(process)


def test_messages_pass_byte_for_byte(proxy):
    with wire_to(proxy([BUILD_FIRST], ECHO)) as wire:
        for method in ("tools/call", "x/custom"):
            line = '{ "method":"M", "id": "é", "params": {"name":"build","n":1.10}, "reply": {"result": {}} }\n'
            line = line.replace("M", method)
            assert wire.send(line.encode())["params"]["line"] == line
            assert wire.next() and wire.line == b'{"id" : "\\u00e9" , "result" : {}}\n'


def test_what_a_server_might_read_differently_is_not_passed_on(proxy):
    call = b'{"id": 1, "method": "tools/call", "params": {"name": "deploy"}}'
    unsure = [b"[%b]" % call, call + call, call[:-1], b"\xff", b"[" * 100_000, call.replace(b'"id": 1, ', b"")]
    unsure += [call[:-1] + b', "method": "ping"}', call.replace(b"method", b"Method"), call.replace(b"1", b"[]")]
    with wire_to(proxy([BUILD_FIRST], ECHO)) as wire:
        for line in unsure:
            assert "error" in wire.send(line + b"\n"), line[:99]
        assert wire.send(b'{"a":\r%b\r}\n' % call)["params"]["line"].startswith('{"a": {')
        assert not wire.reaches_server("tools/call", {"name": ["deploy"]})
        assert not wire.reaches_server("tools/call", {"name": "build", "arguments": "{"})


def test_no_reply_but_its_own_success_ends_a_call_well(proxy):
    with wire_to(proxy([BUILD_FIRST], ECHO)) as wire:
        for reply in ({"error": {"code": -32603, "message": "no"}}, {"result": {"resultType": "odd"}}, {"result": 5}):
            assert wire.runs("build", reply) and not wire.runs("deploy")
        assert wire.runs("build", None, id=7)
        assert not wire.reaches_server("ping", {}, id=7) and not wire.runs("build", id=7)
        wire.send({"method": "notifications/cancelled", "params": {"requestId": 7}})
        assert not wire.runs("deploy")
        assert wire.runs("build") and wire.runs("deploy")


@pytest.mark.parametrize(
    ("handle", "method", "failed", "done"),
    [
        ({"resultType": "task", "taskId": "t"}, "tasks/get", {"status": "failed"}, {"status": "completed", **DONE}),
        ({"task": {"taskId": "t"}}, "tasks/result", {"isError": True}, DONE["result"]),
    ],
)
def test_a_task_runs_until_its_result_is_fetched(proxy, handle, method, failed, done):
    with wire_to(proxy([BUILD_FIRST], ECHO)) as wire:
        for outcome in (failed, done):
            wire.runs("build", {"result": handle})
            wire.reaches_server("tasks/get", {"taskId": "t"}, {"result": {"status": "working"}})
            assert not wire.runs("deploy")
            wire.reaches_server(method, {"taskId": "t"}, {"result": outcome})
            assert wire.runs("deploy") is (outcome is done)


def test_a_name_may_be_taken_up_during_a_call_but_never_dropped(proxy):
    named = {"name": "build", "_meta": {"agentltl-guard/conversation": "a"}}
    with wire_to(proxy([BUILD_FIRST], ECHO)) as wire:
        assert wire.runs("build", None, id=7) and wire.reaches_server("tools/call", named)
        wire.send({"id": 7, "reply": DONE})
        assert wire.next() == {"id": 7, **DONE} and not wire.runs("build")


def test_a_server_that_exits_leaves_no_call_unanswered(proxy):
    with wire_to(proxy([BUILD_FIRST], ECHO)) as wire:
        wire.send({"id": 1, "method": "tools/call", "params": {"name": "build"}, "exit": 3})
        assert "has exited" in wire.next()["error"]["message"] and wire.process.wait() == 3


def test_a_named_conversation_outlives_the_process_and_is_audited(proxy, tmp_path):
    options = ["--conversation", "a", "--store", f"sqlite:///{tmp_path}/db", "--audit", tmp_path / "audit.jsonl"]
    for runs in (True, False):
        with wire_to(proxy([{"at_most": {"call": "build", "times": 1}}], ECHO, *options)) as wire:
            assert wire.runs("build") is runs
    events = map(json.loads, (tmp_path / "audit.jsonl").read_text().splitlines())
    assert [each["allowed"] for each in events if each["event"] == "begin"] == [True, False]


def test_calls_sent_before_the_input_ends_are_answered_and_debts_are_reported(proxy):
    calls = [{"id": n, "method": "tools/call", "params": {"name": "build"}, "reply": DONE} for n in range(8)]
    command = proxy(
        [{"at_most": {"call": "build", "times": 2}}, {"finally": "deploy"}], ECHO, "--conversation", "connection"
    )
    done = subprocess.run(command, input="\n".join(map(json.dumps, calls)), capture_output=True, text=True)
    replies = {each["id"]: each["result"] for each in map(json.loads, done.stdout.splitlines()) if "id" in each}
    assert ["isError" in replies[n] for n in range(8)] == [False] * 2 + [True] * 6
    assert done.returncode == 0 and "'r1'" in done.stderr


@pytest.mark.parametrize(("server", "cause"), [(["./absent"], "cannot be started"), (["http://"], "no host")])
def test_bad_input_is_named(proxy, server, cause):
    done = subprocess.run(proxy([BUILD_FIRST], server), capture_output=True, text=True)
    assert done.returncode == 2 and cause in done.stderr and "Traceback" not in done.stderr


def test_a_request_that_is_turned_away_is_answered_under_its_id(proxy):
    with wire_to(proxy([BUILD_FIRST], ECHO)) as wire:
        for params in (b"[1]", b'{"name": "build", "name": "deploy"}', b'{"Name": "deploy"}'):
            reply = wire.send(b'{"id": 5, "method": "tools/call", "params": %b}\n' % params)
            assert reply["id"] == 5 and "error" in reply
        assert wire.reaches_server("x/custom", {"ID": 1, "Name": 2})


def test_the_proxy_ends_with_a_server_that_leaves_a_process_behind(proxy):
    leftover = "import select; p = select.poll(); p.register(1, 0); p.poll()"  # until nobody reads its output
    code = f"import subprocess, sys; subprocess.Popen([sys.executable, '-c', {leftover!r}]); sys.exit(3)"
    with wire_to(proxy([BUILD_FIRST], [sys.executable, "-c", code])) as wire:
        assert wire.process.wait(30) == 3


def test_a_limit_needs_to_be_told_what_a_conversation_is(proxy):
    with wire_to(proxy([{"at_most": {"call": "build", "times": 1}}], ECHO)) as wire:
        assert not wire.runs("build") and b"--conversation connection" in wire.line


def test_in_shadow_every_call_passes_and_the_log_says_what_would_not(proxy):
    call = json.dumps({"id": 1, "method": "tools/call", "params": {"name": "deploy"}, "reply": DONE})
    done = subprocess.run(proxy([BUILD_FIRST], ECHO, "--shadow"), input=call, capture_output=True, text=True)
    assert json.loads(done.stdout.splitlines()[-1]) == {"id": 1, **DONE} and "'r0'" in done.stderr
