"""`lint`: faults in a policy itself."""

import warnings
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from agentltl_guard.cli.output import emit, say
from agentltl_guard.cli.policies import PolicyFile, PredicatesModule, load_predicates
from agentltl_guard.errors import InputError, PolicyError, PolicyWarning

if TYPE_CHECKING:
    from agentltl_guard.policy.checks import Schema

_STYLES = {"error": "red", "warning": "yellow", "info": "dim"}


def lint(
    policy: PolicyFile,
    tools: Annotated[Path | None, typer.Option(help="Tool definitions as OpenAI, Anthropic or MCP JSON.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="One JSON line per finding.")] = False,
    strict: Annotated[bool, typer.Option("--strict", help="Exit 1 on warnings too.")] = False,
    predicates: PredicatesModule = None,
) -> None:
    """Find faults in a policy, and give each rule's kind and cost."""
    from agentltl_guard.analysis import lint as analysis
    from agentltl_guard.analysis.findings import Finding
    from agentltl_guard.policy.rules import policy_from_file

    unsatisfiable: list[PolicyError] = []
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Rule ", PolicyWarning)  # slips come back as findings
        loaded = policy_from_file(policy, load_predicates(predicates), unsatisfiable)
    findings = [Finding("error", "unsatisfiable", [str(each.rule)], str(each)) for each in unsatisfiable]
    findings += analysis.lint(loaded, None if tools is None else _read_tools(tools))

    counts = Counter(finding.level for finding in findings)
    if as_json:
        for finding in findings:
            emit(finding._asdict())
    else:
        for level, code, rules, message in findings:
            say(f"{level}: {', '.join(rules)}: [{code}] {message}", _STYLES[level])
        say(f"{counts['error']} error(s), {counts['warning']} warning(s)")
    if counts["error"] or (strict and counts["warning"]):
        raise typer.Exit(1)


def _read_tools(path: Path) -> "dict[str, Schema]":
    from agentltl_guard.analysis.schemas import tool_schemas
    from agentltl_guard.policy.documents import read_document

    definitions = read_document(path).data
    try:
        return tool_schemas(definitions)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
