"""Write suggestions as a policy file, each rule under a comment with its evidence."""

import io
import textwrap
from collections.abc import Sequence
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap, CommentedSeq
from ruamel.yaml.scalarstring import DoubleQuotedScalarString

from agentltl_guard.suggestions.selection import Sample, Suggestion, policy_data

_WIDTH = 110
_AMBIGUOUS = {"yes", "no", "on", "off"}  # a policy file must quote these


def policy_text(suggestions: Sequence[Suggestion], sample: Sample, failed_when: Sequence[str]) -> str:
    data = policy_data([suggestion.proposal for suggestion in suggestions], failed_when)
    rules = data.pop("rules")
    parts = [_heading(suggestions, sample)]
    parts += [_yaml({key: value}) for key, value in data.items()]
    parts.append("rules:\n" if rules else "rules: []\n")
    for suggestion, rule in zip(suggestions, rules, strict=True):
        parts.append(textwrap.indent(f"# {_evidence(suggestion, sample)}\n{_yaml([rule])}", "  "))
    return "".join(parts)


def _heading(suggestions: Sequence[Suggestion], sample: Sample) -> str:
    held_up = {run for suggestion in suggestions for run in suggestion.good.broken}
    return (
        f"# Suggested from {len(sample.learning)} runs, and checked on {len(sample.kept_aside)} more that were kept "
        f"aside. {len(held_up)} of all these break a rule.\n"
        "# Runs show what agents did, not what they must do: read each rule before you enforce it.\n"
    )


def _evidence(suggestion: Suggestion, sample: Sample) -> str:
    good = suggestion.good
    text = f"held in {len(good.set_off) - len(good.broken)} of {len(good.set_off)} runs that set it off"
    text += f" ({sum(run >= len(sample.learning) for run in good.set_off)} kept aside)"
    if sample.failed:
        broken = len(suggestion.failed.broken)
        text += f"; broken in {broken} failed {'one' if broken == 1 else 'ones'}"
    if suggestion.proposal.rule.get("mode") == "log":
        text += "; only logged, since other runs may well need more"
    return text


def _yaml(data: Any) -> str:
    writer, text = YAML(), io.StringIO()
    writer.width = _WIDTH
    writer.dump(_styled(data, depth=0), text)
    return text.getvalue()


def _styled(value: Any, depth: int) -> Any:
    """As people write policies: a small part on one line, and a larger one as a block."""
    if isinstance(value, str):
        return DoubleQuotedScalarString(value) if value.lower() in _AMBIGUOUS or not value.isprintable() else value
    styled: CommentedMap | CommentedSeq
    if isinstance(value, dict):
        styled = CommentedMap((_styled(key, depth), _styled(item, depth + 1)) for key, item in value.items())
    elif isinstance(value, list):
        styled = CommentedSeq(_styled(item, depth + 1) for item in value)
    else:
        return value
    if depth > 1 and len(repr(value)) < _WIDTH:
        styled.fa.set_flow_style()
    return styled
