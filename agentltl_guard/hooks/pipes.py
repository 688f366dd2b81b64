"""Remember a line whose pipe hid that a test passed, so that a later refusal can say how to run it instead."""

from agentltl_guard.hooks.commands import concerns_of
from agentltl_guard.hooks.host import Calls
from agentltl_guard.integration import AgentRun
from agentltl_guard.runtime.lines import split_call

MAX_SHOWN = 500  # characters

_PIPED = "piped"  # a note: by the id of a rule, the line with pipefail


def note_success(run: AgentRun, calls: Calls, cwd: str) -> None:
    policy = run.session.policy
    piped: dict[str, str] = run.note(_PIPED) or {}
    lines = [(tool, arguments) for tool, arguments in calls if tool in policy.shell_tools]
    for tool, arguments in lines if piped or "|" in str(lines) else ():
        concerns = concerns_of(policy, [(tool, arguments)], cwd)
        proved = {rule for concern in concerns if concern.proved for rule in concern.rules}
        piped = {rule: line for rule, line in piped.items() if rule not in proved}
        split = split_call(policy, tool, arguments, cwd)
        if split and split.with_pipefail and len(split.with_pipefail) <= MAX_SHOWN:
            rewritten = {**arguments, policy.shell_tools[tool]: split.with_pipefail}
            for concern in concerns_of(policy, [(tool, rewritten)], cwd):
                if concern.proved and not concern.edits:
                    piped |= dict.fromkeys(concern.rules - proved, split.with_pipefail)
        run.note(_PIPED, piped or None)


def with_hint(run: AgentRun, message: str, rules: list[str]) -> str:
    """The message of a refusal under these rules, with the line if there is one."""
    piped: dict[str, str] = run.note(_PIPED) or {}
    machines = run.session.policy.machines
    line = next((piped[rule] for rule in rules if rule in piped and machines[rule].atoms.endings), None)
    if line is None or "pipefail" in message:
        return message
    return f"{message}\nA pipe hid the exit status of your last run, so it did not count. Run this instead: {line}"
