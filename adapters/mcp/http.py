"""A proxy in front of a server's URL, over streamable HTTP."""

import asyncio
import re
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from typing import Any

import httpx2
from mcp.server.transport_security import (
    RequestBodyLimitMiddleware,
    TransportSecurityMiddleware,
    TransportSecuritySettings,
)
from starlette.applications import Starlette
from starlette.requests import Request as HttpRequest
from starlette.routing import Route
from starlette.types import Receive, Scope, Send

from agentltl_guard.errors import InputError
from agentltl_guard.logs import log
from agentltl_guard.runtime.guard import Guard
from agentltl_guard.values.times import Duration

from .conversations import HEADER, connection_of
from .gate import WATCHED
from .outcomes import Undelivered
from .proxies import Proxy, ProxyOptions
from .relay import (
    MAX_MESSAGE,
    Relay,
    Relayed,
    RpcError,
    encode,
    from_client,
    own_request,
    reply_in,
    result_of,
)
from .wire import CONNECTION_CLOSED, INVALID_REQUEST, RESERVED, Json, mapping, shows_forms

_LOOPBACK = [f"{host}{port}" for host in ("127.0.0.1", "localhost", "[::1]") for port in ("", ":*")]
_OF_ONE_HOP = {
    *("host", "connection", "keep-alive", "te", "trailer", "transfer-encoding", "upgrade", "proxy-authorization"),
    *("content-length", "content-encoding", "accept-encoding", "expect", "date", "server", HEADER.lower()),
}
_JSON, _EVENTS = "application/json", "text/event-stream"
_ENDPOINT_EVENT = re.compile(rb"^event: ?endpoint\b", re.MULTILINE)  # how an HTTP+SSE server greets a client
_EVENT_END = re.compile(rb"\n\r?\n|\r\r")


def proxy_app(
    guard: Guard,
    url: str,
    *,
    conversation: str | None = None,
    context: Mapping[str, Any] | None = None,
    server: str | None = None,
    idle: Duration | None = None,
    hide_banned: bool = False,
    any_host: bool = False,
) -> Starlette:
    """An ASGI app that guards the server at `url`, under the same path. Without `any_host`, only for loopback names.

    The other options are those of `agentltl-guard proxy`.
    """
    proxy = Proxy(guard, ProxyOptions(conversation, context, server, idle, hide_banned))
    relay = _HttpRelay(proxy, url, any_host)

    @asynccontextmanager
    async def lifespan(_: Starlette) -> AsyncIterator[None]:
        async with relay.client:
            yield
        proxy.close()

    route = Route(relay.url.path, RequestBodyLimitMiddleware(relay, MAX_MESSAGE), methods=["GET", "POST", "DELETE"])
    return Starlette(routes=[route], lifespan=lifespan)


class _NotDelivered(RpcError, Undelivered):
    pass


def _old_transport(finding: str) -> RpcError:
    problem = (
        f"{finding} the old HTTP+SSE transport, which the proxy does not. Give the proxy the server's URL for "
        "streamable HTTP, which often ends in /mcp, or its command line."
    )
    log("error", "request failed", error=problem)
    return _NotDelivered(CONNECTION_CLOSED, problem)


class _HttpRelay(Relay):
    def __init__(self, proxy: Proxy, url: str, any_host: bool) -> None:
        super().__init__(proxy)
        try:
            self.url = httpx2.URL(url)
        except httpx2.InvalidURL as error:
            raise InputError(f"The server's URL is not valid: {error}.") from None
        if not self.url.host:
            raise InputError("The server's URL names no host.")
        self.client = httpx2.AsyncClient(limits=httpx2.Limits(max_connections=None))
        origins = [f"http://{host}" for host in _LOOPBACK]
        settings = TransportSecuritySettings(
            allowed_hosts=_LOOPBACK, allowed_origins=origins, validate_host=not any_host
        )
        self.security = TransportSecurityMiddleware(settings)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        http = HttpRequest(scope, receive)
        if rejection := await self.security.validate_request(http, is_post=http.method == "POST"):
            return await rejection(scope, receive, send)
        body, response = await http.body(), _Response(send)
        work = asyncio.create_task(self._serve(http, body if http.method == "POST" else b"", response))
        departure = asyncio.ensure_future(receive())  # after the body, only a disconnection can come
        try:
            await asyncio.wait([work, departure], return_when=asyncio.FIRST_COMPLETED)
        finally:
            work.cancel()
            departure.cancel()
        await asyncio.wait([work])
        await response.close()
        return None if work.cancelled() else work.result()

    async def _serve(self, http: HttpRequest, body: bytes, response: "_Response") -> None:
        message: Json = {}
        try:
            message = from_client(body) if http.method == "POST" else {}
            meta = mapping(mapping(message.get("params")).get("_meta"))
            connection = connection_of(http, f"{RESERVED}protocolVersion" in meta)
            if "method" in message and (connection, message.get("id")) in self.running:
                raise RpcError(INVALID_REQUEST, "A request with this id is still open.")
            if message.get("method") in WATCHED and "id" in message:
                request = _Request(self, body, message, connection)
                request.http, request.response = http, response
                await response.write_message(await request.answer())
            elif not self.intercepts(message, connection):
                await self._pass_on(http, body, message, response)
        except RpcError as error:
            if not response.started:
                response.head = (502 if error.code == CONNECTION_CLOSED else 400, {"content-type": _JSON})
                await response.write(error.reply(message.get("id")))

    async def _pass_on(self, http: HttpRequest, body: bytes, message: Json, response: "_Response") -> None:
        async with self.open(http.method, http.headers, body) as upstream:
            offers = (
                mapping(message.get("params")).get("capabilities") if message.get("method") == "initialize" else None
            )
            if shows_forms(offers) and "mcp-session-id" in upstream.headers:
                self.with_forms.add(upstream.headers["mcp-session-id"])
            if http.method == "DELETE" and upstream.is_success:
                self.with_forms.discard(http.headers.get("mcp-session-id"))
                self.proxy.conversations.close(http.headers.get("mcp-session-id"))
            response.head = (upstream.status_code, upstream.headers)
            may_be_old = http.method == "GET" and "mcp-session-id" not in http.headers
            if not may_be_old:
                await response.write(b"")
            async for chunk in upstream.aiter_bytes():
                if may_be_old and _ENDPOINT_EVENT.search(chunk):  # the client would post there, around the guard
                    raise _old_transport("The server speaks")
                await response.write(chunk)

    @asynccontextmanager
    async def open(self, method: str, headers: Mapping[str, str], body: bytes) -> AsyncIterator[httpx2.Response]:
        # Built without the client, whose cookie jar would carry one user's cookies to another's request.
        request = httpx2.Request(method, self.url, headers=_end_to_end(headers), content=body)
        request.extensions["timeout"] = httpx2.Timeout(None, connect=30).as_dict()
        try:
            upstream = await self.client.send(request, stream=True)
            try:
                if upstream.has_redirect_location:  # the client would follow it, around the guard
                    raise _NotDelivered(CONNECTION_CLOSED, "The server redirects: give the proxy its final URL.")
                if method == "POST" and upstream.status_code == 405:
                    raise _old_transport("The server's URL takes no POST, so it may speak")
                yield upstream
            finally:
                await upstream.aclose()
        except (httpx2.ConnectError, httpx2.ConnectTimeout):
            raise _NotDelivered(CONNECTION_CLOSED, "The server cannot be reached.") from None
        except httpx2.RequestError:
            raise RpcError(CONNECTION_CLOSED, "The connection to the server broke.") from None


