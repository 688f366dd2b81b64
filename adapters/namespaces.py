"""A provider may group tools in a namespace. Rules can then call one `approve` or `billing.approve`."""

from functools import lru_cache

from agentltl_guard.errors import PolicyError
from agentltl_guard.policy.rules import Policy
from agentltl_guard.values.patterns import glob_matcher


def name_for_rules(policy: Policy, name: str, qualified: str) -> str:
    """The name that the policy uses for the tool. A call has only one, so using both is an error."""
    return name if qualified == name else _name_used(policy, name, qualified)


@lru_cache(maxsize=256)
def _name_used(policy: Policy, name: str, qualified: str) -> str:
    users = {name: "", qualified: ""}  # for each of the two, a rule that matches only that
    for named in policy.named_calls:
        matches = glob_matcher(named.tool)
        if bool(matches(name)) != bool(matches(qualified)):
            users[name if matches(name) else qualified] = named.rule
    if users[name] and users[qualified]:
        problem = f"Rule {users[qualified]!r} calls this tool {qualified!r}. Call it that here too, not {name!r}."
        raise PolicyError(problem).in_rule(users[name])
    return qualified if users[qualified] else name
