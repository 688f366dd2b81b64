"""The server's tools, and from their JSON Schemas the arguments that a tool will get."""

import asyncio
import json
from collections.abc import Mapping
from typing import Any

from agentltl_guard.errors import LimitError, PolicyError
from agentltl_guard.logic.values import check_nesting
from agentltl_guard.marks import Unknown
from agentltl_guard.runtime.guard import Guard
from agentltl_guard.runtime.telemetry import log

from .wire import METHOD_NOT_FOUND, RESERVED, Json, Request, mapping

_MAX_PAGES, _MAX_SECONDS, _MAX_REFERENCES = 100, 30, 8
_TYPES = {str: "string", bool: "boolean", int: "integer", float: "number", list: "array", dict: "object"}


class Catalog:
    def __init__(self, guard: Guard) -> None:
        self.guard = guard
        self.schemas: dict[str, Mapping[str, Any]] = {}
        self.mismatch = ""  # how the rules contradict the tools

    def learn(self, page: Mapping[str, Any]) -> None:
        """Read one page of a listing. After the last, check the rules against it."""
        for tool in map(mapping, page.get("tools") or ()):
            if isinstance(tool.get("name"), str):
                self.schemas[tool["name"]] = mapping(tool.get("inputSchema"))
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
        schema = self.schemas.get(tool, {})
        return _object_as_received(given, next(iter(_options(schema, schema, 0))), schema, 0)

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


def _as_received(value: Any, schema: Any, root: Mapping[str, Any], depth: int) -> Any:
    """Servers differ in what they make of a value of the wrong type: it is read as JSON, or else is unknown."""
    check_nesting(depth)
    options = _options(schema, root, 0)
    if isinstance(value, str) and not _fitting(value, options):
        try:
            value = json.loads(value)
        except (ValueError, RecursionError):
            return Unknown(value)
    fitting = _fitting(value, options)
    if not fitting:
        return Unknown(json.dumps(value))
    if isinstance(value, list):
        items = {"anyOf": [option.get("items") for option in fitting]}
        return [_as_received(item, items, root, depth + 1) for item in value]
    if isinstance(value, dict):
        readings = [_object_as_received(value, option, root, depth + 1) for option in _plausible(value, fitting)]
        return readings[0] if len(readings) == 1 else _agreed(readings)
    return value


def _object_as_received(
    value: Mapping[str, Any], schema: Mapping[str, Any], root: Mapping[str, Any], depth: int
) -> Json:
    properties, others = mapping(schema.get("properties")), schema.get("additionalProperties")
    received = {name: each["default"] for name, each in properties.items() if "default" in mapping(each)}
    for name, each in value.items():
        known = properties.get(name, others)
        received[name] = _as_received(each, known, root, depth) if isinstance(known, dict) else each
    # Some JSON decoders match names in any case.
    strays = {name.casefold() for name in value.keys() - properties.keys()}
    return received | {name: Unknown(name) for name in properties if name.casefold() in strays}


def _plausible(value: Json, options: list[Mapping[str, Any]]) -> list[Mapping[str, Any]]:
    """The members of a union that the object could be, going by required names and constants."""

    def could_be(option: Mapping[str, Any]) -> bool:
        properties = mapping(option.get("properties"))
        tags = all(mapping(properties.get(name)).get("const", each) == each for name, each in value.items())
        return tags and value.keys() >= set(option.get("required") or ())

    return options if len(options) == 1 else list(filter(could_be, options)) or options[:1]


def _agreed(readings: list[Json]) -> Json:
    merged = {name: each for reading in readings for name, each in reading.items()}
    return {
        name: each if all(r.get(name) == each for r in readings) else Unknown(name) for name, each in merged.items()
    }


def _options(schema: Any, root: Mapping[str, Any], depth: int) -> list[Mapping[str, Any]]:
    """References followed and unions opened."""
    schema = mapping(schema) if depth < _MAX_REFERENCES else {}
    if isinstance(reference := schema.get("$ref"), str):
        target: Any = root
        for name in reference.split("/")[1:]:
            target = mapping(target).get(name)
        return _options(target, root, depth + 1)
    members = "properties" not in schema and (schema.get("anyOf") or schema.get("oneOf") or schema.get("allOf"))
    return [option for member in members for option in _options(member, root, depth + 1)] if members else [schema]


def _fitting(value: Any, options: list[Mapping[str, Any]]) -> list[Mapping[str, Any]]:
    kind = _TYPES.get(type(value), "null")
    is_whole = kind == "integer" or (kind == "number" and value.is_integer())
    kinds = {"integer", "number"} if is_whole else {kind}
    typed = ((option, option.get("type") or kind) for option in options)
    return [option for option, types in typed if not kinds.isdisjoint([types] if isinstance(types, str) else types)]
