"""A server's tools, as its listings describe them."""

import asyncio
from collections.abc import Mapping
from typing import Any

from agentltl_guard.errors import LimitError, PolicyError
from agentltl_guard.runtime.guard import Guard
from agentltl_guard.runtime.telemetry import log

from ..schemas import as_received
from .wire import METHOD_NOT_FOUND, RESERVED, Json, Request, mapping

_MAX_PAGES, _MAX_SECONDS = 100, 30


class Catalog:
    def __init__(self, guard: Guard) -> None:
        self.guard = guard
        self.schemas: dict[str, Mapping[str, Any]] = {}
        self.mismatch = ""  # how the rules contradict the tools

    def learn(self, page: Mapping[str, Any]) -> None:
        """Read one page of a listing. After the last, check the rules against it."""
        for tool in map(mapping, page.get("tools") or ()):
            if isinstance(tool.get("name"), str):
                schema = mapping(tool.get("inputSchema"))
                is_silent = schema.get("properties") == {}  # lazy servers say that of any tool, so it bars nothing
                self.schemas[tool["name"]] = {"additionalProperties": True, **schema} if is_silent else schema
        if not page.get("nextCursor"):
            try:
                self.guard.declare_tools(self.schemas)
                self.mismatch = ""
            except PolicyError as error:
                self.mismatch = f"The policy does not fit this server's tools. {error}"
                log("error", "every call will be refused", error=self.mismatch)

    async def arguments(self, request: Request, tool: str, given: Mapping[str, Any]) -> Mapping[str, Any]:
        policy = self.guard.policy
        if tool not in self.schemas and (policy.program.calls[tool].readers or tool in policy.shell_tools):
            await self._fetch(request)
        if self.mismatch:
            raise PolicyError(self.mismatch)
        return as_received(given, self.schemas.get(tool, {}))

    async def _fetch(self, request: Request) -> None:
        """A client may call a tool that it has not listed."""
        params: Json = {"_meta": {key: value for key, value in request.meta.items() if key.startswith(RESERVED)}}
        try:
            async with asyncio.timeout(_MAX_SECONDS):
                for _ in range(_MAX_PAGES):
                    self.learn(page := await request.list_tools(params))
                    if not page.get("nextCursor"):
                        return
                    params = {**params, "cursor": page["nextCursor"]}
        except TimeoutError:
            pass
        except Exception as error:
            if getattr(error, "code", None) == METHOD_NOT_FOUND:
                return
            raise
        raise LimitError(f"The server did not list its tools within {_MAX_PAGES} pages and {_MAX_SECONDS} seconds.")
