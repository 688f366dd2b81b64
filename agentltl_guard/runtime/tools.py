"""The tools that a guard knows of. Its rules are checked against them, so that a misspelt name is not silent."""

import warnings
from collections.abc import Collection, Iterable, Mapping
from typing import TYPE_CHECKING

from agentltl_guard.errors import PolicyError, PolicyWarning
from agentltl_guard.policy.checks import Schema, Tools, as_schemas, unknown_arguments, unknown_tools
from agentltl_guard.policy.rules import Policy

if TYPE_CHECKING:  # it loads on first use, since most guards never meet a name that they do not know
    from agentltl_guard.policy.near_misses import NearMiss

_MAX_NOTICED = 10_000  # a model can make up any number of names


class KnownTools:
    def __init__(self, policy: Policy) -> None:
        self.schemas: dict[str, Schema] = {}
        self.read_only: set[str] = set()  # those that their framework says change nothing
        self.has_unlisted = False  # whether an executor was wrapped without a list of its tools
        self.is_checked = True  # whether the rules have been checked against all of `schemas`
        # By tool, the names in rules that are mere typos of its own. Calls that would escape those rules are refused.
        self.misnamed: dict[str, set[NearMiss]] = {}
        self._policy = policy
        self._warned: set[tuple[str, str, str | None]] = set()
        self._noticed: set[tuple[str, ...]] = set()  # the name of a tool, then those of its arguments
        self._called: dict[str, set[str]] = {}  # each tool that is not listed, with the arguments that it has had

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
        mismatches = list(unknown_tools(self._policy, self.schemas))
        if mismatches:
            from agentltl_guard.policy.near_misses import missed_tools

            self._keep_certain(missed_tools(self._policy, self.schemas, known=self.schemas))
        for mismatch in mismatches:
            if complete or mismatch.near_miss is not None:
                self._warn(mismatch.rule, mismatch.name, mismatch.near_miss, mismatch.message)
        self.is_checked = True

    def notice(self, tool: str, arguments: Collection[str]) -> None:
        """A call of a tool that may not be listed has arrived. See whether a rule just misses one of its names."""
        shape = (tool, *arguments)
        if shape in self._noticed or tool in self.schemas:
            return
        from agentltl_guard.policy.near_misses import missed_arguments, missed_tools

        if len(self._noticed) >= _MAX_NOTICED:
            self._noticed.clear()
            self._called.clear()
        names = {name for name in arguments if isinstance(name, str)}
        known_names = self._called.get(tool, set())
        misses = [
            *missed_tools(self._policy, [tool], known={*self._called, *self.schemas}),
            *missed_arguments(self._policy, tool, names, known=known_names),
        ]
        self._keep_certain(misses)
        for miss in misses:
            self._warn(miss.rule, miss.written, miss.meant, miss.message)
        self._noticed.add(shape)
        self._called[tool] = known_names | names

    def _keep_certain(self, misses: "Iterable[NearMiss]") -> None:
        policy = self._policy
        logging = {rule.id for rule in policy.rules if policy.mode_of(rule) == "log"}
        for miss in misses:
            if miss.is_certain and miss.rule not in logging:
                self.misnamed[miss.tool] = {*self.misnamed.get(miss.tool, ()), miss}

    def objection(self, tool: str, arguments: Collection[str]) -> str:
        """Why the call must not run, if a misspelt rule was meant for it.

        Only a list of tools clears the suspicion. A later call with the rule's spelling does not, since the model
        could make one up.
        """
        for miss in sorted(self.misnamed.get(tool, ())):
            is_listed = (tool if miss.is_argument else miss.written) in self.schemas
            if miss.applies_to(arguments) and not is_listed:
                return (
                    f"Rule {miss.rule!r} says {miss.written!r} where this call has {miss.meant!r}, so it cannot be "
                    "checked. Tell the user. The developer must correct the rule or, if both names are real, list "
                    "the tools with `guard.declare_tools`."
                )
        return ""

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
        self.misnamed.clear()
        if self.schemas:
            self.check()

    def _warn(self, rule: str, written: str, meant: str | None, message: str) -> None:
        if (rule, written, meant) not in self._warned:
            warnings.warn(f"Rule {rule!r}: {message}", PolicyWarning, stacklevel=5)
            self._warned.add((rule, written, meant))


def _check_arguments(policy: Policy, tools: Mapping[str, Schema], *, complete: bool) -> None:
    for mismatch in unknown_arguments(policy, tools, complete=complete):
        raise PolicyError(mismatch.message).in_rule(mismatch.rule)
