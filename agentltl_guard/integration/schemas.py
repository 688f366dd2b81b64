"""The arguments that a tool will get, where all that is known of it is its JSON Schema."""

import json
from collections.abc import Mapping
from typing import Any

from agentltl_guard.unknown import Unknown
from agentltl_guard.values import check_nesting

Json = dict[str, Any]

_MAX_REFERENCES = 8
_TYPES = {str: "string", bool: "boolean", int: "integer", float: "number", list: "array", dict: "object"}


def as_received(arguments: Mapping[str, Any], schema: Mapping[str, Any]) -> Json:
    """With defaults filled and types coerced. What cannot be foreseen is `Unknown`."""
    if "properties" in schema:
        return _object_as_received(arguments, schema, schema, 0)
    received = _as_received(dict(arguments), dict(schema), schema, 0)
    return received if isinstance(received, dict) else dict(arguments)


def json_object(given: Any) -> Json:
    """A model's arguments, from JSON text or data. Nothing, or null, is no arguments. Raises ValueError."""
    if isinstance(given, str):
        try:
            given = json.loads(given.strip() or "null")
        except (ValueError, RecursionError):
            raise ValueError("Its arguments are not valid JSON.") from None
    if isinstance(given, dict):
        return given
    if given is not None and not isinstance(given, Mapping):
        raise ValueError("Its arguments must be a JSON object.")
    return dict(given or {})


def mapping(value: Any) -> Mapping[str, Any]:
    return value if isinstance(value, dict) else {}


def _as_received(value: Any, schema: Json, root: Mapping[str, Any], depth: int) -> Any:
    """Tools differ in what they make of a value of the wrong type: it is read as JSON, or else is unknown."""
    if type(value) in (str, int) and schema.get("type") == _TYPES[type(value)]:  # nearly always
        return value
    check_nesting(depth)
    options = _options(schema, root, 0)
    if isinstance(value, str) and not _fitting(value, options):
        try:
            value = json.loads(value)
        except (ValueError, RecursionError):
            return Unknown(value)
    fitting = _fitting(value, options)
    if not fitting:
        return Unknown(repr(value))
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
    for stray in value.keys() - properties.keys():
        received |= {name: Unknown(name) for name in properties if name.casefold() == stray.casefold()}
    return received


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
