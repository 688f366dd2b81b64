"""Check rules against the tools that exist, so that a misspelt name cannot leave a rule silently unenforced."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import NamedTuple

from agentltl_guard.errors import closest, did_you_mean
from agentltl_guard.logic.formulas import Call, Ended, Formula
from agentltl_guard.policy.json_schemas import Reached, Schema, schemas_at, schemas_read
from agentltl_guard.policy.mentions import atoms_behind
from agentltl_guard.policy.rules import Policy
from agentltl_guard.values.patterns import glob_matcher
from agentltl_guard.values.results import FAILURE_FIELDS

__all__ = [
    "RESULT_SCHEMA",
    "Mismatch",
    "Schema",
    "Tools",
    "as_schemas",
    "paths_read",
    "schemas_at",
    "unknown_arguments",
    "unknown_tools",
]

Tools = Mapping[str, Schema | Collection[str] | None] | Iterable[str]

RESULT_SCHEMA = "outputSchema"  # the key under which the schema of a tool's arguments may hold that of its result


class Mismatch(NamedTuple):
    """A name in a rule that fits no tool."""

    rule: str
    name: str  # the tool or glob, as the rule spells it
    message: str
    near_miss: str | None = None  # the existing name that was probably meant


def as_schemas(tools: Tools) -> dict[str, Schema]:
    """Tools given as names, or as a mapping from name to a JSON Schema, to argument names or to None."""
    if not isinstance(tools, Mapping):
        return {name: {} for name in ([tools] if isinstance(tools, str) else tools)}
    return {name: _as_schema(given) for name, given in tools.items()}


def _as_schema(given: Schema | Collection[str] | None) -> Schema:
    if given is None:
        return {}
    return given if isinstance(given, Mapping) else {"properties": dict.fromkeys(given, True)}


def unknown_tools(policy: Policy, tools: Collection[str]) -> Iterator[Mismatch]:
    has_shell = not policy.shell_tools.keys().isdisjoint(tools)
    known = [*tools, *(policy.splitter.tool_names() if has_shell else ())]
    for rule, name in dict.fromkeys((call.rule, call.tool) for call in policy.named_calls):
        if any(map(glob_matcher(name), known)):
            continue
        meant = closest(name, known)
        if meant or not has_shell:  # behind a shell, any program is a tool
            message = f"There is no tool {name!r}, so that part of the rule never applies.{did_you_mean(name, known)}"
            yield Mismatch(rule, name, message, meant)


class PathRead(NamedTuple):
    """A path that a rule reads. One of the tools at least must have it."""

    rule: str
    tools: tuple[str, ...]
    steps: tuple[str, ...]
    in_result: bool
    in_expression: bool

    def followed(self, schema: Schema) -> Reached:
        root = _result_schema(schema) if self.in_result else schema
        return schemas_read(root, self.steps) if self.in_expression else schemas_at(root, ".".join(self.steps))


def unknown_arguments(policy: Policy, tools: Mapping[str, Schema], *, complete: bool) -> Iterator[Mismatch]:
    """Arguments, and fields of results, that the schemas rule out. A glob needs the `complete` set of tools."""
    judges_globs = complete and policy.shell_tools.keys().isdisjoint(tools)
    for path in paths_read(policy):
        if not judges_globs and not tools.keys() >= set(path.tools):
            continue
        is_named = glob_matcher(*path.tools)
        reached = [path.followed(schema) for tool, schema in tools.items() if is_named(tool)]
        if not reached or any(each.schemas for each in reached):
            continue
        name, text = " or ".join(dict.fromkeys(path.tools)), ".".join(path.steps).removesuffix(".*")
        nearby = sorted({known for each in reached for known in each.nearby})
        problem = f"The result of {name!r} has no field" if path.in_result else f"The tool {name!r} has no argument"
        yield Mismatch(path.rule, name, f"{problem} {text!r}.{did_you_mean(text, nearby)}", closest(text, nearby))


def paths_read(policy: Policy) -> list[PathRead]:
    paths = [
        PathRead(call.rule, (call.tool,), tuple(condition.path.split(".")), in_result=False, in_expression=False)
        for call in policy.named_calls
        for condition in call.conditions
    ]
    for rule in policy.rules:
        atoms = atoms_behind(rule.formula, policy.definitions[rule.id]) if isinstance(rule.formula, Formula) else ()
        for atom in atoms:
            if isinstance(atom, Ended) and isinstance(atom.call, Call):
                for steps in (tuple(condition.path.split(".")) for condition in atom.conditions if condition.path):
                    paths.append(PathRead(rule.id, atom.call.names, steps, in_result=True, in_expression=False))
    for field in policy.fields_read():
        if field.kind in ("tool", "result") and field.names:
            paths.append(PathRead(field.rule, field.names, field.path, field.kind == "result", in_expression=True))
    # A schema describes a success, so it need not list the fields of a failure.
    return [path for path in dict.fromkeys(paths) if not (path.in_result and path.steps[0] in FAILURE_FIELDS)]


def _result_schema(schema: Schema) -> Schema:
    """MCP servers wrap a result that is no object as {"result": ...}. Text may be JSON, which can hold anything."""
    result = schema.get(RESULT_SCHEMA) or {}
    if list(result.get("properties", ())) == ["result"] and isinstance(result["properties"]["result"], Mapping):
        result = {"$defs": result.get("$defs", {}), **result["properties"]["result"]}
    return {} if result.get("type") == "string" else result