class _Response:
    """What goes back to the client. Its head is sent with the first write."""

    def __init__(self, send: Send) -> None:
        self.send, self.started = send, False
        self.head: tuple[int, Mapping[str, str]] = (202, {})

    async def write(self, data: bytes, more: bool = True) -> None:
        if not self.started:
            self.started = True
            await self.send(
                {"type": "http.response.start", "status": self.head[0], "headers": _end_to_end(self.head[1])}
            )
        await self.send({"type": "http.response.body", "body": data, "more_body": more})

    async def write_message(self, data: bytes, *, is_last: bool = True) -> None:
        if not self.started and not (is_last and self.head[1]):
            self.head = (200, {"content-type": _JSON if is_last else _EVENTS})
        is_bare = _is_stream(self.head[1]) and data.lstrip().startswith(b"{")
        await self.write(b"".join(b"data: %b\n" % line for line in data.splitlines()) + b"\n" if is_bare else data)

    async def close(self) -> None:
        await self.write(b"", more=False)


class _Request(Relayed):
    relay: _HttpRelay
    http: HttpRequest
    response: _Response

    async def forward(self, params: Mapping[str, Any]) -> Json:
        return await self._exchange(self.message["id"], self.http.headers, self.data_with(params), is_own=False)

    async def list_tools(self, params: Json) -> Json:
        request = own_request("tools/list", params)
        headers = {
            name: value for name, value in self.http.headers.items() if not name.startswith(("mcp-name", "mcp-param-"))
        }
        return await self._exchange(request["id"], headers | {"mcp-method": "tools/list"}, encode(request), is_own=True)

    async def _exchange(self, id: Any, headers: Mapping[str, str], body: bytes, *, is_own: bool) -> Json:
        async with self.relay.open("POST", headers, body) as upstream:
            async for data, reply in _messages(upstream):
                is_last = reply.get("id") == id or not _is_stream(upstream.headers)
                # The client must see that even for a request of ours: to log in, to wait, or to start a new session.
                is_turned_away = upstream.status_code in (401, 403, 429) or (
                    upstream.is_client_error and reply.get("id") != id
                )
                if is_turned_away or not is_own:
                    if not self.response.started:
                        self.response.head = (upstream.status_code, upstream.headers)
                    if is_last:
                        self.reply = data or b"\n"
                    else:
                        await self.response.write(data)
                if is_turned_away:
                    raise _NotDelivered(INVALID_REQUEST, f"The server answered with status {upstream.status_code}.")
                if is_last and reply.get("id") == id:
                    return result_of(reply)
        raise RpcError(CONNECTION_CLOSED, "The server's response ended without a reply.")

    async def tell_client(self, data: bytes) -> None:
        await self.response.write_message(data, is_last=False)


async def _messages(upstream: httpx2.Response) -> AsyncIterator[tuple[bytes, Mapping[str, Any]]]:
    """The body, or each event of a stream, as it came and with the reply that it holds."""
    if not _is_stream(upstream.headers):
        yield (body := await upstream.aread()), reply_in(body)
        return
    buffer = bytearray()
    async for chunk in upstream.aiter_bytes():
        start = max(len(buffer) - 2, 0)
        buffer += chunk
        while end := _EVENT_END.search(buffer, start):
            event, start = bytes(buffer[: end.end()]), 0
            del buffer[: len(event)]
            yield event, reply_in(b"\n".join(line[5:] for line in event.splitlines() if line.startswith(b"data:")))


def _is_stream(headers: Mapping[str, str]) -> bool:
    return headers.get("content-type", "").startswith(_EVENTS)


def _end_to_end(headers: Mapping[str, str]) -> list[tuple[bytes, bytes]]:
    return [
        (name.encode(), value.encode("latin-1", "replace"))
        for name, value in headers.items()
        if name not in _OF_ONE_HOP
    ]
