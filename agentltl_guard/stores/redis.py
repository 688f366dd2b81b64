"""The Redis store: a hash for each scope, changed by one script, so a step costs one round trip."""

import json
import os
import random
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from hashlib import sha1
from typing import Any

from agentltl_guard.errors import StoreError
from agentltl_guard.stores.backend import SMALL, TIMEOUT, VERSION, Backend, Change
from agentltl_guard.stores.codec import FORMAT, check_format

try:
    import redis
except ImportError:
    raise StoreError('A Redis store needs the extra "redis": pip install ".[redis]"') from None

PREFIX = "agentltl-guard:"
_MARKER = f"{PREFIX}store"  # "<format>:<random>": if it changes, the server has lost its data

# ARGV[1] is [marker, keys to read or false, changes or false], and KEYS are the marker and the scopes.
_SCRIPT = f"""
local marker, wanted, changes = unpack(cjson.decode(ARGV[1]))
if redis.call('GET', KEYS[1]) ~= marker then return redis.error_reply('LOST it has lost its data meanwhile') end
if not changes then
  if not wanted or redis.call('HLEN', KEYS[2]) <= {SMALL} then return cjson.encode(redis.call('HGETALL', KEYS[2])) end
  local found = {{}}
  for _, key in ipairs(wanted) do
    local value = redis.call('HGET', KEYS[2], key)
    if value then table.insert(found, key) table.insert(found, value) end
  end
  return cjson.encode(found)
end
for i, change in ipairs(changes) do
  local version = redis.call('HGET', KEYS[i + 1], '') or ''
  if version == change[4][''] then return 1 end  -- sent again because the answer was lost
  if version ~= change[2] then return 0 end
end
for i, change in ipairs(changes) do
  if change[3] then redis.call('UNLINK', KEYS[i + 1]) end
  for key, value in pairs(change[4]) do
    if value == cjson.null then redis.call('HDEL', KEYS[i + 1], key)
    else redis.call('HSET', KEYS[i + 1], key, value) end
  end
end
return 1
"""
_SHA = sha1(_SCRIPT.encode(), usedforsecurity=False).hexdigest()
_dumps = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode


class Redis(Backend):
    def __init__(self, url: str) -> None:
        self._name = f"The store {url.rpartition('@')[2].partition('?')[0]!r}"  # without credentials
        try:
            self._client: Any = redis.Redis.from_url(url, socket_timeout=TIMEOUT, socket_connect_timeout=TIMEOUT)
            pool = self._client.connection_pool
            pool.max_connections = sys.maxsize  # one for each thread that is in a step
            pool.connection_kwargs["decode_responses"] = False  # the URL may be the one that the application uses
            pool.make_connection()  # does not connect, but checks the URL's options
        except (ValueError, TypeError):
            raise StoreError(f"{self._name} is no Redis URL: write redis://host:port/database.") from None
        self._marker = ""
        self._idle: dict[int, list[Any]] = {}  # by process. The client's own pool costs as much as a round trip

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except redis.RedisError as error:
            raise StoreError(f"{self._name} cannot be used: {str(error).rstrip('.')}.") from None

    def _open(self) -> None:
        memory = self._client.info("memory")
        if memory.get("maxmemory") and str(memory.get("maxmemory_policy")).startswith("allkeys"):
            raise StoreError(f"{self._name} may evict sessions. Set its maxmemory-policy to noeviction.")
        if (marker := self._client.get(_MARKER)) is None:
            self._client.set(_MARKER, f"{FORMAT}:{os.urandom(8).hex()}", nx=True)
            marker = self._client.get(_MARKER) or b""
        check_format(marker.decode(errors="replace").partition(":")[0], self._name)
        self._marker = marker.decode()

    def _run(self, scopes: list[str], wanted: Any, changes: Any) -> Any:
        idle = self._idle.setdefault(os.getpid(), [])
        with self._reporting():
            if not self._marker:
                self._open()
            arguments = (1 + len(scopes), _MARKER, *scopes, _dumps((self._marker, wanted, changes)))
            try:
                connection = idle.pop()
            except IndexError:
                connection = self._client.connection_pool.make_connection()
            try:
                connection.send_command("EVALSHA", _SHA, *arguments)
                return connection.read_response()
            except (redis.ConnectionError, redis.exceptions.NoScriptError):  # as after a restart of the server
                connection.send_command("EVAL", _SCRIPT, *arguments)
                return connection.read_response()
            finally:
                idle.append(connection)

    def read(self, scope: str, keys: Sequence[str] | None) -> dict[str, str]:
        answer = self._run([PREFIX + scope], keys is not None and [VERSION, *keys], False)
        flat = json.loads(answer.decode(errors="replace")) or []
        return dict(zip(flat[::2], flat[1::2], strict=True))

    def commit(self, changes: Sequence[Change]) -> bool:
        return bool(self._run([PREFIX + change.scope for change in changes], False, changes))

    @contextmanager
    def contending(self, losses: int) -> Iterator[None]:
        if losses > 1:
            time.sleep(random.uniform(0, min(0.02, 0.0005 * losses)))
        yield

    def versions(self) -> dict[str, str]:
        with self._reporting():
            keys = list(self._client.scan_iter(f"{PREFIX}*:*", 1000))
            versions = {key.decode().removeprefix(PREFIX): self._client.hget(key, VERSION) for key in keys}
        return {scope: version.decode() for scope, version in versions.items() if version}
