"""Follow a rule's path through the JSON Schema of a tool's arguments or result."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

Schema = Mapping[str, Any]  # without "properties", any field is possible

_MAX_REFERENCES = 8  # a schema may refer to itself
_SCALAR_TYPES = ("string", "number", "integer", "boolean", "null")


class Reached(NamedTuple):
    schemas: list[Schema]  # none if the schema rules the path out
    nearby: list[str]  # the paths that exist where it ends or goes astray


def schemas_at(root: Schema, path: str) -> Reached:
    """For the dotted path of a condition, in which a list stands for its elements."""
    return _follow(root, path.split("."), opens_lists=True)


def schemas_read(root: Schema, path: Sequence[str]) -> Reached:
    """For the path that an expression reads, in which "*" steps into a list."""
    return _follow(root, path, opens_lists=False)


def _follow(root: Schema, path: Sequence[str], *, opens_lists: bool) -> Reached:
    schemas = list(_variants(root, root, opens_lists))
    nearby: list[str] = []
    for depth, name in enumerate(path):
        nearby = [".".join([*path[:depth], known]) for schema in schemas for known in schema.get("properties", ())]
        children = [child for schema in schemas for child in _children(schema, name, opens_lists)]
        schemas = [variant for child in children for variant in _variants(child, root, opens_lists)]
        if not schemas:
            break
    return Reached(schemas, nearby)


def _variants(schema: Any, root: Schema, opens_lists: bool, depth: int = 0) -> Iterator[Schema]:
    """With references followed and unions opened."""
    if not isinstance(schema, Mapping) or depth > _MAX_REFERENCES:
        yield {}
        return
    union = schema.get("anyOf") or schema.get("oneOf") or schema.get("allOf")
    if isinstance(schema.get("$ref"), str):
        inner = [_referred(schema["$ref"], root)]
    elif union and "properties" not in schema:
        inner = union
    elif opens_lists and _is_list(schema):
        inner = [schema.get("items")]
    else:
        yield schema
        return
    for each in inner:
        yield from _variants(each, root, opens_lists, depth + 1)


def _referred(reference: str, root: Schema) -> Any:
    target: Any = root
    for name in reference.split("/")[1:]:
        target = target.get(name) if isinstance(target, Mapping) else None
    return target


def _is_list(schema: Schema) -> bool:
    return schema.get("type") == "array" or "items" in schema


def _children(schema: Schema, name: str, opens_lists: bool) -> list[Any]:
    if _is_list(schema):
        return [schema.get("items")] if name == "*" or name.isdecimal() else []
    properties, extra = schema.get("properties"), schema.get("additionalProperties")
    if schema.get("contentMediaType") == "application/json":
        return [schema.get("contentSchema")]
    if properties is None and schema.get("type") in _SCALAR_TYPES:
        # An expression's "*" is also what len() reads of a text.
        return [schema] if name == "*" and not opens_lists else []
    if properties is None:
        return [extra]
    if name == "*":
        return [*properties.values()] or [extra]
    if name in properties:
        return [properties[name]]
    return [extra] if extra else []
