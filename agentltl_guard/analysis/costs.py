"""What a rule costs for each call that concerns it."""

from agentltl_guard.automata.machine import Machine


def cost_of(machine: Machine) -> str:
    if machine.growth:
        return "grows with the session"
    parts = ["one look-up for each value in the call" if machine.variables else "one look-up"]
    if any(sensor.opaque for sensor in machine.sensors):
        parts.append("its condition")
    if machine.atoms.readings:
        parts.append("a register")
    if machine.may_doom:
        parts.append("a cached search while it owes")
    cost = ", plus ".join(parts)
    return f"{cost}; it may also step on calls that it does not name" if machine.stepwise else cost
