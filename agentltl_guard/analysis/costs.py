"""What a rule costs for each call that concerns it, and what to do where that grows."""

from collections.abc import Iterator

from agentltl_guard.policy.rules import Policy


def cost_of(policy: Policy, rule: str) -> str:
    machine = policy.machines[rule]
    if any(growth_warnings(policy, rule)):
        return "grows as the session goes on"
    parts = ["one look-up for each value in the call" if machine.variables else "one look-up"]
    if any(sensor.opaque for sensor in machine.sensors):
        parts.append("its condition")
    if machine.atoms.readings:
        parts.append("a register")
    if machine.may_doom:
        parts.append("a cached search while it owes")
    cost = ", plus ".join(parts)
    return f"{cost}; it may also step on calls that it does not name" if machine.stepwise else cost


def growth_warnings(policy: Policy, rule: str) -> Iterator[str]:
    """Why a call costs more the longer a session is, and how to rewrite the rule so that it does not."""
    machine = policy.machines[rule]
    if machine.nested:
        yield (
            "Each call costs more as values are seen, since the rule nests quantifiers or compares with a variable. "
            "Keep the value under `remember`, and compare with it in `that`."
        )
    for table in sorted(policy.definitions[rule].walks):
        yield (
            f"Each call walks all of `{table}`, so it costs more as records are remembered. Look one up by its key, "
            f"as in `{table}[args.id]`, or remember a `sum` or a `count`."
        )
