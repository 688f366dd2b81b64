"""Tools may be grouped in a namespace, or by server. Rules can then call one `approve` or `billing.approve`."""

from functools import lru_cache

from agentltl_guard.errors import PolicyError
from agentltl_guard.policy.rules import Policy
from agentltl_guard.values.patterns import glob_matcher


def name_for_rules(policy: Policy, name: str, qualified: str, *, prefers_qualified: bool = False) -> str:
    """The name that the policy uses for the tool. A call has only one, so using both is an error."""
    used = name if qualified == name else _name_used(policy, name, qualified)
    return used or (qualified if prefers_qualified else name)


@lru_cache(maxsize=1024)
def _name_used(policy: Policy, name: str, qualified: str) -> str | None:
    users: dict[str, str] = {}  # for each of the two names, a rule that matches only that
    for named in policy.named_calls:
        matches = glob_matcher(named.tool)
        if bool(matches(name)) != bool(matches(qualified)):
            users[name if matches(name) else qualified] = named.rule
    if len(users) > 1:
        advice = f"Write that here too, or '*.{name}', in place of {name!r}."
        raise PolicyError(f"Rule {users[qualified]!r} calls this tool {qualified!r}. {advice}").in_rule(users[name])
    return next(iter(users), None)
