"""A call as the rules read it, before it is judged."""

import os
from collections.abc import Mapping
from typing import Any, NamedTuple

from agentltl_guard.automata.events import EventFacts
from agentltl_guard.logic.core import digest
from agentltl_guard.policy.rules import Policy
from agentltl_guard.runtime import lines
from agentltl_guard.runtime.lines import Line, LineCommand
from agentltl_guard.values import canonical


class Attempt(NamedTuple):
    tool: str
    arguments: Any
    facts: EventFacts
    line: Line | None = None  # if the tool is a shell

    @property
    def commands(self) -> tuple[LineCommand, ...] | None:
        """Those that concern some rule. None unless the call carries a line that has commands."""
        return self.line.commands if self.line and self.line.splits else None


def read_call(policy: Policy, tool: str, arguments: Any, cwd: str | None = None) -> Attempt:
    plan = policy.program.calls[tool]
    if plan.direct:
        return Attempt(tool, arguments, plan.read(arguments))
    if tool not in policy.shell_tools:
        return Attempt(tool, arguments, plan.read(lines.with_paths(policy, tool, arguments, cwd)))
    line = lines.read_line(policy, tool, arguments, cwd)
    if line and line.splits:
        plan = policy.program.lines[tool]
    return Attempt(tool, arguments, plan.read(arguments), line)


def argument_digests(arguments: Any) -> tuple[str, ...]:
    """A digest of each argument, so that no value has to be kept in order to know a call again."""
    items = arguments.items() if isinstance(arguments, Mapping) else [("", arguments)]
    return tuple(sorted(digest(name, canonical(value) or _spelling(value)) for name, value in items))


def fingerprint_of(subject: str, name: str, arguments: Any) -> str:
    """The same for two events only if they are the very same call, state or finish."""
    return digest(subject, name, argument_digests(arguments))


def _spelling(value: Any) -> str:
    """Of a value that is not data. One that cannot even be printed gets a random one, so that no approval fits it."""
    try:
        return repr(value)
    except Exception:
        return os.urandom(8).hex()
