"""Hold the rules against an agent's tools before its model is called."""

import warnings
from collections.abc import Callable, Collection, Mapping
from typing import Any

from agentltl_guard.errors import PolicyError, PolicyWarning
from agentltl_guard.logic.conditions import glob_matcher
from agentltl_guard.policy.checks import Schema, named_calls
from agentltl_guard.runtime.guard import Guard

_MAX_CHECKED = 256


class Toolbox:
    def __init__(self, guard: Guard) -> None:
        self.guard = guard
        self._checked: set[tuple[str, ...]] = set()

    def check(
        self,
        tools: Mapping[str, Any],
        schema_of: Callable[[Any], Schema],
        hosted: Collection[str] = (),
        outputs: Collection[str] = (),
    ) -> None:
        """`hosted` tools run where the guard cannot stop them. `outputs` only carry the agent's final answer."""
        key = (*tools, "", *hosted, "", *outputs)
        if key in self._checked:
            return
        for tool in self.guard.policy.shell_tools.keys() & hosted:
            raise PolicyError(f"The adapter cannot intercept the tool {tool!r}, so its commands would not be judged.")
        for rule, name, _ in named_calls(self.guard.policy):
            for tool in [*filter(glob_matcher(name), hosted), *(output for output in outputs if output == name)]:
                problem = f"The adapter cannot intercept the tool {tool!r}, so the rule would not be enforced on it."
                if name != "*":
                    raise PolicyError(problem).in_rule(rule)
                warnings.warn(f"Rule {rule!r}: {problem}", PolicyWarning, stacklevel=2)
        self.guard.declare_tools({name: schema_of(tool) for name, tool in tools.items()})
        if len(self._checked) < _MAX_CHECKED:
            self._checked.add(key)


def hosted_names(definition: Mapping[str, Any]) -> list[str]:
    """The names that a rule could know a provider's tool definition by."""
    names = [definition.get("name"), definition.get("type"), *(definition if len(definition) == 1 else ())]
    names += [definition.get("function", {}).get("name")]
    allowed = definition.get("allowed_tools") or []
    names += allowed.get("tool_names", []) if isinstance(allowed, Mapping) else allowed
    return [
        name.removesuffix("_preview") for name in names if isinstance(name, str) and name not in ("type", "function")
    ]
