"""An agent's tools, held against the rules before its model is called."""

import warnings
from collections.abc import Collection, Mapping
from typing import Any

from agentltl_guard.errors import PolicyError, PolicyWarning
from agentltl_guard.policy.rules import Policy
from agentltl_guard.values.patterns import glob_matcher

# The types of the providers' own tools that the application runs, and that the guard therefore sees.
_RUN_BY_APPLICATION = (
    *("function", "custom", "shell", "local_shell", "apply_patch"),
    *("bash_", "text_editor_", "memory_", "computer_2"),
)


def check_out_of_reach(policy: Policy, hosted: Collection[str], outputs: Collection[str]) -> None:
    """A rule on a tool that the guard cannot stop would silently do nothing, so it is an error."""
    for tool in policy.shell_tools.keys() & hosted:
        raise PolicyError(f"The adapter cannot intercept the tool {tool!r}, so its commands would not be judged.")
    for rule, pattern, _ in policy.named_calls:
        # A glob is not taken to mean the tool that only carries the agent's final answer.
        for tool in [*filter(glob_matcher(pattern), hosted), *(output for output in outputs if output == pattern)]:
            problem = f"The adapter cannot intercept the tool {tool!r}, so the rule would not be enforced on it."
            if pattern != "*":
                raise PolicyError(problem).in_rule(rule)
            warnings.warn(f"Rule {rule!r}: {problem}", PolicyWarning, stacklevel=3)


def hosted_names(definition: Mapping[str, Any]) -> list[str]:
    """The names that a rule could know a tool by, from its definition in a request, if the provider runs it.

    >>> hosted_names({"type": "web_search_20250305", "name": "web_search"})
    ['web_search', 'web_search_20250305']
    """
    kind = str(definition.get("type"))
    if kind.startswith(_RUN_BY_APPLICATION) and "container" not in str(definition.get("environment")):
        return []
    names = [definition.get("name"), definition.get("type")]
    if len(definition) == 1:  # Gemini writes {"google_search": {}}
        names += definition.keys() - {"type"}
    allowed = definition.get("allowed_tools") or []  # of a remote MCP server
    names += allowed.get("tool_names", []) if isinstance(allowed, Mapping) else allowed
    return [name.removesuffix("_preview") for name in names if isinstance(name, str)]
