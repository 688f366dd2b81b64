"""A server's tools, as its listings describe them."""

import asyncio
import warnings
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from agentltl_guard.errors import LimitError, PolicyError, PolicyWarning
from agentltl_guard.integration import Integration, as_received
from agentltl_guard.logs import log
from agentltl_guard.policy.checks import RESULT_SCHEMA
from agentltl_guard.policy.namespaces import name_for_rules
from agentltl_guard.policy.rules import Policy
from agentltl_guard.runtime.guard import Guard

from .wire import METHOD_NOT_FOUND, RESERVED, Json, Request, mapping

_MAX_PAGES, _MAX_SECONDS = 100, 30


class _Listed(NamedTuple):
    schema: Mapping[str, Any]
    is_read_only: bool


class Catalog:
    def __init__(
        self, guard: Guard, server: str | None = None, on_listed: Callable[[list[str]], None] | None = None
    ) -> None:
        """With a `server` name, rules can call a tool `server.tool`.

        `on_listed` is for one server among several. It gets the tools' names, and says which others are missing.
        """
        self.guard, self.server, self._on_listed = guard, server, on_listed
        self.integration = Integration(guard, sees_user=False)
        self.tools: dict[str, _Listed] = {}  # by the server's own name for each
        self.mismatch = ""  # how the rules contradict the tools
        self._checked: Policy | None = None  # the policy that `mismatch` is about

    def name_for_rules(self, tool: str) -> str:
        if self.server is None:
            return tool
        return name_for_rules(self.guard.policy, tool, f"{self.server}.{tool}", prefers_qualified=True)

    def learn(self, page: Mapping[str, Any]) -> None:
        """Read one page of a listing. After the last, check the rules against it."""
        for tool in map(mapping, page.get("tools") or ()):
            if isinstance(tool.get("name"), str):
                schema = mapping(tool.get("inputSchema"))
                if schema.get("properties") == {}:  # lazy servers say that of any tool, so it bars no argument
                    schema = {"additionalProperties": True, **schema}
                if result_schema := mapping(tool.get("outputSchema")):
                    schema = {**schema, RESULT_SCHEMA: result_schema}
                self.tools[tool["name"]] = _Listed(schema, mapping(tool.get("annotations")).get("readOnlyHint") is True)
        if not page.get("nextCursor"):
            self._check()

    def _check(self) -> None:
        self._checked, self.mismatch = self.guard.policy, ""
        try:
            tools = {self.name_for_rules(name): tool for name, tool in self.tools.items()}
            self._declare(tools)
        except PolicyError as error:
            self.mismatch = f"The policy does not fit this server's tools. {error}"
            if self._on_listed is not None and self.server is None:
                self.mismatch += " If the rule means another server's tool, give each proxy a name with --server."
            log("error", "no call can be judged", error=self.mismatch)

    def _declare(self, tools: dict[str, _Listed]) -> None:
        schemas = {name: tool.schema for name, tool in tools.items()}
        read_only = [name for name, tool in tools.items() if tool.is_read_only]
        if self._on_listed is None:
            self.guard.declare_tools(schemas, read_only=read_only)
            return
        with warnings.catch_warnings(action="ignore", category=PolicyWarning):  # they may be another server's
            self.guard.declare_tools(schemas, read_only=read_only, complete=False)
        self._on_listed(list(tools))

    def without_banned(self, page: Json) -> Json:
        """A page of a listing, without the tools that no history would let anyone call. The same, if it has none."""
        listed = [tool for tool in map(mapping, page.get("tools") or ()) if isinstance(tool.get("name"), str)]
        names = {} if self.mismatch else {self.name_for_rules(tool["name"]): tool for tool in listed}
        banned = [names[name] for name in self.integration.banned_tools(names)]
        return {**page, "tools": [tool for tool in page["tools"] if tool not in banned]} if banned else page

    def raise_mismatch(self) -> None:
        """Raises PolicyError if the rules contradict the tools."""
        if self._checked is not None and self._checked is not self.guard.policy:  # it has been reloaded
            self._check()
        if self.mismatch:
            raise PolicyError(self.mismatch)

    async def arguments(self, request: Request, tool: str, given: Mapping[str, Any]) -> Mapping[str, Any]:
        """As the tool will get them."""
        if tool not in self.tools and self.integration.reads_arguments(self.name_for_rules(tool)):
            await self._fetch(request)
        self.raise_mismatch()
        return self.bind(tool, given)

    def bind(self, tool: str, given: Mapping[str, Any]) -> Mapping[str, Any]:
        return as_received(given, self.tools[tool].schema if tool in self.tools else {})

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
