"""The calls that would fetch a record which a condition needs, and which the session has not seen."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from agentltl_guard.expressions import Interval
from agentltl_guard.logic.formulas import Call
from agentltl_guard.logic.targets import calls_of
from agentltl_guard.runtime.messages.catalogue import Catalogue
from agentltl_guard.unknown import Unknown

if TYPE_CHECKING:  # these load the compiler of expressions, which most policies do without
    from agentltl_guard.expressions.findings import Finding, Gap
    from agentltl_guard.logic.memory import Memory, Source


class LookUp(NamedTuple):
    tool: str
    arguments: dict[str, Any]


def is_about_open_totals(finding: Finding) -> bool:
    """Whether it is undecided only because a total depends on how some calls end."""
    return finding.verdict is None and any(isinstance(operand.value, Interval) for operand in finding.operands)


def missing_records(findings: Sequence[Finding]) -> list[Gap]:
    gaps = (gap for finding in findings for gap in finding.gaps if gap.memory is not None)
    return list({(gap.memory, repr(gap.key and gap.key.value)): gap for gap in gaps}.values())


def tools_behind(memory: Memory, catalogue: Catalogue) -> list[tuple[Source, Call, str]]:
    """The tools whose results a memory holds; only the harmless ones, if there are any."""
    tools = [
        (source, call, name)
        for source in memory.sources
        for call in calls_of(source.target)
        if isinstance(call, Call)
        for name in call.names
    ]
    return [(source, call, name) for source, call, name in tools if catalogue.is_harmless(name)] or tools


def look_up_for(gap: Gap, memory: Memory, refused_tool: str, catalogue: Catalogue) -> LookUp | None:
    """None if no call is sure to be about this record, so that to ask for one might repeat an earlier call."""
    return next(_look_ups(gap, memory, refused_tool, catalogue), None)


def _look_ups(gap: Gap, memory: Memory, refused_tool: str, catalogue: Catalogue) -> Iterator[LookUp]:
    for source, call, tool in tools_behind(memory, catalogue):
        if tool == refused_tool or source.each is not None:
            continue
        fixed = {each.path: each.tests[0].operand for each in call.conditions if each.tests[0].operator == "eq"}
        if source.key is None or gap.key is None:
            yield LookUp(tool, fixed)
        elif gap.key.value is not None:
            key = Unknown("withheld") if "context" in gap.key.sources else gap.key.value
            yield LookUp(tool, fixed | _key_arguments(source.key.expression.tree, key, tool, catalogue))


def _key_arguments(expression: ast.expr, key: Any, tool: str, catalogue: Catalogue) -> dict[str, Any]:
    """The arguments with which a call gives a record with this key."""
    if isinstance(expression, ast.List | ast.Tuple) and isinstance(key, list):
        parts = (_key_arguments(part, each, tool, catalogue) for part, each in zip(expression.elts, key, strict=False))
        return {name: value for arguments in parts for name, value in arguments.items()}
    origin, _, path = ast.unparse(expression).partition(".")
    if origin == "args" and path.replace(".", "_").isidentifier():
        return {path: key}
    if origin != "result" or not path.isidentifier():
        return {}
    # A record that names itself is fetched by the argument of that name, or by the only one that the tool needs.
    required = catalogue.required_arguments(tool)
    if catalogue.may_take(tool, path):
        return {path: key}
    return {required[0]: key} if len(required) == 1 else {}
