"""Write suggestions as a policy file, each rule under a comment with its evidence."""

import textwrap
from collections.abc import Sequence
from typing import Any

import yaml
from yaml.representer import SafeRepresenter

from agentltl_guard.suggestions.selection import Sample, Suggestion, policy_data

_WIDTH = 116
_ONE_LINE = 85  # leaves room for the indentation and the key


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
    node = SafeRepresenter(sort_keys=False).represent_data(data)
    _style(node, depth=0)
    return str(yaml.serialize(node, width=_WIDTH, allow_unicode=True))


def _style(node: yaml.Node, depth: int) -> int:
    """As people write policies: a small part on one line, and a larger one as a block. Returns about its length."""
    if isinstance(node, yaml.ScalarNode):
        # YAML 1.1 writes these plainly, and 1.2 would read some of them as numbers.
        if node.tag.endswith(":str") and node.value[:1] in "0123456789+-.":
            node.style = '"'
        return len(node.value)
    assert isinstance(node, yaml.CollectionNode)
    children = [part for pair in node.value for part in pair] if isinstance(node, yaml.MappingNode) else node.value
    length = sum(_style(child, depth + 1) + len(", ") for child in children)
    node.flow_style = depth > 1 and length < _ONE_LINE
    return length
