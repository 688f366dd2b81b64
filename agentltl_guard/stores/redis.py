"""The Redis store: a hash for each scope, read and changed by the script in redis.lua."""

import json
import os
import sys
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib.resources import files
from typing import Any

from agentltl_guard.errors import StoreError
from agentltl_guard.stores.backend import (
    TIMEOUT,
    VERSION,
    Backend,
    Change,
    Found,
    Outdated,
    Unconfirmed,
    Wanted,
    check_format,
)

try:
    import redis
    from redis.backoff import NoBackoff
    from redis.retry import Retry
except ImportError:
    raise StoreError('A Redis store needs the extra "redis": pip install ".[redis]"') from None

PREFIX = "agentltl-guard:"
_FORMAT_KEY = f"{PREFIX}store"
_LOG_KEY = f"{PREFIX}commits"
_SCRIPT = files(__package__).joinpath("redis.lua").read_text("utf-8")
_DURABLE = {"appendonly": "yes", "appendfsync": "always", "no-appendfsync-on-rewrite": "no"}
_dumps = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode


class Redis(Backend):
    def __init__(self, url: str) -> None:
        """Raises StoreError for a server that may lose writes. One that is down is checked when it is first reached."""
        address = url.rpartition("@")[2].partition("?")[0]  # without the credentials
        self._name = f"The store {address!r}"
        try:
            pool = redis.ConnectionPool.from_url(
                url,
                socket_timeout=TIMEOUT,
                socket_connect_timeout=TIMEOUT,
                retry=Retry(NoBackoff(), 0),  # only we know how to send a commit again
            )
            self._accepts_loss = pool.connection_kwargs.pop("accept_data_loss", "").lower() in ("true", "yes", "1")
            pool.connection_kwargs["decode_responses"] = False  # the URL may be the one that the application uses
            pool.max_connections = sys.maxsize  # one is made for each thread that is in a step
            pool.make_connection()  # does not connect, but checks the URL's options
        except (ValueError, TypeError):
            raise StoreError(f"{self._name} is no Redis URL: write redis://host:port/database.") from None
        self._client: Any = redis.Redis(connection_pool=pool)
        self._script_hash = self._client.register_script(_SCRIPT).sha
        self._idle_connections: dict[int, list[Any]] = {}  # by process, since a forked child must make its own
        self._timeout: float = pool.connection_kwargs["socket_timeout"]
        self._id = os.urandom(8).hex()
        self._is_checked = False
        self._has_lost_data = False
        self._latest_commit = ""  # that this process has seen, by anyone
        self._clock_offset = time.time() - time.monotonic()  # from our monotonic clock to the server's clock
        with suppress(redis.RedisError):
            self._check_settings()

    def read(self, wanted: Wanted) -> Found:
        return self._read(wanted, {"action": "read"})

    def commit(self, changes: Sequence[Change]) -> None:
        request = {
            "action": "commit",
            "changes": [change._asdict() for change in changes],
            "writes": any(change.writes for change in changes),
            "id": os.urandom(8).hex(),
            "deadline": time.monotonic() + self._clock_offset + self._timeout / 2,
        }
        self._ask([change.scope for change in changes], request)

    @contextmanager
    def reserved(self, wanted: Wanted, seconds: float) -> Iterator[Found]:
        """The commit ends the reservation. That of a worker who dies runs out."""
        yield self._read(wanted, {"action": "reserve", "milliseconds": round(1000 * seconds)})

    def versions(self) -> dict[str, str]:
        self.read({})  # checks the format
        try:
            keys = list(self._client.scan_iter(f"{PREFIX}*", count=1000, _type="hash"))
            pipeline = self._client.pipeline(transaction=False)
            for key in keys:
                pipeline.hget(key, VERSION)
            found = zip(keys, pipeline.execute(), strict=True)
        except redis.RedisError as error:
            raise StoreError(self._failure(error)) from None
        return {key.decode().removeprefix(PREFIX): version.decode() for key, version in found if version}

    def _read(self, wanted: Wanted, request: dict[str, Any]) -> Found:
        found = self._ask(list(wanted), request | {"rows": list(wanted.values())})
        return {scope: rows or {} for scope, rows in zip(wanted, found, strict=True)}

    def _ask(self, scopes: Sequence[str], request: dict[str, Any]) -> list[dict[str, str]]:
        """Run the script. Returns the rows that it read of each scope."""
        request["seen"] = self._latest_commit
        request["worker"] = f"{self._id}:{os.getpid()}:{threading.get_ident()}"
        keys = [_FORMAT_KEY, _LOG_KEY]
        for scope in scopes:
            keys += [f"{PREFIX}{scope}", f"{PREFIX}reserved:{scope}"]
        answer = {"status": "lost"} if self._has_lost_data else self._send(keys, request)
        if answer["status"] == "lost":
            self._has_lost_data = True
            raise StoreError(
                f"{self._name} has lost its data, or its latest writes. "
                "Restart the workers once it is restored, or to go on from what it holds."
            )
        return self._take_in(answer)

    def _send(self, keys: list[str], request: dict[str, Any]) -> Any:
        may_have_written = False
        try:
            if not self._is_checked:
                self._check_settings()
            try:
                answer = self._run_script(keys, request)
            except (redis.ConnectionError, redis.TimeoutError):
                may_have_written = request.get("writes", False)
                answer = self._run_script(keys, request | {"is_repeat": True})
        except redis.RedisError as error:
            raise (Unconfirmed if may_have_written else StoreError)(self._failure(error)) from None
        return json.loads(answer.decode(errors="replace"))

    def _run_script(self, keys: list[str], request: dict[str, Any]) -> Any:
        """On a connection of our own: the client's pool and commands would add a quarter to the cost of a step."""
        idle = self._idle_connections.setdefault(os.getpid(), [])
        try:
            connection = idle.pop()
        except IndexError:
            connection = self._client.connection_pool.make_connection()
        arguments = (len(keys), *keys, _dumps(request))
        try:
            connection.send_command("EVALSHA", self._script_hash, *arguments)
            return connection.read_response()
        except redis.exceptions.NoScriptError:  # as after a restart of the server
            connection.send_command("EVAL", _SCRIPT, *arguments)
            return connection.read_response()
        finally:
            idle.append(connection)  # after an error it has disconnected, and it connects again when it is used

    def _take_in(self, answer: dict[str, Any]) -> list[dict[str, str]]:
        check_format(answer["format"], self._name)
        self._clock_offset = answer["time"] - time.monotonic()
        self._latest_commit = max(self._latest_commit, answer["latest"], key=_place_in_log)  # threads overtake
        if answer["status"] != "done":
            raise Outdated
        return answer.get("rows") or []

    def _check_settings(self) -> None:
        memory, settings = {}, {}
        with suppress(redis.ResponseError):  # an ACL may forbid both, and many hosted servers forbid CONFIG
            memory = self._client.info("memory")
            settings = self._client.config_get("*append*")
        if memory.get("maxmemory") and memory.get("maxmemory_policy", "").startswith("allkeys"):
            raise StoreError(f"{self._name} may evict sessions. Set its maxmemory-policy to noeviction.")
        keeps_every_write = _DURABLE.items() <= settings.items()
        if not (keeps_every_write or self._accepts_loss):
            raise StoreError(
                f"{self._name} does not show that it keeps every write, so a crash could hand back a spent limit. "
                "Set `appendonly yes`, `appendfsync always` and `no-appendfsync-on-rewrite no`, "
                "and let the guard run INFO and CONFIG GET. "
                "Or accept that risk by adding ?accept_data_loss=true to the URL."
            )
        self._is_checked = True

    def _failure(self, error: Exception) -> str:
        return f"{self._name} cannot be used: {str(error).rstrip('.')}."


def _place_in_log(commit: str) -> list[int]:
    """Redis writes the id of a log entry as `milliseconds-number`."""
    return [int(part) for part in commit.split("-") if part]
