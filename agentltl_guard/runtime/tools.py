"""The tools that a guard knows of. Its rules are checked against them, so that a misspelt name is not silent."""

import warnings
from collections.abc import Collection, Iterable, Mapping

from agentltl_guard.errors import PolicyError, PolicyWarning
from agentltl_guard.policy.checks import (
    Mismatch,
    Schema,
    Tools,
    as_schemas,
    near_misses,
    unknown_arguments,
    unknown_tools,
)
from agentltl_guard.policy.rules import Policy

_MAX_NOTICED = 10_000  # a model can make up any number of names


class KnownTools:
    def __init__(self, policy: Policy) -> None:
        self.schemas: dict[str, Schema] = {}
        self.read_only: set[str] = set()  # those that their framework says change nothing
        self.has_unlisted = False  # whether an executor was wrapped without a list of its tools
        self.is_checked = True  # whether the rules have been checked against all of `schemas`
        self._policy = policy
        self._warned: set[tuple[str, str, str | None]] = set()
        self._noticed: set[tuple[str, ...]] = set()  # the name of a tool, then those of its arguments
        self._called: set[str] = set()

    def register(self, name: str, schema: Schema) -> None:
        """Add one tool. Others may follow, so the names in the rules are checked when a session opens."""
        _check_arguments(self._policy, {name: schema}, complete=False)
        self.schemas[name] = schema
        self.is_checked = False

    def declare(self, tools: Tools, read_only: Iterable[str], complete: bool) -> None:
        """Add tools. If they are `complete`, then with those already known they are all that there are."""
        schemas = as_schemas(tools)
        _check_arguments(self._policy, self.schemas | schemas, complete=complete)
        self.schemas |= schemas
        self.read_only.update(read_only)
        self.has_unlisted = self.has_unlisted or not complete
        self._check_tool_names(complete)

    def check(self) -> None:
        _check_arguments(self._policy, self.schemas, complete=not self.has_unlisted)
        self._check_tool_names(complete=not self.has_unlisted)

    def _check_tool_names(self, complete: bool) -> None:
        """Where some tools are not listed, only a name that nearly matches a listed one is suspect."""
        mismatches = unknown_tools(self._policy, self.schemas)
        self._warn(mismatch for mismatch in mismatches if complete or mismatch.near_miss is not None)
        self.is_checked = True

    def notice(self, tool: str, arguments: Collection[str]) -> None:
        """A call of a tool that may not be listed has arrived. Warn if a rule just misses its name or an argument."""
        shape = (tool, *arguments)
        if shape in self._noticed or tool in self.schemas:
            return
        if len(self._noticed) >= _MAX_NOTICED:
            self._noticed.clear()
            self._called.clear()
        names = [name for name in arguments if isinstance(name, str)]
        self._warn(near_misses(self._policy, tool, names, self._called.union(self.schemas)))
        self._noticed.add(shape)
        self._called.add(tool)

    def check_state(self, name: str) -> None:
        """Raises PolicyError if a rule takes this state for a tool, and so would never see it."""
        program = self._policy.program
        machines = program.machines_naming_tool(name)
        if machines and not program.machines_naming_state(name) and name not in self.schemas:
            problem = (
                f"{name!r} is reported as a state, but the rule takes it for a tool. "
                f"List it under `states`, or write state({name!r})."
            )
            raise PolicyError(problem).in_rule(self._policy.rules_by_machine[machines[0].name][0].id)

    def use_policy(self, policy: Policy) -> None:
        """Raises PolicyError, and changes nothing, if the new rules name an argument that a tool lacks."""
        _check_arguments(policy, self.schemas, complete=not self.has_unlisted)
        self._policy = policy
        self._noticed.clear()
        if self.schemas:
            self.check()

    def _warn(self, mismatches: Iterable[Mismatch]) -> None:
        for mismatch in mismatches:
            key = (mismatch.rule, mismatch.name, mismatch.near_miss)
            if key not in self._warned:
                warnings.warn(f"Rule {mismatch.rule!r}: {mismatch.message}", PolicyWarning, stacklevel=5)
                self._warned.add(key)


def _check_arguments(policy: Policy, tools: Mapping[str, Schema], *, complete: bool) -> None:
    for mismatch in unknown_arguments(policy, tools, complete=complete):
        raise PolicyError(mismatch.message).in_rule(mismatch.rule)
