"""What the two proxies share: raw JSON-RPC, so that whatever the guard has no business with passes as it came."""

import asyncio
import json
import secrets
from abc import abstractmethod
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from agentltl_guard.integration import AgentRun
from agentltl_guard.logs import log
from agentltl_guard.message_prefix import MESSAGE_PREFIX

from .conversations import name_in
from .gate import WATCHED
from .proxies import Proxy
from .wire import INTERNAL_ERROR, INVALID_REQUEST, PARSE_ERROR, Json, Request, mapping

if TYPE_CHECKING:
    from starlette.requests import Request as HttpRequest

MAX_MESSAGE = 64 * 1024 * 1024
OWN_ID = "agentltl-guard-"  # starts the id of each request that the proxy itself makes
_FIELDS = ("id", "method", "params", "name", "arguments")


class RpcError(Exception):
    def __init__(self, code: Any, message: str, id: Any = None) -> None:
        super().__init__(message)
        self.code, self.id = code, id

    def reply(self, id: Any = None) -> bytes:
        error = {"code": self.code, "message": f"{MESSAGE_PREFIX} {self}"}
        return encode({"id": self.id if id is None else id, "error": error})


class ErrorReply(RpcError):
    """One that the server sent."""


def encode(message: Json) -> bytes:
    return json.dumps({"jsonrpc": "2.0", **message}, separators=(",", ":")).encode()


def own_request(method: str, params: Json) -> Json:
    return {"id": OWN_ID + secrets.token_hex(16), "method": method, "params": params}


def _without_repeats(pairs: list[tuple[str, Any]]) -> Json:
    members = dict(pairs)
    if len(members) < len(pairs):
        raise ValueError("an object has the same key twice")
    return members


_decode = json.JSONDecoder(object_pairs_hook=_without_repeats).decode


def from_client(data: bytes) -> Json:
    """What the server might read otherwise than we do is not passed on."""
    if len(data) > MAX_MESSAGE:
        raise RpcError(INVALID_REQUEST, f"A message may have {MAX_MESSAGE:,} bytes at most.")
    try:
        message = _decode(data.decode())
    except (ValueError, RecursionError) as error:
        raise RpcError(PARSE_ERROR, f"The message cannot be read as JSON: {error}.", _id_in(data)) from None
    if problem := _problem_with(message):
        raise RpcError(INVALID_REQUEST, problem, _id_in(data))
    return dict(message)


def _problem_with(message: Any) -> str:
    if not isinstance(message, dict):
        return "A message must be one object: MCP has no batches."
    method, params = message.get("method", ""), message.get("params")
    if not isinstance(method, str) or (method in WATCHED and not isinstance(params, dict | None)):
        return "`method` must be text, and `params` an object."
    if (method == "tools/call" or (method and "id" in message)) and type(message.get("id")) not in (str, int):
        return "A request needs an `id` that is text or a whole number."
    # Some JSON decoders match names in any case.
    names = [*message, *(params or ())] if method == "tools/call" else message
    miscased = (name for name in names if name != name.casefold() and name.casefold() in _FIELDS)
    return next((f"Write {name!r} in lower case." for name in miscased), "")


def _id_in(data: bytes) -> Any:
    """Of a request that is turned away: without it, the client would wait for ever."""
    message = _leniently(data)
    return message["id"] if "method" in message and type(message.get("id")) in (str, int, float) else None


def _leniently(data: bytes) -> Mapping[str, Any]:
    try:
        return mapping(json.loads(data.decode(errors="replace")))
    except (ValueError, RecursionError):
        return {}


def reply_in(data: bytes) -> Mapping[str, Any]:
    """The server's message if it is a reply, else nothing."""
    message = _leniently(data)
    return {} if "method" in message or isinstance(message.get("id"), list | dict) else message


def result_of(reply: Mapping[str, Any]) -> Json:
    if reply.get("error") is not None or not isinstance(reply.get("result"), dict):
        error = mapping(reply.get("error"))
        raise ErrorReply(error.get("code", INTERNAL_ERROR), f"The server answered: {error.get('message')}")
    return dict(reply["result"])


class Relay:
    def __init__(self, proxy: Proxy) -> None:
        self.proxy = proxy
        self.with_forms: set[object] = set()  # connections whose handshake offered to show them
        self.questions: dict[str, asyncio.Future[Mapping[str, Any]]] = {}  # by the id of the proxy's own request
        self.running: dict[tuple[object, Any], asyncio.Task[Any] | None] = {}  # by connection and request id

    def intercepts(self, message: Json, connection: object) -> bool:
        """Act on a cancellation, or on an answer to a question of ours. The server is not to see the latter."""
        if message.get("method") == "notifications/cancelled":
            id = mapping(message.get("params")).get("requestId")
            if isinstance(id, str | int) and (task := self.running.get((connection, id))):
                task.cancel()
        if "method" in message or not str(message.get("id")).startswith(OWN_ID):
            return False
        if (answer := self.questions.get(message["id"])) and not answer.done():
            answer.set_result(mapping(message.get("result")))
        return True


class Relayed(Request):
    """A client's request in a proxy."""

    http: "HttpRequest | None" = None

    def __init__(self, relay: Relay, data: bytes, message: Json, connection: object) -> None:
        super().__init__(message["method"], message.get("params"))
        self.relay, self.data, self.message, self.connection = relay, data, message, connection
        self.reply: bytes | None = None  # the server's, held back until the guard has recorded it

    @abstractmethod
    async def tell_client(self, data: bytes) -> None: ...

    async def answer(self) -> bytes:
        """The server's reply as it came, or one of ours."""
        key = (self.connection, self.message["id"])
        if self.connection is not None:
            self.relay.running[key] = asyncio.current_task()
        try:
            result = await self.relay.proxy.gate.handle(self)
            return self.reply or encode({"id": self.message["id"], "result": result})
        except RpcError as error:
            return self.reply or error.reply(self.message["id"])
        except Exception as error:
            log("error", "request failed", method=self.method, error=repr(error))
            return self.reply or RpcError(INTERNAL_ERROR, f"The proxy failed: {type(error).__name__}.").reply(key[1])
        finally:
            self.relay.running.pop(key, None)

    def run(self) -> AgentRun:
        return self.relay.proxy.run(name_in(self.meta, self.http), self.connection)

    def replace_reply(self) -> None:
        self.reply = None

    def is_failure(self, error: BaseException) -> bool:
        return isinstance(error, ErrorReply)

    def data_with(self, params: Mapping[str, Any]) -> bytes:
        return self.data if params is self.params else encode({**self.message, "params": params})

    async def elicit(self, question: Json) -> Mapping[str, Any] | None:
        if self.is_stateless or self.connection not in self.relay.with_forms:
            return None
        request = own_request("elicitation/create", question)
        answer = self.relay.questions[request["id"]] = asyncio.Future[Mapping[str, Any]]()
        try:
            await self.tell_client(encode(request))
            return await answer
        finally:
            del self.relay.questions[request["id"]]
