"""`lint`: faults in a policy itself."""

import warnings
from pathlib import Path
from typing import Annotated

import typer

from agentltl_guard.cli.output import emit, say
from agentltl_guard.errors import InputError, PolicyError, PolicyWarning

_STYLES = {"error": "red", "warning": "yellow", "info": "dim"}


def lint(
    policy: Annotated[Path, typer.Argument(help="The policy file.")],
    tools: Annotated[Path | None, typer.Option(help="Tool definitions as OpenAI, Anthropic or MCP JSON.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="One JSON line per finding.")] = False,
    strict: Annotated[bool, typer.Option("--strict", help="Exit 1 on warnings too.")] = False,
) -> None:
    """Find faults in a policy, and give each rule's kind and cost."""
    from agentltl_guard.analysis import lint as analysis
    from agentltl_guard.analysis.schemas import tool_schemas
    from agentltl_guard.policy.documents import read_document
    from agentltl_guard.policy.loading import policy_from_file

    unsatisfiable: list[PolicyError] = []
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Rule ", PolicyWarning)  # slips come back as findings
        loaded = policy_from_file(policy, {}, unsatisfiable)
    definitions = None if tools is None else read_document(tools).data
    try:
        schemas = None if tools is None else tool_schemas(definitions)
    except InputError as error:
        raise InputError(f"{tools}: {error}") from None
    findings = [analysis.Finding("error", "unsatisfiable", [str(each.rule)], str(each)) for each in unsatisfiable]
    findings += analysis.lint(loaded, schemas)
    for finding in findings:
        text = f"{finding.level}: {', '.join(finding.rules)}: [{finding.code}] {finding.message}"
        emit(finding._asdict()) if as_json else say(text, _STYLES[finding.level])
    errors, cautions = (sum(finding.level == level for finding in findings) for level in ("error", "warning"))
    if not as_json:
        say(f"{errors} error(s), {cautions} warning(s)")
    if errors or (strict and cautions):
        raise typer.Exit(1)
