"""Check rules against the tools that exist, so that a misspelt name cannot leave a rule silently unenforced."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from agentltl_guard.errors import closest, did_you_mean
from agentltl_guard.logic.conditions import Condition, glob_matcher, is_glob
from agentltl_guard.logic.formulas import BUILT_IN_STATES, Call, Formula
from agentltl_guard.logic.shorthands import AtMost
from agentltl_guard.logic.targets import calls_of
from agentltl_guard.policy.rules import FILE_TOOLS, Policy
from agentltl_guard.tool_names import tool_name

Schema = Mapping[str, Any]  # the JSON Schema of a tool's arguments; without "properties", any argument is possible
Tools = Mapping[str, Schema | Collection[str] | None] | Iterable[str]

_SLIP = 0.86  # how alike two names must be for one to count as a misspelling of the other


@dataclass(frozen=True)
class Mismatch:
    """A name in a rule that fits no tool."""

    rule: str
    name: str  # the tool or glob, as the rule spells it
    message: str
    near_miss: str | None = None  # the existing name that was probably meant

    def __iter__(self) -> Iterator[str]:  # TEMPORARY
        return iter((self.rule, self.name, self.message))


def as_schemas(tools: Tools) -> dict[str, Schema]:
    """Tools given as names, or as a mapping from name to a JSON Schema, to argument names or to None."""
    given = tools if isinstance(tools, Mapping) else dict.fromkeys([tools] if isinstance(tools, str) else tools)
    return {
        name: {} if each is None else each if isinstance(each, Mapping) else {"properties": dict.fromkeys(each, True)}
        for name, each in given.items()
    }


def named_calls(policy: Policy) -> Iterator[tuple[str, str, tuple[Condition, ...]]]:
    """Each rule id with a tool or glob that it names, and the conditions on its arguments."""
    states = policy.states.union(BUILT_IN_STATES)
    for rule in policy.rules:
        for part in rule.formula.walk() if isinstance(rule.formula, Formula) else ():
            calls = [(part, part.conditions)] if isinstance(part, Call) else []
            if isinstance(part, AtMost) and (measure := part.sum or part.distinct):
                calls = [
                    (c, (Condition(measure, 0 if part.sum else None),))
                    for c in calls_of(part.targets[0])
                    if isinstance(c, Call)
                ]
            for call, conditions in calls:
                yield from ((rule.id, name, conditions) for name in call.names if name not in states)


def unknown_tools(policy: Policy, tools: Collection[str]) -> Iterator[Mismatch]:
    has_shell = not policy.shell_tools.keys().isdisjoint(tools)
    known = [*tools, *(policy.splitter.tool_names() if has_shell else ())]
    for rule, name in dict.fromkeys((rule, name) for rule, name, _ in named_calls(policy)):
        if not any(map(glob_matcher(name), known)):
            hint = did_you_mean(name, known)
            if hint or not has_shell:  # behind a shell, any program is a tool
                message = f"There is no tool {name!r}, so that part of the rule never applies.{hint}"
                yield Mismatch(rule, name, message, closest(name, known))


def unknown_arguments(policy: Policy, tools: Mapping[str, Schema], *, complete: bool) -> Iterator[Mismatch]:
    """A glob is only judged against the `complete` set of tools, where one match with the argument is enough."""
    has_shell = not policy.shell_tools.keys().isdisjoint(tools)
    for rule, name, conditions in named_calls(policy):
        judged = not is_glob(name) or (complete and not has_shell)
        schemas = [schema for tool, schema in tools.items() if glob_matcher(name)(tool)] if judged else []
        for condition in conditions if schemas else ():
            found = [schemas_at(schema, condition.path) for schema in schemas]
            if not any(reached for reached, _ in found):
                hint = did_you_mean(condition.path, sorted({path for _, near in found for path in near}))
                yield Mismatch(rule, name, f"The tool {name!r} has no argument {condition.path!r}.{hint}")


def misspelt_commands(policy: Policy) -> Iterator[Mismatch]:
    """Behind a shell any program is a tool, so only a near miss of a known command is suspect."""
    from difflib import get_close_matches

    known = policy.splitter.tool_names()
    for rule, name, conditions in named_calls(policy):
        arguments = FILE_TOOLS.get(name) or policy.splitter.arguments_of(tool_name(name))
        if isinstance(arguments, list):
            for path in {condition.path for condition in conditions} - {"*", *arguments}:
                yield Mismatch(
                    rule, name, f"The command {name!r} has no argument {path!r}.{did_you_mean(path, arguments)}"
                )
        elif arguments is None and not is_glob(name) and tool_name(name) not in known:
            for close in get_close_matches(name, [*known, *FILE_TOOLS, *policy.shell_tools], 1, 0.86):
                yield from [Mismatch(rule, name, f"There is no command {name!r}. Did you mean {close!r}?")] * (
                    close != name
                )


def schemas_at(root: Schema, path: str) -> tuple[list[Schema], list[str]]:
    """The schemas that a dotted path can lead to, and the paths that exist where it ends or goes astray."""
    schemas, near, walked = [root], [], ""
    for name in path.split("."):
        options = [option for schema in schemas for option in _variants(schema, root, 0)]
        near = [f"{walked}{known}" for option in options for known in option.get("properties", ())]
        schemas = [child for option in options for child in _children(option, name)]
        if not schemas:
            break
        walked += f"{name}."
    return [option for schema in schemas for option in _variants(schema, root, 0)], near


def _variants(schema: Any, root: Schema, depth: int) -> Iterator[Schema]:
    """References followed, unions opened, and lists replaced by their elements."""
    if not isinstance(schema, Mapping) or depth > 8:
        yield {}
    elif isinstance(reference := schema.get("$ref"), str):
        target: Any = root
        for name in reference.split("/")[1:]:
            target = target.get(name) if isinstance(target, Mapping) else None
        yield from _variants(target, root, depth + 1)
    elif "properties" not in schema and (options := schema.get("anyOf") or schema.get("oneOf") or schema.get("allOf")):
        yield from (each for option in options for each in _variants(option, root, depth + 1))
    elif schema.get("type") == "array" or "items" in schema:
        yield from _variants(schema.get("items"), root, depth + 1)
    else:
        yield schema


def _children(schema: Schema, name: str) -> list[Any]:
    properties, extra = schema.get("properties"), schema.get("additionalProperties")
    if properties is None:
        return [] if schema.get("type") in ("string", "number", "integer", "boolean", "null") else [extra]
    listed = list(properties.values()) if name == "*" else [properties[name]] if name in properties else []
    return listed or ([extra] if extra or name == "*" else [])


def near_misses(policy: Policy, tool: str, arguments: Collection[str], known: Collection[str]) -> Iterator[Mismatch]:
    """Names in rules that just miss a call that has arrived, for a guard that was given no list of tools.

    `known` are the tools that are known to exist: those declared, and those of earlier calls.
    """
    calls = list(named_calls(policy))
    is_named = any(name == tool for _, name, _ in calls)
    for rule, name, conditions in calls:
        if name == tool:
            read = {condition.path.partition(".")[0] for condition in conditions}
            for wanted in sorted(read - {"*", *arguments}):
                for given in arguments:
                    if given not in read and _looks_like_argument(wanted, given):
                        message = f"The rule reads {wanted!r} of {tool!r}, but a call came with {given!r} instead."
                        yield Mismatch(rule, name, f"{message} Did you mean {given!r}?", given)
        elif not is_named and name not in known and not is_glob(name) and _looks_like(name, tool):
            message = f"The rule names the tool {name!r}, but a call of {tool!r} came. Did you mean {tool!r}?"
            yield Mismatch(rule, name, message, tool)


def _words(name: str) -> list[str]:
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+", name)]


def _looks_like(written: str, arrived: str) -> bool:
    """The same but for a slip of the keys, the style of joining words, or a prefix such as `mcp__db__`."""
    spelling = "".join(_words(written))
    bare = re.split(r"__|[./:]", arrived)[-1]
    return closest(spelling, ["".join(_words(arrived)), "".join(_words(bare))], _SLIP) is not None


def _looks_like_argument(written: str, arrived: str) -> bool:
    """As for tools, or one name is part of the other, as `path` is of `file_path`."""
    ours, theirs = set(_words(written)), set(_words(arrived))
    return _looks_like(written, arrived) or bool(ours and theirs and (ours <= theirs or theirs <= ours))
