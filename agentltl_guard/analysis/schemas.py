"""Rules against tool schemas, as OpenAI, Anthropic and MCP write them."""

from collections.abc import Iterator, Mapping
from itertools import chain
from typing import Any

from agentltl_guard.errors import InputError, did_you_mean
from agentltl_guard.logic.conditions import ORDERINGS, Test, Var, glob_matcher
from agentltl_guard.logic.values import canonical, number
from agentltl_guard.policy.checks import Mismatch, Schema, named_calls, schemas_at
from agentltl_guard.policy.rules import Policy

_SCHEMA_KEYS = ("parameters", "inputSchema", "input_schema")


def tool_schemas(data: Any) -> dict[str, Schema]:
    """From a list of tool definitions, or from a request or a `tools/list` answer that holds one."""
    for key in ("result", "tools"):
        data = data.get(key, data) if isinstance(data, Mapping) else data
    if not isinstance(data, list) or not data:
        raise InputError("Expected a list of tool definitions, or an object with one under `tools`.")
    schemas = {}
    for index, entry in enumerate(data, 1):
        tool = entry.get("function", entry.get("custom", entry)) if isinstance(entry, Mapping) else None
        name = tool.get("name", tool.get("type")) if isinstance(tool, Mapping) else None
        schema: Any = next((tool[key] for key in _SCHEMA_KEYS if tool.get(key)), {}) if tool and name else None
        if not isinstance(name, str) or not isinstance(schema, Mapping):
            raise InputError(f"Tool {index} needs a `name`, and a JSON Schema under one of {', '.join(_SCHEMA_KEYS)}.")
        schemas[name] = schema
    return schemas


def wrong_types(policy: Policy, tools: Mapping[str, Schema]) -> Iterator[Mismatch]:
    for rule, name, conditions in named_calls(policy):
        roots = [schema for tool, schema in tools.items() if glob_matcher(name)(tool)]
        for condition in conditions:
            options = [option for root in roots for option in schemas_at(root, condition.path)[0]]
            options = [option for option in options if option.get("type") != "null"]
            for test in chain.from_iterable(map(_single_tests, condition.tests)):
                problems = [_misfit(test, option) for option in options]
                if problems and all(problems):
                    yield Mismatch(rule, name, f"The argument {condition.path!r} of {name!r} {problems[0]}")


def _single_tests(test: Test) -> list[Test]:
    name, operand = test
    if name in ("in", "not_in"):
        return [Test("eq", each) for each in operand if each is not None]
    is_scalar = operand is not None and not isinstance(operand, Var | list | dict)
    return [test] if is_scalar and name in ("eq", "ne", *ORDERINGS) else []


def _misfit(test: Test, schema: Schema) -> str:
    name, operand = test
    choices = schema.get("enum", [schema["const"]] if "const" in schema else None)
    if isinstance(choices, list) and name not in ORDERINGS and canonical(operand) not in map(canonical, choices):
        return f"is one of {choices}, never {operand!r}.{did_you_mean(str(operand), list(map(str, choices)))}"
    declared = schema.get("type")
    types = set(map(str, declared)) if isinstance(declared, list) else {str(declared)} if declared else set()
    if isinstance(operand, bool) or operand in ("true", "false"):
        fitting = {"boolean", "string"} if isinstance(operand, str) else {"boolean"}
    else:
        fitting = (
            {"string"} if number(operand) is None else {"number", "integer", *["string"] * (name not in ORDERINGS)}
        )
    return (
        f"is {' or '.join(sorted(types))}, which does not go with {operand!r}." if types and not types & fitting else ""
    )
