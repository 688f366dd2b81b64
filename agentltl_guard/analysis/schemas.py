"""Rules against tool schemas, as OpenAI, Anthropic and MCP write them."""

from collections.abc import Iterator, Mapping
from itertools import chain
from typing import Any

from agentltl_guard.errors import InputError, did_you_mean
from agentltl_guard.logic.conditions import Test, Var
from agentltl_guard.policy.checks import RESULT_SCHEMA, Mismatch, Schema, schemas_at
from agentltl_guard.policy.rules import Policy
from agentltl_guard.values import canonical, number
from agentltl_guard.values.judges import ORDERINGS
from agentltl_guard.values.patterns import glob_matcher

_SCHEMA_KEYS = ("parameters", "inputSchema", "input_schema")


def tool_schemas(data: Any) -> dict[str, Schema]:
    """From a list of tool definitions, or from a request or a `tools/list` answer that holds one."""
    for key in ("result", "tools"):
        data = data.get(key, data) if isinstance(data, Mapping) else data
    if not isinstance(data, list) or not data:
        raise InputError("Expected a list of tool definitions, or an object with one under `tools`.")
    return dict(_named_schema(entry, position) for position, entry in enumerate(data, 1))


def _named_schema(entry: Any, position: int) -> tuple[str, Schema]:
    tool = entry.get("function", entry.get("custom", entry)) if isinstance(entry, Mapping) else None
    if isinstance(tool, Mapping):
        name = tool.get("name", tool.get("type"))  # a hosted tool has only a type
        schema: Any = next((tool[key] for key in _SCHEMA_KEYS if tool.get(key)), {})
        if isinstance(name, str) and name and isinstance(schema, Mapping):
            return name, {**schema, RESULT_SCHEMA: tool[RESULT_SCHEMA]} if tool.get(RESULT_SCHEMA) else schema
    raise InputError(f"Tool {position} needs a `name`, and a JSON Schema under one of {', '.join(_SCHEMA_KEYS)}.")


def wrong_types(policy: Policy, tools: Mapping[str, Schema]) -> Iterator[Mismatch]:
    """Tests that compare an argument with a value that its schema never allows."""
    for rule, name, conditions in policy.named_calls:
        roots = [schema for tool, schema in tools.items() if glob_matcher(name)(tool)]
        for condition in conditions:
            reached = (schema for root in roots for schema in schemas_at(root, condition.path)[0])
            options = [schema for schema in reached if schema.get("type") != "null"]
            for test in chain.from_iterable(map(_comparisons, condition.tests)):
                problems = [_not_a_choice(test, option) or _wrong_type(test, option) for option in options]
                if problems and all(problems):
                    yield Mismatch(rule, name, f"The argument {condition.path!r} of {name!r} {problems[0]}")


def _comparisons(test: Test) -> list[Test]:
    """The comparisons with one plain value that a test makes."""
    if test.operator in ("in", "not_in"):
        return [Test("eq", each) for each in test.operand if each is not None]
    is_plain = test.operand is not None and not isinstance(test.operand, Var | list | dict)
    return [test] if is_plain and test.operator in ("eq", "ne", *ORDERINGS) else []


def _not_a_choice(test: Test, schema: Schema) -> str:
    choices = [schema["const"]] if "const" in schema else schema.get("enum")
    if not isinstance(choices, list) or test.operator in ORDERINGS:
        return ""
    if canonical(test.operand) in map(canonical, choices):
        return ""
    hint = did_you_mean(str(test.operand), list(map(str, choices)))
    return f"is one of {choices}, never {test.operand!r}.{hint}"


def _wrong_type(test: Test, schema: Schema) -> str:
    declared = schema.get("type") or []
    types = set(map(str, declared if isinstance(declared, list) else [declared]))
    if not types or types & _fitting_types(test):
        return ""
    return f"is {' or '.join(sorted(types))}, which does not go with {test.operand!r}."


def _fitting_types(test: Test) -> set[str]:
    """Text equals a number or a boolean that it spells."""
    if isinstance(test.operand, bool):
        return {"boolean"}
    if test.operand in ("true", "false"):
        return {"boolean", "string"}
    if number(test.operand) is None:
        return {"string"}
    return {"number", "integer"} if test.operator in ORDERINGS else {"number", "integer", "string"}
