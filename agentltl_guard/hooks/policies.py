"""A policy as hooks enforce it."""

import os
from collections.abc import Sequence
from functools import cached_property

from agentltl_guard.errors import PolicyError
from agentltl_guard.hooks.protection import GuardFiles, protecting_rules
from agentltl_guard.hooks.state_folder import state_home
from agentltl_guard.policy.rules import Policy
from agentltl_guard.shell import Splitter


class HookPolicy(Policy):
    """Its shell lines will run on this machine, so they are read with a look at the disk."""

    @cached_property
    def splitter(self) -> Splitter:
        return Splitter(self.tools, looks_at_disk=True)


def as_in_hooks(policy: Policy, *, protects: bool = True, private: Sequence[str] = ()) -> Policy:
    """With `protects`, it has the rules that guard its own files, the store and any further `private` paths.

    Hooks also set `ask_when_unknown` on their guard.
    """
    in_hooks = HookPolicy.__new__(HookPolicy)
    vars(in_hooks).update(policy.__getstate__())
    if protects:
        built_in = protecting_rules(GuardFiles(policy.root or os.getcwd(), [state_home(), *private]))
        for id in {rule.id for rule in built_in} & {rule.id for rule in policy.rules}:
            raise PolicyError("A built-in rule has this id. Choose another.").in_rule(id)
        in_hooks.rules += built_in
    return in_hooks
