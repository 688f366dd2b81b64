"""A proxy that starts a server and relays its standard input and output."""

import asyncio
import signal
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from threading import Thread
from typing import IO, Any

from agentltl_guard.errors import InputError
from agentltl_guard.runtime.guard import Guard

from .gate import WATCHED
from .proxies import Proxy, ProxyOptions
from .relay import (
    MAX_MESSAGE,
    OWN_ID,
    Relay,
    Relayed,
    RpcError,
    encode,
    from_client,
    own_request,
    reply_in,
    result_of,
)
from .wire import CONNECTION_CLOSED, INVALID_REQUEST, Json, mapping, shows_forms

_CONNECTION = "stdio"
_GRACE = 10  # seconds, for each step of shutting down
_DRAIN = 1  # seconds, to read what a server wrote before it exited
Reply = tuple[Mapping[str, Any], bytes]


def proxy_stdio(guard: Guard, command: Sequence[str], options: ProxyOptions) -> int:
    """Relay until the client or the server leaves. Returns the server's exit status."""
    proxy = Proxy(guard, options)
    try:
        server = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    except OSError as error:
        raise InputError(f"The server {command[0]!r} cannot be started: {error.strerror}.") from None
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: server.terminate())
    try:
        asyncio.run(_StdioRelay(proxy, server).run())
        with suppress(subprocess.TimeoutExpired):
            server.wait(_GRACE)
    finally:
        server.kill()
        proxy.close()
    return status if (status := server.wait()) >= 0 else 128 - status


class _StdioRelay(Relay):
    def __init__(self, proxy: Proxy, server: "subprocess.Popen[bytes]") -> None:
        super().__init__(proxy)
        self.server = server
        # Not sys.stdin, whose lock a thread that is still reading would hold against the interpreter's exit.
        self.input, self.output = open(0, "rb", closefd=False), sys.stdout.buffer  # noqa: SIM115
        self.awaited: dict[Any, asyncio.Future[Reply] | None] = {}  # by id; None: the reply is only passed on
        self.tasks: set[asyncio.Task[None]] = set()
        self.server_left = asyncio.Event()

    async def run(self) -> None:
        assert self.server.stdout
        self._read(self.input, self._start, MAX_MESSAGE + 1)
        self._read(self.server.stdout, self._server_said, -1)
        Thread(target=self._watch, args=[asyncio.get_running_loop()], daemon=True).start()
        await self.server_left.wait()
        for reply in self.awaited.values():
            if reply and not reply.done():
                reply.set_exception(RpcError(CONNECTION_CLOSED, "The server has exited."))
        await asyncio.sleep(0)
        for task in self.running.values():
            if task:
                task.cancel()
        await asyncio.gather(*filter(None, self.running.values()), return_exceptions=True)
        self.proxy.conversations.close(_CONNECTION)

    def _watch(self, loop: asyncio.AbstractEventLoop) -> None:
        """The server's output stays open after its exit if it has left a process behind."""
        self.server.wait()
        with suppress(RuntimeError):  # the loop has closed
            loop.call_soon_threadsafe(loop.call_later, _DRAIN, self.server_left.set)

    def _read(self, stream: IO[bytes], handle: Callable[[bytes], None], limit: int) -> None:
        """In a thread, which always drains the stream: so a write elsewhere may block, but never for good."""
        loop = asyncio.get_running_loop()

        def pump() -> None:
            with suppress(RuntimeError):  # the loop has closed
                while line := stream.readline(limit):
                    loop.call_soon_threadsafe(handle, line)
                    while line and not line.endswith(b"\n"):  # the rest of a line that is too long
                        line = stream.readline(limit)
                loop.call_soon_threadsafe(handle, b"")

        Thread(target=pump, daemon=True).start()

    def _start(self, line: bytes) -> None:
        self.tasks.add(task := asyncio.create_task(self._client_said(line)))
        task.add_done_callback(self.tasks.discard)

    async def _client_said(self, line: bytes) -> None:
        if not line:
            return await self._client_left()
        if line.isspace():
            return None
        try:
            message = from_client(line)
        except RpcError as error:
            return self.to_client(error.reply())
        method, id = message.get("method"), message.get("id")
        if method and id is not None:
            if id in self.awaited or (_CONNECTION, id) in self.running:  # one reply could be taken for the other
                return self.to_client(RpcError(INVALID_REQUEST, "A request with this id is still open.").reply(id))
            if method in WATCHED:
                return self.to_client(await _Request(self, line, message, _CONNECTION).answer())
            if method == "initialize" and shows_forms(mapping(message.get("params")).get("capabilities")):
                self.with_forms.add(_CONNECTION)
            self.awaited[id] = None
        return None if self.intercepts(message, _CONNECTION) else self.to_server(line)

    async def _client_left(self) -> None:
        self.with_forms.clear()
        for answer in self.questions.values():
            if not answer.done():
                answer.set_result({})
        if calls := list(filter(None, self.running.values())):
            await asyncio.wait(calls, timeout=_GRACE)
        assert self.server.stdin
        with suppress(OSError):
            self.server.stdin.close()
        await asyncio.sleep(_GRACE)
        self.server.terminate()
        self.server_left.set()

    def _server_said(self, line: bytes) -> None:
        if not line:
            return self.server_left.set()
        reply = reply_in(line)
        waiting = self.awaited.pop(reply.get("id"), None)
        if waiting is not None and not waiting.done():
            waiting.set_result((reply, line))
        elif not str(reply.get("id")).startswith(OWN_ID):
            self.to_client(line)
        return None

    def to_server(self, data: bytes) -> None:
        assert self.server.stdin
        _write(self.server.stdin, data.rstrip().replace(b"\r", b" "))  # some servers end a line at a carriage return

    def to_client(self, data: bytes) -> None:
        _write(self.output, data.removesuffix(b"\n"))

    def exchange(self, id: Any, data: bytes) -> "asyncio.Future[Reply]":
        reply = self.awaited[id] = asyncio.get_running_loop().create_future()
        self.to_server(data)
        return reply


def _write(stream: IO[bytes], line: bytes) -> None:
    with suppress(OSError, ValueError):  # that side has left, which its reader will report
        stream.write(line + b"\n")
        stream.flush()


class _Request(Relayed):
    relay: _StdioRelay

    async def forward(self, params: Mapping[str, Any]) -> Json:
        reply, self.reply = await self.relay.exchange(self.message["id"], self.data_with(params))
        return result_of(reply)

    async def list_tools(self, params: Json) -> Json:
        request = own_request("tools/list", params)
        return result_of((await self.relay.exchange(request["id"], encode(request)))[0])

    async def tell_client(self, data: bytes) -> None:
        self.relay.to_client(data)
